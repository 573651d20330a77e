//! Prints long runs of instructions quickly.
//!
//! What costs time in a disassembler is branches that no processor can predict. So the lister
//! remembers, for each opcode, a recipe with five operand steps, each of which is one look-up in a
//! table of finished text. The tables are filled by the ordinary checker and printer, which also
//! take whatever the tables do not hold.

use crate::field::{Bits, Field, bits};
use crate::form::{Form, Kind, Mnemonic, Role, Slot};
use crate::line::{Line, LineBuffer};
use crate::{Encoded, InstructionSet, Op, Type, constant};
use rustc_hash::FxHashMap;

const STEPS: usize = 5;
/// Operands with more bits than this get no table.
const TABLE_BITS: u32 = 10;

/// An operand's text, with the separator before it.
#[derive(Clone, Copy)]
#[repr(align(16))]
struct Entry {
    /// The last two bytes are the length, and what `Entry::kind` gives.
    bytes: [u8; 16],
}

impl Entry {
    const OFF_BUS: u8 = 0;
    const ON_BUS: u8 = 1;
    const NOT_HELD: u8 = 2;

    fn new(text: &[u8], kind: u8) -> Self {
        let mut bytes = [0; 16];
        let fits = text.len() <= 14;
        if fits {
            bytes[..text.len()].copy_from_slice(text);
        }
        (bytes[14], bytes[15]) = (text.len() as u8, if fits { kind } else { Self::NOT_HELD });
        Self { bytes }
    }

    fn kind(&self) -> u8 {
        self.bytes[15]
    }
}

/// The one-entry tables.
const NO_OPERAND: u32 = 0;
const NO_TABLE: u32 = 1;

#[derive(Clone, Copy)]
struct Step {
    index: Field,
    table: u32,
}

#[derive(Clone, Copy)]
struct Recipe {
    form: &'static Form,
    /// The bits in which a word must equal `template`.
    fixed: Bits,
    template: Bits,
    mnemonic: Mnemonic,
    steps: [Step; STEPS],
}

/// How far [`Lister::list`] got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Listed {
    pub code_bytes: usize,
    pub text_bytes: usize,
    pub instructions: u64,
}

pub struct Lister {
    set: &'static InstructionSet,
    /// By [`InstructionSet::form_key`], an index into `recipes`, or more than any.
    guesses: Vec<u16>,
    recipes: Vec<Recipe>,
    recipe_of_form: FxHashMap<*const Form, u16>,
    entries: Vec<Entry>,
    /// By a slot without its place in the word, and by its separator.
    tables: FxHashMap<(Slot, &'static str), u32>,
}

impl Lister {
    /// What `text` must have room for, to take one more line.
    pub const LINE: usize = size_of::<LineBuffer>();

    pub fn new(set: &'static InstructionSet) -> Self {
        Self {
            set,
            guesses: vec![u16::MAX; set.form_keys()],
            recipes: Vec::new(),
            recipe_of_form: FxHashMap::default(),
            entries: vec![
                Entry::new(b"", Entry::OFF_BUS),
                Entry::new(b"", Entry::NOT_HELD),
            ],
            tables: FxHashMap::default(),
        }
    }

    pub fn set(&self) -> &'static InstructionSet {
        self.set
    }

    /// Writes a tab, the text and a newline for each instruction that starts before `limit`. Stops
    /// early at a branch to a label, at anything that is not canonical or may have four dwords, at
    /// the end of `code`, and when `text` is full.
    pub fn list(&mut self, code: &[u8], limit: usize, text: &mut [u8]) -> Listed {
        let mut listed = Listed::default();
        let mut next = self.look(code, 0);
        while let Some((window, guess, length)) = next.filter(|_| listed.code_bytes < limit)
            && listed.code_bytes + length <= code.len()
            && let Some(buffer) = text[listed.text_bytes..].first_chunk_mut()
        {
            // Looking ahead lets those loads overlap with this instruction's mispredictions.
            next = self.look(code, listed.code_bytes + length);
            // The recipe is only a guess. But canonical bits fit one form alone, so a wrong guess
            // fails its test and prints nothing.
            let printed = self.print(guess, window, buffer);
            let Some(printed) = printed.or_else(|| self.learn_and_print(window, buffer)) else {
                break;
            };
            listed.code_bytes += length;
            listed.text_bytes += printed;
            listed.instructions += 1;
        }
        listed
    }

    /// The bits at an offset, the recipe that they probably need, and their length.
    #[inline(always)]
    fn look(&self, code: &[u8], at: usize) -> Option<(Bits, u16, usize)> {
        let window = crate::set::window(code.get(at..)?);
        let guess = self.guesses[self.set.form_key(window)];
        Some((window, guess, self.set.skim_window(window)))
    }

    #[inline(always)]
    fn print(&self, recipe: u16, window: Bits, buffer: &mut LineBuffer) -> Option<usize> {
        let recipe = self.recipes.get(usize::from(recipe))?;
        if (window ^ recipe.template) & recipe.fixed != 0 {
            return None;
        }
        let form = recipe.form;
        let encoded = || Encoded::from_window(self.set, form, window);
        let mut line = Line::new(buffer);
        line.byte(b'\t');
        line.word(&recipe.mnemonic);
        let mut scalars = form.implied_scalars;
        let modified = window & form.source_modifier_bits;
        for (index, step) in recipe.steps.iter().enumerate() {
            let entry = &self.entries[step.table as usize + step.index.get(window) as usize];
            if entry.kind() != Entry::NOT_HELD && modified == 0 {
                line.put(&entry.bytes, entry.bytes[14]);
                scalars += entry.kind();
            } else {
                let length;
                (length, scalars) =
                    self.finish_operand(line.split(), recipe, window, index, scalars)?;
                line.set_len(length);
            }
        }
        if scalars > form.bus_width {
            encoded().check_constant_bus().ok()?;
        }
        if form.shows_modifiers(window) {
            let length = Self::finish_modifiers(line.split(), &encoded())?;
            line.set_len(length);
        }
        line.byte(b'\n');
        Some(line.len())
    }

    /// An operand that no table holds, or one of an instruction with source modifiers. The line
    /// comes by value so that the caller's length can stay in a register.
    #[inline(never)]
    fn finish_operand(
        &self,
        mut line: Line,
        recipe: &Recipe,
        window: Bits,
        index: usize,
        scalars: u8,
    ) -> Option<(usize, u8)> {
        let Some(slot) = recipe.form.slots.get(index) else {
            return Some((line.len(), scalars));
        };
        let step = &recipe.steps[index];
        let entry = &self.entries[step.table as usize + step.index.get(window) as usize];
        let wrappers = slot.neg.mask() | slot.abs.mask() | slot.sext.mask();
        if entry.kind() != Entry::NOT_HELD && window & wrappers == 0 {
            line.put(&entry.bytes, entry.bytes[14]);
            return Some((line.len(), scalars + entry.kind()));
        }
        let encoded = Encoded::from_window(self.set, recipe.form, window);
        let on_bus = encoded
            .check_operand(slot)
            .filter(|_| slot.ty != Type::Label)?;
        encoded.print_operand(&mut line, index);
        Some((line.len(), scalars + u8::from(on_bus)))
    }

    #[inline(never)]
    fn finish_modifiers(mut line: Line, encoded: &Encoded) -> Option<usize> {
        encoded.check_modifiers().ok()?;
        encoded.print_modifiers(&mut line);
        Some(line.len())
    }

    #[inline(never)]
    fn learn_and_print(&mut self, window: Bits, buffer: &mut LineBuffer) -> Option<usize> {
        let (set, key) = (self.set, self.set.form_key(window));
        let encoded = set.fetch(&window.to_le_bytes()).ok()?;
        let form = encoded.form;
        if form.dwords == 4 || form.op == Op::v_mfma_ld_scale_b32 {
            return None;
        }
        if form.partner.is_some() {
            return Self::print_plainly(&encoded, buffer);
        }
        let known = self.recipe_of_form.get(&std::ptr::from_ref(form)).copied();
        let recipe = known.unwrap_or_else(|| self.add_recipe(form));
        if std::mem::replace(&mut self.guesses[key], recipe) == recipe {
            return None;
        }
        self.print(recipe, window, buffer)
    }

    /// For the forms that have more operands than a recipe has steps.
    fn print_plainly(encoded: &Encoded, buffer: &mut LineBuffer) -> Option<usize> {
        let length = encoded
            .is_canonical()
            .then(|| encoded.print(buffer))?
            .length;
        buffer.copy_within(..length, 1);
        (buffer[0], buffer[length + 1]) = (b'\t', b'\n');
        Some(length + 2)
    }

    fn add_recipe(&mut self, form: &'static Form) -> u16 {
        assert!(form.slots.len() <= STEPS);
        let recipe = Recipe {
            form,
            fixed: !form.variable & form.word_mask() | form.identifying,
            template: form.template,
            mnemonic: form.mnemonic,
            steps: std::array::from_fn(|index| self.step(form, index)),
        };
        let index = self.recipes.len() as u16;
        self.recipes.push(recipe);
        self.recipe_of_form.insert(form, index);
        index
    }

    fn step(&mut self, form: &'static Form, index: usize) -> Step {
        let without_index = |table| Step {
            index: Field::NONE,
            table,
        };
        let Some(slot) = form.slots.get(index) else {
            return without_index(NO_OPERAND);
        };
        let outside = slot.grows & !slot.field.mask();
        let (width, growth) = (slot.field.max().count_ones(), outside.count_ones());
        let growing = bits((outside.trailing_zeros() % 128) as u8, growth.min(8) as u8);
        let field = match slot.kind {
            _ if width + growth > TABLE_BITS => return without_index(NO_TABLE),
            Kind::Code | Kind::ImageAddress | Kind::Immediate => slot.field,
            Kind::Growing | Kind::Half if growth == 0 => slot.field,
            Kind::Growing | Kind::Half if slot.field.is_beside(growing) => slot.field.then(growing),
            _ => return without_index(NO_TABLE),
        };
        let anywhere = Slot {
            field: bits(0, width as u8),
            grows: growth.into(),
            role: match slot.role {
                Role::Dst(_) => Role::Dst(0),
                Role::Src(_) => Role::Src(0),
                Role::Offset => Role::Offset,
            },
            ty: match slot.kind {
                Kind::Immediate => slot.ty,
                _ if constant::width(slot.ty) == 64 => Type::B64,
                _ => Type::B32,
            },
            neg: Default::default(),
            abs: Default::default(),
            sext: Default::default(),
            ..*slot
        };
        let (set, entries) = (self.set, &mut self.entries);
        let table = *self
            .tables
            .entry((anywhere, form.separator(index)))
            .or_insert_with(|| {
                let first = entries.len() as u32;
                let words = (0..=field.max()).map(|value| field.place(value));
                entries.extend(words.map(|word| Self::entry(set, form, index, word)));
                first
            });
        Step {
            index: field,
            table,
        }
    }

    fn entry(set: &InstructionSet, form: &Form, index: usize, word: Bits) -> Entry {
        let slot = &form.slots[index];
        let encoded = Encoded {
            set,
            form,
            word,
            literal: None,
        };
        let is_literal = slot.kind != Kind::Immediate && slot.code(word) == crate::codes::LITERAL;
        let Some(on_bus) = encoded.check_operand(slot).filter(|_| !is_literal) else {
            return Entry::new(b"", Entry::NOT_HELD);
        };
        let mut buffer = [0; _];
        let mut line = Line::new(&mut buffer);
        encoded.print_operand(&mut line, index);
        Entry::new(
            line.bytes(),
            if on_bus {
                Entry::ON_BUS
            } else {
                Entry::OFF_BUS
            },
        )
    }
}
