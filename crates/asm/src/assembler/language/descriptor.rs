//! The directives around a kernel's code: its symbol, its descriptor and its metadata.

use super::Assembler;
use super::kernel::{ARGUMENT_ALIGNMENT, Argument, Header, MOST_GROUP_ITEMS};
use super::program::Program;
use super::types::{Space, Type};
use crate::text::Result;
use wavesmith_flow::{Occupancy, Resources};
use wavesmith_hsaco::{Field, KernelAbi, KernelDescriptor, Layout, ReservedSgprs};
use wavesmith_isa::{Features, Target};

/// The registers that a kernel's code takes.
pub struct Usage {
    pub sgprs: u32,
    pub vgprs: u32,
    pub accumulators: u32,
    pub reserved: ReservedSgprs,
}

fn argument_entry(
    Argument {
        name,
        ty,
        offset,
        size,
    }: &Argument,
) -> String {
    let (type_name, kind) = match ty {
        Type::Pointer(Space::Global, data) => (
            data.opencl_name() + "*",
            "global_buffer, .address_space: global".into(),
        ),
        Type::Pointer(Space::Local, data) => {
            let kind = format!(
                "dynamic_shared_pointer, .address_space: local, .pointee_align: {}",
                data.size()
            );
            (data.opencl_name() + "*", kind)
        }
        Type::Data(data) => (data.opencl_name(), "by_value".into()),
        Type::Mask => Default::default(),
    };
    format!(
        "\n      - {{ .name: '{name}', .type_name: '{type_name}', .offset: {offset}, .size: {size}, .value_kind: {kind} }}"
    )
}

/// What follows the last kernel, since the hardware fetches instructions ahead of a wave.
fn padding(target: Target) -> Option<&'static str> {
    if target.has(Features::WAVE32) {
        Some(".fill 128, 4, 0xbf9f0000 // s_code_end")
    } else {
        target
            .has(Features::CDNA2)
            .then_some(".fill 256, 4, 0xbf800000 // s_nop 0")
    }
}

impl Assembler<'_> {
    pub(super) fn begin_code(&mut self, header: &Header) -> Result {
        let name = &header.name;
        self.generate(&format!(
            ".pushsection .text\n.globl {name}\n.p2align 8\n.type {name},@function\n{name}:"
        ))
    }

    pub(super) fn describe_kernel(
        &mut self,
        program: &Program,
        header: &Header,
        descriptor: &KernelDescriptor,
        usage: Usage,
    ) -> Result {
        let (name, target, argument_bytes) =
            (&header.name, program.target, header.argument_bytes());
        let (abi, usual) = (
            KernelAbi::new(descriptor, target),
            KernelDescriptor::new(Layout::Descriptor, target),
        );
        let initial = abi
            .initial_sgprs
            .iter()
            .map(|sgpr| sgpr.first + sgpr.value.count());
        let (sgprs, vgprs) = (
            initial.fold(usage.sgprs, u32::max),
            usage.vgprs.max(abi.work_item_id_vgprs),
        );
        let first_accumulator = vgprs.next_multiple_of(4);
        let vgprs = Resources::vgpr_count(target, vgprs, usage.accumulators);
        let changed = Field::ALL
            .iter()
            .filter(|&&field| field.exists_on(target) && descriptor.get(field) != usual.get(field));
        let mut settings: Vec<_> = changed
            .filter_map(|&field| Some((field.directive()?, descriptor.get(field))))
            .collect();
        settings.extend([
            (".amdhsa_group_segment_fixed_size", program.lds_bytes.into()),
            (".amdhsa_kernarg_size", argument_bytes.into()),
            (".amdhsa_next_free_vgpr", vgprs.into()),
            (".amdhsa_next_free_sgpr", sgprs.into()),
        ]);
        if target.has(Features::UNIFIED_REGISTERS) {
            settings.push((".amdhsa_accum_offset", first_accumulator.into()));
        }
        if target.has(Features::WAVE32) {
            settings.push((".amdhsa_wavefront_size32", descriptor.get(Field::Wave32)));
        }
        if usage.reserved != ReservedSgprs::default_for(target)
            && !target.has(Features::ARCHITECTED_SCRATCH)
        {
            settings.push((".amdhsa_reserve_flat_scratch", 0));
        }
        let settings: String = settings
            .iter()
            .map(|(key, value)| format!("    {key} {value}\n"))
            .collect();
        self.generate(&format!(
            ".size {name}, . - {name}\n.section .rodata\n.amdhsa_kernel {name}\n{settings}.end_amdhsa_kernel\n.popsection"
        ))?;

        let fits = |&items: &u32| {
            vgprs <= Occupancy::vgprs_for(target, Occupancy::waves_for_group(target, items))
        };
        let largest = (1..=MOST_GROUP_ITEMS)
            .rev()
            .step_by(target.wave_lanes as usize)
            .find(fits);
        let most_items = header.group.map(|group| group.iter().product()).or(largest);
        let sizes = header.arguments.iter().map(|argument| argument.size);
        // The plain assembler fills in the other keys from the descriptor.
        let mut keys = vec![
            (
                "kernarg_segment_align",
                sizes.fold(ARGUMENT_ALIGNMENT, u32::max).to_string(),
            ),
            (
                "max_flat_workgroup_size",
                most_items.unwrap_or(1).to_string(),
            ),
        ];
        keys.extend(
            header
                .group
                .map(|group| ("reqd_workgroup_size", format!("{group:?}"))),
        );
        if target.has(Features::ACCUMULATORS) {
            keys.push(("agpr_count", usage.accumulators.to_string()));
        }
        if !header.arguments.is_empty() {
            keys.push((
                "args",
                header.arguments.iter().map(argument_entry).collect(),
            ));
        }
        let keys: String = keys
            .iter()
            .map(|(key, value)| format!("    .{key}: {value}\n"))
            .collect();
        self.language.metadata += &format!("  - .name: '{name}'\n{}", keys.replace(" \n", "\n"));
        Ok(())
    }

    /// One block of metadata for all kernels, at the end of the source.
    pub(in crate::assembler) fn finish_language(&mut self) {
        let kernels = std::mem::take(&mut self.language.metadata);
        if kernels.is_empty() {
            return;
        }
        let padded = self
            .target
            .target
            .and_then(padding)
            .map_or(Ok(()), |padding| {
                self.generate(&format!(".pushsection .text\n{padding}\n.popsection"))
            });
        let text = format!(".amdgpu_metadata\namdhsa.kernels:\n{kernels}.end_amdgpu_metadata");
        if let Err(mistake) = padded.and_then(|()| self.generate_unlisted(&text)) {
            self.report_general(mistake.message);
        }
    }
}
