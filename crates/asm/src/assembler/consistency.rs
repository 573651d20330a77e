//! Checks that each kernel's descriptor agrees with its code. Too few registers bring only a warning,
//! since LLVM takes such sources, and the disassembly of its objects must assemble.

use super::Assembler;
use super::instruction::Peaks;
use super::kernel::Kernel;
use crate::Severity;
use crate::expression::Unresolved;
use crate::symbols::Address;
use std::ops::Range;
use wavesmith_hsaco::setting::Key;
use wavesmith_hsaco::{
    Binding, Field, KernelAbi, KernelDescriptor, Layout, ReservedSgprs, SymbolKind,
};
use wavesmith_isa::{Operand, Target, Traits, sreg};

const ENTRY_ALIGNMENT: u32 = KernelDescriptor::ENTRY_ALIGNMENT;

impl Assembler<'_> {
    /// Returns the registers that each kernel's own code uses.
    pub(super) fn check_kernels(&mut self, kernels: &[Kernel], target: Target) -> Vec<[u32; 2]> {
        self.registers.runs.sort_by_key(|run| run.start);
        let symbols = &self.scope.symbols;
        let mut function_starts: Vec<_> = (symbols.ids().map(|id| &symbols[id]))
            .filter(|s| {
                matches!(s.kind, SymbolKind::Function | SymbolKind::Kernel)
                    || s.binding == Some(Binding::Global)
            })
            .filter_map(|symbol| symbol.address())
            .collect();
        function_starts.sort_unstable();
        let check = |kernel: &Kernel| {
            let target = kernel.descriptor.target(target);
            self.check_user_sgprs(kernel, target);
            let code = self.check_entry(kernel, &function_starts);
            code.map_or([0; 2], |code| self.check_registers(kernel, code, target))
        };
        kernels.iter().map(check).collect()
    }

    fn check_user_sgprs(&mut self, kernel: &Kernel, target: Target) {
        let needed = KernelAbi::enabled_user_sgprs(&kernel.descriptor, target);
        let given = kernel.descriptor.get(Field::UserSgprCount);
        if given < needed.into() {
            let message = format!(
                "the user SGPR count is {given}, but the values that the kernel enables fill {needed}"
            );
            self.report_at(
                kernel.location_of(Key::Field(Field::UserSgprCount)),
                message,
            );
        }
    }

    /// Returns the kernel's code: as far as its `.size` says, or else to the next function.
    fn check_entry(
        &mut self,
        kernel: &Kernel,
        function_starts: &[Address],
    ) -> Option<Range<Address>> {
        let term = self.scope.reference(kernel.entry);
        let (start, symbol) = (
            self.scope.label_address(term),
            &self.scope.symbols[kernel.entry],
        );
        let (name, size) = (
            symbol.name().to_owned(),
            u32::try_from(symbol.size).unwrap_or(0),
        );
        let Some(start) = start else {
            let message = self.scope.describe(Unresolved::Waiting(kernel.entry));
            self.report_located(
                Severity::Error,
                kernel.location,
                message,
                Some(format!("put the label `{name}:` before the kernel's code")),
            );
            return None;
        };
        let section = &mut self.sections.all[start.section as usize].contents;
        section.alignment = section.alignment.max(ENTRY_ALIGNMENT.into());
        let first_instruction = match kernel.descriptor.layout() {
            Layout::Descriptor => start.offset.into(),
            Layout::KernelCode => {
                u64::from(start.offset).wrapping_add_signed(kernel.descriptor.entry_offset())
            }
        };
        let problem = if !section.flags.executable || !section.flags.allocated {
            Some((
                format!("`{name}` is in `{}`, which is not for code", section.name),
                "put `.text` before its label",
            ))
        } else if first_instruction >= section.size() {
            Some((
                format!("`{name}` has no code"),
                "a kernel needs at least an `s_endpgm` after its label",
            ))
        } else if first_instruction % u64::from(ENTRY_ALIGNMENT) != 0 {
            Some((
                format!("`{name}` does not start at a multiple of {ENTRY_ALIGNMENT} bytes"),
                "put `.p2align 8` before its label",
            ))
        } else {
            None
        };
        if let Some((message, help)) = problem {
            self.report_located(Severity::Error, kernel.location, message, Some(help.into()));
        }
        let next = function_starts.get(function_starts.partition_point(|&other| other <= start));
        let end = Address {
            offset: if size == 0 {
                u32::MAX
            } else {
                start.offset.saturating_add(size)
            },
            ..start
        };
        Some(start..next.map_or(end, |&next| next.min(end)))
    }

    fn check_registers(
        &mut self,
        kernel: &Kernel,
        code: Range<Address>,
        target: Target,
    ) -> [u32; 2] {
        let runs = &self.registers.runs;
        let index_of = |address| runs.partition_point(|run| run.start < address);
        let mut peaks = Peaks::default();
        let own_runs = index_of(code.start)..index_of(code.end);
        for run in &runs[own_runs.clone()] {
            for (peak, own) in peaks.iter_mut().zip(run.peaks) {
                if own.0 > peak.0 {
                    *peak = own;
                }
            }
        }
        let kinds = [
            ('v', "VGPRs", Key::NextFreeVgpr, Field::VgprBlocks),
            ('s', "SGPRs", Key::NextFreeSgpr, Field::SgprBlocks),
        ];
        for (((used, location), declared), (letter, plural, key, field)) in
            peaks.into_iter().zip(kernel.registers).zip(kinds)
        {
            if u32::from(used) <= declared {
                continue;
            }
            let name = self.scope.symbols[kernel.entry].name();
            let message = format!(
                "this uses {letter}{}, but kernel `{name}` declares {declared} {plural}",
                used - 1
            );
            let help = match kernel.descriptor.layout() {
                Layout::Descriptor => format!(
                    "`.amdhsa_next_free_{letter}gpr` on line {} is a count, so it must be at least {used}; \
                     `.amdgcn.next_free_{letter}gpr` holds the count so far",
                    kernel.location_of(key).line.number
                ),
                Layout::KernelCode => format!("raise `{}`", field.keys()[0]),
            };
            self.report_located(Severity::Warning, location, message, Some(help));
        }
        self.check_accumulators(kernel, peaks, target);
        self.check_wave_size(kernel, own_runs.clone(), target);
        self.check_special_sgprs(kernel, own_runs, peaks[1].0.into(), target);
        [peaks[0].0.into(), peaks[1].0.into()]
    }

    fn check_accumulators(&mut self, kernel: &Kernel, peaks: Peaks, target: Target) {
        let abi = KernelAbi::new(&kernel.descriptor, target);
        let first = abi.first_accumulator;
        let name = self.scope.symbols[kernel.entry].name().to_owned();
        let [(vgprs, vgpr_place), _, (accumulators, place)] =
            peaks.map(|(count, place)| (u32::from(count), place));
        let help = match first {
            Some(_) => {
                "`.amdhsa_accum_offset` says which VGPR is `a0`, and `.amdhsa_next_free_vgpr` counts both kinds together"
            }
            None => "`.amdhsa_next_free_vgpr` must cover the larger of the two kinds",
        };
        let limit = abi.vgprs.saturating_sub(first.unwrap_or(0));
        if accumulators > limit {
            let last = accumulators - 1;
            let message =
                format!("this uses a{last}, but kernel `{name}` has {limit} such registers");
            self.report_located(Severity::Warning, place, message, Some(help.into()));
        }
        // From CDNA2 on, the accumulation registers are the VGPRs from `accum_offset` up. Code may use such a
        // register under its VGPR name, so we warn only if it seems to use both names.
        if let Some(twin) = first.and_then(|first| vgprs.checked_sub(first + 1))
            && twin < accumulators
        {
            let last = vgprs - 1;
            let message = format!("this uses v{last}, which in kernel `{name}` is also a{twin}");
            self.report_located(Severity::Warning, vgpr_place, message, Some(help.into()));
        }
    }

    fn check_wave_size(&mut self, kernel: &Kernel, runs: Range<usize>, target: Target) {
        let lanes = target.wave_lanes;
        if let Some(other) = self.registers.runs[runs]
            .iter()
            .find(|run| run.wave_lanes != lanes)
        {
            let name = self.scope.symbols[kernel.entry].name();
            let message = format!(
                "kernel `{name}` has waves of {lanes} lanes, but its code was read as for {}",
                other.wave_lanes
            );
            let help = format!(
                "put `.target_setting wave{lanes}` before the code, or add `:wave{lanes}` to the target"
            );
            self.report_located(
                Severity::Warning,
                kernel.location_of(Key::Field(Field::Wave32)),
                message,
                Some(help),
            );
        }
    }

    /// VCC and FLAT_SCRATCH take the top of the allocation, where the code's own SGPRs must not be.
    fn check_special_sgprs(
        &mut self,
        kernel: &Kernel,
        runs: Range<usize>,
        named: u32,
        target: Target,
    ) {
        let allocated = KernelAbi::new(&kernel.descriptor, target).allocated_sgprs(target);
        if named > allocated
            || named + ReservedSgprs::default_for(target).count(target) <= allocated
        {
            return;
        }
        let mut used = ReservedSgprs::default();
        for run in &self.registers.runs[runs] {
            let data = &self.sections.all[run.start.section as usize].contents.data;
            let mut code = &data[run.start.offset as usize..run.end as usize];
            while let Ok((instruction, length)) = wavesmith_isa::decode(target, code) {
                let names = |pair: u8| {
                    let mut operands = instruction.dst.iter().chain(&instruction.src);
                    operands.any(|operand| matches!(operand, Operand::Scalar { first, .. } if first & !1 == pair))
                };
                used.vcc |= names(sreg::VCC) || instruction.op.is(Traits::READS_VCC);
                used.flat_scratch |= names(sreg::FLAT_SCRATCH);
                code = &code[length..];
            }
        }
        if named + used.count(target) > allocated {
            let (register, key) = match used.flat_scratch {
                true => ("FLAT_SCRATCH", Key::ReserveFlatScratch),
                false => ("VCC", Key::ReserveVcc),
            };
            let name = self.scope.symbols[kernel.entry].name();
            let message = format!(
                "kernel `{name}` uses {register} and s{}, and its {allocated} SGPRs have no room for both",
                named - 1
            );
            self.warn_at(kernel.location_of(key), message);
        }
    }
}
