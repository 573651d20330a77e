//! Instruction sets. A handle is a target, written as a number.

use super::{
    agent::{self, Role},
    client::Caller,
    convert::*,
    system::runtime,
};
use std::ffi::{c_char, c_void};
use wavesmith_hsaco::Version;
use wavesmith_isa::{Features, PROCESSORS, Setting, Target, VLIW_PROCESSORS};
use wavesmith_runtime::{AgentInfo, Chip, abi::isa_info::*};

const ISA_HANDLES: u64 = 0x15a_0000;
/// A wavefront's handle is this plus its size.
const WAVEFRONT_HANDLES: u64 = 0x3a00;
const SETTINGS: [Setting; 3] = [Setting::Any, Setting::Off, Setting::On];

pub fn handle(target: Target) -> u64 {
    let settings = (target.sramecc as u64) << 2 | target.xnack as u64;
    ISA_HANDLES | u64::from(target.processor.elf_mach) << 4 | settings
}

pub fn target_of(isa: u64) -> Result<Target> {
    let settings = SETTINGS
        .iter()
        .flat_map(|&sramecc| SETTINGS.map(|xnack| (sramecc, xnack)));
    let mut targets = settings.flat_map(|(sramecc, xnack)| {
        PROCESSORS
            .iter()
            .chain(VLIW_PROCESSORS)
            .map(move |processor| Target {
                sramecc,
                xnack,
                ..Target::new(processor)
            })
    });
    targets
        .find(|&target| handle(target) == isa)
        .ok_or(Status::INVALID_ISA)
}

/// An agent has each of its features on or off, and libraries pick their code by that.
pub fn own_target(info: &AgentInfo) -> Target {
    let target = info.target;
    let decided = |setting, feature, usual| match setting {
        Setting::Any if target.has(feature) => usual,
        setting => setting,
    };
    Target {
        sramecc: decided(target.sramecc, Features::SRAMECC, Setting::On),
        xnack: decided(target.xnack, Features::XNACK, Setting::Off),
        ..target
    }
}

pub fn own(info: &AgentInfo) -> u64 {
    handle(own_target(info))
}

/// The generic target whose code a chip also runs, with those of the chip's settings that it has.
fn generic(chip: Target) -> Option<Target> {
    let mut families = PROCESSORS
        .iter()
        .filter(|it| it.features.contains(Features::GENERIC));
    let family =
        Target::new(families.find(|it| *it != chip.processor && it.covers(chip.processor))?);
    let kept = |setting, feature| {
        if family.has(feature) {
            setting
        } else {
            Setting::Any
        }
    };
    Some(Target {
        sramecc: kept(chip.sramecc, Features::SRAMECC),
        xnack: kept(chip.xnack, Features::XNACK),
        ..family
    })
}

/// Also takes the form of the first ROCm releases, `AMD:AMDGPU:8:0:3`.
fn parse(name: &str) -> Option<Target> {
    let Some(version) = name.strip_prefix("AMD:AMDGPU:") else {
        return Version::parse_target_id(name).ok();
    };
    let numbers: Option<Vec<u32>> = version.split(':').map(|part| part.parse().ok()).collect();
    Version::target_of_isa(numbers?.try_into().ok()?)
}

fn describe(target: Target, info: &AgentInfo, attribute: u32) -> Option<Info> {
    let name = Version::V4.target_id(target);
    Some(match attribute {
        // As in ROCr, and unlike the header, it counts the terminator.
        NAME_LENGTH => number(name.len() as u32 + 1),
        NAME => Info::text(name),
        CALL_CONVENTION_COUNT => number(1),
        WAVEFRONT_SIZE => number(target.wave_lanes),
        WAVEFRONTS_PER_UNIT => number(Chip::for_hsa(target).waves_per_unit()),
        MACHINE_MODELS => Info::of([0u8, 1]),
        PROFILES => Info::of([1, u8::from(target.has(Features::APU))]),
        ROUNDING_MODES | BASE_ROUNDING_MODES => Info::of([0u8, 0, 1]),
        FAST_F16 => boolean(target.has(Features::HALF_MODE)),
        WORKGROUP_MAX_DIM => Info::of([info.max_group_items as u16; 3]),
        WORKGROUP_MAX_SIZE => number(info.max_group_items),
        GRID_MAX_DIM => Info::of([u32::MAX; 3]),
        GRID_MAX_SIZE => Info::of(u64::MAX),
        FBARRIER_MAX_SIZE => number(agent::MAX_FBARRIERS),
        _ => return None,
    })
}

entry_points! {
    fn hsa_isa_from_name(name: *const c_char, isa: Out<u64>) {
        let isa = given(isa)?;
        put(Some(isa), handle(parse(&text(name)?).ok_or(Status::INVALID_ISA_NAME)?))
    }

    fn hsa_agent_iterate_isas(agent: u64, visitor: Visitor, data: UserData) {
        let (role, chip) = (Role::of(agent)?, own_target(runtime()?.info()));
        let caller = Caller::holding(given(visitor)? as usize);
        let generic = generic(chip).filter(|&generic| !caller.predates(generic));
        let targets = [chip].into_iter().chain(generic).filter(|_| role.is_gpu());
        visit_handles(targets.map(handle), visitor, data)
    }

    fn hsa_isa_get_info(isa: u64, attribute: u32, index: u32, value: *mut c_void) {
        let info = describe(target_of(isa)?, runtime()?.info(), attribute);
        // As in ROCr, for any attribute.
        require(index == 0, Status::INVALID_INDEX)?;
        put_info(value, info)
    }

    fn hsa_isa_get_info_alt(isa: u64, attribute: u32, value: *mut c_void) {
        put_info(value, describe(target_of(isa)?, runtime()?.info(), attribute))
    }

    fn hsa_isa_get_exception_policies(isa: u64, profile: u32, mask: Out<u16>) {
        target_of(isa)?;
        agent::put_exception_policies(profile, mask)
    }

    fn hsa_isa_get_round_method(isa: u64, float_type: u32, flush_mode: u32, method: Out<u32>) {
        const ROUNDS_ONCE: u32 = 1;
        target_of(isa)?;
        valid(matches!(float_type, 1 | 2 | 4) && matches!(flush_mode, 1 | 2))?;
        put(method, ROUNDS_ONCE)
    }

    fn hsa_isa_compatible(code_isa: u64, agent_isa: u64, result: Out<bool>) {
        put(result, target_of(code_isa)?.is_compatible_with(target_of(agent_isa)?))
    }

    fn hsa_isa_iterate_wavefronts(isa: u64, visitor: Visitor, data: UserData) {
        visit_handles([WAVEFRONT_HANDLES + u64::from(target_of(isa)?.wave_lanes)], visitor, data)
    }

    fn hsa_wavefront_get_info(wavefront: u64, attribute: u32, value: *mut c_void) {
        let lanes = wavefront.wrapping_sub(WAVEFRONT_HANDLES);
        require(matches!(lanes, 32 | 64), Status::INVALID_WAVEFRONT)?;
        put_info(value, (attribute == 0).then(|| number(lanes as u32)))
    }
}
