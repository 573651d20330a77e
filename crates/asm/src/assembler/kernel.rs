//! `.amdhsa_kernel` and `.amd_kernel_code_t`. Their settings may refer ahead, so a block only takes
//! its room; the descriptor is built at the end of the source.

use super::Assembler;
use super::fixup::Reference;
use super::functions::Needs;
use crate::Emit;
use crate::expression::Term;
use crate::sources::Location;
use crate::symbols::{Address, SymbolId};
use crate::text::{Cursor, Result, lower_case, mistake, unknown};
use std::ops::Range;
use wavesmith_hsaco::setting::{Key, check_setting};
use wavesmith_hsaco::{
    Binding, Field, KernelAbi, KernelDescriptor, Layout, RelocationKind, ReservedSgprs,
    SectionKind, SymbolKind, Visibility,
};
use wavesmith_isa::{Features, Target};

struct DescriptorBlock {
    layout: Layout,
    entry: SymbolId,
    symbol: SymbolId,
    address: Address,
    location: Location,
    /// What the wave size was set to at its start.
    wave_lanes: u32,
    settings: Vec<(Key, Term, Location)>,
}

#[derive(Default)]
pub struct Kernels {
    open: Option<DescriptorBlock>,
    closed: Vec<DescriptorBlock>,
    /// The latest label that is not temporary.
    pub last_label: Option<SymbolId>,
}

impl Kernels {
    #[inline]
    pub fn is_in_kernel_code(&self) -> bool {
        self.open
            .as_ref()
            .is_some_and(|block| block.layout == Layout::KernelCode)
    }

    /// The label of each kernel's code.
    pub fn entries(&self) -> impl Iterator<Item = SymbolId> {
        self.closed.iter().map(|block| block.entry)
    }

    /// What would end the open block.
    #[inline]
    pub fn closing_directive(&self) -> Option<&'static str> {
        self.open.as_ref().map(|block| match block.layout {
            Layout::Descriptor => ".end_amdhsa_kernel",
            Layout::KernelCode => ".end_amd_kernel_code_t",
        })
    }
}

/// A kernel whose settings are all known.
pub struct Kernel {
    /// The label of its code; in version 2, of the descriptor before the code.
    pub entry: SymbolId,
    /// The label of its descriptor.
    pub symbol: SymbolId,
    pub location: Location,
    pub descriptor: KernelDescriptor,
    /// The VGPRs and the SGPRs that its code may name.
    pub registers: [u32; 2],
    pub reserved: ReservedSgprs,
    address: Address,
    pub(super) settings: Vec<(Key, u64, Location)>,
    /// The settings that were raised to count a dialect's registers, with their new values.
    pub raised: Vec<(Key, u32)>,
    /// What the metadata's counts of VGPRs, SGPRs and accumulation registers are raised to.
    pub least_counts: [u32; 3],
}

impl Kernel {
    pub fn setting(&self, key: Key) -> Option<(u64, Location)> {
        let (_, value, location) = self.settings.iter().rfind(|setting| setting.0 == key)?;
        Some((*value, *location))
    }

    pub fn reserved_sgprs(&self, target: Target) -> ReservedSgprs {
        let usual = ReservedSgprs::default_for(target);
        let flag = |key, usual| self.setting(key).map_or(usual, |(value, _)| value != 0);
        ReservedSgprs {
            vcc: flag(Key::ReserveVcc, usual.vcc),
            flat_scratch: flag(Key::ReserveFlatScratch, usual.flat_scratch),
            xnack_mask: flag(Key::ReserveXnackMask, usual.xnack_mask),
        }
    }

    /// The line that sets `key`, or else the start of the block.
    pub fn location_of(&self, key: Key) -> Location {
        self.setting(key)
            .map_or(self.location, |(_, location)| location)
    }
}

impl Assembler<'_> {
    /// `.amdhsa_kernel NAME`
    pub(super) fn begin_descriptor(&mut self, cursor: &mut Cursor) -> Result {
        let start = cursor.start();
        let name = cursor.name()?;
        self.begin_named_descriptor(name, start..cursor.at, cursor)
    }

    pub(super) fn begin_named_descriptor(
        &mut self,
        name: &[u8],
        span: Range<usize>,
        cursor: &Cursor,
    ) -> Result {
        let symbols = &mut self.scope.symbols;
        let (entry, symbol) = (symbols.named(name), symbols.named(&[name, b".kd"].concat()));
        let padding = self.padding_for(Layout::Descriptor.size() as u64);
        self.emit_repeated(&[0], padding, cursor)?;
        let defined = self.define_label(symbol, span);
        self.begin_kernel(Layout::Descriptor, entry, symbol, cursor)
            .and(defined)
    }

    /// `.amdgpu_hsa_kernel NAME`
    pub(super) fn mark_kernel(&mut self, cursor: &mut Cursor) -> Result {
        let symbol = self.symbol(cursor)?;
        self.scope.symbols[symbol].kind = SymbolKind::Kernel;
        self.registers.start_kernel(&mut self.scope.symbols);
        self.use_layout(Layout::KernelCode, cursor)
    }

    /// `.amd_kernel_code_t`
    pub(super) fn begin_kernel_code(&mut self, cursor: &mut Cursor) -> Result {
        let (symbols, here) = (&self.scope.symbols, Some(self.sections.address()));
        let Some(symbol) = self
            .kernels
            .last_label
            .filter(|&id| symbols[id].address() == here)
        else {
            return self.fatal(
                cursor.whole(),
                "`.amd_kernel_code_t` must come right after the kernel's label",
            );
        };
        self.begin_kernel(Layout::KernelCode, symbol, symbol, cursor)
    }

    fn begin_kernel(
        &mut self,
        layout: Layout,
        entry: SymbolId,
        symbol: SymbolId,
        cursor: &Cursor,
    ) -> Result {
        self.use_layout(layout, cursor)?;
        let wave_lanes = self.require_target(cursor.whole())?.wave_lanes;
        self.close_kernel();
        let (address, location) = (self.sections.address(), self.sources.locate(0..0));
        let section = self.sections.contents();
        if !section.flags.allocated || section.kind != SectionKind::Bytes {
            return self.fatal(
                cursor.whole(),
                "a kernel descriptor belongs in a section such as `.rodata` or `.text`",
            );
        }
        self.kernels.open = Some(DescriptorBlock {
            layout,
            entry,
            symbol,
            address,
            location,
            wave_lanes,
            settings: Vec::new(),
        });
        self.budget.held += size_of::<Kernel>() as u64;
        self.emit_repeated(&[0], layout.size() as u64, cursor)
    }

    pub(super) fn end_kernel(&mut self, layout: Layout, span: Range<usize>) -> Result {
        let block = self.kernels.open.take_if(|block| block.layout == layout);
        self.kernels
            .closed
            .push(block.ok_or_else(|| mistake(span, "there is no block for this to end"))?);
        Ok(())
    }

    /// Reports a block that was left open.
    pub(super) fn close_kernel(&mut self) {
        if let Some((closing, block)) = self
            .kernels
            .closing_directive()
            .zip(self.kernels.open.take())
        {
            self.report_at(block.location, format!("expected an `{closing}` for this"));
        }
    }

    /// `.amdhsa_NAME VALUE`
    pub(super) fn descriptor_setting(
        &mut self,
        name: &[u8],
        span: Range<usize>,
        cursor: &mut Cursor,
    ) -> Result {
        let keys = Key::all().filter_map(|key| Some((key.directive()?, key)));
        let Some((_, key)) = keys.clone().find(|(known, _)| known.as_bytes() == name) else {
            return Err(unknown(
                span,
                "these targets have no such kernel setting",
                name,
                keys.map(|(known, _)| known),
            ));
        };
        match &self.kernels.open {
            Some(block) if block.settings.iter().any(|setting| setting.0 == key) => {
                Err(mistake(span, "this kernel already has this setting"))
            }
            Some(DescriptorBlock {
                layout: Layout::Descriptor,
                ..
            }) => self.add_setting(key, cursor),
            _ => Err(mistake(
                span,
                "this belongs between `.amdhsa_kernel` and `.end_amdhsa_kernel`",
            )),
        }
    }

    /// What follows `NAME =` in `.amd_kernel_code_t`.
    pub(super) fn kernel_code_setting(
        &mut self,
        name: &[u8],
        span: Range<usize>,
        cursor: &mut Cursor,
    ) -> Result {
        let mut buffer = [0; _];
        let name = lower_case(name, &mut buffer);
        let Some(&field) = Field::ALL
            .iter()
            .find(|field| field.keys().iter().any(|key| key.as_bytes() == name))
        else {
            let keys = Field::ALL.iter().flat_map(|field| field.keys()).copied();
            return Err(unknown(
                span,
                "`amd_kernel_code_t` has no such field",
                name,
                keys,
            ));
        };
        self.add_setting(Key::Field(field), cursor)?;
        cursor.expect_end()
    }

    fn add_setting(&mut self, key: Key, cursor: &mut Cursor) -> Result {
        let (value, location) = self.located_expression(cursor)?;
        self.push_setting(key, value, location);
        Ok(())
    }

    pub(super) fn push_setting(&mut self, key: Key, value: Term, location: Location) {
        if let Some(block) = &mut self.kernels.open {
            block.settings.push((key, value, location));
            self.budget.held += size_of_val(&block.settings[0]) as u64;
        }
    }

    /// The VGPRs and the SGPRs that a kernel's block states, where their values are known by now.
    pub(super) fn declared_registers(&mut self, entry: SymbolId) -> [Option<u32>; 2] {
        let keys = [
            [Key::NextFreeVgpr, Key::Field(Field::VgprCount)],
            [Key::NextFreeSgpr, Key::Field(Field::SgprCount)],
        ];
        let block = self
            .kernels
            .closed
            .iter()
            .find(|block| block.entry == entry);
        keys.map(|keys| {
            let (_, value, _) = block?.settings.iter().rfind(|it| keys.contains(&it.0))?;
            u32::try_from(self.scope.integer(*value).ok()?)
                .ok()
                .filter(|&count| count <= 512)
        })
    }

    pub(super) fn resolve_kernels(&mut self, target: Target) -> Vec<Kernel> {
        let needs = self.register_needs();
        let blocks = std::mem::take(&mut self.kernels.closed).into_iter();
        let resolve = |block: DescriptorBlock| {
            let own = needs.iter().find(|(entry, _)| *entry == block.entry);
            self.resolve_kernel(block, own.map(|own| own.1), target)
        };
        blocks.filter_map(resolve).collect()
    }

    fn resolve_kernel(
        &mut self,
        block: DescriptorBlock,
        needs: Option<Needs>,
        target: Target,
    ) -> Option<Kernel> {
        let target = Target {
            wave_lanes: block.wave_lanes,
            ..target
        };
        let mut kernel = Kernel {
            entry: block.entry,
            symbol: block.symbol,
            location: block.location,
            descriptor: KernelDescriptor::new(block.layout, target),
            registers: [0; 2],
            reserved: ReservedSgprs::default(),
            address: block.address,
            settings: Vec::new(),
            raised: Vec::new(),
            least_counts: [0; 3],
        };
        let errors = self.errors;
        for (key, value, location) in block.settings {
            match self
                .scope
                .integer(value)
                .and_then(|value| check_setting(key, value, block.layout, target))
            {
                Ok(value) => kernel.settings.push((key, value, location)),
                Err(message) => self.report_at(location, message),
            }
        }
        for &(key, value, _) in &kernel.settings {
            if let Key::Field(field) = key
                && field.exists_on(target)
            {
                kernel.descriptor.set(field, value);
            }
        }
        if self.errors > errors {
            return None;
        }
        let target = kernel.descriptor.target(target);
        if let Some(needs) = needs {
            let has_accumulators = self.registers.runs.iter().any(|run| run.peaks[2].0 > 0);
            kernel.cover(needs, has_accumulators, target);
        }
        let counted = match block.layout {
            Layout::Descriptor => count_registers(&mut kernel, target),
            Layout::KernelCode => {
                let abi = KernelAbi::new(&kernel.descriptor, target);
                kernel.registers = [abi.vgprs, abi.sgprs];
                Ok(())
            }
        };
        if let Err((location, message)) = counted {
            self.report_at(location, message);
            return None;
        }
        self.describe_symbols(&kernel);
        Some(kernel)
    }

    /// Gives the kernel's symbols the attributes by which a runtime finds them.
    fn describe_symbols(&mut self, kernel: &Kernel) {
        let symbols = &mut self.scope.symbols;
        let entry = &mut symbols[kernel.entry];
        if kernel.descriptor.layout() == Layout::KernelCode {
            entry.kind = SymbolKind::Kernel;
            return;
        }
        let (binding, visibility) = (
            entry.binding.filter(|binding| *binding != Binding::Local),
            entry.visibility,
        );
        if entry.kind == SymbolKind::Untyped {
            entry.kind = SymbolKind::Function;
        }
        // The descriptor holds its distance to the code. A linker can work that out only if no other object can
        // replace the code's symbol, which is what `protected` promises.
        if visibility == Visibility::Default {
            entry.visibility = Visibility::Protected;
        }
        let symbol = &mut symbols[kernel.symbol];
        (symbol.kind, symbol.size) = (SymbolKind::Object, Layout::Descriptor.size() as u64);
        symbol.binding = binding.or(Some(Binding::Global));
        symbol.visibility = match visibility {
            Visibility::Hidden | Visibility::Internal if self.options.emit == Emit::Hsaco => {
                Visibility::Protected
            }
            other => other,
        };
    }

    /// Writes a descriptor into its room, and returns its reference to the code, if it has one.
    pub(super) fn store_descriptor(&mut self, kernel: &Kernel) -> Option<Reference> {
        let (address, bytes) = (kernel.address, kernel.descriptor.bytes());
        let data = &mut self.sections.all[address.section as usize].contents.data;
        data[address.offset as usize..][..bytes.len()].copy_from_slice(bytes);
        let field = u32::from(Field::EntryOffset.bits(Layout::Descriptor)?.start / 8);
        (kernel.descriptor.layout() == Layout::Descriptor).then_some(Reference {
            address: Address {
                offset: address.offset + field,
                ..address
            },
            kind: RelocationKind::Rel64,
            symbol: kernel.entry,
            addend: field.into(),
        })
    }
}

/// Derives the fields that `.amdhsa_kernel` does not set directly.
fn count_registers(
    kernel: &mut Kernel,
    target: Target,
) -> std::result::Result<(), (Location, String)> {
    for (index, key) in [Key::NextFreeVgpr, Key::NextFreeSgpr]
        .into_iter()
        .enumerate()
    {
        let name = key.directive().unwrap_or_default();
        let missing = || {
            (
                kernel.location,
                format!("this kernel needs an `{name}` setting"),
            )
        };
        kernel.registers[index] = kernel.setting(key).ok_or_else(missing)?.0 as u32;
    }
    kernel.reserved = kernel.reserved_sgprs(target);
    let ([vgprs, named], reserved, most) = (
        kernel.registers,
        kernel.reserved.count(target),
        target.processor.most_sgprs,
    );
    if named + reserved > most {
        let message = format!(
            "{named} SGPRs and {reserved} reserved ones are more than the {most} of {}",
            target.processor.name
        );
        return Err((kernel.location_of(Key::NextFreeSgpr), message));
    }
    let sgprs = if target.has(Features::SGPR_INIT_BUG) {
        most
    } else {
        named + reserved
    };
    kernel.descriptor.set(
        Field::VgprBlocks,
        KernelAbi::vgpr_blocks(vgprs, target).into(),
    );
    kernel.descriptor.set(
        Field::SgprBlocks,
        KernelAbi::sgpr_blocks(sgprs, target).into(),
    );
    if target.has(Features::UNIFIED_REGISTERS) {
        // Without the setting, the kernel has no accumulation registers.
        let all = vgprs.max(1).next_multiple_of(4);
        let given = kernel.setting(Key::AccumulatorOffset);
        let offset = given.map_or(all.min(256), |(offset, _)| offset as u32);
        if offset > all {
            let message = format!(
                "the accumulation registers start at {offset}, past the kernel's {vgprs} registers"
            );
            return Err((kernel.location_of(Key::AccumulatorOffset), message));
        }
        kernel
            .descriptor
            .set(Field::AccumulatorBlock, (offset / 4 - 1).into());
    }
    if kernel.setting(Key::Field(Field::UserSgprCount)).is_none() {
        let count = KernelAbi::enabled_user_sgprs(&kernel.descriptor, target);
        kernel.descriptor.set(Field::UserSgprCount, count.into());
    }
    Ok(())
}
