//! Accesses whose addresses the caller has worked out.

use super::{Address, Transfer};
use crate::wave::Wave;
use wavesmith_ir::{AccessKind, Space, Val};

/// Where each active lane reads or writes.
#[derive(Clone, Copy)]
pub(crate) struct Direct<'b>(Address<'b>);

impl<'b> Direct<'b> {
    pub fn global(wave: &mut Wave<'b>, base: Val<'b>, low: Val<'b>) -> Self {
        Self(Address::lanes(wave, Space::Global, base, low))
    }

    pub fn lds(wave: &mut Wave<'b>, low: Val<'b>) -> Self {
        let limit = wave.b.b64(u32::MAX.into());
        Self(Address {
            aligns: true,
            ..Address::lanes(wave, Space::Lds, limit, low)
        })
    }

    /// One access for the whole wave.
    pub fn uniform(base: Val<'b>) -> Self {
        Self(Address::uniform(base))
    }

    pub fn offset(self, offset: i32) -> Self {
        Self(self.0.offset(offset))
    }

    pub fn only_if(self, enabled: Val<'b>) -> Self {
        let active = self.0.active & enabled;
        Self(Address { active, ..self.0 })
    }

    pub fn access(self, kind: AccessKind, bytes: u8, data: &[Val<'b>]) -> Vec<Val<'b>> {
        self.0.access(Transfer::plain(kind, bytes), data)
    }
}
