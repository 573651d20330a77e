//! Puts a wave into the state in which the hardware starts it.

use crate::memory::Range;
use crate::wave::{FUEL, Row, Wave};
use std::sync::atomic::{AtomicU64, Ordering};
use wavesmith_hsaco::{KernelAbi, SgprValue};
use wavesmith_ir::scalar_slot::{EXEC, GPR_ALLOC, HW_ID, LDS_ALLOC, MODE, TRAPSTS};
use wavesmith_isa::Features;
use wavesmith_runtime::host::Launch;

/// User and system SGPRs all lie below this.
const INITIAL_SGPRS: usize = 24;

/// Scratch memory is allocated in units of this many bytes a wave.
const SCRATCH_GRANULE: u64 = 1024;

/// What all waves of a dispatch start from.
pub(super) struct Start {
    pub abi: KernelAbi,
    /// Tells this dispatch from all others.
    id: u64,
    entry: u64,
    sgprs: [u32; INITIAL_SGPRS],
    /// The values that differ from wave to wave, with their first registers.
    varying: Vec<(SgprValue, usize)>,
    scratch_bytes: u64,
    flat_scratch_is_pointer: bool,
}

/// The work-item ids of the waves of a group of one size.
#[derive(Default)]
pub(super) struct GroupShape {
    size: [u32; 3],
    items: u32,
    waves: Vec<[Row; 3]>,
}

impl GroupShape {
    pub fn resize(&mut self, size: [u32; 3], wave_lanes: u32) {
        if self.size == size {
            return;
        }
        (self.size, self.items) = (size, size.iter().product());
        self.waves
            .resize(self.items.div_ceil(wave_lanes) as usize, [Row::ZERO; 3]);
        for item in 0..self.items.next_multiple_of(wave_lanes) {
            let rows = &mut self.waves[(item / wave_lanes) as usize];
            for (row, id) in rows.iter_mut().zip(item_id(size, item)) {
                row.0[(item % wave_lanes) as usize] = id;
            }
        }
    }

    pub fn waves(&self) -> u32 {
        self.waves.len() as u32
    }
}

/// Work-items fill waves in the order X, Y, Z.
pub(super) fn item_id([x, y, _]: [u32; 3], item: u32) -> [u32; 3] {
    [item % x, item / x % y, item / x / y]
}

impl Start {
    pub fn new(launch: &Launch) -> Self {
        static DISPATCHES: AtomicU64 = AtomicU64::new(1);
        let abi = KernelAbi::new(launch.descriptor, launch.target);
        let private_bytes = launch
            .packet
            .private_segment_size
            .next_multiple_of(abi.private_element_size);
        let scratch_bytes = (u64::from(private_bytes) * u64::from(abi.wave_lanes))
            .next_multiple_of(SCRATCH_GRANULE);
        let mut sgprs = [0; INITIAL_SGPRS];
        let mut varying = Vec::new();
        for sgpr in &abi.initial_sgprs {
            let first = sgpr.first as usize;
            let value = match sgpr.value {
                SgprValue::DispatchPtr => launch.packet_address,
                SgprValue::QueuePtr => launch.queue_address,
                SgprValue::KernargPtr => launch.packet.kernarg_address,
                SgprValue::DispatchId => launch.dispatch_id,
                SgprValue::PrivateSegmentSize => private_bytes.into(),
                SgprValue::GroupCount(axis) => launch.grid.group_counts()[axis].into(),
                // Each wave has a scratch base of its own.
                SgprValue::ScratchWaveOffset => 0,
                SgprValue::PrivateSegmentBuffer => {
                    sgprs[first + 2] = scratch_bytes as u32;
                    sgprs[first + 3] = scratch_resource_flags(&abi);
                    0
                }
                SgprValue::FlatScratchInit => u64::from(private_bytes) << 32,
                SgprValue::GroupId(_) | SgprValue::GroupInfo => 0,
            };
            let halves = [value as u32, (value >> 32) as u32];
            let count = halves.len().min(sgpr.value.count() as usize);
            sgprs[first..][..count].copy_from_slice(&halves[..count]);
            match sgpr.value {
                SgprValue::PrivateSegmentBuffer | SgprValue::FlatScratchInit
                    if scratch_bytes == 0 => {}
                SgprValue::PrivateSegmentBuffer
                | SgprValue::FlatScratchInit
                | SgprValue::GroupId(_)
                | SgprValue::GroupInfo => {
                    varying.push((sgpr.value, first));
                }
                _ => {}
            }
        }
        Self {
            abi,
            id: DISPATCHES.fetch_add(1, Ordering::Relaxed),
            entry: launch.entry,
            sgprs,
            varying,
            scratch_bytes,
            flat_scratch_is_pointer: launch.target.has(Features::FLAT_SCRATCH_IS_POINTER),
        }
    }

    #[inline]
    pub fn apply(
        &self,
        wave: &mut Wave,
        group: [u32; 3],
        shape: &GroupShape,
        index: u32,
        lds: Range,
    ) {
        if wave.dispatch != self.id {
            wave.dispatch = self.id;
            wave.ranges.fill(Range::default());
            wave.scratch = wave.scratch_storage.take(self.scratch_bytes);
            wave.scalars[usize::from(GPR_ALLOC)] = self.abi.gpr_alloc();
            wave.scalars[usize::from(LDS_ALLOC)] = self.abi.lds_alloc(lds.len as u32);
        }
        (wave.pc, wave.link, wave.fuel, wave.index, wave.lds) = (self.entry, 0, FUEL, index, lds);
        wave.scalars[..INITIAL_SGPRS].copy_from_slice(&self.sgprs);
        for &(value, first) in &self.varying {
            const SWIZZLE: u64 = 1 << 63;
            match value {
                SgprValue::GroupId(axis) => wave.scalars[first] = group[axis],
                SgprValue::GroupInfo => {
                    wave.scalars[first] = u32::from(index == 0) << 31 | shape.waves()
                }
                SgprValue::PrivateSegmentBuffer => {
                    wave.set_scalar_pair(first as u8, wave.scratch.start | SWIZZLE)
                }
                _ if self.flat_scratch_is_pointer => {
                    wave.set_scalar_pair(first as u8, wave.scratch.start)
                }
                _ => {}
            }
        }
        let lanes = (shape.items - index * self.abi.wave_lanes).min(self.abi.wave_lanes);
        wave.set_scalar_pair(EXEC, u64::MAX >> (64 - lanes));
        wave.scalars[usize::from(MODE)] = self.abi.mode;
        wave.scalars[usize::from(TRAPSTS)] = 0;
        wave.scalars[usize::from(HW_ID)] = index;
        let ids = shape.waves[index as usize]
            .iter()
            .take(self.abi.work_item_id_vgprs as usize);
        for (register, row) in wave.vectors.iter_mut().zip(ids) {
            *register = *row;
        }
    }
}

/// The last dword of the scratch resource: 32-bit elements, in runs of a wave, indexed by lane.
fn scratch_resource_flags(abi: &KernelAbi) -> u32 {
    const SELECT_XYZW: u32 = 4 | 5 << 3 | 6 << 6 | 7 << 9;
    const ADD_LANE: u32 = 1 << 23;
    let element_size = abi.private_element_size.ilog2() - 1;
    let index_stride = abi.wave_lanes.ilog2() - 3;
    SELECT_XYZW | element_size << 19 | index_stride << 21 | ADD_LANE
}
