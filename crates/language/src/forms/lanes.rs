//! Values from other lanes.

use crate::failure::{Result, fail};
use crate::program::{LanePath, Program};
use crate::types::Data;
use crate::value::{Held, Value};
use wavesmith_flow::File;
use wavesmith_isa::{Modifier, Op};

/// `ds_swizzle_b32` works within groups of so many lanes.
const SWIZZLE_LANES: i64 = 32;

fn pairs(result: Held, value: Held) -> Result<impl Iterator<Item = [Value; 2]>> {
    let is_shifted =
        result.registers != value.registers && result.registers.overlaps(value.registers);
    if !result.is_vector() || !value.is_vector() || result.count() != value.count() || is_shifted {
        return fail("expected two vectors of one size, which are the same or do not overlap");
    }
    Ok(
        (0..result.count())
            .map(move |dword| [result, value].map(|held| held.part(dword, 1).into())),
    )
}

impl Program {
    /// Each active lane's number in its wave.
    pub fn count_lanes(&mut self, result: Held) -> Result {
        self.emit(
            Op::v_mbcnt_lo_u32_b32,
            &[result.into(), (-1).into(), 0.into()],
        )?;
        if self.target.wave_lanes > 32 {
            self.emit(
                Op::v_mbcnt_hi_u32_b32,
                &[result.into(), (-1).into(), result.into()],
            )?;
        }
        Ok(())
    }

    pub(super) fn shuffle(&mut self, result: Held, value: Held, lane: &Value) -> Result {
        let (mut pairs, lane) = (pairs(result, value)?, self.in_vgprs(lane, Data::U32)?);
        let selector = Value::from(self.temporary(File::Vector, 1)?);
        if self.abilities.has_permute {
            self.emit(
                Op::v_lshlrev_b32,
                &[selector.clone(), 2.into(), lane.into()],
            )?;
            return pairs.try_for_each(|[result, value]| {
                self.emit(Op::ds_bpermute_b32, &[result, selector.clone(), value])
                    .map(drop)
            });
        }
        let last = i64::from(self.target.wave_lanes) - 1;
        self.emit(Op::v_and_b32, &[selector.clone(), last.into(), lane.into()])?;
        pairs.try_for_each(|[result, value]| self.gather_lanes(result, value, &selector, last))
    }

    /// Offers each lane's value in turn to the lanes that select it.
    fn gather_lanes(&mut self, result: Value, value: Value, selector: &Value, last: i64) -> Result {
        let [turn, offered] = [
            self.temporary(File::Scalar, 1)?,
            self.temporary(File::Scalar, 1)?,
        ]
        .map(Value::from);
        let gathered = Value::from(self.temporary(File::Vector, 1)?);
        let (top, vcc) = (self.new_label("shuffle"), self.scratch_vcc());
        self.emit(Op::s_mov_b32, &[turn.clone(), last.into()])?;
        self.emit(Op::v_mov_b32, &[gathered.clone(), 0.into()])?;
        self.place_label(top)?;
        self.emit(Op::v_readlane_b32, &[offered.clone(), value, turn.clone()])?;
        self.emit(
            Op::v_cmp_eq_u32,
            &[vcc.clone(), turn.clone(), selector.clone()],
        )?;
        self.emit_vector(
            Op::v_cndmask_b32,
            std::slice::from_ref(&gathered),
            &[gathered.clone(), offered, vcc],
        )?;
        self.emit(Op::s_sub_u32, &[turn.clone(), turn, 1.into()])?;
        self.branch(Op::s_cbranch_scc0, top, LanePath::AsWave)?;
        self.emit(Op::v_mov_b32, &[result, gathered]).map(drop)
    }

    pub(super) fn shuffle_xor(&mut self, result: Held, value: Held, bits: &Value) -> Result {
        let bits = bits.integer_in(0, i64::from(self.target.wave_lanes) - 1, "lane bits")?;
        let (op, modifiers) = match bits {
            ..4 if self.abilities.has_dpp => {
                // `quad_perm` has two bits for each lane of four: the lane that it reads.
                let quad: i64 = (0..4).map(|lane| (lane ^ bits) << (2 * lane)).sum();
                (
                    Op::v_mov_b32,
                    vec![
                        (Modifier::DppControl, quad as i32),
                        (Modifier::BoundControl, 1),
                    ],
                )
            }
            ..SWIZZLE_LANES => {
                // The pattern has a mask to AND with the lane's number, and from bit 10 one to XOR with it.
                let pattern = bits << 10 | (SWIZZLE_LANES - 1);
                (Op::ds_swizzle_b32, vec![(Modifier::Offset, pattern as i32)])
            }
            _ => {
                let lane = self.temporary(File::Vector, 1)?;
                self.count_lanes(lane)?;
                self.emit(Op::v_xor_b32, &[lane.into(), bits.into(), lane.into()])?;
                return self.shuffle(result, value, &lane.into());
            }
        };
        pairs(result, value)?.try_for_each(|pair| self.emit_with(op, &pair, &modifiers).map(drop))
    }
}
