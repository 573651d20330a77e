//! `wavesmith._native`, on which the Python package in `python/wavesmith` is built. It converts
//! between Python's objects and the library's. `_native.pyi` there has its types.

mod arguments;
mod array;
mod code;
mod device;
mod dlpack;
mod errors;
mod kernel;
mod lending;
mod work_queue;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        arguments::Local,
        array::Span,
        code::{Analysis, Code},
        device::{Chip, Device, Executable, Suppressions},
        kernel::Kernel,
        work_queue::{Shared, Ticket, WorkQueue},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
