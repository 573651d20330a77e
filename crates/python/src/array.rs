//! The memory of Python's arrays.

use crate::dlpack;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::{ffi, intern, prelude::*, types::PyMemoryView};
use std::{ffi::CStr, mem::MaybeUninit, ops::Range, ptr::NonNull};
use wavesmith::runtime::{DeviceMemory, host::PADDING};
use wavesmith_input::Scalar;

/// What an array holds.
pub enum Element {
    Number(Scalar),
    /// Any other plain data, such as records, with its description.
    Other(String),
}

/// Memory of the host, with the Python object that keeps it where it is.
pub struct Array {
    pub owner: Py<PyAny>,
    pub addresses: Range<usize>,
    /// What a kernel is given.
    pub pointer: usize,
    pub is_writable: bool,
    pub element: Element,
    /// Whether it has no dimensions, as NumPy's numbers do.
    pub is_scalar: bool,
}

/// Bytes that `owner` keeps alive, and a pointer among them. As with `ctypes`, the caller answers
/// for the numbers. Triton's kernels get a tensor's whole storage in this way.
#[pyclass(frozen, module = "wavesmith._native")]
pub struct Span {
    owner: Py<PyAny>,
    addresses: Range<usize>,
    pointer: usize,
}

#[pymethods]
impl Span {
    #[new]
    fn new(owner: Py<PyAny>, start: usize, bytes: usize, pointer: usize) -> Self {
        let addresses = start..start.saturating_add(bytes);
        Self {
            owner,
            addresses,
            pointer,
        }
    }
}

pub fn not_contiguous() -> PyErr {
    PyValueError::new_err(
        "the array is not C-contiguous, and a kernel gets no strides; copy it, or transpose a column-major one",
    )
}

impl Array {
    /// `None` if the object is no array.
    pub fn of(object: &Bound<PyAny>) -> PyResult<Option<Self>> {
        // SAFETY: the object is alive, and this thread is attached.
        if unsafe { ffi::PyObject_CheckBuffer(object.as_ptr()) } != 0 {
            return Self::of_view(PyMemoryView::from(object)?).map(Some);
        }
        if let Ok(span) = object.cast::<Span>().map(Bound::get) {
            return Ok(Some(Self {
                owner: span.owner.clone_ref(object.py()),
                addresses: span.addresses.clone(),
                pointer: span.pointer,
                is_writable: true,
                element: Element::Number(Scalar::U8),
                is_scalar: false,
            }));
        }
        let export = object.getattr_opt(intern!(object.py(), "__dlpack__"))?;
        export.map(|export| dlpack::import(&export)).transpose()
    }

    pub fn required(object: &Bound<PyAny>) -> PyResult<Self> {
        let is_none =
            || PyTypeError::new_err(format!("expected an array, not {}", type_name(object)));
        Self::of(object)?.ok_or_else(is_none)
    }

    /// The view, which no one else has, stays as the owner. A `Py_buffer` would need the GIL to be
    /// released, and the last user of an array may be a thread of the device.
    fn of_view(view: Bound<PyMemoryView>) -> PyResult<Self> {
        let mut buffer = MaybeUninit::<ffi::Py_buffer>::uninit();
        // SAFETY: the call fills the structure if it succeeds.
        let buffer = unsafe {
            if ffi::PyObject_GetBuffer(view.as_ptr(), buffer.as_mut_ptr(), ffi::PyBUF_FULL_RO) != 0
            {
                return Err(PyErr::fetch(view.py()));
            }
            buffer.assume_init_mut()
        };
        // SAFETY: the buffer is valid until it is released, and the flags have asked for its format.
        let (is_contiguous, format) = unsafe {
            (
                ffi::PyBuffer_IsContiguous(buffer, b'C' as _) != 0,
                CStr::from_ptr(buffer.format),
            )
        };
        let element = Element::of_format(&format.to_string_lossy(), buffer.itemsize as usize);
        let (start, bytes) = (buffer.buf as usize, buffer.len as usize);
        let (is_writable, is_scalar) = (buffer.readonly == 0, buffer.ndim == 0);
        // SAFETY: it is released once, and not used again.
        unsafe { ffi::PyBuffer_Release(buffer) };
        if !is_contiguous {
            return Err(not_contiguous());
        }
        Ok(Self {
            owner: view.into_any().unbind(),
            addresses: start..start + bytes,
            pointer: start,
            is_writable,
            element: element?,
            is_scalar,
        })
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.addresses.len()];
        // SAFETY: the owner keeps that many bytes readable.
        unsafe {
            self.bytes()
                .cast::<u8>()
                .as_ptr()
                .copy_to(bytes.as_mut_ptr(), bytes.len())
        };
        bytes
    }
}

// SAFETY: the array's owner keeps its memory valid, and the runtime is told if it is read-only.
unsafe impl DeviceMemory for Array {
    fn bytes(&self) -> NonNull<[u8]> {
        // An empty tensor may have no address.
        let start = NonNull::new(self.addresses.start as *mut u8).unwrap_or(NonNull::dangling());
        NonNull::slice_from_raw_parts(start, self.addresses.len())
    }

    fn is_shared(&self) -> bool {
        true
    }

    /// So it is if the padding lies in the page of the last byte. Translated code then reaches the
    /// array's end without help.
    fn is_padded(&self) -> bool {
        const PAGE: usize = 4096;
        !self.addresses.is_empty() && (self.addresses.end - 1) % PAGE + PADDING < PAGE
    }
}

impl Element {
    /// `format` is in the syntax of Python's `struct` module, as PEP 3118 extends it.
    fn of_format(format: &str, bytes: usize) -> PyResult<Self> {
        // The names of a record's fields stand between colons.
        let has = |codes: &[char]| {
            format
                .split(':')
                .step_by(2)
                .any(|part| part.contains(codes))
        };
        if has(&['O']) {
            return Err(PyTypeError::new_err("the array holds Python objects"));
        }
        if has(&['>', '!']) && bytes > 1 {
            return Err(PyTypeError::new_err("the array is big-endian"));
        }
        let number = match format.trim_start_matches(['@', '=', '<', '>', '!']) {
            // A truth value is not a `u8`, which would stand for anything.
            "b" | "h" | "i" | "l" | "q" | "n" | "?" => Scalar::of_size(bytes, false, true),
            "B" | "H" | "I" | "L" | "Q" | "N" | "P" | "c" => Scalar::of_size(bytes, false, false),
            "e" | "f" | "d" => Scalar::of_size(bytes, true, true),
            "Zf" | "Zd" => Scalar::of_size(bytes / 2, true, true),
            _ => None,
        };
        Ok(number.map_or_else(|| Self::Other(format!("`{format}`")), Self::Number))
    }
}

pub fn type_name(object: &Bound<PyAny>) -> String {
    let name = object.get_type().name();
    name.map_or_else(|_| "an object".into(), |name| format!("`{name}`"))
}
