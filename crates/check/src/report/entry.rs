//! A finding as it is written in JSON.

use crate::{Finding, Party};
use serde::{Deserialize, Serialize};
use wavesmith_hsaco::names;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub kind: String,
    /// The symbol.
    pub function: String,
    /// The same, demangled.
    pub name: String,
    pub message: String,
    pub instructions: Vec<Instruction>,
    pub fix: Option<String>,
    pub count: u64,
    pub also: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Instruction {
    pub role: String,
    pub address: u64,
    pub text: String,
    pub file: Option<String>,
    pub line: Option<u64>,
    pub waves: Option<String>,
    pub stack: Vec<Frame>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Frame {
    pub function: String,
    pub file: String,
    pub line: u64,
}

impl From<&Finding> for Entry {
    fn from(finding: &Finding) -> Self {
        Self {
            kind: finding.kind.name().into(),
            function: finding.function.clone(),
            name: names::demangled(&finding.function).into(),
            message: finding.message.clone(),
            instructions: finding.parties.iter().map(Instruction::from).collect(),
            fix: finding.fix.clone(),
            count: finding.count,
            also: finding.also.iter().map(ToString::to_string).collect(),
        }
    }
}

impl From<&Party> for Instruction {
    fn from(Party { role, site, waves }: &Party) -> Self {
        let frame = |frame: &wavesmith_hsaco::Frame| Frame {
            function: frame.function.clone(),
            file: frame.source.file.clone(),
            line: frame.source.line,
        };
        Self {
            role: (*role).into(),
            address: site.address,
            text: site.text.clone(),
            file: site.source.as_ref().map(|source| source.file.clone()),
            line: site.source.as_ref().map(|source| source.line),
            waves: waves.clone(),
            stack: site.stack.iter().map(frame).collect(),
        }
    }
}
