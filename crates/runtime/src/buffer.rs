//! Memory that kernels use.

use crate::{Agent, DeviceMemory, Error, host::MemoryFile};
use bytemuck::Pod;
use std::{fmt, ptr::NonNull, sync::Arc};

/// Memory of an agent. Clones share it.
///
/// Kernels write to it whenever they run, so it lends no references: it is read and written by
/// copying. A copy made while a kernel writes may see any mix of old and new bytes.
#[derive(Clone)]
pub struct Buffer(Arc<Owned>);

struct Owned {
    memory: Box<dyn DeviceMemory>,
    agent: Agent,
}

impl Buffer {
    pub(crate) fn new(agent: Agent, memory: Box<dyn DeviceMemory>) -> Self {
        Self(Arc::new(Owned { memory, agent }))
    }

    pub fn address(&self) -> u64 {
        self.as_ptr().as_ptr() as u64
    }

    /// The host may use it only if the buffer [`is_shared`](Self::is_shared).
    pub fn as_ptr(&self) -> NonNull<u8> {
        self.0.memory.bytes().cast()
    }

    /// Whether the host can reach it at its address. On the CPU device, it always can.
    pub fn is_shared(&self) -> bool {
        self.0.memory.is_shared()
    }

    /// The size in bytes.
    pub fn len(&self) -> usize {
        self.0.memory.bytes().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Moves it into a file that other processes can map, at the same address. The first time, this
    /// waits until no kernel runs.
    pub fn export(&self) -> Result<Arc<MemoryFile>, Error> {
        self.0.memory.export()
    }

    fn range(&self, offset: usize, bytes: usize) -> Result<u64, Error> {
        let len = self.len();
        match offset.checked_add(bytes) {
            Some(end) if end <= len => Ok(self.address() + offset as u64),
            _ => Err(Error::OutOfRange { offset, bytes, len }),
        }
    }

    /// Copies `values` in, from the byte `offset` on.
    pub fn write<T: Pod>(&self, offset: usize, values: &[T]) -> Result<(), Error> {
        let bytes = size_of_val(values);
        let to = self.range(offset, bytes)?;
        // SAFETY: `range` checked the bytes against memory that `self` keeps alive.
        unsafe { self.0.agent.heap().copy(to, values.as_ptr() as u64, bytes) }
    }

    /// Fills `values`, from the byte `offset` on.
    pub fn read<T: Pod>(&self, offset: usize, values: &mut [T]) -> Result<(), Error> {
        let (to, bytes) = (values.as_mut_ptr() as u64, size_of_val(values));
        let from = self.range(offset, bytes)?;
        // SAFETY: as in `write`, and any bytes are a valid `T`.
        unsafe { self.0.agent.heap().copy(to, from, bytes) }
    }

    /// The contents, as many whole `T` as they hold. Fails if the device has lost its memory.
    pub fn try_to_vec<T: Pod>(&self) -> Result<Vec<T>, Error> {
        let mut values = vec![T::zeroed(); self.len() / size_of::<T>()];
        self.read(0, &mut values).map(|()| values)
    }

    /// # Panics
    /// Where [`try_to_vec`](Self::try_to_vec) fails, which it never does for a shared buffer.
    pub fn to_vec<T: Pod>(&self) -> Vec<T> {
        self.try_to_vec().expect("the device has lost the buffer")
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} bytes at {:#x})", self.len(), self.address())
    }
}
