//! The listing: plain text for `llvm-mc`, of all that was assembled.

use super::Assembler;
use super::kernel::Kernel;
use crate::text::{Cursor, lower_case};
use wavesmith_hsaco::setting::Key;
use wavesmith_hsaco::{Document, Field, Layout, Version};
use wavesmith_isa::Target;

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

/// Whether a statement that starts with `word` steers the assembly, and is no part of its result.
/// The listing shows what such a directive led to, and not the directive.
pub fn leaves_only_effects(word: &[u8]) -> bool {
    let mut buffer = [0; _];
    let word = lower_case(word, &mut buffer);
    word.starts_with(b".if") || EXPANDED.iter().any(|known| known.as_bytes() == word)
}

impl Assembler<'_> {
    pub fn makes_listing(&self) -> bool {
        self.listing.is_some()
    }

    /// Adds a line of these parts to the listing, if one is wanted.
    #[inline]
    pub fn echo(&mut self, parts: &[&[u8]]) {
        if let Some(listing) = &mut self.listing {
            let text = parts.concat();
            let text = text.trim_ascii_end();
            listing.extend(text.iter().filter(|&&byte| byte != b'\r'));
            listing.push(b'\n');
            self.budget.held += text.len() as u64;
        }
    }

    /// The listing, between what LLVM must be told first and the completed metadata.
    pub(super) fn take_listing(
        &mut self,
        version: Version,
        target: Target,
        kernels: &[Kernel],
        metadata: &[Document],
    ) -> Vec<u8> {
        let Some(statements) = self.listing.take() else {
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
        let (mut listing, mut kernels, mut raised) = (head.into_bytes(), kernels.iter(), &[][..]);
        for line in statements.split_inclusive(|&byte| byte == b'\n') {
            let mut cursor = Cursor::new(line);
            let starts_with = |word| { cursor }.eat_word(word);
            // A setting that was raised takes the place of the source's.
            if starts_with(".amd_kernel_code_t") {
                raised = kernels.next().map_or(&[], |kernel| &kernel.raised);
            } else if starts_with(".end_amd_kernel_code_t") || starts_with(".end_amdhsa_kernel") {
                for &(key, value) in std::mem::take(&mut raised) {
                    listing.extend(
                        match key {
                            Key::Field(field) => format!("    {} = {value}\n", field.keys()[0]),
                            _ => format!("    {} {value}\n", key.directive().unwrap_or_default()),
                        }
                        .bytes(),
                    );
                }
            } else if raised
                .iter()
                .any(|(key, _)| key.directive().is_some_and(starts_with))
            {
                continue;
            }
            let kernel = cursor.eat_word(".amdhsa_kernel").then(|| kernels.next());
            let Some(kernel) = kernel.flatten() else {
                listing.extend(line);
                continue;
            };
            raised = &kernel.raised;
            // We export each descriptor, align it and give it the size of the arguments. LLVM does these only when
            // told to, so the listing tells it.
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
