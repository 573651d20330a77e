//! The functions of plain code, for a dialect that puts registers of its own choice into them. The
//! descriptors and the metadata of their kernels are then raised to count those registers.

use super::Assembler;
use super::kernel::Kernel;
use crate::symbols::{Address, SymbolId};
use wavesmith_hsaco::setting::Key;
use wavesmith_hsaco::{Binding, Field, KernelAbi, Layout, ReservedSgprs, SymbolKind};
use wavesmith_isa::{Features, Target};

/// The code from a function's label, or from the start of a section, to the next such place.
pub struct Function {
    pub start: Address,
    /// The offset of its first instruction. In version 2 a kernel's descriptor comes before that.
    pub code_start: u32,
    pub code: Vec<u8>,
    pub kernel: Option<Declared>,
}

/// What a kernel's descriptor and metadata say of it.
pub struct Declared {
    /// VGPRs and SGPRs, if they are known.
    pub registers: [Option<u32>; 2],
    pub most_group_items: Option<u32>,
}

/// A place where a dialect has chosen registers.
pub(super) struct Choice {
    address: Address,
    has_sgprs: bool,
}

/// One more than the highest VGPR, SGPR and accumulation register that a kernel's descriptor must
/// allow for. Zero where it is to stay as it is.
pub(super) type Needs = [u32; 3];

impl Assembler<'_> {
    /// Whether what the source has said of this symbol so far makes its label the start of a function.
    pub fn starts_function(&self, name: &[u8]) -> bool {
        let symbols = &self.scope.symbols;
        symbols.find(name).map(|id| &symbols[id]).is_some_and(|it| {
            matches!(it.kind, SymbolKind::Function | SymbolKind::Kernel)
                || it.binding == Some(Binding::Global)
        })
    }

    /// Has the current function's kernel, or all kernels if it is none, count the registers that the
    /// function uses.
    pub fn count_registers_here(&mut self, has_sgprs: bool) {
        let address = self.address();
        self.choices.push(Choice { address, has_sgprs });
    }

    /// In rising order, each with its kernel's symbol.
    fn function_starts(&self) -> Vec<(Address, Option<SymbolId>)> {
        let symbols = &self.scope.symbols;
        let kernels = self.kernels.entries().map(|id| (id, Some(id)));
        let functions = symbols
            .ids()
            .filter(|&id| symbols[id].kind == SymbolKind::Function);
        let labels = kernels.chain(functions.map(|id| (id, None)));
        let mut starts = Vec::from_iter(
            labels.filter_map(|(id, kernel)| Some((symbols[id].address()?, kernel))),
        );
        let sections = 0..self.sections.all.len() as u32;
        starts.extend(sections.map(|section| (Address { section, offset: 0 }, None)));
        starts.sort_by_key(|&(start, _)| start);
        starts.dedup_by_key(|&mut (start, _)| start);
        starts
    }

    /// In the order of their addresses. It is for the end of the source.
    pub fn functions(&mut self) -> Vec<Function> {
        let (starts, mut limits) = (self.function_starts(), self.group_limits());
        let mut functions = Vec::new();
        for (index, &(start, kernel)) in starts.iter().enumerate() {
            let contents = &self.sections.all[start.section as usize].contents;
            let next = starts
                .get(index + 1)
                .filter(|next| next.0.section == start.section);
            let end = next.map_or(contents.data.len(), |next| next.0.offset as usize);
            let has_descriptor =
                kernel.is_some() && self.known_layout() == Some(Layout::KernelCode);
            let code_start =
                start.offset + u32::from(has_descriptor) * Layout::KernelCode.size() as u32;
            let code = contents
                .data
                .get(code_start as usize..end)
                .filter(|_| contents.flags.executable);
            functions.push(Function {
                start,
                code_start,
                code: code.unwrap_or_default().to_vec(),
                kernel: kernel.map(|entry| Declared {
                    registers: self.declared_registers(entry),
                    most_group_items: limits.remove(self.scope.symbols[entry].name()),
                }),
            });
        }
        functions
    }

    /// For each kernel in whose code, or in whose functions, a dialect has chosen registers.
    pub(super) fn register_needs(&self) -> Vec<(SymbolId, Needs)> {
        if self.choices.is_empty() {
            return Vec::new();
        }
        let starts = self.function_starts();
        let index_of = |address| starts.partition_point(|&(start, _)| start <= address) - 1;
        let mut peaks = vec![[0; 3]; starts.len()];
        for run in &self.registers.runs {
            raise(
                &mut peaks[index_of(run.start)],
                run.peaks.map(|peak| peak.0.into()),
            );
        }
        let (mut needs, mut of_functions) = (vec![None; starts.len()], None);
        for choice in &self.choices {
            let index = index_of(choice.address);
            let [vgprs, sgprs, accumulators] = peaks[index];
            let own = match starts[index].1 {
                Some(_) => &mut needs[index],
                None => &mut of_functions,
            };
            let sgprs = if choice.has_sgprs { sgprs.max(1) } else { 0 };
            raise(own.get_or_insert([0; 3]), [vgprs, sgprs, accumulators]);
        }
        let kernels = starts.iter().zip(needs).filter_map(|(&(_, kernel), own)| {
            let mut needs = own.or(of_functions)?;
            raise(&mut needs, of_functions.unwrap_or_default());
            Some((kernel?, needs))
        });
        kernels.collect()
    }
}

fn raise(counts: &mut Needs, others: Needs) {
    *counts = [0, 1, 2].map(|file| counts[file].max(others[file]));
}

impl Kernel {
    /// Raises its settings to cover `needs`. `has_accumulators` says whether any code names one.
    pub(super) fn cover(&mut self, needs: Needs, has_accumulators: bool, target: Target) {
        let [vgprs, named_sgprs, accumulators] = needs;
        // A descriptor that was disassembled does not say which of its SGPRs are reserved, so there
        // must be room for all that may be.
        let reserved = ReservedSgprs::default_for(target).count(target);
        let sgprs = match named_sgprs {
            0 => 0,
            named => (named + reserved).min(target.processor.most_sgprs),
        };
        let mut all_vgprs = vgprs.max(accumulators);
        if self.descriptor.layout() == Layout::KernelCode {
            for (field, least) in [
                (Field::VgprCount, all_vgprs),
                (Field::SgprCount, sgprs),
                (Field::VgprBlocks, KernelAbi::vgpr_blocks(all_vgprs, target)),
                (Field::SgprBlocks, KernelAbi::sgpr_blocks(sgprs, target)),
            ] {
                self.raise_setting(Key::Field(field), self.descriptor.get(field) as u32, least);
            }
            self.least_counts = [all_vgprs, sgprs, accumulators];
            return;
        }
        let stated = |key| self.setting(key).map(|(value, _)| value as u32);
        let (Some(own_vgprs), Some(own_sgprs)) =
            (stated(Key::NextFreeVgpr), stated(Key::NextFreeSgpr))
        else {
            return;
        };
        if target.has(Features::UNIFIED_REGISTERS) {
            // The accumulation registers follow the VGPRs, and move up with them.
            let offset = stated(Key::AccumulatorOffset);
            let old = offset.unwrap_or(own_vgprs.max(1).next_multiple_of(4).min(256));
            let new = old.max(vgprs.next_multiple_of(4));
            all_vgprs = match has_accumulators {
                true => new + accumulators.max(own_vgprs.saturating_sub(old)),
                false => vgprs,
            };
            self.raise_setting(Key::AccumulatorOffset, offset.unwrap_or(0), new);
        }
        self.raise_setting(Key::NextFreeVgpr, own_vgprs, all_vgprs);
        let own_reserved = self.reserved_sgprs(target).count(target);
        self.raise_setting(
            Key::NextFreeSgpr,
            own_sgprs,
            sgprs.saturating_sub(own_reserved),
        );
        self.least_counts = [all_vgprs, sgprs, accumulators];
    }

    fn raise_setting(&mut self, key: Key, present: u32, least: u32) {
        if least > present {
            self.settings
                .push((key, least.into(), self.location_of(key)));
            self.raised.push((key, least));
            if let Key::Field(field) = key {
                self.descriptor.set(field, least.into());
            }
        }
    }
}
