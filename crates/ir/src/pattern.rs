//! Lane values that are a uniform value plus a constant for each lane.
//!
//! Work-item ids have this form, and so do most addresses made from them. Arithmetic on them is
//! done on the uniform part, and a back end knows the shape of such an access without looking.

use crate::{IntOp, Op, Type, Val, Width};

/// A lane's constant is the sum of the strides of the bits that are set in its number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pattern([u16; 6]);

impl Pattern {
    pub const ZERO: Self = Self([0; 6]);

    /// The pattern by which a wave's lanes differ from the first, if there is one.
    pub fn of(lanes: &[u32]) -> Option<Self> {
        let distance = |lane: usize| Some(lanes.get(lane)?.wrapping_sub(lanes[0]));
        let pattern = Self::from_strides(|bit| Some(distance(1 << bit).unwrap_or(0)))?;
        let fits = |lane| distance(lane) == Some(pattern.at(lane));
        (0..lanes.len()).all(fits).then_some(pattern)
    }

    fn from_strides(stride: impl Fn(usize) -> Option<u32>) -> Option<Self> {
        let mut strides = [0; 6];
        for (bit, place) in strides.iter_mut().enumerate() {
            *place = stride(bit)?.try_into().ok()?;
        }
        Some(Self(strides))
    }

    fn stride(self, bit: usize) -> u32 {
        self.0[bit].into()
    }

    fn map(self, change: impl Fn(u32) -> Option<u32>) -> Option<Self> {
        Self::from_strides(|bit| change(self.stride(bit)))
    }

    pub fn at(self, lane: usize) -> u32 {
        let set = (0..6).filter(|bit| lane >> bit & 1 == 1);
        set.map(|bit| self.stride(bit)).sum()
    }

    pub fn greatest(self) -> u32 {
        self.at(63)
    }

    fn union(self) -> u32 {
        self.0
            .into_iter()
            .fold(0, |bits, stride| bits | stride)
            .into()
    }

    /// Whether adding up the strides never carries.
    fn is_carry_free(self) -> bool {
        self.union() == self.greatest()
    }

    pub fn possible_bits(self) -> u32 {
        match self.is_carry_free() {
            true => self.union(),
            false => {
                u32::MAX >> self.greatest().leading_zeros()
                    & u32::MAX << self.union().trailing_zeros()
            }
        }
    }
}

/// `first + pattern`, modulo 2^32.
#[derive(Clone, Copy)]
pub struct Spread<'b> {
    pub first: Val<'b>,
    pub pattern: Pattern,
}

/// Few waves' lanes lie on both sides of a multiple of this power of two.
const RARELY_CROSSED_BIT: u32 = 16;

impl<'b> Spread<'b> {
    /// `None` unless the builder [specialises](crate::Builder::specialising).
    pub fn of(value: Val<'b>) -> Option<Self> {
        let builder = value.builder();
        if !builder.specialises() || value.width() != Width::B32 {
            return None;
        }
        let (first, pattern) = match value.op() {
            _ if value.is_uniform() => (value, Pattern::ZERO),
            Op::Pattern(pattern) => (builder.b32(0), pattern),
            Op::Int(IntOp::Add) => match (value.arg(0).op(), value.arg(1)) {
                (Op::Pattern(pattern), first) if first.is_uniform() => (first, pattern),
                _ => return None,
            },
            _ => return None,
        };
        Some(Self { first, pattern })
    }

    pub fn value(self) -> Val<'b> {
        let (builder, ty) = (self.first.builder(), Type::lanes(Width::B32));
        if self.pattern == Pattern::ZERO {
            return self.first;
        }
        let pattern = builder.pure(Op::Pattern(self.pattern), ty, &[]);
        match self.first.constant() {
            Some(0) => pattern,
            _ => builder.pure(Op::Int(IntOp::Add), ty, &[pattern, self.first]),
        }
    }

    fn never_wraps(self) -> Val<'b> {
        self.first.le_u(!self.pattern.greatest())
    }

    fn is_carry_free(self) -> bool {
        let overlap = self.first.known().possible & u64::from(self.pattern.union());
        self.pattern.is_carry_free() && overlap == 0
    }

    /// The pattern of the low `bits` bits, and whether no lane carries out of them.
    fn low_part(self, bits: u32) -> Option<(Pattern, Val<'b>)> {
        let mask = (1 << bits) - 1;
        let low = self.pattern.map(|stride| Some(stride & mask))?;
        let holds = (self.first & mask).le_u(mask.checked_sub(low.greatest())?);
        (bits >= RARELY_CROSSED_BIT || holds.constant() == Some(1)).then_some((low, holds))
    }

    fn with_constant(self, op: IntOp, bits: u32) -> Option<(Val<'b>, Pattern)> {
        use IntOp::*;
        let Self { first, pattern } = self;
        let of_first = || first.binary(op, bits);
        let shifted = || pattern.map(|stride| Some(stride >> bits));
        Some(match op {
            Mul => (of_first(), pattern.map(|stride| stride.checked_mul(bits))?),
            Shl if bits < 32 => return self.with_constant(Mul, 1 << bits),
            And if self.is_carry_free() => (of_first(), pattern.map(|stride| Some(stride & bits))?),
            And if bits.checked_add(1)?.is_power_of_two() => {
                let (low, holds) = self.low_part(bits.count_ones())?;
                (of_first().assuming(holds)?, low)
            }
            Shr if bits < 32 && self.is_carry_free() => (of_first(), shifted()?),
            Shr | Sar if bits < 32 => {
                let (high, (_, holds)) = (shifted()?, self.low_part(bits)?);
                let holds = match high {
                    Pattern::ZERO => holds,
                    _ if op == Shr => holds & self.never_wraps(),
                    _ => return None,
                };
                (of_first().assuming(holds)?, high)
            }
            MulHighU | MulHighS if bits >> 31 == 0 => {
                let (first_product, product) = self.with_constant(Mul, bits)?;
                let sign = u32::from(op == MulHighS) << 31;
                let holds = (first ^ sign).le_u(!pattern.greatest())
                    & first_product.le_u(!product.greatest());
                (of_first().assuming(holds)?, Pattern::ZERO)
            }
            _ => return None,
        })
    }
}

pub(crate) fn lane_ids(wave_lanes: u32) -> Pattern {
    Pattern(std::array::from_fn(|bit| (1 << bit) % wave_lanes as u16))
}

/// Both values, unless neither has a pattern.
fn spreads<'b>(a: Val<'b>, b: Val<'b>) -> Option<[Spread<'b>; 2]> {
    match a.is_uniform() && b.is_uniform() {
        true => None,
        false => Some([Spread::of(a)?, Spread::of(b)?]),
    }
}

pub(crate) fn binary<'b>(op: IntOp, a: Val<'b>, b: Val<'b>) -> Option<Val<'b>> {
    use IntOp::*;
    let [x, y] = spreads(a, b)?;
    let zip = |join: fn(u32, u32) -> Option<u32>| {
        Pattern::from_strides(|bit| join(x.pattern.stride(bit), y.pattern.stride(bit)))
    };
    let (first, pattern) = match op {
        Add => (x.first + y.first, zip(u32::checked_add)?),
        Sub => (x.first - y.first, zip(u32::checked_sub)?),
        Or | Xor if a.known().possible & b.known().possible == 0 => return binary(Add, a, b),
        _ => x.with_constant(op, b.constant()? as u32)?,
    };
    Some(Spread { first, pattern }.value())
}

/// Whether `a + b` carries, if all lanes can be taken to agree.
pub(crate) fn carry<'b>(a: Val<'b>, b: Val<'b>) -> Option<Val<'b>> {
    let ([x, y], sum) = (spreads(a, b)?, Spread::of(a + b)?);
    let holds = x.never_wraps() & y.never_wraps() & sum.never_wraps();
    sum.first.lt_u(y.first).assuming(holds)
}
