//! Leaves a Kaveri kernel running, and feeds it jobs.
//!
//!     cargo run --example persistent [DEVICE]

use wavesmith::{DeviceOptions, Grid, WorkQueue, asm};

/// As persistent.s reads it.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct Job {
    values: u64,
    count: u32,
    padding: u32,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let target = "kaveri".parse()?;
    let code_object = asm::assemble(
        include_str!("persistent.s"),
        &asm::Options::for_target(target),
    )?;
    let options = DeviceOptions {
        kind: std::env::args().nth(1).unwrap_or("cpu".into()).parse()?,
        ..Default::default()
    };
    let agent = options.open(target)?;
    let kernel = agent.load(&code_object)?.kernel("energy")?;

    // One wave stays resident from here on, with room for 16 jobs ahead of it.
    let queue = WorkQueue::<Job, f32>::start(&kernel, Grid::new([64], [64]), 16, &[])?;

    let values: Vec<f32> = (1..=200).map(|i| i as f32).collect();
    let values = agent.buffer_from(&values)?;
    let first = |count| Job {
        values: values.address(),
        count,
        padding: 0,
    };

    println!("1² + 2² + 3² = {}", queue.call(&first(3))?);

    // A ticket leaves this thread free until it wants the reply.
    let ticket = queue.submit(&first(100))?;
    let jobs: Vec<Job> = (0..=200).map(first).collect();
    for (n, energy) in queue.call_batch(&jobs)?.into_iter().enumerate() {
        assert_eq!(energy, (n * (n + 1) * (2 * n + 1) / 6) as f32);
    }
    println!("1² + ... + 100² = {}", ticket.wait()?);

    Ok(queue.finish()?)
}
