//! Control-flow and fetch instructions: an opcode, and bits that named fields divide.

use crate::{Elements, GlobalWrite, Op, Shape, values};
use wavesmith_isa::{Features, Target};

#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub name: &'static str,
    shift: u8,
    width: u8,
    /// The values that have names.
    pub values: &'static [(u32, &'static str)],
}

impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        (self.shift, self.name) == (other.shift, other.name)
    }
}

impl Field {
    pub fn max(self) -> u32 {
        u32::MAX >> (32 - self.width)
    }

    pub(crate) fn name_of(self, value: u32) -> Option<&'static str> {
        Some(self.values.iter().find(|(own, _)| *own == value)?.1)
    }
}

macro_rules! fields {
    ($($id:ident $name:literal $shift:literal $width:literal $([$($value:literal $text:literal)*])? $(($list:expr))?;)*) => {$(
        pub const $id: Field = Field {
            name: $name,
            shift: $shift,
            width: $width,
            // The first of these is the list from elsewhere, if there is one.
            values: [$($list,)? &[$($(($value, $text)),*)?]][0],
        };
    )*};
}

pub mod field {
    use super::{Field, values};

    fields! {
        // Addresses count 64-bit words from the kernel's start, and counts are one too low.
        ADDRESS "" 0 24; FETCH_COUNT "" 42 6; ALU_ADDRESS "" 0 22; ALU_COUNT "" 50 7;
        VALUE "value" 0 32; TABLE "table" 24 3; POP "pop" 32 3; CONSTANT "const" 35 5;
        CONDITION "cond" 40 2 [0 "active" 1 "false" 2 "bool" 3 "not_bool"];
        COUNT "count" 42 6; VALID_PIXEL "vpm" 52 1; END "eop" 53 1; WHOLE_QUAD "wqm" 62 1;
        BARRIER "barrier" 63 1;

        BANK0 "bank0" 22 4; BANK1 "bank1" 26 4; LINE0 "line0" 34 8; LINE1 "line1" 42 8;
        MODE0 "mode0" 30 2 [0 "none" 1 "lock_1" 2 "lock_2" 3 "lock_loop_index"];
        MODE1 "mode1" 32 2 [0 "none" 1 "lock_1" 2 "lock_2" 3 "lock_loop_index"];
        ALU_ALTERNATE "alt_const" 57 1;

        ARRAY_BASE "array_base" 0 13; TYPE "type" 13 2; DATA "" 15 7; DATA_RELATIVE "rel" 22 1;
        INDEX "index" 23 7; ELEMENT_SIZE "elem_size" 30 2; ARRAY_SIZE "array_size" 32 12;
        EXPORT_SWIZZLE "" 32 12; MASK "" 44 4; BURST "burst" 48 4; MARK "mark" 62 1;
        RAT "rat" 0 4; RAT_INDEX_MODE "index_mode" 11 2;
        RAT_OPERATION "an operation" 4 6 (values::RAT_OPERATIONS);

        FETCH_TYPE "fetch_type" 5 2 [0 "vertex" 1 "instance" 2 "no_index_offset"];
        FETCH_WHOLE_QUAD "wqm" 7 1; BUFFER "buffer" 8 8; SOURCE "" 16 7;
        SOURCE_RELATIVE "src_rel" 23 1; SOURCE_CHANNEL "" 24 2; MEGA_COUNT "mega_fetch_count" 26 6;
        SOURCE_CHANNEL_Y "src_sel_y" 26 2; STRUCTURED "structured" 28 2; FROM_LDS "lds" 30 1;
        COALESCED "coalesced" 31 1; DESTINATION "" 32 7; DESTINATION_RELATIVE "dst_rel" 39 1;
        DESTINATION_SWIZZLE "" 41 12; RESOURCE_FORMAT "use_const_fields" 53 1;
        FORMAT "format" 54 6 (values::FORMATS);
        NUMBER_FORMAT "num_format" 60 2 [0 "norm" 1 "int" 2 "scaled"];
        SIGNED "signed" 62 1; NO_ZERO "srf_mode" 63 1; OFFSET "offset" 64 16; ENDIAN "endian_swap" 80 2;
        NO_STRIDE "no_stride" 82 1; MEGA "mega_fetch" 83 1; VERTEX_ALTERNATE "alt_const" 84 1;
        BUFFER_INDEX_MODE "index_mode" 85 2;

        MODIFIER "mod" 5 2; RESOURCE "resource" 8 8; TEXTURE_ALTERNATE "alt_const" 24 1;
        RESOURCE_INDEX_MODE "resource_index_mode" 25 2; SAMPLER_INDEX_MODE "sampler_index_mode" 27 2;
        LOD_BIAS "lod_bias" 53 7; NORMALIZED "normalized" 60 4; OFFSET_X "offset_x" 64 5;
        OFFSET_Y "offset_y" 69 5; OFFSET_Z "offset_z" 74 5; SAMPLER "sampler" 79 5;
        SOURCE_SWIZZLE "" 84 12;
    }
}

use field::*;

/// What follows a register's number.
#[derive(Clone, Copy, Debug)]
pub enum Selection {
    None,
    Channel(Field),
    /// A bit for each channel.
    Mask(Field),
    /// Three bits for each channel, which index [`Selection::SWIZZLE_NAMES`].
    Swizzle(Field),
}

impl Selection {
    /// `r` is reserved.
    pub const SWIZZLE_NAMES: &str = "xyzw01r_";
    pub const MASKED: u32 = 7;
}

/// A register operand.
#[derive(Clone, Copy, Debug)]
pub struct Register {
    pub number: Field,
    pub selection: Selection,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word {
    pub op: Op,
    bits: u128,
}

impl Word {
    /// With the fields that a compute kernel most often wants.
    pub fn new(target: Target, op: Op) -> Self {
        let bits = u128::from(op.opcode()) << if op.is_fetch() { 0 } else { 54 };
        let mut word = Self { op, bits };
        for field in word.fields(target) {
            word.set(field, word.default_of(field));
        }
        word
    }

    /// What ends a kernel.
    pub fn end(target: Target) -> Self {
        match target.has(Features::VLIW4) {
            true => Self::new(target, Op::cf_end),
            false => Self::new(target, Op::nop).with(END, 1),
        }
    }

    pub(crate) fn decode(target: Target, is_fetch: bool, bits: u128) -> Option<Self> {
        let opcode = match (bits >> 54) as u8 {
            _ if is_fetch => bits as u8 & 31,
            alu @ 0x80.. => alu & 0xf0,
            other => other,
        };
        let op = Op::from_opcode(target, is_fetch, opcode)?;
        Some(Self { op, bits })
    }

    pub(crate) fn write(self, out: &mut Vec<u8>) {
        out.extend(&self.bits.to_le_bytes()[..if self.op.is_fetch() { 16 } else { 8 }]);
    }

    pub fn get(self, field: Field) -> u32 {
        (self.bits >> field.shift) as u32 & field.max()
    }

    /// Keeps as many bits of `value` as the field has.
    pub fn set(&mut self, field: Field, value: u32) {
        self.bits ^= u128::from((self.get(field) ^ value) & field.max()) << field.shift;
    }

    pub fn with(mut self, field: Field, value: u32) -> Self {
        self.set(field, value);
        self
    }

    /// What a field is if the text does not name it. It depends only on the fields before it.
    pub fn default_of(self, field: Field) -> u32 {
        match field {
            _ if field == BARRIER || field == MEGA || field == NUMBER_FORMAT => 1,
            _ if field == POP => (self.op == Op::pop).into(),
            _ if field == TYPE => (self.op.shape() == Shape::Rat).into(),
            _ if field == BUFFER => crate::abi::GLOBAL_BUFFER,
            _ if field == FETCH_TYPE => 2,
            // As many dwords as the destination takes.
            _ if field == FORMAT => {
                let channels = self.swizzle(DESTINATION_SWIZZLE).into_iter();
                let last = channels.filter(|&channel| channel < 4).max();
                [13, 29, 47, 34][last.unwrap_or(0) as usize]
            }
            _ if field == MEGA_COUNT => self.elements().map_or(0, |it| it.count * it.bits / 8),
            _ => 0,
        }
    }

    pub fn swizzle(self, field: Field) -> [u32; 4] {
        [0, 3, 6, 9].map(|shift| self.get(field) >> shift & 7)
    }

    /// How many elements a vertex fetch reads, and the bits of each.
    pub fn elements(self) -> Option<Elements> {
        values::elements(self.get(FORMAT))
    }

    /// Whether a vertex fetch gives its elements as integers, neither normalised nor scaled.
    pub fn fetches_integers(self) -> bool {
        self.get(NUMBER_FORMAT) == 1
    }

    pub fn global_write(self) -> Option<GlobalWrite> {
        values::global_write(self.get(RAT_OPERATION))
    }

    pub fn ends_kernel(self, target: Target) -> bool {
        self.op == Op::cf_end || (self.get(END) != 0 && self.fields(target).any(|it| it == END))
    }

    /// In the order of the text.
    pub fn registers(self) -> &'static [Register] {
        macro_rules! registers {
            ($($number:ident $selection:ident $(($field:ident))?),*) => {
                &[$(Register { number: $number, selection: Selection::$selection $(($field))? }),*]
            };
        }
        match self.op.shape() {
            Shape::Export => registers![DATA Swizzle(EXPORT_SWIZZLE)],
            Shape::Buffer | Shape::Rat => registers![DATA Mask(MASK), INDEX None],
            Shape::Vertex => {
                registers![DESTINATION Swizzle(DESTINATION_SWIZZLE), SOURCE Channel(SOURCE_CHANNEL)]
            }
            Shape::Texture => {
                registers![DESTINATION Swizzle(DESTINATION_SWIZZLE), SOURCE Swizzle(SOURCE_SWIZZLE)]
            }
            _ => &[],
        }
    }

    /// The fields that the text gives by name.
    pub fn fields(self, target: Target) -> impl Iterator<Item = Field> {
        macro_rules! list {
            ($($field:ident)*) => { &[$($field),*][..] };
        }
        // For all chips, for those with five slots, and for those with four.
        let (all, five, four) = match self.op.shape() {
            Shape::Plain => (
                list![VALUE POP CONSTANT CONDITION COUNT VALID_PIXEL BARRIER],
                list![END WHOLE_QUAD],
                list![],
            ),
            Shape::Branch => (
                list![TABLE POP CONSTANT CONDITION COUNT VALID_PIXEL BARRIER],
                list![END WHOLE_QUAD],
                list![],
            ),
            Shape::FetchClause => (
                list![POP CONSTANT CONDITION VALID_PIXEL BARRIER],
                list![END WHOLE_QUAD],
                list![],
            ),
            Shape::AluClause => (
                list![BANK0 MODE0 LINE0 BANK1 MODE1 LINE1 ALU_ALTERNATE WHOLE_QUAD BARRIER],
                list![],
                list![],
            ),
            Shape::Export => (
                list![ARRAY_BASE TYPE DATA_RELATIVE INDEX ELEMENT_SIZE BURST VALID_PIXEL MARK BARRIER],
                list![END],
                list![],
            ),
            Shape::Buffer => (
                list![ARRAY_BASE TYPE DATA_RELATIVE ELEMENT_SIZE ARRAY_SIZE BURST VALID_PIXEL MARK BARRIER],
                list![END],
                list![],
            ),
            Shape::Rat => (
                list![RAT RAT_INDEX_MODE TYPE DATA_RELATIVE ELEMENT_SIZE ARRAY_SIZE BURST VALID_PIXEL MARK BARRIER],
                list![END],
                list![],
            ),
            Shape::Vertex => (
                list![
                    BUFFER OFFSET FORMAT NUMBER_FORMAT SIGNED NO_ZERO RESOURCE_FORMAT FETCH_TYPE
                    FETCH_WHOLE_QUAD SOURCE_RELATIVE DESTINATION_RELATIVE ENDIAN NO_STRIDE
                    VERTEX_ALTERNATE BUFFER_INDEX_MODE
                ],
                list![MEGA MEGA_COUNT],
                list![SOURCE_CHANNEL_Y STRUCTURED FROM_LDS COALESCED],
            ),
            Shape::Texture => (
                list![
                    RESOURCE SAMPLER NORMALIZED OFFSET_X OFFSET_Y OFFSET_Z LOD_BIAS MODIFIER
                    FETCH_WHOLE_QUAD SOURCE_RELATIVE DESTINATION_RELATIVE TEXTURE_ALTERNATE
                    RESOURCE_INDEX_MODE SAMPLER_INDEX_MODE
                ],
                list![],
                list![],
            ),
        };
        let own = if target.has(Features::VLIW4) {
            four
        } else {
            five
        };
        all.iter().chain(own).copied()
    }

    /// What its text gives back: no reserved bits, and no place of a clause or a label.
    pub(crate) fn as_text_has_it(self, target: Target) -> Self {
        let operands = self.registers().iter().flat_map(|it| match it.selection {
            Selection::None => [it.number; 2],
            Selection::Channel(field) | Selection::Mask(field) | Selection::Swizzle(field) => {
                [it.number, field]
            }
        });
        let operation = (self.op.shape() == Shape::Rat).then_some(RAT_OPERATION);
        let fields = operands.chain(operation).chain(self.fields(target));
        fields.fold(Self::new(target, self.op), |word, field| {
            word.with(field, self.get(field))
        })
    }
}
