//! What lies outside the sections: the target, symbols without a place, and the metadata.

use super::names::{is_named, token};
use super::output::Output;
use super::plan::Plan;
use super::printer::print_attributes;
use rustc_hash::FxHashSet;
use std::io::{self, Write};
use wavesmith_hsaco::metadata::{REQUIRED_KERNEL_KEYS, Value};
use wavesmith_hsaco::{CodeObject, Document, Metadata, SectionKind, SymbolPlace, Version};
use wavesmith_isa::Target;

pub fn print_target(object: &CodeObject, out: &mut Output) -> io::Result<()> {
    let id = object.version.target_id(object.target);
    writeln!(out, "\t.amdgcn_target \"{id}\"")?;
    let (target, usual) = (object.target, Target::new(object.target.processor));
    if target.wave_lanes != usual.wave_lanes {
        writeln!(out, "\t.target_setting wave{}", target.wave_lanes)?;
    }
    if target.true16 != usual.true16 {
        writeln!(
            out,
            "\t.target_setting true16{}",
            if target.true16 { '+' } else { '-' }
        )?;
    }
    Ok(())
}

pub fn print_start(plan: &Plan, out: &mut Output) -> io::Result<()> {
    let object = plan.object;
    writeln!(out, "\t.amdhsa_code_object_version {}", object.version)?;
    print_target(object, out)?;
    for section in &object.sections {
        // Debugging sections are left out, since they hold offsets that any edit of the code would make wrong.
        if section.kind == SectionKind::Bytes && !section.flags.allocated && section.size != 0 {
            writeln!(
                out,
                "\t; {} is not loaded, and is left out",
                token(section.name)
            )?;
        }
    }
    for (index, symbol) in object.symbols.iter().enumerate() {
        let name = plan.names.symbol(index);
        match symbol.place {
            SymbolPlace::Undefined if is_named(symbol) => print_attributes(symbol, name, out)?,
            SymbolPlace::Absolute if is_named(symbol) && plan.kernel.is_none() => {
                print_attributes(symbol, name, out)?;
                writeln!(out, "\t.set {name}, {}", symbol.value as i64)?;
            }
            _ => {}
        }
    }
    Ok(())
}

pub fn print_metadata(plan: &Plan, documents: Vec<Document>, out: &mut Output) -> io::Result<()> {
    let directive = match plan.object.version {
        Version::V2 => "amd_amdgpu_hsa_metadata",
        _ => "amdgpu_metadata",
    };
    if !is_complete(plan.object, &documents) {
        out.text("\n\t.metadata_as_written\n")?;
    }
    for mut document in documents {
        if let Some(kernel) = plan.kernel {
            keep_only(&mut document, plan.object.kernels[kernel].name);
        }
        let yaml = document.to_yaml();
        writeln!(out, "\n\t.{directive}\n{yaml}\t.end_{directive}")?;
    }
    Ok(())
}

/// Whether the assembler would take this metadata, and find nothing to add to it.
fn is_complete(object: &CodeObject, documents: &[Document]) -> bool {
    let mut described = FxHashSet::default();
    for document in documents {
        if Metadata::from_document(document).is_err() {
            return false;
        }
        let (root, entries) = (&document.0, document.0["amdhsa.kernels"].as_array());
        let has_keys = |entry: &Value| REQUIRED_KERNEL_KEYS.iter().all(|&key| !entry[key].is_nil());
        let is_whole =
            !root["amdhsa.version"].is_nil() && entries.is_some_and(|all| all.iter().all(has_keys));
        if !is_whole && object.version > Version::V2 {
            return false;
        }
        described.extend(
            entries
                .into_iter()
                .flatten()
                .filter_map(|entry| entry[".symbol"].as_str()),
        );
    }
    let mut symbols = object
        .kernels
        .iter()
        .map(|kernel| &object.symbols[kernel.symbol]);
    object.version == Version::V2 || symbols.all(|symbol| described.contains(symbol.name))
}

fn keep_only(document: &mut Document, name: &str) {
    let Value::Map(entries) = &mut document.0 else {
        return;
    };
    let is_it = |entry: &Value| {
        let symbol = entry[".symbol"]
            .as_str()
            .and_then(|symbol| symbol.strip_suffix(".kd"));
        symbol.or(entry["Name"].as_str()) == Some(name)
    };
    for (key, value) in entries {
        if let (Some("amdhsa.kernels" | "Kernels"), Value::Array(kernels)) = (key.as_str(), value) {
            kernels.retain(is_it);
        }
    }
}
