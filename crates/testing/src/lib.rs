//! Kernels and random programs for the tests of every device.

mod generator;
mod kernel;

pub use generator::{DATA_DWORDS, Generator, STATE_DWORDS};
pub use kernel::{LDS_BYTES, SCRATCH_BYTES, assemble, bind};

/// Those that random programs take in turn.
pub const TARGETS: [&str; 5] = ["gfx600", "gfx700", "gfx803", "gfx900", "gfx906"];

/// Drops the lines that the difference does not need, except those that make loops end.
pub fn shrink(body: &str, difference: impl Fn(&str) -> Option<String>) -> String {
    let mut lines: Vec<_> = body.lines().collect();
    for index in (0..lines.len()).rev() {
        if [
            "top", "end", "s80", "s81", "s82", "v30", "v31", "m0", "gpr_idx",
        ]
        .iter()
        .any(|word| lines[index].contains(word))
            && !lines[index].contains("offset")
        {
            continue;
        }
        let line = lines.remove(index);
        if difference(&lines.join("\n")).is_none() {
            lines.insert(index, line);
        }
    }
    let body = lines.join("\n");
    format!("{body}\n{}", difference(&body).unwrap_or_default())
}
