//! Decides where each address of the new code object ends up. Most move with it, but a variable
//! that the original has too stays the original's.

use crate::{Error, refuse};
use std::collections::HashMap;
use wavesmith_flow::Relative;
use wavesmith_hsaco::{
    Binding, CodeObject, Relocation, RelocationKind, Section, Symbol, SymbolKind, SymbolPlace,
};
use wavesmith_isa::{Op, Target, decode};

pub struct Addresses<'a> {
    old: &'a CodeObject<'a>,
    new: &'a CodeObject<'a>,
    /// How far the new object moves.
    shift: u64,
    /// The original's symbols, as indices. Local ones may share a name.
    by_name: HashMap<&'a str, Vec<usize>>,
    /// The symbols of the new object's data, in the order of their addresses.
    variables: Vec<Symbol<'a>>,
}

fn data_section<'a>(object: &'a CodeObject, symbol: &Symbol) -> Option<&'a Section<'a>> {
    let SymbolPlace::Section(index) = symbol.place else {
        return None;
    };
    let section = &object.sections[index];
    let is_data = section.is_contents() && !section.flags.executable;
    (is_data && !symbol.name.is_empty() && !symbol.name.ends_with(".kd")).then_some(section)
}

/// Whether kernels may write to it. The loader alone writes the tables of addresses.
fn is_for_variables(section: &Section) -> bool {
    section.flags.writable
        && section.is_contents()
        && ![".got", ".data.rel.ro"].contains(&section.name)
}

/// What a variable holds at first, less the zeros at its end.
fn initial_bytes<'a>(section: &Section<'a>, symbol: &Symbol) -> &'a [u8] {
    let rest = (section.data).get(symbol.value.wrapping_sub(section.address) as usize..);
    let rest = rest.unwrap_or_default();
    let bytes = &rest[..rest.len().min(symbol.size as usize)];
    &bytes[..bytes
        .iter()
        .rposition(|&byte| byte != 0)
        .map_or(0, |at| at + 1)]
}

impl<'a> Addresses<'a> {
    pub fn new(old: &'a CodeObject<'a>, new: &'a CodeObject<'a>, shift: u64) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for (index, symbol) in old.symbols.iter().enumerate() {
            by_name.entry(symbol.name).or_default().push(index);
        }
        let mut variables = new.symbols.clone();
        variables.retain(|symbol| data_section(new, symbol).is_some());
        variables.sort_by_key(|symbol| (symbol.value, symbol.size));
        Self {
            old,
            new,
            shift,
            by_name,
            variables,
        }
    }

    /// The address of the original's variable that a symbol of the new object stands for.
    pub fn shared(&self, own: &Symbol) -> Result<Option<u64>, Error> {
        let name = own.name;
        let (Some(own_section), Some(namesakes)) =
            (data_section(self.new, own), self.by_name.get(name))
        else {
            return Ok(None);
        };
        let theirs = &self.old.symbols[namesakes[0]];
        let Some(section) = data_section(self.old, theirs) else {
            return Ok(None);
        };
        let is_same = own.size == theirs.size
            && initial_bytes(own_section, own) == initial_bytes(section, theirs);
        if !is_for_variables(section) {
            // The host can write to a constant that it can find, as `hipMemcpyToSymbol` does. A
            // table that the edit has changed is the new kernel's own.
            return Ok((is_same && theirs.binding != Binding::Local).then_some(theirs.value));
        }
        if namesakes.len() > 1 {
            return refuse(format!(
                "the original has several variables called `{name}`"
            ));
        }
        if !is_same {
            return refuse(format!(
                "the variable `{name}` has another size or initial value than the original's, which \
                 the host and the other kernels go on using; make them agree, or rename it"
            ));
        }
        Ok(Some(theirs.value))
    }

    fn place(&self, address: u64) -> Result<u64, Error> {
        let moved = address.wrapping_add(self.shift);
        let before = self.variables.partition_point(|it| it.value <= address);
        // A label without a size reaches to the next. An address may be that of a variable's end.
        let variable = self.variables[..before].last().filter(|it| match it.size {
            0 => data_section(self.new, it).is_some_and(|section| section.holds(address)),
            size => address - it.value <= size,
        });
        if let Some(variable) = variable {
            let shared = self.shared(variable)?;
            return Ok(shared.map_or(moved, |start| start + (address - variable.value)));
        }
        let is_writable = |it: &Section| is_for_variables(it) && it.holds(address);
        if self.new.sections.iter().any(is_writable)
            && self.old.sections.iter().any(is_for_variables)
        {
            return refuse(
                "the new kernel uses a variable that has no symbol, so it is not known which of the \
                 original's that is; if it is the kernel's own, give it a label that does not start with `.L`",
            );
        }
        Ok(moved)
    }

    /// The same for the loader's relocation, whose symbol is then one of the original.
    pub fn relocation(&self, relocation: &Relocation) -> Result<Relocation, Error> {
        let moved = Relocation {
            offset: relocation.offset + self.shift,
            ..*relocation
        };
        let to_address = |address: u64| match relocation.kind {
            RelocationKind::Abs64 | RelocationKind::Relative64 => Ok(Relocation {
                kind: RelocationKind::Relative64,
                symbol: None,
                addend: address as i64,
                ..moved
            }),
            kind => refuse(format!(
                "the new code has a relocation of the kind {kind:?}"
            )),
        };
        let Some(own) = relocation.symbol.map(|index| &self.new.symbols[index]) else {
            return to_address(self.place(relocation.addend as u64)?);
        };
        if own.place != SymbolPlace::Undefined {
            return to_address(
                self.place(own.value)?
                    .wrapping_add_signed(relocation.addend),
            );
        }
        match self.by_name.get(own.name).map(Vec::as_slice) {
            Some(&[index]) if self.old.symbols[index].place == SymbolPlace::Undefined => {
                Ok(Relocation {
                    symbol: Some(index),
                    ..moved
                })
            }
            Some(&[index]) => {
                to_address((self.old.symbols[index].value).wrapping_add_signed(relocation.addend))
            }
            _ => refuse(format!(
                "the new code uses `{}`, which neither it nor the original defines",
                own.name
            )),
        }
    }

    /// Corrects the addresses that `code`, which was at `address`, counts from its program counter.
    pub fn correct(&self, target: Target, address: u64, code: &mut [u8]) -> Result<(), Error> {
        let mut offset = 0;
        while offset < code.len() {
            let decoded = decode(target, &code[offset..]).ok();
            if decoded.is_some_and(|(instruction, _)| instruction.op == Op::s_getpc_b64)
                && !self.correct_one(Relative::at(target, code, offset), address, code)?
            {
                return refuse(format!(
                    "the `s_getpc_b64` at {:#x} may lead to a variable of the original, and cannot \
                     be pointed there; follow it with `s_add_u32` of NAME@rel32@lo+4 and \
                     `s_addc_u32` of NAME@rel32@hi+12",
                    address + offset as u64
                ));
            }
            offset += decoded.map_or(4, |(_, length)| length);
        }
        Ok(())
    }

    /// Says whether the address is now known to be right.
    fn correct_one(
        &self,
        found: Option<Relative>,
        address: u64,
        code: &mut [u8],
    ) -> Result<bool, Error> {
        let Some(relative) = found else {
            let is_own =
                |it: &Symbol| it.kind != SymbolKind::Object || matches!(self.shared(it), Ok(None));
            return Ok(self.variables.iter().all(is_own));
        };
        let pc = address + self.shift + relative.pc as u64;
        let placed = self.place(address.wrapping_add_signed(relative.target))?;
        let distance = placed.wrapping_sub(pc);
        if distance as i64 == relative.target - relative.pc as i64 {
            return Ok(true);
        }
        let (Some(low), Some(high), false) = (relative.low, relative.high, relative.subtracts)
        else {
            return Ok(false);
        };
        RelocationKind::Rel32Lo.store(distance, &mut code[low..]);
        RelocationKind::Rel32Hi.store(distance, &mut code[high..]);
        Ok(true)
    }
}
