//! Kernels and random programs for the tests of every device.

mod dialect;
mod expansions;
mod generator;
mod kernel;

pub use dialect::Dialect;
pub use expansions::{DOUBLE_QUOTIENT, DOUBLE_ROOT, SINGLE_QUOTIENT, SINGLE_ROOT};
pub use generator::{DATA_DWORDS, Generator, STATE_DWORDS};
pub use kernel::{LDS_BYTES, SCRATCH_BYTES, assemble, assemble_with_scratch, bind};

/// Those that random programs take in turn.
pub const TARGETS: [&str; 5] = ["gfx600", "gfx700", "gfx803", "gfx900", "gfx906"];
pub const LATER_TARGETS: [&str; 9] = [
    "gfx90a",
    "gfx942",
    "gfx950",
    "gfx1010",
    "gfx1030",
    "gfx1030:wave64",
    "gfx1100",
    "gfx1100:wave64",
    "gfx1201",
];

/// Drops the lines that the difference does not need, except those that make loops end.
pub fn shrink(body: &str, difference: impl Fn(&str) -> Option<String>) -> String {
    let mut lines: Vec<_> = body.lines().collect();
    let is_kept = |line: &str| {
        let words = [
            "top", "end", "s80", "s81", "s82", "s78", "s79", "v30", "v31", "v32", "m0", "gpr_idx",
            "pc_b64", "s53",
        ];
        words.iter().any(|word| line.contains(word)) && !line.contains("offset")
    };
    for span in [128, 32, 8, 1] {
        for start in (0..lines.len()).step_by(span).rev() {
            let dropped = start..start + span;
            let rest = (lines.iter().enumerate())
                .filter(|(index, line)| !dropped.contains(index) || is_kept(line));
            let rest: Vec<_> = rest.map(|(_, &line)| line).collect();
            if rest.len() < lines.len() && difference(&rest.join("\n")).is_some() {
                lines = rest;
            }
        }
    }
    let body = lines.join("\n");
    format!("{body}\n{}", difference(&body).unwrap_or_default())
}
