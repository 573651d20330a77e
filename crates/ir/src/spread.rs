//! Lane values that follow from uniform values and [`Pattern`]s.
//!
//! Work-item ids have this form, and so do most addresses made from them. Arithmetic on them is
//! done on the uniform parts, and a back end knows the shape of such an access without looking.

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

/// A shift by this many bits or more makes the high half of an address. Such shifts all assume that
/// no multiple of this power of two lies between the lanes, so that one test serves them all.
const HIGH_HALF_BIT: u32 = 28;

/// A pointer that moves by at most this many bytes seldom moves into another 4 GiB.
const SMALL_STEP: u32 = 1 << 16;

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

    /// How far the greatest lane is from `first`, and whether that is at most `limit`.
    fn reach_within(self, limit: u32) -> (Val<'b>, Val<'b>) {
        let flat = self.pattern.greatest();
        let fits = self.first.builder().bool(flat <= limit);
        match self.rows {
            None => (self.first.like(flat), fits),
            Some((rows, pitch)) => (
                pitch * rows.greatest() + flat,
                fits & pitch.le_u(limit.saturating_sub(flat) / rows.greatest()),
            ),
        }
    }

    fn reach(self) -> (Val<'b>, Val<'b>) {
        self.reach_within(i32::MAX as u32)
    }

    /// No lane lies outside the first two values, as long as the third holds.
    pub(crate) fn range(self, is_signed: bool) -> (Val<'b>, Val<'b>, Val<'b>) {
        let (reach, fits) = self.reach();
        let in_order = match reach.constant() {
            Some(0) => fits,
            _ if is_signed => fits & self.first.le_s(reach.like(i32::MAX) - reach),
            _ => self.never_wraps(),
        };
        (self.first, self.first + reach, in_order)
    }

    fn never_wraps(self) -> Val<'b> {
        let (reach, fits) = self.reach();
        fits & self.first.le_u(!reach)
    }

    /// Whether adding a small number carries, on the guess that no lane crosses a multiple of 2^32.
    /// The high half of an address then stays the same value, so nearby accesses share one check.
    fn carry_of_step(self, step: i32) -> Option<Val<'b>> {
        let (reach, fits) = self.reach_within(i32::MAX as u32 - SMALL_STEP);
        let holds = match step {
            0.. => self.first.le_u(!(reach + step)),
            _ => self.first.le_u(!reach) & self.first.ge_u(-step),
        };
        self.first.builder().bool(step < 0).assuming(fits & holds)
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
        let scaled = constant.and_then(|by| Pattern::ZERO.plus_multiple(self.pattern, by as i32));
        let ((pattern, shift), rows) = match (scaled, self.rows) {
            (Some(scaled), rows) => (scaled, rows.map(|(rows, pitch)| (rows, pitch * factor))),
            // So large a constant belongs to a hash, not to an address. Its products wrap between
            // the lanes, so later assumptions about them would fail.
            (None, None) if constant >= Some(1 << RARELY_CROSSED_BIT_OF_ROWS) => return None,
            (None, None) => {
                let zeros = self.pattern.union().trailing_zeros();
                let rows = self.pattern.map(|stride| stride >> zeros);
                ((Pattern::ZERO, 0), Some((rows, factor << zeros)))
            }
            (None, Some(_)) => return None,
        };
        Some(Self {
            first: self.first * factor + shift,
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
            pattern: self.pattern.map(|stride| stride & mask),
            ..self
        };
        let (reach, fits) = low.reach_within(mask);
        let holds = fits & low.first.le_u(reach.like(mask) - reach);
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
        let shifted = || pattern.map(|stride| stride >> bits);
        Some(match op {
            And if self.is_carry_free() => {
                Self::flat(of_first(), pattern.map(|stride| stride & bits))
            }
            Xor if self.is_carry_free() => {
                Self::flat(first ^ (bits & !pattern.union()), pattern.xor(bits)?)
            }
            Xor if bits == u32::MAX => {
                Self::flat(first.like(bits), Pattern::ZERO).plus(self, Sub)?
            }
            And if bits.checked_add(1)?.is_power_of_two() => {
                let (low, holds) = self.low_part(bits.count_ones())?;
                let first = low.first.assuming(holds)?;
                Self { first, ..low }
            }
            _ if bits >= 32 => return None,
            Shl => self.times(first.like(1u32 << bits))?,
            Shr if self.is_carry_free() => Self::flat(of_first(), shifted()),
            Shr | Sar => {
                let (high, (_, holds)) = (shifted(), self.low_part(bits.min(HIGH_HALF_BIT))?);
                let holds = match high {
                    Pattern::ZERO => holds,
                    _ => holds & self.range(op == Sar).2,
                };
                Self::flat(of_first().assuming(holds)?, high)
            }
            _ => return None,
        })
    }

    fn plus(self, other: Self, op: IntOp) -> Option<Self> {
        let sign = if op == IntOp::Add { 1 } else { -1 };
        let (pattern, shift) = self.pattern.plus_multiple(other.pattern, sign)?;
        let mut first = self.first.binary(op, other.first) + shift;
        let rows = match (self.rows, other.rows) {
            (own, None) => own,
            (None, Some((rows, pitch))) => {
                let (rows, shift) = Pattern::ZERO.plus_multiple(rows, sign)?;
                first = first + pitch * shift;
                Some((rows, pitch))
            }
            (Some((rows, own)), Some((same, pitch))) if rows == same => {
                Some((rows, own.binary(op, pitch)))
            }
            _ => return None,
        };
        let sum = Self {
            first,
            pattern,
            rows,
        };
        Some(sum.without_rows().unwrap_or(sum))
    }

    /// Two pitches may cancel, or leave one that is small enough for a pattern.
    fn without_rows(self) -> Option<Self> {
        let (rows, pitch) = self.rows?;
        let (pattern, shift) = self.pattern.plus_multiple(rows, pitch.constant()? as i32)?;
        Some(Self::flat(self.first + shift, pattern))
    }
}

/// Where each wave of a group is a row of its own, the row's number differs only from wave to wave.
/// It stays a pattern for as long as the rules here apply, so that the waves share their scalar
/// work. For any other operation, this makes such a part of a value a uniform one of the wave's own.
pub(crate) fn within_wave(value: Val<'_>) -> Val<'_> {
    let is_shared = value.builder().has_several_waves() && !value.is_uniform();
    let Some(mut spread) = is_shared.then(|| Spread::of(value)).flatten() else {
        return value;
    };
    if let Some((rows, pitch)) = spread.rows.take_if(|(rows, _)| rows.is_uniform()) {
        spread.first = spread.first + pitch * rows.at(0);
    }
    if spread.pattern.is_uniform() {
        spread.first = spread.first + std::mem::take(&mut spread.pattern).at(0);
    }
    spread.value()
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
    let step =
        |step: Val| Some(step.constant()? as i32).filter(|step| step.unsigned_abs() <= SMALL_STEP);
    if let Some((spread, step)) = step(b)
        .map(|step| (x, step))
        .or(step(a).map(|step| (y, step)))
        && spread.first.constant().is_none()
    {
        return spread.carry_of_step(step);
    }
    // Both reaches are below 2^31, so their sum has not wrapped.
    let (sum, reach) = (x.first + y.first, x.reach().0 + y.reach().0);
    let holds = x.never_wraps() & y.never_wraps() & sum.le_u(!reach);
    sum.lt_u(y.first).assuming(holds)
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
    let is_consecutive = pattern.is_consecutive(builder.wave_lanes());
    // Such lanes can be counted from the wave's own first one.
    let numbers = match is_consecutive {
        true => Spread::flat(numbers.first + pattern.at(0), pattern.of_bits(1..=32)),
        false => numbers,
    };
    let (pattern, distance) = (numbers.pattern, limit.first - numbers.first);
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
    if mask.constant().is_none() {
        builder.note_origin(mask, comparison);
    }
    Some(mask)
}
