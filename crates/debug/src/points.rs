//! Sets breakpoints and watchpoints.

use super::expression::{Expression, integer};
use super::scope::Reach;
use super::{Failure, Session};
use std::collections::BTreeSet;
use std::path::Path;
use wavesmith_hsaco::SymbolPlace;
use wavesmith_inspect::Routine;
use wavesmith_inspect::machine::WaveId;

pub(super) struct Point {
    pub number: usize,
    /// As the user gave it.
    pub text: String,
    pub kind: Kind,
}

pub(super) enum Kind {
    Break {
        /// In the code object.
        addresses: BTreeSet<u64>,
        condition: Option<Expression>,
    },
    Watch {
        expression: Expression,
        owner: WaveId,
        reach: Reach,
        /// As they were last seen.
        values: Vec<String>,
    },
}

impl Session<'_, '_, '_> {
    fn add_point(&mut self, text: &str, kind: Kind) -> usize {
        self.points_made += 1;
        let (number, text) = (self.points_made, text.into());
        self.points.push(Point { number, text, kind });
        number
    }

    pub(super) fn add_breakpoint(&mut self, text: &str) -> Result<(), Failure> {
        let (place, condition) = match text.split_once(" if ") {
            Some((place, condition)) => (place.trim(), Some(Expression::parse(condition)?)),
            None => (text, None),
        };
        let addresses = self.locate(place)?;
        let first = addresses
            .first()
            .ok_or(format!("there is no code at `{place}`"))?;
        let (site, others) = (self.program.site(*first), addresses.len() - 1);
        let number = self.add_point(
            text,
            Kind::Break {
                addresses,
                condition,
            },
        );
        let more = if others == 0 {
            String::new()
        } else {
            format!(", and {others} more places")
        };
        Ok(writeln!(self.out, "breakpoint {number}: {site}{more}")?)
    }

    pub(super) fn add_watchpoint(
        &mut self,
        text: &str,
        expression: Expression,
    ) -> Result<(), Failure> {
        let owner = self.current;
        let mut scope = self.scope(owner);
        let (values, reach) = (scope.all(&expression), scope.reach);
        let values = match values.into_iter().collect::<Result<Vec<_>, _>>() {
            Ok(values) => values.iter().map(ToString::to_string).collect(),
            // A variable may be watched before it is live.
            Err(_) if reach >= Reach::Wave => Vec::new(),
            Err(why) => return Err(why.into()),
        };
        let whose = match reach {
            Reach::Grid => String::new(),
            Reach::Group => format!(", in group {}", owner.group),
            Reach::Wave | Reach::Lane => format!(", in wave {owner}"),
        };
        let number = self.add_point(
            text,
            Kind::Watch {
                expression,
                owner,
                reach,
                values,
            },
        );
        Ok(writeln!(self.out, "watchpoint {number}: {text}{whose}")?)
    }

    /// The addresses of `0xADDRESS`, `LINE`, `FILE:LINE`, `LABEL` or `FUNCTION`.
    fn locate(&self, place: &str) -> Result<BTreeSet<u64>, String> {
        let (object, files) = (&self.program.object, &self.program.lines.files);
        if place.is_empty() {
            return Ok([self.address(self.current)].into());
        } else if place.starts_with("0x") {
            let address = integer(place).and_then(|address| u64::try_from(address).ok());
            let starts_instruction = |&address: &u64| {
                let routine = self
                    .program
                    .extent_at(address)
                    .map(|extent| Routine::decode(*extent));
                routine.is_some_and(|routine| {
                    (0..routine.steps.len()).any(|index| routine.address(index) == address)
                })
            };
            return Ok(address.filter(starts_instruction).into_iter().collect());
        }
        let (name, line) = place.rsplit_once(':').unwrap_or(("", place));
        if let Ok(line) = line.parse() {
            let own = self
                .program
                .lines
                .find(self.names.entry.wrapping_sub(self.base))
                .map(|line| line.0);
            let file = match name {
                "" => {
                    own.ok_or("the kernel has no line table; give a label or an address".to_owned())
                }
                _ => (files
                    .iter()
                    .position(|file| Path::new(file).ends_with(name)))
                .ok_or(format!("no code comes from `{name}`")),
            };
            return Ok(self.line_addresses(file?, line));
        }
        let is_code = |place| matches!(place, SymbolPlace::Section(index) if object.sections[index].flags.executable);
        let symbol = object
            .symbols
            .iter()
            .find(|symbol| symbol.name == place && is_code(symbol.place));
        if let Some(address) = object
            .kernel(place)
            .map(|kernel| kernel.entry_address)
            .or(symbol.map(|symbol| symbol.value))
        {
            return Ok([address].into());
        }
        let entries = self.function_entries(place);
        if !entries.is_empty() {
            return Ok(entries);
        }
        // Local labels, and those of the kernel language, are only in the source.
        let is_label = |line: &String| {
            line.trim_start()
                .strip_prefix(place)
                .is_some_and(|rest| rest.starts_with(':'))
        };
        let mut files = self.sources.0.iter().enumerate();
        let found = files.find_map(|(file, lines)| Some((file, lines.iter().position(is_label)?)));
        let (file, index) = found.ok_or(format!("there is no label `{place}`"))?;
        Ok(self.line_addresses(file, index as u32 + 1))
    }

    /// Where each expansion of a function or a macro starts.
    fn function_entries(&self, name: &str) -> BTreeSet<u64> {
        let (entry, mut previous) = (self.names.entry.wrapping_sub(self.base), None);
        let instructions = self.names.map.iter().flat_map(|map| &map.instructions);
        let starts = instructions.filter(|instruction| {
            let depth = instruction
                .functions
                .iter()
                .rposition(|function| function == name);
            let call = depth.map(|depth| instruction.callers.get(depth..));
            std::mem::replace(&mut previous, call) != call && call.is_some()
        });
        starts
            .map(|instruction| entry + u64::from(instruction.addresses.start))
            .collect()
    }

    /// Where the code of a line starts, each time that it is expanded; or that of the next line that
    /// has any.
    fn line_addresses(&self, file: usize, wanted: u32) -> BTreeSet<u64> {
        let (lines, entry) = (
            &self.program.lines,
            self.names.entry.wrapping_sub(self.base),
        );
        let rows = lines.rows.iter().filter(|row| row.1 == file);
        let mut spans: Vec<_> = rows
            .map(|(addresses, _, line)| (*line, addresses.start, addresses.end))
            .collect();
        if let Some(map) = self.names.map {
            for instruction in &map.instructions {
                let [start, end] = [instruction.addresses.start, instruction.addresses.end]
                    .map(|offset| entry + u64::from(offset));
                let callers = instruction
                    .callers
                    .iter()
                    .filter(|caller| map.files[caller.file] == lines.files[file]);
                spans.extend(callers.map(|caller| (caller.line, start, end)));
            }
        }
        let line = spans
            .iter()
            .map(|span| span.0)
            .filter(|&line| line >= wanted)
            .min();
        spans.retain(|span| Some(span.0) == line);
        let ends: BTreeSet<_> = spans.iter().map(|span| span.2).collect();
        spans
            .iter()
            .map(|span| span.1)
            .filter(|start| !ends.contains(start))
            .collect()
    }
}
