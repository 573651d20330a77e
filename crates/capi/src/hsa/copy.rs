//! Copies and fills. They go through the device's heap, whose memory the host may not reach.

use super::{
    agent::Role,
    convert::*,
    memory::{holder, without_alias},
    signal::{SIGNALS, UserSignal, find_all},
    system::{order, runtime},
    watcher::{Watch, Watcher},
};
use std::sync::Arc;
use wavesmith_runtime::host::{Clock, Submission};
use wavesmith_runtime::{Buffer, Condition, Error, Heap, Rows, SignalOp, timestamp};

/// Not the thread of the program's handlers, which may wait for a copy.
static COPIER: Watcher = Watcher::new();

/// A shorter copy that has nothing to wait for is done sooner than another thread is woken.
const INLINE_BYTES: usize = 1 << 20;

pub fn clear() {
    COPIER.stop();
}

/// One end of a copy.
struct End {
    rows: Rows,
    /// Keeps the memory until the copy is done.
    _holder: Option<Buffer>,
}

struct Transfer {
    to: End,
    from: End,
    /// Bytes in a row, rows in a slice, and slices.
    extent: [usize; 3],
    /// For the checker, what the host knew when it asked, and the signals that it waits for.
    submitted: Option<(Submission, Vec<u64>)>,
}

/// Does a copy or a fill that the program waits for.
fn at_once(work: impl FnOnce(&dyn Heap) -> std::result::Result<(), Error>) -> Result {
    let Some(order) = order() else {
        return work(runtime()?.heap()).map_err(reported);
    };
    let moment = order.begin(order.submit(), Clock::default());
    let outcome = moment.transfer(work);
    order.learn(&moment.clock);
    outcome.map_err(reported)
}

/// `hsa_pitched_ptr_t`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Pitched {
    base: u64,
    pitches: [usize; 2],
}

impl Pitched {
    fn offset_of(self, [x, y, z]: [usize; 3]) -> Option<usize> {
        let [row, slice] = self.pitches;
        x.checked_add(y.checked_mul(row)?)?
            .checked_add(z.checked_mul(slice)?)
    }

    fn rows(self, origin: [usize; 3], [bytes, rows, slices]: [usize; 3]) -> Result<End> {
        let first = given(
            self.offset_of(origin)
                .and_then(|offset| self.base.checked_add(offset as u64)),
        )?;
        let span =
            given(self.offset_of([bytes, rows.saturating_sub(1), slices.saturating_sub(1)]))?;
        valid(self.base != 0)?;
        let first = without_alias(first);
        Ok(End {
            rows: Rows {
                first,
                pitches: self.pitches,
            },
            _holder: holder(first, span)?,
        })
    }
}

impl Transfer {
    fn linear(to: u64, from: u64, bytes: usize) -> Result<Self> {
        let extent = [bytes, 1, 1];
        let [to, from] = [to, from].map(|base| {
            Pitched {
                base,
                pitches: [0; 2],
            }
            .rows([0; 3], extent)
        });
        Ok(Self {
            to: to?,
            from: from?,
            extent,
            submitted: None,
        })
    }

    unsafe fn run(&self, heap: &dyn Heap) -> std::result::Result<(), Error> {
        (self.from.rows).copy_to(self.to.rows, self.extent, heap)
    }

    unsafe fn run_in_order(&mut self, completion: u64) -> Result {
        let Some((order, (submission, awaited))) = order().zip(self.submitted.take()) else {
            return self.run(runtime()?.heap()).map_err(reported);
        };
        let mut clock = Clock::default();
        (awaited.iter()).for_each(|&signal| clock.join(&order.behind(signal)));
        let moment = order.begin(submission, clock);
        let outcome = moment.transfer(|heap| self.run(heap));
        order.pass_to(completion, &moment.clock);
        outcome.map_err(reported)
    }

    unsafe fn complete(&mut self, completion: &UserSignal) {
        let start = timestamp();
        let outcome = self.run_in_order(completion.signal.handle());
        *completion.copy_times.lock() = [start, timestamp()];
        // A negative value is how AMD's extension reports a copy that failed.
        completion.signal.update(if outcome.is_ok() {
            SignalOp::Add(-1)
        } else {
            SignalOp::Store(-1)
        });
    }

    unsafe fn submit(mut self, count: u32, dependencies: *const u64, completion: u64) -> Result {
        let dependencies = list(dependencies, count)?;
        self.submitted = order().map(|order| (order.submit(), dependencies.to_vec()));
        let is_short = self
            .extent
            .iter()
            .fold(1, |bytes, &size| size.saturating_mul(bytes))
            <= INLINE_BYTES;
        self.after(find_all(dependencies)?, SIGNALS.find(completion)?, is_short)
    }

    unsafe fn after(
        mut self,
        mut awaited: Vec<Arc<UserSignal>>,
        completion: Arc<UserSignal>,
        may_run_here: bool,
    ) -> Result {
        awaited.retain(|user| user.signal.load() != 0);
        if awaited.is_empty() && may_run_here {
            self.complete(&completion);
            return Ok(());
        }
        let trigger = awaited
            .pop()
            .map(|user| (user.signal.clone(), Condition::Equal(0)));
        let mut rest = Some((self, awaited, completion));
        let handler = Box::new(move |_| {
            if let Some((transfer, awaited, completion)) = rest.take() {
                // It fails only once the runtime has been shut down.
                let _ = transfer.after(awaited, completion, true);
            }
            false
        });
        COPIER.add(Watch { trigger, handler })
    }
}

entry_points! {
    fn hsa_memory_copy(to: u64, from: u64, bytes: usize) {
        let transfer = Transfer::linear(to, from, bytes)?;
        at_once(|heap| transfer.run(heap))
    }

    fn hsa_amd_memory_fill(to: u64, value: u32, count: usize) {
        let bytes = given(count.checked_mul(4).filter(|_| to.is_multiple_of(4)))?;
        let _holder = holder(to, bytes)?;
        at_once(|heap| heap.fill(without_alias(to), &value.to_le_bytes(), bytes))
    }

    // The second takes an engine too, and one serves for all.
    fn hsa_amd_memory_async_copy | hsa_amd_memory_async_copy_on_engine(
        to: u64, to_agent: u64, from: u64, from_agent: u64, bytes: usize,
        count: u32, dependencies: *const u64, completion: u64,
    ) {
        Role::of(to_agent).and(Role::of(from_agent))?;
        Transfer::linear(to, from, bytes)?.submit(count, dependencies, completion)
    }

    fn hsa_amd_memory_copy_engine_status | hsa_amd_memory_get_preferred_copy_engine(to_agent: u64, from_agent: u64, free_engines: Out<u32>) {
        Role::of(to_agent).and(Role::of(from_agent))?;
        put(free_engines, 0b11)
    }

    fn hsa_amd_memory_async_copy_rect(
        to: Option<&Pitched>, to_origin: Option<&[u32; 3]>, from: Option<&Pitched>, from_origin: Option<&[u32; 3]>,
        extent: Option<&[u32; 3]>, agent: u64, _direction: u32, count: u32, dependencies: *const u64, completion: u64,
    ) {
        Role::of(agent)?;
        let sizes = |sizes: Option<&[u32; 3]>| given(sizes).map(|sizes| sizes.map(|size| size as usize));
        let extent = sizes(extent)?;
        let to = given(to)?.rows(sizes(to_origin)?, extent)?;
        let from = given(from)?.rows(sizes(from_origin)?, extent)?;
        Transfer { to, from, extent, submitted: None }.submit(count, dependencies, completion)
    }

    fn hsa_amd_profiling_async_copy_enable(_enable: bool) {
        // Copies are always timed.
        Ok(())
    }
}
