//! What goes with a kernel's code: its descriptor, its metadata, and the padding after the last one.

use crate::program::{Argument, Header, Program};
use crate::types::{Space, Type};
use wavesmith_asm::dialect::{Assembler, Result};
use wavesmith_flow::{Occupancy, Resources};
use wavesmith_hsaco::metadata::Value;
use wavesmith_hsaco::setting::Key;
use wavesmith_hsaco::{
    Document, Field, KernelAbi, KernelDescriptor, Layout, MAX_GROUP_SIZE, ReservedSgprs,
};
use wavesmith_isa::{Features, Target};

const ARGUMENT_ALIGNMENT: u32 = 16;

/// The registers that a kernel's code takes.
pub struct RegisterCounts {
    pub sgprs: u32,
    pub vgprs: u32,
    pub accumulators: u32,
    pub reserved: ReservedSgprs,
}

/// Emits the descriptor, which is `start` with the sizes and counts added. Returns the kernel's entry
/// for the metadata.
pub fn descriptor(
    assembler: &mut Assembler,
    program: &Program,
    header: &Header,
    start: &KernelDescriptor,
    counts: RegisterCounts,
) -> Result<Value> {
    let target = program.target;
    let (abi, usual) = (
        KernelAbi::new(start, target),
        KernelDescriptor::new(Layout::Descriptor, target),
    );
    let initial = (abi.initial_sgprs.iter()).map(|sgpr| sgpr.first + sgpr.value.count());
    let sgprs = initial.fold(counts.sgprs, u32::max);
    let plain_vgprs = counts.vgprs.max(abi.work_item_id_vgprs);
    let vgprs = Resources::vgpr_count(target, plain_vgprs, counts.accumulators);
    let changed = Field::ALL.iter().filter(|&&field| {
        field.directive().is_some()
            && field.exists_on(target)
            && start.get(field) != usual.get(field)
    });
    let mut settings: Vec<_> = changed
        .map(|&field| (Key::Field(field), start.get(field)))
        .collect();
    settings.extend([
        (
            Key::Field(Field::GroupSegmentSize),
            program.lds_bytes.into(),
        ),
        (
            Key::Field(Field::KernargSize),
            header.argument_bytes().into(),
        ),
        (Key::NextFreeVgpr, vgprs.into()),
        (Key::NextFreeSgpr, sgprs.into()),
    ]);
    if target.has(Features::UNIFIED_REGISTERS) {
        settings.push((
            Key::AccumulatorOffset,
            plain_vgprs.next_multiple_of(4).into(),
        ));
    }
    if target.has(Features::WAVE32) {
        settings.push((Key::Field(Field::Wave32), start.get(Field::Wave32)));
    }
    if counts.reserved != ReservedSgprs::default_for(target)
        && !target.has(Features::ARCHITECTED_SCRATCH)
    {
        settings.push((Key::ReserveFlatScratch, 0));
    }
    assembler.in_section(".rodata", |assembler| {
        assembler.emit_descriptor(&header.name, &settings)
    })?;
    Ok(kernel_entry(target, header, vgprs, counts.accumulators))
}

fn map(entries: Vec<(&str, Value)>) -> Value {
    Value::Map(
        entries
            .into_iter()
            .map(|(key, value)| (key.into(), value))
            .collect(),
    )
}

/// The assembler fills in the keys that follow from the descriptor.
fn kernel_entry(target: Target, header: &Header, vgprs: u32, accumulators: u32) -> Value {
    let fits = |&items: &u32| {
        vgprs <= Occupancy::vgprs_for(target, Occupancy::waves_for_group(target, items))
    };
    let largest = (1..=MAX_GROUP_SIZE)
        .rev()
        .step_by(target.wave_lanes as usize)
        .find(fits);
    let most_items = header.group.map(|group| group.iter().product()).or(largest);
    let sizes = header.arguments.iter().map(|argument| argument.size);
    let mut keys = vec![
        (".name", Value::from(&*header.name)),
        (
            ".kernarg_segment_align",
            sizes.fold(ARGUMENT_ALIGNMENT, u32::max).into(),
        ),
        (".max_flat_workgroup_size", most_items.unwrap_or(1).into()),
    ];
    keys.extend(
        header
            .group
            .map(|group| (".reqd_workgroup_size", Value::from_iter(group))),
    );
    if target.has(Features::ACCUMULATORS) {
        keys.push((".agpr_count", accumulators.into()));
    }
    if !header.arguments.is_empty() {
        keys.push((
            ".args",
            header
                .arguments
                .iter()
                .map(|it| argument_entry(target, it))
                .collect(),
        ));
    }
    map(keys)
}

fn argument_entry(target: Target, argument: &Argument) -> Value {
    let type_name = match argument.ty {
        Type::Pointer(_, element) => element.opencl_name() + "*",
        other => other.data(target).opencl_name(),
    };
    let mut keys = vec![
        (".name", Value::from(&*argument.name)),
        (".type_name", type_name.into()),
        (".offset", argument.offset.into()),
        (".size", argument.size.into()),
    ];
    match argument.ty {
        Type::Pointer(Space::Global, _) => keys.extend([
            (".value_kind", "global_buffer".into()),
            (".address_space", "global".into()),
        ]),
        Type::Pointer(Space::Local, element) => keys.extend([
            (".value_kind", "dynamic_shared_pointer".into()),
            (".address_space", "local".into()),
            (".pointee_align", element.size().into()),
        ]),
        Type::Data(_) | Type::Buffer(_) | Type::Mask => {
            keys.push((".value_kind", "by_value".into()))
        }
    }
    map(keys)
}

/// The hardware fetches instructions ahead of a wave, so on some chips the last kernel must be
/// followed by more. This gives their number, the dword and its text.
fn padding(target: Target) -> Option<(u64, u32, &'static str)> {
    match target.has(Features::RDNA) {
        true => Some((128, 0xbf9f_0000, "s_code_end")),
        false => target
            .has(Features::CDNA2)
            .then_some((256, 0xbf80_0000, "s_nop 0")),
    }
}

/// One block of metadata for all kernels, if there are any.
pub fn end_of_source(assembler: &mut Assembler, entries: Vec<Value>) -> Result {
    if entries.is_empty() {
        return Ok(());
    }
    if let Some((count, dword, text)) = assembler.target().and_then(padding) {
        assembler.in_section(".text", |assembler| {
            assembler.emit_dwords(count, dword, text)
        })?;
    }
    assembler.emit_metadata(Document(map(vec![("amdhsa.kernels", entries.into())])));
    Ok(())
}
