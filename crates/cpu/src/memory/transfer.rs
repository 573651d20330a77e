//! Moves data between a wave's lanes and addresses that have been checked.
//!
//! Other threads may be using the same memory, as on the hardware, so nothing here makes a
//! reference to it other than an atomic one.

use super::Operands;
use crate::wave::{MAX_LANES, Row, lanes_of};
use std::ptr::with_exposed_provenance_mut as pointer;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use wavesmith_ir::{Access, AccessKind, AtomicOp, Space, Width, eval};

/// How lanes' elements alternate in a wave's scratch memory.
#[derive(Clone, Copy)]
pub(super) struct ScratchLayout {
    pub start: u64,
    /// A power of two.
    pub element: u64,
    pub lanes: u64,
}

impl ScratchLayout {
    /// The address of the byte that a lane has `bytes` after the one at `address`.
    pub fn advance(self, address: u64, bytes: u64) -> u64 {
        let within = self.element - 1;
        let whole_elements = (((address - self.start) & within) + bytes) & !within;
        address + bytes + whole_elements * (self.lanes - 1)
    }
}

/// Calls a function with the size as a constant.
macro_rules! for_size {
    ($bytes:expr, $function:ident $args:tt) => {
        match $bytes {
            1 => $function::<1> $args,
            2 => $function::<2> $args,
            4 => $function::<4> $args,
            8 => $function::<8> $args,
            12 => $function::<12> $args,
            _ => $function::<16> $args,
        }
    };
}
pub(super) use for_size;

/// # Safety
/// `bytes` at `address` are readable.
pub(super) unsafe fn uniform_load(address: u64, bytes: usize, operands: &mut Operands) {
    let dwords = &mut operands.loaded[0].0[..16];
    dwords.fill(0);
    let into = dwords.as_mut_ptr().cast::<u8>();
    // SAFETY: the source is readable, and no scalar load is longer than those 16 dwords.
    unsafe { into.copy_from_nonoverlapping(pointer(address as usize), bytes.min(64)) };
}

/// # Safety
/// The bytes of `lanes` accesses from `address` on allow the access, which is a load or a store.
#[inline(always)]
pub(super) unsafe fn consecutive(
    access: Access,
    address: u64,
    lanes: usize,
    operands: &mut Operands,
) {
    #[inline(always)]
    unsafe fn sized<const BYTES: usize>(
        kind: AccessKind,
        address: u64,
        lanes: usize,
        operands: &mut Operands,
    ) {
        let places = (0..lanes.min(MAX_LANES)).map(|lane| (lane, address + (lane * BYTES) as u64));
        // SAFETY: the caller vouches for each place.
        unsafe { load_or_store::<BYTES>(kind, places, operands) }
    }
    // SAFETY: the caller's promise is passed on.
    unsafe { for_size!(access.bytes, sized(access.kind, address, lanes, operands)) }
}

/// Says whether an atomic changed memory other than LDS.
///
/// # Safety
/// For each lane of the mask, the bytes at its address allow the access. For those of
/// `interleaved` they are the lane's bytes in scratch memory. An atomic's address is aligned.
#[inline(always)]
pub(super) unsafe fn scattered(
    access: Access,
    addresses: &[u64; MAX_LANES],
    interleaved: u64,
    layout: ScratchLayout,
    operands: &mut Operands,
) -> bool {
    let mask = operands.mask & !interleaved;
    // SAFETY: the caller's promise is passed on. A lane's interleaved bytes are its own, so the
    // order between the two sets of lanes does not matter.
    unsafe {
        for lane in lanes_of(interleaved) {
            through_copy(access, addresses[lane], layout, lane, operands);
        }
        if let AccessKind::Atomic(op) = access.kind {
            return atomics(access, op, mask, addresses, operands);
        }
        let places = lanes_of(mask).map(|lane| (lane, addresses[lane]));
        for_size!(access.bytes, load_or_store(access.kind, places, operands));
    }
    false
}

#[inline(always)]
unsafe fn load_or_store<const BYTES: usize>(
    kind: AccessKind,
    places: impl Iterator<Item = (usize, u64)>,
    operands: &mut Operands,
) {
    let bytes = |address: u64| pointer::<u8>(address as usize);
    if kind == AccessKind::Load {
        for (lane, address) in places {
            for dword in 0..BYTES.div_ceil(4) {
                // SAFETY: the caller vouches for `BYTES` at the address.
                operands.loaded[dword].0[lane] = unsafe {
                    match BYTES {
                        1 => bytes(address).read().into(),
                        2 => bytes(address).cast::<u16>().read_unaligned().into(),
                        _ => bytes(address).cast::<u32>().add(dword).read_unaligned(),
                    }
                };
            }
        }
        return;
    }
    for (lane, address) in places {
        for dword in 0..BYTES.div_ceil(4) {
            let value = operands.data[dword].0[lane];
            // SAFETY: the caller vouches for `BYTES` at the address.
            unsafe {
                match BYTES {
                    1 => bytes(address).write(value as u8),
                    2 => bytes(address).cast::<u16>().write_unaligned(value as u16),
                    _ => bytes(address)
                        .cast::<u32>()
                        .add(dword)
                        .write_unaligned(value),
                }
            }
        }
    }
}

/// Makes one lane's access on a copy of its bytes in scratch memory, which no one else uses.
#[inline(never)]
unsafe fn through_copy(
    access: Access,
    address: u64,
    layout: ScratchLayout,
    lane: usize,
    operands: &mut Operands,
) {
    let mut copy = [0u64; 2];
    let copy = copy.as_mut_ptr().cast::<u8>();
    let place = copy.expose_provenance() as u64;
    let bytes = (0..access.bytes).map(|byte| {
        let own = pointer::<u8>(layout.advance(address, byte.into()) as usize);
        (own, copy.wrapping_add(byte.into()))
    });
    // SAFETY: the caller vouches for the lane's bytes, and the copy is aligned and long enough.
    unsafe {
        if access.kind != AccessKind::Store {
            bytes.clone().for_each(|(own, copy)| copy.write(own.read()));
        }
        match access.kind {
            AccessKind::Atomic(op) => {
                _ = atomics(access, op, 1 << lane, &[place; MAX_LANES], operands)
            }
            kind => for_size!(
                access.bytes,
                load_or_store(kind, [(lane, place)].into_iter(), operands)
            ),
        }
        if access.writes() {
            bytes.for_each(|(own, copy)| own.write(copy.read()));
        }
    }
}

/// Says whether memory other than LDS has changed.
#[inline(never)]
unsafe fn atomics(
    access: Access,
    op: AtomicOp,
    mask: u64,
    addresses: &[u64; MAX_LANES],
    operands: &mut Operands,
) -> bool {
    let mut lanes = Atomics {
        is_shared: access.space != Space::Lds,
        mask,
        addresses,
        operands,
    };
    // The common operations get loops of their own, which need not ask each lane what to do.
    macro_rules! with_own_loops {
        ($($common:ident)*) => {
            match (op, access.bytes) {
                $((AtomicOp::$common, 4) => lanes.apply::<false>(|| AtomicOp::$common),)*
                (_, 4) => lanes.apply::<false>(|| op),
                _ => lanes.apply::<true>(|| op),
            }
        };
    }
    // SAFETY: the caller's promise is passed on.
    unsafe { with_own_loops!(Add Swap CompareSwap MinS MinU MaxS MaxU And Or) }
}

struct Atomics<'a> {
    /// Whether other threads can use the memory. A group's LDS is used by one at a time.
    is_shared: bool,
    mask: u64,
    addresses: &'a [u64; MAX_LANES],
    operands: &'a mut Operands,
}

impl Atomics<'_> {
    #[inline(always)]
    unsafe fn apply<const WIDE: bool>(&mut self, op: impl Fn() -> AtomicOp) -> bool {
        let width = if WIDE { Width::B64 } else { Width::B32 };
        let Operands { data, loaded, .. } = self.operands;
        let operand = |rows: &[Row], lane: usize| match WIDE {
            true => u64::from(rows[0].0[lane]) | u64::from(rows[1].0[lane]) << 32,
            false => rows[0].0[lane].into(),
        };
        let mut in_lane = |old: u64, lane: usize| {
            loaded[0].0[lane] = old as u32;
            if WIDE {
                loaded[1].0[lane] = (old >> 32) as u32;
            }
            let second = &data[1 + usize::from(WIDE)..];
            eval::atomic(
                op(),
                width,
                old,
                [operand(data, lane), operand(second, lane)],
            )
        };
        let pointers = |address| {
            (
                pointer::<u64>(address as usize),
                pointer::<u32>(address as usize),
            )
        };
        if !self.is_shared {
            for lane in lanes_of(self.mask) {
                let (long, short) = pointers(self.addresses[lane]);
                // SAFETY: the address is aligned and writable, and no other thread uses it.
                unsafe {
                    match WIDE {
                        true => long.write(in_lane(long.read(), lane)),
                        false => short.write(in_lane(short.read().into(), lane) as u32),
                    }
                }
            }
            return false;
        }
        // Neighbouring lanes with one address take one locked operation between them.
        let (mut left, mut has_changed) = (self.mask, false);
        while let Some(first) = lanes_of(left).next() {
            let address = self.addresses[first];
            let alike = lanes_of(left).take_while(|&lane| self.addresses[lane] == address);
            let run = alike.fold(0, |run, lane| run | 1 << lane);
            left &= !run;
            let mut update = |old| {
                let new = lanes_of(run).fold(old, &mut in_lane);
                has_changed |= new != old;
                new
            };
            let (long, short) = pointers(address);
            // SAFETY: the address is aligned and writable.
            unsafe {
                match WIDE {
                    true => _ = AtomicU64::from_ptr(long).update(SeqCst, SeqCst, update),
                    false => {
                        _ = AtomicU32::from_ptr(short)
                            .update(SeqCst, SeqCst, |old| update(old.into()) as u32)
                    }
                }
            }
        }
        has_changed
    }
}
