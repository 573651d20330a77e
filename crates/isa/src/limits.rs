//! What an instruction's encodings have room for, for code generators.

use crate::codes::Class;
use crate::form::{Kind, Role};
use crate::{Encoding, InstructionSet, Modifier, Op, Target};

/// The constant offsets that a memory instruction can add to its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OffsetField {
    /// In bytes.
    pub highest: i64,
    /// The bytes that 1 stands for in the text.
    pub unit: i64,
}

impl Op {
    /// `None` if it takes no constant offset on `target`.
    pub fn offset_field(self, target: Target) -> Option<OffsetField> {
        let forms = InstructionSet::of(target).forms(self).iter();
        let fields = forms.filter_map(|form| {
            let operand = form.slots.iter().find(|slot| slot.role == Role::Offset);
            let (units, scale) = match operand {
                Some(slot) if slot.kind == Kind::Constant => {
                    ((i32::MAX >> slot.scale).into(), slot.scale)
                }
                Some(slot) => (*slot.range().end(), slot.scale),
                None => (*form.modifier(Modifier::Offset)?.range().end(), 0),
            };
            Some(OffsetField {
                highest: units << scale,
                unit: 1 << scale,
            })
        });
        fields.max()
    }

    pub fn has_encoding(self, target: Target, encoding: Encoding) -> bool {
        let mut forms = InstructionSet::of(target).forms(self).iter();
        forms.any(|form| form.encoding == encoding)
    }

    /// Whether a source can be an inline constant in this encoding.
    pub fn takes_constant(self, target: Target, encoding: Encoding, source: u8) -> bool {
        let forms = InstructionSet::of(target).forms(self).iter();
        let mut slots =
            (forms.filter(|form| form.encoding == encoding)).flat_map(|form| &form.slots);
        slots.any(|slot| slot.role == Role::Src(source) && slot.accepts.contains(Class::INLINE))
    }
}
