//! Mines Groestlcoin's genesis block again, with a kernel that stays resident and takes ranges of
//! nonces from a work queue.
//!
//!     cargo run --release --example groestl_search [TARGET] [FIRST_NONCE]

use groestl::{Digest, Groestl512};
use std::collections::VecDeque;
use wavesmith::{Grid, WorkQueue, asm};

const GROUPS: u32 = 4;
const NONCES_PER_JOB: u32 = 1024;
const NOT_FOUND: u32 = u32::MAX;

/// The genesis block's version, previous hash, Merkle root, time and difficulty.
const HEADER: [u32; 19] = [
    112, 0, 0, 0, 0, 0, 0, 0, 0, 0xaa6628bb, 0x42c446ca, 0x578bd08a, 0x93149dbc, 0x7264afab,
    0x52306c4b, 0x58f9c8a7, 0x3ce968df, 1395342829, 0x1e0fffff,
];
/// The top 64 bits of the target that this difficulty stands for.
const TARGET: u64 = 0x0000_0fff_ff00_0000;

#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct Job {
    header: [u32; 19],
    first_nonce: u32,
    target: u64,
    nonces: u32,
    padding: u32,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let target = arguments.next().as_deref().unwrap_or("gfx900").parse()?;
    let first_nonce: u32 = arguments.next().as_deref().unwrap_or("0").parse()?;

    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../examples/groestl_search.s"
    );
    let options = asm::Options {
        path: path.into(),
        ..asm::Options::for_target(target)
    };
    let code_object = asm::assemble(std::fs::read(path)?, &options)?;
    let kernel = wavesmith::open(target)?
        .load(&code_object)?
        .kernel("search")?;
    let grid = Grid::new([256 * GROUPS], [256]);
    let queue = WorkQueue::<Job, u32>::start(&kernel, grid, 2 * GROUPS, &[GROUPS.into()])?;

    // Each group has a job in hand and one waiting. Replies are read in order, so the lowest nonce wins.
    let mut starts = (first_nonce..=u32::MAX).step_by(NONCES_PER_JOB as usize);
    let mut tickets = VecDeque::new();
    let nonce = loop {
        for first_nonce in starts.by_ref().take(2 * GROUPS as usize - tickets.len()) {
            let job = Job {
                header: HEADER,
                first_nonce,
                target: TARGET,
                nonces: NONCES_PER_JOB,
                padding: 0,
            };
            tickets.push_back((first_nonce, queue.submit(&job)?));
        }
        let (start, ticket) = tickets.pop_front().ok_or("no nonce meets the target")?;
        match ticket.wait()? {
            NOT_FOUND => {}
            distance => break start.wrapping_add(distance),
        }
    };

    let header = [&HEADER[..], &[nonce]].concat();
    let hash = Groestl512::digest(Groestl512::digest(bytemuck::cast_slice(&header)));
    assert!(u64::from_le_bytes(hash[24..32].try_into()?) < TARGET);
    let hex: String = hash[..32]
        .iter()
        .rev()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    println!("nonce {nonce} gives {hex}");
    Ok(())
}
