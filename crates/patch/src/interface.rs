//! What a kernel expects of those who launch it. They go on launching the new kernel as the old one.

use crate::{Error, refuse};
use wavesmith_hsaco::metadata::{self, Value};
use wavesmith_hsaco::{Argument, CodeObject, Document, Kernel, KernelMetadata, ValueKind};

/// The keys of the metadata that follow from a kernel's code. Version 2 has them all in `CodeProps`.
const RESOURCE_KEYS: [&str; 11] = [
    ".group_segment_fixed_size",
    ".private_segment_fixed_size",
    ".uses_dynamic_stack",
    ".wavefront_size",
    ".workgroup_processor_mode",
    ".sgpr_count",
    ".vgpr_count",
    ".agpr_count",
    ".sgpr_spill_count",
    ".vgpr_spill_count",
    "CodeProps",
];

/// A kernel, with the code object that it is in.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub object: &'a CodeObject<'a>,
    pub kernel: &'a Kernel<'a>,
}

/// Refuses a new kernel that would misread the old one's launches.
pub fn check(old: Side, new: Side) -> Result<(), Error> {
    let (old_metadata, new_metadata) = (old.object.metadata()?, new.object.metadata()?);
    let entries = [(&old_metadata, old), (&new_metadata, new)];
    let entries = entries.map(|(metadata, side)| metadata.kernel(side.kernel.name));
    if let [Some(old), Some(new)] = entries {
        check_groups(old, new)?;
    }
    if !(new_metadata.printf.iter()).all(|format| old_metadata.printf.contains(format)) {
        return refuse("the new code has a `printf` format that the original lacks");
    }
    // Hand-written metadata may give the arguments' size and leave their list out.
    let is_listed =
        |entry: &&KernelMetadata| !entry.arguments.is_empty() || entry.kernarg_size == 0;
    if let [Some(old), Some(new)] = entries.map(|entry| entry.filter(is_listed)) {
        return check_arguments(old, new);
    }
    let [old, new] = [(old, entries[0]), (new, entries[1])].map(|(side, entry)| {
        let stated = entry.map_or(0, |entry| entry.kernarg_size);
        stated.max(side.kernel.descriptor.kernarg_size())
    });
    match new <= old {
        true => Ok(()),
        false => refuse(format!(
            "the new kernel takes {new} bytes of arguments, and the original {old}"
        )),
    }
}

fn check_groups(old: &KernelMetadata, new: &KernelMetadata) -> Result<(), Error> {
    let Some(given) = old.required_group_size else {
        return Ok(());
    };
    let items: u64 = given.iter().map(|&size| u64::from(size)).product();
    match (new.required_group_size, new.max_group_size) {
        (Some(required), _) if required != given => refuse(format!(
            "the new kernel needs work-groups of {required:?}, and the original {given:?}"
        )),
        (_, Some(most)) if items > most.into() => refuse(format!(
            "the new kernel allows {most} work-items in a group, and the original needs {items}"
        )),
        _ => Ok(()),
    }
}

fn describe(argument: &Argument) -> String {
    let what = match argument.kind {
        ValueKind::GlobalBuffer => "a buffer".to_owned(),
        ValueKind::DynamicSharedPointer => "LDS".to_owned(),
        ValueKind::ByValue => format!("a value of {} bytes", argument.size),
        other => format!("`{}`", other.name()),
    };
    format!("{what} at offset {}", argument.offset)
}

fn check_arguments(old: &KernelMetadata, new: &KernelMetadata) -> Result<(), Error> {
    let shape = |argument: &Argument| (argument.kind, argument.offset, argument.size);
    let [old_count, new_count] = [old, new].map(|entry| entry.explicit_arguments().count());
    if old_count != new_count {
        return refuse(format!(
            "the number of arguments is {new_count} in the new kernel, and {old_count} in the original"
        ));
    }
    let pairs = old.explicit_arguments().zip(new.explicit_arguments());
    if let Some((number, (old, new))) = (1..).zip(pairs).find(|(_, (a, b))| shape(a) != shape(b)) {
        return refuse(format!(
            "argument {number} is {} in the new kernel, and {} in the original",
            describe(new),
            describe(old)
        ));
    }
    let is_given = |wanted: &&Argument| old.arguments.iter().any(|it| shape(it) == shape(wanted));
    let mut read = new
        .arguments
        .iter()
        .filter(|it| it.kind != ValueKind::HiddenNone);
    match read.find(|wanted| !is_given(wanted)) {
        Some(missing) => refuse(format!(
            "the new kernel takes {}, and the original does not",
            describe(missing)
        )),
        None => Ok(()),
    }
}

/// The original's metadata, with the resources and the limits of the new kernel.
pub fn merged_metadata(old: Side, new: Side) -> Result<Vec<Document>, Error> {
    let (mut documents, mut new_documents) = (old.object.documents()?, new.object.documents()?);
    if let Some(new) = entry_of(&mut new_documents, new.kernel.name)
        && let Some(old) = entry_of(&mut documents, old.kernel.name)
    {
        for key in RESOURCE_KEYS {
            metadata::set(old, key, new[key].clone());
        }
        const MOST_ITEMS: &str = ".max_flat_workgroup_size";
        let limits = [&old[MOST_ITEMS], &new[MOST_ITEMS]].map(Value::as_u64);
        let least = limits.into_iter().flatten().filter(|&it| it != 0).min();
        metadata::set(old, MOST_ITEMS, least.map_or(Value::Nil, Value::from));
        for key in [".reqd_workgroup_size", "Attrs"] {
            if !new[key].is_nil() {
                metadata::set(old, key, new[key].clone());
            }
        }
    }
    Ok(documents)
}

fn entry_of<'a>(documents: &'a mut [Document], kernel: &str) -> Option<&'a mut Value> {
    let mut entries = documents.iter_mut().flat_map(Document::kernels_mut);
    entries.find_map(|(name, entry)| (name == kernel).then_some(entry))
}
