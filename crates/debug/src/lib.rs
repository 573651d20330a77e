//! The debugger: reads commands, and moves a launch forwards and backwards.

pub mod console;
mod expression;
mod history;
mod motion;
mod points;
mod scope;
mod show;
mod value;

pub use console::Console;
pub use history::MOST_HISTORY_BYTES;

use expression::Expression;
use history::History;
use parking_lot::Mutex;
use points::Point;
use scope::{Names, Reach, Scope};
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use value::Type;
use wavesmith_inspect::machine::{self, Machine, WaveId};
use wavesmith_inspect::{Program, Sources};
use wavesmith_isa::Target;
use wavesmith_language::KernelMap;
use wavesmith_runtime::host::{Engine, HostDevice};
use wavesmith_runtime::{Fault, FaultKind};

pub const HELP: &str = "\
break [PLACE] [if EXPR]   b   stop at LINE, FILE:LINE, LABEL, FUNCTION or 0xADDRESS, if EXPR holds in an active lane
watch[/TYPE] EXPR             stop when EXPR changes
points, delete [N]            list breakpoints and watchpoints; remove one, or all
continue                  c   run all waves
step [N]                  s   run one instruction of this wave
next [N]                  n   run this wave to its next source line
back [N]                      take back this wave's last instruction, and all that ran since
reverse                       run backwards to a breakpoint or a watchpoint
waves, wave [GROUP.]N         list the running waves; choose one
print[/TYPE] EXPR         p   show EXPR, for each lane
set TARGET = EXPR             set a register or a variable, in the active lanes or as TARGET@N; `back` then ends here
registers, variables          show all of them, briefly
where, list, disassemble      show this wave's place, the source around it, or the code
trace on|off                  print each instruction that runs, and its results
help, quit                q

EXPR has C's operators, and:
  v3  s[0:1]  a2  vcc  exec  m0  scc  pc    registers
  NAME  NAME[N]                             a variable, an argument, an LDS array or a constant; an element
  EXPR@N                                    its value in lane N
  lane  wave  group  group.x                numbers of this lane, wave and work-group
  memory(ADDRESS[, BYTES])                  also lds(...) and scratch(...); 4 bytes by default
  TYPE(EXPR)                                its bits as u8 to u64, i8 to i64, f16 to f64, bf16, x or x8 to x64";

pub struct Debugger {
    /// Those of the source, if it is in the kernel language.
    pub maps: Vec<KernelMap>,
    /// Whether a missing wait is a fault.
    pub is_strict: bool,
    /// Unless the host may write to memory while a kernel runs, waves that only poll are deadlocked.
    pub host_may_write: bool,
    /// To set it stops the command that is running.
    pub interrupt: Arc<AtomicBool>,
    pub console: Box<dyn Console>,
    pub output: Box<dyn Write + Send>,
}

/// Why the launch has stopped moving.
enum Stop {
    Point(String),
    Ended(WaveId),
    Finished,
    Fault(Box<Fault>),
    Interrupted,
    StartOfHistory,
    Output(io::Error),
}

enum Failure {
    Command(String),
    Output,
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Command(message)
    }
}

impl From<&str> for Failure {
    fn from(message: &str) -> Self {
        Self::Command(message.into())
    }
}

impl From<io::Error> for Failure {
    fn from(_: io::Error) -> Self {
        Self::Output
    }
}

struct Session<'d, 's, 'a> {
    machine: Machine<'s, 'a>,
    program: &'d Program<'d>,
    /// Where the code object lies in memory.
    base: u64,
    sources: Sources,
    names: Names<'d>,
    out: &'d mut dyn Write,
    interrupt: &'d AtomicBool,
    current: WaveId,
    history: History,
    points: Vec<Point>,
    points_made: usize,
    is_tracing: bool,
    /// That at which the last move stopped.
    fault: Option<Fault>,
}

impl Debugger {
    /// A device on which each launch is a session. One that is left before the kernel has finished
    /// ends in the fault at which it stands, or else as stopped.
    pub fn device(self, target: Target) -> HostDevice {
        HostDevice::new("debugger", target, 1, self.engine())
    }

    /// The engine of that device.
    pub fn engine(self) -> impl Engine {
        let debugger = Mutex::new(self);
        machine::engine(move |engine, launch| {
            let Self {
                maps,
                is_strict,
                host_may_write,
                interrupt,
                console,
                output,
            } = &mut *debugger.lock();
            let program = &Program::parse(launch.image.file())
                .map_err(|error| FaultKind::Device(error.to_string()))?;
            engine.step_through(launch, *is_strict, |stepper| {
                let entry = program
                    .object
                    .kernel(launch.name)
                    .map_or(0, |kernel| kernel.entry_address);
                let session = Session {
                    machine: Machine::new(stepper, *host_may_write),
                    program,
                    base: launch.image.base(),
                    sources: Sources::read(&program.lines.files),
                    names: Names {
                        map: maps.iter().find(|map| map.name == launch.name),
                        metadata: program.metadata.kernel(launch.name),
                        entry: launch.image.base().wrapping_add(entry),
                    },
                    out: output,
                    interrupt,
                    current: WaveId::default(),
                    history: History::default(),
                    points: Vec::new(),
                    points_made: 0,
                    is_tracing: false,
                    fault: None,
                };
                session.converse(&mut **console)
            })
        })
    }
}

impl<'s, 'a> Session<'_, 's, 'a> {
    fn converse(mut self, console: &mut dyn Console) -> Result<(), Fault> {
        let mut outcome = self.show_place().map_err(Failure::from);
        while self.out.flush().is_ok() {
            match outcome {
                Ok(()) => {}
                Err(Failure::Command(message)) => console.complain(&message),
                Err(Failure::Output) => break,
            }
            let Some(line) = console.read() else { break };
            let line = line
                .split('#')
                .next()
                .unwrap_or_default()
                .replace(['\t', '\u{feff}'], " ");
            let (command, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
            self.interrupt.store(false, Relaxed);
            outcome = match &*command.to_ascii_lowercase() {
                "quit" | "q" => break,
                command => self.obey(command, rest.trim()),
            };
        }
        match self.has_finished() {
            true => Ok(()),
            false => Err(self.fault.unwrap_or(FaultKind::Stopped.into())),
        }
    }

    fn obey(&mut self, command: &str, rest: &str) -> Result<(), Failure> {
        let (command, ty) = command
            .split_once('/')
            .map_or((command, None), |(command, ty)| (command, Some(ty)));
        let expression = || {
            let value = Expression::parse(rest)?;
            match ty {
                Some(name) => Type::named(name)
                    .map(|ty| Expression::Cast(ty, value.into()))
                    .ok_or(format!("there is no type `{name}`")),
                None => Ok(value),
            }
        };
        match (command, rest) {
            ("", _) => Ok(()),
            ("break" | "b", _) => self.add_breakpoint(rest),
            ("watch", _) => self.add_watchpoint(rest, expression()?),
            ("points", "") => Ok((self.points.iter())
                .try_for_each(|point| writeln!(self.out, "{}: {}", point.number, point.text))?),
            ("delete", _) => self.delete(rest),
            ("continue" | "c", "") => self.repeat("", Self::resume),
            ("step" | "s", _) => self.repeat(rest, Self::step),
            ("next" | "n", _) => self.repeat(rest, Self::next_line),
            ("back", _) => self.repeat(rest, Self::step_back),
            ("reverse", "") => self.repeat("", Self::reverse),
            ("waves", "") => Ok(self.show_waves()?),
            ("wave", _) => self.choose_wave(rest),
            ("print" | "p", _) => self.print(rest, &expression()?),
            ("set", _) => self.set(rest),
            ("registers", "") => self.show_registers(),
            ("variables", "") => self.show_variables(),
            ("where", "") => Ok(self.show_place()?),
            ("list", "") => self.show_source(),
            ("disassemble", "") => self.show_code(),
            ("trace", "on" | "off") => {
                self.is_tracing = rest == "on";
                Ok(())
            }
            ("help", _) => Ok(writeln!(self.out, "{HELP}")?),
            _ => Err(format!(
                "`{}` is no command; `help` lists them",
                [command, rest].join(" ").trim_end()
            )
            .into()),
        }
    }

    fn repeat(
        &mut self,
        count: &str,
        motion: fn(&mut Self) -> Result<(), Stop>,
    ) -> Result<(), Failure> {
        let count: u64 = if count.is_empty() {
            1
        } else {
            count
                .parse()
                .map_err(|_| format!("expected a count, found `{count}`"))?
        };
        self.fault = None;
        let stop = (0..count).find_map(|_| motion(self).err());
        self.show_stop(stop)
    }

    fn set(&mut self, text: &str) -> Result<(), Failure> {
        let (target, value) = text
            .split_once('=')
            .ok_or("expected `set TARGET = VALUE`")?;
        if !self.machine.live.contains(&self.current.group) {
            return Err("this wave has ended".into());
        }
        self.scope(self.current)
            .set(&Expression::parse(target)?, &Expression::parse(value)?)?;
        self.history.clear(&mut self.machine);
        Ok(())
    }

    fn delete(&mut self, number: &str) -> Result<(), Failure> {
        let before = self.points.len();
        self.points
            .retain(|point| !number.is_empty() && point.number.to_string() != number);
        match number.is_empty() || self.points.len() < before {
            true => Ok(()),
            false => Err(format!("there is no breakpoint or watchpoint {number}").into()),
        }
    }

    /// A group that has yet to start is started.
    fn choose_wave(&mut self, text: &str) -> Result<(), Failure> {
        let (group, index) = text
            .split_once('.')
            .map_or((Ok(self.current.group), text), |(group, index)| {
                (group.parse(), index)
            });
        let (Ok(group), Ok(index)) = (group, index.parse()) else {
            return Err(
                "expected a wave, such as 2 for one of this group, or 5.2 for one of group 5"
                    .into(),
            );
        };
        self.machine.start(group);
        let groups = self.machine.stepper.launch().grid.groups();
        match self
            .machine
            .groups
            .get(&group)
            .map(|found| found.waves.len())
        {
            Some(waves) if index < waves => self.current = WaveId { group, index },
            Some(waves) => return Err(format!("group {group} has waves 0 to {}", waves - 1).into()),
            None if group >= groups => {
                return Err(format!("the grid has groups 0 to {}", groups - 1).into());
            }
            None => {
                return Err(
                    format!("group {group} has ended, or the chip has no room for it yet").into(),
                );
            }
        }
        Ok(self.show_place()?)
    }

    fn scope(&mut self, id: WaveId) -> Scope<'_, 's, 'a> {
        Scope {
            machine: &mut self.machine,
            names: self.names,
            id,
            reach: Reach::Grid,
        }
    }

    /// Of a wave's next instruction, in the code object.
    fn address(&self, id: WaveId) -> u64 {
        self.machine.wave(id).pc().wrapping_sub(self.base)
    }

    fn line(&self, id: WaveId) -> Option<(usize, u32)> {
        self.program.lines.find(self.address(id))
    }
}
