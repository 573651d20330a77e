//! What the debugger prints.

use super::expression::Expression;
use super::history::Taken;
use super::{Failure, Session, Stop};
use std::io;
use wavesmith_flow::{File, Register, Registers, Step};
use wavesmith_inspect::machine::{State, WaveId};
use wavesmith_inspect::{Routine, Usage};

/// How many lanes a brief value shows.
const BRIEF_LANES: usize = 4;
const LINE_WIDTH: usize = 100;
/// How many lines or instructions a listing shows on each side.
const CONTEXT: usize = 5;

impl Session<'_, '_, '_> {
    pub(super) fn show_stop(&mut self, stop: Option<Stop>) -> Result<(), Failure> {
        match stop {
            None => {}
            Some(Stop::Output(error)) => return Err(error.into()),
            Some(Stop::Finished) => return Ok(writeln!(self.out, "the kernel has finished")?),
            Some(Stop::Point(text)) => writeln!(self.out, "{text}")?,
            Some(Stop::Ended(id)) => writeln!(self.out, "wave {id} has ended")?,
            Some(Stop::Interrupted) => writeln!(self.out, "interrupted")?,
            Some(Stop::StartOfHistory) if self.history.has_dropped => {
                writeln!(self.out, "no earlier step is kept")?
            }
            Some(Stop::StartOfHistory) => writeln!(self.out, "there is no earlier step")?,
            Some(Stop::Fault(fault)) => match fault.item {
                Some(item) => writeln!(self.out, "fault in work-item {item:?}: {}", fault.kind)?,
                None => writeln!(self.out, "fault: {}", fault.kind)?,
            },
        }
        Ok(self.show_place()?)
    }

    fn describe(&self, id: WaveId) -> String {
        let (verb, pc) = match self.machine.state(id) {
            State::Ready => ("is at", self.machine.wave(id).pc()),
            State::Waiting(pc) => ("waits at", pc),
            State::Ended(pc) => ("has ended at", pc),
        };
        format!(
            "wave {id} {verb} {}",
            self.program.site(pc.wrapping_sub(self.base))
        )
    }

    pub(super) fn show_place(&mut self) -> io::Result<()> {
        writeln!(self.out, "{}", self.describe(self.current))?;
        match self
            .line(self.current)
            .and_then(|line| Some((line.1, self.sources.line(line)?)))
        {
            Some((number, text)) => writeln!(self.out, "{number:>5} {text}"),
            None => Ok(()),
        }
    }

    pub(super) fn show_waves(&mut self) -> io::Result<()> {
        for &group in &self.machine.live {
            for index in 0..self.machine.groups[&group].waves.len() {
                let id = WaveId { group, index };
                writeln!(
                    self.out,
                    "{} {}",
                    if id == self.current { "*" } else { " " },
                    self.describe(id)
                )?;
            }
        }
        let (running, all) = (
            self.machine.live.len(),
            self.machine.stepper.launch().grid.groups(),
        );
        writeln!(self.out, "{running} of {all} groups are running")
    }

    pub(super) fn show_source(&mut self) -> Result<(), Failure> {
        let line = self
            .line(self.current)
            .filter(|&line| self.sources.line(line).is_some());
        let (file, own) =
            line.ok_or("this instruction has no source line; `disassemble` shows the code")?;
        for number in own.saturating_sub(CONTEXT as u32)..=own.saturating_add(CONTEXT as u32) {
            if let Some(text) = self.sources.line((file, number)) {
                writeln!(
                    self.out,
                    "{}{number:>4} {text}",
                    if number == own { ">" } else { " " }
                )?;
            }
        }
        Ok(())
    }

    fn routine(&self) -> Result<Routine<'_>, Failure> {
        let extent = self.program.extent_at(self.address(self.current));
        Ok(Routine::decode(
            *extent.ok_or("the wave is in no function")?,
        ))
    }

    pub(super) fn show_code(&mut self) -> Result<(), Failure> {
        let (routine, own) = (self.routine()?, self.address(self.current));
        let at = (0..routine.steps.len())
            .position(|index| routine.address(index) >= own)
            .unwrap_or(0);
        let line = |index| {
            let (address, marker) = (routine.address(index), if index == at { ">" } else { " " });
            format!("{marker} {address:#x}  {}\n", routine.extent.text(address))
        };
        let text: String = (at.saturating_sub(CONTEXT)..routine.steps.len().min(at + CONTEXT + 1))
            .map(line)
            .collect();
        Ok(self.out.write_all(text.as_bytes())?)
    }

    /// Inactive lanes are in parentheses. A lane that has no value is `?`.
    fn lane_texts(&mut self, id: WaveId, expression: &Expression) -> Result<Vec<String>, String> {
        let (values, exec) = (self.scope(id).all(expression), self.machine.wave(id).exec());
        if values.iter().all(Result::is_err) || values.len() == 1 {
            return Ok(vec![values[0].clone()?.to_string()]);
        }
        let text = |(lane, value): (usize, &Result<_, _>)| {
            let text = value.as_ref().map_or("?".into(), ToString::to_string);
            if exec >> lane & 1 != 0 {
                text
            } else {
                format!("({text})")
            }
        };
        let texts: Vec<_> = values.iter().enumerate().map(text).collect();
        Ok(match texts.iter().all(|text| *text == texts[0]) {
            true => vec![format!("{} in all lanes", texts[0])],
            false => texts,
        })
    }

    fn brief(&mut self, id: WaveId, expression: &Expression) -> String {
        match self.lane_texts(id, expression) {
            Ok(texts) if texts.len() > BRIEF_LANES => {
                format!("{} ...", texts[..BRIEF_LANES].join(" "))
            }
            Ok(texts) => texts.concat(),
            Err(why) => why,
        }
    }

    pub(super) fn print(&mut self, text: &str, expression: &Expression) -> Result<(), Failure> {
        let mut cells = self.lane_texts(self.current, expression)?;
        let mut label = "lane";
        if let [only] = &cells[..] {
            if only.len() <= LINE_WIDTH || only.ends_with("lanes") {
                return Ok(writeln!(self.out, "{text} = {only}")?);
            }
            (cells, label) = (
                self.scope(self.current).all(expression).remove(0)?.texts(),
                "element",
            );
        }
        let width = cells.iter().map(String::len).max().unwrap_or(0) + 1;
        let columns = 1 << (LINE_WIDTH / width).clamp(1, 16).ilog2();
        writeln!(self.out, "{text} =")?;
        for (row, cells) in cells.chunks(columns).enumerate() {
            let cells = String::from_iter(cells.iter().map(|cell| format!("{cell:>width$}")));
            writeln!(self.out, "  {label} {:>2}:{cells}", row * columns)?;
        }
        Ok(())
    }

    pub(super) fn show_registers(&mut self) -> Result<(), Failure> {
        let (usage, target) = (
            Usage::of(&self.routine()?),
            self.machine.stepper.launch().target,
        );
        let named = [
            Register::EXEC.mask(target),
            Register::VCC.mask(target),
            Register::SCC.span(1),
            Register::M0.span(1),
        ];
        let files = [File::Scalar, File::Vector, File::Accumulator].into_iter();
        let numbered = files.flat_map(|file| Register::new(file, 0).span(usage.count(file)).iter());
        for registers in named
            .into_iter()
            .chain(numbered.map(|register| register.span(1)))
        {
            let value = self.brief(self.current, &Expression::Registers(registers));
            writeln!(self.out, "{registers} = {value}")?;
        }
        Ok(())
    }

    pub(super) fn show_variables(&mut self) -> Result<(), Failure> {
        self.names
            .map
            .ok_or("only a `kernel` of the kernel language has variables")?;
        let live = self.scope(self.current).live_variables().into_iter();
        let live: Vec<_> = live
            .map(|variable| {
                (
                    variable.name.clone(),
                    variable.type_name.clone(),
                    variable.length,
                )
            })
            .collect();
        for (name, ty, length) in live {
            match length {
                Some(length) => writeln!(self.out, "{name}[{length}]: {ty}")?,
                None => {
                    let value = self.brief(self.current, &Expression::Name(name.clone()));
                    writeln!(self.out, "{name}: {ty} = {value}")?;
                }
            }
        }
        Ok(())
    }

    /// One line: the wave, the instruction, and what it has written to registers.
    pub(super) fn trace(&mut self, Taken { id, pc, .. }: Taken) -> Result<(), Stop> {
        let address = pc.wrapping_sub(self.base);
        let decoded = self
            .program
            .extent_at(address)
            .and_then(|extent| Some((extent.target, extent.instruction(address)?.0)));
        let step = decoded
            .map(|(target, instruction)| Step::new(target, &instruction))
            .unwrap_or_default();
        let written: Vec<Registers> = step.writes().map(|write| write.registers).collect();
        let results = written.into_iter().map(|registers| {
            format!(
                "{registers} = {}",
                self.brief(id, &Expression::Registers(registers))
            )
        });
        let results = results.collect::<Vec<_>>().join("; ");
        let line = format!(
            "{id} {address:#x} {:<44} {results}",
            self.program.site(address).text
        );
        writeln!(self.out, "{}", line.trim_end()).map_err(Stop::Output)
    }
}
