//! Clang's offload bundles, plain and compressed, and the fat binaries of HIP programs, which are
//! bundles one after another.

use crate::elf::STT_AMDGPU_HSA_KERNEL;
use crate::metadata::Value;
use crate::{Document, Error, is_elf};
use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZFlush, MZStatus};
use object::LittleEndian as Le;
use object::elf::{EM_AMDGPU, FileHeader64, SHT_DYNSYM, SHT_SYMTAB, STT_OBJECT};
use object::read::elf::{FileHeader, SectionHeader};
use ruzstd::decoding::StreamingDecoder;
use std::borrow::Cow;
use std::io::Read;

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";

/// The most that one compressed bundle may unpack to.
pub const MAX_UNPACKED_BYTES: u64 = 4 << 30;
/// Past [`SMALL_BUNDLE_BYTES`], the most that unpacking may multiply a bundle's size by.
pub const MAX_COMPRESSION_RATIO: u64 = 1000;
pub const SMALL_BUNDLE_BYTES: u64 = 64 << 20;

/// One member of a bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    /// The offload kind, the triple and the target: `hipv4-amdgcn-amd-amdhsa--gfx900:xnack-`.
    pub id: &'a str,
    pub data: &'a [u8],
}

impl<'a> Entry<'a> {
    /// The target's name, unless this is the host's entry.
    pub fn target(&self) -> Option<&'a str> {
        let (_, target) = self.id.split_once("amdgcn-amd-amdhsa-")?;
        Some(
            target
                .strip_prefix("unknown")
                .unwrap_or(target)
                .trim_start_matches('-'),
        )
    }

    /// The names of its kernels. It reads only the symbols, so a library of a gigabyte is searched
    /// in milliseconds.
    pub fn kernel_names(&self) -> Vec<&'a str> {
        let names_in = |table| -> object::Result<Vec<_>> {
            let sections = FileHeader64::<Le>::parse(self.data)?.sections(Le, self.data)?;
            let symbols = sections.symbols(Le, self.data, table)?;
            let names = symbols.iter().filter_map(|symbol| {
                let name = || str::from_utf8(symbols.symbol_name(Le, symbol).ok()?).ok();
                match symbol.st_type() {
                    STT_AMDGPU_HSA_KERNEL => name(),
                    STT_OBJECT => name()?.strip_suffix(".kd"),
                    _ => None,
                }
            });
            Ok(names.collect())
        };
        // The static table has all symbols, but may have been stripped.
        let mut tables = [SHT_SYMTAB, SHT_DYNSYM].into_iter().flat_map(names_in);
        tables.find(|names| !names.is_empty()).unwrap_or_default()
    }
}

pub struct Bundle<'a> {
    /// Borrowed unless it had to be unpacked.
    bytes: Cow<'a, [u8]>,
    /// As the file has it.
    pub stored: &'a [u8],
}

impl Bundle<'_> {
    pub fn is_compressed(&self) -> bool {
        matches!(self.bytes, Cow::Owned(_))
    }

    pub fn entries(&self) -> Result<Vec<Entry<'_>>, Error> {
        Ok(read_entries(&self.bytes)?.0)
    }
}

/// The bundles of a file, each unpacked when its turn comes. It ends after an error.
pub struct Bundles<'a> {
    rest: &'a [u8],
    /// Says where the code is, if it was moved out of the file.
    kpack_marker: Option<&'a [u8]>,
}

impl<'a> Bundles<'a> {
    /// `None` unless the file is a bundle, or a host program or library with a fat binary.
    pub fn find(file: &'a [u8]) -> Option<Self> {
        if file.starts_with(MAGIC) || file.starts_with(COMPRESSED_MAGIC) {
            return Some(Self {
                rest: file,
                kpack_marker: None,
            });
        }
        let header = FileHeader64::<Le>::parse(file).ok();
        let header = header.filter(|h| is_elf(file) && h.e_machine(Le) != EM_AMDGPU)?;
        let sections = header.sections(Le, file).ok()?;
        let data_of = |name| sections.section_by_name(Le, name)?.1.data(Le, file).ok();
        let kpack_marker = data_of(b".rocm_kpack_ref");
        let rest = match kpack_marker {
            Some(_) => &[],
            None => data_of(b".hip_fatbin")?,
        };
        Some(Self { rest, kpack_marker })
    }

    fn read(&mut self, bytes: &'a [u8]) -> Result<Bundle<'a>, Error> {
        let (bundle, size) = if bytes.starts_with(COMPRESSED_MAGIC) {
            let (unpacked, size) = unpack(bytes)?;
            (Cow::Owned(unpacked), size)
        } else {
            let (_, size) = read_entries(bytes)?;
            (Cow::Borrowed(&bytes[..size]), size)
        };
        self.rest = &bytes[size..];
        Ok(Bundle {
            bytes: bundle,
            stored: &bytes[..size],
        })
    }
}

impl<'a> Iterator for Bundles<'a> {
    type Item = Result<Bundle<'a>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(marker) = self.kpack_marker.take() {
            return Some(Err(Error::InKpack(describe_kpack(marker))));
        }
        let rest = std::mem::take(&mut self.rest);
        let start = rest.iter().position(|&padding| padding != 0)?;
        Some(self.read(&rest[start..]))
    }
}

/// ROCm can move a library's code objects into one archive for each target. It leaves a MessagePack
/// map behind, with the archives' paths and the name under which they hold this library's code.
fn describe_kpack(marker: &[u8]) -> String {
    let marker = Document::from_message_pack(marker).map_or(Value::Nil, |document| document.0);
    let paths = marker["kpack_search_paths"]
        .as_array()
        .into_iter()
        .flatten();
    let paths: Vec<_> = paths.filter_map(Value::as_str).collect();
    match (marker["kernel_name"].as_str(), paths.join(" or ")) {
        (Some(name), paths) if !paths.is_empty() => {
            format!("it is `{name}` in {paths}, counted from this file's folder")
        }
        _ => "its `.rocm_kpack_ref` section does not say which".into(),
    }
}

fn damaged(cause: impl ToString) -> Error {
    Error::DamagedBundle(cause.to_string())
}

fn take<'a>(bytes: &mut &'a [u8], count: u64) -> Result<&'a [u8], Error> {
    let taken = usize::try_from(count)
        .ok()
        .and_then(|count| bytes.split_off(..count));
    taken.ok_or_else(|| damaged("it claims more bytes than the file has"))
}

fn number(bytes: &mut &[u8], width: u64) -> Result<u64, Error> {
    let digits = take(bytes, width)?.iter().rev();
    Ok(digits.fold(0, |number, &byte| number << 8 | u64::from(byte)))
}

/// The entries of the plain bundle at the start of `bundle`, and its size.
fn read_entries(bundle: &[u8]) -> Result<(Vec<Entry<'_>>, usize), Error> {
    let mut header = bundle
        .strip_prefix(MAGIC)
        .ok_or_else(|| damaged("its header is missing"))?;
    let (mut entries, mut end, mut total) = (Vec::new(), 0, 0);
    for _ in 0..number(&mut header, 8)? {
        let (offset, size, id_size) = (
            number(&mut header, 8)?,
            number(&mut header, 8)?,
            number(&mut header, 8)?,
        );
        let id = str::from_utf8(take(&mut header, id_size)?).map_err(damaged)?;
        let mut rest = bundle;
        take(&mut rest, offset)?;
        entries.push(Entry {
            id,
            data: take(&mut rest, size)?,
        });
        end = end.max(bundle.len() - rest.len());
        total += size;
        if id.is_empty() || total > end as u64 {
            return Err(damaged("an entry has no name, or overlaps another"));
        }
    }
    Ok((entries, end.max(bundle.len() - header.len())))
}

/// The plain bundle inside the compressed one at the start of `bundle`, and the latter's size.
fn unpack(bundle: &[u8]) -> Result<(Vec<u8>, usize), Error> {
    let mut rest = &bundle[COMPRESSED_MAGIC.len()..];
    let (version, method) = (number(&mut rest, 2)?, number(&mut rest, 2)?);
    let (packed_size, size) = match version {
        // This version does not store its packed size, so only unpacking finds its end.
        1 => (bundle.len() as u64, number(&mut rest, 4)?),
        2 => (number(&mut rest, 4)?, number(&mut rest, 4)?),
        3 => (number(&mut rest, 8)?, number(&mut rest, 8)?),
        _ => {
            return Err(damaged(format!(
                "its compressed format has version {version}"
            )));
        }
    };
    let _hash = number(&mut rest, 8)?;
    let header_size = (bundle.len() - rest.len()) as u64;
    let mut packed = take(&mut rest, packed_size.wrapping_sub(header_size))?;
    let limit = (packed_size * MAX_COMPRESSION_RATIO).clamp(SMALL_BUNDLE_BYTES, MAX_UNPACKED_BYTES);
    if size > limit {
        return Err(Error::TooLarge {
            what: "the unpacked offload bundle",
            size,
            limit,
        });
    }
    let unpacked = match method {
        0 => unpack_zlib(&mut packed, size)?,
        1 => unpack_zstd(&mut packed, size)?,
        _ => return Err(damaged(format!("its compression method is {method}"))),
    };
    if unpacked.len() as u64 != size {
        return Err(damaged("it does not unpack to the size that it claims"));
    }
    let following = if version == 1 { packed.len() } else { 0 };
    Ok((unpacked, packed_size as usize - following))
}

/// Leaves `packed` at the end of the stream, which should hold `size` bytes.
fn unpack_zlib(packed: &mut &[u8], size: u64) -> Result<Vec<u8>, Error> {
    let mut unpacked = vec![0; size as usize];
    let mut state = InflateState::new_boxed(DataFormat::Zlib);
    let result = inflate(&mut state, packed, &mut unpacked, MZFlush::Finish);
    if result.status != Ok(MZStatus::StreamEnd) {
        return Err(damaged(
            "its zlib stream is broken, or longer than it claims",
        ));
    }
    *packed = &packed[result.bytes_consumed..];
    unpacked.truncate(result.bytes_written);
    Ok(unpacked)
}

/// The same for a zstd frame.
fn unpack_zstd(packed: &mut &[u8], size: u64) -> Result<Vec<u8>, Error> {
    // Clang asks for long-distance matching, whose window is 128 MiB.
    let window = size.max(128 << 20);
    let decoder = StreamingDecoder::new_with_max_window_size(packed, window).map_err(damaged)?;
    let mut unpacked = Vec::new();
    (decoder.take(size + 1).read_to_end(&mut unpacked)).map_err(damaged)?;
    Ok(unpacked)
}

/// The targets that a host program or library has GPU code for, as HIP or as LLVM's OpenMP embeds it.
/// HIP has a bundle for each source file, all for the same targets, so the first speaks for all.
pub fn embedded_targets(file: &[u8]) -> Vec<String> {
    if let Some(Ok(bundle)) = Bundles::find(file).and_then(|mut bundles| bundles.next()) {
        let entries = bundle.entries().unwrap_or_default();
        let targets = entries.iter().filter_map(Entry::target);
        return targets.map(str::to_owned).collect();
    }
    let images = || {
        let sections = FileHeader64::<Le>::parse(file)
            .ok()?
            .sections(Le, file)
            .ok()?;
        let (_, section) = sections.section_by_name(Le, b".llvm.offloading")?;
        section.data(Le, file).ok()
    };
    let images = images().unwrap_or_default();
    // Each image is a code object, which starts at a multiple of eight bytes.
    let starts = (0..images.len()).step_by(8).map(|start| &images[start..]);
    (starts.filter(|rest| is_elf(rest)))
        .filter_map(|image| Some(crate::CodeObject::parse(image).ok()?.target.to_string()))
        .collect()
}

/// A plain bundle of one code object, as a HIP program carries it.
pub fn for_hip(target: wavesmith_isa::Target, code_object: &[u8]) -> Vec<u8> {
    let host = format!("host-{}-unknown-linux-gnu-", std::env::consts::ARCH);
    let device = format!("hipv4-amdgcn-amd-amdhsa--{target}");
    write(&[(&host, &[][..]), (&device, code_object)].map(|(id, data)| Entry { id, data }))
}

/// HIP wants a bundle, and each code object in it, to start at a multiple of this.
pub const ALIGNMENT: usize = 4096;

/// A plain bundle.
pub fn write(entries: &[Entry]) -> Vec<u8> {
    let mut bundle = [MAGIC, &(entries.len() as u64).to_le_bytes()].concat();
    let headers = entries
        .iter()
        .map(|entry| 3 * size_of::<u64>() + entry.id.len());
    let mut end = bundle.len() + headers.sum::<usize>();
    for Entry { id, data } in entries {
        let offset = end.next_multiple_of(ALIGNMENT);
        end = offset + data.len();
        let numbers = [offset, data.len(), id.len()];
        bundle.extend(numbers.iter().flat_map(|&it| (it as u64).to_le_bytes()));
        bundle.extend(id.bytes());
    }
    for entry in entries {
        bundle.resize(bundle.len().next_multiple_of(ALIGNMENT), 0);
        bundle.extend(entry.data);
    }
    bundle
}
