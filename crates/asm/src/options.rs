use std::path::PathBuf;
use wavesmith_hsaco::Version;
use wavesmith_isa::Target;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Emit {
    /// A linked code object, ready to load.
    #[default]
    Hsaco,
    /// A relocatable object, for `ld.lld`.
    Object,
    /// The bare bytes of the code sections.
    Raw,
    /// Plain text in LLVM's syntax: the source with its macros and its kernel language expanded.
    Listing,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The source's name in messages. Included files are looked for beside it first.
    pub path: PathBuf,
    /// Needed only if the source names none.
    pub target: Option<Target>,
    pub include_directories: Vec<PathBuf>,
    /// Symbols to define first: a name and an expression each.
    pub defines: Vec<(String, String)>,
    pub emit: Emit,
    /// By default 4, or what the source declares or needs.
    pub version: Option<Version>,
    /// Adds a DWARF line table, unless the source has its own `.loc` directives.
    pub line_table: bool,
}

impl Options {
    pub fn for_target(target: Target) -> Self {
        Self {
            target: Some(target),
            ..Self::default()
        }
    }
}
