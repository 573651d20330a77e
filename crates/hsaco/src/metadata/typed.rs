//! The typed view. Each key is given as a pair: its name from version 3 on, and in version 2.

use super::{Document, MetadataError, Value, ValueKind};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata {
    pub kernels: Vec<KernelMetadata>,
    /// One `ID:N:SIZE:...:FORMAT` string for each `printf` call.
    pub printf: Vec<String>,
}

/// When a kernel runs: on request, or as its code object is loaded or unloaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KernelRole {
    #[default]
    Normal,
    Init,
    Fini,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelMetadata {
    /// The name in the source language.
    pub name: String,
    /// The name of the descriptor's symbol.
    pub symbol: String,
    pub role: KernelRole,
    pub language: Option<String>,
    /// Major and minor.
    pub language_version: Option<[u32; 2]>,
    /// Hidden ones included.
    pub arguments: Vec<Argument>,
    pub kernarg_size: u32,
    pub kernarg_alignment: u32,
    pub group_segment_size: u32,
    pub private_segment_size: u32,
    pub uses_dynamic_stack: bool,
    pub wave_lanes: u32,
    pub sgprs: u32,
    pub vgprs: u32,
    pub sgpr_spills: u32,
    pub vgpr_spills: u32,
    /// The most work-items in a group.
    pub max_group_size: Option<u32>,
    pub required_group_size: Option<[u32; 3]>,
    /// OpenCL C's `work_group_size_hint`.
    pub group_size_hint: Option<[u32; 3]>,
    /// OpenCL C's `vec_type_hint`.
    pub vector_type_hint: Option<String>,
    /// Whether the grid must be a whole number of groups.
    pub uniform_group_size: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    pub name: Option<String>,
    /// As the source language spells it: `float`, `uint*`.
    pub type_name: Option<String>,
    /// The scalar type in lower case (`f32`, `u8`, `struct`), which only older tools write.
    pub value_type: Option<String>,
    pub kind: ValueKind,
    pub offset: u32,
    pub size: u32,
    /// The alignment of the LDS that a [`ValueKind::DynamicSharedPointer`] points at.
    pub pointee_alignment: Option<u32>,
    /// In lower case: `global`, `constant`, `local` and so on.
    pub address_space: Option<String>,
    /// What kernels may do with an image: `read_only`, `write_only` or `read_write`.
    pub access: Option<String>,
    pub is_const: bool,
    pub is_restrict: bool,
    pub is_volatile: bool,
}

impl Metadata {
    pub fn from_document(document: &Document) -> Result<Self, MetadataError> {
        let mut root = Map::new(&document.0, false)?;
        root.v2 = root.get(["Version", ""]).is_some();
        let kernel = |(value, number)| {
            let map = Map::new(value, root.v2)?;
            KernelMetadata::read(map).map_err(|error| match map.get([".name", "Name"]) {
                Some(Value::String(name)) => within(format!("kernel `{}`", text(name)), error),
                _ => within(format!("kernel {number}"), error),
            })
        };
        let kernels = root.list(["amdhsa.kernels", "Kernels"])?;
        let printf = root.list(["amdhsa.printf", "Printf"])?;
        Ok(Self {
            kernels: kernels
                .iter()
                .zip(1..)
                .map(kernel)
                .collect::<Result<_, _>>()?,
            printf: printf.iter().filter_map(string).collect(),
        })
    }

    /// The entry for the kernel whose symbol is `name` or `name.kd`.
    pub fn kernel(&self, name: &str) -> Option<&KernelMetadata> {
        (self.kernels.iter()).find(|kernel| kernel.kernel_name() == name || kernel.symbol == name)
    }
}

impl KernelMetadata {
    /// The name that [`crate::Kernel`] has.
    pub fn kernel_name(&self) -> &str {
        let symbol = &self.symbol;
        (symbol.strip_suffix(".kd").or(symbol.strip_suffix("@kd"))).unwrap_or(symbol)
    }

    /// The arguments that the caller passes.
    pub fn explicit_arguments(&self) -> impl Iterator<Item = &Argument> {
        self.arguments.iter().filter(|a| !a.kind.is_hidden())
    }

    fn read(map: Map) -> Result<Self, MetadataError> {
        let (code, attributes) = (map.part("CodeProps")?, map.part("Attrs")?);
        let number = |key| Ok::<_, MetadataError>(code.number(key)?.unwrap_or(0));
        let name = map.required([".name", "Name"], Map::string)?;
        let mut arguments: Vec<Argument> = Vec::new();
        for (value, index) in map.list([".args", "Args"])?.iter().zip(1..) {
            let end = arguments.last().map_or(0, |last| last.offset + last.size);
            let argument = Map::new(value, map.v2).and_then(|map| Argument::read(map, end));
            arguments.push(argument.map_err(|error| within(format!("argument {index}"), error))?);
        }
        let required_key = [".reqd_workgroup_size", "ReqdWorkGroupSize"];
        let required: Option<Vec<_>> = attributes.list(required_key)?.iter().map(integer).collect();
        Ok(Self {
            symbol: match map.v2 {
                true => name.clone(),
                false => map.required([".symbol", ""], Map::string)?,
            },
            name,
            role: match map.string([".kind", ""])?.as_deref() {
                Some("init") => KernelRole::Init,
                Some("fini") => KernelRole::Fini,
                _ => KernelRole::Normal,
            },
            language: map.string([".language", "Language"])?,
            language_version: map.numbers([".language_version", "LanguageVersion"])?,
            group_size_hint: attributes.numbers([".workgroup_size_hint", "WorkGroupSizeHint"])?,
            vector_type_hint: attributes.string([".vec_type_hint", "VecTypeHint"])?,
            arguments,
            kernarg_size: number([".kernarg_segment_size", "KernargSegmentSize"])?,
            kernarg_alignment: number([".kernarg_segment_align", "KernargSegmentAlign"])?,
            group_segment_size: number([".group_segment_fixed_size", "GroupSegmentFixedSize"])?,
            private_segment_size: number([
                ".private_segment_fixed_size",
                "PrivateSegmentFixedSize",
            ])?,
            uses_dynamic_stack: code.flag([".uses_dynamic_stack", "IsDynamicCallStack"])?,
            wave_lanes: number([".wavefront_size", "WavefrontSize"])?,
            sgprs: number([".sgpr_count", "NumSGPRs"])?,
            vgprs: number([".vgpr_count", "NumVGPRs"])?,
            sgpr_spills: number([".sgpr_spill_count", "NumSpilledSGPRs"])?,
            vgpr_spills: number([".vgpr_spill_count", "NumSpilledVGPRs"])?,
            max_group_size: code
                .number([".max_flat_workgroup_size", "MaxFlatWorkGroupSize"])?
                .filter(|size| *size != 0),
            required_group_size: match required.as_deref() {
                Some([] | [0, 0, 0]) => None,
                Some(&[x, y, z]) => Some([x, y, z]),
                _ => return Err(map.wrong(required_key, "three numbers")),
            },
            uniform_group_size: map.flag([".uniform_work_group_size", ""])?,
        })
    }
}

impl Argument {
    /// Version 2 gives an alignment, not an offset, so it needs the end of the argument before.
    fn read(map: Map, previous_end: u32) -> Result<Self, MetadataError> {
        let size = map.required([".size", "Size"], Map::number)?;
        let offset = match map.v2 {
            true => {
                previous_end.checked_next_multiple_of(map.required(["", "Align"], Map::number)?)
            }
            false => Some(map.required([".offset", ""], Map::number)?),
        };
        let kind = map.required([".value_kind", "ValueKind"], Map::string)?;
        let lower = |key| Ok::<_, MetadataError>(map.string(key)?.map(|s| s.to_ascii_lowercase()));
        Ok(Self {
            name: map.string([".name", "Name"])?,
            type_name: map.string([".type_name", "TypeName"])?,
            value_type: lower([".value_type", "ValueType"])?,
            kind: ValueKind::from_name(&kind)
                .ok_or_else(|| MetadataError::new(format!("`{kind}` is not a value kind")))?,
            offset: offset
                .filter(|offset| offset.checked_add(size).is_some())
                .ok_or_else(|| MetadataError::new("its place is out of range"))?,
            size,
            pointee_alignment: map.number([".pointee_align", "PointeeAlign"])?,
            address_space: lower([".address_space", "AddrSpaceQual"])?,
            // Version 2 spells it `ReadOnly`.
            access: lower([".access", "AccQual"])?.map(|access| match access.as_str() {
                "readonly" => "read_only".into(),
                "writeonly" => "write_only".into(),
                "readwrite" => "read_write".into(),
                _ => access,
            }),
            is_const: map.flag([".is_const", "IsConst"])?,
            is_restrict: map.flag([".is_restrict", "IsRestrict"])?,
            is_volatile: map.flag([".is_volatile", "IsVolatile"])?,
        })
    }
}

fn within(place: String, error: MetadataError) -> MetadataError {
    MetadataError::new(format!("{place}: {error}"))
}

fn text(string: &rmpv::Utf8String) -> String {
    String::from_utf8_lossy(string.as_bytes()).into_owned()
}

fn string(value: &Value) -> Option<String> {
    match value {
        Value::String(string) => Some(text(string)),
        // LLVM's YAML reader turns names such as `n` and `y` into booleans.
        Value::Boolean(_) | Value::Integer(_) => Some(value.to_string()),
        _ => None,
    }
}

fn integer(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

type Key = [&'static str; 2];
type Found<T> = Result<Option<T>, MetadataError>;

#[derive(Clone, Copy)]
struct Map<'a> {
    entries: &'a [(Value, Value)],
    v2: bool,
}

impl<'a> Map<'a> {
    fn new(value: &'a Value, v2: bool) -> Result<Self, MetadataError> {
        let entries = value
            .as_map()
            .ok_or_else(|| MetadataError::new("expected a map of keys and values"))?;
        Ok(Self { entries, v2 })
    }

    fn name(self, key: Key) -> &'static str {
        key[usize::from(self.v2)]
    }

    fn get(self, key: Key) -> Option<&'a Value> {
        let name = Some(self.name(key));
        let (_, value) = self.entries.iter().find(|(key, _)| key.as_str() == name)?;
        Some(value).filter(|value| !value.is_nil())
    }

    /// Version 2 groups some keys in inner maps; later versions have them in this one.
    fn part(self, name: &'static str) -> Result<Self, MetadataError> {
        match self.get(["", name]) {
            _ if !self.v2 => Ok(self),
            Some(value) => Self::new(value, true),
            None => Ok(Self {
                entries: &[],
                v2: true,
            }),
        }
    }

    fn wrong(self, key: Key, expected: &str) -> MetadataError {
        MetadataError::new(format!("`{}` must be {expected}", self.name(key)))
    }

    fn typed<T>(self, key: Key, expected: &str, convert: fn(&'a Value) -> Option<T>) -> Found<T> {
        let convert = |value| convert(value).ok_or_else(|| self.wrong(key, expected));
        self.get(key).map(convert).transpose()
    }

    fn required<T>(self, key: Key, read: fn(Self, Key) -> Found<T>) -> Result<T, MetadataError> {
        read(self, key)?.ok_or_else(|| self.wrong(key, "given"))
    }

    fn string(self, key: Key) -> Found<String> {
        self.typed(key, "text", string)
    }

    fn number(self, key: Key) -> Found<u32> {
        self.typed(key, "a number from 0 to 4294967295", integer)
    }

    /// `None` unless it is a list of `N` numbers.
    fn numbers<const N: usize>(self, key: Key) -> Found<[u32; N]> {
        let numbers: Option<Vec<_>> = self.list(key)?.iter().map(integer).collect();
        Ok(numbers.and_then(|numbers| numbers.try_into().ok()))
    }

    fn flag(self, key: Key) -> Result<bool, MetadataError> {
        let convert = |value: &Value| value.as_bool().or(value.as_u64().map(|n| n != 0));
        Ok(self.typed(key, "true or false", convert)? == Some(true))
    }

    fn list(self, key: Key) -> Result<&'a [Value], MetadataError> {
        Ok(self
            .typed(key, "a list", Value::as_array)?
            .map_or(&[], Vec::as_slice))
    }
}
