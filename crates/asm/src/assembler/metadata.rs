//! Metadata blocks. What a block leaves out is taken from the descriptors, and what it states is
//! checked against them, so that every kernel of the output has metadata that agrees with it.

use super::Assembler;
use super::kernel::{Kernel, Key};
use crate::sources::Location;
use crate::text::{Cursor, Reader, Result, mistake};
use crate::{Emit, Severity};
use rustc_hash::FxHashMap;
use wavesmith_hsaco::metadata::Value;
use wavesmith_hsaco::{Document, Field, KernelMetadata, Layout, Metadata, Version};
use wavesmith_isa::Target;

/// An estimate of the memory that a byte of YAML takes as a document.
const MEMORY_PER_BYTE: u64 = 16;
const KERNELS: &str = "amdhsa.kernels";
const MAX_GROUP_SIZE: u32 = 1024;

pub struct Block {
    document: Document,
    location: Location,
}

impl Assembler<'_> {
    pub(super) fn metadata_block(
        &mut self,
        layout: Layout,
        cursor: &Cursor,
        reader: &mut Reader,
    ) -> Result {
        let closing = match layout {
            Layout::Descriptor => ".end_amdgpu_metadata",
            Layout::KernelCode => ".end_amd_amdgpu_hsa_metadata",
        };
        let body = (reader.foreign_block(closing))
            .ok_or_else(|| mistake(cursor.whole(), format!("expected an `{closing}` for this")))?;
        self.use_layout(layout, cursor)?;
        self.check_room(body.text.len() as u64 * MEMORY_PER_BYTE, cursor)?;
        self.budget.held += body.text.len() as u64 * MEMORY_PER_BYTE;
        let yaml = crate::text::yaml_of(&String::from_utf8_lossy(body.text));
        let location = self.sources.locate(0..0);
        match Document::from_yaml(&yaml.text) {
            Ok(document) => {
                if needs_version_5(&document) {
                    self.target.need(Version::V5);
                }
                self.metadata.push(Block { document, location });
            }
            Err(error) => {
                let location = error.position.map_or(location, |(line, column)| {
                    let line = line.min(yaml.text.lines().count().saturating_sub(1));
                    location.moved_to(body.first_line + line as u32, column + yaml.indent)
                });
                self.report_at(location, format!("bad YAML: {error}"));
            }
        }
        Ok(())
    }

    /// `used` has the VGPRs and the SGPRs that each kernel's code names.
    pub(super) fn resolve_metadata(
        &mut self,
        kernels: &mut [Kernel],
        used: &[[u32; 2]],
        version: Version,
        target: Target,
    ) -> Vec<Document> {
        let names = kernels
            .iter()
            .map(|kernel| self.scope.symbols[kernel.entry].name().to_owned());
        let by_name: FxHashMap<_, _> = names.zip(0..).collect();
        let mut blocks = std::mem::take(&mut self.metadata);
        if version > Version::V2 {
            self.complete_metadata(&mut blocks, kernels, &by_name, version, target);
        }
        let (mut described, errors) = (vec![false; kernels.len()], self.errors);
        for block in &blocks {
            self.check_metadata_target(block, target);
            let entries = Metadata::from_document(&block.document).map(|metadata| metadata.kernels);
            for entry in entries
                .map_err(|error| self.report_at(block.location, format!("bad metadata: {error}")))
                .unwrap_or_default()
            {
                let (symbols, name) = (&self.scope.symbols, &entry.symbol);
                let kernel = by_name.get(entry.kernel_name()).copied();
                let problem = match kernel
                    .filter(|&index: &usize| symbols[kernels[index].symbol].name() == name)
                {
                    Some(index) if std::mem::replace(&mut described[index], true) => {
                        "is described twice"
                    }
                    Some(index) => {
                        self.check_entry_against(
                            &entry,
                            &mut kernels[index],
                            used[index],
                            version,
                            target,
                        );
                        continue;
                    }
                    None if kernel.is_some() => "names its code; `.symbol` must end in `.kd`",
                    // A descriptor may be written as plain data.
                    None if symbols
                        .find(name.as_bytes())
                        .is_some_and(|id| symbols[id].is_defined()) =>
                    {
                        continue;
                    }
                    None if self.options.emit == Emit::Object => continue,
                    None => "is no kernel of this source",
                };
                self.report_at(
                    block.location,
                    format!("the metadata's symbol `{name}` {problem}"),
                );
            }
        }
        if version > Version::V2 && self.options.emit == Emit::Hsaco && self.errors == errors {
            for (kernel, _) in kernels
                .iter()
                .zip(described)
                .filter(|(_, described)| !described)
            {
                self.report_missing_metadata(kernel);
            }
        }
        blocks.into_iter().map(|block| block.document).collect()
    }

    fn report_missing_metadata(&mut self, kernel: &Kernel) {
        let name = self.scope.symbols[kernel.entry].name();
        let help = format!(
            "list them; the other keys are filled in:\n\
             .amdgpu_metadata\namdhsa.kernels:\n  - .name: {name}\n    .args:\n      \
             - {{ .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global }}\n      \
             - {{ .offset: 8, .size: 4, .value_kind: by_value, .type_name: uint }}\n.end_amdgpu_metadata"
        );
        let message = format!(
            "kernel `{name}` takes arguments, and no runtime can pass them without metadata"
        );
        self.report_located(Severity::Error, kernel.location, message, Some(help));
    }

    /// Adds entries for kernels without arguments, and the required keys that entries lack.
    fn complete_metadata(
        &self,
        blocks: &mut Vec<Block>,
        kernels: &[Kernel],
        by_name: &FxHashMap<String, usize>,
        version: Version,
        target: Target,
    ) {
        let mut described = vec![false; kernels.len()];
        for block in blocks.iter_mut() {
            let entries = get_mut(&mut block.document.0, KERNELS).and_then(list_mut);
            for entry in entries.into_iter().flatten() {
                let name = entry[".symbol"]
                    .as_str()
                    .map(|symbol| symbol.strip_suffix(".kd").unwrap_or(symbol));
                if let Some((name, &index)) = name
                    .or(entry[".name"].as_str())
                    .and_then(|name| by_name.get_key_value(name))
                {
                    complete_entry(entry, name, &kernels[index], target);
                    described[index] = true;
                }
            }
        }
        let takes_nothing = |kernel: &Kernel| {
            !kernel.descriptor.is_set(Field::KernargPtr) && kernel.descriptor.kernarg_size() == 0
        };
        let bare = kernels
            .iter()
            .zip(described)
            .filter(|(kernel, described)| !described && takes_nothing(kernel));
        for (kernel, _) in bare {
            let mut entry = Value::Map(Vec::new());
            complete_entry(
                &mut entry,
                self.scope.symbols[kernel.entry].name(),
                kernel,
                target,
            );
            if blocks.is_empty() {
                blocks.push(Block {
                    document: Document(Value::Map(Vec::new())),
                    location: kernel.location,
                });
            }
            add_missing(&mut blocks[0].document.0, KERNELS, Value::Array(Vec::new()));
            if let Some(entries) = get_mut(&mut blocks[0].document.0, KERNELS).and_then(list_mut) {
                entries.push(entry);
            }
        }
        for Block {
            document: Document(root),
            ..
        } in blocks
        {
            add_missing(root, KERNELS, Value::Array(Vec::new()));
            if root["amdhsa.version"].is_nil() {
                if version >= Version::V4 {
                    add_missing(root, "amdhsa.target", version.target_id(target).into());
                }
                add_missing(
                    root,
                    "amdhsa.version",
                    version.metadata_version().into_iter().collect(),
                );
            }
        }
    }

    fn check_metadata_target(&mut self, block: &Block, target: Target) {
        if let Some(id) = block.document.0["amdhsa.target"].as_str()
            && !Version::parse_target_id(id).is_ok_and(|named| named.is_compatible_with(target))
        {
            self.report_at(
                block.location,
                format!("`amdhsa.target` is `{id}`, but the code is for {target}"),
            );
        }
    }

    fn check_entry_against(
        &mut self,
        entry: &KernelMetadata,
        kernel: &mut Kernel,
        used: [u32; 2],
        version: Version,
        target: Target,
    ) {
        let mut problems = Vec::new();
        let kernarg_size = Key::Field(Field::KernargSize);
        if kernel.setting(kernarg_size).is_none() && version >= Version::V4 {
            kernel
                .descriptor
                .set(Field::KernargSize, entry.kernarg_size.into());
        }
        for (field, what, stated) in [
            (Field::KernargSize, "argument", entry.kernarg_size),
            (Field::GroupSegmentSize, "LDS", entry.group_segment_size),
            (
                Field::PrivateSegmentSize,
                "scratch",
                entry.private_segment_size,
            ),
        ] {
            let actual = kernel.descriptor.get(field);
            // Version 3 began without the arguments' size, and version 2 may leave out any of them.
            let is_unstated = match version {
                Version::V2 => stated == 0,
                _ => version == Version::V3 && field == Field::KernargSize && actual == 0,
            };
            if actual != stated.into() && !is_unstated {
                problems.push((Some(Key::Field(field)), format!("{actual} bytes of {what} memory in its descriptor, but {stated} in its metadata")));
            }
        }
        let mut arguments: Vec<_> = entry
            .arguments
            .iter()
            .map(|a| a.offset..a.offset + a.size)
            .collect();
        arguments.sort_by_key(|bytes| (bytes.start, bytes.end));
        if let Some(pair) = arguments
            .windows(2)
            .find(|pair| pair[0].end > pair[1].start)
        {
            problems.push((
                None,
                format!("two arguments that both cover offset {}", pair[1].start),
            ));
        }
        let size = if version == Version::V2 {
            kernel.descriptor.kernarg_size()
        } else {
            entry.kernarg_size
        };
        if let Some(last) = arguments.last().filter(|last| last.end > size) {
            problems.push((
                Some(kernarg_size),
                format!(
                    "arguments up to byte {}, but room for only {size}",
                    last.end
                ),
            ));
        }
        // Runtimes only report these counts; the hardware goes by the descriptor.
        for (index, (stated, key)) in [(entry.vgprs, ".vgpr_count"), (entry.sgprs, ".sgpr_count")]
            .into_iter()
            .enumerate()
        {
            if version > Version::V2
                && stated < used[index]
                && used[index] <= kernel.registers[index]
            {
                let message = format!(
                    "kernel `{}` uses {} registers, but its `{key}` is {stated}",
                    entry.kernel_name(),
                    used[index]
                );
                self.report_located(Severity::Warning, kernel.location, message, None);
            }
        }
        if ![0, kernel.descriptor.target(target).wave_lanes].contains(&entry.wave_lanes) {
            problems.push((
                None,
                format!(
                    "waves of {} lanes in its metadata, but not in its descriptor",
                    entry.wave_lanes
                ),
            ));
        }
        let most = entry.max_group_size.unwrap_or(MAX_GROUP_SIZE);
        if let Some(size) = entry.required_group_size
            && !(1..=u128::from(most)).contains(&size.iter().map(|&n| u128::from(n)).product())
        {
            problems.push((
                None,
                format!(
                    "a required group size of {size:?}, but allows from 1 to {most} work-items"
                ),
            ));
        }
        for (key, problem) in problems {
            let location = key.map_or(kernel.location, |key| kernel.location_of(key));
            self.report_at(
                location,
                format!("kernel `{}` has {problem}", entry.kernel_name()),
            );
        }
    }
}

fn needs_version_5(document: &Document) -> bool {
    let kernels = document.0[KERNELS].as_array().into_iter().flatten();
    let mut arguments = kernels
        .filter_map(|kernel| kernel[".args"].as_array())
        .flatten();
    arguments.any(|argument| {
        let kind = argument[".value_kind"]
            .as_str()
            .and_then(wavesmith_hsaco::ValueKind::from_name);
        kind.is_some_and(|kind| kind.needs_version_5())
    })
}

fn complete_entry(entry: &mut Value, name: &str, kernel: &Kernel, target: Target) {
    let number = |value: &Value| value.as_u64().unwrap_or(0);
    let arguments = entry[".args"].as_array().into_iter().flatten();
    let ends = arguments
        .map(|argument| number(&argument[".offset"]).saturating_add(number(&argument[".size"])));
    let kernarg_size = kernel
        .setting(Key::Field(Field::KernargSize))
        .map(|(size, _)| size)
        .or(ends.max());
    let required = entry[".reqd_workgroup_size"].as_array();
    let group_size = required.map(|sizes| sizes.iter().map(number).fold(1, u64::saturating_mul));
    let [vgprs, sgprs] = kernel.registers;
    let values: [(&str, Value); 10] = [
        (".name", name.into()),
        (".symbol", format!("{name}.kd").into()),
        (".kernarg_segment_size", kernarg_size.unwrap_or(0).into()),
        (".kernarg_segment_align", 16.into()),
        (
            ".group_segment_fixed_size",
            kernel.descriptor.group_segment_size().into(),
        ),
        (
            ".private_segment_fixed_size",
            kernel.descriptor.private_segment_size().into(),
        ),
        (
            ".wavefront_size",
            kernel.descriptor.target(target).wave_lanes.into(),
        ),
        (
            ".sgpr_count",
            (sgprs + kernel.reserved.count(target)).into(),
        ),
        (".vgpr_count", vgprs.into()),
        (
            ".max_flat_workgroup_size",
            group_size
                .filter(|&size| size != 0)
                .unwrap_or(MAX_GROUP_SIZE.into())
                .into(),
        ),
    ];
    for (key, value) in values {
        add_missing(entry, key, value);
    }
}

fn get_mut<'a>(map: &'a mut Value, key: &str) -> Option<&'a mut Value> {
    let Value::Map(entries) = map else {
        return None;
    };
    entries
        .iter_mut()
        .find(|(name, _)| name.as_str() == Some(key))
        .map(|(_, value)| value)
}

fn list_mut(value: &mut Value) -> Option<&mut Vec<Value>> {
    let Value::Array(items) = value else {
        return None;
    };
    Some(items)
}

fn add_missing(map: &mut Value, key: &str, value: Value) {
    if get_mut(map, key).is_none()
        && let Value::Map(entries) = map
    {
        entries.push((key.into(), value));
    }
}
