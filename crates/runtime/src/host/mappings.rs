//! The process's own memory, which kernels of a full-profile agent may use.

use super::Region;

/// The readable mapping that holds `address`.
pub(super) fn find(address: u64) -> Option<Region> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    String::from_utf8_lossy(&maps)
        .lines()
        .filter_map(parse)
        .find(|region| region.contains(address))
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
