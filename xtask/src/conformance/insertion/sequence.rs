//! Random sequences of instructions, as LLVM's MIR.

use fastrand::Rng;
use std::fmt::Write;

/// In the order in which `classes.txt` gives ranges of them.
const FAMILIES: [&str; 12] = [
    "gcn1", "gcn2", "gcn3", "gcn5", "cdna1", "cdna2", "cdna3", "cdna4", "rdna1", "rdna2", "rdna3",
    "rdna4",
];

/// The lines of `classes.txt` that a family has.
pub fn classes(family: &str, lanes: u32) -> Vec<&'static str> {
    let rank = |name: &str| FAMILIES.iter().position(|&own| own == name);
    let class = |line: &'static str| {
        let (first, rest) = line.split_once(' ')?;
        let (last, text) = rest.split_once(' ')?;
        if !(rank(first)?..=rank(last)?).contains(&rank(family)?) {
            return None;
        }
        match text.strip_prefix("wave32 ") {
            Some(text) => (lanes == 32).then_some(text),
            None => Some(text),
        }
    };
    include_str!("classes.txt")
        .lines()
        .filter_map(class)
        .collect()
}

/// A run of registers among the first few of a file, so that instructions often share some.
fn registers(rng: &mut Rng, file: &str, count: usize) -> String {
    let first = match (file, count) {
        (_, 1) => rng.usize(..4),
        (_, 2) => 2 * rng.usize(..2),
        ("s", _) => 4 * usize::from(rng.u8(..4) == 0),
        (_, 3 | 4) => 2 * rng.usize(..3),
        _ => count * usize::from(rng.u8(..4) == 0),
    };
    let names = (first..first + count).map(|number| format!("{file}gpr{number}"));
    format!("${}", Vec::from_iter(names).join("_"))
}

fn fill(rng: &mut Rng, lanes: u32, placeholder: &str) -> String {
    let half = if lanes == 32 { "_lo" } else { "" };
    match placeholder {
        "w" => lanes.to_string(),
        "exec" => format!("$exec{half}"),
        "m" if rng.u8(..3) == 0 => format!("$vcc{half}"),
        "m" => registers(rng, "s", lanes as usize / 32),
        "=" | "next" => format!("{{{placeholder}}}"),
        _ if placeholder.contains('|') => {
            let choices = Vec::from_iter(placeholder.split('|'));
            choices[rng.usize(..choices.len())].into()
        }
        _ => registers(
            rng,
            &placeholder[..1],
            placeholder[1..].parse().unwrap_or(1),
        ),
    }
}

/// An instruction of a class. A branch keeps its `{next}`.
fn instance(rng: &mut Rng, lanes: u32, class: &str) -> String {
    let mut text = String::new();
    for (index, part) in class.split(['{', '}']).enumerate() {
        text += &match index % 2 {
            0 => part.into(),
            _ => fill(rng, lanes, part),
        };
    }
    let first = text.split([' ', ',']).next().unwrap_or_default();
    let operand = |word: &str| {
        let (name, comma) = word.split_at(word.trim_end_matches(',').len());
        match name {
            "{=}" => format!("{first}{comma}"),
            "FLAT" => format!("implicit $flat_scr{comma}"),
            "EXEC" | "MODE" | "M0" | "VCC" | "SCC" => format!("implicit ${}", word.to_lowercase()),
            _ if name.starts_with('!') => format!("implicit-def ${}", word[1..].to_lowercase()),
            _ => word.into(),
        }
    };
    Vec::from_iter(text.split(' ').map(operand)).join(" ")
}

/// Mostly pairs and triples. A few hazards take four or five instructions.
pub fn random(rng: &mut Rng, lanes: u32, classes: &[&str]) -> Vec<String> {
    let length = [2, 3, 3, 3, 4, 5][rng.usize(..6)];
    let next = |_| {
        let class = classes[rng.usize(..classes.len())];
        instance(rng, lanes, class)
    };
    (0..length).map(next).collect()
}

/// A module with a function for each sequence. Entry functions start with nothing unfinished.
pub fn module(sequences: &[Vec<String>]) -> String {
    let mut text = String::from("--- |\n");
    for number in 0..sequences.len() {
        _ = writeln!(text, "  define amdgpu_cs void @f{number}() {{ ret void }}");
    }
    for (number, sequence) in sequences.iter().enumerate() {
        _ = writeln!(
            text,
            "...\n---\nname: f{number}\nmachineFunctionInfo: {{ isEntryFunction: true }}\nbody: |\n  bb.0:"
        );
        for (block, line) in (1..).zip(sequence) {
            _ = writeln!(
                text,
                "    {}",
                line.replace("{next}", &format!("%bb.{block}"))
            );
            if line.contains("{next}") {
                _ = writeln!(text, "  bb.{block}:");
            }
        }
        text += "    S_ENDPGM 0\n";
    }
    text + "...\n"
}
