//! Findings in SARIF 2.1.0, which code hosts and editors show beside the source.

use super::entry::Instruction;
use super::{Tally, Total};
use crate::Kind;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use std::path::Path;

const NOT_IN_URI: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

impl Tally {
    /// Files under `root` get paths relative to it, as code hosts want them.
    pub fn to_sarif(&self, root: &Path) -> Value {
        let rule =
            |kind: &Kind| json!({"id": kind.id(), "shortDescription": {"text": kind.name()}});
        json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{
                "tool": {"driver": {
                    "name": "wavesmith",
                    "version": env!("CARGO_PKG_VERSION"),
                    "rules": Vec::from_iter(Kind::ALL.iter().map(rule)),
                }},
                "results": Vec::from_iter(self.totals.iter().map(|total| result(total, root))),
            }],
        })
    }
}

fn result(total: &Total, root: &Path) -> Value {
    let entry = &total.entry;
    let kind = Kind::ALL.iter().find(|kind| kind.name() == entry.kind);
    let place = |(instruction, id): (&Instruction, usize)| {
        let mut place = own_line(instruction, root).unwrap_or(json!({}));
        place["id"] = id.into();
        place["message"] = message(&format!("{}: {}", instruction.role, instruction.text));
        place
    };
    let mut places = entry.instructions.iter().zip(0..).map(place);
    let mut first = places.next().unwrap_or(json!({}));
    first["logicalLocations"] = json!([{"kind": "function", "fullyQualifiedName": entry.name, "decoratedName": entry.function}]);
    let stack = |instruction: &Instruction| {
        let frames = instruction.stack.iter().map(|frame| {
            let mut place = location(&frame.file, frame.line, root);
            place["message"] = message(&frame.function);
            json!({"location": place})
        });
        json!({"frames": Vec::from_iter(frames)})
    };
    let inlined = entry.instructions.iter().filter(|it| it.stack.len() > 1);
    let mut stacks = Vec::from_iter(inlined.map(stack));
    stacks.dedup();
    json!({
        "ruleId": kind.map(|kind| kind.id()),
        "level": "error",
        "message": message(&total.text),
        "locations": [first],
        "relatedLocations": Vec::from_iter(places),
        "stacks": stacks,
        "occurrenceCount": entry.count,
        "properties": {"launches": total.launches, "tests": total.tests, "programs": total.programs},
    })
}

/// In a message, square brackets would start a link.
fn message(text: &str) -> Value {
    json!({"text": text.replace('[', "\\[").replace(']', "\\]")})
}

/// The innermost line that is the project's own, or else the kernel's.
fn own_line(instruction: &Instruction, root: &Path) -> Option<Value> {
    let mut frames = instruction.stack.iter();
    let own = frames.find(|frame| Path::new(&frame.file).starts_with(root));
    Some(match own.or(instruction.stack.last()) {
        Some(frame) => location(&frame.file, frame.line, root),
        None => location(instruction.file.as_ref()?, instruction.line?, root),
    })
}

fn location(file: &str, line: u64, root: &Path) -> Value {
    let path = Path::new(file)
        .strip_prefix(root)
        .unwrap_or(Path::new(file));
    let scheme = if path.is_absolute() { "file://" } else { "" };
    let uri = format!(
        "{scheme}{}",
        utf8_percent_encode(&path.to_string_lossy(), NOT_IN_URI)
    );
    json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}}})
}
