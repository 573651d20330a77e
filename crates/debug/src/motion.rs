//! Runs a launch forwards and backwards, until there is a reason to stop.

use super::history::Taken;
use super::points::Kind;
use super::scope::Reach;
use super::{Session, Stop};
use std::sync::atomic::Ordering::Relaxed;
use wavesmith_inspect::machine::{Halt, State, WaveId};

type Moved = Result<(), Stop>;

impl Session<'_, '_, '_> {
    pub(super) fn has_finished(&self) -> bool {
        self.machine.live.is_empty() && !self.machine.has_unstarted_groups()
    }

    fn successor(&mut self, last: WaveId) -> Result<WaveId, Stop> {
        match self.machine.successor(last) {
            Ok(next) => next.ok_or(Stop::Finished),
            Err(halt) => Err(self.halt(halt)),
        }
    }

    fn halt(&mut self, halt: Halt) -> Stop {
        Stop::Fault(self.fault.insert(halt.into()).clone().into())
    }

    fn check_interrupt(&self) -> Moved {
        match self.interrupt.load(Relaxed) {
            true => Err(Stop::Interrupted),
            false => Ok(()),
        }
    }

    /// Runs one instruction of a wave that is ready. If that is a reason to stop, the wave becomes
    /// the current one.
    fn advance(&mut self, id: WaveId) -> Result<Taken, Stop> {
        let taken =
            (self.history.advance(&mut self.machine, id)).map_err(|fault| self.halt(fault.into()));
        let taken = taken.and_then(|taken| {
            if self.is_tracing {
                self.trace(taken)?;
            }
            self.check_watches(taken)?;
            self.check_interrupt().map(|()| taken)
        });
        taken.inspect_err(|_| self.current = id)
    }

    pub(super) fn resume(&mut self) -> Moved {
        let mut has_yielded = self.machine.state(self.current) != State::Ready;
        loop {
            if has_yielded {
                self.current = self.successor(self.current)?;
                self.check_breakpoints()?;
            }
            has_yielded = self.advance(self.current)?.why.is_some();
            if !has_yielded {
                self.check_breakpoints()?;
            }
        }
    }

    /// One instruction of the current wave. At a barrier, the others run until it may go on.
    pub(super) fn step(&mut self) -> Moved {
        let own = self.current;
        if self.machine.state(own) == State::Ready {
            self.advance(own)?;
        }
        let mut other = own;
        while let State::Waiting(_) = self.machine.state(own) {
            other = self.successor(other)?;
            while self.advance(other)?.why.is_none() {}
        }
        if let State::Ended(_) = self.machine.state(own) {
            self.current = self.successor(own)?;
            return Err(Stop::Ended(own));
        }
        Ok(())
    }

    pub(super) fn next_line(&mut self) -> Moved {
        let line = self.line(self.current);
        loop {
            self.step()?;
            self.check_breakpoints()?;
            let now = self.line(self.current);
            if line.is_none() || now.is_some() && now != line {
                return Ok(());
            }
        }
    }

    fn retreat(&mut self) -> Result<Taken, Stop> {
        let taken = self
            .history
            .retreat(&mut self.machine)
            .ok_or(Stop::StartOfHistory)?;
        self.current = taken.id;
        self.check_watches(taken)?;
        self.check_interrupt().map(|()| taken)
    }

    /// Takes back the current wave's last instruction, and all that others have run since.
    pub(super) fn step_back(&mut self) -> Moved {
        let own = self.current;
        if !self.history.has_step_of(own) {
            return Err(Stop::StartOfHistory);
        }
        while self.retreat()?.id != own {}
        Ok(())
    }

    pub(super) fn reverse(&mut self) -> Moved {
        loop {
            self.retreat()?;
            self.check_breakpoints()?;
        }
    }

    fn check_breakpoints(&mut self) -> Moved {
        let address = self.address(self.current);
        for index in 0..self.points.len() {
            let (number, condition) = match &self.points[index].kind {
                Kind::Break {
                    addresses,
                    condition,
                } if addresses.contains(&address) => (self.points[index].number, condition.clone()),
                _ => continue,
            };
            match condition.map_or(Ok(true), |condition| {
                self.scope(self.current).holds(&condition)
            }) {
                Ok(false) => {}
                Ok(true) => return Err(Stop::Point(format!("breakpoint {number}"))),
                Err(why) => {
                    return Err(Stop::Point(format!(
                        "breakpoint {number}, whose condition fails: {why}"
                    )));
                }
            }
        }
        Ok(())
    }

    fn check_watches(&mut self, taken: Taken) -> Moved {
        let (mut points, mut changes) = (std::mem::take(&mut self.points), Vec::new());
        for point in &mut points {
            let Kind::Watch {
                expression,
                owner,
                reach,
                values,
            } = &mut point.kind
            else {
                continue;
            };
            let viewer = if *reach == Reach::Grid {
                taken.id
            } else {
                *owner
            };
            let may_have_changed = taken.has_written || *reach >= Reach::Wave && taken.id == *owner;
            if !may_have_changed || !self.machine.groups.contains_key(&viewer.group) {
                continue;
            }
            let new = self.scope(viewer).all(expression).into_iter();
            let Ok(new) = new
                .map(|value| value.map(|value| value.to_string()))
                .collect::<Result<Vec<_>, _>>()
            else {
                continue;
            };
            let old = std::mem::replace(values, new);
            let old = |lane: usize| old.get(lane).map_or("-", String::as_str);
            if let Some(lane) = (0..values.len()).find(|&lane| old(lane) != values[lane]) {
                let place = if values.len() > 1 {
                    format!(" in lane {lane}")
                } else {
                    String::new()
                };
                let by = self.program.site(taken.pc.wrapping_sub(self.base));
                changes.push(format!(
                    "watchpoint {}: {}{place} went from {} to {}\n  by {by}",
                    point.number,
                    point.text,
                    old(lane),
                    values[lane]
                ));
            }
        }
        self.points = points;
        match changes.is_empty() {
            true => Ok(()),
            false => Err(Stop::Point(changes.join("\n"))),
        }
    }
}
