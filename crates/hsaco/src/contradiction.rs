//! Where a code object's metadata contradicts itself, its descriptors or its header.
//!
//! LLVM writes such objects without a word, and some that AMD ships are like that. So they assemble,
//! disassemble and load. The assembler warns of each contradiction, and the checker reports it.

use crate::{Document, Field, KernelDescriptor, KernelMetadata, Version};
use wavesmith_isa::Target;

/// The most work-items that a group can have.
pub const MAX_GROUP_SIZE: u32 = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contradiction {
    /// What the kernel has, in words that follow "has".
    pub what: String,
    /// The descriptor's field that has a part in it.
    pub field: Option<Field>,
}

impl Document {
    /// A message, if `amdhsa.target` names another target than the code's.
    pub fn contradicts_target(&self, target: Target) -> Option<String> {
        let id = self.0["amdhsa.target"].as_str()?;
        let agrees = Version::parse_target_id(id).is_ok_and(|it| it.is_compatible_with(target));
        (!agrees).then(|| format!("`amdhsa.target` is `{id}`, but the code is for {target}"))
    }
}

impl KernelMetadata {
    pub fn contradictions(
        &self,
        descriptor: &KernelDescriptor,
        version: Version,
        target: Target,
    ) -> Vec<Contradiction> {
        let mut found = Vec::new();
        let mut add = |field, what| found.push(Contradiction { what, field });
        for (field, memory, stated) in [
            (Field::KernargSize, "argument", self.kernarg_size),
            (Field::GroupSegmentSize, "LDS", self.group_segment_size),
            (
                Field::PrivateSegmentSize,
                "scratch",
                self.private_segment_size,
            ),
        ] {
            let actual = descriptor.get(field);
            // Version 2's metadata may leave any size out. In later versions, a descriptor whose
            // arguments take 0 bytes leaves their size to the metadata.
            let is_unstated = match version {
                Version::V2 => stated == 0,
                _ => field == Field::KernargSize && actual == 0,
            };
            if actual != stated.into() && !is_unstated {
                let what = format!(
                    "{actual} bytes of {memory} memory in its descriptor, but {stated} in its metadata"
                );
                add(Some(field), what);
            }
        }

        let places = self
            .arguments
            .iter()
            .map(|it| it.offset..it.offset + it.size);
        let mut places: Vec<_> = places.collect();
        places.sort_by_key(|bytes| (bytes.start, bytes.end));
        if let Some([_, second]) = places.array_windows().find(|[a, b]| a.end > b.start) {
            add(
                None,
                format!("two arguments that both cover offset {}", second.start),
            );
        }
        let room = match version {
            Version::V2 => descriptor.kernarg_size(),
            _ => self.kernarg_size,
        };
        if let Some(end) = places
            .iter()
            .map(|bytes| bytes.end)
            .max()
            .filter(|&end| end > room)
        {
            let what = format!("arguments up to byte {end}, but room for only {room}");
            add(Some(Field::KernargSize), what);
        }
        if version < Version::V5 && self.arguments.iter().any(|it| it.kind.needs_version_5()) {
            add(
                None,
                format!("hidden arguments that code object version {version} lacks"),
            );
        }

        if ![0, descriptor.target(target).wave_lanes].contains(&self.wave_lanes) {
            let lanes = self.wave_lanes;
            add(
                None,
                format!("waves of {lanes} lanes in its metadata, but not in its descriptor"),
            );
        }
        let most = self.max_group_size.unwrap_or(MAX_GROUP_SIZE);
        if let Some(size) = self.required_group_size
            && !(1..=u128::from(most)).contains(&size.iter().map(|&n| u128::from(n)).product())
        {
            add(
                None,
                format!(
                    "a required group size of {size:?}, but allows from 1 to {most} work-items"
                ),
            );
        }
        found
    }
}
