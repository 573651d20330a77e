//! The shape of a dispatch.

use crate::{AgentInfo, DispatchPacket};

/// A dispatch's size in work-items, and its division into work-groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub dimensions: u8,
    /// Unused axes hold 1. A size need not be a multiple of the group's.
    pub size: [u32; 3],
    pub group: [u32; 3],
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GridError {
    #[error("a grid has 1 to 3 dimensions, not {0}")]
    Dimensions(u8),
    #[error("the grid and the work-group need a size of at least 1 on every axis")]
    Empty,
    #[error("a grid of {0} dimensions needs a size of 1 on its other axes")]
    UnusedAxis(u8),
    #[error("a work-group of {items} work-items is larger than the agent's limit of {limit}")]
    GroupTooLarge { items: u64, limit: u32 },
}

impl Grid {
    /// A grid of one to three dimensions: `Grid::new([1920, 1080], [16, 16])`.
    pub fn new<const N: usize>(size: [u32; N], group: [u32; N]) -> Self {
        const { assert!(N >= 1 && N <= 3, "a grid has 1 to 3 dimensions") };
        Self::from_axes(&size, &group)
    }

    /// A grid with as many dimensions as the longer list has. Missing sizes are 1.
    pub fn from_axes(size: &[u32], group: &[u32]) -> Self {
        let padded = |sizes: &[u32]| [0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1));
        Self {
            dimensions: u8::try_from(size.len().max(group.len())).unwrap_or(u8::MAX),
            size: padded(size),
            group: padded(group),
        }
    }

    pub fn of_packet(packet: &DispatchPacket) -> Self {
        Self {
            dimensions: (packet.setup & 3) as u8,
            size: packet.grid_size,
            group: packet.workgroup_size.map(u32::from),
        }
    }

    /// The number of work-items in a whole work-group.
    pub fn group_items(&self) -> u64 {
        let sizes = self.group.iter();
        sizes.fold(1, |items, &size| items.saturating_mul(size.into()))
    }

    /// The number of work-groups on each axis, partial ones included.
    pub fn group_counts(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.size[axis].div_ceil(self.group[axis].max(1)))
    }

    /// The number of work-groups.
    pub fn groups(&self) -> u64 {
        let counts = self.group_counts().map(u64::from);
        counts.into_iter().fold(1, u64::saturating_mul)
    }

    pub fn has_partial_groups(&self) -> bool {
        (0..3).any(|axis| !self.size[axis].is_multiple_of(self.group[axis]))
    }

    pub fn validate(&self, agent: &AgentInfo) -> Result<(), GridError> {
        if !(1..=3).contains(&self.dimensions) {
            return Err(GridError::Dimensions(self.dimensions));
        }
        if self.size.contains(&0) || self.group.contains(&0) {
            return Err(GridError::Empty);
        }
        if (usize::from(self.dimensions)..3)
            .any(|axis| self.size[axis] != 1 || self.group[axis] != 1)
        {
            return Err(GridError::UnusedAxis(self.dimensions));
        }
        let (items, limit) = (self.group_items(), agent.max_group_items);
        if items > limit.into() {
            return Err(GridError::GroupTooLarge { items, limit });
        }
        Ok(())
    }
}
