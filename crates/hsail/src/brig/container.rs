//! The file's header, its three sections, and the entries in them.

use crate::{Checked, Error, malformed, require, unsupported};
use std::cell::Cell;

pub const HEADER_BYTES: usize = 104;
pub const MAX_MODULE_BYTES: u64 = 1 << 30;

/// Entries may share data, so a small file could stand for any amount. It may use this many times
/// its size, and [`FREE_BYTES`] more.
const MAX_EXPANSION: usize = 64;
const FREE_BYTES: usize = 16 << 20;

pub fn is_brig(bytes: &[u8]) -> bool {
    bytes.starts_with(b"HSA BRIG")
}

/// The size of the module that starts with this header.
pub fn module_bytes(header: &[u8]) -> Result<usize, Error> {
    let size = || {
        require(is_brig(header), "it does not start with `HSA BRIG`")?;
        let header = Fields(header);
        let version = (header.u32(8)?, header.u32(12)?);
        if version != (1, 0) {
            let (major, minor) = version;
            return Err(unsupported(format!("it is BRIG {major}.{minor}, not 1.0")));
        }
        match header.u64(16)? {
            size if size > MAX_MODULE_BYTES => Err(unsupported(format!(
                "it has {size} bytes, and the limit is {MAX_MODULE_BYTES}"
            ))),
            size => Ok(size as usize),
        }
    };
    size().map_err(|fault| fault.at("the header"))
}

/// Little-endian numbers at offsets.
#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a [u8]);

impl Fields<'_> {
    fn array<const N: usize>(self, at: usize) -> Checked<[u8; N]> {
        let bytes = self.0.get(at..).and_then(<[u8]>::first_chunk);
        bytes.copied().ok_or_else(|| malformed("it is cut short"))
    }

    pub fn u8(self, at: usize) -> Checked<u8> {
        self.array(at).map(u8::from_le_bytes)
    }

    pub fn u16(self, at: usize) -> Checked<u16> {
        self.array(at).map(u16::from_le_bytes)
    }

    pub fn u32(self, at: usize) -> Checked<u32> {
        self.array(at).map(u32::from_le_bytes)
    }

    pub fn u64(self, at: usize) -> Checked<u64> {
        self.array(at).map(u64::from_le_bytes)
    }

    /// An alignment, in bytes.
    pub fn alignment(self, at: usize) -> Checked<u64> {
        match self.u8(at)? {
            code @ 0..=9 => Ok(1 << code.saturating_sub(1)),
            code => Err(malformed(format!("{code} is no alignment"))),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Section<'a> {
    name: &'static str,
    pub bytes: &'a [u8],
    /// Where its header ends.
    pub first: u32,
}

impl<'a> Section<'a> {
    fn rest(self, offset: u32) -> Checked<&'a [u8]> {
        let is_inside = offset >= self.first && offset.is_multiple_of(4);
        let rest = self.bytes.get(offset as usize..);
        rest.filter(|rest| is_inside && rest.len() >= 4)
            .ok_or_else(|| malformed(format!("no entry starts at {}+{offset:#x}", self.name)))
    }

    fn overrun(self, offset: u32) -> crate::Fault {
        malformed(format!("the size at {}+{offset:#x} is wrong", self.name))
    }

    /// The kind and the bytes of an entry of the code or the operand section.
    pub fn entry(self, offset: u32) -> Checked<(u16, Fields<'a>)> {
        let rest = Fields(self.rest(offset)?);
        let size = usize::from(rest.u16(0)?);
        let bytes = (rest.0.get(..size)).filter(|_| size > 0 && size.is_multiple_of(4));
        let bytes = bytes.ok_or_else(|| self.overrun(offset))?;
        Ok((rest.u16(2)?, Fields(bytes)))
    }
}

pub struct Container<'a> {
    data: Section<'a>,
    pub code: Section<'a>,
    pub operands: Section<'a>,
    /// How many more bytes may be taken out.
    allowance: Cell<usize>,
}

impl<'a> Container<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self, Error> {
        let size = module_bytes(bytes)?;
        let cut_short = || {
            let cause = format!("it counts {size} bytes, and there are {}", bytes.len());
            malformed(cause).at("the header")
        };
        let file = Fields(bytes.get(..size).ok_or_else(cut_short)?);
        let section = |index: usize, name: &'static str| {
            let read = || {
                require(file.u32(92)? >= 3, "the header does not count it")?;
                let slot = (file.u64(96)? as usize).saturating_add(8 * index);
                let rest = file.0.get(file.u64(slot)? as usize..).unwrap_or_default();
                let bytes = rest.get(..Fields(rest).u64(0)? as usize);
                let bytes = bytes.ok_or_else(|| malformed("it ends after the module"))?;
                let first = Fields(bytes).u32(8)?;
                let own_name = bytes.get(16..first as usize).unwrap_or_default();
                require(own_name.starts_with(name.as_bytes()), "its header is wrong")?;
                Ok(Section { name, bytes, first })
            };
            read().map_err(|fault: crate::Fault| fault.at(format!("section {name}")))
        };
        Ok(Self {
            data: section(0, "hsa_data")?,
            code: section(1, "hsa_code")?,
            operands: section(2, "hsa_operand")?,
            allowance: Cell::new(size * MAX_EXPANSION + FREE_BYTES),
        })
    }

    pub fn spend(&self, bytes: usize) -> Checked {
        let too_much = || {
            unsupported(format!(
                "shared data makes the module more than {MAX_EXPANSION} times its size"
            ))
        };
        let left = self.allowance.get().checked_sub(bytes);
        self.allowance.set(left.ok_or_else(too_much)?);
        Ok(())
    }

    pub fn data(&self, offset: u32) -> Checked<&'a [u8]> {
        let rest = self.data.rest(offset)?;
        let bytes = rest[4..].get(..Fields(rest).u32(0)? as usize);
        let bytes = bytes.ok_or_else(|| self.data.overrun(offset))?;
        self.spend(bytes.len()).map(|()| bytes)
    }

    /// A list of offsets, of which 0 is the empty one.
    pub fn list(&self, offset: u32) -> Checked<Vec<u32>> {
        let bytes = if offset == 0 { &[] } else { self.data(offset)? };
        let (items, rest) = bytes.as_chunks();
        require(rest.is_empty(), "a list ends inside an element")?;
        Ok(items.iter().copied().map(u32::from_le_bytes).collect())
    }

    /// An identifier that starts with one of `sigils`. Arguments that are only declared may have none.
    pub fn name(&self, offset: u32, sigils: &[u8]) -> Checked<String> {
        let bytes = if offset == 0 { &[] } else { self.data(offset)? };
        let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.$".contains(byte);
        let is_valid = match bytes {
            [] => sigils.contains(&b'%'),
            [sigil, rest @ ..] => sigils.contains(sigil) && rest.iter().all(is_letter),
        };
        let name = String::from_utf8_lossy(bytes);
        match is_valid {
            true => Ok(name.into_owned()),
            false => Err(malformed(format!("{name:.80?} is no name for it"))),
        }
    }
}
