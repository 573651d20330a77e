//! Persistent kernels. Jobs and replies are bytes here.

use crate::device::SIGNAL_POLL;
use crate::errors::{invalid, of_runtime};
use crate::{kernel::Kernel, lending::Loan};
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use std::sync::Arc;
use std::time::{Duration, Instant};
use wavesmith::runtime::{Error, Record, Shape, poll_patiently};

/// A queue, with the arrays of its kernel's arguments, which must outlive the kernel.
struct Resident {
    queue: wavesmith::WorkQueue<Record, Record>,
    loan: Loan,
}

#[pyclass(frozen, module = "wavesmith._native")]
pub struct WorkQueue {
    resident: Arc<Resident>,
    kernel: Py<Kernel>,
    job: Shape,
}

/// Tries without the GIL until there is a result, or Python has had a signal. `attempt` is told
/// how long it may wait.
fn patiently<T: Send>(
    py: Python,
    attempt: impl Fn(Duration) -> Result<Option<T>, Error> + Sync,
) -> PyResult<T> {
    loop {
        if let Some(result) = py.detach(|| attempt(SIGNAL_POLL)).map_err(of_runtime)? {
            return Ok(result);
        }
        py.check_signals()?;
    }
}

#[pymethods]
impl WorkQueue {
    /// `sizes` are those of a job and of a reply. `None` is a word's.
    #[new]
    fn new(
        kernel: Py<Kernel>,
        arguments: &Bound<PyTuple>,
        grid: &Bound<PyAny>,
        group: Option<&Bound<PyAny>>,
        capacity: u32,
        sizes: [Option<usize>; 2],
    ) -> PyResult<Self> {
        let (own, shapes) = (
            kernel.get(),
            sizes.map(|size| size.map_or(Shape::Word, Shape::Bytes)),
        );
        let grid = own.grid(grid, group)?;
        let (arguments, loan) = own.lend(arguments, 1, &PyTuple::empty(arguments.py()))?;
        let queue = wavesmith::WorkQueue::start_with_shapes(
            &own.loaded,
            grid,
            capacity,
            &arguments,
            shapes,
        );
        Ok(Self {
            resident: Arc::new(Resident {
                queue: queue.map_err(of_runtime)?,
                loan,
            }),
            kernel,
            job: shapes[0],
        })
    }

    fn submit(&self, py: Python, job: &[u8]) -> PyResult<Ticket> {
        if job.len() != self.job.bytes() {
            return Err(invalid(format!(
                "a job has {} bytes, not {}",
                self.job.bytes(),
                job.len()
            )));
        }
        let (queue, job) = (&self.resident.queue, Record(job.to_vec()));
        let claim = patiently(py, |limit| {
            let start = Instant::now();
            poll_patiently(|_| match queue.try_submit(&job) {
                Ok(None) if start.elapsed() < limit => None,
                outcome => Some(outcome),
            })
        })?;
        // SAFETY: only the lifetime changes, and the ticket keeps the queue for longer than the claim.
        let claim = unsafe { std::mem::transmute::<Claim<'_>, Claim<'static>>(claim) };
        Ok(Ticket {
            state: Mutex::new(State::Claimed(claim)),
            _resident: self.resident.clone(),
        })
    }

    fn share(&self, array: &Bound<PyAny>) -> PyResult<Shared> {
        let kernel = self.kernel.get();
        let arrays = [kernel.shareable(array)?].into_iter().collect();
        Loan::new(&kernel.queues, arrays)
            .map(Shared)
            .map_err(of_runtime)
    }

    fn finish(&self, py: Python) -> PyResult<()> {
        let Resident { queue, loan } = &*self.resident;
        patiently(py, |limit| Ok(queue.finish_within(limit)?.then_some(())))?;
        loan.bring_back().map_err(of_runtime)
    }

    fn stop(&self, py: Python) {
        let queue = &self.resident.queue;
        queue.stop();
        // This waits until the kernel has left. Its error says only that it was stopped.
        let _ = py.detach(|| queue.finish_within(Duration::MAX));
    }
}

/// Keeps an array open to a resident kernel for as long as it lives.
#[pyclass(frozen, module = "wavesmith")]
pub struct Shared(Loan);

#[pymethods]
impl Shared {
    /// What to put into a job.
    #[getter]
    fn address(&self) -> u64 {
        self.0.pointers[0]
    }
}

type Claim<'a> = wavesmith::Ticket<'a, Record, Record>;

enum State {
    Claimed(Claim<'static>),
    Answered(Result<Record, Error>),
}

#[pyclass(frozen, module = "wavesmith._native")]
pub struct Ticket {
    // Dropped first, since it borrows the queue.
    state: Mutex<State>,
    _resident: Arc<Resident>,
}

impl Ticket {
    fn reply_within(&self, limit: Duration) -> Result<Option<Record>, Error> {
        let mut state = self.state.lock();
        if let State::Claimed(claim) = &*state
            && !claim.wait_until_ready(limit)?
        {
            return Ok(None);
        }
        let reply = match std::mem::replace(&mut *state, State::Answered(Ok(Record(Vec::new())))) {
            State::Claimed(claim) => claim.wait(),
            State::Answered(reply) => reply,
        };
        *state = State::Answered(reply.clone());
        reply.map(Some)
    }
}

#[pymethods]
impl Ticket {
    fn is_ready(&self, py: Python) -> PyResult<bool> {
        let reply = py.detach(|| self.reply_within(Duration::ZERO));
        Ok(reply.map_err(of_runtime)?.is_some())
    }

    fn wait(&self, py: Python) -> PyResult<Vec<u8>> {
        patiently(py, |limit| self.reply_within(limit)).map(|reply| reply.0)
    }
}
