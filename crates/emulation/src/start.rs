//! The state in which the hardware starts a wave, as data.
//!
//! Besides these scalars, EXEC has a bit for each work-item, and the first VGPRs hold their ids.

use smallvec::SmallVec;
use wavesmith_hsaco::{Field, KernelAbi, SgprValue};
use wavesmith_ir::scalar_slot::{
    FLAT_SCRATCH, GPR_ALLOC, HW_ID, LDS_ALLOC, MODE, SYNC_TICKET, TRAPSTS,
};
use wavesmith_isa::{Features, sreg};
use wavesmith_lift::vliw;
use wavesmith_runtime::host::Launch;

/// Scratch memory is allocated in units of this many bytes a wave.
const SCRATCH_GRANULE: u64 = 1024;

/// What all waves of a dispatch start from.
pub struct Start {
    pub abi: KernelAbi,
    /// The scratch memory of one wave.
    pub scratch_bytes: u64,
    pub scalars: SmallVec<[InitialScalar; 16]>,
}

#[derive(Clone, Copy, Debug)]
pub struct InitialScalar {
    pub slot: u8,
    /// Whether the value has 64 bits, and so fills the next slot too.
    pub is_pair: bool,
    pub value: Initial,
}

#[derive(Clone, Copy, Debug)]
pub enum Initial {
    /// Follows from the kernel and the size of its scratch memory.
    Constant(u64),
    Launch(LaunchValue),
    GroupId(usize),
    /// See [`SgprValue::GroupInfo`].
    GroupInfo,
    /// The group's index along Y, and from bit 16 along Z.
    GroupIdsYZ,
    /// The wave's place in its group, shifted left so far.
    WaveIndex(u32),
    /// The address of the wave's scratch memory, with these bits set above it.
    Scratch(u64),
}

/// What differs between the launches of one kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LaunchValue {
    Packet,
    Queue,
    Kernarg,
    DispatchId,
    GroupCount(usize),
    LdsAlloc,
    /// The dword of the arguments at this index.
    Argument(u32),
}

impl LaunchValue {
    pub fn of(self, launch: &Launch) -> u64 {
        match self {
            Self::Packet => launch.packet_address,
            Self::Queue => launch.queue_address,
            Self::Kernarg => launch.packet.kernarg_address,
            Self::DispatchId => launch.dispatch_id,
            Self::GroupCount(axis) => launch.grid.group_counts()[axis].into(),
            Self::LdsAlloc => KernelAbi::lds_alloc(launch.packet.group_segment_size).into(),
            Self::Argument(index) => {
                // What lies past the arguments is unspecified.
                let (address, mut dword) = (launch.packet.kernarg_address, [0; 4]);
                launch
                    .memory
                    .read(address.wrapping_add(4 * u64::from(index)), &mut dword);
                u32::from_le_bytes(dword).into()
            }
        }
    }
}

impl Start {
    pub fn new(launch: &Launch) -> Self {
        use Initial::*;
        let abi = KernelAbi::new(launch.descriptor, launch.target);
        let private_bytes = launch.packet.private_segment_size;
        let private_bytes = u64::from(private_bytes.next_multiple_of(abi.private_element_size));
        let scratch_bytes =
            (private_bytes * u64::from(abi.wave_lanes)).next_multiple_of(SCRATCH_GRANULE);
        let mut scalars = SmallVec::new();
        let mut set = |slot, is_pair, value| {
            scalars.push(InitialScalar {
                slot,
                is_pair,
                value,
            })
        };
        for sgpr in &abi.initial_sgprs {
            const SWIZZLE: u64 = 1 << 63;
            let first = sgpr.first as u8;
            let value = match sgpr.value {
                SgprValue::DispatchPtr => Launch(LaunchValue::Packet),
                SgprValue::QueuePtr => Launch(LaunchValue::Queue),
                SgprValue::KernargPtr => Launch(LaunchValue::Kernarg),
                SgprValue::DispatchId => Launch(LaunchValue::DispatchId),
                SgprValue::GroupCount(axis) => Launch(LaunchValue::GroupCount(axis)),
                SgprValue::Argument(index) => Launch(LaunchValue::Argument(index)),
                SgprValue::PrivateSegmentSize => Constant(private_bytes),
                // Each wave has a scratch base of its own.
                SgprValue::ScratchWaveOffset => Constant(0),
                SgprValue::PrivateSegmentBuffer => {
                    let flags = u64::from(scratch_resource_flags(&abi));
                    set(first + 2, true, Constant(scratch_bytes | flags << 32));
                    match scratch_bytes {
                        0 => Constant(0),
                        _ => Scratch(SWIZZLE),
                    }
                }
                SgprValue::FlatScratchInit
                    if scratch_bytes > 0
                        && launch.target.has(Features::FLAT_SCRATCH_IS_POINTER) =>
                {
                    Scratch(0)
                }
                SgprValue::FlatScratchInit => Constant(private_bytes << 32),
                SgprValue::GroupId(axis) => GroupId(axis),
                SgprValue::GroupInfo => GroupInfo,
            };
            set(first, sgpr.value.count() > 1, value);
        }
        if launch.target.has(Features::ARCHITECTED_SCRATCH) && scratch_bytes > 0 {
            set(FLAT_SCRATCH, true, Scratch(0));
        }
        if launch.target.has(Features::ARCHITECTED_GROUP_IDS) {
            let has_depth = launch.descriptor.is_set(Field::GroupIdZ);
            set(
                sreg::TTMP + 7,
                false,
                if has_depth { GroupIdsYZ } else { GroupId(1) },
            );
            set(sreg::TTMP + 8, false, WaveIndex(25));
            set(sreg::TTMP + 9, false, GroupId(0));
        }
        let mut mode = abi.mode;
        if launch.target.has(Features::VLIW) {
            set(vliw::slot::TEXT, true, Constant(launch.image.base()));
            mode = vliw::initial_mode(launch.entry);
        }
        set(MODE, false, Constant(mode.into()));
        set(TRAPSTS, false, Constant(0));
        set(SYNC_TICKET, false, Constant(0));
        set(HW_ID, false, WaveIndex(0));
        set(GPR_ALLOC, false, Constant(abi.gpr_alloc().into()));
        set(LDS_ALLOC, false, Launch(LaunchValue::LdsAlloc));
        Self {
            abi,
            scratch_bytes,
            scalars,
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
