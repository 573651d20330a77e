//! Kernel descriptors as `.amdhsa_kernel` and `.amd_kernel_code_t` blocks.

use super::names::token;
use super::output::Output;
use std::io::{self, Write};
use wavesmith_hsaco::setting::{Key, check_setting};
use wavesmith_hsaco::{Field, Kernel, KernelAbi, KernelDescriptor, Layout, ReservedSgprs};
use wavesmith_isa::{Features, Setting, Target};

/// Where a descriptor has its distance to the code.
pub const ENTRY_FIELD: usize = 16;

/// The fields that a block sets, each with the name that sets it.
fn settings(layout: Layout, target: Target) -> impl Iterator<Item = (Field, &'static str)> {
    Field::ALL.iter().filter_map(move |&field| {
        let name = match layout {
            Layout::Descriptor => field.directive()?,
            Layout::KernelCode if field == Field::ResourceRegisters => return None,
            Layout::KernelCode => field.keys().first()?,
        };
        field.exists_on(target).then_some((field, name))
    })
}

/// Whether a block would assemble to these very bytes. If not, they are shown as data.
pub fn is_expressible(descriptor: &KernelDescriptor, target: Target) -> bool {
    let layout = descriptor.layout();
    let mut rebuilt = KernelDescriptor::new(layout, target);
    for (field, _) in settings(layout, target) {
        let value = descriptor.get(field);
        if check_setting(Key::Field(field), value as i64, layout, target).is_err() {
            return false;
        }
        rebuilt.set(field, value);
    }
    let derived = [
        Field::EntryOffset,
        Field::VgprBlocks,
        Field::SgprBlocks,
        Field::AccumulatorBlock,
    ];
    for field in derived.into_iter().filter(|field| field.exists_on(target)) {
        rebuilt.set(field, descriptor.get(field));
    }
    let KernelAbi {
        sgprs,
        vgprs,
        first_accumulator,
        ..
    } = KernelAbi::new(descriptor, target);
    let has_valid_vgprs = first_accumulator.map_or(vgprs <= 256, |first| first <= vgprs);
    let has_valid_sgprs = match target.has(Features::SGPR_INIT_BUG) {
        _ if target.has(Features::ALL_SGPRS) => !descriptor.is_set(Field::SgprBlocks),
        true => sgprs == target.processor.most_sgprs,
        false => sgprs <= target.processor.most_sgprs,
    };
    rebuilt == *descriptor
        && (has_valid_sgprs && has_valid_vgprs || layout == Layout::KernelCode)
        && descriptor.get(Field::UserSgprCount)
            >= KernelAbi::enabled_user_sgprs(descriptor, target).into()
}

pub fn print(kernel: &Kernel, target: Target, out: &mut Output) -> io::Result<()> {
    let (descriptor, layout) = (&kernel.descriptor, kernel.descriptor.layout());
    let values = settings(layout, target).map(|(field, name)| (name, descriptor.get(field)));
    if layout == Layout::KernelCode {
        out.text("\t.amd_kernel_code_t\n")?;
        for (name, value) in values {
            writeln!(out, "\t\t{name} = {}", value as i64)?;
        }
        return out.text("\t.end_amd_kernel_code_t\n");
    }

    writeln!(out, "\t.amdhsa_kernel {}", token(kernel.name))?;
    for (name, value) in values {
        writeln!(out, "\t\t{name} {value}")?;
    }
    // A descriptor holds one count of SGPRs, and does not say how many of them are reserved for VCC and the like.
    // So we reserve as few as we can, and put the rest in `.amdhsa_next_free_sgpr`.
    let abi = KernelAbi::new(descriptor, target);
    let reserved = ReservedSgprs {
        xnack_mask: target.xnack == Setting::On,
        ..ReservedSgprs::default()
    };
    let sgprs = abi.sgprs.min(target.processor.most_sgprs) - reserved.count(target);
    writeln!(out, "\t\t.amdhsa_next_free_vgpr {}", abi.vgprs)?;
    if let Some(first) = abi.first_accumulator {
        writeln!(out, "\t\t.amdhsa_accum_offset {first}")?;
    }
    writeln!(
        out,
        "\t\t.amdhsa_next_free_sgpr {sgprs} ; includes vcc and the other reserved registers"
    )?;
    out.text("\t\t.amdhsa_reserve_vcc 0\n")?;
    if target.has(Features::FLAT) && !target.has(Features::ARCHITECTED_SCRATCH) {
        out.text("\t\t.amdhsa_reserve_flat_scratch 0\n")?;
    }
    if target.has(Features::XNACK) {
        writeln!(
            out,
            "\t\t.amdhsa_reserve_xnack_mask {}",
            u8::from(reserved.xnack_mask)
        )?;
    }
    out.text("\t.end_amdhsa_kernel\n")
}
