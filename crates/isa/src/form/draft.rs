//! The builder of forms.

use super::{Bit, Form, Kind, ModifierSlot, Role, Shape, Slot, Style};
use crate::codes::{self, Class};
use crate::field::Field;
use crate::layout::Layout;
use crate::line::Word;
use crate::{Encoding, Features, Format, Modifier, Op, Opcode, Target, Traits, Type};

/// A form while its slots are being added.
#[derive(Clone)]
pub(super) struct Draft {
    pub op: Op,
    pub template: u64,
    identifying: u64,
    pub shape: Shape,
    pub target: Target,
    pub layout: &'static Layout,
    pub opcode: Opcode,
    pub suffix: &'static str,
}

impl Draft {
    pub fn new(op: Op, target: Target, layout: &'static Layout, opcode: Opcode) -> Self {
        let frame = layout.frame(opcode.format);
        let shape = Shape {
            encoding: Encoding::Native,
            format: opcode.format,
            dwords: frame.dwords,

            variable: 0,
            modifier_bits: 0,
            source_modifier_bits: 0,
            allowed: 0,
            required: 0,
            ignored: 0,
            always_shows_modifiers: false,
            literal_fields: [Field::NONE; 2],
            always_literal: false,
            uses_constant_bus: opcode.format.is_vector_alu(),
            implied_scalars: op.is(Traits::READS_VCC | Traits::READS_M0).into(),
            has_restricted_modifiers: false,
            traits: op.traits(),

            slots: Vec::new(),
            modifiers: Vec::new(),
        };
        Self {
            op,
            template: u64::from(frame.prefix) | frame.opcode.place(opcode.number.into()),
            identifying: u64::from(frame.prefix_mask) | frame.opcode.mask(),
            shape,
            target,
            layout,
            opcode,
            suffix: "",
        }
    }

    pub fn is(&self, traits: Traits) -> bool {
        self.shape.traits.intersects(traits)
    }

    pub fn has(&self, features: Features) -> bool {
        self.target.has(features)
    }

    pub fn dst_type(&self, index: usize) -> Type {
        self.op.dst_types()[index]
    }

    pub fn src_type(&self, index: usize) -> Type {
        self.op.src_types()[index]
    }

    /// The row's sources, with their roles.
    pub fn sources(&self) -> impl Iterator<Item = (usize, Role, Type)> + use<> {
        let types = self.op.src_types().into_iter().enumerate();
        types
            .filter(|&(_, ty)| ty != Type::Absent)
            .map(|(index, ty)| (index, Role::Src(index as u8), ty))
    }

    /// Makes this the form of the words in which `field` holds `value`.
    pub fn fix(&mut self, field: Field, value: u32) {
        self.template |= field.place(value);
        self.identifying |= field.mask();
    }

    pub fn slot(&mut self, kind: Kind, role: Role, ty: Type, field: Field) -> &mut Slot {
        self.shape.slots.push_mut(Slot {
            kind,
            role,
            ty,
            field,
            scale: 0,
            flip: 0,
            dwords: ty.dwords(self.target),
            accepts: Class::empty(),
            signed: false,
            grows: 0,
            neg: Bit::default(),
            abs: Bit::default(),
            sext: Bit::default(),
        })
    }

    /// A field that holds a code as it is.
    pub fn coded(&mut self, role: Role, ty: Type, field: Field, accepts: Class) -> &mut Slot {
        let slot = self.slot(Kind::Code, role, ty, field);
        slot.accepts = accepts;
        slot
    }

    /// A field that holds a VGPR's number.
    pub fn vgpr(&mut self, role: Role, ty: Type, field: Field) -> &mut Slot {
        let slot = self.coded(role, ty, field, Class::VGPR);
        slot.flip = codes::FIRST_VGPR;
        slot
    }

    pub fn implied_vcc(&mut self, role: Role) {
        self.coded(role, Type::Mask, Field::NONE, Class::VCC).flip = codes::VCC;
    }

    /// An operand that is `off` in this form.
    pub fn off(&mut self, role: Role) {
        self.slot(Kind::Growing, role, Type::Varies, Field::NONE);
    }

    pub fn immediate(&mut self, role: Role, ty: Type, field: Field) -> &mut Slot {
        let slot = self.slot(Kind::Immediate, role, ty, field);
        slot.signed = matches!(ty, Type::Signed16 | Type::Label);
        slot
    }

    pub fn constant(&mut self, role: Role, ty: Type) -> &mut Slot {
        let slot = self.slot(Kind::Constant, role, ty, Field::NONE);
        (slot.accepts, slot.flip, slot.dwords) = (Class::LITERAL, codes::LITERAL, 1);
        slot
    }

    /// Adds a modifier, if the layout has its field.
    pub fn modifier(&mut self, modifier: Modifier, style: Style, field: Field, default: u8) {
        if field.exists() {
            self.shape.modifiers.push(ModifierSlot {
                modifier,
                style,
                field,
                default,
            });
        }
    }

    pub fn flag(&mut self, modifier: Modifier, field: Field) {
        self.modifier(modifier, Style::Flag, field, 0);
    }

    /// A flag that changes the operands, so that each value has its own form.
    pub fn deciding_flag(&mut self, modifier: Modifier, field: Field, set: bool) {
        self.fix(field, set.into());
        if set {
            self.modifier(modifier, Style::Required, field, 1);
        }
    }

    pub fn finish(self) -> Form {
        let (mut shape, mut template) = (self.shape, self.template);

        let mut literal_fields = shape.literal_fields.iter_mut();
        for slot in &shape.slots {
            shape.variable |= slot.field.mask();
            if slot.kind == Kind::Enabled {
                shape.variable |= slot.grows;
            }
            shape.source_modifier_bits |= slot.neg.mask() | slot.abs.mask() | slot.sext.mask();
            if slot.kind == Kind::Constant {
                shape.always_literal = true;
            } else if slot.accepts.contains(Class::LITERAL) {
                *literal_fields.next().expect("at most two") = slot.field;
            }
        }
        for slot in &shape.modifiers {
            template |= slot.field.place(slot.default.into());
            shape.allowed |= slot.modifier.bit();
            shape.modifier_bits |= match slot.style {
                Style::ListWithDst(sources) => slot.field.place(((1 << sources) - 1) | 1 << 3),
                _ => slot.field.mask(),
            };
            // Scalar memory has a form for a register with an offset, and another for it alone.
            let decides = slot.modifier == Modifier::Offset && shape.format == Format::Smem;
            if decides || matches!(slot.style, Style::Required | Style::DppControl) {
                shape.required |= slot.modifier.bit();
            }
            shape.has_restricted_modifiers |= slot.modifier == Modifier::Dmask
                || matches!(slot.style, Style::Select | Style::DppControl);
            shape.always_shows_modifiers |= slot.style.is_always_shown();
        }
        shape.variable |= shape.modifier_bits | shape.source_modifier_bits;
        Form {
            op: self.op,
            template,
            identifying: self.identifying,
            mnemonic: Word::new([self.opcode.spelling, self.suffix].concat().as_bytes()),
            shape: shape.shared(),
        }
    }
}
