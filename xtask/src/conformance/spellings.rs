//! Other ways to write an instruction: under its other names, with each suffix, and with operands left
//! out. Whichever of them `llvm-mc-22` takes must give its bytes.

use super::instructions::{assemble, llvm_assemble, vectors};
use anyhow::{Result, ensure};
use std::collections::{BTreeMap, BTreeSet};
use wavesmith_isa::{INTERNAL_ENDINGS, InstructionSet, Op, PROCESSORS, Target, aliases};

const SUFFIXES: [&str; 6] = ["", "_e32", "_e64", "_sdwa", "_dpp", "_e64_dpp"];

/// Each name that an instruction has on any target. Trying them all on every target shows the
/// aliases that LLVM has somewhere and we have only elsewhere.
fn names() -> BTreeMap<Op, BTreeSet<String>> {
    let mut names: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for target in PROCESSORS.iter().map(Target::new) {
        let own = (Op::ALL.iter()).filter_map(|&op| Some((op.spelling(target)?.to_string(), op)));
        for (name, op) in own.chain(aliases(target)) {
            names.entry(op).or_default().insert(name);
        }
    }
    names
}

/// `text` with each operand left out in turn, and with every `vcc` left out.
fn shortened(text: &str) -> Vec<String> {
    let mut operands: Vec<_> = text.split(", ").collect();
    let last = operands.pop().unwrap_or_default();
    let (last, modifiers) = last.split_once(' ').unwrap_or((last, ""));
    operands.push(last);
    let without = |is_left_out: &dyn Fn(usize) -> bool| {
        let kept = (0..operands.len()).filter(|&index| !is_left_out(index));
        let kept: Vec<_> = kept.map(|index| operands[index]).collect();
        format!("{} {modifiers}", kept.join(", "))
    };
    let singly = (0..operands.len()).map(|left_out| without(&|index| index == left_out));
    singly
        .chain([without(&|index| operands[index].starts_with("vcc"))])
        .collect()
}

/// LLVM takes a returning atomic of RDNA4 with no destination, and lets it overwrite `v0`.
fn returns_to_no_register(text: &str, message: &str) -> bool {
    text.contains("_RETURN") && message.starts_with("this hint does not suit")
}

/// Returns the differences.
pub fn check(name: &str) -> Result<Vec<String>> {
    let (target, names) = (name.parse()?, names());
    let (mut lines, mut seen) = (BTreeSet::new(), BTreeSet::new());
    for vector in vectors(name)? {
        let (mnemonic, rest) = vector.text.split_once(' ').unwrap_or((&vector.text, ""));
        let shape = (
            mnemonic.to_owned(),
            rest.matches(", ").count(),
            rest.contains("vcc"),
        );
        // Moved to a destination's place, such a source gives text that only LLVM finds a meaning for.
        if rest.contains("src_") || !seen.insert(shape) {
            continue;
        }
        let op = InstructionSet::of(target).fetch(&vector.bytes)?.op();
        let stem = op.spelling(target).unwrap_or(op.name()).to_string();
        let suffix = mnemonic.strip_prefix(&stem).unwrap_or_default();
        for name in &names[&op] {
            lines.extend([format!("{name}{suffix} {rest}"), format!("{name} {rest}")]);
            let short = shortened(rest).into_iter();
            lines.extend(
                short.flat_map(|rest| [format!("{name}{suffix} {rest}"), format!("{name} {rest}")]),
            );
            if op.format().is_vector_alu() {
                lines.extend(
                    INTERNAL_ENDINGS.map(|ending| format!("{name}{ending}{suffix} {rest}")),
                );
            }
        }
        if op.format().is_vector_alu() {
            lines.extend(SUFFIXES.map(|suffix| format!("{stem}{suffix} {rest}")));
        }
    }
    let lines = Vec::from_iter(lines);
    let (mut taken, mut failures) = (0, Vec::new());
    for (text, theirs) in lines.iter().zip(llvm_assemble(target, &lines)?) {
        let Ok(theirs) = theirs else { continue };
        match assemble(target, text) {
            Ok(ours) if ours == theirs => taken += 1,
            Err(message) if returns_to_no_register(text, &message) => {}
            ours => failures.push(format!(
                "{name}: `{text}` gives {ours:02x?}, not {theirs:02x?}"
            )),
        }
    }
    ensure!(
        taken > seen.len() / 2,
        "{name}: only {taken} spellings were compared"
    );
    eprintln!("{name}: LLVM agrees on {taken} spellings");
    Ok(failures)
}
