//! Python's objects as a kernel's arguments, by the types that its metadata gives.

use crate::array::{Array, Element, type_name};
use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyFloat, PyInt, PyList, PyTuple};
use smallvec::SmallVec;
use wavesmith::Argument;
use wavesmith::hsaco::{self, ValueKind};
use wavesmith_input::{Number, Scalar};

type Bytes = SmallVec<[u8; 16]>;

/// An argument that points to this many bytes of LDS, as OpenCL C's `local` pointers do.
#[pyclass(frozen, module = "wavesmith")]
pub struct Local {
    #[pyo3(get)]
    bytes: u32,
}

#[pymethods]
impl Local {
    #[new]
    fn new(bytes: u32) -> Self {
        Self { bytes }
    }
}

/// An argument, before its array is opened to the device.
pub enum Given {
    Array(Array),
    Ready(Argument),
}

/// What a kernel takes in one place.
pub enum Parameter {
    /// With the type that it points to.
    Pointer(Option<Scalar>),
    Value {
        bytes: usize,
        element: Option<Scalar>,
    },
    Lds,
    /// An image or a sampler, for which Python has no objects.
    Opaque,
    /// The kernel has no list of arguments.
    Unknown,
}

impl Parameter {
    pub fn of(metadata: &hsaco::Argument) -> Self {
        match metadata.kind {
            ValueKind::GlobalBuffer => Self::Pointer(Scalar::of_pointee(metadata)),
            ValueKind::DynamicSharedPointer => Self::Lds,
            ValueKind::Image | ValueKind::Sampler => Self::Opaque,
            _ => Self::Value {
                bytes: metadata.size as usize,
                element: Scalar::of_value(metadata),
            },
        }
    }

    pub fn take(&self, object: &Bound<PyAny>) -> PyResult<Given> {
        let wrong = |expected: &str| {
            PyTypeError::new_err(format!("expected {expected}, not {}", type_name(object)))
        };
        match *self {
            Self::Lds | Self::Unknown if let Ok(local) = object.cast::<Local>() => {
                Ok(Given::Ready(Argument::Local(local.get().bytes)))
            }
            Self::Opaque => Err(PyTypeError::new_err(
                "images and samplers cannot be passed from Python; `wavesmith run` takes them",
            )),
            Self::Lds => Err(wrong("LDS, such as `wavesmith.Local(1024)`")),
            Self::Pointer(_) | Self::Unknown if object.is_none() => {
                Ok(Given::Ready(Argument::Address(0)))
            }
            Self::Pointer(wanted) => {
                let array = Array::of(object)?.ok_or_else(|| wrong("an array"))?;
                check_element(wanted, &array.element)?;
                Ok(Given::Array(array))
            }
            Self::Value {
                bytes,
                element: Some(element),
            } => typed_value(object, bytes, element).map(value),
            Self::Value {
                bytes,
                element: None,
            } => untyped_value(object, bytes),
            Self::Unknown => match Array::of(object)? {
                Some(array) if is_value(object, &array) => Ok(value(array.to_vec().into())),
                Some(array) => Ok(Given::Array(array)),
                None => Err(wrong(
                    "an array, or a number with a size such as `numpy.uint32(7)`, since the kernel's metadata gives no type",
                )),
            },
        }
    }
}

fn value(bytes: Bytes) -> Given {
    Given::Ready(Argument::Value(bytes))
}

/// Where the metadata leaves it open, NumPy's numbers and `bytes` are passed themselves, and all
/// other arrays by their address.
fn is_value(object: &Bound<PyAny>, array: &Array) -> bool {
    array.is_scalar || object.is_instance_of::<PyBytes>()
}

fn check_element(wanted: Option<Scalar>, given: &Element) -> PyResult<()> {
    let given = match (wanted, given) {
        (Some(wanted), Element::Number(given)) if !wanted.suits(*given) => given.to_string(),
        (Some(wanted), Element::Other(given)) if wanted.bytes() > 1 => given.clone(),
        _ => return Ok(()),
    };
    let wanted = wanted.map(|it| it.to_string()).unwrap_or_default();
    Err(PyTypeError::new_err(format!(
        "expected an array of {wanted}, or raw bytes as u8, not one of {given}"
    )))
}

fn encode(number: Number, element: Scalar) -> PyResult<Bytes> {
    let too_large = || PyOverflowError::new_err(format!("the number does not fit {element}"));
    let bits = element.bits_of(number).ok_or_else(too_large)?;
    Ok(bits.to_le_bytes()[..element.bytes()].into())
}

fn number(object: &Bound<PyAny>, element: Scalar) -> PyResult<Bytes> {
    match element.is_float() {
        true => encode(Number::Float(object.extract()?), element),
        false => encode(Number::Integer(object.extract()?), element),
    }
}

/// A number, or a vector of them.
fn typed_value(object: &Bound<PyAny>, size: usize, element: Scalar) -> PyResult<Bytes> {
    if let Ok(bytes) = object.cast::<PyBytes>() {
        return Ok(bytes.as_bytes().into());
    }
    if size == element.bytes() {
        return number(object, element);
    }
    let mut bytes = Bytes::new();
    if object.is_instance_of::<PyTuple>() || object.is_instance_of::<PyList>() {
        for item in object.try_iter()? {
            bytes.extend(number(&item?, element)?);
        }
    } else {
        let array = Array::required(object)?;
        check_element(Some(element), &array.element)?;
        bytes = array.to_vec().into();
    }
    // A vector of three takes the room of four.
    if bytes.len() == 3 * element.bytes() && size == 4 * element.bytes() {
        bytes.resize(size, 0);
    }
    Ok(bytes)
}

/// A value of which the metadata gives only the size, as HIP's and Triton's does.
fn untyped_value(object: &Bound<PyAny>, size: usize) -> PyResult<Given> {
    let wrong = || {
        PyTypeError::new_err(format!(
            "expected a value of {size} bytes, not {}",
            type_name(object)
        ))
    };
    let sized = |number: Number| {
        let element = match number {
            Number::Integer(value) => Scalar::of_size(size, false, value < 0),
            Number::Float(_) => Scalar::of_size(size, true, true),
        };
        encode(number, element.ok_or_else(wrong)?).map(value)
    };
    if object.is_instance_of::<PyInt>() {
        return sized(Number::Integer(object.extract()?));
    }
    if let Ok(float) = object.cast::<PyFloat>() {
        return sized(Number::Float(float.value()));
    }
    // Some compilers pass pointers by value.
    if object.is_none() {
        return Ok(Given::Ready(Argument::Address(0)));
    }
    let array = Array::of(object)?.ok_or_else(wrong)?;
    let bytes = array.addresses.len();
    match array.element {
        _ if size == 8 && !is_value(object, &array) => Ok(Given::Array(array)),
        _ if bytes == size => Ok(value(array.to_vec().into())),
        Element::Number(element) if array.is_scalar && bytes == element.bytes() => {
            sized(element.value(&array.to_vec()))
        }
        _ => Err(wrong()),
    }
}
