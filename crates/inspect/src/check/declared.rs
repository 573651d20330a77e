//! Where a kernel's descriptor, its metadata and its code disagree.

use super::{Finding, Kind};
use crate::program::{Program, Routine, Usage};
use wavesmith_flow::{File, Place, Queue, Register};
use wavesmith_hsaco::{Field, KernelAbi, KernelDescriptor, KernelMetadata, Layout, SgprValue};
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
        (
            File::Vector,
            "VGPRs below the accumulation registers",
            (usage.count(File::Vector), accumulators.unwrap_or(u32::MAX)),
            "accum_offset",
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
    // Version 2 may leave these out.
    let is_stated = |value| value != 0 || descriptor.layout() == Layout::Descriptor;
    let kernarg_size = Some(descriptor.kernarg_size()).filter(|&size| size != 0);
    for (key, stated, described) in [
        (
            "group_segment_fixed_size",
            metadata.group_segment_size,
            descriptor.group_segment_size(),
        ),
        (
            "private_segment_fixed_size",
            metadata.private_segment_size,
            descriptor.private_segment_size(),
        ),
        (
            "kernarg_segment_size",
            metadata.kernarg_size,
            kernarg_size.unwrap_or(metadata.kernarg_size),
        ),
        ("wavefront_size", metadata.wave_lanes, abi.wave_lanes),
    ] {
        if is_stated(stated) && stated != described {
            let message = format!("`.{key}` is {stated}, and the descriptor has {described}");
            add(Kind::Metadata, message, None, "make the two equal".into());
        }
    }
    let arguments_end = metadata
        .arguments
        .iter()
        .map(|argument| argument.offset + argument.size)
        .max();
    for (key, stated, needed, by, step) in [
        (
            "vgpr_count",
            metadata.vgprs,
            usage.vgprs(target),
            "the code uses",
            Some(usage.peak_step(File::Vector)),
        ),
        (
            "sgpr_count",
            metadata.sgprs,
            usage.count(File::Scalar),
            "the code uses",
            Some(usage.peak_step(File::Scalar)),
        ),
        (
            "kernarg_segment_size",
            metadata.kernarg_size,
            arguments_end.unwrap_or(0),
            "the arguments take",
            None,
        ),
    ] {
        if is_stated(stated) && stated < needed {
            add(
                Kind::Metadata,
                format!("`.{key}` is {stated}, and {by} {needed}"),
                step,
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
