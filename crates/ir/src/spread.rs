//! Lane values that follow from uniform values and [`Pattern`]s.
//!
//! Work-item ids have this form, and so do most addresses made from them. Arithmetic on them is
//! done on the uniform parts, and a back end knows the shape of such an access without looking.

use crate::simplify::split_constant;
use crate::{IntOp, Op, Pattern, Type, Val, Width};

/// `first + pattern + rows * pitch`, modulo 2^32.
#[derive(Clone, Copy)]
pub struct Spread<'b> {
    pub first: Val<'b>,
    pub pattern: Pattern,
    pub rows: Option<(Pattern, Val<'b>)>,
}

/// A rule such as `(first + lane) >> 16 == first >> 16` holds only if no multiple of 2^16 lies
/// between the wave's lanes. That is worth assuming only where it is nearly always so: from this
/// bit up, or from the second if rows spread the lanes further.
const RARELY_CROSSED_BIT: u32 = 16;
const RARELY_CROSSED_BIT_OF_ROWS: u32 = 24;

/// How far apart the addresses of a group's waves usually lie, at most.
const NEIGHBOURHOOD: u32 = 1 << 14;

impl<'b> Spread<'b> {
    pub fn flat(first: Val<'b>, pattern: Pattern) -> Self {
        Self {
            first,
            pattern,
            rows: None,
        }
    }

    /// `None` unless the builder [specialises](crate::Builder::specialising).
    pub fn of(value: Val<'b>) -> Option<Self> {
        let builder = value.builder();
        if !builder.specialises() || value.width() != Width::B32 {
            return None;
        }
        let zero = || builder.b32(0);
        match value.op() {
            _ if value.is_uniform() => Some(Self::flat(value, Pattern::ZERO)),
            Op::Pattern(pattern) => Some(Self::flat(zero(), pattern)),
            Op::Int(op @ (IntOp::Add | IntOp::Mul)) => {
                match (op, value.arg(0).op(), value.arg(1)) {
                    (IntOp::Add, Op::Pattern(pattern), first) if first.is_uniform() => {
                        Some(Self::flat(first, pattern))
                    }
                    (IntOp::Mul, Op::Pattern(rows), pitch) if pitch.is_uniform() => Some(Self {
                        rows: Some((rows, pitch)),
                        ..Self::flat(zero(), Pattern::ZERO)
                    }),
                    (IntOp::Add, Op::Int(IntOp::Mul), rest) => {
                        let rows = Self::of(value.arg(0))?.rows;
                        let flat = Self::of(rest).filter(|rest| rest.rows.is_none())?;
                        Some(Self { rows, ..flat })
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    pub fn value(self) -> Val<'b> {
        let (builder, ty) = (self.first.builder(), Type::lanes(Width::B32));
        let of_pattern = |pattern| builder.pure(Op::Pattern(pattern), ty, &[]);
        let plus = |rest: Val<'b>, lanes| match rest.constant() {
            Some(0) => lanes,
            _ => builder.pure(Op::Int(IntOp::Add), ty, &[lanes, rest]),
        };
        let flat = match self.pattern {
            Pattern::ZERO => self.first,
            pattern => plus(self.first, of_pattern(pattern)),
        };
        self.rows.map_or(flat, |(rows, pitch)| {
            plus(
                flat,
                builder.pure(Op::Int(IntOp::Mul), ty, &[of_pattern(rows), pitch]),
            )
        })
    }

    /// How far the last lane is from the first, and whether that fits a dword. A pitch that fits
    /// is below 2^31, so the sum of two such pitches has not wrapped either.
    fn reach(self) -> (Val<'b>, Val<'b>) {
        let flat = self.first.like(self.pattern.greatest());
        match self.rows {
            None => (flat, flat.builder().bool(true)),
            Some((rows, pitch)) => (
                pitch * rows.greatest() + flat,
                pitch.le_u(i32::MAX as u32 / rows.greatest()),
            ),
        }
    }

    fn never_wraps(self) -> Val<'b> {
        let (reach, fits) = self.reach();
        fits & self.first.le_u(!reach)
    }

    /// The waves of a group have the same `first` but for a small constant, and each would make an
    /// assumption of its own about it. This drops the constant and widens the pattern to cover it,
    /// so that one assumption serves them all. Only the result's range is meaningful.
    fn with_neighbours(self) -> Self {
        let is_shared = self.first.builder().has_several_waves() && self.first.constant().is_none();
        let (first, constant) = split_constant(self.first).unwrap_or((self.first, 0));
        let slack = |bit| if bit == 0 { NEIGHBOURHOOD } else { 0 };
        match Pattern::from_strides(|bit| Some(self.pattern.stride(bit) + slack(bit))) {
            Some(pattern)
                if is_shared && self.pattern != Pattern::ZERO && constant <= NEIGHBOURHOOD =>
            {
                Self {
                    first,
                    pattern,
                    ..self
                }
            }
            _ => self,
        }
    }

    /// The same lanes, in the order of signed numbers.
    fn biased(self) -> Self {
        let first = self.first ^ i32::MIN;
        Self { first, ..self }
    }

    fn is_carry_free(self) -> bool {
        let overlap = self.first.known().possible & u64::from(self.pattern.union());
        self.rows.is_none() && self.pattern.is_carry_free() && overlap == 0
    }

    fn times(self, factor: Val<'b>) -> Option<Self> {
        let constant = factor.constant().map(|factor| factor as u32);
        let scaled = constant.and_then(|by| self.pattern.map(|stride| stride.checked_mul(by)));
        let (pattern, rows) = match (scaled, self.rows) {
            (Some(pattern), rows) => (pattern, rows.map(|(rows, pitch)| (rows, pitch * factor))),
            // So large a constant belongs to a hash, not to an address. Its products wrap between
            // the lanes, so later assumptions about them would fail.
            (None, None) if constant >= Some(1 << RARELY_CROSSED_BIT_OF_ROWS) => return None,
            (None, None) => {
                let zeros = self.pattern.union().trailing_zeros();
                let rows = self.pattern.map(|stride| Some(stride >> zeros))?;
                (Pattern::ZERO, Some((rows, factor << zeros)))
            }
            (None, Some(_)) => return None,
        };
        Some(Self {
            first: self.first * factor,
            pattern,
            rows,
        })
    }

    fn product_high(self, op: IntOp, factor: Val<'b>) -> Option<Val<'b>> {
        self.times(factor)?;
        let (reach, _) = self.reach();
        let in_order = match op {
            IntOp::MulHighS => self.biased().never_wraps() & factor.ge_s(0),
            _ => self.never_wraps(),
        };
        let agree =
            reach.mul_high_u(factor).equals(0) & (self.first * factor).le_u(!(reach * factor));
        self.first.binary(op, factor).assuming(in_order & agree)
    }

    /// The value's low `bits` bits, and whether no lane carries out of them.
    fn low_part(self, bits: u32) -> Option<(Self, Val<'b>)> {
        let mask = (1 << bits) - 1;
        let low = Self {
            first: self.first & mask,
            pattern: self.pattern.map(|stride| Some(stride & mask))?,
            ..self
        };
        let (reach, fits) = low.reach();
        let holds = fits & reach.le_u(mask) & low.first.le_u(reach.like(mask) - reach);
        let rarely_crossed = match self.rows {
            None => RARELY_CROSSED_BIT,
            Some(_) => RARELY_CROSSED_BIT_OF_ROWS,
        };
        (bits >= rarely_crossed || holds.constant() == Some(1)).then_some((low, holds))
    }

    fn with_constant(self, op: IntOp, bits: u32) -> Option<Self> {
        use IntOp::*;
        let Self { first, pattern, .. } = self;
        let of_first = || first.binary(op, bits);
        let shifted = || pattern.map(|stride| Some(stride >> bits));
        Some(match op {
            And if self.is_carry_free() => {
                Self::flat(of_first(), pattern.map(|stride| Some(stride & bits))?)
            }
            And if bits.checked_add(1)?.is_power_of_two() => {
                let (low, holds) = self.low_part(bits.count_ones())?;
                let first = low.first.assuming(holds)?;
                Self { first, ..low }
            }
            _ if bits >= 32 => return None,
            Shl => self.times(first.like(1u32 << bits))?,
            Shr if self.is_carry_free() => Self::flat(of_first(), shifted()?),
            Shr | Sar => {
                let (high, (_, holds)) = (shifted()?, self.low_part(bits)?);
                let holds = match high {
                    Pattern::ZERO => holds,
                    _ if op == Shr => holds & self.never_wraps(),
                    _ => return None,
                };
                Self::flat(of_first().assuming(holds)?, high)
            }
            _ => return None,
        })
    }

    fn plus(self, other: Self, op: IntOp) -> Option<Self> {
        let join = if op == IntOp::Add {
            u32::checked_add
        } else {
            u32::checked_sub
        };
        let strides = |bit| join(self.pattern.stride(bit), other.pattern.stride(bit));
        let rows = match (self.rows, other.rows) {
            (own, None) => own,
            (None, others) if op == IntOp::Add => others,
            (Some((rows, own)), Some((same, pitch))) if rows == same => {
                Some((rows, own.binary(op, pitch)))
            }
            _ => return None,
        };
        let sum = Self {
            pattern: Pattern::from_strides(strides)?,
            first: self.first.binary(op, other.first),
            rows,
        };
        Some(sum.without_rows().unwrap_or(sum))
    }

    /// Compilers get `4 * y` from `64 * y` by adding `-60 * y`, which alone is no pattern.
    fn without_rows(self) -> Option<Self> {
        let (rows, pitch) = self.rows?;
        let pitch = pitch.constant()? as u32;
        let stride =
            |bit| (rows.stride(bit).wrapping_mul(pitch)).wrapping_add(self.pattern.stride(bit));
        let pattern = Pattern::from_strides(|bit| Some(stride(bit)))?;
        Some(Self::flat(self.first, pattern))
    }
}

/// Both values, unless neither differs between lanes.
fn spreads<'b>(a: Val<'b>, b: Val<'b>) -> Option<[Spread<'b>; 2]> {
    match a.is_uniform() && b.is_uniform() {
        true => None,
        false => Some([Spread::of(a)?, Spread::of(b)?]),
    }
}

pub(crate) fn binary<'b>(op: IntOp, a: Val<'b>, b: Val<'b>) -> Option<Val<'b>> {
    use IntOp::*;
    let [x, y] = spreads(a, b)?;
    let spread = match op {
        Add | Sub => x.plus(y, op),
        Or | Xor if a.known().possible & b.known().possible == 0 => x.plus(y, Add),
        Mul | MulHighU | MulHighS if a.is_uniform() => return binary(op, b, a),
        _ if !b.is_uniform() => None,
        Mul => x.times(b),
        MulHighU | MulHighS => return x.product_high(op, b),
        _ => x.with_constant(op, b.constant()? as u32),
    };
    spread.map(Spread::value)
}

/// Whether `a + b` carries, if all lanes can be taken to agree.
pub(crate) fn carry<'b>(a: Val<'b>, b: Val<'b>) -> Option<Val<'b>> {
    let [x, y] = spreads(a, b)?;
    let [x, y] = [x, y].map(Spread::with_neighbours);
    let sum = x.plus(y, IntOp::Add)?;
    let holds = x.never_wraps() & y.never_wraps() & sum.never_wraps();
    sum.first.lt_u(y.first).assuming(holds)
}

/// The lanes in which a comparison of a spread with a uniform number holds.
pub(crate) fn ballot(comparison: Val<'_>) -> Option<Val<'_>> {
    use IntOp::*;
    let (builder, Op::Int(op)) = (comparison.builder(), comparison.op()) else {
        return None;
    };
    if !op.is_comparison() {
        return None;
    }
    let mut sides = spreads(comparison.arg(0), comparison.arg(1))?;
    let is_mirrored = comparison.arg(0).is_uniform();
    if is_mirrored {
        sides.reverse();
    }
    let [Some(pattern), Some(Pattern::ZERO)] =
        sides.map(|side| side.rows.is_none().then_some(side.pattern))
    else {
        return None;
    };
    let [numbers, limit] = sides.map(|side| match op {
        LtS | LeS => side.biased(),
        _ => side,
    });
    let is_consecutive = pattern == Pattern::lane_ids(builder.wave_lanes());
    let distance = limit.first - numbers.first;
    // Only an early mask gains anything over a ballot.
    if !is_consecutive && !distance.is_early() {
        return None;
    }
    let some = |op| match (op, distance.constant()) {
        (_, Some(number)) => builder.mask(pattern.lanes_where(op, number as u32)),
        (Eq, _) if is_consecutive => builder.mask(1) << distance,
        _ if is_consecutive => {
            builder.mask(builder.all_lanes() >> 1) >> (distance.like(pattern.greatest()) - distance)
        }
        _ => {
            let ty = Type::uniform(builder.mask_width());
            builder.pure(Op::PatternLanes(pattern, op), ty, &[distance])
        }
    };
    // Each mask is a choice between all lanes, none and some. The simplifier can then turn a later
    // test for a full or an empty mask into these comparisons.
    let is_within = distance.le_u(pattern.greatest());
    let equal = || is_within.select(some(Eq), 0);
    let below = || {
        let unless_none = is_within.select(some(LtU), builder.all_lanes());
        (limit.first.lt_u(numbers.first).select(0, unless_none)).assuming(numbers.never_wraps())
    };
    let mask = match (op, is_mirrored) {
        (Eq, _) => equal(),
        (Ne, _) => !equal(),
        (LtU | LtS, false) => below()?,
        (LtU | LtS, true) => !(below()? | equal()),
        (_, false) => below()? | equal(),
        (_, true) => !below()?,
    };
    // Lanes that need only their own bit get it sooner from the comparison.
    if !is_consecutive && mask.constant().is_none() {
        builder.note_condition(mask, comparison);
    }
    Some(mask)
}
