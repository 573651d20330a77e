//! Variables in plain code, such as a compiler's or the disassembler's.
//!
//! Their registers must be ones that the code around them does not name, before them or after. So
//! such a source is assembled twice. The first pass only notes each *site*, which is a declaration or an
//! `automatic` block, and at its end decodes the functions that have any. The second allocates.

use crate::check::Finding;
use rustc_hash::FxHashMap;
use std::{ops::Range, rc::Rc};
use wavesmith_asm::dialect::{self, Assembler, Location};
use wavesmith_flow::{Control, File, Function, Mode, Register, RegisterSet, Step};
use wavesmith_isa::{Format, Op, Target, Traits};

pub struct Site {
    pub section: u32,
    /// Those of a block's code, whose registers are not yet the final ones.
    pub offsets: Range<u32>,
    pub target: Target,
    pub has_variables: bool,
    /// What a block names by number, or pins a variable to.
    pub named: RegisterSet,
    /// VCC, SCC and M0, where a form or a condition has used them as scratch.
    pub overwritten: Vec<(Register, Location)>,
}

/// What the first pass has learnt of one site.
#[derive(Clone, Default)]
pub struct Room {
    /// What no variable may have.
    pub taken: RegisterSet,
    pub most_group_items: Option<u32>,
    /// The index of its kernel, if that calls nothing. All other functions share their registers.
    pool: Option<usize>,
}

/// The registers that variables of one pool have been given.
#[derive(Default)]
struct Given {
    all: RegisterSet,
    /// Those that hold a value while other sites run.
    lasting: RegisterSet,
}

#[derive(Default)]
pub struct Surroundings {
    sites: Vec<Site>,
    /// For each site. The first pass makes it, if there are variables.
    pub rooms: Option<Rc<[Room]>>,
    given: FxHashMap<Option<usize>, Given>,
}

impl Surroundings {
    pub fn new(rooms: Option<Rc<[Room]>>) -> Self {
        Self {
            rooms,
            ..Self::default()
        }
    }

    /// That of the next site, or `None` in the first pass. `is_lasting` says whether its variables
    /// hold a value while other sites run.
    pub fn room(&self, is_lasting: bool) -> Option<Room> {
        let mut room = self.rooms.as_ref()?.get(self.sites.len())?.clone();
        if let Some(given) = self.given.get(&room.pool) {
            room.taken = (room.taken).union(if is_lasting {
                &given.all
            } else {
                &given.lasting
            });
        }
        Some(room)
    }

    /// Ends the site that [`Self::room`] was asked for.
    pub fn add(&mut self, site: Site, registers: &RegisterSet, is_lasting: bool) {
        if let Some(room) = self.room(is_lasting) {
            let given = self.given.entry(room.pool).or_default();
            given.all = given.all.union(registers);
            if is_lasting {
                given.lasting = given.lasting.union(registers);
            }
        }
        self.sites.push(site);
    }

    /// At the end of the first pass.
    pub fn survey(&mut self, assembler: &mut Assembler) -> Vec<Finding> {
        let Some(first) = self.sites.first().filter(|_| self.rooms.is_none()) else {
            return Vec::new();
        };
        let functions = assembler.functions();
        let home = |site: &Site| {
            let place = (site.section, site.offsets.start);
            functions.partition_point(|it| (it.start.section, it.start.offset) <= place) - 1
        };
        let mut sites = vec![Vec::new(); functions.len()];
        self.sites
            .iter()
            .for_each(|site| sites[home(site)].push(site));
        let mut findings = Vec::new();
        let uses = functions.iter().zip(&sites).map(|(function, sites)| {
            // The wave size decides how many registers a mask has.
            let target = sites.first().unwrap_or(&first).target;
            let decoded = Function::decode_with(target, &function.code, |_, _| None);
            for site in sites {
                findings.extend(lost_values(
                    &decoded,
                    site,
                    site.offsets.end.saturating_sub(function.code_start),
                ));
            }
            Use::of(function, &decoded, sites)
        });
        let uses = Vec::from_iter(uses);

        let [mut of_functions, mut of_callers] = [(); 2].map(|()| RegisterSet::default());
        let mut most_of_callers = None;
        for (function, own) in functions.iter().zip(&uses) {
            match &function.kernel {
                None => of_functions = of_functions.union(&own.named),
                Some(kernel) if own.may_call => {
                    of_callers = of_callers.union(&own.named);
                    most_of_callers = most_of_callers.max(kernel.most_group_items);
                }
                Some(_) => {}
            }
        }
        let room = |site: &Site| {
            let (index, nothing) = (home(site), RegisterSet::default());
            let (own, kernel) = (&uses[index], functions[index].kernel.as_ref());
            let (others, pool) = match kernel {
                None => (&of_functions.union(&of_callers), None),
                Some(_) if own.may_call => (&of_functions, None),
                Some(_) => (&nothing, Some(index)),
            };
            Room {
                taken: own.named.union(others),
                most_group_items: kernel.map_or(most_of_callers, |it| it.most_group_items),
                pool,
            }
        };
        if findings.is_empty() && self.sites.iter().any(|site| site.has_variables) {
            self.rooms = Some(self.sites.iter().map(room).collect());
        }
        findings
    }
}

/// What a function does with registers.
struct Use {
    named: RegisterSet,
    may_call: bool,
}

impl Use {
    fn of(function: &dialect::Function, decoded: &Function, sites: &[&Site]) -> Self {
        let mut named = (sites.iter()).fold(RegisterSet::default(), |all, it| all.union(&it.named));
        for (step, offset) in decoded.steps.iter().zip(&decoded.offsets) {
            let offset = function.code_start + offset;
            let after = sites.partition_point(|site| site.offsets.start <= offset);
            if !sites[..after]
                .last()
                .is_some_and(|site| site.offsets.contains(&offset))
            {
                (step.accesses.iter()).for_each(|access| named.insert(access.registers));
            }
        }
        // An index reaches registers that no instruction names.
        let indexes = |step: &Step| {
            step.is(Traits::INDEXED_SRC | Traits::INDEXED_DST)
                || step.op == Some(Op::s_set_gpr_idx_on)
        };
        if decoded.steps.iter().any(indexes) {
            let declared = function
                .kernel
                .as_ref()
                .map_or([None; 2], |it| it.registers);
            for (file, count) in [File::Vector, File::Scalar].into_iter().zip(declared) {
                named.insert(Register::new(file, 0).span(count.unwrap_or(256).max(1)));
            }
        }
        let may_call = (decoded.steps.iter()).any(|step| step.is(Traits::JUMPS | Traits::CALLS));
        Self { named, may_call }
    }
}

/// Where a block has overwritten something that the code from `end` on goes on to read.
fn lost_values(function: &Function, site: &Site, end: u32) -> Vec<Finding> {
    let start = function.offsets.partition_point(|&offset| offset < end);
    let lost = site
        .overwritten
        .iter()
        .filter(|&&(register, _)| is_read_from(&function.steps, start, register));
    let finding = |&(register, location): &(Register, Location)| {
        let name = register.span(1).to_string();
        let message = format!(
            "this overwrites `{}`, which the code after the block still needs",
            name.trim_end_matches("_lo")
        );
        Finding {
            help: Some("move the block, or write an instruction that leaves it alone".into()),
            ..Finding::new(location, message)
        }
    };
    lost.map(finding).collect()
}

/// Whether some path reads a register before it writes it.
fn is_read_from(steps: &[Step], start: usize, register: Register) -> bool {
    let (mut pending, mut is_seen) = (vec![start], vec![false; steps.len()]);
    while let Some(index) = pending.pop() {
        let Some(step) = steps
            .get(index)
            .filter(|_| !std::mem::replace(&mut is_seen[index], true))
        else {
            continue;
        };
        // A form leaves M0 as the limit of LDS that all code sets.
        let bounds_lds = register == Register::M0
            && step
                .op
                .is_some_and(|op| op.format() == Format::Ds && !op.is(Traits::READS_M0));
        if !bounds_lds && step.reads().any(|read| read.registers.contains(register)) {
            return true;
        }
        if step
            .writes()
            .any(|it| it.mode == Mode::Write && it.registers.contains(register))
        {
            continue;
        }
        match step.control {
            Control::Next => pending.push(index + 1),
            Control::Branch(to) => pending.extend([index + 1, to as usize]),
            Control::Jump(to) => pending.push(to as usize),
            Control::Call | Control::Leave => {}
        }
    }
    false
}
