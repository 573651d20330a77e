//! Metadata blocks. What a block leaves out is taken from the descriptors. What it states is kept,
//! with a warning if it contradicts them.

use super::Assembler;
use super::kernel::Kernel;
use crate::sources::Location;
use crate::text::{Cursor, Reader, Result, mistake};
use crate::{Emit, Severity};
use rustc_hash::FxHashMap;
use wavesmith_hsaco::metadata::{REQUIRED_KERNEL_KEYS, Value};
use wavesmith_hsaco::setting::Key;
use wavesmith_hsaco::{Document, Field, KernelMetadata, Layout, MAX_GROUP_SIZE, Metadata, Version};
use wavesmith_isa::Target;

/// An estimate of the memory that a byte of YAML takes as a document.
const MEMORY_PER_BYTE: u64 = 16;
const KERNARG_ALIGNMENT: u32 = 16;
const KERNELS: &str = "amdhsa.kernels";

pub struct MetadataBlock {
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
            Ok(document) => self.add_metadata(document, location),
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

    pub(super) fn add_metadata(&mut self, document: Document, location: Location) {
        if needs_version_5(&document) {
            self.target.need(Version::V5);
        }
        self.metadata.push(MetadataBlock { document, location });
    }

    /// By kernel, the most work-items that the metadata so far allows in a group.
    pub(super) fn group_limits(&self) -> FxHashMap<String, u32> {
        let all = self
            .metadata
            .iter()
            .flat_map(|block| Metadata::from_document(&block.document));
        let kernels = all.flat_map(|metadata| metadata.kernels);
        (kernels.filter_map(|it| Some((it.kernel_name().to_owned(), it.max_group_size?)))).collect()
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
        let completes = version > Version::V2 && !self.keeps_metadata_as_written;
        if completes {
            self.complete_metadata(&mut blocks, kernels, &by_name, version, target);
        }
        if !self.choices.is_empty() {
            for (name, entry) in blocks.iter_mut().flat_map(|it| it.document.kernels_mut()) {
                if let Some(&index) = by_name.get(&name) {
                    raise_counts(entry, kernels[index].least_counts);
                }
            }
        }
        let (mut described, errors) = (vec![false; kernels.len()], self.errors);
        for block in &blocks {
            if let Some(message) = block.document.contradicts_target(target) {
                self.warn_at(block.location, message);
            }
            let metadata = Metadata::from_document(&block.document).unwrap_or_else(|error| {
                let severity = match self.keeps_metadata_as_written {
                    true => Severity::Warning,
                    false => Severity::Error,
                };
                let message = format!("bad metadata: {error}");
                self.report_located(severity, block.location, message, None);
                Metadata::default()
            });
            for entry in metadata.kernels {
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
                    // The symbol is no `.amdhsa_kernel` block. That is fine if it exists: a source may write its
                    // descriptor with `.byte`.
                    None if symbols
                        .find(name.as_bytes())
                        .is_some_and(|id| symbols[id].is_defined()) =>
                    {
                        continue;
                    }
                    None if self.options.emit == Emit::Object => continue,
                    None => "is no kernel of this source",
                };
                self.warn_at(
                    block.location,
                    format!("the metadata's symbol `{name}` {problem}"),
                );
            }
        }
        if completes && self.options.emit == Emit::Hsaco && self.errors == errors {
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
        blocks: &mut Vec<MetadataBlock>,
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
                blocks.push(MetadataBlock {
                    document: Document(Value::Map(Vec::new())),
                    location: kernel.location,
                });
            }
            add_missing(&mut blocks[0].document.0, KERNELS, Value::Array(Vec::new()));
            if let Some(entries) = get_mut(&mut blocks[0].document.0, KERNELS).and_then(list_mut) {
                entries.push(entry);
            }
        }
        for MetadataBlock {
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

    fn check_entry_against(
        &mut self,
        entry: &KernelMetadata,
        kernel: &mut Kernel,
        used: [u32; 2],
        version: Version,
        target: Target,
    ) {
        if kernel.setting(Key::Field(Field::KernargSize)).is_none() && version >= Version::V4 {
            (kernel.descriptor).set(Field::KernargSize, entry.kernarg_size.into());
        }
        for found in entry.contradictions(&kernel.descriptor, version, target) {
            let setting = found
                .field
                .map(|field| kernel.location_of(Key::Field(field)));
            let message = format!("kernel `{}` has {}", entry.kernel_name(), found.what);
            self.warn_at(setting.unwrap_or(kernel.location), message);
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
                self.warn_at(kernel.location, message);
            }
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
    let descriptor = &kernel.descriptor;
    let group_size = group_size.filter(|&size| size != 0);
    // In the order of the keys.
    let values: [Value; REQUIRED_KERNEL_KEYS.len()] = [
        name.into(),
        format!("{name}.kd").into(),
        kernarg_size.unwrap_or(0).into(),
        KERNARG_ALIGNMENT.into(),
        descriptor.group_segment_size().into(),
        descriptor.private_segment_size().into(),
        descriptor.target(target).wave_lanes.into(),
        (sgprs + kernel.reserved.count(target)).into(),
        vgprs.into(),
        group_size.unwrap_or(MAX_GROUP_SIZE.into()).into(),
    ];
    for (key, value) in REQUIRED_KERNEL_KEYS.into_iter().zip(values) {
        add_missing(entry, key, value);
    }
}

/// Raises those counts of registers that a kernel's entry has.
fn raise_counts(entry: &mut Value, [vgprs, sgprs, accumulators]: [u32; 3]) {
    if let Some(of_version_2) = get_mut(entry, "CodeProps") {
        return raise_counts(of_version_2, [vgprs, sgprs, accumulators]);
    }
    for (key, least) in [
        (".vgpr_count", vgprs),
        (".sgpr_count", sgprs),
        (".agpr_count", accumulators),
        ("NumVGPRs", vgprs),
        ("NumSGPRs", sgprs),
    ] {
        if let Some(count) = get_mut(entry, key).filter(|it| it.as_u64() < Some(least.into())) {
            *count = least.into();
        }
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
