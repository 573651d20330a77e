//! Builds a kernel from its instructions in the order in which they run.
//!
//! The layout is LLVM's: the control-flow instructions, then the fetch clauses, then the ALU clauses.

use crate::field::{ADDRESS, ALU_ADDRESS, ALU_COUNT, DESTINATION, END, FETCH_COUNT, SOURCE};
use crate::{Alu, Bundle, Op, Operand, Shape, Word, clause, pack};
use wavesmith_isa::Target;

const MAX_FETCHES: usize = 16;
/// The most that a kernel's control-flow instructions may take.
pub const MAX_CONTROL_BYTES: usize = 256 << 10;
/// What the address of an ALU clause can reach.
const MAX_KERNEL_BYTES: usize = 8 << 22;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statement {
    /// One that `joins` goes into the bundle of the one before it.
    Alu { alu: Alu, joins: bool },
    /// A `label` is an id that the caller chose.
    Word { word: Word, label: Option<u32> },
}

/// Where a statement came from, as the caller numbers them.
pub type StatementId = usize;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mistake {
    pub place: StatementId,
    pub message: String,
}

/// A finished kernel.
pub struct Code {
    pub bytes: Vec<u8>,
    /// The offset and the id of each [`Operand::Symbol`], whose literal is left zero.
    pub symbols: Vec<(u32, u32)>,
}

enum Contents {
    Label(Option<u32>),
    Bundles(Vec<Bundle>),
    Fetches(Vec<Word>),
}

struct Control {
    word: Word,
    place: StatementId,
    contents: Contents,
}

pub struct KernelBuilder {
    target: Target,
    controls: Vec<Control>,
    /// The header of the clause that takes instructions.
    open: Option<(Word, StatementId)>,
    fetches: Vec<Word>,
    bundles: Vec<(StatementId, Bundle)>,
    /// What waits to be packed, if packing is on.
    unpacked: Option<Vec<(StatementId, Bundle)>>,
    /// The bundle that `||` adds to, with the place of its last instruction.
    group: (StatementId, Vec<Alu>),
    /// Whether the open clause has lost a bundle, so that further errors may only follow from that.
    is_damaged: bool,
    mistakes: Vec<Mistake>,
}

impl KernelBuilder {
    pub fn new(target: Target) -> Self {
        Self {
            target,
            controls: Vec::new(),
            open: None,
            fetches: Vec::new(),
            bundles: Vec::new(),
            unpacked: None,
            group: Default::default(),
            is_damaged: false,
            mistakes: Vec::new(),
        }
    }

    /// Whether the instructions that follow are sequential ones, to be packed into bundles.
    pub fn set_packing(&mut self, packs: bool) {
        self.close_run();
        self.unpacked = packs.then(Vec::new);
    }

    /// Notes that a statement could not be read.
    pub fn skip(&mut self) {
        self.is_damaged = true;
    }

    pub fn push(&mut self, statement: Statement, place: StatementId) {
        match statement {
            Statement::Alu { alu, joins } => {
                if joins && self.group.1.is_empty() && !self.is_damaged {
                    self.refuse(place, "`||` must follow an ALU instruction");
                }
                if !joins {
                    self.close_group();
                }
                self.enter(Op::alu, place);
                self.group.0 = place;
                self.group.1.push(alu);
            }
            Statement::Word { word, .. } if word.op.is_fetch() => {
                self.enter(Op::tex, place);
                // A fetch does not see the results of its own clause.
                let feeds = |earlier: &Word| earlier.get(DESTINATION) == word.get(SOURCE);
                if let Some((header, _)) = &mut self.open
                    && (self.fetches.len() == MAX_FETCHES || self.fetches.iter().any(feeds))
                {
                    let whole = std::mem::replace(header, header.with(END, 0));
                    self.close_clause();
                    self.open = Some((whole, place));
                }
                self.fetches.push(word);
            }
            Statement::Word { word, label } => {
                self.close_clause();
                match word.op.shape() {
                    Shape::AluClause | Shape::FetchClause => self.open = Some((word, place)),
                    _ => self.add(word, place, Contents::Label(label)),
                }
            }
        }
    }

    /// Starts a clause, unless one of that kind is open.
    fn enter(&mut self, op: Op, place: StatementId) {
        if (self.open).is_none_or(|(header, _)| header.op.shape() != op.shape()) {
            self.close_clause();
            self.open = Some((Word::new(self.target, op), place));
        }
    }

    fn add(&mut self, word: Word, place: StatementId, contents: Contents) {
        self.controls.push(Control {
            word,
            place,
            contents,
        });
    }

    fn refuse(&mut self, place: StatementId, message: impl ToString) {
        self.is_damaged = true;
        let message = message.to_string();
        self.mistakes.push(Mistake { place, message });
    }

    fn close_group(&mut self) {
        let (place, mut group) = std::mem::take(&mut self.group);
        match (Bundle::form(self.target, &group), &mut self.unpacked) {
            _ if group.is_empty() => {}
            (Err(rule), _) => self.refuse(place, rule),
            (Ok(bundle), None) => self.bundles.push((place, bundle)),
            (Ok(bundle), Some(_)) if bundle.operands().any(Operand::is_previous) => self.refuse(
                place,
                "`pv` and `ps` mean nothing in code that is packed; name the register",
            ),
            (Ok(bundle), Some(unpacked)) => unpacked.push((place, bundle)),
        }
        group.clear();
        self.group.1 = group;
    }

    fn close_run(&mut self) {
        self.close_group();
        if let Some(unpacked) = self.unpacked.as_mut().filter(|run| !run.is_empty()) {
            let (places, groups): (Vec<_>, Vec<_>) = unpacked.drain(..).unzip();
            let packed = pack::pack(self.target, &groups).into_iter();
            (self.bundles).extend(packed.map(|(group, bundle)| (places[group], bundle)));
        }
    }

    /// Ends the open clause, as a label must. Returns the number of control-flow instructions so far.
    pub fn close_clause(&mut self) -> usize {
        self.close_run();
        let (places, bundles): (Vec<_>, Vec<_>) = self.bundles.drain(..).unzip();
        let fetches = std::mem::take(&mut self.fetches);
        match self.open.take() {
            Some((header, place)) if !fetches.is_empty() => {
                self.add(header, place, Contents::Fetches(fetches));
            }
            None => {}
            Some(_) if self.is_damaged => {}
            Some((_, place)) if bundles.is_empty() => self.refuse(place, crate::Rule::EmptyClause),
            Some((header, place)) => {
                let checked = clause::check(&bundles);
                match checked.and_then(|()| clause::split(self.target, header, &bundles)) {
                    Err((bundle, rule)) => self.refuse(places[bundle], rule),
                    Ok(parts) => {
                        let mut rest = bundles.into_iter();
                        for (header, count) in parts {
                            let part = rest.by_ref().take(count).collect();
                            self.add(header, place, Contents::Bundles(part));
                        }
                    }
                }
            }
        }
        self.is_damaged = false;
        self.controls.len()
    }

    /// `locate` gives the number of the control-flow instruction that a label names. `end` is the
    /// place of mistakes in the kernel as a whole.
    pub fn finish(
        mut self,
        end: StatementId,
        mut locate: impl FnMut(u32) -> Result<usize, String>,
    ) -> Result<Code, Vec<Mistake>> {
        let count = self.close_clause();
        let mut controls = std::mem::take(&mut self.controls);
        let mut bytes = vec![0; 8 * count.next_multiple_of(2)];
        let mut symbols = Vec::new();
        for Control { word, contents, .. } in &mut controls {
            if let Contents::Fetches(fetches) = contents {
                word.set(ADDRESS, (bytes.len() / 8) as u32);
                word.set(FETCH_COUNT, fetches.len() as u32 - 1);
                fetches.iter().for_each(|fetch| fetch.write(&mut bytes));
            }
        }
        let mut list = Vec::with_capacity(8 * count);
        for (next, control) in (1..).zip(&mut controls) {
            let (word, start) = (&mut control.word, bytes.len() / 8);
            match &control.contents {
                Contents::Bundles(bundles) => {
                    clause::write(*word, bundles, &mut bytes, &mut symbols);
                    word.set(ALU_ADDRESS, start as u32);
                    word.set(ALU_COUNT, (bytes.len() / 8 - start - 1) as u32);
                }
                Contents::Label(label) if word.op.shape() == Shape::Branch => {
                    match label.map_or(Ok(next), &mut locate) {
                        Ok(index) if index <= count => word.set(ADDRESS, index as u32),
                        Ok(_) => self.refuse(control.place, "the label is not in this kernel"),
                        Err(message) => self.refuse(control.place, message),
                    }
                }
                _ => {}
            }
            word.write(&mut list);
        }
        bytes[..list.len()].copy_from_slice(&list);

        if !(controls.iter()).any(|control| control.word.ends_kernel(self.target)) {
            self.refuse(end, "the kernel has no `end`");
        } else if list.len() > MAX_CONTROL_BYTES {
            let limit = MAX_CONTROL_BYTES / 8;
            let message =
                format!("a kernel may have {limit} control-flow instructions, not {count}");
            self.refuse(end, message);
        } else if bytes.len() > MAX_KERNEL_BYTES {
            self.refuse(
                end,
                "the kernel's clauses lie past the 32 MiB that it can address",
            );
        }
        match self.mistakes.is_empty() {
            true => Ok(Code { bytes, symbols }),
            false => Err(self.mistakes),
        }
    }
}
