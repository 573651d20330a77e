//! `hwreg(HW_REG_MODE, 4, 2)`

use super::{Named, name_of, name_or_number, on};
use crate::field::{Field, bits};
use crate::line::Line;
use crate::parse::{Cursor, Parse};
use crate::{Features, Generation, InstructionSet, Target};

const ID: Field = bits(0, 6);
const OFFSET: Field = bits(6, 5);
const LAST_BIT: Field = bits(11, 5);

/// Where a number has two names, the first is printed.
const NAMES: &[Named] = &[
    (1, "HW_REG_WAVE_MODE", on!(Gfx12)),
    (2, "HW_REG_WAVE_STATUS", on!(Gfx12)),
    (4, "HW_REG_WAVE_STATE_PRIV", on!(Gfx12)),
    (5, "HW_REG_WAVE_GPR_ALLOC", on!(Gfx12)),
    (6, "HW_REG_WAVE_LDS_ALLOC", on!(Gfx12)),
    (10, "HW_REG_PERF_SNAPSHOT_DATA", on!(Gfx12)),
    (11, "HW_REG_PERF_SNAPSHOT_PC_LO", on!(Gfx12)),
    (12, "HW_REG_PERF_SNAPSHOT_PC_HI", on!(Gfx12)),
    (15, "HW_REG_PERF_SNAPSHOT_DATA1", on!(Gfx12)),
    (16, "HW_REG_PERF_SNAPSHOT_DATA2", on!(Gfx12)),
    (17, "HW_REG_WAVE_EXCP_FLAG_PRIV", on!(Gfx12)),
    (18, "HW_REG_WAVE_EXCP_FLAG_USER", on!(Gfx12)),
    (19, "HW_REG_WAVE_TRAP_CTRL", on!(Gfx12)),
    (20, "HW_REG_WAVE_SCRATCH_BASE_LO", on!(Gfx12)),
    (21, "HW_REG_WAVE_SCRATCH_BASE_HI", on!(Gfx12)),
    (23, "HW_REG_WAVE_HW_ID1", on!(Gfx12)),
    (24, "HW_REG_WAVE_HW_ID2", on!(Gfx12)),
    (26, "HW_REG_WAVE_SCHED_MODE", on!(Gfx12)),
    (29, "HW_REG_SHADER_CYCLES_LO", on!(Gfx12)),
    (30, "HW_REG_SHADER_CYCLES_HI", on!(Gfx12)),
    (31, "HW_REG_WAVE_DVGPR_ALLOC_LO", on!(Gfx12)),
    (32, "HW_REG_WAVE_DVGPR_ALLOC_HI", on!(Gfx12)),
    (4, "HW_REG_STATE_PRIV", on!(Gfx12)),
    (17, "HW_REG_EXCP_FLAG_PRIV", on!(Gfx12)),
    (18, "HW_REG_EXCP_FLAG_USER", on!(Gfx12)),
    (19, "HW_REG_TRAP_CTRL", on!(Gfx12)),
    (20, "HW_REG_SCRATCH_BASE_LO", on!(Gfx12)),
    (21, "HW_REG_SCRATCH_BASE_HI", on!(Gfx12)),
    (1, "HW_REG_MODE", on!(Gfx6)),
    (2, "HW_REG_STATUS", on!(Gfx6)),
    (3, "HW_REG_TRAPSTS", on!(Gfx6..=Gfx11)),
    (4, "HW_REG_HW_ID", on!(Gfx6..=Gfx9)),
    (5, "HW_REG_GPR_ALLOC", on!(Gfx6)),
    (6, "HW_REG_LDS_ALLOC", on!(Gfx6)),
    (7, "HW_REG_IB_STS", on!(Gfx6)),
    (15, "HW_REG_SH_MEM_BASES", on!(Gfx9..=Gfx11)),
    (16, "HW_REG_TBA_LO", on!(Gfx9..=Gfx10)),
    (17, "HW_REG_TBA_HI", on!(Gfx9..=Gfx10)),
    (18, "HW_REG_TMA_LO", on!(Gfx9..=Gfx10)),
    (19, "HW_REG_TMA_HI", on!(Gfx9..=Gfx10)),
    (18, "HW_REG_PERF_SNAPSHOT_PC_LO", on!(Gfx11..=Gfx11)),
    (19, "HW_REG_PERF_SNAPSHOT_PC_HI", on!(Gfx11..=Gfx11)),
    (20, "HW_REG_XCC_ID", |target| target.has(Features::CDNA3)),
    (21, "HW_REG_SQ_PERF_SNAPSHOT_DATA", |target| {
        target.has(Features::CDNA3)
    }),
    (22, "HW_REG_SQ_PERF_SNAPSHOT_DATA1", |target| {
        target.has(Features::CDNA3)
    }),
    (23, "HW_REG_SQ_PERF_SNAPSHOT_PC_LO", |target| {
        target.has(Features::CDNA3)
    }),
    (24, "HW_REG_SQ_PERF_SNAPSHOT_PC_HI", |target| {
        target.has(Features::CDNA3)
    }),
    (20, "HW_REG_FLAT_SCR_LO", on!(Gfx10..=Gfx11)),
    (21, "HW_REG_FLAT_SCR_HI", on!(Gfx10..=Gfx11)),
    (22, "HW_REG_XNACK_MASK", |target| {
        target.has(Features::RDNA | Features::XNACK)
    }),
    (23, "HW_REG_HW_ID1", on!(Gfx10)),
    (23, "HW_REG_HW_ID", on!(Gfx10..=Gfx10)),
    (24, "HW_REG_HW_ID2", on!(Gfx10)),
    (25, "HW_REG_POPS_PACKER", on!(Gfx10..=Gfx10)),
    (27, "HW_REG_PERF_SNAPSHOT_DATA", on!(Gfx11..=Gfx11)),
    (29, "HW_REG_SHADER_CYCLES", |target| {
        target.has(Features::RDNA2) && target.generation() < Generation::Gfx12
    }),
];

/// A register's name without its prefixes, which differ between generations.
pub fn hardware_register_name(target: Target, id: u32) -> Option<&'static str> {
    let name = name_of(NAMES, id, target)?.strip_prefix("HW_REG_")?;
    Some(name.strip_prefix("WAVE_").unwrap_or(name))
}

pub(super) fn print(line: &mut Line, set: &InstructionSet, value: u32) {
    let [id, offset, last_bit] = [ID, OFFSET, LAST_BIT].map(|field| field.get(value.into()));
    line.text("hwreg(");
    match name_of(NAMES, id, set.target) {
        Some(name) => line.text(name),
        None => line.decimal(id),
    }
    if (offset, last_bit) != (0, 31) {
        for number in [offset, last_bit + 1] {
            line.text(", ");
            line.decimal(number);
        }
    }
    line.byte(b')');
}

pub(super) fn parse(cursor: &mut Cursor) -> Parse<Option<u32>> {
    if !cursor.eat_call("hwreg") {
        return Ok(None);
    }
    let (id, _) = name_or_number(cursor, NAMES, ID.max())?;
    let (mut offset, mut width) = (0, 32);
    if cursor.eat(b',') {
        offset = cursor.number_up_to(OFFSET.max())?;
        cursor.expect(b',')?;
        width = cursor.number_in(1..=32)?;
    }
    cursor.expect(b')')?;
    let word = ID.place(id) | OFFSET.place(offset) | LAST_BIT.place(width - 1);
    Ok(Some(word as u32))
}
