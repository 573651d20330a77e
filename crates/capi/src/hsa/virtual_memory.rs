//! Virtual memory management: a program reserves addresses, makes pieces of memory, and maps those at will.

use super::{agent::Role, convert::*, pool::Pool, shared::open_to_kernels, table::fresh_handle};
use parking_lot::Mutex;
use std::{
    collections::BTreeMap,
    fs::File,
    ops::Range,
    os::fd::{BorrowedFd, IntoRawFd},
    sync::Arc,
};
use wavesmith_runtime::{
    Buffer,
    host::{MemoryFile, Pages, page_bytes},
};

/// The bits of `hsa_access_permission_t`.
const READ: u32 = 1;
const WRITE: u32 = 2;

/// Memory that has no address yet. It lasts while the program has its handle, or has it mapped.
struct Piece {
    handle: u64,
    file: MemoryFile,
    pool: Pool,
    /// `hsa_amd_memory_type_t`, for those who ask.
    kind: u32,
    _claim: Option<super::memory::Claim>,
}

struct Mapping {
    bytes: usize,
    piece: Arc<Piece>,
    access: Vec<(Role, u32)>,
}

struct Reservation {
    pages: Arc<Pages>,
    /// By their offsets.
    mappings: BTreeMap<usize, Mapping>,
    /// What kernels can reach.
    open: Vec<Buffer>,
}

/// By their addresses.
static RESERVATIONS: Mutex<BTreeMap<u64, Reservation>> = Mutex::new(BTreeMap::new());
/// By their handles, each with the number of times that the program holds it.
static PIECES: Mutex<BTreeMap<u64, (Arc<Piece>, u32)>> = Mutex::new(BTreeMap::new());

pub fn clear() {
    RESERVATIONS.lock().clear();
    PIECES.lock().clear();
}

/// The start, size and pool of the mapping that holds `address`, or of the reservation, with no pool.
pub fn describe(address: u64) -> Option<(u64, usize, Option<Pool>)> {
    let described = with_part(address, 1, |reservation, part| {
        let start = address - part.start as u64;
        Ok(match reservation.mapping_at(part.start) {
            Ok((offset, own)) => (start + offset as u64, own.bytes, Some(own.piece.pool)),
            Err(_) => (start, reservation.pages.bytes().len(), None),
        })
    });
    described.ok()
}

/// Gives `act` the reservation that holds these bytes, and their offsets in it.
fn with_part<T>(
    address: u64,
    bytes: usize,
    act: impl FnOnce(&mut Reservation, Range<usize>) -> Result<T>,
) -> Result<T> {
    valid(address != 0 && bytes != 0)?;
    let mut all = RESERVATIONS.lock();
    let below = all.range_mut(..=address).next_back();
    let (start, reservation) = below.ok_or(Status::INVALID_ALLOCATION)?;
    let offset = (address - start) as usize;
    let end = offset.saturating_add(bytes);
    require(
        end <= reservation.pages.bytes().len(),
        Status::INVALID_ALLOCATION,
    )?;
    act(reservation, offset..end)
}

impl Reservation {
    fn mapping_at(&self, offset: usize) -> Result<(usize, &Mapping)> {
        let below = self.mappings.range(..=offset).next_back();
        let holder = below.filter(|(start, mapping)| offset - **start < mapping.bytes);
        holder
            .map(|(&start, mapping)| (start, mapping))
            .ok_or(Status::INVALID_ALLOCATION)
    }

    /// Fails unless `part` consists of whole mappings.
    fn require_mapped(&self, part: &Range<usize>) -> Result {
        let mut within = self.mappings.range(part.clone());
        let end = within.try_fold(part.start, |end, (&start, mapping)| {
            (start == end).then_some(start + mapping.bytes)
        });
        require(end == Some(part.end), Status::INVALID_ALLOCATION)
    }

    /// Opens to kernels what some GPU may use. Neighbours with the same access are one buffer, since
    /// an access may straddle them.
    fn reopen(&mut self) -> Result {
        let mut runs: Vec<(Range<usize>, u32)> = Vec::new();
        for (&start, mapping) in &self.mappings {
            let of_gpus = mapping
                .access
                .iter()
                .filter(|(role, _)| *role != Role::Host);
            let access = of_gpus.fold(0, |all, (_, access)| all | access);
            match runs.last_mut() {
                Some((run, same)) if (run.end, *same) == (start, access) => {
                    run.end += mapping.bytes
                }
                _ => runs.push((start..start + mapping.bytes, access)),
            }
        }
        let open = runs.into_iter().filter(|&(_, access)| access != 0);
        self.open = open
            .map(|(run, access)| open_to_kernels(self.pages.clone(), run, access & WRITE != 0))
            .collect::<Result<_>>()?;
        Ok(())
    }
}

fn require_pages(numbers: &[usize]) -> Result {
    valid(
        numbers
            .iter()
            .all(|number| number.is_multiple_of(page_bytes())),
    )
}

fn reserve(address: Out<u64>, bytes: usize, wish: usize, alignment: usize) -> Result {
    let (address, alignment) = (given(address)?, alignment.max(page_bytes()));
    valid(bytes > 0 && alignment.is_power_of_two())?;
    let pages = Pages::reserve(wish, bytes, alignment).ok_or(Status::OUT_OF_RESOURCES)?;
    let start = *address.write(pages.bytes().addr().get() as u64);
    let reservation = Reservation {
        pages: Arc::new(pages),
        mappings: BTreeMap::new(),
        open: Vec::new(),
    };
    RESERVATIONS.lock().insert(start, reservation);
    Ok(())
}

fn hold(piece: Arc<Piece>) -> u64 {
    let handle = piece.handle;
    PIECES.lock().entry(handle).or_insert((piece, 0)).1 += 1;
    handle
}

fn piece(handle: u64) -> Result<Arc<Piece>> {
    let found = PIECES.lock().get(&handle).map(|(piece, _)| piece.clone());
    found.ok_or(Status::INVALID_ALLOCATION)
}

/// `hsa_amd_memory_access_desc_t`
#[repr(C)]
pub struct Access {
    permissions: u32,
    agent: u64,
}

entry_points! {
    fn hsa_amd_vmem_address_reserve(address: Out<u64>, bytes: usize, wish: usize, _flags: u64) {
        reserve(address, bytes, wish, 0)
    }

    fn hsa_amd_vmem_address_reserve_align(address: Out<u64>, bytes: usize, wish: usize, alignment: usize, _flags: u64) {
        reserve(address, bytes, wish, alignment)
    }

    fn hsa_amd_vmem_address_free(address: u64, bytes: usize) {
        with_part(address, bytes, |reservation, part| {
            valid(part.start == 0 && part.end.next_multiple_of(page_bytes()) == reservation.pages.bytes().len())?;
            require(reservation.mappings.is_empty(), Status::RESOURCE_FREE)
        })?;
        RESERVATIONS.lock().remove(&address);
        Ok(())
    }

    fn hsa_amd_vmem_handle_create(pool: u64, bytes: usize, kind: u32, _flags: u64, handle: Out<u64>) {
        let (pool, handle) = (Pool::of(pool)?, given(handle)?);
        valid(bytes > 0 && pool.can_allocate())?;
        require_pages(&[bytes])?;
        let _claim = Some(super::memory::Claim::new(pool, bytes)?);
        let file = MemoryFile::new(bytes).map_err(reported)?;
        handle.write(hold(Arc::new(Piece { handle: fresh_handle(), file, pool, kind, _claim })));
        Ok(())
    }

    fn hsa_amd_vmem_handle_release(handle: u64) {
        let mut pieces = PIECES.lock();
        let (_, holds) = pieces.get_mut(&handle).ok_or(Status::INVALID_ALLOCATION)?;
        *holds -= 1;
        if *holds == 0 {
            pieces.remove(&handle);
        }
        Ok(())
    }

    fn hsa_amd_vmem_retain_alloc_handle(handle: Out<u64>, address: u64) {
        let handle = given(handle)?;
        let piece = with_part(address, 1, |reservation, part| Ok(reservation.mapping_at(part.start)?.1.piece.clone()))?;
        put(Some(handle), hold(piece))
    }

    fn hsa_amd_vmem_get_alloc_properties_from_handle(handle: u64, pool: Out<u64>, kind: Out<u32>) {
        let piece = piece(handle)?;
        put(pool, piece.pool.handle())?;
        put(kind, piece.kind)
    }

    fn hsa_amd_vmem_map(address: u64, bytes: usize, offset: usize, handle: u64, _flags: u64) {
        require_pages(&[address as usize, bytes, offset])?;
        let piece = piece(handle)?;
        with_part(address, bytes, |reservation, part| {
            let last_before = reservation.mappings.range(..part.end).next_back();
            valid(last_before.is_none_or(|(start, other)| start + other.bytes <= part.start))?;
            reservation.pages.show(part.clone(), &piece.file, offset).map_err(reported)?;
            reservation.mappings.insert(part.start, Mapping { bytes, piece, access: Vec::new() });
            Ok(())
        })
    }

    fn hsa_amd_vmem_unmap(address: u64, bytes: usize) {
        with_part(address, bytes, |reservation, part| {
            reservation.require_mapped(&part)?;
            reservation.mappings.extract_if(part.clone(), |_, _| true).for_each(drop);
            reservation.reopen()?;
            reservation.pages.hide(part).map_err(reported)
        })
    }

    fn hsa_amd_vmem_set_access(address: u64, bytes: usize, wishes: *const Access, count: usize) {
        let wishes = list(wishes, given(count.try_into().ok())?)?.iter();
        let wishes: Vec<_> = wishes.map(|wish| Ok((Role::of(wish.agent)?, wish.permissions))).collect::<Result<_>>()?;
        valid(!wishes.is_empty() && wishes.iter().all(|(_, access)| access & !(READ | WRITE) == 0))?;
        with_part(address, bytes, |reservation, part| {
            reservation.require_mapped(&part)?;
            for (_, mapping) in reservation.mappings.range_mut(part) {
                mapping.access.retain(|(role, _)| wishes.iter().all(|(other, _)| other != role));
                mapping.access.extend(&wishes);
            }
            reservation.reopen()
        })
    }

    fn hsa_amd_vmem_get_access(address: u64, permissions: Out<u32>, agent: u64) {
        let role = Role::of(agent)?;
        with_part(address, 1, |reservation, part| {
            let own = reservation.mapping_at(part.start)?.1.access.iter().find(|(other, _)| *other == role);
            put(permissions, own.map_or(0, |&(_, access)| access))
        })
    }

    fn hsa_amd_vmem_export_shareable_handle(descriptor: Out<i32>, handle: u64, _flags: u64) {
        let descriptor = given(descriptor)?;
        let copy = piece(handle)?.file.file().try_clone().or(Err(Status::OUT_OF_RESOURCES))?;
        put(Some(descriptor), copy.into_raw_fd())
    }

    fn hsa_amd_vmem_import_shareable_handle(descriptor: i32, handle: Out<u64>) {
        let handle = given(handle)?;
        valid(descriptor >= 0)?;
        let copy = given(BorrowedFd::borrow_raw(descriptor).try_clone_to_owned().ok())?;
        let file = given(MemoryFile::of(File::from(copy)))?;
        let pool = Pool::first_of(given(Role::all().nth(1))?);
        put(Some(handle), hold(Arc::new(Piece { handle: fresh_handle(), file, pool, kind: 0, _claim: None })))
    }
}
