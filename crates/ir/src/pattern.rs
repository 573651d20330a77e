//! Constants that differ from lane to lane in a regular way.

use crate::IntOp;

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

    pub(crate) fn from_strides(stride: impl Fn(usize) -> Option<u32>) -> Option<Self> {
        let mut strides = [0; 6];
        for (bit, place) in strides.iter_mut().enumerate() {
            *place = stride(bit)?.try_into().ok()?;
        }
        Some(Self(strides))
    }

    pub(crate) fn stride(self, bit: usize) -> u32 {
        self.0[bit].into()
    }

    pub(crate) fn map(self, change: impl Fn(u32) -> Option<u32>) -> Option<Self> {
        Self::from_strides(|bit| change(self.stride(bit)))
    }

    pub(crate) fn lane_ids(wave_lanes: u32) -> Self {
        Self(std::array::from_fn(|bit| (1 << bit) % wave_lanes as u16))
    }

    /// A lane whose constant is one.
    pub fn unit_lane(self) -> Option<u8> {
        let bit = self.0.iter().position(|&stride| stride == 1)?;
        Some(1 << bit)
    }

    pub fn at(self, lane: usize) -> u32 {
        let set = (0..6).filter(|bit| lane >> bit & 1 == 1);
        set.map(|bit| self.stride(bit)).sum()
    }

    /// See [`Op::PatternLanes`](crate::Op::PatternLanes).
    pub fn lanes_where(self, op: IntOp, number: u32) -> u64 {
        let holds = |lane| match op {
            IntOp::Eq => self.at(lane) == number,
            _ => self.at(lane) < number,
        };
        (0..64).map(|lane| u64::from(holds(lane)) << lane).sum()
    }

    pub fn greatest(self) -> u32 {
        self.at(63)
    }

    pub(crate) fn union(self) -> u32 {
        self.0
            .into_iter()
            .fold(0, |bits, stride| bits | stride)
            .into()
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
