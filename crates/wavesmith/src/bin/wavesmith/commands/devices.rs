use anyhow::Result;
use std::io::{self, Write};
use wavesmith::{
    DeviceKind, DeviceOptions, Target,
    isa::{PROCESSORS, VLIW_PROCESSORS},
};

/// List the devices that can run kernels, with their limits
#[derive(clap::Args)]
pub struct Args {
    /// The target whose limits to show
    #[arg(long, default_value = wavesmith_devices::DEFAULT_TARGET)]
    target: Target,
}

pub fn run(args: Args) -> Result<()> {
    let mut out = io::stdout().lock();
    for kind in DeviceKind::ALL {
        let agent = DeviceOptions {
            kind,
            threads: None,
        }
        .open(args.target);
        writeln!(out, "{kind}")?;
        let info = match &agent {
            Ok(agent) => agent.info(),
            Err(error) => {
                writeln!(out, "  {error}\n")?;
                continue;
            }
        };
        for (label, value) in [
            ("name", info.name.clone()),
            ("target", info.target.to_string()),
            ("compute units", info.compute_units.to_string()),
            ("wave", format!("{} lanes", info.target.wave_lanes)),
            (
                "largest work-group",
                format!("{} work-items", info.max_group_items),
            ),
            (
                "largest grid",
                format!("{} work-items on each axis", u32::MAX),
            ),
            (
                "LDS",
                format!("{} bytes per work-group", info.max_group_bytes),
            ),
            (
                "scratch",
                format!("{} bytes per work-item", info.max_private_bytes),
            ),
            (
                "largest queue",
                format!("{} packets", info.max_queue_packets),
            ),
        ] {
            writeln!(out, "  {label:<20}{value}")?;
        }
        writeln!(out)?;
    }
    for (heading, processors) in [
        ("Each runs any of these targets:", PROCESSORS),
        (
            "\nThe cpu and the interpreter also run these:",
            VLIW_PROCESSORS,
        ),
    ] {
        writeln!(out, "{heading}")?;
        for processor in processors {
            let line = format!(
                "  {:<9}{}",
                processor.name,
                [processor.chips, processor.cards].concat().join(", ")
            );
            writeln!(out, "{}", line.trim_end())?;
        }
    }
    Ok(())
}
