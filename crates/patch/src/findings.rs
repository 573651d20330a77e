//! Refuses an edit that our devices would run rightly, and a chip might not.
//!
//! The checker is cautious, and so has findings in some kernels that AMD ships. Those that the
//! original has too are not the edit's, and do not count.

use crate::Error;
use crate::interface::Side;
use std::collections::HashSet;
use wavesmith_check::{Finding, MOST_FINDINGS, check};
use wavesmith_inspect::Program;

fn findings_of(side: Side) -> Result<Vec<Finding>, Error> {
    let program = Program::parse(side.object.bytes)?;
    Ok(check(&program, Some(side.kernel.name)))
}

/// What stays the same when its instructions move.
fn essence(finding: &Finding) -> (&str, Option<&str>, Vec<&str>) {
    let texts = finding.parties.iter().map(|party| &*party.site.text);
    (&finding.message, finding.fix.as_deref(), texts.collect())
}

pub fn refuse_new(old: Side, new: Side) -> Result<(), Error> {
    let mut findings = findings_of(new)?;
    // A list that was cut short may lack the very ones that are new.
    let is_whole = findings.len() < MOST_FINDINGS;
    findings.retain(|finding| finding.kind.is_forgiven_by_devices());
    if is_whole && !findings.is_empty() {
        let inherited = findings_of(old)?;
        let inherited: HashSet<_> = inherited.iter().map(essence).collect();
        findings.retain(|finding| !inherited.contains(&essence(finding)));
    }
    match findings.is_empty() {
        true => Ok(()),
        false => Err(Error::Findings(findings)),
    }
}
