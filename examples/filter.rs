//! Streams a signal through a resident filter, a block at a time, and times each block.
//!
//!     cargo run --release --example filter [TARGET [DEVICE]]

use std::time::Instant;
use wavesmith::{DeviceOptions, Grid, WorkQueue, asm};

const BLOCK: usize = 256;
const STAGES: usize = 3;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let target = std::env::args().nth(1).unwrap_or("kaveri".into()).parse()?;
    let code_object = asm::assemble(include_str!("filter.s"), &asm::Options::for_target(target))?;
    // The stages are so short that one thread runs all four groups sooner than several could meet.
    let options = DeviceOptions {
        threads: Some(1.try_into()?),
        kind: std::env::args().nth(2).unwrap_or("cpu".into()).parse()?,
    };
    let agent = options.open(target)?;
    let kernel = agent.load(&code_object)?.kernel("low_pass")?;
    let state = agent.allocate(64 + STAGES * 2 * size_of::<[f32; BLOCK]>())?;
    let grid = Grid::new([BLOCK as u32], [64]);
    let filter =
        WorkQueue::<[f32; BLOCK], [f32; BLOCK]>::start(&kernel, grid, 4, &[(&state).into()])?;

    // A slow sawtooth, and a tone at the highest frequency, which the filter removes.
    let sample = |n: usize| (n % 1000 + 100 * (n % 2)) as f32;
    let input: Vec<f32> = (0..1000 * BLOCK).map(sample).collect();
    let (mut output, mut times) = (Vec::new(), Vec::new());
    for block in input.as_chunks().0 {
        let start = Instant::now();
        let filtered = filter.call(block)?;
        times.push(start.elapsed());
        output.extend(filtered);
    }

    // Three stages of (1, 2, 1) / 4 are one of these, over 64.
    let weights = [1.0, 6.0, 15.0, 20.0, 15.0, 6.0, 1.0];
    for (window, &actual) in input
        .windows(weights.len())
        .zip(&output[weights.len() - 1..])
    {
        let weighted = window
            .iter()
            .zip(weights)
            .map(|(sample, weight)| sample * weight);
        assert_eq!(actual, weighted.sum::<f32>() / 64.0);
    }
    times.sort();
    println!("in:  {:?}\nout: {:?}", &input[10..16], &output[10..16]);
    println!(
        "a block of {BLOCK} samples takes {:.1?}",
        times[times.len() / 2]
    );
    Ok(filter.finish()?)
}
