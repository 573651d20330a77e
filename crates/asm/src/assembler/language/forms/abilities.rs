//! What a target offers to the forms. Most of it is asked of the instruction parser, so a new target
//! answers for itself.

use super::caches::Caches;
use wavesmith_isa::{Features, Generation, Instruction, NumbersOnly, Op, Target};

/// The instructions that reach global memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GlobalAccess {
    Global,
    Flat,
    /// Buffer instructions with `addr64`.
    Buffer,
}

/// What the other source can be, where an instruction selects a byte of one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ByteSelect {
    None,
    BesideVgpr,
    BesideConstant,
}

#[derive(Clone, Copy)]
pub struct Abilities {
    pub global_access: GlobalAccess,
    /// The highest constant offset of such an instruction.
    pub global_offset: i64,
    /// The bytes that one unit of a scalar load's offset stands for, and its highest offset in bytes.
    pub scalar_offset_unit: i64,
    pub scalar_offset: i64,
    pub byte_select: ByteSelect,
    /// What the first register of a tuple of VGPRs must be a multiple of.
    pub vector_alignment: u32,
    pub has_dpp: bool,
    pub has_lds_limit: bool,
    pub caches: Caches,
    /// `ds_bpermute_b32` reaches all of a wave's lanes.
    pub has_permute: bool,
    /// `s_getpc_b64` leaves an address's highest 16 bits zero.
    pub has_unsigned_pc: bool,
    /// A 64-bit shift misreads its count from the last VGPR that the wave has.
    pub has_shift_bug: bool,
    /// A wave's first SGPRs are set wrongly unless it asks for so many.
    pub fewest_initial_sgprs: u32,
}

fn parse(target: Target, text: &str) -> Option<Instruction> {
    let parsed = wavesmith_isa::parse(target, text.as_bytes(), &mut NumbersOnly).ok()?;
    Some(wavesmith_isa::decode(target, &parsed.code).ok()?.0)
}

impl Abilities {
    pub fn of(target: Target) -> Self {
        let attempt =
            |op: Op, operands: &str| parse(target, &format!("{} {operands}", op.spelling(target)?));
        let (global_access, load, operands) = match Op::global_load_dword.exists_on(target) {
            true => (
                GlobalAccess::Global,
                Op::global_load_dword,
                "v0, v[0:1], off",
            ),
            false if target.has(Features::FLAT) => {
                (GlobalAccess::Flat, Op::flat_load_dword, "v0, v[0:1]")
            }
            false => (
                GlobalAccess::Buffer,
                Op::buffer_load_dword,
                "v0, off, s[0:3], 0",
            ),
        };
        let takes = |offset: &i64| attempt(load, &format!("{operands} offset:{offset}")).is_some();
        let scalar = |units: i64| {
            Some(i64::from(
                attempt(Op::s_load_dword, &format!("s0, s[0:1], {units}"))?.offset(),
            ))
        };
        let selects = |other| {
            attempt(
                Op::v_lshlrev_b32,
                &format!("v0, {other}, v0 src1_sel:BYTE_0"),
            )
            .is_some()
        };
        let (generation, caches) = (target.generation(), Caches::of(target));
        Self {
            global_access,
            global_offset: [4095, 2047].into_iter().find(takes).unwrap_or(0),
            scalar_offset_unit: scalar(1).unwrap_or(1),
            scalar_offset: scalar(0xfffff)
                .filter(|&bytes| bytes > 0)
                .or_else(|| scalar(0xff))
                .unwrap_or(0),
            byte_select: match (selects("3"), selects("v1")) {
                (true, _) => ByteSelect::BesideConstant,
                (_, true) => ByteSelect::BesideVgpr,
                _ => ByteSelect::None,
            },
            vector_alignment: attempt(Op::ds_read_b64, "v[1:2], v0").map_or(2, |_| 1),
            has_dpp: attempt(Op::v_mov_b32, "v0, v0 quad_perm:[0,1,2,3]").is_some(),
            has_lds_limit: target.has(Features::LDS_LIMIT_IN_M0),
            caches,
            has_permute: match caches {
                Caches::Rdna1 | Caches::Rdna3 => target.wave_lanes == 32,
                _ => Op::ds_bpermute_b32.exists_on(target),
            },
            has_unsigned_pc: generation == Generation::Gfx12,
            has_shift_bug: caches == Caches::Cdna2,
            fewest_initial_sgprs: 16
                * u32::from(generation == Generation::Gfx11 && target.wave_lanes == 32),
        }
    }
}
