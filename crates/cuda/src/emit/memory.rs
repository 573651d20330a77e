//! Loads and stores. NVIDIA's must be aligned, and have no rule for threads that store to one place.

use super::Emitter;
use super::text::{Operand, bits_type, ptx};
use crate::graph::{Access, Space, Value};
use crate::lower::WARP;
use std::fmt;
use wavesmith_ir::Width;

/// A register and a number of bytes beyond it.
#[derive(Clone, Copy)]
pub(super) struct Address(Operand, i64);

impl Address {
    fn plus(self, bytes: u8) -> Self {
        Self(self.0, self.1 + i64::from(bytes))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}+{}]", self.0, self.1)
    }
}

/// The start of an instruction that runs only where a condition holds.
#[derive(Clone, Copy)]
pub(super) struct Guard(pub Operand);

impl fmt::Display for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Operand::Bits(_, 1) => Ok(()),
            condition => write!(f, "@{condition} "),
        }
    }
}

pub(super) fn space_name(space: Space) -> &'static str {
    match space {
        Space::Global => "global",
        Space::Shared => "shared",
        Space::Local => "local",
    }
}

/// A load or a store, and the dwords that it moves.
struct Transfer {
    access: Access,
    is_volatile: bool,
    address: Address,
    /// What the address is known to be a multiple of.
    alignment: u8,
    dwords: Vec<Operand>,
}

impl Transfer {
    /// What the address must be a multiple of, for the access not to go byte by byte.
    fn least_alignment(&self) -> u8 {
        self.access.bytes.min(4)
    }
}

impl<'g> Emitter<'g> {
    pub(super) fn address(&self, address: Value<'g>) -> Address {
        let (base, offset) = address.split_offset();
        let offset = match address.width() {
            Width::B64 => offset as i64,
            _ => (offset as i32).into(),
        };
        if address.constant().is_some() || address.args().is_empty() && address.facts().max() == 0 {
            let register = self.text.register(address.width());
            self.copy(register, address);
            return Address(register, 0);
        }
        match offset.unsigned_abs() < 1 << 23 {
            true => Address(self.name(base), offset),
            false => Address(self.name(address), 0),
        }
    }

    fn transfer(&self, value: Value<'g>, access: Access, dwords: Vec<Operand>) -> Transfer {
        let is_watched = access.is_coherent || (access.writes() && self.plan.order.communicates);
        Transfer {
            access,
            is_volatile: is_watched && access.space != Space::Local,
            address: self.address(value.arg(1)),
            alignment: 1 << value.arg(1).facts().trailing_zeros().min(4),
            dwords,
        }
    }

    /// Moves the data in pieces of at most `alignment` bytes.
    fn in_pieces(&self, transfer: &Transfer, guard: Guard, alignment: u8) {
        let Transfer { access, dwords, .. } = transfer;
        let order = if transfer.is_volatile {
            ".volatile"
        } else {
            ""
        };
        let mut done = 0;
        while done < access.bytes {
            let size = (1 << (access.bytes - done).ilog2()).min(alignment);
            let (first, shift) = (usize::from(done / 4), 8 * (done % 4));
            let (ty, mut data) = match size {
                1 => ("u8", dwords[first].to_string()),
                2 => ("u16", dwords[first].to_string()),
                4 => ("b32", dwords[first].to_string()),
                8 => (
                    "v2.b32",
                    format!("{{{}, {}}}", dwords[first], dwords[first + 1]),
                ),
                _ => (
                    "v4.b32",
                    format!(
                        "{{{}, {}, {}, {}}}",
                        dwords[0], dwords[1], dwords[2], dwords[3]
                    ),
                ),
            };
            let (kind, at) = (
                format!("{order}.{}.{ty}", space_name(access.space)),
                transfer.address.plus(done),
            );
            if access.writes() {
                if size < 4 {
                    data = self
                        .compute(Width::B32, "shr.u32", format_args!("{data}, {shift}"))
                        .to_string();
                }
                ptx!(self, "{guard}st{kind} {at}, {data}");
            } else if shift == 0 {
                ptx!(self, "{guard}ld{kind} {data}, {at}");
            } else {
                let piece = self.text.register(Width::B32);
                ptx!(self, "{guard}ld{kind} {piece}, {at}");
                ptx!(
                    self,
                    "{guard}bfi.b32 {data}, {piece}, {data}, {shift}, {}",
                    8 * size
                );
            }
            done += size;
        }
    }

    fn low_dword(&self, address: Value<'g>) -> Operand {
        let op = format!("cvt.u32.u{}", address.width().bits());
        self.compute(Width::B32, &op, format_args!("{}", self.name(address)))
    }

    /// Whether an active thread's address is no multiple of `alignment`.
    fn is_misaligned(&self, value: Value<'g>, alignment: u8) -> Operand {
        let (low, mask) = (self.low_dword(value.arg(1)), self.name(value.arg(0)));
        let spare = self.compute(
            Width::B32,
            "and.b32",
            format_args!("{low}, {}", alignment - 1),
        );
        self.compute(
            Width::Bool,
            "setp.ne.and.u32",
            format_args!("{spare}, 0, {mask}"),
        )
    }

    /// For threads that do not get in each other's way.
    fn independently(&self, value: Value<'g>, transfer: &Transfer) {
        let (mut mask, least) = (self.name(value.arg(0)), transfer.least_alignment());
        if transfer.alignment >= least {
            return self.in_pieces(transfer, Guard(mask), transfer.alignment);
        }
        let is_misaligned = self.is_misaligned(value, least);
        mask = self.compute(
            Width::Bool,
            "xor.pred",
            format_args!("{mask}, {is_misaligned}"),
        );
        self.rarely(is_misaligned, false, || {
            self.in_pieces(
                transfer,
                Guard(Operand::Bits(Width::Bool, 1)),
                transfer.alignment,
            )
        });
        self.in_pieces(transfer, Guard(mask), least);
    }

    /// The registers that an access reads into. One that a guard may leave unwritten is cleared, or
    /// the driver would keep it alive from the start of the kernel.
    pub(super) fn results(&self, value: Value<'g>, is_guarded: bool) -> Vec<Operand> {
        let dwords: Vec<_> = value.loaded().map(|dword| self.name(dword)).collect();
        (dwords.iter().filter(|_| is_guarded)).for_each(|dword| ptx!(self, "mov.b32 {dword}, 0"));
        dwords
    }

    pub(super) fn load(&self, value: Value<'g>, access: Access) {
        let mut transfer = self.transfer(value, access, Vec::new());
        let is_guarded =
            value.arg(0).constant().is_none() || transfer.alignment < transfer.least_alignment();
        transfer.dwords = self.results(value, is_guarded);
        self.independently(value, &transfer);
    }

    pub(super) fn store(&self, value: Value<'g>, access: Access) {
        let dwords = value.args()[2..]
            .iter()
            .map(|&dword| self.name(dword))
            .collect();
        let transfer = self.transfer(value, access, dwords);
        if !self.plan.contended.contains(&value.id) {
            return self.independently(value, &transfer);
        }
        // Most often each thread's bytes lie a little above those of the one before.
        let (mask, low) = (self.name(value.arg(0)), self.low_dword(value.arg(1)));
        let (before, has_before) = (
            self.text.register(Width::B32),
            self.text.register(Width::Bool),
        );
        ptx!(
            self,
            "shfl.sync.up.b32 {before}|{has_before}, {low}, 1, 0, -1"
        );
        let step = self.compute(Width::B32, "sub.u32", format_args!("{low}, {before}"));
        let gap = self.compute(
            Width::B32,
            "sub.u32",
            format_args!("{step}, {}", access.bytes),
        );
        let limit = u32::MAX / WARP - 16;
        let is_odd = self.compute(
            Width::Bool,
            "setp.gt.and.u32",
            format_args!("{gap}, {limit}, {has_before}"),
        );
        if transfer.alignment < transfer.least_alignment() {
            let is_misaligned = self.is_misaligned(value, transfer.least_alignment());
            ptx!(self, "or.pred {is_odd}, {is_odd}, {is_misaligned}");
        }
        ptx!(self, "vote.sync.any.pred {is_odd}, {is_odd}, -1");
        let done = self.text.label();
        let in_order = self.text.aside(|| {
            self.in_order(value, &transfer);
            ptx!(self, "bra.uni {done}");
        });
        self.branch_if(is_odd, in_order);
        self.in_pieces(
            &transfer,
            Guard(mask),
            transfer.alignment.max(transfer.least_alignment()),
        );
        self.text.place(done);
    }

    /// The threads of the warp, active or not, that have this thread's address.
    pub(super) fn peers(&self, address: Value<'g>) -> Operand {
        let op = format!("match.any.sync.{}", bits_type(address.width()));
        self.compute(Width::B32, &op, format_args!("{}, -1", self.name(address)))
    }

    /// Whether this thread is `active`, and no active one of `peers` is on that `side` of it.
    pub(super) fn is_outermost(&self, active: Operand, peers: Operand, side: &str) -> Operand {
        let rivals = self.compute(
            Width::B32,
            "vote.sync.ballot.b32",
            format_args!("{active}, -1"),
        );
        let side = self.compute(Width::B32, "mov.u32", format_args!("%lanemask_{side}"));
        ptx!(
            self,
            "and.b32 {rivals}, {rivals}, {peers}; and.b32 {rivals}, {rivals}, {side}"
        );
        self.compute(
            Width::Bool,
            "setp.eq.and.u32",
            format_args!("{rivals}, 0, {active}"),
        )
    }

    /// Stores as if the threads did so one after the other.
    fn in_order(&self, value: Value<'g>, transfer: &Transfer) {
        let (mask, bytes) = (self.name(value.arg(0)), transfer.access.bytes);
        let [one_by_one, done] = [(); 2].map(|()| self.text.label());
        // Aligned stores meet whole or not at all, so only the last for each address counts.
        if bytes.is_power_of_two() {
            if transfer.alignment < bytes {
                let is_misaligned = self.is_misaligned(value, bytes);
                ptx!(
                    self,
                    "vote.sync.any.pred {is_misaligned}, {is_misaligned}, -1"
                );
                self.branch_if(is_misaligned, one_by_one);
            }
            let is_last = self.is_outermost(mask, self.peers(value.arg(1)), "gt");
            self.in_pieces(transfer, Guard(is_last), bytes);
            if transfer.alignment >= bytes {
                return;
            }
            ptx!(self, "bra.uni {done}");
        }
        self.text.place(one_by_one);
        let ahead = self.compute(Width::B32, "mov.u32", format_args!("%laneid"));
        let turn = self.compute(Width::B32, "mov.u32", format_args!("0"));
        let again = self.text.place(self.text.label());
        ptx!(self, ".pragma \"nounroll\"");
        let is_mine = self.compute(
            Width::Bool,
            "setp.eq.and.u32",
            format_args!("{ahead}, {turn}, {mask}"),
        );
        self.in_pieces(transfer, Guard(is_mine), transfer.alignment);
        self.sync_warp();
        ptx!(self, "add.u32 {turn}, {turn}, 1");
        let has_more = self.compute(Width::Bool, "setp.lt.u32", format_args!("{turn}, {WARP}"));
        self.branch_if(has_more, again);
        self.text.place(done);
    }
}
