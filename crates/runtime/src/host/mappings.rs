//! The process's own memory, as the operating system has mapped it.

use super::Region;
use std::ptr::NonNull;

/// The readable mappings, in rising order.
fn readable() -> Vec<Region> {
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    String::from_utf8_lossy(&maps)
        .lines()
        .filter_map(parse)
        .collect()
}

/// The readable mapping that holds `address`.
pub(super) fn find(address: u64) -> Option<Region> {
    readable()
        .into_iter()
        .find(|region| region.contains(address))
}

/// Whether all of `memory` can be written. `None` if some of it cannot even be read.
pub(super) fn is_writable(memory: NonNull<[u8]>) -> Option<bool> {
    let start = memory.addr().get();
    let end = start.checked_add(memory.len())?;
    let first = start - start % super::page_bytes();
    // SAFETY: the advice has the system prepare the pages for writing, as a driver does when it pins
    // them, and changes no byte.
    if unsafe { libc::madvise(first as *mut _, end - first, libc::MADV_POPULATE_WRITE) } == 0 {
        return Some(true);
    }
    // Only the list of mappings says why that failed, and it is far slower to read.
    let (mut reached, mut writable) = (start as u64, true);
    for region in readable() {
        if reached < end as u64 && region.contains(reached) {
            (reached, writable) = (region.end(), writable && region.writable);
        }
    }
    (reached >= end as u64).then_some(writable)
}

/// A line starts `7f12a000-7f12c000 rw-p`.
fn parse(line: &str) -> Option<Region> {
    let (range, permissions) = line.split_once(' ')?;
    let (start, end) = range.split_once('-')?;
    let start = u64::from_str_radix(start, 16).ok()?;
    let end = u64::from_str_radix(end, 16).ok()?;
    permissions.starts_with('r').then(|| Region {
        start,
        len: end - start,
        writable: permissions.starts_with("rw"),
        padded: false,
        shared: true,
    })
}
