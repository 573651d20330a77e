//! Where a kernel's descriptor, its metadata and its code disagree.

use super::{Finding, Kind};
use std::collections::{HashMap, HashSet};
use wavesmith_flow::{Access, File, Occupancy, Place, Queue, Register, Resources};
use wavesmith_hsaco::{
    Field, FileKind, KernelAbi, KernelDescriptor, KernelMetadata, Layout, MAX_GROUP_SIZE, SgprValue,
};
use wavesmith_inspect::{Program, Routine, Usage};
use wavesmith_isa::{Format, Traits, role};

pub(super) fn check(
    program: &Program,
    routine: &Routine,
    usage: &Usage,
    (descriptor, metadata): (&KernelDescriptor, Option<&KernelMetadata>),
) -> Vec<Finding> {
    let (name, target) = (routine.extent.name, routine.extent.target);
    let abi = KernelAbi::new(descriptor, target);
    let mut findings = Vec::new();
    let mut add = |kind, message: String, step: Option<usize>, fix: String| {
        let finding = Finding::new(kind, name, message).fix(fix);
        findings.push(match step {
            Some(step) => finding.with("at", routine.site(program, step)),
            None => finding,
        });
    };

    let accumulators = abi.first_accumulator;
    let sgprs = (usage.sgprs(target), abi.allocated_sgprs(target));
    for (file, what, (used, given), key) in [
        (
            File::Scalar,
            "SGPRs, with the reserved ones",
            sgprs,
            "next_free_sgpr",
        ),
        (
            File::Vector,
            "VGPRs",
            (usage.count(File::Vector), abi.vgprs),
            "next_free_vgpr",
        ),
        (
            File::Accumulator,
            "accumulation registers",
            (
                usage.count(File::Accumulator),
                abi.vgprs.saturating_sub(accumulators.unwrap_or(0)),
            ),
            "next_free_vgpr",
        ),
    ] {
        if used > given {
            let message =
                format!("the code uses {used} {what}, and the descriptor gives it {given}");
            add(
                Kind::Descriptor,
                message,
                Some(usage.peak_step(file)),
                format!("raise `.amdhsa_{key}`"),
            );
        }
    }
    if let Some(first) = accumulators
        && let Some((step, number)) = first_shared_vgpr(routine, first, usage)
    {
        let message = format!(
            "v{number} and a{} are one register, and this reads under one name what was written under the other",
            number - first
        );
        add(
            Kind::Descriptor,
            message,
            Some(step),
            "raise `.amdhsa_accum_offset`".into(),
        );
    }
    if !routine
        .extent
        .address
        .is_multiple_of(KernelDescriptor::ENTRY_ALIGNMENT.into())
        && program.object.kind == FileKind::Loadable
    {
        let message = "its code does not start at a multiple of 256 bytes".into();
        add(
            Kind::Descriptor,
            message,
            None,
            "put `.p2align 8` before its label".into(),
        );
    }
    let enabled = KernelAbi::enabled_user_sgprs(descriptor, target);
    let counted = descriptor.get(Field::UserSgprCount);
    if counted < enabled.into() {
        let message = format!(
            "its user SGPR count is {counted}, and the values that it enables fill {enabled}"
        );
        add(
            Kind::Descriptor,
            message,
            None,
            format!("make the count {enabled}"),
        );
    }
    let mut steps = routine.reachable();
    if descriptor.private_segment_size() == 0
        && !descriptor.uses_dynamic_stack()
        && let Some((step, _)) =
            steps.find(|(_, step)| step.op.is_some_and(|op| op.format() == Format::Scratch))
    {
        let message = "the code uses scratch memory, and the descriptor gives it none".into();
        add(
            Kind::Descriptor,
            message,
            Some(step),
            "set `.amdhsa_private_segment_fixed_size`".into(),
        );
    }

    let Some(metadata) = metadata else {
        if descriptor.layout() == Layout::Descriptor {
            let message = "it has none, and AMD's runtime loads no kernel without".into();
            add(
                Kind::Metadata,
                message,
                None,
                "add an `.amdgpu_metadata` block".into(),
            );
        }
        return findings;
    };
    for found in metadata.contradictions(descriptor, program.object.version, target) {
        let fix = "correct the metadata or the descriptor".into();
        add(Kind::Metadata, format!("it has {}", found.what), None, fix);
    }
    // The hardware goes by the descriptor. A runtime uses these counts only to reckon how many
    // waves fit on the chip, so one that is too low matters only if it changes that number.
    let waves = |vgprs, sgprs| {
        let resources = Resources {
            vgprs,
            sgprs,
            lds_bytes: descriptor.group_segment_size(),
            group_sizes: 1..=metadata
                .max_group_size
                .unwrap_or(MAX_GROUP_SIZE)
                .min(MAX_GROUP_SIZE),
            is_cu_mode: false,
        };
        Occupancy::of(target, &resources).waves()
    };
    let (vgprs, sgprs) = (usage.vgprs(target), usage.count(File::Scalar));
    for (key, file, stated, used, reckoned) in [
        (
            "vgpr_count",
            File::Vector,
            metadata.vgprs,
            vgprs,
            waves(metadata.vgprs, sgprs),
        ),
        (
            "sgpr_count",
            File::Scalar,
            metadata.sgprs,
            sgprs,
            waves(vgprs, metadata.sgprs),
        ),
    ] {
        // Version 2 may leave them out.
        let is_stated = stated != 0 || descriptor.layout() == Layout::Descriptor;
        if is_stated && reckoned > waves(vgprs, sgprs) {
            let message = format!(
                "`.{key}` is {stated}, and the code uses {used}, so a runtime expects more waves to fit than do"
            );
            add(
                Kind::Metadata,
                message,
                Some(usage.peak_step(file)),
                format!("raise `.{key}`"),
            );
        }
    }
    let size = metadata.kernarg_size.max(descriptor.kernarg_size());
    if let Some((step, offset)) = furthest_argument(routine, &abi).filter(|load| load.1 >= size) {
        let message = format!(
            "the code loads an argument at offset {offset}, and the arguments have {size} bytes"
        );
        add(
            Kind::Metadata,
            message,
            Some(step),
            "declare the argument, or correct the offset".into(),
        );
    }
    findings
}

/// Metadata that is about the whole object, or about no kernel of it.
pub(super) fn check_object(program: &Program) -> Vec<Finding> {
    let object = &program.object;
    let documents = object.documents().unwrap_or_default();
    let other_target = documents
        .iter()
        .filter_map(|it| it.contradicts_target(object.target));
    let finding = |message| Finding::new(Kind::Metadata, "amdhsa.target", message);
    let mut findings: Vec<_> = other_target.map(finding).collect();
    let mut undescribed: HashSet<_> = object.kernels.iter().map(|kernel| kernel.name).collect();
    for name in program
        .metadata
        .kernels
        .iter()
        .map(KernelMetadata::kernel_name)
    {
        if !undescribed.remove(name) && object.kind == FileKind::Loadable {
            let message = "there is no such kernel, or it is described twice";
            findings.push(Finding::new(Kind::Metadata, name, message).fix("remove this entry"));
        }
    }
    findings
}

/// Where VGPRs and accumulation registers share a file, `a0` is the VGPR numbered `first`. Code may
/// name VGPRs past that one, and may use a register under each name in turn. This finds a step that
/// reads under one name what its block last wrote under the other, and the VGPR's number.
fn first_shared_vgpr(routine: &Routine, first: u32, usage: &Usage) -> Option<(usize, u32)> {
    if usage.count(File::Vector) <= first || usage.count(File::Accumulator) == 0 {
        return None;
    }
    let numbers = |access: &Access| {
        let (file, start) = (access.registers.file(), access.registers.first.number());
        let start = start + if file == File::Accumulator { first } else { 0 };
        let count = if file == File::Scalar {
            0
        } else {
            access.registers.count
        };
        (start..start + count).map(move |number| (number, file))
    };
    routine.graph.blocks.iter().find_map(|block| {
        let mut written_as = HashMap::new();
        block.steps.clone().find_map(|index| {
            let accesses = routine.steps[index].accesses.iter();
            let mut read = accesses
                .clone()
                .filter(|it| it.mode.reads())
                .flat_map(numbers);
            let shared =
                read.find(|(number, file)| written_as.get(number).is_some_and(|it| it != file));
            written_as.extend(accesses.filter(|it| it.mode.writes()).flat_map(numbers));
            Some((index, shared?.0))
        })
    })
}

/// Of the scalar loads through the argument pointer in the first block, the step with the highest
/// offset, and that offset.
fn furthest_argument(routine: &Routine, abi: &KernelAbi) -> Option<(usize, u32)> {
    let sgpr = abi
        .initial_sgprs
        .iter()
        .find(|sgpr| sgpr.value == SgprValue::KernargPtr)?;
    let (pointer, mut furthest) = (Register::new(File::Scalar, sgpr.first).span(2), None);
    for index in routine.graph.blocks.first()?.steps.clone() {
        let step = &routine.steps[index];
        if step.queue == Some(Queue::Scalar)
            && step.is(Traits::LOADS)
            && step.operand(Place::Src(role::ADDRESS as u8)) == Some(pointer)
        {
            let (load, _) = routine.extent.instruction(routine.address(index))?;
            furthest = furthest.max(
                u32::try_from(load.offset())
                    .ok()
                    .map(|offset| (offset, index)),
            );
        }
        if step.writes_any(pointer) {
            break;
        }
    }
    furthest.map(|(offset, index)| (index, offset))
}
