//! How each family spells cache policies, and what orders its memory accesses. The sequences are
//! those of the memory model in LLVM's *User Guide for AMDGPU Backend*.

use crate::assembler::Assembler;
use crate::assembler::language::program::Kind;
use crate::text::Result;
use wavesmith_flow::Step;
use wavesmith_isa::{Features, Generation, Target};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caches {
    Gcn,
    Cdna2,
    Cdna3,
    Rdna1,
    Rdna3,
    Rdna4,
}

/// What `glc` and `slc` ask of a form.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Policy {
    pub is_coherent: bool,
    pub is_streaming: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transfer {
    Load,
    ScalarLoad,
    Store,
}

impl Caches {
    pub fn of(target: Target) -> Self {
        match target.generation() {
            Generation::Gfx12 => Self::Rdna4,
            Generation::Gfx11 => Self::Rdna3,
            Generation::Gfx10 => Self::Rdna1,
            _ if target.has(Features::CDNA3) => Self::Cdna3,
            _ if target.has(Features::CDNA2) => Self::Cdna2,
            _ => Self::Gcn,
        }
    }

    pub fn modifiers(self, policy: Policy, transfer: Transfer) -> String {
        let [coherent, streaming] = match (self, transfer) {
            (Self::Rdna4, Transfer::Store) => [" scope:SCOPE_SYS", " th:TH_STORE_NT"],
            (Self::Rdna4, _) => [" scope:SCOPE_SYS", " th:TH_LOAD_NT"],
            (Self::Rdna1, Transfer::Load | Transfer::ScalarLoad) => [" glc dlc", " slc"],
            (Self::Cdna3, Transfer::Load | Transfer::Store) => [" sc0 sc1", " nt"],
            _ => [" glc", " slc"],
        };
        coherent.repeat(policy.is_coherent.into()) + &streaming.repeat(policy.is_streaming.into())
    }

    /// For an atomic that the whole device sees.
    pub fn atomic_modifiers(self, returns: bool) -> &'static str {
        match (self, returns) {
            (Self::Rdna4, true) => " th:TH_ATOMIC_RETURN scope:SCOPE_DEV",
            (Self::Rdna4, false) => " scope:SCOPE_DEV",
            (Self::Cdna3, true) => " sc0",
            (_, true) => " glc",
            (_, false) => "",
        }
    }

    /// On RDNA, the two halves of a work-group processor each have a cache.
    pub fn barrier(self) -> &'static [&'static str] {
        match self {
            Self::Rdna4 => &[
                "s_barrier_signal -1",
                "s_barrier_wait -1",
                "global_inv scope:SCOPE_SE",
            ],
            Self::Rdna1 | Self::Rdna3 => &["s_barrier", "buffer_gl0_inv"],
            _ => &["s_barrier"],
        }
    }

    pub fn fence(self) -> &'static [&'static str] {
        match self {
            Self::Gcn => &["buffer_wbinvl1"],
            Self::Cdna2 => &[
                "buffer_wbl2",
                "s_waitcnt vmcnt(0)",
                "buffer_invl2",
                "buffer_wbinvl1",
            ],
            Self::Cdna3 => &[
                "buffer_wbl2 sc0 sc1",
                "s_waitcnt vmcnt(0)",
                "buffer_inv sc0 sc1",
            ],
            Self::Rdna1 | Self::Rdna3 => &["buffer_gl1_inv", "buffer_gl0_inv"],
            Self::Rdna4 => &[
                "global_wb scope:SCOPE_SYS",
                "s_wait_storecnt 0",
                "global_inv scope:SCOPE_SYS",
            ],
        }
    }
}

impl Assembler<'_> {
    /// Waits for all of the wave's memory accesses, and then runs a sequence.
    pub(super) fn synchronise(
        &mut self,
        sequence: fn(Caches) -> &'static [&'static str],
    ) -> Result {
        self.push_item(Kind::Marker, Step::fence())?;
        for text in sequence(self.program()?.abilities.caches) {
            let (name, rest) = text.split_at(text.find(' ').unwrap_or(text.len()));
            self.emit_with(name, &[], rest)?;
        }
        Ok(())
    }
}
