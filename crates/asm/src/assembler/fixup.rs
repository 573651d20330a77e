//! Fields whose values were not known when they were emitted.

use super::Assembler;
use crate::Emit;
use crate::expression::{NodeId, Resolved, Unresolved};
use crate::sources::Location;
use crate::symbols::{Address, SymbolId};
use std::ops::Range;
use wavesmith_hsaco::{Binding, RelocationKind, Visibility};
use wavesmith_isa::Target;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    /// 16 bits at the start of an instruction: signed words from its end.
    Branch,
    /// An instruction's 32-bit literal. A bare address in it is relative to the literal.
    Literal,
    /// So many bytes.
    Data(u8),
}

pub struct Fixup {
    field: Field,
    address: Address,
    node: NodeId,
    location: Location,
}

/// A fixup that only a linker can finish.
pub struct Reference {
    pub address: Address,
    pub kind: RelocationKind,
    pub symbol: SymbolId,
    pub addend: i64,
}

enum Outcome {
    Number(i64),
    Link(RelocationKind, SymbolId, i64),
}

/// Checks that a value fits in `width` bytes, signed or not.
pub fn fit(value: i64, width: u8) -> Result<i64, String> {
    let bits = u32::from(width) * 8;
    if bits < 64 && !(-1 << (bits - 1)..1 << bits).contains(&value) {
        return Err(format!("{value} does not fit in {bits} bits"));
    }
    Ok(value)
}

impl Field {
    fn width(self) -> u8 {
        match self {
            Self::Branch => 2,
            Self::Literal => 4,
            Self::Data(width) => width,
        }
    }
}

impl Assembler<'_> {
    pub(super) fn add_fixup(
        &mut self,
        field: Field,
        address: Address,
        node: NodeId,
        span: Range<usize>,
    ) {
        let location = self.sources.locate(span);
        self.add_located_fixup(field, address, node, location);
    }

    pub(super) fn add_located_fixup(
        &mut self,
        field: Field,
        address: Address,
        node: NodeId,
        location: Location,
    ) {
        self.fixups.push(Fixup {
            field,
            address,
            node,
            location,
        });
    }

    /// Fills in what can be, and returns the rest.
    pub(super) fn resolve_fixups(&mut self) -> Vec<Reference> {
        let (mut references, mut branches) = (Vec::new(), 0);
        for fixup in std::mem::take(&mut self.fixups) {
            let Fixup {
                field,
                address,
                node,
                location,
            } = fixup;
            let value = self
                .scope
                .resolve(node)
                .map_err(|failure| self.scope.describe(failure));
            let is_label = value.as_ref().is_ok_and(|value| value.plus.is_some());
            branches += usize::from(field == Field::Branch);
            match value.and_then(|value| self.outcome(&fixup, value)) {
                Ok(Outcome::Number(value)) => {
                    let is_mishandled = |target: Target| target.mishandles_branch(value);
                    if field == Field::Branch
                        && is_label
                        && self.target.target.is_some_and(is_mishandled)
                    {
                        self.padding.padded.insert(branches - 1);
                    }
                    let data = &mut self.sections.all[address.section as usize].contents.data;
                    let width = usize::from(field.width());
                    data[address.offset as usize..][..width]
                        .copy_from_slice(&value.to_le_bytes()[..width]);
                }
                Ok(Outcome::Link(kind, symbol, addend)) => references.push(Reference {
                    address,
                    kind,
                    symbol,
                    addend,
                }),
                Err(message) => self.report_at(location, message),
            }
        }
        references
    }

    fn outcome(&self, fixup: &Fixup, value: Resolved) -> Result<Outcome, String> {
        let (here, width) = (fixup.address, fixup.field.width());
        if let Some(undefined) = value
            .minus
            .filter(|&symbol| !self.scope.symbols[symbol].is_defined())
        {
            return Err(self.scope.describe(Unresolved::Waiting(undefined)));
        }
        let from = self.scope.address_of(value.minus);
        if from.is_some_and(|from| {
            from.section != here.section || value.plus.is_none() || value.kind.is_some()
        }) {
            return Err(
                "an address can be subtracted only in its own section, and from another address"
                    .into(),
            );
        }
        let Some(symbol) = value.plus else {
            return match value.kind {
                None => fit(value.offset, width).map(Outcome::Number),
                Some(RelocationKind::Abs32Lo | RelocationKind::Abs64) => {
                    Ok(Outcome::Number(value.offset))
                }
                Some(RelocationKind::Abs32Hi) => Ok(Outcome::Number(value.offset >> 32)),
                Some(_) => Err("expected an address, found a number".into()),
            };
        };
        let kind = match (value.kind, fixup.field, from.is_some()) {
            (Some(kind), ..) if kind.width() == width.into() => kind,
            (None, Field::Branch, false) => RelocationKind::Rel16,
            (None, Field::Literal, _) | (None, Field::Data(4), true) => RelocationKind::Rel32,
            (None, Field::Data(4), false) => RelocationKind::Abs32,
            (None, Field::Data(8), true) => RelocationKind::Rel64,
            (None, Field::Data(8), false) => RelocationKind::Abs64,
            _ if !self.scope.symbols[symbol].is_defined() => {
                return Err(self.scope.describe(Unresolved::Waiting(symbol)));
            }
            _ => {
                return Err(format!(
                    "this kind of address does not go in a field of {width} bytes"
                ));
            }
        };
        let addend = value
            .offset
            .wrapping_add(from.map_or(0, |from| i64::from(here.offset) - i64::from(from.offset)));
        let near = self
            .scope
            .address_of(Some(symbol))
            .filter(|to| to.section == here.section);
        match (
            kind,
            near.map(|to| addend.wrapping_add(i64::from(to.offset) - i64::from(here.offset))),
        ) {
            (RelocationKind::Rel16, Some(distance)) => branch_field(distance).map(Outcome::Number),
            (RelocationKind::Rel32, Some(distance)) => fit(distance, width).map(Outcome::Number),
            _ => self
                .check_linkable(here, kind, symbol)
                .map(|()| Outcome::Link(kind, symbol, addend)),
        }
    }

    /// Says here, where the line is known, what the linker could only say without it.
    fn check_linkable(
        &self,
        here: Address,
        kind: RelocationKind,
        id: SymbolId,
    ) -> Result<(), String> {
        let (symbol, emit) = (&self.scope.symbols[id], self.options.emit);
        if self.vliw_target().is_some() {
            return match symbol.address() {
                None => Err(self.scope.describe(Unresolved::Waiting(id))),
                Some(to) if to.section == here.section && kind == RelocationKind::Abs32 => Ok(()),
                Some(_) => Err("on this chip, an address has 32 bits and lies in `.text`".into()),
            };
        }
        let is_loaded = |address: Address| {
            self.sections.all[address.section as usize]
                .contents
                .flags
                .allocated
        };
        let Some(to) = symbol.address() else {
            let is_declared = symbol.is_external
                || symbol.binding.is_some()
                || symbol.visibility != Visibility::Default;
            let for_loader = (kind.uses_offset_table()
                || kind == RelocationKind::Abs64 && is_declared)
                && matches!(
                    symbol.visibility,
                    Visibility::Default | Visibility::Protected
                );
            return match emit {
                Emit::Object if !symbol.is_temporary => Ok(()),
                // Clang's debug information refers to LDS variables that it never defines. Such a section is not
                // loaded, so the missing value does no harm.
                _ if !symbol.is_temporary && !is_loaded(here) => Ok(()),
                Emit::Hsaco
                    if !symbol.is_temporary
                        && (for_loader || symbol.binding == Some(Binding::Weak)) =>
                {
                    Ok(())
                }
                _ => Err(self.scope.describe(Unresolved::Waiting(id))),
            };
        };
        let name = symbol.name();
        let is_code = self.sections.all[here.section as usize]
            .contents
            .flags
            .executable;
        match emit {
            Emit::Object => Ok(()),
            _ if !is_loaded(here) => Ok(()),
            _ if !is_loaded(to) => Err(format!(
                "`{name}` is in a section that is not loaded; give it the flag \"a\""
            )),
            Emit::Raw
                if is_code
                    && (to.section != here.section
                        || !kind.is_relative()
                        || kind.uses_offset_table()) =>
            {
                Err(format!(
                    "raw output is only the code, so it cannot hold this reference to `{name}`"
                ))
            }
            _ if kind.is_relative() || kind == RelocationKind::Abs64 => Ok(()),
            _ => Err(format!(
                "the address of `{name}` is known only once it is loaded; \
                 use `.quad`, or `@rel32@lo` and `@rel32@hi` after `s_getpc_b64`"
            )),
        }
    }
}

/// `distance` is in bytes from the start of the branch.
fn branch_field(distance: i64) -> Result<i64, String> {
    let words = distance.wrapping_sub(4) / 4;
    match i16::try_from(words) {
        _ if distance % 4 != 0 => Err("a branch's target must be at a multiple of 4 bytes".into()),
        Ok(_) => Ok(words),
        Err(_) => Err(format!(
            "the target is {words} words away, and a branch reaches from -32768 to 32767; use `s_setpc_b64`"
        )),
    }
}
