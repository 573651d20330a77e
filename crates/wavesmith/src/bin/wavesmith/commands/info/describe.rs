//! A code object as JSON.

use serde_json::{Value, json};
use std::collections::HashMap;
use wavesmith::hsaco::{
    Argument, CodeObject, Error, FileKind, Kernel, KernelAbi, KernelMetadata, SectionKind,
    SymbolKind, SymbolPlace,
};

pub fn code_object(object: &CodeObject) -> Result<Value, Error> {
    let metadata = object.metadata()?;
    let entries: HashMap<_, _> = metadata
        .kernels
        .iter()
        .map(|entry| (entry.kernel_name(), entry))
        .collect();
    let functions = object
        .symbols
        .iter()
        .filter(|s| matches!(s.kind, SymbolKind::Function | SymbolKind::Kernel));
    let sizes: HashMap<_, _> = functions.map(|symbol| (symbol.name, symbol.size)).collect();
    let kernels = object.kernels.iter().map(|each| {
        let code_bytes = sizes.get(each.name).copied().filter(|&size| size != 0);
        kernel(object, each, entries.get(each.name).copied(), code_bytes)
    });
    let sections = (object.sections.iter())
        .filter(|section| !matches!(section.kind, SectionKind::Table(_)))
        .map(|section| json!({ "name": section.name, "address": section.address, "bytes": section.size }));
    let variables = (object.symbols.iter())
        .filter(|symbol| symbol.kind == SymbolKind::Object && !symbol.name.ends_with(".kd"))
        .map(
            |symbol| json!({ "name": symbol.name, "address": symbol.value, "bytes": symbol.size }),
        );
    let undefined = (object.symbols.iter()).filter(|symbol| symbol.place == SymbolPlace::Undefined);
    Ok(json!({
        "target": object.target.to_string(),
        "code_object_version": object.version.number(),
        "kind": match object.kind {
            FileKind::Loadable => "loadable",
            FileKind::Relocatable => "relocatable",
        },
        "bytes": object.bytes.len(),
        "sections": sections.collect::<Value>(),
        "variables": variables.collect::<Value>(),
        "undefined": undefined.map(|symbol| symbol.name).collect::<Value>(),
        "printf": metadata.printf,
        "kernels": kernels.collect::<Value>(),
    }))
}

pub fn capture(launch: &wavesmith::capture::Manifest) -> Value {
    json!({
        "kernel": launch.kernel,
        "launch": launch.launch,
        "grid": launch.grid,
        "group": launch.group,
        "memory_bytes": launch.memory_bytes(),
        "fault": launch.fault,
    })
}

fn kernel(
    object: &CodeObject,
    kernel: &Kernel,
    metadata: Option<&KernelMetadata>,
    code_bytes: Option<u64>,
) -> Value {
    let (descriptor, abi) = (
        &kernel.descriptor,
        KernelAbi::new(&kernel.descriptor, object.target),
    );
    let count = |stated: fn(&KernelMetadata) -> u32, allocated| {
        metadata
            .map(stated)
            .filter(|&n| n != 0)
            .unwrap_or(allocated)
    };
    let initial_sgprs = (abi.initial_sgprs.iter())
        .map(|sgpr| json!({ "first": sgpr.first, "count": sgpr.value.count(), "value": sgpr.value.to_string() }));
    json!({
        "name": kernel.name,
        "demangled": wavesmith::hsaco::names::demangled(kernel.name),
        "entry_address": kernel.entry_address,
        "descriptor_address": kernel.descriptor_address,
        "code_bytes": code_bytes,
        "vgprs": count(|metadata| metadata.vgprs, abi.vgprs),
        "sgprs": count(|metadata| metadata.sgprs, abi.sgprs),
        "allocated_vgprs": abi.vgprs,
        "allocated_sgprs": abi.allocated_sgprs(object.target),
        "lds_bytes": descriptor.group_segment_size(),
        "scratch_bytes": descriptor.private_segment_size(),
        "dynamic_stack": descriptor.uses_dynamic_stack(),
        "kernarg_bytes": count(|metadata| metadata.kernarg_size, descriptor.kernarg_size()),
        "max_group_size": metadata.and_then(|metadata| metadata.max_group_size),
        "required_group_size": metadata.and_then(|metadata| metadata.required_group_size),
        "mode": abi.mode,
        "initial_sgprs": initial_sgprs.collect::<Value>(),
        "work_item_id_vgprs": abi.work_item_id_vgprs,
        "arguments": metadata.map(|metadata| metadata.arguments.iter().map(argument).collect::<Value>()),
    })
}

fn argument(argument: &Argument) -> Value {
    json!({
        "name": argument.name,
        "type": argument.type_name.as_ref().or(argument.value_type.as_ref()),
        "kind": argument.kind.name(),
        "offset": argument.offset,
        "size": argument.size,
    })
}
