//! Which launches the user wants checked, and which findings they have chosen to live with.

use crate::{Finding, Kind};
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;
use wavesmith_hsaco::{SourceLine, names};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Policy {
    /// Names of kernels, or parts of them. With none, all but the runtime's own are checked.
    pub kernels: Vec<String>,
    /// The same, for kernels that are not checked.
    pub skipped: Vec<String>,
    /// The launches of each kernel to check, counted from 1. With none, all are.
    pub launches: Vec<RangeInclusive<u64>>,
    pub suppressions: Suppressions,
}

impl Policy {
    pub(crate) fn skips(&self, symbol: &str) -> bool {
        (self.skipped.iter()).any(|name| names::fit(name, symbol).is_some())
    }

    pub(crate) fn names(&self, symbol: &str) -> bool {
        (self.kernels.iter()).any(|name| names::fit(name, symbol).is_some())
    }

    pub(crate) fn chooses_launch(&self, number: u64) -> bool {
        self.launches.is_empty() || self.launches.iter().any(|it| it.contains(&number))
    }
}

/// The rules of a suppressions file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Suppressions(Vec<Rule>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Rule {
    /// A kind's name, or `None` for any.
    kind: Option<String>,
    pattern: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}: {cause}")]
pub struct BadSuppression {
    pub line: usize,
    pub cause: String,
}

impl Suppressions {
    /// Adds a file's rules. Each line is `KIND: PATTERN`, empty, or a comment that starts with `#`.
    pub fn add(&mut self, text: &str) -> Result<(), BadSuppression> {
        for (text, line) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
            let text = text.split_once('#').map_or(text, |(rule, _)| rule).trim();
            if !text.is_empty() {
                let rule = Rule::parse(text).map_err(|cause| BadSuppression { line, cause })?;
                self.0.push(rule);
            }
        }
        Ok(())
    }

    pub fn cover(&self, finding: &Finding) -> bool {
        let is_for_kind =
            |rule: &&Rule| (rule.kind.as_ref()).is_none_or(|kind| kind == finding.kind.name());
        let rules = Vec::from_iter(self.0.iter().filter(is_for_kind));
        !rules.is_empty()
            && (names_in(finding).iter())
                .any(|name| rules.iter().any(|rule| matches(&rule.pattern, name)))
    }
}

impl Rule {
    fn parse(text: &str) -> Result<Self, String> {
        let parts = text.split_once(':').map(|(a, b)| (a.trim(), b.trim()));
        let (kind, pattern) = (parts.filter(|(_, pattern)| !pattern.is_empty()))
            .ok_or("expected `KIND: PATTERN`, such as `LDS race: reduce*`")?;
        let is_named = |own: &&Kind| {
            own.name().eq_ignore_ascii_case(kind) || own.id().eq_ignore_ascii_case(kind)
        };
        let known = Kind::ALL.iter().find(is_named);
        if known.is_none() && kind != "*" {
            let all = Vec::from_iter(Kind::ALL.iter().map(|kind| kind.name())).join(", ");
            return Err(format!(
                "`{kind}` is no kind of finding; give `*` or one of: {all}"
            ));
        }
        Ok(Self {
            kind: known.map(|kind| kind.name().into()),
            pattern: pattern.into(),
        })
    }
}

/// All that a pattern is tried on: the kernel, and each function, file and line of its instructions.
fn names_in(finding: &Finding) -> Vec<String> {
    let symbol = &finding.function;
    let mut all = vec![
        symbol.clone(),
        names::demangled(symbol).into(),
        names::without_parameters(symbol).into(),
        names::short(symbol),
    ];
    for site in finding.parties.iter().map(|party| &party.site) {
        for frame in &site.stack {
            all.extend([frame.function.clone(), names::short(&frame.function)]);
        }
        let sources = site.stack.iter().map(|frame| &frame.source);
        for SourceLine { file, line } in sources.chain(&site.source) {
            let ends = file.match_indices('/').map(|(at, _)| &file[at + 1..]);
            for path in ends.chain([file.as_str()]) {
                all.extend([path.to_owned(), format!("{path}:{line}")]);
            }
        }
    }
    all
}

/// Whether all of `text` fits the pattern, in which `*` stands for anything.
fn matches(pattern: &str, text: &str) -> bool {
    let mut parts = pattern.split('*');
    let Some(mut rest) = parts.next().and_then(|first| text.strip_prefix(first)) else {
        return false;
    };
    let Some(last) = parts.next_back() else {
        return rest.is_empty();
    };
    for part in parts {
        match rest.split_once(part) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    rest.ends_with(last)
}

#[cfg(test)]
mod tests {
    use super::*;
    use wavesmith_hsaco::Frame;
    use wavesmith_inspect::Site;

    #[test]
    fn a_pattern_must_fit_a_whole_name_file_or_line() {
        let frame = |function: &str, file: &str, line| Frame {
            function: function.into(),
            source: SourceLine {
                file: file.into(),
                line,
            },
        };
        let site = Site {
            address: 0,
            text: String::new(),
            source: None,
            stack: vec![
                frame("lib::fetch<int>", "/usr/lib.h", 5),
                frame("sum", "/src/a.hip", 30),
            ],
        };
        // As `c++filt` reads it: `void ns::sum<float>(float*)`.
        let finding = Finding::new(Kind::LdsRace, "_ZN2ns3sumIfEEvPT_", "").with("at", site);
        for (rule, covers) in [
            ("LDS race: sum", true),
            (
                "\u{feff}# caf\u{e9}\r\n\tLDS-RACE :\tns::* # ours\r\n",
                true,
            ),
            ("*: ns::sum<float>", true),
            ("*: fetch", true),
            ("*: a.hip:30", true),
            ("*: src/*.hip", true),
            ("*: a.hip:3", false),
            ("*: su", false),
            ("*: .hip", false),
            ("*: sum*m", false),
            ("global race: *", false),
        ] {
            let mut suppressions = Suppressions::default();
            suppressions.add(rule).unwrap();
            assert_eq!(suppressions.cover(&finding), covers, "{rule}");
        }
    }
}
