//! The handles that applications hold, and their reference counts.
//!
//! The ICD loader reads the dispatch table from a handle before the driver sees it. So a handle
//! is the address of a cell that is never freed, and a stale one leads to an error, not a crash.
//! A handle is checked by its address: it is never dereferenced.

use crate::{Error, Result, require};
use opencl_sys::cl_int;
use parking_lot::Mutex;
use std::{
    any::Any,
    collections::VecDeque,
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicUsize, Ordering},
    },
};

#[repr(C)]
struct Cell {
    dispatch_table: usize,
    slot: Mutex<Slot>,
}

#[derive(Default)]
struct Slot {
    /// The handle is valid while anything holds its object, as a kernel holds its program.
    object: Option<Weak<dyn Any + Send + Sync>>,
    /// One for each of the application's references.
    references: Vec<Arc<dyn Any + Send + Sync>>,
}

static DISPATCH_TABLE: AtomicUsize = AtomicUsize::new(0);
/// Each is twice as long as the one before.
static SLABS: [OnceLock<Box<[Cell]>>; 32] = [const { OnceLock::new() }; _];
/// Oldest first, so that a stale handle stays invalid for as long as can be.
static FREE: Mutex<VecDeque<&'static Cell>> = Mutex::new(VecDeque::new());
const FIRST_SLAB: usize = 1024;

/// Sets the address that every handle starts with. Call it before any object is made.
pub fn set_dispatch_table(address: usize) {
    DISPATCH_TABLE.store(address, Ordering::Relaxed);
}

/// An object's own handle. It becomes invalid when dropped.
pub struct Handle(&'static Cell);

pub trait Object: Any + Send + Sync {
    /// The error for a handle that is not one of these.
    const INVALID: cl_int;

    fn handle(&self) -> &Handle;

    fn address(&self) -> usize {
        self.handle().address()
    }
}

macro_rules! object {
    ($type:ty, $invalid:ident) => {
        impl $crate::handle::Object for $type {
            const INVALID: opencl_sys::cl_int = opencl_sys::$invalid;

            fn handle(&self) -> &$crate::handle::Handle {
                &self.handle
            }
        }
    };
}
pub(crate) use object;

impl Handle {
    fn new() -> Self {
        let mut free = FREE.lock();
        if free.len() < FIRST_SLAB / 2 {
            let count = SLABS.iter().take_while(|slab| slab.get().is_some()).count();
            let cell = |_| Cell {
                dispatch_table: DISPATCH_TABLE.load(Ordering::Relaxed),
                slot: Mutex::default(),
            };
            free.extend(SLABS[count].get_or_init(|| (0..FIRST_SLAB << count).map(cell).collect()));
        }
        Self(free.pop_front().expect("it was just refilled"))
    }

    pub fn address(&self) -> usize {
        std::ptr::from_ref(self.0) as usize
    }

    pub fn references(&self) -> u32 {
        self.0.slot.lock().references.len() as u32
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.0.slot.lock().object = None;
        FREE.lock().push_back(self.0);
    }
}

/// Makes an object with a handle. The application has no reference to it until [`retain`].
pub(crate) fn create<T: Object>(make: impl FnOnce(Handle) -> T) -> Arc<T> {
    let object = Arc::new(make(Handle::new()));
    let weak = Arc::downgrade(&object);
    object.handle().0.slot.lock().object = Some(weak);
    object
}

pub fn find<T: Object>(address: usize) -> Result<Arc<T>> {
    let cell = SLABS.iter().map_while(OnceLock::get).find_map(|slab| {
        let offset = address.wrapping_sub(slab.as_ptr() as usize);
        slab.get(offset / size_of::<Cell>())
            .filter(|_| offset.is_multiple_of(size_of::<Cell>()))
    });
    let object = cell.and_then(|cell| cell.slot.lock().object.as_ref()?.upgrade());
    object
        .and_then(|object| object.downcast().ok())
        .ok_or(Error(T::INVALID))
}

/// Gives the application a reference, and returns the handle.
pub fn retain<T: Object>(object: Arc<T>) -> usize {
    let (cell, address) = (object.handle().0, object.address());
    cell.slot.lock().references.push(object);
    address
}

pub fn release<T: Object>(object: Arc<T>) -> Result {
    let reference = object.handle().0.slot.lock().references.pop();
    require(reference.is_some(), T::INVALID)
}
