//! The kernel ABI: the registers that a wave starts with, and how many it may use.

use crate::{Field, KernelDescriptor, Layout};
use wavesmith_isa::{Features, Generation, Setting, Target};

/// What the hardware can put into SGPRs before a wave starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SgprValue {
    /// The buffer resource for scratch memory.
    PrivateSegmentBuffer,
    DispatchPtr,
    QueuePtr,
    KernargPtr,
    /// The packet's index on its queue.
    DispatchId,
    /// The scratch base as a 64-bit address where FLAT_SCRATCH is a pointer. Elsewhere its 32-bit
    /// offset from the scratch aperture's backing memory, then the bytes per work-item.
    FlatScratchInit,
    /// Scratch bytes per work-item, rounded up to a multiple of 4.
    PrivateSegmentSize,
    /// The dword of the arguments at this index.
    Argument(u32),
    /// Work-groups in the grid along one axis (0 to 2), a partial one included. Version 2 only.
    GroupCount(usize),
    /// The work-group's index along one axis (0 to 2).
    GroupId(usize),
    /// Bit 31: the first wave of its group. Bits 0 to 5: the waves in the group.
    GroupInfo,
    /// This wave's byte offset from the scratch base.
    ScratchWaveOffset,
}

impl SgprValue {
    /// How many registers it fills.
    pub fn count(self) -> u32 {
        match self {
            Self::PrivateSegmentBuffer => 4,
            Self::DispatchPtr
            | Self::QueuePtr
            | Self::KernargPtr
            | Self::DispatchId
            | Self::FlatScratchInit => 2,
            _ => 1,
        }
    }
}

impl std::fmt::Display for SgprValue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        const AXES: [char; 3] = ['x', 'y', 'z'];
        f.write_str(match *self {
            Self::PrivateSegmentBuffer => "scratch buffer resource",
            Self::DispatchPtr => "dispatch packet pointer",
            Self::QueuePtr => "queue pointer",
            Self::KernargPtr => "argument pointer",
            Self::DispatchId => "dispatch id",
            Self::FlatScratchInit => "flat scratch init",
            Self::PrivateSegmentSize => "scratch size",
            Self::Argument(index) => {
                return write!(f, "argument bytes {} to {}", 4 * index, 4 * index + 3);
            }
            Self::GroupCount(axis) => return write!(f, "work-group count {}", AXES[axis]),
            Self::GroupId(axis) => return write!(f, "work-group id {}", AXES[axis]),
            Self::GroupInfo => "work-group info",
            Self::ScratchWaveOffset => "scratch wave offset",
        })
    }
}

const USER_SGPRS: [(Field, SgprValue); 10] = [
    (Field::PrivateSegmentBuffer, SgprValue::PrivateSegmentBuffer),
    (Field::DispatchPtr, SgprValue::DispatchPtr),
    (Field::QueuePtr, SgprValue::QueuePtr),
    (Field::KernargPtr, SgprValue::KernargPtr),
    (Field::DispatchId, SgprValue::DispatchId),
    (Field::FlatScratchInit, SgprValue::FlatScratchInit),
    (Field::PrivateSegmentSizeSgpr, SgprValue::PrivateSegmentSize),
    (Field::GroupCountX, SgprValue::GroupCount(0)),
    (Field::GroupCountY, SgprValue::GroupCount(1)),
    (Field::GroupCountZ, SgprValue::GroupCount(2)),
];

const SYSTEM_SGPRS: [(Field, SgprValue); 5] = [
    (Field::GroupIdX, SgprValue::GroupId(0)),
    (Field::GroupIdY, SgprValue::GroupId(1)),
    (Field::GroupIdZ, SgprValue::GroupId(2)),
    (Field::GroupInfo, SgprValue::GroupInfo),
    (Field::ScratchWaveOffset, SgprValue::ScratchWaveOffset),
];

/// Each field, and the bit of the MODE register where it starts.
const MODE_FIELDS: [(Field, u32); 7] = [
    (Field::FloatMode, 0),
    (Field::Dx10Clamp, 8),
    (Field::IeeeMode, 9),
    (Field::DebugMode, 11),
    (Field::Exceptions, 12),
    (Field::MemoryExceptions, 19),
    (Field::Fp16Overflow, 23),
];

const SGPR_BLOCK: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InitialSgpr {
    pub value: SgprValue,
    /// The first of the `value.count()` registers that hold it.
    pub first: u32,
}

/// The state in which each wave of a kernel starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelAbi {
    /// User SGPRs, then system SGPRs, in register order.
    pub initial_sgprs: Vec<InitialSgpr>,
    /// From 1 to 3: `v0` holds the work-item's X index in its group, `v1` Y and `v2` Z.
    pub work_item_id_vgprs: u32,
    /// Unless zero, `v0` holds so many of those indices, in [`Self::PACKED_ID_BITS`] each.
    pub packed_work_item_ids: u32,
    /// The MODE register.
    pub mode: u32,
    /// VGPRs that the descriptor asks for, and accumulation registers where they share a file.
    pub vgprs: u32,
    /// Where in that file the accumulation registers start.
    pub first_accumulator: Option<u32>,
    /// SGPRs that the descriptor asks for, VCC, FLAT_SCRATCH and XNACK_MASK included.
    pub sgprs: u32,
    pub wave_lanes: u32,
    /// The bytes of one lane that lie together in swizzled scratch memory.
    pub private_element_size: u32,
}

impl KernelAbi {
    /// The hardware loads no more user SGPRs than this.
    pub const MAX_USER_SGPRS: u32 = 16;

    pub const PACKED_ID_BITS: u32 = 10;

    pub fn new(descriptor: &KernelDescriptor, target: Target) -> Self {
        let target = descriptor.target(target);
        let get = |field| descriptor.get(field) as u32;
        let user_count = get(Field::UserSgprCount).min(Self::MAX_USER_SGPRS);
        let user = user_sgprs(descriptor, target)
            .take_while(|sgpr| sgpr.first + sgpr.value.count() <= user_count);
        let system = place(descriptor, target, &SYSTEM_SGPRS, user_count).filter(|sgpr| {
            !(matches!(sgpr.value, SgprValue::GroupId(_))
                && target.has(Features::ARCHITECTED_GROUP_IDS))
        });
        let ids = (get(Field::WorkItemIds) + 1).min(3);
        let packs_ids = target.has(Features::PACKED_WORK_ITEM_IDS);
        let mode = MODE_FIELDS
            .iter()
            .filter(|(field, _)| field.exists_on(target))
            .fold(0, |mode, &(field, shift)| mode | get(field) << shift);
        Self {
            initial_sgprs: user.chain(system).collect(),
            work_item_id_vgprs: if packs_ids { 1 } else { ids },
            packed_work_item_ids: if packs_ids { ids } else { 0 },
            mode,
            vgprs: (get(Field::VgprBlocks) + 1) * Self::vgpr_block(target),
            first_accumulator: (Field::AccumulatorBlock.exists_on(target))
                .then(|| 4 * (get(Field::AccumulatorBlock) + 1)),
            sgprs: match target.has(Features::ALL_SGPRS) {
                true => 128,
                false => (get(Field::SgprBlocks) + 1) * SGPR_BLOCK,
            },
            wave_lanes: target.wave_lanes,
            private_element_size: match descriptor.layout() {
                Layout::Descriptor => 4,
                Layout::KernelCode => 2 << get(Field::PrivateElementSize),
            },
        }
    }

    /// The SGPRs that a wave gets. From GCN3 on the hardware hands them out two blocks at a time.
    pub fn allocated_sgprs(&self, target: Target) -> u32 {
        let blocks = if target.generation() >= Generation::Gfx8 {
            2
        } else {
            1
        };
        self.sgprs.next_multiple_of(blocks * SGPR_BLOCK)
    }

    /// The GPR_ALLOC register of a wave whose registers are the first of their files.
    pub fn gpr_alloc(&self) -> u32 {
        (self.vgprs / 4 - 1) << 8 | (self.sgprs / SGPR_BLOCK - 1) << 24
    }

    /// The LDS_ALLOC register of a group whose LDS starts at the bottom.
    pub fn lds_alloc(lds_bytes: u32) -> u32 {
        lds_bytes.div_ceil(256) << 12
    }

    /// How many user SGPRs the descriptor's enabled values fill.
    pub fn enabled_user_sgprs(descriptor: &KernelDescriptor, target: Target) -> u32 {
        user_sgprs(descriptor, target)
            .map(|sgpr| sgpr.value.count())
            .sum()
    }

    /// How far past the entry a wave starts. The code before loads the arguments that are
    /// preloaded, for firmware that cannot.
    pub fn skipped_bytes(descriptor: &KernelDescriptor, target: Target) -> u32 {
        256 * u32::from(
            Field::PreloadLength.exists_on(target) && descriptor.is_set(Field::PreloadLength),
        )
    }

    fn vgpr_block(target: Target) -> u32 {
        match target.wave_lanes == 32 || target.has(Features::UNIFIED_REGISTERS) {
            true => 8,
            false => 4,
        }
    }

    /// [`Field::VgprBlocks`] for a count of registers.
    pub fn vgpr_blocks(vgprs: u32, target: Target) -> u32 {
        vgprs.max(1).div_ceil(Self::vgpr_block(target)) - 1
    }

    /// [`Field::SgprBlocks`] for a count of registers that includes the reserved ones.
    pub fn sgpr_blocks(sgprs: u32, target: Target) -> u32 {
        match target.has(Features::ALL_SGPRS) {
            true => 0,
            false => sgprs.max(1).div_ceil(SGPR_BLOCK) - 1,
        }
    }

    /// What the first VGPRs of a work-item hold.
    pub fn initial_vgprs(&self, ids: [u32; 3]) -> [u32; 3] {
        match self.packed_work_item_ids as usize {
            0 => ids,
            count => [
                ids[..count]
                    .iter()
                    .rfold(0, |all, id| all << Self::PACKED_ID_BITS | id),
                0,
                0,
            ],
        }
    }
}

fn user_sgprs(descriptor: &KernelDescriptor, target: Target) -> impl Iterator<Item = InitialSgpr> {
    let enabled = || place(descriptor, target, &USER_SGPRS, 0);
    let first = enabled().map(|sgpr| sgpr.value.count()).sum::<u32>();
    let [offset, length] = [Field::PreloadOffset, Field::PreloadLength]
        .map(|field| descriptor.get(field) as u32 * u32::from(field.exists_on(target)));
    enabled().chain((0..length).map(move |index| InitialSgpr {
        value: SgprValue::Argument(offset + index),
        first: first + index,
    }))
}

fn place<'a>(
    descriptor: &'a KernelDescriptor,
    target: Target,
    values: &'static [(Field, SgprValue)],
    start: u32,
) -> impl Iterator<Item = InitialSgpr> + 'a {
    values
        .iter()
        .filter(move |(field, _)| descriptor.is_set(*field) && field.exists_on(target))
        .scan(start, |next, &(_, value)| {
            let first = std::mem::replace(next, *next + value.count());
            Some(InitialSgpr { value, first })
        })
}

/// The special registers that take up the top of a wave's SGPR allocation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReservedSgprs {
    pub vcc: bool,
    pub flat_scratch: bool,
    pub xnack_mask: bool,
}

impl ReservedSgprs {
    /// What `.amdhsa_kernel` reserves unless told otherwise.
    pub fn default_for(target: Target) -> Self {
        Self {
            vcc: true,
            flat_scratch: target.has(Features::FLAT),
            xnack_mask: target.has(Features::XNACK) && target.xnack != Setting::Off,
        }
    }

    /// They lie in a fixed order from the top, so the lowest one in use decides the count.
    pub fn count(self, target: Target) -> u32 {
        let has_xnack_slot = target.generation() >= Generation::Gfx8;
        match self {
            _ if target.has(Features::ALL_SGPRS) => 2 * u32::from(self.vcc),
            _ if target.has(Features::ARCHITECTED_SCRATCH) => 6,
            Self {
                flat_scratch: true, ..
            } if has_xnack_slot => 6,
            Self {
                flat_scratch: true, ..
            }
            | Self {
                xnack_mask: true, ..
            } => 4,
            Self { vcc: true, .. } => 2,
            _ => 0,
        }
    }
}
