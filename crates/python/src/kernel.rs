//! Launches.

use crate::arguments::{Given, Parameter};
use crate::array::Array;
use crate::device::{Queues, SIGNAL_POLL};
use crate::errors::{Fault, invalid, of_runtime};
use crate::lending::{Arrays, Lending, Loan};
use pyo3::exceptions::{PyRuntimeWarning, PyTimeoutError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use smallvec::SmallVec;
use std::sync::Arc;
use std::time::{Duration, Instant};
use wavesmith::hsaco::ValueKind;
use wavesmith::runtime::{DispatchOptions, Error, PrintfBuffer, QueueKind};
use wavesmith::{Argument, Dispatch, Grid, Queue, Waiting};

type Arguments = SmallVec<[Argument; 8]>;

#[pyclass(frozen, module = "wavesmith._native")]
pub struct Kernel {
    pub queues: Arc<Queues>,
    pub loaded: wavesmith::Kernel,
    /// Empty if the metadata has no list.
    parameters: Vec<Parameter>,
}

fn sizes(object: &Bound<PyAny>) -> PyResult<SmallVec<[u32; 3]>> {
    let wrong = || {
        invalid(format!(
            "a grid and a group are one to three numbers, each up to {}",
            u32::MAX
        ))
    };
    let size = |item: &Bound<PyAny>| u32::try_from(item.extract::<i128>()?).map_err(|_| wrong());
    if !object.is_instance_of::<PyTuple>() && !object.is_instance_of::<PyList>() {
        return Ok(SmallVec::from_slice(&[size(object)?]));
    }
    match object.len()? {
        1..=3 => object.try_iter()?.map(|item| size(&item?)).collect(),
        _ => Err(wrong()),
    }
}

impl Kernel {
    pub fn new(queues: Arc<Queues>, loaded: wavesmith::Kernel) -> Self {
        let listed = loaded
            .metadata()
            .into_iter()
            .flat_map(|it| it.explicit_arguments());
        let parameters = listed.map(Parameter::of).collect();
        Self {
            queues,
            loaded,
            parameters,
        }
    }

    pub fn grid(&self, size: &Bound<PyAny>, group: Option<&Bound<PyAny>>) -> PyResult<Grid> {
        let grid = match group {
            Some(group) => Grid::from_axes(&sizes(size)?, &sizes(group)?),
            None => self.loaded.grid(&sizes(size)?),
        };
        if self
            .loaded
            .metadata()
            .is_some_and(|it| it.uniform_group_size)
            && grid.has_partial_groups()
        {
            let (py, message) = (
                size.py(),
                c"the last work-group is partial, and the kernel is compiled for whole ones",
            );
            PyErr::warn(py, &py.get_type::<PyRuntimeWarning>(), message, 2)?;
        }
        Ok(grid)
    }

    /// Converts the arguments from number `first` on, and opens their arrays and `others` to the device.
    pub fn lend(
        &self,
        objects: &Bound<PyTuple>,
        first: usize,
        others: &Bound<PyTuple>,
    ) -> PyResult<(Arguments, Loan)> {
        let (mut arguments, mut arrays) = (Arguments::new(), Arrays::new());
        let mut places = SmallVec::<[usize; 6]>::new();
        let is_counted_right =
            self.parameters.is_empty() || self.parameters.len() == first + objects.len();
        for (index, object) in (first..).zip(objects) {
            let given = match is_counted_right {
                true => self
                    .parameters
                    .get(index)
                    .unwrap_or(&Parameter::Unknown)
                    .take(&object),
                // Binding reports the wrong count, which explains more than an error about one argument.
                false => Ok(Given::Ready(Argument::Address(0))),
            };
            match given.map_err(|error| self.about_argument(object.py(), index, error))? {
                Given::Ready(argument) => arguments.push(argument),
                Given::Array(array) => {
                    places.push(arguments.len());
                    arguments.push(Argument::Address(0));
                    arrays.push(array);
                }
            }
        }
        for object in others {
            arrays.push(self.shareable(&object)?);
        }
        let loan = Loan::new(&self.queues, arrays).map_err(of_runtime)?;
        for (place, &pointer) in places.into_iter().zip(&loan.pointers) {
            arguments[place] = Argument::Address(pointer);
        }
        Ok((arguments, loan))
    }

    /// An array that the kernel is to find by the address that the host has for it.
    pub fn shareable(&self, object: &Bound<PyAny>) -> PyResult<Array> {
        if self.queues.lending == Lending::Copies {
            return Err(invalid(
                "this device works on copies of arrays, so a kernel can reach only its arguments",
            ));
        }
        Array::required(object)
    }

    fn mention_host_calls(&self, py: Python, error: &PyErr) {
        let mut parameters = self
            .loaded
            .metadata()
            .into_iter()
            .flat_map(|it| &it.arguments);
        if error.is_instance_of::<Fault>(py)
            && parameters.any(|it| it.kind == ValueKind::HiddenHostcallBuffer)
        {
            let note = "no host serves HIP's `printf`, `assert` and `malloc` here, nor Triton's \
                `device_print` and `device_assert`, so they end in a fault near address 0";
            // The fault matters more than an error in adding to it.
            let _ = error.add_note(py, note);
        }
    }

    /// The same kind of error, with the argument's name in its message.
    fn about_argument(&self, py: Python, index: usize, error: PyErr) -> PyErr {
        let listed = self
            .loaded
            .metadata()
            .and_then(|it| it.explicit_arguments().nth(index));
        let name = listed
            .and_then(|it| it.name.as_ref())
            .map_or(String::new(), |name| format!(" ({name})"));
        let (kernel, cause) = (self.loaded.name(), error.value(py));
        let message = format!("kernel `{kernel}`: argument {}{name}: {cause}", index + 1);
        // Other types of exception may be made from other things than a message.
        match error
            .get_type(py)
            .module()
            .is_ok_and(|module| module == "builtins")
        {
            true => PyErr::from_type(error.get_type(py), message),
            false => PyTypeError::new_err(message),
        }
    }
}

/// Runs a kernel without the GIL. When this returns, the kernel has left.
fn run(py: Python, queue: &Queue, dispatch: &Dispatch, timeout: Option<Duration>) -> PyResult<()> {
    let start = Instant::now();
    let slice = || {
        timeout.map_or(SIGNAL_POLL, |it| {
            it.saturating_sub(start.elapsed()).min(SIGNAL_POLL)
        })
    };
    let submitted = py.detach(|| {
        let completion = queue.submit(dispatch)?;
        Ok::<_, Error>((
            completion.wait_with(Some(slice()), Waiting::Sleep)?,
            completion,
        ))
    });
    let (mut is_done, completion) = submitted.map_err(of_runtime)?;
    let stop = || {
        queue.stop();
        let stopped = py.detach(|| completion.wait());
        stopped
            .err()
            .map_or("the kernel has ended since".into(), |place| {
                place.to_string()
            })
    };
    while !is_done {
        if let Err(interruption) = py.check_signals() {
            interruption.add_note(py, stop())?;
            return Err(interruption);
        }
        if let Some(timeout) = timeout.filter(|&timeout| start.elapsed() >= timeout) {
            return Err(PyTimeoutError::new_err(format!(
                "timed out after {timeout:?}: {}",
                stop()
            )));
        }
        is_done = py
            .detach(|| completion.wait_with(Some(slice()), Waiting::Sleep))
            .map_err(of_runtime)?;
    }
    Ok(())
}

/// To `sys.stdout`, where notebooks and pytest look.
fn show_printed(py: Python, printf: &PrintfBuffer) -> PyResult<()> {
    let text = printf.take_text().map_err(of_runtime)?;
    let stdout = py.import("sys")?.getattr("stdout")?;
    stdout.call_method1("write", (String::from_utf8_lossy(&text),))?;
    Ok(())
}

#[pymethods]
impl Kernel {
    #[expect(
        clippy::too_many_arguments,
        reason = "an object of options would slow each launch"
    )]
    fn launch(
        &self,
        arguments: &Bound<PyTuple>,
        grid: &Bound<PyAny>,
        group: Option<&Bound<PyAny>>,
        dynamic_lds: u32,
        cooperative: bool,
        timeout: Option<f64>,
        also: &Bound<PyTuple>,
    ) -> PyResult<()> {
        let py = arguments.py();
        let timeout = timeout
            .map(Duration::try_from_secs_f64)
            .transpose()
            .map_err(invalid)?;
        let grid = self.grid(grid, group)?;
        let (arguments, loan) = self.lend(arguments, 0, also)?;
        let options = DispatchOptions {
            printf: PrintfBuffer::for_kernel(&self.loaded).map_err(of_runtime)?,
            dynamic_lds_bytes: dynamic_lds,
            cooperative,
            ..Default::default()
        };
        let dispatch = self
            .loaded
            .bind_with(grid, &arguments, &options)
            .map_err(of_runtime)?;
        let kind = if cooperative {
            QueueKind::Cooperative
        } else {
            QueueKind::Ordinary
        };
        let queue = self.queues.take(kind).map_err(of_runtime)?;
        let outcome = run(py, &queue, &dispatch, timeout);
        // What a kernel printed before it failed helps most of all.
        let shown = options
            .printf
            .iter()
            .try_for_each(|printf| show_printed(py, printf));
        outcome
            .inspect_err(|error| self.mention_host_calls(py, error))
            .and(shown)?;
        self.queues.put_back(kind, queue);
        loan.bring_back().map_err(of_runtime)
    }

    /// How many arguments its metadata lists.
    #[getter]
    fn arguments(&self) -> usize {
        self.parameters.len()
    }

    #[getter]
    fn vgprs(&self) -> u32 {
        self.loaded.metadata().map_or(0, |metadata| metadata.vgprs)
    }

    #[getter]
    fn scratch_bytes(&self) -> u32 {
        self.loaded.descriptor().private_segment_size()
    }

    #[getter]
    fn max_group_items(&self) -> u32 {
        self.loaded.max_group_items()
    }
}
