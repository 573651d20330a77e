//! Constants that differ from lane to lane in a regular way.

use crate::IntOp;

/// The bits of a lane's number, and those of its wave's place in a group that follow them.
const LANE_BITS: usize = 6;
const BITS: usize = LANE_BITS + 4;

/// Each bit of a lane's number has a stride, and the lane's constant is the sum of the strides of
/// its set bits. A *falling* bit adds its stride when it is clear, so constants can also descend,
/// and the least of them is always zero.
///
/// In a block that runs a whole group, a pattern goes on from wave to wave. The waves then have the
/// same uniform values beside their patterns, so they share all scalar work and all checks.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Pattern {
    strides: [u16; BITS],
    falling: u16,
    /// Zero if all waves have the same constants.
    wave: u8,
}

impl Pattern {
    pub const ZERO: Self = Self {
        strides: [0; BITS],
        falling: 0,
        wave: 0,
    };

    /// The pattern by which a wave's lanes rise from the first, if there is one.
    pub fn of(lanes: &[u32]) -> Option<Self> {
        Self::of_group(&[lanes])
    }

    /// The same for all lanes of a group's waves. It is the first wave's: see [`in_wave`](Self::in_wave).
    pub fn of_group(waves: &[&[u32]]) -> Option<Self> {
        let distance = |item: usize| {
            let number = waves.get(item >> LANE_BITS)?.get(item % 64)?;
            Some(number.wrapping_sub(waves[0][0]))
        };
        let pattern = Self::from_steps(0, |bit| distance(1 << bit).unwrap_or(0).into())?;
        let fits = |wave: usize| {
            let own = pattern.in_wave(wave as u8);
            (0..waves[wave].len())
                .all(|lane| distance(wave << LANE_BITS | lane) == Some(own.at(lane)))
        };
        (0..waves.len()).all(fits).then_some(pattern)
    }

    pub fn in_wave(self, wave: u8) -> Self {
        let differs = self.strides[LANE_BITS..] != [0; BITS - LANE_BITS];
        Self {
            wave: if differs { wave } else { 0 },
            ..self
        }
    }

    /// `step` says what setting each bit adds to a constant.
    fn from_steps(wave: u8, step: impl Fn(usize) -> i64) -> Option<Self> {
        let mut pattern = Self::ZERO;
        for (bit, stride) in pattern.strides.iter_mut().enumerate() {
            let step = step(bit);
            *stride = step.unsigned_abs().try_into().ok()?;
            pattern.falling |= u16::from(step < 0) << bit;
        }
        Some(pattern.in_wave(wave))
    }

    fn step(&self, bit: usize) -> i64 {
        let stride = i64::from(self.strides[bit]);
        match self.falling >> bit & 1 {
            0 => stride,
            _ => -stride,
        }
    }

    /// Changes each stride to one that is no greater.
    pub(crate) fn map(self, change: impl Fn(u32) -> u32) -> Self {
        let step = |bit| self.step(bit).signum() * i64::from(change(self.strides[bit].into()));
        Self::from_steps(self.wave, step).expect("no stride has grown")
    }

    /// The pattern by which `self + other * factor` differs from lane to lane, and what to add to
    /// its constants to get that sum.
    pub(crate) fn plus_multiple(self, other: Self, factor: i32) -> Option<(Self, u32)> {
        let step = |bit| self.step(bit) + other.step(bit) * i64::from(factor);
        let sum = Self::from_steps(self.wave.max(other.wave), step)?;
        let start = (self.start()).wrapping_add(other.start().wrapping_mul(factor as u32));
        Some((sum, start.wrapping_sub(sum.start())))
    }

    /// With the bits of `flipped` inverted in each constant, as far as some constant has them.
    /// It must be [free of carries](Self::is_carry_free).
    pub(crate) fn xor(self, flipped: u32) -> Option<Self> {
        let mut pattern = self;
        for (bit, stride) in self.strides.into_iter().map(u32::from).enumerate() {
            match stride & flipped {
                0 => {}
                all if all == stride => pattern.falling ^= 1 << bit,
                _ => return None,
            }
        }
        Some(pattern)
    }

    /// The part that comes from these bits of a lane's number, and from its wave if they include 64.
    pub fn of_bits(self, bits: std::ops::RangeInclusive<usize>) -> Self {
        let is_kept = |bit: usize| bits.contains(&(1 << bit.min(LANE_BITS)));
        let step = |bit| if is_kept(bit) { self.step(bit) } else { 0 };
        Self::from_steps(self.wave, step).expect("no stride has grown")
    }

    pub(crate) fn lane_ids(wave_lanes: u32) -> Self {
        let step = |bit: usize| i64::from((1u32 << bit) % wave_lanes);
        Self::from_steps(0, step).expect("a wave has few lanes")
    }

    /// Whether each lane's constant is one more than that of the lane before.
    pub(crate) fn is_consecutive(self, wave_lanes: u32) -> bool {
        self.of_bits(1..=32) == Self::lane_ids(wave_lanes)
    }

    /// Whether all lanes of its wave have the same constant.
    pub(crate) fn is_uniform(self) -> bool {
        self.strides[..LANE_BITS] == [0; LANE_BITS]
    }

    /// A lane whose constant is one, where that of lane 0 is zero.
    pub fn unit_lane(self) -> Option<u8> {
        let bit = (0..LANE_BITS).find(|&bit| self.strides[bit] == 1)?;
        (self.at(0) == 0).then_some(1 << bit)
    }

    pub fn at(&self, lane: usize) -> u32 {
        self.sum((usize::from(self.wave) << LANE_BITS | (lane % 64)) as u16 ^ self.falling)
    }

    /// The constant of the group's first lane.
    fn start(&self) -> u32 {
        self.sum(self.falling)
    }

    fn sum(&self, bits: u16) -> u32 {
        let (mut left, mut sum) = (bits, 0);
        while let Some(&stride) = self.strides.get(left.trailing_zeros() as usize) {
            (left, sum) = (left & (left - 1), sum + u32::from(stride));
        }
        sum
    }

    /// See [`Op::PatternLanes`](crate::Op::PatternLanes).
    pub fn lanes_where(self, op: IntOp, number: u32) -> u64 {
        let holds = |lane| match op {
            IntOp::Eq => self.at(lane) == number,
            _ => self.at(lane) < number,
        };
        (0..64).map(|lane| u64::from(holds(lane)) << lane).sum()
    }

    /// In any wave of the group.
    pub fn greatest(self) -> u32 {
        self.strides.into_iter().map(u32::from).sum()
    }

    pub(crate) fn union(self) -> u32 {
        let strides = self.strides.into_iter();
        strides.fold(0, |bits, stride| bits | u32::from(stride))
    }

    /// Whether adding up the strides never carries.
    pub(crate) fn is_carry_free(self) -> bool {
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

/// What each bit of a lane's number adds, after the constant of lane 0 unless that is zero.
impl std::fmt::Debug for Pattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.at(0) != 0 {
            write!(f, "{} + ", self.at(0))?;
        }
        let steps = (0..LANE_BITS).map(|bit| self.step(bit));
        f.debug_list().entries(steps).finish()
    }
}
