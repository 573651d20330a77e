//! What `exec` asks of a program's processes, and what they report back, through a folder.

use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

const PLAN: &str = "plan.json";
const EVENTS: &str = "events.json";

/// An option that names a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Wish {
    pub action: Action,
    /// As the user wrote it.
    pub kernel: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Action {
    Capture,
    Debug,
    /// With the code object of this number.
    Replace {
        number: usize,
        is_checked: bool,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    pub wishes: Vec<Wish>,
    /// Whether to capture whatever kernel is launched.
    pub captures_all: bool,
    /// Which launches of a kernel to capture or debug, counted from 1. With none, it is the first.
    pub launches: Vec<RangeInclusive<u64>>,
    /// To predict each launch's time: the text of the target, which may name a card.
    pub profiled_card: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prediction {
    pub nanoseconds: u64,
    pub bound: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    /// For the first time in one process, the kernel with this symbol was launched.
    Launched(String),
    /// A launch was captured or debugged, or ran the replacement.
    Granted(Wish),
    /// A launch was captured to a file of this name.
    Saved(String),
    /// The kernel with this symbol was launched while the plan asked for predictions.
    Timed(String, Option<Prediction>),
    /// A message has said what went wrong.
    Failed,
}

/// When there are captures to make, it lies in the folder that they go to.
pub struct Folder(pub PathBuf);

impl Folder {
    pub fn write_plan(&self, plan: &Plan) -> io::Result<()> {
        fs::write(self.0.join(PLAN), serde_json::to_vec(plan)?)?;
        fs::write(self.0.join(EVENTS), "")
    }

    pub fn plan(&self) -> io::Result<Plan> {
        Ok(serde_json::from_slice(&fs::read(self.0.join(PLAN))?)?)
    }

    pub fn replacement(&self, number: usize) -> PathBuf {
        self.0.join(format!("{number}.hsaco"))
    }

    pub fn captures(&self) -> &Path {
        self.0.parent().unwrap_or(&self.0)
    }

    /// Appends it in one write, which keeps those of several processes apart.
    pub fn report(&self, event: &Event) -> io::Result<()> {
        let mut file = File::options().append(true).open(self.0.join(EVENTS))?;
        file.write_all(format!("{}\n", serde_json::to_string(event)?).as_bytes())
    }

    pub fn events(&self) -> io::Result<Vec<Event>> {
        let text = fs::read_to_string(self.0.join(EVENTS))?;
        Ok(text
            .lines()
            .map(serde_json::from_str)
            .collect::<Result<_, _>>()?)
    }
}
