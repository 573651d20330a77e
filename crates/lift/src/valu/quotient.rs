//! Recognises the ten or so instructions with which compilers divide exactly.
//!
//! They scale both operands, refine a reciprocal by Newton's method, and mend the special cases.
//! With IEEE's default rounding and with denormals kept, the result is the correctly rounded
//! quotient, which every back end has as one operation. The steps then become dead code.

use super::{Alu, Float, Outcome};
use smallvec::SmallVec;
use wavesmith_ir::{FloatEnv, Val};
use wavesmith_isa::Op::*;

/// What a value is in a division. The denominator and the numerator are the scaled ones.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Denominator,
    NegatedDenominator,
    Numerator,
    /// The flag that says to scale the quotient back.
    Rescales,
    /// These count the rounds of refinement that lie behind them.
    Reciprocal(u8),
    ReciprocalError(u8),
    Quotient(u8),
    Remainder(u8),
    /// All that is left is to mend the special cases.
    Unmended,
}
use Role::*;

struct Division<'b> {
    denominator: Val<'b>,
    numerator: Val<'b>,
    /// Equal operands give one value two roles.
    steps: SmallVec<[(Val<'b>, Role); 12]>,
}

/// Those that a block has begun.
#[derive(Default)]
pub(crate) struct Divisions<'b>(Vec<Division<'b>>);

/// Compilers interleave a few divisions. One that is older than so many is not going to end.
const MAX_PENDING: usize = 16;

impl<'b> Divisions<'b> {
    pub fn are_pending(&self) -> bool {
        !self.0.is_empty()
    }

    /// Notes an instruction's result, before its output modifiers. If that ends a division, the
    /// plain quotient takes its place.
    pub(super) fn follow(&mut self, alu: Alu<'b>, outcome: &mut Outcome<'b>) {
        let starts = matches!(alu.op, v_div_scale_f32 | v_div_scale_f64);
        if !starts && !self.are_pending() {
            return;
        }
        if !alu.float(alu.op.dst_types()[0]).is_some_and(Float::is_ieee) {
            return;
        }
        let [a, denominator, numerator] = alu.sources;
        let place = (self.0.iter())
            .position(|own| (own.denominator, own.numerator) == (denominator, numerator));
        match (alu.op, place) {
            _ if starts => self.start(place, alu.sources, outcome),
            (v_div_fixup_f32 | v_div_fixup_f64, Some(place)) if self.0[place].is(a, Unmended) => {
                self.0.remove(place);
                outcome.value = numerator.fdiv(denominator, FloatEnv::IEEE);
            }
            _ => {
                for division in &mut self.0 {
                    let role = division.role_of(alu);
                    (division.steps).extend(role.map(|role| (outcome.value, role)));
                }
            }
        }
    }

    fn start(&mut self, place: Option<usize>, sources: [Val<'b>; 3], outcome: &Outcome<'b>) {
        let [scaled, denominator, numerator] = sources;
        let steps = match place {
            Some(place) => &mut self.0[place].steps,
            None => {
                if self.0.len() == MAX_PENDING {
                    self.0.remove(0);
                }
                let division = Division {
                    denominator,
                    numerator,
                    steps: SmallVec::new(),
                };
                &mut self.0.push_mut(division).steps
            }
        };
        if scaled == denominator {
            steps.push((outcome.value, Denominator));
            steps.push((outcome.value.fneg(), NegatedDenominator));
        }
        if scaled == numerator {
            steps.push((outcome.value, Numerator));
            steps.extend(outcome.flag.map(|flag| (flag, Rescales)));
        }
    }
}

impl<'b> Division<'b> {
    fn is(&self, value: Val<'b>, role: Role) -> bool {
        self.steps.contains(&(value, role))
    }

    fn role_of(&self, alu: Alu<'b>) -> Option<Role> {
        let [a, b, c] = alu.sources;
        let are = |x, y| (self.is(a, x) && self.is(b, y)) || (self.is(a, y) && self.is(b, x));
        // The rounds that the reciprocal gets, and those that the quotient gets before its last.
        let (fine, rounds) = match alu.op {
            v_rcp_f64 | v_mul_f64 | v_fma_f64 | v_fmac_f64 | v_div_fmas_f64 => (2, 0),
            _ => (1, 1),
        };
        let improves =
            |round| are(Remainder(round), Reciprocal(fine)) && self.is(c, Quotient(round));
        let refinement = |round| {
            if are(NegatedDenominator, Reciprocal(round)) && c.constant() == c.like(1.0).constant()
            {
                Some(ReciprocalError(round))
            } else if are(ReciprocalError(round), Reciprocal(round))
                && self.is(c, Reciprocal(round))
            {
                Some(Reciprocal(round + 1))
            } else if are(NegatedDenominator, Quotient(round)) && self.is(c, Numerator) {
                Some(Remainder(round))
            } else {
                improves(round).then_some(Quotient(round + 1))
            }
        };
        match alu.op {
            v_rcp_f32 | v_rcp_f64 if self.is(a, Denominator) => Some(Reciprocal(0)),
            v_mul_f32 | v_mul_f64 if are(Numerator, Reciprocal(fine)) => Some(Quotient(0)),
            v_fma_f32 | v_fmac_f32 | v_fma_f64 | v_fmac_f64 => (0..2).find_map(refinement),
            v_div_fmas_f32 | v_div_fmas_f64 if improves(rounds) && self.is(alu.vcc, Rescales) => {
                Some(Unmended)
            }
            _ => None,
        }
    }
}
