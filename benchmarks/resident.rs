//! The Rust half of `cargo xtask bench resident`. It prints, separated by spaces:
//!
//! - the nanoseconds of a round trip between two bare threads, and of one to a resident kernel;
//! - the share of a core that the kernel takes while idle;
//! - the nanoseconds for each of ten million jobs from four threads, and the resident memory in
//!   KiB after the first million and at the end. It fails unless each job gets its own reply.

mod median;

use anyhow::{Context, Result, ensure};
use median::median_time;
use std::{
    fs,
    sync::atomic::{AtomicU32, Ordering::*},
    thread,
    time::{Duration, Instant},
};
use wavesmith::{Grid, WorkQueue, asm};

const ROUNDS: u32 = 201;
const CALLS: u32 = 500;

fn bare_round_trip() -> Result<f64> {
    #[repr(align(128))]
    #[derive(Default)]
    struct Flag(AtomicU32);
    let wait_for = |flag: &Flag, value| {
        for polls in 1u32.. {
            match flag.0.load(Acquire) == value {
                true => return,
                // On a busy machine the other thread may need this core.
                false if polls.is_multiple_of(4096) => thread::yield_now(),
                false => std::hint::spin_loop(),
            }
        }
    };
    let (there, back) = (Flag::default(), Flag::default());
    thread::scope(|scope| {
        scope.spawn(|| {
            for value in 1..=ROUNDS * CALLS {
                wait_for(&there, value);
                back.0.store(value, Release);
            }
        });
        median_time(ROUNDS, CALLS, |value| {
            there.0.store(value, Release);
            wait_for(&back, value);
            Ok(())
        })
    })
}

fn resident_kib() -> Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    Ok(line
        .context("no VmRSS")?
        .trim_end_matches("kB")
        .trim()
        .parse()?)
}

fn cpu_nanoseconds() -> Result<f64> {
    let thread_time = |task: std::io::Result<fs::DirEntry>| {
        let times = fs::read_to_string(task?.path().join("schedstat"))?;
        Ok(times.split(' ').next().unwrap_or_default().parse::<f64>()?)
    };
    fs::read_dir("/proc/self/task")?.map(thread_time).sum()
}

/// One million jobs, all different, in batches from four threads.
fn flood(queue: &WorkQueue<u32, u32>, million: u32) -> Result<()> {
    let produce = |producer: u32| {
        (0..250).try_for_each(|batch| {
            let first = million * 1_000_000 + producer * 250_000 + batch * 1000;
            let jobs: Vec<u32> = (first..first + 1000).collect();
            ensure!(
                queue.call_batch(&jobs)? == jobs,
                "a job got another's reply"
            );
            Ok(())
        })
    };
    thread::scope(|scope| {
        let producers = [0, 1, 2, 3].map(|producer| scope.spawn(move || produce(producer)));
        producers
            .into_iter()
            .try_for_each(|producer| producer.join().expect("no producer panics"))
    })
}

fn main() -> Result<()> {
    let target = std::env::args().nth(1).context("no target")?.parse()?;
    let code = asm::assemble(include_str!("echo.s"), &asm::Options::for_target(target))?;
    let agent = wavesmith::open(target)?;
    let (executable, one_lane) = (agent.load(&code)?, Grid::new([1], [1]));

    let bare = bare_round_trip()?;
    let queue = WorkQueue::<u32, u32>::start(&executable.kernel("echo")?, one_lane, 64, &[])?;
    let round_trip = median_time(ROUNDS, CALLS, |job| {
        ensure!(queue.call(&job)? == job, "a job got another's reply");
        Ok(())
    })?;
    let (start, used) = (Instant::now(), cpu_nanoseconds()?);
    thread::sleep(Duration::from_secs(1));
    let idle = (cpu_nanoseconds()? - used) / start.elapsed().as_nanos() as f64;
    queue.finish()?;

    let queue = WorkQueue::start(&executable.kernel("echo")?, one_lane, 4096, &[])?;
    let start = Instant::now();
    flood(&queue, 0)?;
    let early = resident_kib()?;
    (1..10).try_for_each(|million| flood(&queue, million))?;
    let per_job = start.elapsed().as_nanos() as f64 / 1e7;
    println!(
        "{bare} {round_trip} {idle} {per_job} {early} {}",
        resident_kib()?
    );
    Ok(queue.finish()?)
}
