//! Takes arrays through DLPack, as `dlpack.h` of version 1 describes it.
//!
//! The capsule is not consumed. It stays as the array's owner, and its own destructor frees the tensor.

use crate::array::{Array, Element, not_contiguous};
use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::types::PyDict;
use pyo3::{ffi, intern, prelude::*};
use std::ffi::{CStr, c_void};
use wavesmith_input::{Float8, Scalar};

const MAJOR_VERSION: u32 = 1;
const READ_ONLY: u64 = 1;
/// The CPU's own, and what CUDA and ROCm have pinned.
const HOST_DEVICES: [i32; 3] = [1, 3, 11];

#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    dimensions: i32,
    type_code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// In elements. Null means C's order.
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
struct VersionedTensor {
    version: [u32; 2],
    context: *mut c_void,
    deleter: *const c_void,
    flags: u64,
    tensor: Tensor,
}

/// What a capsule of this name points to.
fn contents<T>(capsule: &Bound<PyAny>, name: &CStr) -> Option<*const T> {
    let (capsule, name) = (capsule.as_ptr(), name.as_ptr());
    // SAFETY: the first call takes any object, and the second gets only what the first has passed.
    unsafe {
        let is_one = ffi::PyCapsule_IsValid(capsule, name) != 0;
        is_one.then(|| ffi::PyCapsule_GetPointer(capsule, name).cast_const().cast())
    }
}

/// `export` is an object's `__dlpack__`.
pub fn import(export: &Bound<PyAny>) -> PyResult<Array> {
    let py = export.py();
    let options = PyDict::new(py);
    options.set_item(intern!(py, "max_version"), (MAJOR_VERSION, 0))?;
    options.set_item(intern!(py, "copy"), false)?;
    let capsule = match export.call((), Some(&options)) {
        // Before version 1 it had neither option.
        Err(error) if error.is_instance_of::<PyTypeError>(py) => export.call0(),
        other => other,
    }?;
    let versioned = contents::<VersionedTensor>(&capsule, c"dltensor_versioned");
    // SAFETY: a capsule's name says what it holds, and every version starts with its number.
    let (tensor, flags) = unsafe {
        match (versioned, contents::<Tensor>(&capsule, c"dltensor")) {
            (Some(it), _) if (*it).version[0] == MAJOR_VERSION => (&(*it).tensor, (*it).flags),
            (_, Some(tensor)) => (&*tensor, 0),
            _ => {
                return Err(PyBufferError::new_err(
                    "`__dlpack__` gave no tensor of version 0 or 1",
                ));
            }
        }
    };
    if !HOST_DEVICES.contains(&tensor.device_type) {
        return Err(PyTypeError::new_err(
            "the array is not in the host's memory",
        ));
    }
    let bits = tensor.elements().ok_or_else(not_contiguous)?
        * usize::from(tensor.bits)
        * usize::from(tensor.lanes);
    let start = tensor.data as usize + tensor.byte_offset as usize;
    Ok(Array {
        addresses: start..start + bits.div_ceil(8),
        pointer: start,
        is_writable: flags & READ_ONLY == 0,
        element: tensor.element(),
        is_scalar: tensor.dimensions == 0,
        owner: capsule.unbind(),
    })
}

impl Tensor {
    fn axes(&self, numbers: *const i64) -> &[i64] {
        if numbers.is_null() {
            return &[];
        }
        // SAFETY: the shape and the strides each have a number for each dimension.
        unsafe { std::slice::from_raw_parts(numbers, self.dimensions as usize) }
    }

    /// `None` unless they lie side by side, in C's order.
    fn elements(&self) -> Option<usize> {
        let (shape, strides) = (self.axes(self.shape), self.axes(self.strides));
        if shape.contains(&0) {
            return Some(0);
        }
        let mut count = 1;
        for (axis, &size) in shape.iter().enumerate().rev() {
            if size > 1 && strides.get(axis).is_some_and(|&stride| stride != count) {
                return None;
            }
            count *= size;
        }
        Some(count as usize)
    }

    fn element(&self) -> Element {
        let bytes = usize::from(self.bits / 8);
        let number = match self.type_code {
            // Signed integers, and truth values.
            0 | 6 => Scalar::of_size(bytes, false, true),
            1 => Scalar::of_size(bytes, false, false),
            2 => Scalar::of_size(bytes, true, true),
            4 => Some(Scalar::Bf16),
            // Complex numbers.
            5 => Scalar::of_size(bytes / 2, true, true),
            10 => Some(Scalar::F8(Float8::E4M3)),
            11 => Some(Scalar::F8(Float8::E4M3Fnuz)),
            12 => Some(Scalar::F8(Float8::E5M2)),
            13 => Some(Scalar::F8(Float8::E5M2Fnuz)),
            _ => None,
        };
        let other = || Element::Other(format!("DLPack's type {}", self.type_code));
        number.map_or_else(other, Element::Number)
    }
}
