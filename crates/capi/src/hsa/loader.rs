//! AMD's loader extension, which tells tools where code lies.

use super::{
    agent::Role,
    code_object::read_file,
    convert::*,
    executable::EXECUTABLES,
    symbol::{MemberVisitor, visit_members},
    table::Table,
};
use std::{ffi::c_void, ops::Range, sync::Arc};
use wavesmith_hsaco::CodeObject;
use wavesmith_runtime::{Executable, abi::loaded_info::*};

/// A code object in an executable.
pub struct Loaded {
    executable: u64,
    gpu: Role,
    image: Executable,
    /// A copy, which outlives the reader.
    file: Box<[u8]>,
    /// Each one's addresses in the code object, and where it starts in the file.
    segments: Vec<(Range<u64>, usize)>,
}

pub static LOADED: Table<Loaded> = Table::new(Status::INVALID_CODE_OBJECT);

const IN_MEMORY: u32 = 2;

/// `hsa_ven_amd_loader_segment_descriptor_t`
#[repr(C)]
pub struct SegmentDescriptor {
    agent: u64,
    executable: u64,
    storage_type: u32,
    storage: *const u8,
    storage_bytes: usize,
    storage_offset: usize,
    base: u64,
    bytes: u64,
}

impl Loaded {
    pub fn new(executable: u64, gpu: Role, object: &CodeObject, image: Executable) -> Self {
        let segments = object.segments.iter().map(|segment| {
            let offset = segment
                .data
                .as_ptr()
                .addr()
                .saturating_sub(object.bytes.as_ptr().addr());
            (segment.address..segment.address + segment.size, offset)
        });
        Self {
            executable,
            gpu,
            image,
            file: object.bytes.into(),
            segments: segments.collect(),
        }
    }

    fn extent(&self) -> Range<u64> {
        let ranges = self.segments.first().zip(self.segments.last());
        ranges.map_or(0..0, |((first, _), (last, _))| first.start..last.end)
    }

    fn holding(address: u64) -> Result<Arc<Self>> {
        let mut all = LOADED.all().into_iter().map(|(_, loaded)| loaded);
        given(all.find(|loaded| {
            loaded
                .extent()
                .contains(&address.wrapping_sub(loaded.image.base()))
        }))
    }

    fn describe(&self, attribute: u32) -> Option<Info> {
        const OF_AN_AGENT: u32 = 2;
        let (file, extent) = (self.file.as_ptr().addr(), self.extent());
        let uri = format!(
            "memory://{}#offset={file:#x}&size={}",
            std::process::id(),
            self.file.len()
        );
        Some(match attribute {
            EXECUTABLE => Info::of(self.executable),
            KIND => number(OF_AN_AGENT),
            AGENT => Info::of(self.gpu.handle()),
            STORAGE_TYPE => number(IN_MEMORY),
            STORAGE_MEMORY_BASE => Info::of(file),
            STORAGE_MEMORY_SIZE => Info::of(self.file.len()),
            LOAD_DELTA => Info::of(self.image.base()),
            LOAD_BASE => Info::of(self.image.base() + extent.start),
            LOAD_SIZE => Info::of(extent.end - extent.start),
            URI_LENGTH => number(uri.len() as u32),
            URI => Info::list(uri.as_bytes()),
            _ => return None,
        })
    }

    fn descriptors(&self) -> impl Iterator<Item = SegmentDescriptor> {
        self.segments
            .iter()
            .map(|(addresses, offset)| SegmentDescriptor {
                agent: self.gpu.handle(),
                executable: self.executable,
                storage_type: IN_MEMORY,
                storage: self.file.as_ptr(),
                storage_bytes: self.file.len(),
                storage_offset: *offset,
                base: self.image.base() + addresses.start,
                bytes: addresses.end - addresses.start,
            })
    }
}

/// How many of [`functions`] each version of the table has.
pub const FUNCTIONS_BY_MINOR_VERSION: [usize; 4] = [3, 5, 6, 7];

/// `hsa_ven_amd_loader_1_03_pfn_t`
pub fn functions() -> [usize; 7] {
    let functions = [
        hsa_ven_amd_loader_query_host_address as *const (),
        hsa_ven_amd_loader_query_segment_descriptors as _,
        hsa_ven_amd_loader_query_executable as _,
        hsa_ven_amd_loader_executable_iterate_loaded_code_objects as _,
        hsa_ven_amd_loader_loaded_code_object_get_info as _,
        hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size as _,
        hsa_ven_amd_loader_iterate_executables as _,
    ];
    functions.map(<*const ()>::expose_provenance)
}

entry_points! {
    fn hsa_ven_amd_loader_query_host_address(address: u64, on_host: Out<u64>) {
        let image = &Loaded::holding(address)?.image;
        put(on_host, image.host_base() + (address - image.base()))
    }

    fn hsa_ven_amd_loader_query_executable(address: u64, executable: Out<u64>) {
        put(executable, Loaded::holding(address)?.executable)
    }

    fn hsa_ven_amd_loader_query_segment_descriptors(place: *mut SegmentDescriptor, count: Option<&mut usize>) {
        let (count, loaded) = (given(count)?, LOADED.all());
        valid(place.is_null() == (*count == 0))?;
        let descriptors: Vec<_> = loaded.iter().flat_map(|(_, loaded)| loaded.descriptors()).collect();
        if place.is_null() {
            *count = descriptors.len();
            return Ok(());
        }
        require(*count == descriptors.len(), Status::INCOMPATIBLE_ARGUMENTS)?;
        place.copy_from(descriptors.as_ptr(), descriptors.len());
        Ok(())
    }

    fn hsa_ven_amd_loader_executable_iterate_loaded_code_objects(handle: u64, visitor: MemberVisitor, data: UserData) {
        let loaded = EXECUTABLES.find(handle)?.lock().loaded.clone();
        visit_members(handle, loaded, visitor, data)
    }

    fn hsa_ven_amd_loader_loaded_code_object_get_info(loaded: u64, attribute: u32, value: *mut c_void) {
        put_info(value, LOADED.find(loaded)?.describe(attribute))
    }

    fn hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size(
        descriptor: i32, offset: u64, bytes: u64, reader: Out<u64>,
    ) {
        require(bytes > 0, Status::INVALID_CODE_OBJECT)?;
        read_file(descriptor, offset, Some(bytes), reader)
    }

    fn hsa_ven_amd_loader_iterate_executables(visitor: Visitor, data: UserData) {
        visit_handles(EXECUTABLES.all().into_iter().map(|(handle, _)| handle), visitor, data)
    }
}
