//! Assembles a kernel, runs it through the runtime, and checks its result.
//!
//!     cargo run --example vector_add

use wavesmith::{Grid, asm};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let code_object = asm::assemble(include_str!("vector_add.s"), &asm::Options::default())?;

    // An agent is a device that runs one target's code; by default, on this machine's CPU.
    let agent = wavesmith::open("gfx803".parse()?)?;
    let kernel = agent.load(&code_object)?.kernel("vector_add")?;

    let count = 1000u32;
    let a: Vec<f32> = (0..count).map(|i| i as f32).collect();
    let b: Vec<f32> = (0..count).map(|i| 0.5 * i as f32).collect();
    let (a, b) = (agent.buffer_from(&a)?, agent.buffer_from(&b)?);
    let sum = agent.allocate(a.len())?;

    // Binding checks the grid and the arguments against the kernel's metadata.
    let arguments = [(&sum).into(), (&a).into(), (&b).into(), count.into()];
    let dispatch = kernel.bind(Grid::new([count], [64]), &arguments)?;

    // This writes an AQL packet and rings the doorbell. A kernel's fault comes out of the wait.
    let queue = agent.create_queue(64)?;
    let completion = queue.submit(&dispatch)?;
    completion.wait()?;

    let sum: Vec<f32> = sum.to_vec();
    assert!(
        sum.iter()
            .enumerate()
            .all(|(i, &sum)| sum == 1.5 * i as f32)
    );
    println!("{:?} ... {}", &sum[..4], sum[sum.len() - 1]);
    Ok(())
}
