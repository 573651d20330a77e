//! Shows translated code to profilers and to people.

use super::linker::Placed;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use wavesmith_ir::Block;

const VARIABLE: &str = "WAVESMITH_PROFILE";

fn name_for_perf(name: &str, address: u64, bytes: u64) -> io::Result<()> {
    let map = format!("/tmp/perf-{}.map", std::process::id());
    let mut map = File::options().create(true).append(true).open(map)?;
    writeln!(map, "{address:x} {bytes:x} {name}")
}

pub(super) fn record_stubs(address: u64, bytes: u64) {
    if std::env::var_os(VARIABLE).is_some()
        && let Err(error) = name_for_perf("wavesmith-stubs", address, bytes)
    {
        eprintln!("wavesmith: cannot record the stubs for {VARIABLE}: {error}");
    }
}

/// With `WAVESMITH_PROFILE=DIR`, names a block in the map that `perf` reads, and puts its IR and
/// its x86 code into that folder.
pub(super) fn record(kernel: &str, image_base: u64, block: &Block, form: &str, placed: &Placed) {
    let Some(folder) = std::env::var_os(VARIABLE) else {
        return;
    };
    let kernel = kernel.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let name = format!("{kernel:.128}+{:x}-{form}", block.entry.pc - image_base);
    let write = |folder: &Path| -> io::Result<()> {
        // A block may have several versions.
        let names = (1..).map(|version| format!("{name}-{version}"));
        let is_new = |name: &String| !folder.join(format!("{name}.ir")).exists();
        let name = { names }.find(is_new).expect("there are numbers enough");
        name_for_perf(&name, placed.address, placed.bytes.len() as u64)?;
        fs::create_dir_all(folder)?;
        fs::write(folder.join(format!("{name}.ir")), block.to_string())?;
        fs::write(folder.join(format!("{name}.x86")), &placed.bytes)
    };
    if let Err(error) = write(folder.as_ref()) {
        eprintln!("wavesmith: cannot record {name} for {VARIABLE}: {error}");
    }
}
