//! The layouts of RDNA.

use super::gcn::{COMMON_FRAMES, GFX6, GFX8_DPP, GFX9, flat};
use super::*;
use crate::Modifier::{Dlc, Glc, Scope, Slc, Th};
use crate::field::bit;

const RDNA_FRAMES: &[Frame] = &[
    frame(Format::Vop3p, 0b1_1001_1000, 9, bits(16, 7), 2),
    frame(Format::Vop3, 0b11_0101, 6, bits(16, 10), 2),
    frame(Format::Ds, 0b11_0110, 6, bits(18, 8), 2),
    frame(Format::Exp, 0b11_1110, 6, Field::NONE, 2),
];

const GFX10_FRAMES: &[Frame] = &[
    frame(Format::Smem, 0b11_1101, 6, bits(18, 8), 2),
    frame(Format::Vintrp, 0b11_0010, 6, bits(16, 2), 1),
    frame(Format::Mubuf, 0b11_1000, 6, bits(18, 8), 2),
    frame(Format::Mtbuf, 0b11_1010, 6, bits(16, 3).then(bit(53)), 2),
    frame(Format::Mimg, 0b11_1100, 6, bits(18, 7).then(bit(0)), 2),
    flat(Format::Flat, 0),
    flat(Format::Scratch, 1),
    flat(Format::Global, 2),
];

const FROM_GFX11_FRAMES: &[Frame] = &[
    frame(Format::Vopd, 0b11_0010, 6, bits(22, 4), 2),
    frame(Format::Vinterp, 0b1_1001_1010, 9, bits(16, 7), 2),
    frame(Format::Ldsdir, 0b1100_1110, 8, bits(20, 2), 1),
];

const GFX11_FRAMES: &[Frame] = &[
    frame(Format::Smem, 0b11_1101, 6, bits(18, 8), 2),
    frame(Format::Mubuf, 0b11_1000, 6, bits(18, 8), 2),
    frame(Format::Mtbuf, 0b11_1010, 6, bits(15, 4), 2),
    frame(Format::Mimg, 0b11_1100, 6, bits(18, 8), 2),
    frame(Format::Flat, 0b11_0111, 6, bits(18, 7), 2).with(16, 2, 0),
    frame(Format::Scratch, 0b11_0111, 6, bits(18, 7), 2).with(16, 2, 1),
    frame(Format::Global, 0b11_0111, 6, bits(18, 7), 2).with(16, 2, 2),
];

const GFX12_FRAMES: &[Frame] = &[
    frame(Format::Smem, 0b11_1101, 6, bits(13, 6), 2),
    frame(Format::Mtbuf, 0b11_0001, 6, bits(14, 7), 3).with(21, 1, 1),
    frame(Format::Mubuf, 0b11_0001, 6, bits(14, 7), 3).with(21, 1, 0),
    frame(Format::Mimg, 0b11_0100, 6, bits(14, 8), 3),
    frame(Format::Vsample, 0b11_1001, 6, bits(14, 8), 3),
    frame(Format::Flat, 0b1110_1100, 8, bits(14, 8), 3),
    frame(Format::Scratch, 0b1110_1101, 8, bits(14, 8), 3),
    frame(Format::Global, 0b1110_1110, 8, bits(14, 8), 3),
];

const GFX10_BUFFER_POLICY: Policy = &[(Glc, bit(14)), (Slc, bit(54)), (Dlc, bit(15))];

pub(super) const GFX10: Layout = Layout {
    frames: &[COMMON_FRAMES, RDNA_FRAMES, GFX10_FRAMES],
    smem: Smem {
        is_immediate: Field::NONE,
        adds_register: Field::NONE,
        policy: &[(Glc, bit(16)), (Dlc, bit(14))],
        nv: Field::NONE,
        ..GFX9.smem
    },
    vop3: Vop3 {
        promoted: &[
            (Format::Vopc, 0),
            (Format::Vop2, 256),
            (Format::Vop1, 384),
            (Format::Vintrp, 512),
        ],
        ..GFX9.vop3
    },
    dpp: Some(Dpp {
        fetch_inactive: bit(50),
        octet: bits(40, 24),
        ..GFX8_DPP
    }),
    ds: GFX6.ds,
    buffer: Buffer {
        policy: GFX10_BUFFER_POLICY,
        typed_policy: GFX10_BUFFER_POLICY,
        ..GFX9.buffer
    },
    mimg: Mimg {
        addresses: &[32, 64, 72, 80, 88, 96, 104, 112, 120, 128, 136, 144, 152],
        nsa: bits(1, 2),
        dim: bits(3, 3),
        policy: &[(Glc, bit(13)), (Slc, bit(25)), (Dlc, bit(7))],
        da: Field::NONE,
        r128: bit(15),
        a16: bit(62),
        ..GFX9.mimg
    },
    flat: Flat {
        no_base: 0x7d,
        always_has_base: true,
        no_registers: Some(0x7f),
        offset: bits(0, 11),
        signed_offset: bits(0, 12),
        policy: &[(Glc, bit(16)), (Slc, bit(17)), (Dlc, bit(12))],
        nv: Field::NONE,
        ..GFX9.flat
    },
    counters: [GFX9.counters[0], GFX9.counters[1], ("lgkmcnt", bits(8, 6))],
    ..GFX9
};

const GFX11_POLICY: Policy = &[(Glc, bit(14)), (Slc, bit(12)), (Dlc, bit(13))];

pub(super) const GFX11: Layout = Layout {
    frames: &[COMMON_FRAMES, RDNA_FRAMES, FROM_GFX11_FRAMES, GFX11_FRAMES],
    smem: Smem {
        policy: &[(Glc, bit(14)), (Dlc, bit(13))],
        ..GFX10.smem
    },
    vop3: Vop3 {
        takes_dpp: true,
        ..GFX10.vop3
    },
    sdwa: None,
    buffer: Buffer {
        offen: bit(54),
        idxen: bit(55),
        tfe: bit(53),
        lds: Field::NONE,
        policy: GFX11_POLICY,
        typed_policy: GFX11_POLICY,
        ..GFX10.buffer
    },
    mimg: Mimg {
        addresses: &[32, 64, 72, 80, 88],
        nsa: bit(0),
        last_address_is_run: true,
        dim: bits(2, 3),
        sampler: bits(58, 5),
        unorm: bit(7),
        policy: GFX11_POLICY,
        a16: bit(16),
        d16: bit(17),
        tfe: bit(53),
        lwe: bit(54),
        ..GFX10.mimg
    },
    flat: Flat {
        no_base: 0x7c,
        has_vector_offset: bit(55),
        no_registers: None,
        offset: bits(0, 12),
        signed_offset: bits(0, 13),
        policy: &[(Glc, bit(14)), (Slc, bit(15)), (Dlc, bit(13))],
        lds: Field::NONE,
        ..GFX10.flat
    },
    exp: Exp {
        compr: Field::NONE,
        vm: Field::NONE,
        row_en: bit(13),
        ..GFX10.exp
    },
    counters: [
        ("vmcnt", bits(10, 6)),
        ("expcnt", bits(0, 3)),
        ("lgkmcnt", bits(4, 6)),
    ],
    ..GFX10
};

const GFX12_POLICY: Policy = &[(Th, bits(52, 3)), (Scope, bits(50, 2))];

const GFX12_IMAGE: Mimg = Mimg {
    data: bits(32, 8),
    addresses: &[64, 72, 80, 88, 56],
    nsa: Field::NONE,
    dim: bits(0, 3),
    resource: bits(43, 5),
    sampler: bits(57, 5),
    dmask: bits(22, 4),
    unorm: Field::NONE,
    policy: GFX12_POLICY,
    r128: bit(4),
    d16: bit(5),
    a16: bit(6),
    tfe: bit(55),
    lwe: Field::NONE,
    ..GFX11.mimg
};

pub(super) const GFX12: Layout = Layout {
    frames: &[COMMON_FRAMES, RDNA_FRAMES, FROM_GFX11_FRAMES, GFX12_FRAMES],
    smem: Smem {
        offset: bits(32, 23),
        signed_offset: bits(32, 24),
        policy: &[(Th, bits(23, 2)), (Scope, bits(21, 2))],
        ..GFX11.smem
    },
    ds: Ds {
        gds: Field::NONE,
        ..GFX11.ds
    },
    buffer: Buffer {
        data: bits(32, 8),
        address: bits(64, 8),
        resource: bits(43, 5),
        scalar_offset: bits(0, 7),
        offset: bits(72, 23),
        offen: bit(62),
        idxen: bit(63),
        tfe: bit(22),
        format: bits(55, 7),
        policy: GFX12_POLICY,
        typed_policy: GFX12_POLICY,
        ..GFX11.buffer
    },
    mimg: GFX12_IMAGE,
    sample: Some(Mimg {
        addresses: &[64, 72, 80, 88],
        unorm: bit(13),
        tfe: bit(3),
        lwe: bit(40),
        ..GFX12_IMAGE
    }),
    flat: Flat {
        dst: bits(32, 8),
        address: bits(64, 8),
        data: bits(55, 8),
        base: bits(0, 7),
        has_vector_offset: bit(49),
        offset: Field::NONE,
        signed_offset: bits(72, 24),
        policy: GFX12_POLICY,
        ..GFX11.flat
    },
    ..GFX11
};
