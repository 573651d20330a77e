//! Finds the inlined calls that an instruction came from, in a linked object's DWARF.

use crate::{CodeObject, SourceLine, names};
use gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};

/// A function, and the line of it that an instruction belongs to or was called from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub function: String,
    /// With the whole path of its file.
    pub source: SourceLine,
}

impl std::fmt::Display for Frame {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.function, self.source)
    }
}

/// Reading the debug information is slow, so one of these should serve many addresses.
pub struct Calls<'a>(Option<addr2line::Context<EndianSlice<'a, LittleEndian>>>);

impl<'a> CodeObject<'a> {
    pub fn calls(&self) -> Calls<'a> {
        let section = |id: SectionId| {
            let bytes = self.section(id.name()).map_or(&[][..], |it| it.data);
            Ok::<_, gimli::Error>(EndianSlice::new(bytes, LittleEndian))
        };
        Calls(
            Dwarf::load(section)
                .and_then(addr2line::Context::from_dwarf)
                .ok(),
        )
    }
}

impl Calls<'_> {
    /// The instruction's own function, then each one that it was inlined into. Empty if unknown.
    ///
    /// An optimiser gives no line to an instruction that it has made of several. That gets the stack
    /// of the next one that has a line.
    pub fn stack(&self, address: u64) -> Vec<Frame> {
        const NEAR_BYTES: u64 = 256;
        let frames = self.0.as_ref().and_then(|context| {
            let rows = context.find_location_range(address, address.saturating_add(NEAR_BYTES));
            let (start, ..) = rows.ok()?.find(|(.., location)| location.line.is_some())?;
            context
                .find_frames(start.max(address))
                .skip_all_loads()
                .ok()
        });
        let Some(mut frames) = frames else {
            return Vec::new();
        };
        let describe = |frame: addr2line::Frame<_>| {
            let (function, location) = (frame.function?, frame.location?);
            Some(Frame {
                function: names::without_parameters(&function.raw_name().ok()?).into_owned(),
                source: SourceLine {
                    file: location.file?.to_owned(),
                    line: location.line?.into(),
                },
            })
        };
        let all = std::iter::from_fn(|| frames.next().ok().flatten());
        all.filter_map(describe).collect()
    }
}
