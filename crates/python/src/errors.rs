//! The library's errors as Python's exceptions.

use pyo3::exceptions::{PyMemoryError, PyOSError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::{PyErr, import_exception};
use std::{fmt::Display, io};
use wavesmith::inspect::check::Finding;
use wavesmith::runtime::{ArgumentError, Error, QueueError};

import_exception!(wavesmith._errors, Fault);
import_exception!(wavesmith._errors, SourceError);

pub fn invalid(error: impl Display) -> PyErr {
    PyValueError::new_err(format!("{error:#}"))
}

/// A finding as JSON, with its text.
pub fn finding_to_json(finding: &Finding) -> String {
    let mut json = finding.to_json();
    json["text"] = finding.to_string().into();
    json.to_string()
}

pub fn of_runtime(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    let message = error.to_string();
    match error {
        Error::Queue(QueueError::Kernel(fault)) => Fault::new_err((
            message,
            Finding::of_fault(&fault).as_ref().map(finding_to_json),
        )),
        Error::Arguments {
            error: ArgumentError::Count { .. } | ArgumentError::Mismatch { .. },
            ..
        } => PyTypeError::new_err(message),
        Error::OutOfMemory(_) => PyMemoryError::new_err(message),
        Error::Queue(_) | Error::Device(_) | Error::KernelEnded(_) => {
            PyRuntimeError::new_err(message)
        }
        _ => PyValueError::new_err(message),
    }
}

/// For a file that cannot be read or built, and about which no compiler has said anything.
pub fn of_build(error: anyhow::Error) -> PyErr {
    let message = format!("{error:#}");
    let cause = error.downcast_ref::<io::Error>();
    match (
        cause.and_then(io::Error::raw_os_error),
        error.downcast_ref(),
    ) {
        // Python picks the subclass, such as `FileNotFoundError`, by the number.
        (Some(number), _) => PyOSError::new_err((number, message)),
        (_, Some(wavesmith::compile::Error::NoToolchain(_))) => PyRuntimeError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}
