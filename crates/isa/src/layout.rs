//! Where each generation keeps each field. The forms that both the encoder and the decoder follow
//! are built from this. A field that a generation lacks is `Field::NONE`.

use crate::codes::LITERAL;
use crate::field::{Field, bit, bits};
use crate::{Format, Generation};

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

const fn flat(format: Format, segment: u32) -> Frame {
    let mut frame = frame(format, 0b11_0111, 6, bits(18, 7), 2);
    frame.prefix |= segment << 14;
    frame.prefix_mask |= 3 << 14;
    frame
}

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
    pub adds_register: Field,
    pub glc: Field,
    pub nv: Field,
}

pub(crate) struct Vop {
    pub dst: Field,
    pub src0: Field,
    pub src1: Field,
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
}

pub(crate) struct Ds {
    pub dst: Field,
    pub src: [Field; 3],
    pub offset: Field,
    pub offsets: [Field; 2],
    pub gds: Field,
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
    pub glc: Field,
    pub slc: Field,
    pub lds: Field,
    pub tfe: Field,
    pub format: Field,
    pub typed_slc: Field,
}

pub(crate) struct Mimg {
    pub data: Field,
    pub address: Field,
    pub resource: Field,
    pub sampler: Field,
    pub dmask: Field,
    pub unorm: Field,
    pub glc: Field,
    pub slc: Field,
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
    pub offset: Field,
    /// For the global and scratch segments.
    pub signed_offset: Field,
    pub glc: Field,
    pub slc: Field,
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
    pub flat: Flat,
    pub exp: Exp,
    pub counters: Counters,
}

impl Layout {
    pub fn of(generation: Generation) -> &'static Self {
        match generation {
            Generation::Gfx6 => &GFX6,
            Generation::Gfx7 => &GFX7,
            Generation::Gfx8 => &GFX8,
            Generation::Gfx9 => &GFX9,
        }
    }

    pub fn frames(&self) -> impl Iterator<Item = &'static Frame> {
        self.frames.iter().copied().flatten()
    }

    pub fn frame(&self, format: Format) -> &'static Frame {
        let frame = self.frames().find(|frame| frame.format == format);
        frame.expect("the table uses only formats that the generation has")
    }

    /// The fields in which a format can call for a literal, SDWA or DPP.
    pub fn extending_sources(&self, format: Format) -> [Field; 2] {
        match format {
            Format::Sop2 | Format::Sopc => self.sop.src,
            Format::Sop1 => [self.sop.src[0], Field::NONE],
            Format::Vop1 | Format::Vop2 | Format::Vopc => [self.vop.src0, Field::NONE],
            Format::Smem if self.smem.literal_offset => {
                [Field::NONE, self.smem.offset.then(self.smem.is_immediate)]
            }
            _ => [Field::NONE; 2],
        }
    }

    /// Two fields, and values of them, that tell most of an opcode's forms apart.
    pub fn variants(&self, format: Format) -> [(Field, u32); 2] {
        match (format, &self.sdwa, &self.dpp) {
            (Format::Vop1 | Format::Vop2 | Format::Vopc, Some(sdwa), Some(dpp)) => {
                [sdwa.marker, dpp.marker].map(|marker| (self.vop.src0, marker))
            }
            (Format::Smem, ..) => [(self.smem.is_immediate, 1), (self.smem.adds_register, 1)],
            (Format::Mubuf | Format::Mtbuf, ..) => [(self.buffer.lds, 1), (self.buffer.addr64, 1)],
            (Format::Flat | Format::Global | Format::Scratch, ..) => {
                [(self.flat.glc, 1), (self.flat.base, self.flat.no_base)]
            }
            _ => [(Field::NONE, 0); 2],
        }
    }

    /// Whether this first source does call for one.
    pub fn extends(&self, code: u32) -> bool {
        code == LITERAL.into()
            || self.sdwa.as_ref().is_some_and(|sdwa| sdwa.marker == code)
            || self.dpp.as_ref().is_some_and(|dpp| dpp.marker == code)
    }

    /// The VOP3 opcode of an instruction that has a 32-bit format.
    pub fn promote(&self, format: Format, number: u16) -> Option<u16> {
        let (_, first) = self.vop3.promoted.iter().find(|entry| entry.0 == format)?;
        Some(first + number)
    }
}

const COMMON_FRAMES: &[Frame] = &[
    frame(Format::Vop2, 0b0, 1, bits(25, 6), 1),
    frame(Format::Vop1, 0b011_1111, 7, bits(9, 8), 1),
    frame(Format::Vopc, 0b011_1110, 7, bits(17, 8), 1),
    frame(Format::Sop2, 0b10, 2, bits(23, 7), 1),
    frame(Format::Sopk, 0b1011, 4, bits(23, 5), 1),
    frame(Format::Sop1, 0b1_0111_1101, 9, bits(8, 8), 1),
    frame(Format::Sopc, 0b1_0111_1110, 9, bits(16, 7), 1),
    frame(Format::Sopp, 0b1_0111_1111, 9, bits(16, 7), 1),
    frame(Format::Mubuf, 0b11_1000, 6, bits(18, 7), 2),
    frame(Format::Mimg, 0b11_1100, 6, bits(18, 7), 2),
];

const GFX6_FRAMES: &[Frame] = &[
    frame(Format::Smem, 0b1_1000, 5, bits(22, 5), 1),
    frame(Format::Vintrp, 0b11_0010, 6, bits(16, 2), 1),
    frame(Format::Vop3, 0b11_0100, 6, bits(17, 9), 2),
    frame(Format::Ds, 0b11_0110, 6, bits(18, 8), 2),
    frame(Format::Mtbuf, 0b11_1010, 6, bits(16, 3), 2),
    frame(Format::Exp, 0b11_1110, 6, Field::NONE, 2),
];

const GFX8_FRAMES: &[Frame] = &[
    frame(Format::Smem, 0b11_0000, 6, bits(18, 8), 2),
    frame(Format::Exp, 0b11_0001, 6, Field::NONE, 2),
    frame(Format::Vop3, 0b11_0100, 6, bits(16, 10), 2),
    frame(Format::Vintrp, 0b11_0101, 6, bits(16, 2), 1),
    frame(Format::Ds, 0b11_0110, 6, bits(17, 8), 2),
    frame(Format::Mtbuf, 0b11_1010, 6, bits(15, 4), 2),
];

const FLAT_FRAMES: &[Frame] = &[flat(Format::Flat, 0)];

const GFX9_FRAMES: &[Frame] = &[
    frame(Format::Vop3p, 0b1_1010_0111, 9, bits(16, 7), 2),
    flat(Format::Scratch, 1),
    flat(Format::Global, 2),
];

const GFX6: Layout = Layout {
    frames: &[COMMON_FRAMES, GFX6_FRAMES],
    sop: Sop {
        dst: bits(16, 7),
        src: [bits(0, 8), bits(8, 8)],
        immediate: bits(0, 16),
    },
    smem: Smem {
        data: bits(15, 7),
        base: bits(9, 6),
        is_immediate: bit(8),
        offset: bits(0, 8),
        signed_offset: Field::NONE,
        offset_scale: 2,
        literal_offset: false,
        added_register: Field::NONE,
        adds_register: Field::NONE,
        glc: Field::NONE,
        nv: Field::NONE,
    },
    vop: Vop {
        dst: bits(17, 8),
        src0: bits(0, 9),
        src1: bits(9, 8),
    },
    vop3: Vop3 {
        dst: bits(0, 8),
        carry: bits(8, 7),
        src: [bits(32, 9), bits(41, 9), bits(50, 9)],
        neg: bits(61, 3),
        abs: bits(8, 3),
        clamp: bit(11),
        omod: bits(59, 2),
        op_sel: Field::NONE,
        op_sel_hi: Field::NONE,
        neg_hi: Field::NONE,
        attribute: bits(38, 2).then(bits(32, 6)),
        high: bit(40),
        promoted: &[(Format::Vopc, 0), (Format::Vop2, 256), (Format::Vop1, 384)],
    },
    vintrp: Vintrp {
        dst: bits(18, 8),
        src: bits(0, 8),
        attribute: bits(8, 8),
    },
    sdwa: None,
    dpp: None,
    ds: Ds {
        dst: bits(56, 8),
        src: [bits(32, 8), bits(40, 8), bits(48, 8)],
        offset: bits(0, 16),
        offsets: [bits(0, 8), bits(8, 8)],
        gds: bit(17),
    },
    buffer: Buffer {
        data: bits(40, 8),
        address: bits(32, 8),
        resource: bits(48, 5),
        scalar_offset: bits(56, 8),
        offset: bits(0, 12),
        offen: bit(12),
        idxen: bit(13),
        addr64: bit(15),
        glc: bit(14),
        slc: bit(54),
        lds: bit(16),
        tfe: bit(55),
        format: bits(19, 7),
        typed_slc: bit(54),
    },
    mimg: Mimg {
        data: bits(40, 8),
        address: bits(32, 8),
        resource: bits(48, 5),
        sampler: bits(53, 5),
        dmask: bits(8, 4),
        unorm: bit(12),
        glc: bit(13),
        slc: bit(25),
        da: bit(14),
        r128: bit(15),
        a16: Field::NONE,
        tfe: bit(16),
        lwe: bit(17),
        d16: Field::NONE,
    },
    flat: Flat {
        dst: bits(56, 8),
        address: bits(32, 8),
        data: bits(40, 8),
        base: bits(48, 7),
        no_base: 0x7f,
        offset: Field::NONE,
        signed_offset: Field::NONE,
        glc: bit(16),
        slc: bit(17),
        lds: Field::NONE,
        tfe: bit(55),
        nv: Field::NONE,
    },
    exp: Exp {
        target: bits(4, 6),
        src: [bits(32, 8), bits(40, 8), bits(48, 8), bits(56, 8)],
        enable: bits(0, 4),
        compr: bit(10),
        done: bit(11),
        vm: bit(12),
    },
    counters: [
        ("vmcnt", bits(0, 4)),
        ("expcnt", bits(4, 3)),
        ("lgkmcnt", bits(8, 4)),
    ],
};

const GFX7: Layout = Layout {
    frames: &[COMMON_FRAMES, GFX6_FRAMES, FLAT_FRAMES],
    smem: Smem {
        literal_offset: true,
        ..GFX6.smem
    },
    ..GFX6
};

const GFX8_SDWA: Sdwa = Sdwa {
    marker: 0xf9,
    src0: bits(32, 8),
    is_scalar: [Field::NONE; 2],
    select: [bits(48, 3), bits(56, 3)],
    sext: [bit(51), bit(59)],
    neg: [bit(52), bit(60)],
    abs: [bit(53), bit(61)],
    dst_select: bits(40, 3),
    dst_unused: bits(43, 2),
    clamp: bit(45),
    omod: Field::NONE,
    mask: Field::NONE,
    has_mask: Field::NONE,
};

const GFX8: Layout = Layout {
    frames: &[COMMON_FRAMES, GFX8_FRAMES, FLAT_FRAMES],
    smem: Smem {
        data: bits(6, 7),
        base: bits(0, 6),
        is_immediate: bit(17),
        offset: bits(32, 20),
        offset_scale: 0,
        glc: bit(16),
        ..GFX6.smem
    },
    vop3: Vop3 {
        clamp: bit(15),
        promoted: &[
            (Format::Vopc, 0),
            (Format::Vop2, 256),
            (Format::Vop1, 320),
            (Format::Vintrp, 624),
        ],
        ..GFX6.vop3
    },
    sdwa: Some(GFX8_SDWA),
    dpp: Some(Dpp {
        marker: 0xfa,
        src0: bits(32, 8),
        control: bits(40, 9),
        bound_control: bit(51),
        neg: [bit(52), bit(54)],
        abs: [bit(53), bit(55)],
        bank_mask: bits(56, 4),
        row_mask: bits(60, 4),
    }),
    ds: Ds {
        gds: bit(16),
        ..GFX6.ds
    },
    buffer: Buffer {
        addr64: Field::NONE,
        slc: bit(17),
        ..GFX6.buffer
    },
    mimg: Mimg {
        d16: bit(63),
        ..GFX6.mimg
    },
    ..GFX6
};

const GFX9: Layout = Layout {
    frames: &[COMMON_FRAMES, GFX8_FRAMES, FLAT_FRAMES, GFX9_FRAMES],
    smem: Smem {
        signed_offset: bits(32, 21),
        added_register: bits(57, 7),
        adds_register: bit(14),
        nv: bit(15),
        ..GFX8.smem
    },
    vop3: Vop3 {
        op_sel: bits(11, 4),
        op_sel_hi: bits(59, 2).then(bit(14)),
        neg_hi: bits(8, 3),
        ..GFX8.vop3
    },
    sdwa: Some(Sdwa {
        is_scalar: [bit(55), bit(63)],
        omod: bits(46, 2),
        mask: bits(40, 7),
        has_mask: bit(47),
        ..GFX8_SDWA
    }),
    mimg: Mimg {
        r128: Field::NONE,
        a16: bit(15),
        ..GFX8.mimg
    },
    flat: Flat {
        offset: bits(0, 12),
        signed_offset: bits(0, 13),
        lds: bit(13),
        tfe: Field::NONE,
        nv: bit(55),
        ..GFX6.flat
    },
    counters: [
        ("vmcnt", bits(0, 4).then(bits(14, 2))),
        GFX6.counters[1],
        GFX6.counters[2],
    ],
    ..GFX8
};
