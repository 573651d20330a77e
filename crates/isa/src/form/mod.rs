//! Forms: the ways to encode one instruction on one target.
//!
//! A form joins a table row to a generation's layout. It lists the operands in the order of the text,
//! each with its field and what it may hold, and then the modifiers. The parser, encoder, decoder and
//! printer only follow these lists, so none of them knows a format.

mod memory;
mod scalar;
mod vector;

use crate::codes::{self, Class};
use crate::field::Field;
use crate::layout::Layout;
use crate::line::Word;
use crate::{Encoding, Features, Format, Modifier, Op, Opcode, Target, Traits, Type};

/// Where an operand goes in an [`Instruction`](crate::Instruction).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Dst(u8),
    Src(u8),
    /// Scalar memory's constant offset, which the text has as an operand.
    Offset,
}

/// How a slot's field is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A code, for `dwords` registers.
    Code,
    /// A code, for one more register for each bit of `grows` that is set. No registers is `off`.
    Growing,
    /// One VGPR if the bits of `grows` are set, else `off`.
    Enabled,
    /// As many VGPRs as the image's modifiers ask for.
    ImageData,
    /// `dwords` VGPRs or more: the image's descriptor decides, not the instruction.
    ImageAddress,
    /// A number, whose meaning is the slot's type.
    Immediate,
    /// The literal dword itself.
    Constant,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    pub kind: Kind,
    pub role: Role,
    pub ty: Type,
    pub field: Field,
    /// A code is `field << scale ^ flip`. For `Role::Offset`, the unit is `1 << scale` bytes.
    pub scale: u8,
    pub flip: u16,
    pub dwords: u8,
    pub accepts: Class,
    /// Whether an immediate's top bit is a sign.
    pub signed: bool,
    pub grows: u64,
    pub neg: Bit,
    pub abs: Bit,
    pub sext: Bit,
}

/// The position of a source modifier's bit. No layout has one at bit 0, which means none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Bit(u8);

impl Bit {
    fn of(field: Field) -> Self {
        Self((field.mask().trailing_zeros() % 64) as u8)
    }

    #[inline]
    pub fn mask(self) -> u64 {
        1 << self.0 & !1
    }
}

impl Slot {
    /// The code that `word` holds here.
    #[inline]
    pub fn code(&self, word: u64) -> u16 {
        (self.field.get(word) << self.scale) as u16 ^ self.flip
    }

    /// The numbers that an immediate takes. Most 16-bit ones take either sign.
    pub fn range(&self) -> std::ops::RangeInclusive<i64> {
        let max = i64::from(self.field.max());
        match self.ty {
            Type::Signed16 | Type::Label | Type::Number16 | Type::Counters => -(max + 1) / 2..=max,
            _ if self.signed => -(max + 1) / 2..=max / 2,
            _ => 0..=max,
        }
    }

    pub fn source_modifiers(&self) -> [(Modifier, Bit); 3] {
        [
            (Modifier::Neg, self.neg),
            (Modifier::Abs, self.abs),
            (Modifier::Sext, self.sext),
        ]
    }

    /// Whether it is the `vcc` that a 32-bit encoding implies.
    pub fn is_implied(&self) -> bool {
        self.accepts == Class::VCC
    }

    fn scaled(&mut self, scale: u8) -> &mut Self {
        self.scale = scale;
        self
    }

    fn growing(&mut self, grows: u64) {
        (self.kind, self.grows) = (Kind::Growing, grows);
    }

    fn with_neg_abs(&mut self, neg: Field, abs: Field) -> &mut Self {
        (self.neg, self.abs) = (Bit::of(neg), Bit::of(abs));
        self
    }
}

/// How a modifier is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    /// Its name, when set.
    Flag,
    /// A flag that this form must have.
    Required,
    Unsigned,
    Signed,
    Hex,
    /// Shown even when it has its default.
    AlwaysHex,
    AlwaysSignedHex,
    /// `[0,1,0]`, with this many entries.
    List(u8),
    /// The same, and then the destination's bit.
    ListWithDst(u8),
    Omod,
    Select,
    Unused,
    DppControl,
    BufferFormat,
    Swizzle,
}

impl Style {
    #[inline]
    pub fn is_always_shown(self) -> bool {
        use Style::*;
        matches!(
            self,
            Required | AlwaysHex | AlwaysSignedHex | Select | Unused | DppControl
        )
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ModifierSlot {
    pub modifier: Modifier,
    pub style: Style,
    pub field: Field,
    pub default: u8,
}

impl ModifierSlot {
    #[inline]
    pub fn get(&self, word: u64) -> i32 {
        match self.style {
            Style::Signed | Style::AlwaysSignedHex => self.field.get_signed(word),
            _ => self.field.get(word) as i32,
        }
    }

    pub fn range(&self) -> std::ops::RangeInclusive<i64> {
        let max = i64::from(self.field.max());
        match self.style {
            Style::Signed | Style::AlwaysSignedHex => -(max + 1) / 2..=max / 2,
            _ => 0..=max,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Form {
    pub op: Op,
    pub encoding: Encoding,
    pub format: Format,
    /// Without a literal.
    pub dwords: u8,
    /// The instruction with every operand zero and every modifier at its default.
    pub template: u64,
    /// The bits in which a word must equal the template to be this form.
    pub identifying: u64,
    /// The bits that operands and modifiers occupy.
    pub variable: u64,
    /// The bits of the modifiers in `modifiers`, and of the slots' `neg`, `abs` and `sext`.
    pub modifier_bits: u64,
    pub source_modifier_bits: u64,
    /// A bit for each [`Modifier`] that the text may have, and for each that it must have.
    pub allowed: u64,
    pub required: u64,
    /// Those that LLVM takes although the encoding has no bit for them.
    pub ignored: u64,
    /// Whether some modifier is printed even at its default.
    pub always_shows_modifiers: bool,
    /// The slots' fields that can call for a literal, and whether there always is one.
    pub literal_fields: [Field; 2],
    pub always_literal: bool,
    pub uses_constant_bus: bool,
    pub traits: Traits,
    pub mnemonic: Word<32>,
    pub slots: Vec<Slot>,
    pub modifiers: Vec<ModifierSlot>,
}

impl Form {
    pub fn modifier(&self, modifier: Modifier) -> Option<&ModifierSlot> {
        self.modifiers.iter().find(|slot| slot.modifier == modifier)
    }

    /// A modifier's value in `word`: zero if this form lacks it.
    pub fn value(&self, modifier: Modifier, word: u64) -> i32 {
        self.modifier(modifier).map_or(0, |slot| slot.get(word))
    }
}

/// Every form of `op`, in the order in which the assembler tries them. Where a word fits several,
/// it is the last.
pub(crate) fn forms(op: Op, target: Target) -> Vec<Form> {
    let Some(opcode) = op.opcode(target) else {
        return Vec::new();
    };
    let layout = Layout::of(target.generation());
    let draft = Draft::new(op, target, layout, opcode);
    let drafts = match opcode.format {
        Format::Sop2 | Format::Sopk | Format::Sop1 | Format::Sopc | Format::Sopp => {
            vec![scalar::alu(draft)]
        }
        Format::Smem => scalar::memory(draft),
        Format::Vop1 | Format::Vop2 | Format::Vopc | Format::Vintrp => vector::short(draft),
        Format::Vop3 => vec![vector::vop3(draft)],
        Format::Vop3p => vec![vector::packed(draft)],
        Format::Ds => vec![memory::ds(draft)],
        Format::Mubuf | Format::Mtbuf => memory::buffer(draft),
        Format::Mimg => vec![memory::image(draft)],
        Format::Flat | Format::Global | Format::Scratch => memory::flat(draft),
        Format::Exp => memory::export(draft),
    };
    drafts.into_iter().map(Draft::finish).collect()
}

/// A form while its slots are being added.
#[derive(Clone)]
struct Draft {
    form: Form,
    target: Target,
    layout: &'static Layout,
    opcode: Opcode,
    suffix: &'static str,
}

impl Draft {
    fn new(op: Op, target: Target, layout: &'static Layout, opcode: Opcode) -> Self {
        let frame = layout.frame(opcode.format);
        let form = Form {
            op,
            encoding: Encoding::Native,
            format: opcode.format,
            dwords: frame.dwords,
            template: u64::from(frame.prefix) | frame.opcode.place(opcode.number.into()),
            identifying: u64::from(frame.prefix_mask) | frame.opcode.mask(),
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
            traits: op.traits(),
            mnemonic: Word::EMPTY,
            slots: Vec::new(),
            modifiers: Vec::new(),
        };
        Self {
            form,
            target,
            layout,
            opcode,
            suffix: "",
        }
    }

    fn is(&self, traits: Traits) -> bool {
        self.form.traits.intersects(traits)
    }

    fn has(&self, features: Features) -> bool {
        self.target.has(features)
    }

    fn dst_type(&self, index: usize) -> Type {
        self.form.op.dst_types()[index]
    }

    fn src_type(&self, index: usize) -> Type {
        self.form.op.src_types()[index]
    }

    /// The row's sources, with their roles.
    fn sources(&self) -> impl Iterator<Item = (usize, Role, Type)> + use<> {
        let types = self.form.op.src_types().into_iter().enumerate();
        types
            .filter(|&(_, ty)| ty != Type::Absent)
            .map(|(index, ty)| (index, Role::Src(index as u8), ty))
    }

    /// Makes this the form of the words in which `field` holds `value`.
    fn fix(&mut self, field: Field, value: u32) {
        self.form.template |= field.place(value);
        self.form.identifying |= field.mask();
    }

    fn slot(&mut self, kind: Kind, role: Role, ty: Type, field: Field) -> &mut Slot {
        self.form.slots.push_mut(Slot {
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
    fn coded(&mut self, role: Role, ty: Type, field: Field, accepts: Class) -> &mut Slot {
        let slot = self.slot(Kind::Code, role, ty, field);
        slot.accepts = accepts;
        slot
    }

    /// A field that holds a VGPR's number.
    fn vgpr(&mut self, role: Role, ty: Type, field: Field) -> &mut Slot {
        let slot = self.coded(role, ty, field, Class::VGPR);
        slot.flip = codes::FIRST_VGPR;
        slot
    }

    fn implied_vcc(&mut self, role: Role) {
        self.coded(role, Type::Mask, Field::NONE, Class::VCC).flip = codes::VCC;
    }

    /// An operand that is `off` in this form.
    fn off(&mut self, role: Role) {
        self.slot(Kind::Growing, role, Type::Varies, Field::NONE);
    }

    fn immediate(&mut self, role: Role, ty: Type, field: Field) -> &mut Slot {
        let slot = self.slot(Kind::Immediate, role, ty, field);
        slot.signed = matches!(ty, Type::Signed16 | Type::Label);
        slot
    }

    fn constant(&mut self, role: Role, ty: Type) -> &mut Slot {
        let slot = self.slot(Kind::Constant, role, ty, Field::NONE);
        (slot.accepts, slot.flip, slot.dwords) = (Class::LITERAL, codes::LITERAL, 1);
        slot
    }

    /// Adds a modifier, if the layout has its field.
    fn modifier(&mut self, modifier: Modifier, style: Style, field: Field, default: u8) {
        if field.exists() {
            self.form.modifiers.push(ModifierSlot {
                modifier,
                style,
                field,
                default,
            });
        }
    }

    fn flag(&mut self, modifier: Modifier, field: Field) {
        self.modifier(modifier, Style::Flag, field, 0);
    }

    /// A flag that changes the operands, so that each value has its own form.
    fn deciding_flag(&mut self, modifier: Modifier, field: Field, set: bool) {
        self.fix(field, set.into());
        if set {
            self.modifier(modifier, Style::Required, field, 1);
        }
    }

    fn finish(self) -> Form {
        let mut form = self.form;
        form.mnemonic = Word::new([self.opcode.spelling, self.suffix].concat().as_bytes());
        let mut literal_fields = form.literal_fields.iter_mut();
        for slot in &form.slots {
            form.variable |= slot.field.mask();
            if slot.kind == Kind::Enabled {
                form.variable |= slot.grows;
            }
            form.source_modifier_bits |= slot.neg.mask() | slot.abs.mask() | slot.sext.mask();
            if slot.kind == Kind::Constant {
                form.always_literal = true;
            } else if slot.accepts.contains(Class::LITERAL) {
                *literal_fields.next().expect("at most two") = slot.field;
            }
        }
        for slot in &form.modifiers {
            form.template |= slot.field.place(slot.default.into());
            form.allowed |= slot.modifier.bit();
            form.modifier_bits |= match slot.style {
                Style::ListWithDst(sources) => slot.field.place(((1 << sources) - 1) | 1 << 3),
                _ => slot.field.mask(),
            };
            // Scalar memory has a form for a register with an offset, and another for it alone.
            let decides = slot.modifier == Modifier::Offset && form.format == Format::Smem;
            if decides || matches!(slot.style, Style::Required | Style::DppControl) {
                form.required |= slot.modifier.bit();
            }
            form.always_shows_modifiers |= slot.style.is_always_shown();
        }
        form.variable |= form.modifier_bits | form.source_modifier_bits;
        form
    }
}
