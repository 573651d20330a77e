//! Writes a launch's capture: its inputs before it runs, and what it has changed afterwards.
//!
//! Memory is read once before the launch, a chunk at a time. Each chunk is searched for pointers to
//! more memory, hashed, and written unless it is zeros. Afterwards, the hashes say which chunks have changed.

use crate::Error;
use crate::manifest::*;
use crate::pointers::{Pointees, chunks};
use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use twox_hash::XxHash3_64;
use wavesmith_hsaco::{
    Binding, CodeObject, Field, KernelMetadata, SymbolKind, SymbolPlace, ValueKind,
};
use wavesmith_runtime::host::{Launch, Region, RegionKind};
use zip::{ZipWriter, write::SimpleFileOptions};

/// A ZIP member of 4 GiB would need an extension of the format that must be asked for in advance.
const MOST_MEMBER_BYTES: u64 = 1 << 30;
/// For a kernel that does not list its arguments.
const USUAL_ARGUMENT_BYTES: u32 = 4096;
/// What is kept of the runtime's own memory, from a pointer on: a signal, a queue or the like.
const RUNTIME_OBJECT_BYTES: u64 = 256;

struct Archive {
    zip: ZipWriter<BufWriter<File>>,
    checksums: BTreeMap<String, u32>,
    open: Option<(String, crc32fast::Hasher)>,
}

impl Archive {
    fn close_member(&mut self) {
        let open = self.open.take();
        (self.checksums).extend(open.map(|(name, hasher)| (name, hasher.finalize())));
    }

    fn open_member(&mut self, name: &str) -> io::Result<()> {
        self.close_member();
        self.open = Some((name.to_owned(), crc32fast::Hasher::new()));
        let options =
            SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        Ok(self.zip.start_file(name, options)?)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if let Some((_, hasher)) = &mut self.open {
            hasher.update(bytes);
        }
        self.zip.write_all(bytes)
    }

    fn add(&mut self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.open_member(name)?;
        self.write(bytes)
    }

    /// Writes the chunks of a block that `is_wanted`, neighbours to one member. Returns the members' offsets.
    fn add_memory(
        &mut self,
        launch: &Launch,
        (moment, index): (Moment, usize),
        addresses: Range<u64>,
        mut is_wanted: impl FnMut(u64, &[u8]) -> Result<bool, Error>,
    ) -> Result<Vec<u64>, Error> {
        let (mut offsets, mut written, mut bytes) = (Vec::new(), 0..0, Vec::new());
        for chunk in chunks(addresses.clone()) {
            read(launch, chunk.clone(), &mut bytes)?;
            if !is_wanted(chunk.start, &bytes)? {
                continue;
            }
            if written.end != chunk.start || chunk.end - written.start > MOST_MEMBER_BYTES {
                written.start = chunk.start;
                let offset = *offsets.push_mut(chunk.start - addresses.start);
                self.open_member(&member_name(moment, index, offset))?;
            }
            written.end = chunk.end;
            self.write(&bytes)?;
        }
        Ok(offsets)
    }
}

fn read(launch: &Launch, addresses: Range<u64>, bytes: &mut Vec<u8>) -> Result<(), Error> {
    bytes.resize((addresses.end - addresses.start) as usize, 0);
    match bytes.is_empty() || launch.memory.read(addresses.start, bytes) == Some(bytes.len()) {
        true => Ok(()),
        false => Err(Error::Unreadable(addresses.start)),
    }
}

/// The blocks that have been found so far.
struct Reach<'a> {
    launch: &'a Launch<'a>,
    blocks: Vec<Block>,
    starts: HashSet<u64>,
    bytes: u64,
}

impl Reach<'_> {
    fn add(
        &mut self,
        addresses: Range<u64>,
        kind: BlockKind,
        writable: bool,
        is_own: bool,
    ) -> Result<(), Error> {
        if addresses.is_empty() || !self.starts.insert(addresses.start) {
            return Ok(());
        }
        let bytes = addresses.end - addresses.start;
        self.bytes += bytes;
        self.blocks.push(Block {
            address: addresses.start,
            bytes,
            kind,
            writable,
            before: Vec::new(),
            after: is_own.then(Vec::new),
        });
        match self.bytes <= MOST_MEMORY_BYTES {
            true => Ok(()),
            false => Err(Error::TooLarge),
        }
    }

    fn add_region(&mut self, region: &Region) -> Result<(), Error> {
        let kind = match region.padded {
            true => BlockKind::Buffer,
            false => BlockKind::Registered,
        };
        self.add(region.start..region.end(), kind, region.writable, true)
    }

    /// The host goes on writing beside such an object, so it is neither searched nor compared.
    fn add_runtime_object(&mut self, address: u64, region: &Region) -> Result<(), Error> {
        let end = region.end().min(address + RUNTIME_OBJECT_BYTES);
        self.add(address..end, BlockKind::Buffer, true, false)
    }

    fn follow(&mut self, address: u64, (region, kind): &(Region, RegionKind)) -> Result<(), Error> {
        match kind {
            RegionKind::Runtime => self.add_runtime_object(address, region),
            _ => self.add_region(region),
        }
    }

    /// The code object's variables, and those of its constants that the host has written to.
    fn add_variables(&mut self, object: &CodeObject) -> Result<(), Error> {
        let base = self.launch.image.base();
        for section in &object.sections {
            if section.is_contents() && section.flags.writable && !section.flags.executable {
                let start = base + section.address;
                self.add(
                    start..start + section.size,
                    BlockKind::Variables,
                    true,
                    true,
                )?;
            }
        }
        let mut now = Vec::new();
        for symbol in &object.symbols {
            let (SymbolKind::Object, Binding::Global | Binding::Weak, SymbolPlace::Section(index)) =
                (symbol.kind, symbol.binding, symbol.place)
            else {
                continue;
            };
            let (section, start) = (&object.sections[index], base.wrapping_add(symbol.value));
            let rest = section
                .data
                .get(symbol.value.wrapping_sub(section.address) as usize..);
            if let Some(initial) = rest.and_then(|rest| rest.get(..symbol.size as usize))
                && section.is_contents()
                && !(section.flags.writable || section.flags.executable)
            {
                read(self.launch, start..start + symbol.size, &mut now)?;
                if now != initial {
                    self.add(
                        start..start + symbol.size,
                        BlockKind::Variables,
                        false,
                        true,
                    )?;
                }
            }
        }
        Ok(())
    }
}

/// The arguments, with zeros for those that lead to the host's services, which a replay does not have.
fn read_arguments(launch: &Launch, metadata: Option<&KernelMetadata>) -> Vec<u8> {
    let stated = metadata.map_or(0, |metadata| metadata.kernarg_size);
    let parameters = metadata.map_or(&[][..], |metadata| &metadata.arguments);
    let mut size = stated.max(launch.descriptor.kernarg_size());
    // Without a list, the size cannot be trusted: GCC's kernels read more than they state.
    if parameters.is_empty() && launch.descriptor.is_set(Field::KernargPtr) {
        size = size.max(USUAL_ARGUMENT_BYTES);
    }
    let address = launch.packet.kernarg_address;
    let there = launch
        .memory
        .find(address)
        .map_or(0, |it| it.end() - address);
    let mut bytes = vec![0; there.min(size.into()) as usize];
    launch.memory.read(address, &mut bytes);
    // Between the hidden ones lies what an earlier launch left there.
    let hidden = parameters.iter().filter(|it| it.kind.is_hidden());
    let first_hidden = hidden
        .map(|it| it.offset as usize)
        .min()
        .unwrap_or(usize::MAX);
    let mut kept = bytes.clone();
    kept[first_hidden.min(bytes.len())..].fill(0);
    for parameter in parameters {
        use ValueKind::*;
        let place = parameter.offset as usize..(parameter.offset + parameter.size) as usize;
        let is_service = matches!(
            parameter.kind,
            HiddenNone
                | HiddenPrintfBuffer
                | HiddenHostcallBuffer
                | HiddenDefaultQueue
                | HiddenCompletionAction
                | HiddenQueuePtr
        );
        if let Some(value) = bytes.get(place.clone()).filter(|_| !is_service) {
            kept[place].copy_from_slice(value);
        }
    }
    kept
}

/// A capture whose launch has yet to end.
pub struct Recording {
    archive: Archive,
    blocks: Vec<Block>,
    /// For each block, of each chunk.
    hashes: Vec<Vec<u64>>,
}

impl Recording {
    /// Writes the inputs of a launch that is about to run, on an engine that has this `gds`.
    pub fn begin(launch: &Launch, gds: &[u8], file: File) -> Result<Self, Error> {
        let object = CodeObject::parse(launch.image.file())?;
        let metadata = object.metadata()?;
        let metadata = metadata.kernel(launch.name);
        let arguments = read_arguments(launch, metadata);

        let (memory, base) = (launch.memory, launch.image.base());
        let regions = memory.regions().filter_map(|region| {
            let is_in_image = region.start.wrapping_sub(base) < object.image_size();
            let kind = memory.kind_at(region.start).filter(|_| !is_in_image)?;
            Some((region.start..region.end(), (region, kind)))
        });
        let regions = Pointees::new(regions);
        let mut reach = Reach {
            launch,
            blocks: Vec::new(),
            starts: HashSet::new(),
            bytes: 0,
        };
        let offsets_of = |kind| {
            let parameters = metadata.into_iter().flat_map(|it| &it.arguments).zip(1..);
            let parameters = parameters.filter(move |(parameter, _)| parameter.kind == kind);
            parameters.map(|(parameter, number)| (parameter.offset as usize, number))
        };
        for found in regions.in_arguments(&arguments) {
            // HIP keeps this one among the arguments of all its launches.
            match offsets_of(ValueKind::HiddenMultiGridSyncArg).any(|(at, _)| at == found.at) {
                true => reach.add_runtime_object(found.address, &found.pointee.0)?,
                false => reach.follow(found.address, found.pointee)?,
            }
        }
        for (offset, number) in offsets_of(ValueKind::GlobalBuffer) {
            if let Some(&pointer) = arguments.get(offset..).and_then(<[u8]>::first_chunk)
                && memory.kind_at(u64::from_le_bytes(pointer)) == Some(RegionKind::Process)
            {
                return Err(Error::Unregistered(number));
            }
        }
        reach.add_variables(&object)?;

        let mut archive = Archive {
            zip: ZipWriter::new(BufWriter::new(file)),
            checksums: BTreeMap::new(),
            open: None,
        };
        archive.add(CODE, object.bytes)?;
        archive.add(ARGUMENTS, &arguments)?;
        if gds.iter().any(|&byte| byte != 0) {
            archive.add(GDS, gds)?;
        }
        let mut hashes = Vec::new();
        while let Some(block) = reach.blocks.get(hashes.len()).cloned() {
            let (index, mut own) = (hashes.len(), Vec::new());
            let examine = |address, bytes: &[u8]| {
                own.push(XxHash3_64::oneshot(bytes));
                if is_zeros(bytes) {
                    return Ok(false);
                }
                if block.after.is_some() {
                    for found in regions.in_memory(address, bytes) {
                        reach.follow(found.address, found.pointee)?;
                    }
                }
                Ok(true)
            };
            let before =
                archive.add_memory(launch, (Moment::Before, index), block.addresses(), examine)?;
            reach.blocks[index].before = before;
            hashes.push(own);
        }
        Ok(Self {
            archive,
            blocks: reach.blocks,
            hashes,
        })
    }

    /// Writes the outputs of the launch with this number, or the `fault` that it ended in.
    pub fn finish(
        mut self,
        launch: &Launch,
        number: u64,
        fault: Option<String>,
    ) -> Result<(), Error> {
        for (index, (block, hashes)) in self.blocks.iter_mut().zip(&self.hashes).enumerate() {
            if fault.is_some() {
                block.after = None;
            } else if block.writable && block.after.is_some() {
                let mut hashes = hashes.iter();
                let has_changed =
                    |_, bytes: &[u8]| Ok(hashes.next() != Some(&XxHash3_64::oneshot(bytes)));
                let member = (Moment::After, index);
                block.after = Some(self.archive.add_memory(
                    launch,
                    member,
                    block.addresses(),
                    has_changed,
                )?);
            }
        }
        self.archive.close_member();
        let axes = usize::from(launch.grid.dimensions);
        let manifest = Manifest {
            kernel: launch.name.to_owned(),
            launch: number,
            target: launch.target.to_string(),
            grid: launch.grid.size[..axes].to_vec(),
            group: launch.grid.group[..axes].to_vec(),
            lds_bytes: launch.packet.group_segment_size,
            scratch_bytes: launch.packet.private_segment_size,
            cooperative: launch.is_cooperative,
            forgiving: launch.forgives,
            code_address: launch.image.base(),
            fault,
            memory: self.blocks,
            crc32: std::mem::take(&mut self.archive.checksums),
        };
        let text = serde_json::to_vec_pretty(&manifest).map_err(io::Error::from)?;
        self.archive.add(MANIFEST, &text)?;
        let mut zip = self.archive.zip;
        let comment = format!("{COMMENT_START}{VERSION} {}", crc32fast::hash(&text));
        zip.set_comment(comment).map_err(io::Error::from)?;
        Ok(zip.finish().map_err(io::Error::from)?.flush()?)
    }
}

fn is_zeros(bytes: &[u8]) -> bool {
    static ZEROS: [u8; 4096] = [0; _];
    (bytes.chunks(ZEROS.len())).all(|part| *part == ZEROS[..part.len()])
}
