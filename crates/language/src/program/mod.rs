//! The code of one `kernel` or `automatic` block, before it has registers and waits.

mod header;
mod instruction;
mod prologue;

pub use header::{Argument, Header};
pub use instruction::{INDEXED_RESULT, StandIns, VirtualInstruction};
pub use prologue::Input;

use crate::evaluate::ScopeId;
use crate::failure::{Result, fail, fatal};
use crate::forms::Abilities;
use crate::formula::Formula;
use crate::limits;
use crate::tile::LdsArray;
use crate::types::Type;
use crate::value::Held;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::rc::Rc;
use wavesmith_asm::dialect::Location;
use wavesmith_flow::{File, Register, RegisterSet, Registers, Step};
use wavesmith_isa::Target;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LabelId(pub usize);

pub enum ItemKind {
    Instruction(Box<VirtualInstruction>),
    Label(LabelId),
    /// Tells the analyses something, and is no code.
    Marker,
    /// No-ops, up to a multiple of two to this power.
    Alignment(u32),
}

/// Where one lane goes on, if that is not where its wave does. A lane takes one arm of an `if`,
/// although its wave may run both, or skip both.
#[derive(Clone, Copy, Default)]
pub enum LanePath {
    #[default]
    AsWave,
    Next,
    Branch(LabelId),
    Jump(LabelId),
}

/// Whether an item is kept, which is known only at the end.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum When {
    #[default]
    Always,
    Never,
    LdsIsUsed,
    SourceWritesM0,
}

pub struct Item {
    pub kind: ItemKind,
    /// In virtual registers, and without a branch's target.
    pub step: Step,
    pub location: Location,
    pub destination: Option<LabelId>,
    pub lane_path: LanePath,
    pub when: When,
    /// The items of one statement have the same.
    pub statement: u32,
    /// The part of LDS that it is meant to stay within, if it touches LDS and that is known.
    pub lds: Option<Range<u32>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Declared,
    Argument,
    /// Something that a form needs.
    Generated,
    /// A built-in value, which only the kernel's start may write.
    Given,
}

pub struct Variable {
    pub name: Rc<str>,
    pub held: Held,
    pub location: Location,
    pub origin: Origin,
    /// The number of its first register, if that is fixed.
    pub pin: Option<u32>,
}

pub struct Program {
    pub target: Target,
    pub abilities: Abilities,
    /// `None` for an `automatic` block.
    pub header: Option<Header>,
    /// The scope around the block, whose labels it cannot reach.
    pub outer_scope: ScopeId,
    /// The statement that new items and variables come from.
    pub location: Location,
    /// Those that the assembler has not been told of, for its limit on work.
    pub new_instructions: usize,
    pub items: Vec<Item>,
    pub variables: Vec<Variable>,
    /// For each file, the variable that each virtual register belongs to.
    owners: [Vec<u32>; 3],
    /// Variables whose declaration a branch may pass by.
    pub skippable: RegisterSet,
    pub has_written_branch: bool,
    /// By [`LabelId`]. The names are made unique when the block ends.
    pub labels: Vec<String>,
    /// What `1b` and `1f` mean now.
    pub numbered: FxHashMap<u64, [Option<LabelId>; 2]>,
    pub lds_bytes: u32,
    pub lds_arrays: Vec<Rc<LdsArray>>,
    /// The numbers that `let` had defined where the kernel's block ended.
    pub constants: Vec<(String, f64)>,
    /// Counts the statements that have been run.
    pub statement: u32,
    /// How many run-time loops are around the current statement.
    pub loop_depth: u32,
    /// What loops need, and the kernel's start has computed for them.
    pub hoisted: Vec<(Formula, Held)>,
    /// The source's own changes of EXEC, each with whether it may turn lanes on.
    pub exec_changes: Vec<(Location, bool)>,
    /// Each with its help.
    pub warnings: Vec<(Location, String, &'static str)>,
    pub is_manual: bool,
    pub is_prologue: bool,
    /// After `s_set_gpr_idx_on`, a bit for each source that is indexed, then one for the result.
    pub indexing: i32,
}

impl Program {
    pub fn new(target: Target, header: Option<Header>, outer_scope: ScopeId) -> Self {
        Self {
            target,
            abilities: Abilities::of(target),
            header,
            outer_scope,
            location: Location::default(),
            new_instructions: 0,
            items: Vec::new(),
            variables: Vec::new(),
            owners: Default::default(),
            skippable: RegisterSet::default(),
            has_written_branch: false,
            labels: Vec::new(),
            numbered: FxHashMap::default(),
            lds_bytes: 0,
            lds_arrays: Vec::new(),
            constants: Vec::new(),
            statement: 0,
            loop_depth: 0,
            hoisted: Vec::new(),
            exec_changes: Vec::new(),
            warnings: Vec::new(),
            is_manual: false,
            is_prologue: false,
            indexing: 0,
        }
    }

    pub fn aim(&mut self, item: usize, label: LabelId) {
        self.items[item].destination = Some(label);
    }

    pub fn virtual_count(&self, file: File) -> usize {
        self.owners[file as usize].len()
    }

    pub fn owner(&self, register: Register) -> Option<&Variable> {
        let index = register.number().checked_sub(Register::FIRST_VIRTUAL)?;
        let owner = self.owners[register.file() as usize].get(index as usize)?;
        Some(&self.variables[*owner as usize])
    }

    /// Registers as the source would name them.
    pub fn name_of(&self, registers: Registers) -> String {
        let Some(variable) = self.owner(registers.first) else {
            return registers.to_string();
        };
        let (name, held) = (&variable.name, variable.held);
        let start = registers.first.number() - held.first().number();
        let (stride, rest) = (held.element().1, held.count() - start);
        let (element, within) = (start / stride, start % stride);
        let half = |dword: u32| [".lo", ".hi"][dword as usize % 2];
        match registers.count {
            count if count > rest => {
                let others = registers.first.plus(rest).span(count - rest);
                format!(
                    "{} {}",
                    self.name_of(registers.first.span(rest)),
                    self.name_of(others)
                )
            }
            count if count == held.count() => name.to_string(),
            1 if held.count() == 2 && held.stride.is_none() => format!("{name}{}", half(start)),
            1 if stride == 2 => format!("{name}[{}]{}", start / 2, half(start)),
            count if within + count <= stride && count < stride => match count {
                1 => format!("{name}[{element}][{within}]"),
                _ => format!("{name}[{element}][{within}:{}]", within + count - 1),
            },
            count if within > 0 || !count.is_multiple_of(stride) => {
                let own = if within > 0 {
                    stride - within
                } else {
                    count - count % stride
                };
                let parts = [
                    registers.first.span(own),
                    registers.first.plus(own).span(count - own),
                ];
                parts.map(|part| self.name_of(part)).join(" ")
            }
            count if count == stride => format!("{name}[{element}]"),
            count => format!(
                "{name}[{}:{}]",
                start / stride,
                (start + count - 1) / stride
            ),
        }
    }

    /// For a message about an operand, if that is a variable.
    pub fn describe_variable(&self, held: Held) -> Option<String> {
        (held.first().is_virtual())
            .then(|| format!("`{}` is {}", self.name_of(held.registers), held.describe()))
    }

    /// For each label, the index of its item.
    pub fn label_positions(&self) -> Vec<Option<u32>> {
        let mut positions = vec![None; self.labels.len()];
        for (index, item) in (0..).zip(&self.items) {
            if let ItemKind::Label(label) = item.kind {
                positions[label.0] = Some(index);
            }
        }
        positions
    }

    /// A step for each item. Every label must have been placed.
    pub fn steps(&self) -> Vec<Step> {
        let positions = self.label_positions();
        let step = |item: &Item| {
            let mut step = item.step.clone();
            if let Some(position) = item.destination.and_then(|label| positions[label.0]) {
                step.aim(position);
            }
            step
        };
        self.items.iter().map(step).collect()
    }

    pub fn push_item(&mut self, kind: ItemKind, mut step: Step) -> Result<&mut Item> {
        if self.items.len() == limits::KERNEL_ITEMS {
            let limit = limits::KERNEL_ITEMS;
            let message =
                format!("a kernel may have only {limit} instructions, labels and variables");
            return fatal(0..0, message);
        }
        let location = self.location;
        step.is_manual = self.is_manual && !step.is_fence;
        let statement = self.statement;
        Ok(self.items.push_mut(Item {
            statement,
            ..Item::new(kind, step, location)
        }))
    }

    pub fn new_label(&mut self, name: &str) -> LabelId {
        self.labels.push(name.to_owned());
        LabelId(self.labels.len() - 1)
    }

    /// What `1f` or `1b` means now.
    pub fn numbered_label(&mut self, number: u64, is_ahead: bool) -> Result<LabelId> {
        let known = *self.numbered.entry(number).or_default();
        match known[usize::from(is_ahead)] {
            Some(label) => Ok(label),
            None if is_ahead => {
                let label = self.new_label(&number.to_string());
                self.numbered.insert(number, [known[0], Some(label)]);
                Ok(label)
            }
            None => fail(format!("there is no `{number}:` before this line")),
        }
    }

    pub fn place_label(&mut self, label: LabelId) -> Result {
        self.push_item(ItemKind::Label(label), Step::default())
            .map(drop)
    }

    /// Virtual registers that hold a value from the kernel's start. `length` makes them an array.
    pub fn add_variable(
        &mut self,
        name: &str,
        (file, ty, length): (File, Type, Option<u32>),
        origin: Origin,
    ) -> Result<Held> {
        let location = self.location;
        let stride = ty.dwords(self.target);
        let (owners, count) = (
            &mut self.owners[file as usize],
            stride * length.unwrap_or(1),
        );
        if owners.len() + count as usize > limits::KERNEL_ITEMS {
            let message = format!(
                "a kernel's variables may have only {} dwords",
                limits::KERNEL_ITEMS
            );
            return fatal(0..0, message);
        }
        let held = Held {
            registers: Register::new(file, Register::FIRST_VIRTUAL + owners.len() as u32)
                .span(count),
            ty,
            stride: length.map(|_| stride as u16),
        };
        owners.resize(owners.len() + count as usize, self.variables.len() as u32);
        self.variables.push(Variable {
            name: name.into(),
            held,
            location,
            origin,
            pin: None,
        });
        Ok(held)
    }

    /// Like [`Self::add_variable`], but each time that the code comes here, the variable has no value
    /// until it is set. So in a loop, its registers are free between one pass and the next.
    pub fn fresh_variable(
        &mut self,
        name: &str,
        shape: (File, Type, Option<u32>),
        origin: Origin,
    ) -> Result<Held> {
        let held = self.add_variable(name, shape, origin)?;
        self.push_item(ItemKind::Marker, Step::forgetting(held.registers))?;
        Ok(held)
    }
}

impl Item {
    pub fn new(kind: ItemKind, step: Step, location: Location) -> Self {
        Self {
            kind,
            step,
            location,
            destination: None,
            lane_path: LanePath::AsWave,
            when: When::Always,
            statement: 0,
            lds: None,
        }
    }

    pub fn instruction(&self) -> Option<&VirtualInstruction> {
        match &self.kind {
            ItemKind::Instruction(instruction) => Some(instruction),
            _ => None,
        }
    }
}
