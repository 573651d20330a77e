use crate::{
    Device, Error, Info, Result,
    handle::{self, Handle, Object, object},
    progress::Progress,
    require,
};
use opencl_sys::*;
use parking_lot::Mutex;
use std::{collections::BTreeMap, sync::Arc};
use wavesmith_runtime::{Agent, Buffer, Executable, Placement};

/// The application's callback for errors that happen later.
pub type Notify = Box<dyn Fn(&str) + Send + Sync>;

pub struct Context {
    handle: Handle,
    pub(crate) device: Arc<Device>,
    properties: Vec<cl_context_properties>,
    notify: Option<Notify>,
    /// Shared virtual memory, by address.
    shared: Mutex<BTreeMap<usize, Buffer>>,
}
object!(Context, CL_INVALID_CONTEXT);

impl Context {
    pub fn new(
        device: Arc<Device>,
        properties: Vec<cl_context_properties>,
        notify: Option<Notify>,
    ) -> Arc<Self> {
        handle::create(|handle| Self {
            handle,
            device,
            properties,
            notify,
            shared: Mutex::default(),
        })
    }

    pub(crate) fn agent(&self) -> &Agent {
        &self.device.agent
    }

    pub(crate) fn load(
        &self,
        code_object: &[u8],
    ) -> std::result::Result<Executable, wavesmith_runtime::Error> {
        self.agent().load(&(self.device.rewrite)(code_object))
    }

    /// Tells the checker that the application knows of a command's end.
    pub(crate) fn has_seen(&self, command: &Progress) {
        if let Some((order, clock)) = self.agent().order().zip(command.clock.get()) {
            order.learn(clock);
        }
    }

    /// Tells the user what an error code cannot: through the callback, or else on standard error.
    pub(crate) fn report(&self, message: impl std::fmt::Display) {
        match &self.notify {
            Some(notify) => notify(&message.to_string()),
            None => wavesmith_runtime::process::warn(message),
        }
    }

    pub(crate) fn require_same(&self, other: &Self) -> Result {
        require(std::ptr::eq(self, other), CL_INVALID_CONTEXT)
    }

    /// `clSVMAlloc`.
    pub fn allocate_shared(
        &self,
        flags: cl_svm_mem_flags,
        size: usize,
        alignment: usize,
    ) -> Option<usize> {
        let access = CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
        let valid = flags & !(access | CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS) == 0
            && (flags & access).count_ones() <= 1
            && (flags & CL_MEM_SVM_ATOMICS == 0 || flags & CL_MEM_SVM_FINE_GRAIN_BUFFER != 0)
            && (1..=self.device.max_allocation()).contains(&size)
            && alignment.count_ones() <= 1;
        let slack = if alignment > wavesmith_runtime::host::PADDING {
            alignment
        } else {
            0
        };
        let buffer = valid
            .then(|| (self.agent()).allocate_unset(Placement::Shared, size + slack))?
            .ok()?;
        let address = (buffer.address() as usize).next_multiple_of(alignment.max(1));
        self.shared.lock().insert(address, buffer);
        Some(address)
    }

    /// `clSVMFree`. It ignores an address that it does not know.
    pub fn free_shared(&self, address: usize) {
        self.shared.lock().remove(&address);
    }

    /// The shared virtual memory that holds `address`.
    pub(crate) fn shared_at(&self, address: usize) -> Option<Buffer> {
        let shared = self.shared.lock();
        let (_, buffer) = shared.range(..=address).next_back()?;
        (address - (buffer.address() as usize) < buffer.len()).then(|| buffer.clone())
    }

    pub fn info(&self, name: cl_context_info) -> Result<Info> {
        Ok(match name {
            CL_CONTEXT_REFERENCE_COUNT => Info::of(self.handle.references()),
            CL_CONTEXT_NUM_DEVICES => Info::of::<cl_uint>(1),
            CL_CONTEXT_DEVICES => Info::of(self.device.address()),
            CL_CONTEXT_PROPERTIES => Info::list(&self.properties),
            _ => return Err(Error(CL_INVALID_VALUE)),
        })
    }
}
