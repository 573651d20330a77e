//! Kernel metadata: the document as stored, and a typed view of what a runtime needs from it.

mod typed;
mod value_kind;
mod yaml;

pub use rmpv::Value;
pub use typed::{Argument, KernelMetadata, KernelRole, Metadata};
pub use value_kind::ValueKind;

/// The keys that a kernel's entry must have, from version 3 on.
pub const REQUIRED_KERNEL_KEYS: [&str; 10] = [
    ".name",
    ".symbol",
    ".kernarg_segment_size",
    ".kernarg_segment_align",
    ".group_segment_fixed_size",
    ".private_segment_fixed_size",
    ".wavefront_size",
    ".sgpr_count",
    ".vgpr_count",
    ".max_flat_workgroup_size",
];

/// How deep maps and lists may nest. The documented keys need five levels.
const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct MetadataError {
    pub message: String,
    /// The line and the column of YAML text, both counted from 0.
    pub position: Option<(usize, usize)>,
}

impl MetadataError {
    fn new(message: impl ToString) -> Self {
        Self {
            message: message.to_string(),
            position: None,
        }
    }
}

/// Metadata with all its keys in their order, known or not.
#[derive(Clone, Debug, PartialEq)]
pub struct Document(pub Value);

impl Document {
    pub fn from_message_pack(mut bytes: &[u8]) -> Result<Self, MetadataError> {
        // `rmpv` counts two levels for each list or map, so its limit is twice ours.
        rmpv::decode::read_value_with_max_depth(&mut bytes, 2 * MAX_DEPTH + 4)
            .map(Self)
            .map_err(MetadataError::new)
    }

    pub fn to_message_pack(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        rmpv::encode::write_value(&mut bytes, &self.0).expect("writing to memory cannot fail");
        bytes
    }

    pub fn from_yaml(text: &str) -> Result<Self, MetadataError> {
        yaml::parse(text).map(Self)
    }

    /// The entry of each kernel, with the name that [`crate::Kernel`] has.
    pub fn kernels_mut(&mut self) -> impl Iterator<Item = (String, &mut Value)> {
        let lists = match &mut self.0 {
            Value::Map(entries) => &mut entries[..],
            _ => &mut [],
        };
        let lists = lists
            .iter_mut()
            .filter_map(|(key, value)| match (key.as_str(), value) {
                (Some("amdhsa.kernels" | "Kernels"), Value::Array(kernels)) => Some(kernels),
                _ => None,
            });
        lists.flatten().filter_map(|entry| {
            let symbol = entry[".symbol"].as_str();
            let name = symbol.and_then(|symbol| symbol.strip_suffix(".kd"));
            Some((name.or(entry["Name"].as_str())?.to_owned(), entry))
        })
    }

    /// Fails if [`Self::to_yaml`] would lose something.
    pub fn check_printable(&self) -> Result<(), MetadataError> {
        match yaml::is_printable(&self.0) {
            true => Ok(()),
            false => Err(MetadataError::new(
                "it has a value that YAML cannot hold, such as binary data or text that is not UTF-8",
            )),
        }
    }

    /// The text between `.amdgpu_metadata` and `.end_amdgpu_metadata`, from `---` to `...`.
    pub fn to_yaml(&self) -> String {
        yaml::print(&self.0)
    }
}

/// Gives a key of a map this value, in its old place if it has one. `Nil` removes the key.
pub fn set(map: &mut Value, key: &str, value: Value) {
    let Value::Map(entries) = map else { return };
    match entries
        .iter()
        .position(|(own, _)| own.as_str() == Some(key))
    {
        Some(at) if value.is_nil() => drop(entries.remove(at)),
        Some(at) => entries[at].1 = value,
        None if value.is_nil() => {}
        None => entries.push((key.into(), value)),
    }
}
