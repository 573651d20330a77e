//! How `exec --check` and the processes of its program talk: through two files in a folder.
//!
//! A test runner may redirect or drop a process's standard error, and a process may crash at any
//! time. So each appends what it finds to a file at once, a line of JSON at a time.

use super::Record;
use crate::Policy;
use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Write},
    path::PathBuf,
};

const POLICY: &str = "policy.json";
const RECORDS: &str = "records.jsonl";

pub struct Channel(pub PathBuf);

/// The end that `exec` has.
pub struct Receiver {
    file: BufReader<File>,
    /// The start of a record that is still being written.
    line: Vec<u8>,
}

impl Channel {
    pub fn open(&self, policy: &Policy) -> io::Result<Receiver> {
        fs::write(self.0.join(POLICY), serde_json::to_vec(policy)?)?;
        Ok(Receiver {
            file: BufReader::new(File::create_new(self.0.join(RECORDS))?),
            line: Vec::new(),
        })
    }

    pub fn policy(&self) -> io::Result<Policy> {
        Ok(serde_json::from_slice(&fs::read(self.0.join(POLICY))?)?)
    }

    /// It keeps no file open, because a program may close descriptors that are not its own.
    pub fn send(&self, records: &[Record]) -> io::Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        let mut lines = Vec::new();
        for record in records {
            serde_json::to_writer(&mut lines, record)?;
            lines.push(b'\n');
        }
        let file = File::options().append(true).open(self.0.join(RECORDS));
        file?.write_all(&lines)
    }
}

impl Receiver {
    /// `None` if there is no more for now.
    pub fn receive(&mut self) -> io::Result<Option<Record>> {
        self.file.read_until(b'\n', &mut self.line)?;
        if !self.line.ends_with(b"\n") {
            return Ok(None);
        }
        Ok(Some(serde_json::from_slice(&std::mem::take(
            &mut self.line,
        ))?))
    }
}
