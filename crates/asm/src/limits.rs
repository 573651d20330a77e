//! What a source may ask of the assembler. Each limit is far above what real kernels need.

/// Bytes of one source, included or binary file.
pub const FILE_BYTES: u64 = 2 << 30;
/// Levels of macro calls, repetitions and included files.
pub const NESTING: usize = 200;
/// Levels of parentheses and prefix operators.
pub const EXPRESSION_NESTING: u32 = 200;
/// The product of the counts of nested `.rept` blocks.
pub const REPETITIONS: u64 = 1 << 24;
/// Bytes of text that one macro call or pass of a loop expands to.
pub const CALL_BYTES: u64 = 16 << 20;
/// Bytes of text that macros and repetitions expand to.
pub const EXPANSION_BYTES: u64 = 128 << 20;
/// What each of the first [`PAYING_INSTRUCTIONS`] adds to [`EXPANSION_BYTES`].
pub const BYTES_PER_INSTRUCTION: u64 = 256;
pub const PAYING_INSTRUCTIONS: u64 = 5_000_000;
/// Bytes of output, symbols and pending expressions.
pub const MEMORY_BYTES: u64 = 160 << 20;
/// What each byte of the input files adds to [`CALL_BYTES`], [`EXPANSION_BYTES`] and [`MEMORY_BYTES`].
pub const BYTES_PER_INPUT_BYTE: u64 = 32;
/// Bytes of one section.
pub const SECTION_BYTES: u64 = 2 << 30;
/// The largest alignment.
pub const ALIGNMENT: u64 = 1 << 20;
/// The highest number in `.file` and `.loc`.
pub const FILE_NUMBER: i64 = 65_535;
/// Errors that are listed before the assembler gives up, and warnings before it omits the rest.
pub const MESSAGES: usize = 1000;
/// Times that a source is assembled, for the no-ops after RDNA1's branches.
pub const PASSES: u32 = 32;
