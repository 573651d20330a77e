//! The cases that are known to fail, each with its cause and with how it fails.

use anyhow::{Result, ensure};
use std::{collections::BTreeMap, fs};

/// A line `# CAUSE` stands before the cases that fail for that cause. A line `= SIGN` stands before
/// those whose failure must have that text in it, or one of several texts with ` | ` between them.
const LIST: &str = "tests/evergreen/known-failures.txt";

struct Failure {
    cause: String,
    signs: String,
}

pub(super) struct KnownFailures(BTreeMap<String, Failure>);

impl KnownFailures {
    pub fn read() -> Result<Self> {
        let (mut known, mut cause, mut signs) = (BTreeMap::new(), "", "");
        let list = fs::read_to_string(LIST)?;
        for line in list.lines().filter(|line| !line.is_empty()) {
            match line.split_at_checked(2) {
                Some(("# ", heading)) => (cause, signs) = (heading, ""),
                Some(("= ", text)) => signs = text,
                _ => {
                    ensure!(!signs.is_empty(), "{LIST} does not say how {line} fails");
                    let (cause, signs) = (cause.to_owned(), signs.to_owned());
                    known.insert(line.to_owned(), Failure { cause, signs });
                }
            }
        }
        Ok(Self(known))
    }

    /// Prints how many cases fail for each cause. Exactly the listed ones must fail, and as listed.
    /// A listed case of which `should_have_run` holds must be among the outcomes.
    pub fn judge(
        &self,
        outcomes: &BTreeMap<String, Result<()>>,
        should_have_run: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let (mut counts, mut surprises) = (BTreeMap::<&str, u32>::new(), Vec::new());
        for (name, outcome) in outcomes {
            let message = outcome.as_ref().err().map(|error| format!("{error:#}"));
            match (message, self.0.get(name)) {
                (None, None) => {}
                (None, Some(_)) => {
                    surprises.push(format!("{name} passes, and is listed in {LIST}"))
                }
                (Some(message), Some(Failure { cause, signs })) => {
                    match signs.split(" | ").any(|sign| message.contains(sign)) {
                        true => *counts.entry(cause).or_default() += 1,
                        false => {
                            surprises.push(format!("{name} fails without `{signs}`: {message}"))
                        }
                    }
                }
                (Some(message), None) => surprises.push(format!("{name}: {message}")),
            }
        }
        let listed = self.0.keys().filter(|name| should_have_run(name));
        let missing = listed.filter(|name| !outcomes.contains_key(*name));
        surprises.extend(missing.map(|name| format!("{name} is listed in {LIST}, and never ran")));
        (counts.iter()).for_each(|(cause, count)| eprintln!("{count:>8}  {cause}"));
        (surprises.iter()).for_each(|surprise| eprintln!("    {surprise}"));
        let count = surprises.len();
        ensure!(count == 0, "{count} results are not as expected");
        Ok(())
    }
}

/// The others are piglit's tests.
pub(super) fn is_kernel(case: &str) -> bool {
    !case.contains('@')
}
