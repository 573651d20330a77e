//! Adds up the findings of many launches and processes, and writes them as JSON or SARIF.

mod channel;
mod entry;
mod sarif;

pub use channel::{Channel, Receiver};
pub(crate) use entry::Entry;

use crate::Report;
use entry::Instruction;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// How many tests and programs a finding lists.
const MOST_ORIGINS: usize = 100;

/// One thing that a process has to tell.
#[derive(Debug, Serialize, Deserialize)]
pub struct Record(News);

#[derive(Debug, Serialize, Deserialize)]
enum News {
    Found {
        entry: Box<Entry>,
        text: String,
        keys: Vec<String>,
        origin: Origin,
    },
    Again {
        key: String,
        count: u64,
        origin: Origin,
    },
    /// A kernel's first launch.
    Launched(String),
    Suppressed(u64),
    Forgotten,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Origin {
    test: Option<String>,
    program: Option<String>,
}

impl Report {
    /// `program` names the process.
    pub fn records(&self, program: Option<&str>) -> Vec<Record> {
        let origin = || Origin {
            // pytest adds the stage, which says nothing where it is the test itself.
            test: (self.test.as_deref()).map(|test| test.trim_end_matches(" (call)").into()),
            program: program.map(Into::into),
        };
        let found = self.findings.iter().map(|finding| News::Found {
            entry: Box::new(finding.into()),
            text: finding.to_string(),
            keys: finding.keys.clone(),
            origin: origin(),
        });
        let again = self.repeats.iter().map(|(key, count)| News::Again {
            key: key.clone(),
            count: *count,
            origin: origin(),
        });
        (found.chain(again))
            .chain(self.new_kernel.clone().map(News::Launched))
            .chain((self.suppressed > 0).then_some(News::Suppressed(self.suppressed)))
            .chain(self.has_forgotten.then_some(News::Forgotten))
            .map(Record)
            .collect()
    }
}

/// A finding, with all the launches that have had it.
#[derive(Serialize)]
struct Total {
    #[serde(flatten)]
    entry: Entry,
    launches: u64,
    tests: Vec<String>,
    programs: Vec<String>,
    #[serde(skip)]
    text: String,
}

impl Total {
    fn add(&mut self, count: u64, Origin { test, program }: Origin) {
        self.entry.count += count;
        self.launches += 1;
        for (all, new) in [(&mut self.tests, test), (&mut self.programs, program)] {
            let new = new.filter(|new| all.len() < MOST_ORIGINS && !all.contains(new));
            all.extend(new);
        }
    }
}

#[derive(Default)]
pub struct Tally {
    totals: Vec<Total>,
    by_key: FxHashMap<String, usize>,
    /// The symbols of the kernels that have been launched, checked or not.
    pub kernels: BTreeSet<String>,
    pub suppressed: u64,
    has_forgotten: bool,
}

impl Tally {
    /// Gives what to tell the user now, if the record has anything new.
    pub fn add(&mut self, Record(news): Record) -> Option<String> {
        match news {
            News::Found {
                entry,
                text,
                keys,
                origin,
            } => {
                let known = keys.iter().find_map(|key| self.by_key.get(key).copied());
                let (index, count) = (known.unwrap_or(self.totals.len()), entry.count);
                for key in keys {
                    self.by_key.entry(key).or_insert(index);
                }
                let told = match (&origin.test, &origin.program) {
                    (Some(test), _) => format!("{text}\n  {:<10}{test}", "test:"),
                    (None, Some(program)) => format!("{text}\n  {:<10}{program}", "program:"),
                    (None, None) => text.clone(),
                };
                self.totals.extend(known.is_none().then(|| Total {
                    entry: Entry { count: 0, ..*entry },
                    launches: 0,
                    tests: Vec::new(),
                    programs: Vec::new(),
                    text,
                }));
                self.totals[index].add(count, origin);
                return known.is_none().then_some(told);
            }
            News::Again { key, count, origin } => {
                self.totals[*self.by_key.get(&key)?].add(count, origin)
            }
            News::Launched(symbol) => _ = self.kernels.insert(symbol),
            News::Suppressed(count) => self.suppressed += count,
            News::Forgotten if self.has_forgotten => {}
            News::Forgotten => {
                self.has_forgotten = true;
                return Some(format!("note: {}", Report::FORGOTTEN));
            }
        }
        None
    }

    pub fn findings(&self) -> usize {
        self.totals.len()
    }

    /// A line for each finding that later launches have had too.
    pub fn recurrences(&self) -> impl Iterator<Item = String> {
        let recurrent = self.totals.iter().filter(|total| total.launches > 1);
        recurrent.map(|total| {
            let tests = match total.tests.len() {
                0 | 1 => String::new(),
                MOST_ORIGINS => format!(" of {MOST_ORIGINS} or more tests"),
                count => format!(" of {count} tests"),
            };
            let (name, launches) = (&total.entry.name, total.launches);
            let line = |it: &Instruction| Some(format!(" at {}:{}", it.file.as_ref()?, it.line?));
            let line = total
                .entry
                .instructions
                .iter()
                .find_map(line)
                .unwrap_or_default();
            format!("the finding in `{name}`{line} came up in {launches} launches{tests}")
        })
    }

    pub fn to_json(&self) -> Value {
        json!({"findings": self.totals, "suppressed": self.suppressed})
    }
}
