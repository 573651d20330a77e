//! The benchmark kernels, vectorised by hand: the limit that `cargo xtask bench kernels` compares with.
//!
//! `limits KERNEL FOLDER WIDTH THREADS REPEAT OUTPUT` reads argument N from `FOLDER/N.in`, writes
//! argument 0 to `OUTPUT`, and prints the best time in ns. `WIDTH` is the grid's first size. The
//! sizes are powers of two, so that no kernel needs a loop for leftovers.

mod kernels;
mod vector;

use bytemuck::Pod;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{env, error::Error, fs, io, path::Path, thread};

/// Threads take the output's pieces in turn, which evens out work that varies along it.
const PIECES_PER_THREAD: usize = 2;
/// The small matrix product has this many tiles' worth of rows.
const MOST_PIECES: usize = 32;

/// Bytes that start on a cache line, as a device's buffers do.
struct Aligned {
    storage: Vec<u8>,
    start: usize,
}

impl Aligned {
    fn new(bytes: &[u8]) -> Self {
        let mut storage = Vec::<u8>::with_capacity(bytes.len() + 64);
        let start = storage.as_ptr().align_offset(64);
        storage.resize(start, 0);
        storage.extend_from_slice(bytes);
        Self { storage, start }
    }
}

struct Inputs {
    arguments: Vec<Aligned>,
    width: usize,
}

impl Inputs {
    fn buffer<T: Pod>(&self, index: usize) -> &[T] {
        let Aligned { storage, start } = &self.arguments[index];
        bytemuck::cast_slice(&storage[*start..])
    }

    fn value<T: Pod>(&self, index: usize) -> T {
        self.buffer(index)[0]
    }
}

/// A part of the output.
struct Piece<'a> {
    offset: usize,
    bytes: &'a mut [u8],
}

impl Piece<'_> {
    /// Each comes with the index of its first element in the whole output.
    fn chunks<T: Pod>(&mut self, elements: usize) -> impl Iterator<Item = (usize, &mut [T])> {
        let first = self.offset / size_of::<T>();
        let chunks = bytemuck::cast_slice_mut(self.bytes).chunks_exact_mut(elements);
        (chunks.enumerate()).map(move |(number, chunk)| (first + number * elements, chunk))
    }
}

fn best_time(
    form: kernels::Form,
    inputs: &Inputs,
    output: &mut [u8],
    threads: usize,
    repeat: usize,
) -> Duration {
    let pieces = match threads {
        1 => 1,
        _ => (threads * PIECES_PER_THREAD).next_power_of_two(),
    };
    let piece_bytes = output.len() / pieces.min(MOST_PIECES);
    let mut shares: Vec<_> = (0..threads).map(|_| Vec::new()).collect();
    for (number, bytes) in output.chunks_mut(piece_bytes).enumerate() {
        let offset = number * piece_bytes;
        shares[number % threads].push(Piece { offset, bytes });
    }
    // The threads spin between runs, so that a short run is not a measure of waking them.
    let arrivals = AtomicUsize::new(0);
    let meet = |meeting: usize| {
        arrivals.fetch_add(1, SeqCst);
        while arrivals.load(SeqCst) < meeting * threads {
            std::hint::spin_loop();
        }
    };
    let work = |mut share: Vec<Piece>| -> Vec<_> {
        let run = |round| {
            meet(round + 1);
            let start = Instant::now();
            share.iter_mut().for_each(|piece| form(inputs, piece));
            (start, Instant::now())
        };
        (0..repeat).map(run).collect()
    };
    let spans: Vec<_> = thread::scope(|scope| {
        let workers = shares.into_iter().map(|share| scope.spawn(|| work(share)));
        let workers: Vec<_> = workers.collect();
        let join = |worker: thread::ScopedJoinHandle<_>| worker.join().expect("no kernel panics");
        workers.into_iter().map(join).collect()
    });
    let whole = |round: usize| {
        let spans = spans.iter().map(|spans| spans[round]);
        let (start, end) = spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        Some(end - start)
    };
    (0..repeat).filter_map(whole).min().unwrap_or_default()
}

fn main() -> Result<(), Box<dyn Error>> {
    if !cfg!(all(target_feature = "avx2", target_feature = "fma")) {
        return Err(
            "this build is not for AVX2 or AVX-512; use `cargo xtask bench kernels`".into(),
        );
    }
    let words: Vec<_> = env::args().skip(1).collect();
    let [kernel, folder, width, threads, repeat, output_file] = &words[..] else {
        return Err("usage: limits KERNEL FOLDER WIDTH THREADS REPEAT OUTPUT".into());
    };
    let files = (0..).map(|index| Path::new(folder).join(format!("{index}.in")));
    let arguments = (files.take_while(|file| file.exists()))
        .map(|file| Ok(Aligned::new(&fs::read(file)?)))
        .collect::<io::Result<_>>()?;
    let width = width.parse()?;
    let inputs = Inputs { arguments, width };

    let (mut best, mut agreed) = (Duration::MAX, None);
    for &form in kernels::forms(kernel).ok_or("no such kernel")? {
        let Aligned { mut storage, start } = Aligned::new(inputs.buffer(0));
        let output = &mut storage[start..];
        let time = best_time(form, &inputs, output, threads.parse()?, repeat.parse()?);
        best = best.min(time);
        if agreed.get_or_insert_with(|| output.to_vec()) != output {
            return Err(format!("the forms of {kernel} disagree").into());
        }
    }
    fs::write(output_file, agreed.unwrap_or_default())?;
    println!("{}", best.as_nanos());
    Ok(())
}
