//! The layout of the state of global wave sync (GWS), the barriers and semaphores between waves of
//! different groups. The lifter builds their instructions from atomics on counters, so a device has
//! only to provide zeroed memory for those, right after GDS.

use crate::Space;

pub const RESOURCES: u32 = 64;
pub const RESOURCE_BYTES: u32 = 32;

/// The zeroed bytes behind [`Space::Gds`]: GDS itself, then the resources.
pub const GDS_AND_RESOURCES: u32 = Space::GDS_BYTES + RESOURCES * RESOURCE_BYTES;

/// The low bits of a wave's [`SYNC_TICKET`](crate::scalar_slot::SYNC_TICKET) say what it waits at.
pub const KIND_BITS: u32 = 2;
pub const AT_BARRIER: u32 = 1;
pub const AT_SEMAPHORE: u32 = 2;
