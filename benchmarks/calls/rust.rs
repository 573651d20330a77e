//! The Rust API, with a spinning wait. It prints what `calls.h` lists. Usage: `calls TARGET`

#[path = "../median.rs"]
mod median;

use anyhow::{Context, Result};
use median::median_time;
use std::time::Instant;
use wavesmith::{Grid, Waiting, asm};

fn main() -> Result<()> {
    let target = std::env::args().nth(1).context("no target")?.parse()?;
    let code = asm::assemble(include_str!("../echo.s"), &asm::Options::for_target(target))?;

    let start = Instant::now();
    let agent = wavesmith::open(target)?;
    let queue = agent.create_queue(64)?;
    let start_up = start.elapsed().as_nanos();

    let kernel = agent.load(&code)?.kernel("empty")?;
    let empty = kernel.bind(Grid::new([1], [1]), &[])?;
    let launch = |_| {
        Ok(queue
            .submit(&empty)?
            .wait_with(None, Waiting::Spin)
            .map(drop)?)
    };
    launch(0)?;
    let first = start.elapsed().as_nanos() - start_up;
    let repeated = median_time(201, 100, launch)?;

    let source = vec![1u8; 16 << 20];
    let buffer = agent.allocate(source.len())?;
    let small = median_time(201, 100, |_| Ok(buffer.write(0, &source[..4 << 10])?))?;
    let large = median_time(21, 1, |_| Ok(buffer.write(0, &source)?))?;
    println!("{repeated} {start_up} {first} {small} {large}");
    Ok(())
}
