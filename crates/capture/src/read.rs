//! Reads a capture, and checks every byte of it against its checksums.

use crate::manifest::*;
use crate::{Error, damaged};
use std::collections::HashMap;
use std::{io::Cursor, ops::Range, path::Path, sync::Arc};
use wavesmith_isa::Target;
use zip::ZipArchive;

/// No process has an address past this.
const ADDRESS_LIMIT: u64 = 1 << 57;

/// A capture that has been checked. Clones share it.
#[derive(Clone)]
pub struct Capture(Arc<Checked>);

struct Checked {
    file: Box<dyn AsRef<[u8]> + Send + Sync>,
    manifest: Manifest,
    target: Target,
    /// Where each lies in the file.
    members: HashMap<String, Range<usize>>,
}

type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

/// Where a member lies in the file.
fn locate(
    archive: &mut Archive,
    file: &[u8],
    name: &str,
    crc32: u32,
) -> Result<Range<usize>, Error> {
    let index = archive.index_for_name(name);
    let index = index.ok_or_else(|| damaged(format!("it lacks `{name}`")))?;
    let member = archive.by_index_raw(index);
    let member = member.map_err(|error| damaged(format!("`{name}`: {error}")))?;
    let start = member.data_start().unwrap_or_default() as usize;
    let place = start..start.saturating_add(member.compressed_size() as usize);
    match file.get(place.clone()).map(crc32fast::hash) == Some(crc32) {
        true => Ok(place),
        false => Err(damaged(format!("`{name}` does not have its checksum"))),
    }
}

impl Capture {
    /// Whether a file starts as a capture does, or is named as one, and so may be a damaged one.
    pub fn is_one(path: &Path, file: &[u8]) -> bool {
        file.starts_with(b"PK\x03\x04") || path.extension().is_some_and(|it| it == EXTENSION)
    }

    pub fn open(file: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self, Error> {
        let bytes = file.as_ref();
        let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(|error| {
            damaged(format!(
                "the list of members at its end cannot be read ({error})"
            ))
        })?;
        let comment = str::from_utf8(archive.comment()).unwrap_or_default();
        let mut numbers = (comment
            .strip_prefix(COMMENT_START)
            .unwrap_or_default()
            .split(' '))
        .map(|number| number.parse::<u32>().ok());
        let crc32 = match (numbers.next().flatten(), numbers.next().flatten()) {
            (Some(version), _) if version > VERSION => return Err(Error::TooNew(version)),
            (Some(1..), Some(crc32)) => crc32,
            _ => return Err(damaged("it is a ZIP archive without a capture's comment")),
        };
        let text = &bytes[locate(&mut archive, bytes, MANIFEST, crc32)?];
        let manifest: Manifest = serde_json::from_slice(text)
            .map_err(|error| damaged(format!("`{MANIFEST}`: {error}")))?;
        let (mut members, mut unclaimed) = (HashMap::new(), bytes.len());
        for (name, &crc32) in &manifest.crc32 {
            let place = locate(&mut archive, bytes, name, crc32)?;
            // Members that share bytes would let a small file cost any amount of work.
            unclaimed = (unclaimed.checked_sub(place.len()))
                .ok_or_else(|| damaged("its members overlap"))?;
            members.insert(name.clone(), place);
        }
        let checked = Checked {
            target: manifest.target.parse().map_err(damaged)?,
            file: Box::new(file),
            manifest,
            members,
        };
        checked.check_members()?;
        Ok(Self(Arc::new(checked)))
    }

    pub fn manifest(&self) -> &Manifest {
        &self.0.manifest
    }

    /// That of the agent that ran it.
    pub fn target(&self) -> Target {
        self.0.target
    }

    pub fn code_object(&self) -> &[u8] {
        self.member(CODE)
    }

    /// One that is left out is empty.
    pub(crate) fn member(&self, name: &str) -> &[u8] {
        let place = self.0.members.get(name).cloned().unwrap_or_default();
        &(*self.0.file).as_ref()[place]
    }

    /// Copies what a block's members have of the bytes from `offset` on. Says whether they had any.
    pub(crate) fn overlay(&self, moment: Moment, index: usize, offset: u64, to: &mut [u8]) -> bool {
        let offsets = offsets(&self.0.manifest.memory[index], moment);
        let end = offset + to.len() as u64;
        let first = offsets
            .partition_point(|&start| start <= offset)
            .saturating_sub(1);
        let mut has_any = false;
        for &start in offsets[first..].iter().take_while(|&&start| start < end) {
            let bytes = self.member(&member_name(moment, index, start));
            let (from, until) = (start.max(offset), end.min(start + bytes.len() as u64));
            if from < until {
                to[(from - offset) as usize..(until - offset) as usize]
                    .copy_from_slice(&bytes[(from - start) as usize..(until - start) as usize]);
                has_any = true;
            }
        }
        has_any
    }
}

fn offsets(block: &Block, moment: Moment) -> &[u64] {
    match moment {
        Moment::Before => &block.before,
        Moment::After => block.after.as_deref().unwrap_or_default(),
    }
}

impl Checked {
    fn check_members(&self) -> Result<(), Error> {
        let size = |name: &str| match self.members.get(name) {
            Some(place) => Ok(place.len() as u64),
            None => Err(damaged(format!("it lacks `{name}`"))),
        };
        size(CODE).and(size(ARGUMENTS))?;
        if self.manifest.memory_bytes() > MOST_MEMORY_BYTES {
            return Err(Error::TooLarge);
        }
        let starts = self.manifest.memory.iter().map(|block| block.address);
        if (starts.chain([self.manifest.code_address]))
            .any(|start| !(1..ADDRESS_LIMIT).contains(&start))
        {
            return Err(damaged("it has memory at an address that no process has"));
        }
        for (index, block) in self.manifest.memory.iter().enumerate() {
            for moment in [Moment::Before, Moment::After] {
                let mut end = 0;
                for &offset in offsets(block, moment) {
                    let name = member_name(moment, index, offset);
                    let previous = std::mem::replace(&mut end, offset.saturating_add(size(&name)?));
                    if offset < previous || end > block.bytes {
                        return Err(damaged(format!("`{name}` does not fit its memory")));
                    }
                }
            }
        }
        Ok(())
    }
}
