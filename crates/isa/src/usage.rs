//! How an instruction is written, for editors.

use crate::form::{Form, Style};
use crate::parse::Suffix;
use crate::{Encoding, Format, InstructionSet, Op, symbolic};

/// One encoding of an instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Usage {
    /// As in `v_add_f64 vgpr×2, src×2, src×2`.
    pub synopsis: String,
    pub format: Format,
    pub encoding: Encoding,
    /// Without a literal.
    pub bytes: u8,
    /// The words that may follow its operands. One that takes a value ends in a colon.
    pub modifiers: Vec<String>,
}

impl InstructionSet {
    /// The instruction that a mnemonic names, with or without its suffix.
    pub fn named(&self, mnemonic: &str) -> Option<Op> {
        self.mnemonics().get(Suffix::split(mnemonic.as_bytes()).0)
    }

    /// In the order in which the assembler tries them.
    pub fn usages(&self, op: Op) -> Vec<Usage> {
        let alone = |form: &&Form| form.partner.is_none_or(|partner| partner == op);
        let usage = |form: &Form| Usage {
            synopsis: form.synopsis(&String::from_utf8_lossy(form.mnemonic.bytes())),
            format: form.format,
            encoding: form.encoding,
            bytes: 4 * form.dwords,
            modifiers: self.modifier_words(form),
        };
        let mut usages: Vec<_> = self.forms(op).iter().filter(alone).map(usage).collect();
        usages.dedup();
        usages
    }

    fn modifier_words(&self, form: &Form) -> Vec<String> {
        let mut words = Vec::new();
        for slot in &form.modifiers {
            let name = slot.modifier.name();
            match slot.style {
                Style::Flag => words.push(name.into()),
                Style::Octet => words.push("dpp8:".into()),
                _ => words.push(format!("{name}:")),
            }
            match slot.style {
                Style::Omod => words.push("div:".into()),
                Style::DppControl => words.extend(symbolic::dpp::words(self.target)),
                _ => {}
            }
        }
        words
    }
}
