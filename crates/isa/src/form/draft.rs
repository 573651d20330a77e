//! The builder of forms.

use super::{Bit, Form, Kind, ModifierSlot, Role, Shape, Slot, Style};
use crate::codes::{self, Class};
use crate::field::{Bits, Field};
use crate::layout::{Layout, Policy};
use crate::line::Word;
use crate::symbolic::cache::Access;
use crate::{Encoding, Features, Format, Modifier, Op, Opcode, Target, Traits, Type};

/// A form while its slots are being added.
#[derive(Clone)]
pub(super) struct Draft {
    pub op: Op,
    pub partner: Option<Op>,
    pub template: Bits,
    identifying: Bits,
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
            literal_fields: [Field::NONE; 3],
            always_literal: false,
            bus_width: match op {
                _ if !opcode.format.is_vector_alu() => u8::MAX,
                Op::v_lshlrev_b64 | Op::v_lshrrev_b64 | Op::v_ashrrev_i64 => 1,
                _ => 1 + u8::from(target.has(Features::WIDE_CONSTANT_BUS)),
            },
            implied_scalars: op.is(Traits::READS_VCC | Traits::READS_M0).into(),
            has_restricted_modifiers: false,
            traits: op.traits(),

            slots: Vec::new(),
            modifiers: Vec::new(),
        };
        Self {
            op,
            partner: None,
            template: Bits::from(frame.prefix) | frame.opcode.place(opcode.number.into()),
            identifying: Bits::from(frame.prefix_mask) | frame.opcode.mask(),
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
                frozen: 0,
            });
        }
    }

    /// Lets the last modifier change only these bits of its value.
    pub fn only(&mut self, bits: u8) {
        if let Some(slot) = self.shape.modifiers.last_mut() {
            slot.frozen = !bits;
        }
    }

    pub fn number(&mut self, modifier: Modifier, field: Field) {
        self.modifier(modifier, Style::Unsigned, field, 0);
    }

    /// The cache modifiers. Where returning a value changes the operands, `returns` says which
    /// form this is.
    pub fn policy(&mut self, policy: Policy, returns: Option<bool>) {
        if let Some(returns) = returns {
            self.fix(policy[0].1.first(1), returns.into());
        }
        for &(modifier, field) in policy {
            let style = match modifier {
                Modifier::Th => Style::Hint(Access::of(self.op)),
                Modifier::Scope => Style::Scope,
                _ => Style::Flag,
            };
            self.modifier(modifier, style, field, 0);
        }
    }

    /// This form, and after it the same with its data in accumulation registers, if `acc` exists.
    pub fn with_accumulators(mut self, acc: Field) -> Vec<Self> {
        let is_data = |slot: &Slot| {
            slot.accepts == Class::VGPR && slot.role != Role::Src(0)
                || slot.role == Role::Src(0) && self.is(Traits::GDS_ONLY)
        };
        let mut other = self.clone();
        let data = other.shape.slots.iter_mut().filter(|slot| is_data(slot));
        if !acc.exists() || data.map(Slot::accumulating).count() == 0 {
            return vec![self];
        }
        self.fix(acc, 0);
        other.fix(acc, 1);
        vec![self, other]
    }

    pub fn flag(&mut self, modifier: Modifier, field: Field) {
        self.modifier(modifier, Style::Flag, field, 0);
    }

    /// A flag that changes the operands, so that each value has its own form.
    pub fn deciding_flag(&mut self, modifier: Modifier, field: Field, set: bool) {
        self.fix(field, set.into());
        if set {
            self.flag(modifier, field);
        }
    }

    pub fn finish(self) -> Form {
        let (mut shape, mut template) = (self.shape, self.template);

        let mut literal_fields = shape.literal_fields.iter_mut();
        for slot in &shape.slots {
            shape.variable |= slot.field.mask();
            if matches!(slot.kind, Kind::Enabled | Kind::AddressList | Kind::Half) {
                shape.variable |= slot.grows;
            }
            shape.source_modifier_bits |= slot.neg.mask() | slot.abs.mask() | slot.sext.mask();
            if slot.kind == Kind::Constant {
                shape.always_literal = true;
            } else if slot.accepts.contains(Class::LITERAL) {
                *literal_fields.next().expect("at most three") = slot.field;
            }
        }
        for slot in &shape.modifiers {
            // A form that fixes a modifier's bit must have that modifier in its text.
            let is_fixed = template & self.identifying & slot.field.mask() != 0;
            template |= slot.field.place(slot.default.into());
            shape.allowed |= slot.modifier.bit();
            let changeable = match slot.style {
                Style::ListWithDst(sources) => ((1 << sources) - 1) | 1 << 3,
                _ => !0,
            };
            shape.modifier_bits |= slot.field.place(changeable & !u32::from(slot.frozen));
            // Scalar memory has a form for a register with an offset, and another for it alone.
            let decides = slot.modifier == Modifier::Offset
                && shape.format == Format::Smem
                && self.layout.smem.adds_register.exists();
            let has_no_default = matches!(
                slot.style,
                Style::DppControl | Style::Octet | Style::Dimension
            );
            if decides || is_fixed || has_no_default {
                shape.required |= slot.modifier.bit();
            }
            shape.has_restricted_modifiers |= slot.modifier == Modifier::Dmask
                || matches!(slot.style, Style::Select | Style::DppControl);
            shape.always_shows_modifiers |= is_fixed || slot.style.is_always_shown();
        }
        shape.variable |= shape.modifier_bits | shape.source_modifier_bits;
        Form {
            op: self.op,
            partner: self.partner,
            template,
            identifying: self.identifying,
            mnemonic: Word::new(format!("{}{}", self.opcode.spelling, self.suffix).as_bytes()),
            shape: shape.shared(),
        }
    }
}
