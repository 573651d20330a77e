//! Data files: NumPy's format if the name ends in `.npy`, and else raw bytes.

use anyhow::{Context, Result, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriterBuilder};
use std::path::Path;
use wavesmith_input::{Scalar, with_type};

pub fn is_npy(path: &Path) -> bool {
    has_extension(path, "npy")
}

pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// A data file, taken apart.
pub struct Data<'a> {
    /// Empty for raw bytes.
    pub header: &'a [u8],
    pub bytes: &'a [u8],
    /// `None` for raw bytes, and for records and the like.
    pub element: Option<Scalar>,
    /// Empty for raw bytes.
    pub shape: Vec<u64>,
}

impl<'a> Data<'a> {
    pub fn of(path: &Path, contents: &'a [u8]) -> Result<Self> {
        refuse_archive(path)?;
        if is_npy(path) {
            return split(contents).with_context(|| format!("cannot use {}", path.display()));
        }
        Ok(Self {
            header: &[],
            bytes: contents,
            element: None,
            shape: Vec::new(),
        })
    }
}

/// Raw bytes are never what a name that ends in `.npz` means.
pub fn refuse_archive(path: &Path) -> Result<()> {
    ensure!(
        !has_extension(path, "npz"),
        "{} names an archive of arrays; use one .npy file for each, as `numpy.save` writes",
        path.display()
    );
    Ok(())
}

/// The data of a `.npy` file must be laid out as C would have it.
fn split(file: &[u8]) -> Result<Data<'_>> {
    let mut data = file;
    let header = NpyHeader::from_reader(&mut data).context("it is not a .npy file")?;
    let dtype = header.dtype();
    let item = dtype
        .num_bytes()
        .filter(|_| !dtype.uses_pickled_array())
        .context("it holds Python objects, not numbers")?;
    ensure!(
        !is_big_endian(&dtype),
        "it is big-endian; save `a.astype(a.dtype.newbyteorder('<'))`"
    );
    let long_axes = header.shape().iter().filter(|&&size| size > 1).count();
    ensure!(
        header.order() == Order::C || long_axes < 2,
        "it is in Fortran order; save `numpy.ascontiguousarray(a)`"
    );
    let expected = u128::from(header.len()) * item as u128;
    ensure!(
        data.len() as u128 == expected,
        "its header promises {expected} bytes of data, and it has {}",
        data.len()
    );
    Ok(Data {
        header: &file[..file.len() - data.len()],
        bytes: data,
        element: element_of(&dtype),
        shape: header.shape().to_vec(),
    })
}

fn element_of(dtype: &DType) -> Option<Scalar> {
    let DType::Plain(scalar) = dtype else {
        return None;
    };
    let bits = 8 * scalar.size_field();
    let name = match scalar.type_char() {
        TypeChar::Int => format!("i{bits}"),
        TypeChar::Uint | TypeChar::Bool => format!("u{bits}"),
        TypeChar::Float => format!("f{bits}"),
        TypeChar::Complex => format!("f{}", bits / 2),
        _ => return None,
    };
    name.parse().ok()
}

fn is_big_endian(dtype: &DType) -> bool {
    match dtype {
        DType::Plain(scalar) => scalar.endianness() == Endianness::Big,
        DType::Array(_, element) => is_big_endian(element),
        DType::Record(fields) => fields.iter().any(|field| is_big_endian(&field.dtype)),
    }
}

pub fn encode(element: Scalar, shape: &[u64], data: &[u8]) -> Result<Vec<u8>> {
    let mut file = Vec::with_capacity(data.len() + 128);
    with_type!(element, T => {
        let options = npyz::WriteOptions::<T>::new().default_dtype().shape(shape);
        let mut writer = options.writer(&mut file).begin_nd()?;
        writer.extend(data.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned))?;
        writer.finish()?;
    });
    Ok(file)
}
