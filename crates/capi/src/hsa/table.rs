//! The objects that handles stand for.

use super::convert::{Result, Status, warn};
use parking_lot::RwLock;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

/// A handle that nothing has had before. The fixed ones, of agents and the like, lie below these.
pub fn fresh_handle() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1 << 32);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub struct Table<T> {
    objects: RwLock<FxHashMap<u64, Arc<T>>>,
    /// For a handle that is not here.
    invalid: Status,
}

impl<T> Table<T> {
    pub const fn new(invalid: Status) -> Self {
        let objects = RwLock::new(FxHashMap::with_hasher(FxBuildHasher));
        Self { objects, invalid }
    }

    pub fn insert(&self, handle: u64, object: T) -> u64 {
        self.objects.write().insert(handle, Arc::new(object));
        handle
    }

    pub fn add(&self, object: T) -> u64 {
        self.insert(fresh_handle(), object)
    }

    /// For a use that neither waits nor calls back.
    #[inline]
    pub fn with<R>(&self, handle: u64, look: impl FnOnce(&Arc<T>) -> R) -> Result<R> {
        self.objects
            .read()
            .get(&handle)
            .map(look)
            .ok_or(self.invalid)
    }

    pub fn find(&self, handle: u64) -> Result<Arc<T>> {
        self.with(handle, Arc::clone)
    }

    pub fn remove(&self, handle: u64) -> Result<Arc<T>> {
        self.objects.write().remove(&handle).ok_or(self.invalid)
    }

    /// In the order of their handles.
    pub fn all(&self) -> Vec<(u64, Arc<T>)> {
        let mut all: Vec<_> = self.objects.read().clone().into_iter().collect();
        all.sort_by_key(|&(handle, _)| handle);
        all
    }

    pub fn clear(&self) {
        // Dropping an object may wait for a thread that is using the table.
        let objects = std::mem::take(&mut *self.objects.write());
        drop(objects);
    }
}

/// For calls that have no status to return.
#[inline]
pub fn or_complain<T: Default>(result: Result<T>) -> T {
    #[cold]
    fn complain(status: Status) {
        static ONCE: std::sync::Once = std::sync::Once::new();
        let text = status.text().unwrap_or_default().to_string_lossy();
        ONCE.call_once(|| warn(format!("a call without a status was ignored: {text}")));
    }
    result.map_err(complain).unwrap_or_default()
}
