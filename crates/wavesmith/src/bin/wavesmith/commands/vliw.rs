//! What `analyze` and `info` print for the VLIW chips.

use crate::input::Built;
use anyhow::{Context, Result, ensure};
use std::io::{self, Write};
use wavesmith::inspect::analyze::VliwReport;

/// The second build, if there is one, is what the first is compared against.
pub fn report(builds: &[&Built<impl AsRef<[u8]>>], json: bool) -> Result<()> {
    let mut reports = Vec::new();
    for built in builds {
        let name = &built.name;
        ensure!(
            built.is_vliw(),
            "{name} is for {}, which is not a VLIW chip as the other is",
            built.target
        );
        let mut report = VliwReport::of(built.bytes.as_ref()).with_context(|| name.clone())?;
        if let Some(kernel) = &built.kernel {
            report.kernels.retain(|own| own.name == *kernel);
        }
        reports.push(report);
    }
    let mut out = io::BufWriter::new(io::stdout().lock());
    if json {
        let mut all = reports[0].to_json();
        if let Some(other) = reports.get(1) {
            all["against"] = other.to_json();
        }
        writeln!(out, "{all}")?;
    } else {
        (reports.iter()).try_for_each(|report| report.write_text(&mut out))?;
    }
    Ok(out.flush()?)
}
