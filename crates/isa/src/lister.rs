//! Prints long runs of instructions quickly.
//!
//! What costs time in a disassembler is branches that no processor can predict. So the lister
//! remembers, for each opcode, a recipe with five operand steps, each of which is one look-up in a
//! table of finished text. The tables are filled by the ordinary checker and printer, which also
//! take whatever the tables do not hold.

use crate::codes::{self, Class};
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
    /// The kinds of an instruction's entries are added up. This one is more than the others can reach.
    const NOT_HELD: u8 = 32;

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

/// The table of a step that has no operand. Its one entry is empty.
const NO_OPERAND: u32 = 0;

#[derive(Clone, Copy)]
struct Step {
    index: Field,
    is_upper: bool,
    table: u32,
    /// The index whose text is not in the table: the code of a literal, or 0 where there is no table.
    unlisted: u32,
    /// The bits of the operand's `neg`, `abs` and `sext`. The table has its text without them.
    wrappers: u64,
}

impl Step {
    const WITHOUT_TABLE: Self = Self {
        index: Field::NONE,
        is_upper: false,
        table: NO_OPERAND,
        unlisted: 0,
        wrappers: 0,
    };
}

#[derive(Clone, Copy)]
struct Recipe {
    form: &'static Form,
    /// The bits in which a word must equal `template`.
    fixed: Bits,
    template: Bits,
    /// A tab and the mnemonic.
    start: Mnemonic,
    steps: [Step; STEPS],
    /// These are copies from `form`, which is two loads further away.
    modifier_bits: Bits,
    /// Whether there are modifiers to print or to check even when all have their defaults.
    always_has_modifiers: bool,
    implied_scalars: u8,
    bus_width: u8,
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
            entries: vec![Entry::new(b"", Entry::OFF_BUS)],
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
        line.word(&recipe.start);
        let mut scalars = recipe.implied_scalars;
        let halves = [window as u64, (window >> 64) as u64];
        for (index, step) in recipe.steps.iter().enumerate() {
            let value = step.index.get_in_half(halves[usize::from(step.is_upper)]);
            // This test does not wait for the entry to load, so a wrong prediction is found early.
            if (value != step.unlisted) & (halves[0] & step.wrappers == 0) {
                let entry = &self.entries[(step.table + value) as usize];
                line.put(&entry.bytes, entry.bytes[14]);
                scalars += entry.kind();
            } else {
                let (length, on_bus) = self.finish_operand(line.split(), form, window, index)?;
                line.set_len(length);
                scalars += u8::from(on_bus);
            }
        }
        if scalars > recipe.bus_width {
            if scalars >= Entry::NOT_HELD {
                return Self::print_plainly(&encoded(), buffer);
            }
            encoded().check_constant_bus().ok()?;
        }
        if recipe.always_has_modifiers | ((window ^ recipe.template) & recipe.modifier_bits != 0) {
            let length = self.finish_modifiers(line.split(), form, window)?;
            line.set_len(length);
        }
        line.byte(b'\n');
        Some(line.len())
    }

    /// An operand that no table holds. Gives the line's length, and whether the operand is on the constant
    /// bus. The line comes by value so that the caller's length can stay in a register.
    #[inline(never)]
    fn finish_operand(
        &self,
        mut line: Line,
        form: &Form,
        window: Bits,
        index: usize,
    ) -> Option<(usize, bool)> {
        let slot = &form.slots[index];
        let encoded = Encoded::from_window(self.set, form, window);
        let on_bus = encoded
            .check_operand(slot)
            .filter(|_| slot.ty != Type::Label)?;
        encoded.print_operand(&mut line, index);
        Some((line.len(), on_bus))
    }

    #[inline(never)]
    fn finish_modifiers(&self, mut line: Line, form: &Form, window: Bits) -> Option<usize> {
        // No modifier depends on the literal.
        let encoded = Encoded {
            set: self.set,
            form,
            word: window & form.word_mask(),
            literal: None,
        };
        encoded.check_modifiers().ok()?;
        encoded.print_modifiers(&mut line);
        Some(line.len())
    }

    #[inline(never)]
    fn learn_and_print(&mut self, window: Bits, buffer: &mut LineBuffer) -> Option<usize> {
        let (set, key) = (self.set, self.set.form_key(window));
        let encoded = set.fetch(&window.to_le_bytes()).ok()?;
        let form = encoded.form;
        if encoded.branch_offset().is_some()
            || form.dwords == 4
            || form.op == Op::v_mfma_ld_scale_b32
        {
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

    /// For the forms that have more operands than a recipe has steps, and for texts too long for an entry.
    #[cold]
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
            modifier_bits: form.modifier_bits,
            always_has_modifiers: form.always_shows_modifiers || form.has_restricted_modifiers,
            implied_scalars: form.implied_scalars,
            bus_width: form.bus_width.min(Entry::NOT_HELD - 1),
            start: Mnemonic::new(&[b"\t", form.mnemonic.bytes()].concat()),
            steps: std::array::from_fn(|index| self.step(form, index)),
        };
        let index = self.recipes.len() as u16;
        self.recipes.push(recipe);
        self.recipe_of_form.insert(form, index);
        index
    }

    fn step(&mut self, form: &'static Form, index: usize) -> Step {
        let Some(slot) = form.slots.get(index) else {
            return Step {
                unlisted: u32::MAX,
                ..Step::WITHOUT_TABLE
            };
        };
        let Ok(wrappers) = u64::try_from(slot.neg.mask() | slot.abs.mask() | slot.sext.mask())
        else {
            return Step::WITHOUT_TABLE;
        };
        let outside = slot.grows & !slot.field.mask();
        let (width, growth) = (slot.field.max().count_ones(), outside.count_ones());
        let growing = bits((outside.trailing_zeros() % 128) as u8, growth.min(8) as u8);
        let field = match slot.kind {
            _ if width + growth > TABLE_BITS => return Step::WITHOUT_TABLE,
            Kind::Code | Kind::ImageAddress | Kind::Immediate => slot.field,
            Kind::Growing | Kind::Half if growth == 0 => slot.field,
            Kind::Growing | Kind::Half if slot.field.is_beside(growing) => slot.field.then(growing),
            _ => return Step::WITHOUT_TABLE,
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
        let literal = u32::from((codes::LITERAL ^ slot.flip) >> slot.scale);
        let takes_literal = slot.kind != Kind::Immediate && slot.accepts.contains(Class::LITERAL);
        Step {
            index: field,
            is_upper: field.is_upper(),
            unlisted: if takes_literal { literal } else { u32::MAX },
            wrappers,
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
        let is_literal = slot.kind != Kind::Immediate && slot.code(word) == codes::LITERAL;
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
