//! The table of directives.

use super::conditional::Conditional;
use super::{Assembler, Stop, clrx};
use crate::Severity;
use crate::dialect::Dialect;
use crate::text::{Cursor, Reader, Result, lower_case, mistake, unknown};
use std::ops::Range;
use wavesmith_hsaco::{Binding, Layout, Visibility};
use wavesmith_isa::ParseError;

/// A `match` on a directive's name, whose last arm gets all the names of the others.
macro_rules! directives {
    ($name:expr, $($($text:literal)|+ => $action:expr,)* else |$known:ident| $otherwise:expr) => {
        match $name {
            $($($text)|+ => $action,)*
            _ => {
                const NAMES: &[&[u8]] = &[$($($text),+),*];
                let $known = NAMES.iter().filter_map(|name| str::from_utf8(name).ok());
                $otherwise
            }
        }
    };
}

impl Assembler<'_> {
    pub(super) fn directive(
        &mut self,
        name: &[u8],
        span: Range<usize>,
        cursor: &mut Cursor,
        reader: &mut Reader,
        dialect: &mut dyn Dialect,
    ) -> Result {
        let mut buffer = [0; _];
        let name = lower_case(name, &mut buffer);
        if let Some(conditional) = Conditional::from_name(name) {
            return self.conditional(conditional, span, cursor);
        }
        if let Some(target) = self.vliw_target()
            && (name.starts_with(b".amd") || name.starts_with(b".hsa_"))
        {
            return self.fatal(
                span,
                format!("this directive is for GCN and later, not {target}"),
            );
        }
        directives! { name,
            b".set" | b".equ" => self.set(true, cursor)?,
            b".equiv" => self.set(false, cursor)?,
            b".globl" | b".global" => {
                self.mark_symbols(cursor, |s| s.binding = Some(Binding::Global))?
            },
            b".extern" => self.mark_symbols(cursor, |s| s.is_external = true)?,
            b".weak" => self.mark_symbols(cursor, |s| s.binding = Some(Binding::Weak))?,
            b".local" => self.mark_symbols(cursor, |s| s.binding = Some(Binding::Local))?,
            b".hidden" => self.mark_symbols(cursor, |s| s.visibility = Visibility::Hidden)?,
            b".protected" => self.mark_symbols(cursor, |s| s.visibility = Visibility::Protected)?,
            b".internal" => self.mark_symbols(cursor, |s| s.visibility = Visibility::Internal)?,
            b".type" => self.symbol_type(cursor)?,
            b".size" => self.symbol_size(cursor)?,
            b".comm" => self.common(Binding::Global, cursor)?,
            b".lcomm" => self.common(Binding::Local, cursor)?,

            b".macro" => self.define_macro(span, cursor, reader)?,
            b".purgem" => self.purge_macro(cursor)?,
            b".exitm" => self.exit_expansion(span)?,
            b".altmacro" => self.expansion.alternate = true,
            b".noaltmacro" => self.expansion.alternate = false,
            b".rept" | b".rep" => self.repeat(span, cursor, reader, dialect)?,
            b".irp" => self.repeat_over(false, span, cursor, reader, dialect)?,
            b".irpc" => self.repeat_over(true, span, cursor, reader, dialect)?,
            b".endm"
            | b".endmacro"
            | b".endr"
            | b".end_amdgpu_metadata"
            | b".end_amd_amdgpu_hsa_metadata" => {
                return Err(mistake(span, "there is no block for this to end"));
            },
            b".include" => self.include(cursor, dialect)?,
            b".incbin" => self.include_binary(cursor)?,
            b".end" => self.stop = Some(Stop::Source),
            b".error" | b".err" => self.message(Severity::Error, cursor)?,
            b".warning" => self.message(Severity::Warning, cursor)?,
            b".print" => self.message(Severity::Note, cursor)?,

            b".byte" => self.integers(1, cursor)?,
            b".short" | b".hword" | b".2byte" | b".value" => self.integers(2, cursor)?,
            b".long" | b".int" | b".4byte" => self.integers(4, cursor)?,
            b".quad" | b".8byte" => self.integers(8, cursor)?,
            b".float" | b".single" => self.floats(4, cursor)?,
            b".double" => self.floats(8, cursor)?,
            b".ascii" => self.strings(false, cursor)?,
            b".asciz" | b".string" => self.strings(true, cursor)?,
            b".uleb128" => self.leb128(false, cursor)?,
            b".sleb128" => self.leb128(true, cursor)?,
            b".zero" | b".skip" | b".space" => self.space(cursor)?,
            b".fill" => self.fill(cursor)?,
            b".org" => self.origin(cursor)?,
            b".p2align" => self.align(true, 1, cursor)?,
            b".p2alignw" => self.align(true, 2, cursor)?,
            b".p2alignl" => self.align(true, 4, cursor)?,
            b".align" | b".balign" => self.align(false, 1, cursor)?,
            b".balignw" => self.align(false, 2, cursor)?,
            b".balignl" => self.align(false, 4, cursor)?,

            b".text" | b".hsatext" => self.usual_section(".text", cursor)?,
            b".rodata" => self.usual_section(".rodata", cursor)?,
            b".data" => self.usual_section(".data", cursor)?,
            b".bss" => self.usual_section(".bss", cursor)?,
            b".section" => self.section(cursor)?,
            b".pushsection" => {
                self.sections.push();
                self.section(cursor)?;
            },
            b".popsection" => (self.sections.pop())
                .ok_or_else(|| mistake(span, "there is no `.pushsection` for this"))?,
            b".previous" => self.sections.switch_back(),
            b".section_address" => self.section_address(cursor)?,

            b".amdgcn_target" => self.target_id(cursor)?,
            b".target_setting" => self.target_setting(cursor)?,
            b".amd_amdgpu_isa" => self.isa_name(cursor)?,
            b".hsa_code_object_isa" => self.isa_version(cursor)?,
            b".amdhsa_code_object_version" => self.code_object_version(cursor)?,
            b".hsa_code_object_version" => self.legacy_version(cursor)?,
            b".amdhsa_kernel" => self.begin_descriptor(cursor)?,
            b".end_amdhsa_kernel" => self.end_kernel(Layout::Descriptor, span)?,
            b".amdgpu_hsa_kernel" => self.mark_kernel(cursor)?,
            b".amd_kernel_code_t" => self.begin_kernel_code(cursor)?,
            b".end_amd_kernel_code_t" => self.end_kernel(Layout::KernelCode, span)?,
            b".amdgpu_metadata" => self.metadata_block(Layout::Descriptor, cursor, reader)?,
            b".amd_amdgpu_hsa_metadata" => {
                self.metadata_block(Layout::KernelCode, cursor, reader)?
            },

            b".metadata_as_written" => self.keeps_metadata_as_written = true,

            b".r600_target" => self.r600_target(cursor)?,
            b".r600_kernel" => self.begin_r600_kernel(cursor)?,
            b".end_r600_kernel" => self.end_r600_kernel(span)?,
            b".pack" => self.set_packing(cursor)?,

            b".file" => self.line_file(cursor)?,
            b".loc" => self.line_location(cursor)?,
            // Notes for linkers and unwinders, which nothing needs in order to load or run code.
            b".ident" | b".addrsig" | b".addrsig_sym" => drop(cursor.rest()),
            else |known| match name {
                _ if name.starts_with(b".amdhsa_") => self.descriptor_setting(name, span, cursor)?,
                _ if name.starts_with(b".cfi_") => drop(cursor.rest()),
                _ if clrx::has_directive(name) => return Err(clrx::refusal(name, span)),
                _ => {
                    let message = format!("there is no directive or macro `{}`", name.escape_ascii());
                    return Err(unknown(span, message, name, known.chain(self.expansion.names())));
                }
            }
        }
        cursor.expect_end()
    }

    fn message(&mut self, severity: Severity, cursor: &mut Cursor) -> Result {
        let message = match cursor.at_end() {
            true => "the source asks to stop here".to_owned(),
            false => String::from_utf8_lossy(cursor.raw_string()?).into_owned(),
        };
        self.report_statement(
            severity,
            cursor.text,
            ParseError::new(cursor.whole(), message),
        );
        Ok(())
    }
}
