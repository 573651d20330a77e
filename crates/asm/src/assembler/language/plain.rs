//! Plain statements in a source that uses the language, and the listing of all that is assembled.

use super::program::Kind;
use super::splice::Spliced;
use super::{Assembler, fail};
use crate::assembler::kernel::Kernel;
use crate::text::{Body, Cursor, Reader, Result};
use std::ops::Range;
use wavesmith_flow::Step;
use wavesmith_hsaco::setting::Key;
use wavesmith_hsaco::{Document, Field, Layout, Version};
use wavesmith_isa::Target;

/// Directives that take names or text, which are left as they are written.
const LITERAL: [&str; 11] = [
    ".macro",
    ".purgem",
    ".irp",
    ".irpc",
    ".ifdef",
    ".ifndef",
    ".ifnotdef",
    ".ifb",
    ".ifnb",
    ".ifc",
    ".ifnc",
];

/// Directives that the listing has only the effects of; so it has of `.if` and its kin.
const EXPANDED: [&str; 21] = [
    ".metadata_as_written",
    ".amdgpu_metadata",
    ".amd_amdgpu_hsa_metadata",
    ".macro",
    ".purgem",
    ".irp",
    ".irpc",
    ".rept",
    ".rep",
    ".exitm",
    ".altmacro",
    ".noaltmacro",
    ".include",
    ".else",
    ".elseif",
    ".endif",
    ".print",
    ".warning",
    ".end",
    ".amdgcn_target",
    ".amdhsa_code_object_version",
];

impl Assembler<'_> {
    /// A directive, an assignment to a symbol, or an instruction outside a kernel.
    pub(super) fn plain_statement(
        &mut self,
        name: Range<usize>,
        cursor: &mut Cursor,
        reader: &mut Reader,
    ) -> Result {
        let word = &*String::from_utf8_lossy(&cursor.text[name.clone()]).to_ascii_lowercase();
        cursor.at = name.end;
        let splices = match LITERAL.contains(&word) {
            true => Vec::new(),
            false => self.splices(cursor, false)?,
        };
        let spliced = Spliced::new(cursor.text, &splices, |held| {
            match held.first().is_virtual() {
                true => fail("a variable has no number yet, so only an instruction can take it"),
                false => Ok(held.registers.to_string()),
            }
        })?;
        let result = self.spliced_statement(
            word,
            &mut Cursor {
                text: &spliced.text,
                at: name.start,
            },
            reader,
        );
        result.map_err(|mut mistake| {
            mistake.span = spliced.original(mistake.span.clone());
            mistake
        })
    }

    fn spliced_statement(
        &mut self,
        word: &str,
        cursor: &mut Cursor,
        reader: &mut Reader,
    ) -> Result {
        let (address, statement) = (self.sections.address(), *cursor);
        let is_expanded = EXPANDED.contains(&word) || word.starts_with(".if");
        if let Some(program) = self.language.program.as_ref().filter(|_| !is_expanded) {
            if word.starts_with(".amdhsa_") && program.header.is_some() {
                return self.kernel_setting(word, cursor);
            }
            if word == ".p2align" {
                cursor.word();
                let exponent = self.integer_in(cursor, 0..=8, "an exponent")?;
                let directive = Kind::Alignment(format!(".p2align {exponent}"));
                return self
                    .push_item(directive, Step::default())
                    .and(cursor.expect_end());
            }
        }
        self.assemble_plain(cursor, reader)?;
        if !is_expanded {
            if self.language.program.is_some() && self.sections.address() != address {
                return self.fatal(0..0, "data and sections belong outside this block");
            }
            self.echo(&statement.text[statement.at..]);
        }
        Ok(())
    }

    /// One statement, as if the language did not exist.
    fn assemble_plain(&mut self, cursor: &mut Cursor, reader: &mut Reader) -> Result {
        let start = cursor.start();
        let name = if cursor.peek() == b'"' {
            cursor.name()?
        } else {
            cursor.word()
        };
        self.basic_statement(name, start..cursor.at, cursor, reader)
    }

    /// Assembles text that the language has made, as part of the current statement.
    pub(super) fn generate(&mut self, text: &str) -> Result {
        self.echo(text.as_bytes());
        self.generate_unlisted(text)
    }

    pub(super) fn generate_unlisted(&mut self, text: &str) -> Result {
        let first_line = self.sources.line.number;
        let mut reader = Reader::new(Body {
            text: text.as_bytes(),
            first_line,
        });
        while let Some(statement) = reader.next_statement() {
            let result = match statement.strip_suffix(b":") {
                Some(label) => self.label(label, 0..0),
                None if statement.trim_ascii().is_empty() => Ok(()),
                None => self.assemble_plain(&mut Cursor::new(&statement), &mut reader),
            };
            result.or_else(|mistake| fail(mistake.message))?;
        }
        Ok(())
    }

    pub(in crate::assembler) fn echo(&mut self, text: &[u8]) {
        let text = text.trim_ascii_end();
        if let Some(listing) = self.language.listing.as_mut().filter(|_| !text.is_empty()) {
            listing.extend(text.iter().filter(|&&byte| byte != b'\r'));
            listing.push(b'\n');
            self.budget.held += text.len() as u64;
        }
    }

    /// The listing, between what LLVM must be told first and the completed metadata.
    pub(in crate::assembler) fn take_listing(
        &mut self,
        version: Version,
        target: Target,
        kernels: &[Kernel],
        metadata: &[Document],
    ) -> Vec<u8> {
        let Some(statements) = self.language.listing.take() else {
            return Vec::new();
        };
        let (number, id) = (version.number(), version.target_id(target));
        let (head, block) = match Layout::of(version) {
            Layout::KernelCode => (String::new(), "amd_amdgpu_hsa_metadata"),
            Layout::Descriptor => (
                format!(".amdhsa_code_object_version {number}\n.amdgcn_target \"{id}\"\n"),
                "amdgpu_metadata",
            ),
        };
        let (mut listing, mut kernels) = (head.into_bytes(), kernels.iter());
        for line in statements.split_inclusive(|&byte| byte == b'\n') {
            let mut cursor = Cursor::new(line);
            let kernel = cursor.eat_word(".amdhsa_kernel").then(|| kernels.next());
            let Some(kernel) = kernel.flatten() else {
                listing.extend(line);
                continue;
            };
            // Unasked, LLVM does not export a descriptor, align it, or give it the arguments' size.
            if self.scope.symbols[kernel.entry].binding.is_none() {
                listing.extend([b".globl ", cursor.rest(), b"\n"].concat());
            }
            listing.extend([b".p2align 6\n", line].concat());
            if kernel.setting(Key::Field(Field::KernargSize)).is_none() {
                let size = kernel.descriptor.kernarg_size();
                listing.extend(format!("    .amdhsa_kernarg_size {size}\n").bytes());
            }
        }
        for document in metadata {
            listing.extend(format!(".{block}\n{}.end_{block}\n", document.to_yaml()).bytes());
        }
        listing
    }
}
