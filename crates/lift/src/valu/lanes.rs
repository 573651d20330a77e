//! Moving data between lanes.

use super::source;
use crate::operand::DESTINATION;
use crate::wave::Wave;
use crate::{Refusal, bits};
use wavesmith_ir::{Val, Width};
use wavesmith_isa::{
    Dpp, DppControl, Features, Instruction, Modifier, Op::*, Operand, Traits, Type,
};

/// Runs the vector instructions that do not compute one result for each active lane.
pub(super) fn execute(wave: &mut Wave, instruction: &Instruction) -> Result<bool, Refusal> {
    let Instruction { op, dst, src, .. } = *instruction;
    match op {
        v_nop | v_clrexcp | v_pipeflush => {}
        v_permlane64_b32 if wave.b.wave_lanes() == 32 => {}
        v_permlane16_swap_b32 | v_permlane32_swap_b32 => {
            let distance = if op == v_permlane16_swap_b32 { 16 } else { 32 };
            let (lane, fetches_inactive) = (wave.b.lane_id(), instruction.has(Modifier::Fi));
            let is_upper = (lane & distance).differs(0);
            let mut exchanged = Vec::new();
            for (to, from, takes) in [(dst[0], src[0], is_upper), (src[0], dst[0], !is_upper)] {
                let (value, valid) = fetch(wave, from, lane ^ distance, fetches_inactive)?;
                let takes = takes & (valid | wave.b.bool(instruction.has(Modifier::BoundControl)));
                exchanged.push((to, takes.select(value, wave.read(to, Type::B32)?)));
            }
            exchanged
                .into_iter()
                .for_each(|(to, value)| wave.write(to, value));
        }
        _ if op.is(Traits::PERMUTES) => {
            let from = permuted_lane(wave, instruction)?;
            let [fetches_inactive, zeroes] =
                [0, 1].map(|bit| instruction.source_has(bit, Modifier::OpSel));
            let (value, valid) = fetch(
                wave,
                src[0],
                from,
                fetches_inactive || op == v_permlane64_b32,
            )?;
            let old = wave.read(dst[0], Type::B32)?;
            wave.write(dst[0], (valid | wave.b.bool(zeroes)).select(value, old));
        }
        v_readlane_b32 | v_readfirstlane_b32 => {
            let lane = match op {
                v_readlane_b32 => uniform(wave, src[1])?,
                _ => first_active(wave),
            };
            let is_active = is_active(wave, lane).constant() == Some(1);
            let read = |wave: &mut _| source(wave, instruction, 0, Type::B32);
            let value = match is_active {
                true => read(wave)?,
                false => wave.in_all_lanes(read)?,
            };
            wave.write(dst[0], value.read_lane(lane));
        }
        v_writelane_b32 => {
            let Operand::Vector { .. } = dst[0] else {
                return Err(Refusal::BadOperand("its destination must be a VGPR"));
            };
            let (value, lane) = (uniform(wave, src[0])?, uniform(wave, src[1])?);
            let index = wave.index_of(instruction, DESTINATION);
            wave.in_lanes(wave.b.mask(1) << lane, |wave| {
                wave.write_at(dst[0], value, index)
            });
        }
        v_swap_b16 => {
            let [first, second] = [(dst[0], DESTINATION), (src[0], 0)].map(|(operand, at)| {
                (
                    operand,
                    16 * u32::from(instruction.source_has(at, Modifier::OpSel)),
                )
            });
            let old = wave.read(first.0, Type::B32)? >> first.1;
            let new = wave.read(second.0, Type::B32)? >> second.1;
            for ((operand, offset), half) in [(first, new), (second, old)] {
                let whole = wave.read(operand, Type::B32)?;
                wave.write(operand, bits::insert(whole, half, offset, 16));
            }
        }
        v_swap_b32 | v_swaprel_b32 => {
            let [first, second] = [DESTINATION, 0].map(|at| wave.index_of(instruction, at));
            let old = wave.read_at(dst[0], Type::B32, first)?;
            let new = wave.read_at(src[0], Type::B32, second)?;
            wave.write_at(dst[0], new, first);
            wave.write_at(src[0], old, second);
        }
        _ => return Ok(false),
    }
    Ok(true)
}

/// The lane that each lane of a `v_permlane` instruction reads.
fn permuted_lane<'b>(wave: &mut Wave<'b>, instruction: &Instruction) -> Result<Val<'b>, Refusal> {
    let (Instruction { op, src, .. }, lane) = (*instruction, wave.b.lane_id());
    let column = match op {
        v_permlane64_b32 => return Ok(lane ^ 32),
        v_permlane16_var_b32 | v_permlanex16_var_b32 => wave.read(src[1], Type::B32)?,
        _ => {
            lane.bit(3)
                .select(uniform(wave, src[2])?, uniform(wave, src[1])?)
                >> (lane << 2)
        }
    };
    let crosses = matches!(op, v_permlanex16_b32 | v_permlanex16_var_b32);
    Ok(((lane & !15) ^ (16 * u32::from(crosses))) | (column & 15))
}

/// A register in the lane that each lane names, or zero, and whether that lane could be read.
pub(crate) fn fetch<'b>(
    wave: &mut Wave<'b>,
    register: Operand,
    from: Val<'b>,
    fetches_inactive: bool,
) -> Result<(Val<'b>, Val<'b>), Refusal> {
    let lanes = if fetches_inactive {
        wave.b.mask(u64::MAX)
    } else {
        wave.exec()
    };
    wave.in_lanes(lanes, |wave| {
        let value = wave.read(register, Type::B32)?;
        Ok((gather(wave, value, from), is_active(wave, from)))
    })
}

/// Lane 0 if there is none.
pub(crate) fn first_active<'b>(wave: &Wave<'b>) -> Val<'b> {
    bits::first_one_low(wave.exec()).max_s(0)
}

fn uniform<'b>(wave: &mut Wave<'b>, operand: Operand) -> Result<Val<'b>, Refusal> {
    match operand {
        Operand::Vector { .. } => Err(Refusal::BadOperand("it takes a scalar, not a VGPR")),
        _ => wave.read(operand, Type::B32),
    }
}

fn is_active<'b>(wave: &Wave<'b>, lane: Val<'b>) -> Val<'b> {
    if wave.exec_is_full() {
        return wave.b.bool(true);
    }
    let half = match wave.exec() {
        exec if exec.width() == Width::B32 => exec,
        exec => lane.bit(5).select(exec.high(), exec.low()),
    };
    (half >> lane).bit(0)
}

/// Each lane takes `value` from the lane that it names, or zero if that one is inactive.
pub(crate) fn gather<'b>(wave: &Wave<'b>, value: Val<'b>, from: Val<'b>) -> Val<'b> {
    is_active(wave, from).select(value.read_lane(from), 0)
}

/// Each active lane sends `value` to the lane that it names. The highest sender wins.
pub(crate) fn scatter<'b>(wave: &Wave<'b>, value: Val<'b>, to: Val<'b>) -> Val<'b> {
    let lanes = wave.b.wave_lanes();
    (0..lanes).fold(wave.b.b32(0), |received, sender| {
        let receiver = wave
            .exec()
            .bit(sender)
            .select(to.read_lane(sender) & (lanes - 1), -1);
        let is_receiver = wave.b.lane_id().equals(receiver);
        is_receiver.select(value.read_lane(sender), received)
    })
}

/// The source for each lane, by two bits each for the four lanes of a quad.
fn within_quad(lane: Val<'_>, pattern: u32) -> Val<'_> {
    (lane & !3) | ((lane.like(pattern) >> ((lane & 3) << 1)) & 3)
}

/// The lane that each lane of `ds_swizzle_b32` reads.
pub(crate) fn swizzle_source<'b>(wave: &Wave<'b>, pattern: u32) -> Val<'b> {
    let lane = wave.b.lane_id();
    let rotates = wave.machine.target.has(Features::SWIZZLE_ROTATES);
    let [low, middle, high] = [0, 5, 10].map(|shift| pattern >> shift & 31);
    let within_32 = match pattern {
        0xe000.. if rotates => (bits::reverse(lane) >> 27 >> low.count_ones()) | (lane & low),
        0xc000.. if rotates => {
            let rotated = if high & 1 == 0 {
                lane + middle
            } else {
                lane - middle
            };
            (lane & low) | (rotated & !low)
        }
        0x8000.. => within_quad(lane, pattern),
        _ => ((lane & low) | middle) ^ high,
    };
    (within_32 & 31) | (lane & 32)
}

/// The first source as DPP moves it, and which lanes write their result.
pub(super) fn dpp<'b>(wave: &Wave<'b>, dpp: Dpp, value: Val<'b>) -> (Val<'b>, Val<'b>) {
    let lane = wave.b.lane_id();
    let (row, column) = (lane & !15, lane & 15);
    let always = wave.b.bool(true);
    let (from, exists) = match dpp.control {
        DppControl::QuadPermute(order) => {
            let pattern = order
                .iter()
                .rfold(0, |bits, &from| bits << 2 | u32::from(from));
            (within_quad(lane, pattern), always)
        }
        DppControl::RowShiftLeft(by) => (lane + u32::from(by), column.lt_s(16 - u32::from(by))),
        DppControl::RowShiftRight(by) => (lane - u32::from(by), column.ge_s(u32::from(by))),
        DppControl::RowRotateRight(by) => (row | ((column - u32::from(by)) & 15), always),
        DppControl::WaveShiftLeft => (lane + 1, lane.lt_s(63)),
        DppControl::WaveRotateLeft => (lane + 1, always),
        DppControl::WaveShiftRight => (lane - 1, lane.gt_s(0)),
        DppControl::WaveRotateRight => (lane - 1, always),
        DppControl::RowMirror => (lane ^ 15, always),
        DppControl::RowHalfMirror => (lane ^ 7, always),
        DppControl::RowBroadcast15 => (row - 1, lane.ge_s(16)),
        DppControl::RowBroadcast31 => (lane.like(31), lane.ge_s(32)),
        DppControl::RowShare(column) => (row | u32::from(column), always),
        DppControl::RowXor(mask) => (lane ^ u32::from(mask), always),
        DppControl::Octet(pattern) => (
            (lane & !7) | (lane.like(pattern) >> ((lane & 7) * 3)) & 7,
            always,
        ),
    };
    let valid = exists & (is_active(wave, from) | wave.b.bool(dpp.fetches_inactive));
    let in_masks =
        |lane: u32| (dpp.row_mask >> (lane / 16)) & (dpp.bank_mask >> (lane / 4 % 4)) & 1;
    let selected = (0..wave.b.wave_lanes()).map(|lane| u64::from(in_masks(lane)) << lane);
    let enabled = wave.b.mask(selected.sum()).lane_bit() & (valid | wave.b.bool(dpp.bound_control));
    (valid.select(value.read_lane(from), 0), enabled)
}
