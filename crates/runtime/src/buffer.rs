//! Memory that the host and kernels share.

use crate::{DeviceMemory, Error};
use bytemuck::Pod;
use std::{
    fmt,
    ptr::{self, NonNull},
    sync::Arc,
};

/// Memory at one address for the host and for kernels. Clones share it.
///
/// Kernels write to it whenever they run, so it lends no references: it is read and written by
/// copying. A copy made while a kernel writes may see any mix of old and new bytes.
#[derive(Clone)]
pub struct Buffer(Arc<dyn DeviceMemory>);

impl Buffer {
    pub(crate) fn new(memory: Box<dyn DeviceMemory>) -> Self {
        Self(memory.into())
    }

    pub fn address(&self) -> u64 {
        self.as_ptr().as_ptr() as u64
    }

    pub fn as_ptr(&self) -> NonNull<u8> {
        self.0.bytes().cast()
    }

    /// The size in bytes.
    pub fn len(&self) -> usize {
        self.0.bytes().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn range(&self, offset: usize, bytes: usize) -> Result<*mut u8, Error> {
        let len = self.len();
        match offset.checked_add(bytes) {
            Some(end) if end <= len => Ok(self.as_ptr().as_ptr().wrapping_add(offset)),
            _ => Err(Error::OutOfRange { offset, bytes, len }),
        }
    }

    /// Copies `values` in, from the byte `offset` on.
    pub fn write<T: Pod>(&self, offset: usize, values: &[T]) -> Result<(), Error> {
        let bytes = size_of_val(values);
        let to = self.range(offset, bytes)?;
        // SAFETY: `range` checked the bytes against memory that `self` keeps alive.
        unsafe { ptr::copy(values.as_ptr().cast(), to, bytes) };
        Ok(())
    }

    /// Fills `values`, from the byte `offset` on.
    pub fn read<T: Pod>(&self, offset: usize, values: &mut [T]) -> Result<(), Error> {
        let bytes = size_of_val(values);
        let from = self.range(offset, bytes)?;
        // SAFETY: as in `write`, and any bytes are a valid `T`.
        unsafe { ptr::copy(from, values.as_mut_ptr().cast(), bytes) };
        Ok(())
    }

    /// The contents, as many whole `T` as they hold.
    pub fn to_vec<T: Pod>(&self) -> Vec<T> {
        let mut values = vec![T::zeroed(); self.len() / size_of::<T>()];
        self.read(0, &mut values)
            .expect("the values were sized to fit");
        values
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} bytes at {:#x})", self.len(), self.address())
    }
}
