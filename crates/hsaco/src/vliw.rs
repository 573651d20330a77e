//! Shows an Evergreen or Northern Islands object as the loader wants one: linked, with a descriptor
//! for each kernel. The file has none, so a kernel's code stands for it in a dispatch packet.

use crate::{
    Binding, CodeObject, Error, Field, FileKind, Kernel, KernelDescriptor, Layout, Note,
    Relocation, RelocationKind, Segment, Symbol, SymbolKind, SymbolPlace, Version, Visibility,
};
use wavesmith_isa::Target;
use wavesmith_vliw::{KERNEL_ALIGNMENT, Object, ObjectError, Resources};

impl From<ObjectError> for Error {
    fn from(error: ObjectError) -> Self {
        match error {
            ObjectError::Damaged(cause) => Self::Damaged(cause),
            ObjectError::UnknownProcessor(_) => Self::UnknownProcessor(error.to_string()),
        }
    }
}

pub(crate) fn parse(bytes: &[u8]) -> Result<CodeObject<'_>, Error> {
    let object = Object::parse(bytes)?;
    let functions = object.functions.iter().filter(|it| it.is_kernel());
    let kernels = functions.clone().enumerate().map(|(symbol, it)| Kernel {
        name: it.symbol.name,
        symbol,
        descriptor_address: it.symbol.offset.into(),
        entry_address: it.symbol.offset.into(),
        descriptor: descriptor(object.target, it.resources),
    });
    let symbols = functions.map(|function| Symbol {
        name: function.symbol.name,
        value: function.symbol.offset.into(),
        size: function.symbol.size.into(),
        kind: SymbolKind::Function,
        binding: Binding::Global,
        visibility: Visibility::Default,
        place: SymbolPlace::Absolute,
    });
    // Constants are fetched from a buffer that starts at `.text`, wherever that is loaded.
    let addresses = object.addresses.iter().map(|&(offset, value)| Relocation {
        offset: offset.into(),
        kind: RelocationKind::Abs32,
        symbol: None,
        addend: value.into(),
    });
    let (owner, kind) = Note::METADATA_V2;
    Ok(CodeObject {
        bytes,
        kind: FileKind::Loadable,
        version: Version::default(),
        target: object.target,
        segments: vec![Segment {
            address: 0,
            size: object.text.len() as u64,
            alignment: KERNEL_ALIGNMENT.into(),
            data: object.text,
            writable: false,
            executable: true,
        }],
        sections: Vec::new(),
        symbols: symbols.collect(),
        dynamic_relocations: addresses.collect(),
        notes: Vec::from_iter(object.signatures.map(|data| Note { owner, kind, data })),
        kernels: kernels.collect(),
    })
}

/// It asks for the arguments' address and the group's ids, in that order, and for three work-item ids.
fn descriptor(target: Target, resources: Resources) -> KernelDescriptor {
    let mut descriptor = KernelDescriptor::new(Layout::Descriptor, target);
    for (field, value) in [
        (Field::GroupSegmentSize, resources.lds_bytes.into()),
        (
            Field::VgprBlocks,
            u64::from(resources.registers.clamp(1, 64)) - 1,
        ),
        (Field::KernargPtr, 1),
        (Field::UserSgprCount, 2),
        (Field::GroupIdY, 1),
        (Field::GroupIdZ, 1),
        (Field::WorkItemIds, 2),
    ] {
        descriptor.set(field, value);
    }
    descriptor
}
