//! Where each generation keeps each field. The forms that both the encoder and the decoder follow
//! are built from this. A field that a generation lacks is `Field::NONE`.

mod gcn;
mod rdna;

use crate::codes::LITERAL;
use crate::field::{Bits, Field, bits};
use crate::{Features, Format, Generation, Modifier, Target};

/// What identifies a format: fixed bits, and the opcode.
#[derive(Clone, Copy)]
pub(crate) struct Frame {
    pub format: Format,
    pub prefix: u32,
    pub prefix_mask: u32,
    pub opcode: Field,
    pub dwords: u8,
}

const fn frame(format: Format, prefix: u32, width: u8, opcode: Field, dwords: u8) -> Frame {
    Frame {
        format,
        prefix: prefix << (32 - width),
        prefix_mask: !0 << (32 - width),
        opcode,
        dwords,
    }
}

impl Frame {
    /// For the words that also have `value` in so many bits from `shift` on.
    const fn with(mut self, shift: u8, width: u8, value: u32) -> Self {
        self.prefix |= value << shift;
        self.prefix_mask |= ((1 << width) - 1) << shift;
        self
    }
}

/// A scaled matrix instruction starts like `v_mfma_ld_scale_b32`, so no prefix finds it.
const SCALED: Frame = frame(Format::Vop3px, 0xd3ac, 16, bits(80, 7), 4);

/// A memory format's cache modifiers, in the order of the text. The first one's lowest bit makes an
/// atomic return the old value.
pub(crate) type Policy = &'static [(Modifier, Field)];

pub(crate) struct Sop {
    pub dst: Field,
    pub src: [Field; 2],
    pub immediate: Field,
}

pub(crate) struct Smem {
    pub data: Field,
    pub base: Field,
    /// Set when `offset` holds a number, not a register.
    pub is_immediate: Field,
    pub offset: Field,
    /// The same, where an address (never a buffer) takes a sign.
    pub signed_offset: Field,
    /// An offset counts units of `1 << offset_scale` bytes.
    pub offset_scale: u8,
    pub literal_offset: bool,
    /// A register that is added to an immediate offset, and the bit that enables it.
    pub added_register: Field,
    /// Without the bit, the register is always added, and may be `null`.
    pub adds_register: Field,
    pub policy: Policy,
    pub nv: Field,
}

pub(crate) struct Vop {
    pub dst: Field,
    pub src0: Field,
    pub src1: Field,
}

/// The two halves of a dual instruction. The second destination's low bit is the inverse of the first's.
pub(crate) const DUAL: [Vop; 2] = [
    Vop {
        dst: bits(56, 8),
        src0: bits(0, 9),
        src1: bits(9, 8),
    },
    Vop {
        dst: bits(56, 1).then(bits(49, 7)),
        src0: bits(32, 9),
        src1: bits(41, 8),
    },
];
pub(crate) const PARTNER_OPCODE: Field = bits(17, 5);

/// Whether either half is `v_dual_fmaak_f32` or `v_dual_fmamk_f32`.
pub(crate) fn dual_has_constant(word: Bits) -> bool {
    [bits(22, 4), PARTNER_OPCODE]
        .iter()
        .any(|opcode| matches!(opcode.get(word), 1 | 2))
}

pub(crate) struct Vop3 {
    pub dst: Field,
    pub carry: Field,
    pub src: [Field; 3],
    pub neg: Field,
    pub abs: Field,
    pub clamp: Field,
    pub omod: Field,
    pub op_sel: Field,
    pub op_sel_hi: Field,
    pub neg_hi: Field,
    pub attribute: Field,
    pub high: Field,
    /// Where the opcodes of the 32-bit formats start.
    pub promoted: &'static [(Format, u16)],
    /// Whether DPP can follow, as a third dword.
    pub takes_dpp: bool,
}

pub(crate) struct Vintrp {
    pub dst: Field,
    pub src: Field,
    pub attribute: Field,
}

pub(crate) struct Sdwa {
    /// What `Vop::src0` holds to announce the second dword.
    pub marker: u32,
    pub src0: Field,
    pub is_scalar: [Field; 2],
    pub select: [Field; 2],
    pub sext: [Field; 2],
    pub neg: [Field; 2],
    pub abs: [Field; 2],
    pub dst_select: Field,
    pub dst_unused: Field,
    pub clamp: Field,
    pub omod: Field,
    /// A compare's destination, and the bit that enables it.
    pub mask: Field,
    pub has_mask: Field,
}

pub(crate) struct Dpp {
    pub marker: u32,
    pub src0: Field,
    pub control: Field,
    pub bound_control: Field,
    pub neg: [Field; 2],
    pub abs: [Field; 2],
    pub bank_mask: Field,
    pub row_mask: Field,
    pub fetch_inactive: Field,
    /// `dpp8`'s lanes.
    pub octet: Field,
}

impl Dpp {
    /// What announces `dpp8`, without `fi` and with it.
    pub const OCTET_MARKERS: [u32; 2] = [0xe9, 0xea];
}

pub(crate) struct Ds {
    pub dst: Field,
    pub src: [Field; 3],
    pub offset: Field,
    pub offsets: [Field; 2],
    pub gds: Field,
    /// Makes the data accumulation registers, here and in the other memory formats.
    pub acc: Field,
}

pub(crate) struct Buffer {
    pub data: Field,
    pub address: Field,
    pub resource: Field,
    pub scalar_offset: Field,
    pub offset: Field,
    pub offen: Field,
    pub idxen: Field,
    pub addr64: Field,
    pub policy: Policy,
    pub lds: Field,
    pub tfe: Field,
    pub format: Field,
    pub typed_policy: Policy,
    pub acc: Field,
}

pub(crate) struct Mimg {
    pub data: Field,
    /// Where each entry of an address list has its byte. The first is also the plain address.
    pub addresses: &'static [u8],
    /// How many more dwords the list takes. Without it, the address is a list if it can be.
    pub nsa: Field,
    pub last_address_is_run: bool,
    pub dim: Field,
    pub acc: Field,
    pub resource: Field,
    pub sampler: Field,
    pub dmask: Field,
    pub unorm: Field,
    pub policy: Policy,
    pub da: Field,
    pub r128: Field,
    pub a16: Field,
    pub tfe: Field,
    pub lwe: Field,
    pub d16: Field,
}

pub(crate) struct Flat {
    pub dst: Field,
    pub address: Field,
    pub data: Field,
    pub base: Field,
    /// What `base` holds for `off`.
    pub no_base: u32,
    /// Whether a flat instruction, which never has a base, says so too.
    pub always_has_base: bool,
    /// Set when a scratch instruction has a VGPR offset.
    pub has_vector_offset: Field,
    /// Without that bit, what `base` holds for a scratch instruction that has no register at all.
    pub no_registers: Option<u32>,
    pub acc: Field,
    pub offset: Field,
    /// For the global and scratch segments.
    pub signed_offset: Field,
    pub policy: Policy,
    pub lds: Field,
    pub tfe: Field,
    pub nv: Field,
}

pub(crate) struct Exp {
    pub target: Field,
    pub src: [Field; 4],
    pub enable: Field,
    pub compr: Field,
    pub done: Field,
    pub vm: Field,
    pub row_en: Field,
}

/// The counters within `s_waitcnt`'s immediate.
pub(crate) type Counters = [(&'static str, Field); 3];

pub(crate) struct Layout {
    /// Where prefixes overlap, the longer one comes later.
    pub frames: &'static [&'static [Frame]],
    pub sop: Sop,
    pub smem: Smem,
    pub vop: Vop,
    pub vop3: Vop3,
    pub vintrp: Vintrp,
    pub sdwa: Option<Sdwa>,
    pub dpp: Option<Dpp>,
    pub ds: Ds,
    pub buffer: Buffer,
    pub mimg: Mimg,
    /// For [`Format::Vsample`].
    pub sample: Option<Mimg>,
    pub flat: Flat,
    pub exp: Exp,
    pub counters: Counters,
}

impl Layout {
    pub fn of(target: Target) -> &'static Self {
        match target.generation() {
            Generation::Gfx6 => &gcn::GFX6,
            Generation::Gfx7 => &gcn::GFX7,
            Generation::Gfx8 => &gcn::GFX8,
            Generation::Gfx9 if target.has(Features::CDNA3) => &gcn::CDNA3,
            Generation::Gfx9 if target.has(Features::CDNA2) => &gcn::CDNA2,
            Generation::Gfx9 => &gcn::GFX9,
            Generation::Gfx10 => &rdna::GFX10,
            Generation::Gfx11 => &rdna::GFX11,
            Generation::Gfx12 => &rdna::GFX12,
        }
    }

    pub fn image(&self, format: Format) -> &Mimg {
        let sample = self.sample.as_ref().filter(|_| format == Format::Vsample);
        sample.unwrap_or(&self.mimg)
    }

    pub fn frames(&self) -> impl Iterator<Item = &'static Frame> {
        self.frames.iter().copied().flatten()
    }

    pub fn frame(&self, format: Format) -> &'static Frame {
        let frame = self
            .frames()
            .chain([&SCALED])
            .find(|frame| frame.format == format);
        frame.expect("the table uses only formats that the generation has")
    }

    /// The fields in which a format can call for one more dword. All can for a literal, and the
    /// first also for SDWA or DPP.
    pub fn extending_sources(&self, format: Format, target: Target) -> [Field; 3] {
        const NONE: Field = Field::NONE;
        match format {
            Format::Sop2 | Format::Sopc => [NONE, self.sop.src[0], self.sop.src[1]],
            Format::Sop1 => [NONE, self.sop.src[0], NONE],
            Format::Vop1 | Format::Vop2 | Format::Vopc => [self.vop.src0, NONE, NONE],
            Format::Vop3 | Format::Vop3p if target.has(Features::WIDE_CONSTANT_BUS) => {
                self.vop3.src
            }
            Format::Vopd => [NONE, DUAL[0].src0, DUAL[1].src0],
            Format::Smem if self.smem.literal_offset => {
                [NONE, self.smem.offset.then(self.smem.is_immediate), NONE]
            }
            _ => [NONE; 3],
        }
    }

    /// Two fields, and values of them, that tell most of an opcode's forms apart.
    pub fn variants(&self, format: Format) -> [(Field, u32); 2] {
        let or_acc = |usual: Field, acc: Field| (if acc.exists() { acc } else { usual }, 1);
        match (format, &self.sdwa, &self.dpp) {
            (Format::Vop1 | Format::Vop2 | Format::Vopc, sdwa, Some(dpp)) => {
                let other = sdwa
                    .as_ref()
                    .map_or(Dpp::OCTET_MARKERS[0], |sdwa| sdwa.marker);
                [other, dpp.marker].map(|marker| (self.vop.src0, marker))
            }
            (Format::Smem, ..) if self.smem.is_immediate.exists() => {
                [(self.smem.is_immediate, 1), (self.smem.adds_register, 1)]
            }
            (Format::Smem, ..) => [
                (self.smem.signed_offset, 0),
                (self.smem.added_register, self.flat.no_base),
            ],
            (Format::Mubuf | Format::Mtbuf, ..) => [
                (self.buffer.lds, 1),
                or_acc(self.buffer.addr64, self.buffer.acc),
            ],
            (Format::Flat | Format::Global | Format::Scratch, ..) => [
                (self.flat.policy[0].1.first(1), 1),
                (self.flat.base, self.flat.no_base),
            ],
            (Format::Ds, ..) => [(self.ds.acc, 1), (Field::NONE, 0)],
            _ => [(Field::NONE, 0); 2],
        }
    }

    /// Whether this first source does call for one.
    pub fn extends(&self, code: u32) -> bool {
        let is_dpp = |dpp: &Dpp| {
            dpp.marker == code || dpp.octet.exists() && Dpp::OCTET_MARKERS.contains(&code)
        };
        code == LITERAL.into()
            || self.sdwa.as_ref().is_some_and(|sdwa| sdwa.marker == code)
            || self.dpp.as_ref().is_some_and(is_dpp)
    }

    /// The VOP3 opcode of an instruction that has a 32-bit format.
    pub fn promote(&self, format: Format, number: u16) -> Option<u16> {
        let (_, first) = self.vop3.promoted.iter().find(|entry| entry.0 == format)?;
        Some(first + number)
    }
}
