//! The layouts of GCN and CDNA.

use super::*;
use crate::Modifier::{Glc, Nt, Sc0, Sc1, Scc, Slc};
use crate::field::bit;

pub(super) const fn flat(format: Format, segment: u32) -> Frame {
    frame(format, 0b11_0111, 6, bits(18, 7), 2).with(14, 2, segment)
}

pub(super) const COMMON_FRAMES: &[Frame] = &[
    frame(Format::Vop2, 0b0, 1, bits(25, 6), 1),
    frame(Format::Vop1, 0b011_1111, 7, bits(9, 8), 1),
    frame(Format::Vopc, 0b011_1110, 7, bits(17, 8), 1),
    frame(Format::Sop2, 0b10, 2, bits(23, 7), 1),
    frame(Format::Sopk, 0b1011, 4, bits(23, 5), 1),
    frame(Format::Sop1, 0b1_0111_1101, 9, bits(8, 8), 1),
    frame(Format::Sopc, 0b1_0111_1110, 9, bits(16, 7), 1),
    frame(Format::Sopp, 0b1_0111_1111, 9, bits(16, 7), 1),
];

const MEMORY_FRAMES: &[Frame] = &[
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

pub(super) const GFX6: Layout = Layout {
    frames: &[COMMON_FRAMES, MEMORY_FRAMES, GFX6_FRAMES],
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
        policy: &[],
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
        takes_dpp: false,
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
        acc: Field::NONE,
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
        policy: &[(Glc, bit(14)), (Slc, bit(54))],
        lds: bit(16),
        tfe: bit(55),
        format: bits(19, 7),
        typed_policy: &[(Glc, bit(14)), (Slc, bit(54))],
        acc: Field::NONE,
    },
    mimg: Mimg {
        data: bits(40, 8),
        addresses: &[32],
        nsa: Field::NONE,
        last_address_is_run: false,
        dim: Field::NONE,
        acc: Field::NONE,
        resource: bits(48, 5),
        sampler: bits(53, 5),
        dmask: bits(8, 4),
        unorm: bit(12),
        policy: &[(Glc, bit(13)), (Slc, bit(25))],
        da: bit(14),
        r128: bit(15),
        a16: Field::NONE,
        tfe: bit(16),
        lwe: bit(17),
        d16: Field::NONE,
    },
    sample: None,
    flat: Flat {
        dst: bits(56, 8),
        address: bits(32, 8),
        data: bits(40, 8),
        base: bits(48, 7),
        no_base: 0x7f,
        always_has_base: false,
        has_vector_offset: Field::NONE,
        no_registers: None,
        acc: Field::NONE,
        offset: Field::NONE,
        signed_offset: Field::NONE,
        policy: &[(Glc, bit(16)), (Slc, bit(17))],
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
        row_en: Field::NONE,
    },
    counters: [
        ("vmcnt", bits(0, 4)),
        ("expcnt", bits(4, 3)),
        ("lgkmcnt", bits(8, 4)),
    ],
};

pub(super) const GFX7: Layout = Layout {
    frames: &[COMMON_FRAMES, MEMORY_FRAMES, GFX6_FRAMES, FLAT_FRAMES],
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

pub(super) const GFX8_DPP: Dpp = Dpp {
    marker: 0xfa,
    src0: bits(32, 8),
    control: bits(40, 9),
    bound_control: bit(51),
    neg: [bit(52), bit(54)],
    abs: [bit(53), bit(55)],
    bank_mask: bits(56, 4),
    row_mask: bits(60, 4),
    fetch_inactive: Field::NONE,
    octet: Field::NONE,
};

pub(super) const GFX8: Layout = Layout {
    frames: &[COMMON_FRAMES, MEMORY_FRAMES, GFX8_FRAMES, FLAT_FRAMES],
    smem: Smem {
        data: bits(6, 7),
        base: bits(0, 6),
        is_immediate: bit(17),
        offset: bits(32, 20),
        offset_scale: 0,
        policy: &[(Glc, bit(16))],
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
    dpp: Some(GFX8_DPP),
    ds: Ds {
        gds: bit(16),
        ..GFX6.ds
    },
    buffer: Buffer {
        addr64: Field::NONE,
        policy: &[(Glc, bit(14)), (Slc, bit(17))],
        ..GFX6.buffer
    },
    mimg: Mimg {
        d16: bit(63),
        ..GFX6.mimg
    },
    ..GFX6
};

pub(super) const GFX9: Layout = Layout {
    frames: &[
        COMMON_FRAMES,
        MEMORY_FRAMES,
        GFX8_FRAMES,
        FLAT_FRAMES,
        GFX9_FRAMES,
    ],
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

pub(super) const CDNA2: Layout = Layout {
    ds: Ds {
        acc: bit(25),
        ..GFX9.ds
    },
    buffer: Buffer {
        policy: &[(Glc, bit(14)), (Slc, bit(17)), (Scc, bit(15))],
        typed_policy: &[(Glc, bit(14)), (Slc, bit(54)), (Scc, bit(53))],
        tfe: Field::NONE,
        acc: bit(55),
        ..GFX9.buffer
    },
    mimg: Mimg {
        policy: &[(Glc, bit(13)), (Slc, bit(25)), (Scc, bit(7))],
        tfe: Field::NONE,
        acc: bit(16),
        ..GFX9.mimg
    },
    flat: Flat {
        policy: &[(Glc, bit(16)), (Slc, bit(17)), (Scc, bit(25))],
        nv: Field::NONE,
        acc: bit(55),
        ..GFX9.flat
    },
    ..GFX9
};

pub(super) const CDNA3: Layout = Layout {
    buffer: Buffer {
        policy: &[(Sc0, bit(14)), (Nt, bit(17)), (Sc1, bit(15))],
        typed_policy: &[(Sc0, bit(14)), (Nt, bit(54)), (Sc1, bit(53))],
        ..CDNA2.buffer
    },
    flat: Flat {
        policy: &[(Sc0, bit(16)), (Nt, bit(17)), (Sc1, bit(25))],
        lds: Field::NONE,
        has_vector_offset: bit(13),
        ..CDNA2.flat
    },
    ..CDNA2
};
