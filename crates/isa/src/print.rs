//! Machine code to text, in LLVM's syntax.

use crate::codes::{self, Class, PAIRS, SPECIALS};
use crate::form::{Bit, Kind, ModifierSlot, Role, Slot, Style};
use crate::line::{Line, LineBuffer, Word};
use crate::symbolic::{self, buffer_format, cache, dpp, swizzle};
use crate::{
    EncodeError, Encoded, Format, Generation, InlineFloat, Instruction, InstructionSet, Modifier,
    Operand, Special, Target, Type, constant, sreg, vreg,
};
use std::ops::Range;

/// The instruction in LLVM's syntax.
pub fn print(target: Target, instruction: &Instruction) -> Result<String, EncodeError> {
    Ok(InstructionSet::of(target).encode(instruction)?.to_string())
}

/// Where things are in the buffer that [`Encoded::print`] filled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Printed {
    pub length: usize,
    /// The branch target or the literal, for a disassembler that has a name for it. Else empty.
    pub number: Range<usize>,
}

#[inline(always)]
fn print_registers(line: &mut Line, prefix: &str, first: u8, count: u8) {
    line.text(prefix);
    if count == 1 {
        return line.decimal(first.into());
    }
    line.byte(b'[');
    line.decimal(first.into());
    line.byte(b':');
    line.decimal(u32::from(first) + u32::from(count) - 1);
    line.byte(b']');
}

fn print_scalar(line: &mut Line, first: u8, count: u8) {
    if let Some((name, _)) = PAIRS.iter().find(|pair| pair.1 == first & !1) {
        line.text(name);
        if count == 1 {
            line.text(["_lo", "_hi"][usize::from(first & 1)]);
        }
    } else if first == sreg::M0 {
        line.text("m0");
    } else if first >= sreg::TTMP {
        print_registers(line, "ttmp", first - sreg::TTMP, count);
    } else {
        print_registers(line, "s", first, count);
    }
}

fn print_bare(line: &mut Line, operand: Operand, is_double: bool) {
    const FLOATS: [&str; 8] = ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0"];
    match operand {
        Operand::None => line.text("invalid"),
        Operand::Vector {
            first: first @ vreg::ACCUMULATORS..,
            count,
        } => print_registers(line, "a", first as u8, count),
        Operand::Vector { first, count } => print_registers(line, "v", first as u8, count),
        Operand::Scalar { first, count } => print_scalar(line, first, count),
        Operand::Integer(value) => line.signed(value.into()),
        Operand::Immediate(value) => line.signed(value),
        Operand::Literal(value) => line.hex(value),
        Operand::Float(InlineFloat::InverseTwoPi) if is_double => line.text("0.15915494309189532"),
        Operand::Float(InlineFloat::InverseTwoPi) => line.text("0.15915494"),
        Operand::Float(float) => line.text(FLOATS[float as usize]),
        Operand::Special(Special::Null) => line.text("null"),
        Operand::Special(special) => {
            line.text("src_");
            line.text(SPECIALS[special as usize].0);
        }
    }
}

/// Without source modifiers.
impl std::fmt::Display for Operand {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut buffer: LineBuffer = [0; _];
        let mut line = Line::new(&mut buffer);
        print_bare(&mut line, *self, false);
        f.write_str(&String::from_utf8_lossy(line.bytes()))
    }
}

/// Each modifier's name with a space before it.
static MODIFIER_NAMES: [Word<16>; Modifier::ALL.len()] = {
    let mut words = [Word::EMPTY; _];
    let mut index = 0;
    while index < words.len() {
        let (name, mut text) = (Modifier::NAMES[index], [b' '; 16]);
        let (spaced, _) = text.split_at_mut(name.len() + 1);
        spaced.split_at_mut(1).1.copy_from_slice(name);
        words[index] = Word::new(spaced);
        index += 1;
    }
    words
};

impl Encoded<'_> {
    /// Writes its text. Only if it [is canonical](Self::is_canonical) does that say all of it.
    pub fn print(&self, buffer: &mut LineBuffer) -> Printed {
        let mut line = Line::new(buffer);
        let mut number = 0..0;
        line.word(&self.form.mnemonic);
        for (index, slot) in self.form.slots.iter().enumerate() {
            if let Some(partner) = self.form.partner.filter(|_| slot.role == Role::Dst(1)) {
                line.text(" :: ");
                partner
                    .spelling(self.set.target)
                    .unwrap_or(partner.name())
                    .print(&mut line);
            }
            let start = line.len() + self.form.separator(index).len();
            self.print_operand(&mut line, index);
            let is_literal = matches!(slot.kind, Kind::Code | Kind::Half)
                && slot.code(self.word) == codes::LITERAL;
            if is_literal
                || slot.ty == Type::Label
                || slot.kind == Kind::Constant && slot.role != Role::Offset
            {
                number = start..line.len();
            }
        }
        self.print_modifiers(&mut line);
        let length = line.len();
        Printed { length, number }
    }

    /// With the separator before it.
    #[inline]
    pub(crate) fn print_operand(&self, line: &mut Line, index: usize) {
        let slot = &self.form.slots[index];
        if slot.ty == Type::Optional16 && self.immediate(slot) == 0 {
            return;
        }
        line.put(b",", (self.form.separator(index).len() == 2).into());
        line.byte(b' ');
        match (slot.kind, slot.role) {
            (Kind::Immediate, Role::Offset) => line.signed_hex(self.immediate(slot)),
            (Kind::Immediate, _) => {
                symbolic::print(line, self.set, slot.ty, slot.field.get(self.word));
            }
            (Kind::Constant, _) => self.print_constant(line, slot),
            (Kind::AddressList, _) => self.print_addresses(line, slot),
            _ => self.print_source(line, slot),
        }
    }

    #[inline]
    pub(crate) fn print_modifiers(&self, line: &mut Line) {
        for slot in &self.form.modifiers {
            self.print_modifier(line, slot);
        }
    }

    /// It wants all the digits of 1/(2π) for the addend of RDNA3's products in a wave of 32 lanes.
    fn is_double_to_llvm(&self, slot: &Slot) -> bool {
        slot.dwords == 8 && self.set.target.generation() == Generation::Gfx11
    }

    fn print_addresses(&self, line: &mut Line, slot: &Slot) {
        let entries = self.address_entries(slot);
        let is_list = entries[1] != 0;
        line.put(b"[", is_list.into());
        for (entry, &count) in entries.iter().enumerate().filter(|entry| *entry.1 != 0) {
            print_registers(line, "v", self.address_register(entry), count);
            line.text(", ");
        }
        line.drop_last(2);
        line.put(b"]", is_list.into());
    }

    fn print_constant(&self, line: &mut Line, slot: &Slot) {
        let value = self.literal.unwrap_or(0);
        let would_change = match slot.role {
            Role::Offset => value <= self.set.layout.smem.offset.max(),
            _ => constant::integer_literal(value.into(), slot.ty) != Ok(value),
        };
        match value as i32 {
            small @ -16..=64 if self.form.format == Format::Sopk => line.signed(small),
            _ => print_literal(line, value, would_change),
        }
    }

    /// A register, a constant or `off`, with its modifiers around it.
    fn print_source(&self, line: &mut Line, slot: &Slot) {
        let ((code, high), dwords) = (self.code_and_half(slot), self.dwords(slot));
        let codes = &self.set.codes;
        if dwords == 0 {
            return line.text("off");
        }
        let has = |bit: Bit| bit.is_set(self.word);
        let (neg, abs, sext) = (has(slot.neg), has(slot.abs), has(slot.sext));
        // A minus before a number would be part of the number.
        let neg_call = neg
            && !abs
            && codes
                .meaning(code)
                .class
                .intersects(Class::INLINE | Class::LITERAL);
        const SEXT: Word<8> = Word::new(b"sext(");
        const NEG: Word<8> = Word::new(b"neg(");
        const MINUS: Word<2> = Word::new(b"-");
        const BAR: Word<2> = Word::new(b"|");
        const CLOSE: Word<2> = Word::new(b")");
        line.word_if(&SEXT, sext);
        line.word_if(&NEG, neg_call);
        line.word_if(&MINUS, neg && !neg_call);
        line.word_if(&BAR, abs);
        match self.literal {
            Some(value) if code == codes::LITERAL => {
                let assembled = constant::integer(codes, value.into(), slot.ty);
                print_literal(line, value, assembled != Ok(Operand::Literal(value)));
            }
            _ => print_bare(
                line,
                codes.operand(code, dwords, 0),
                constant::width(slot.ty) == 64 && dwords > 1 || self.is_double_to_llvm(slot),
            ),
        }
        if slot.kind == Kind::Half && code >= codes::FIRST_VGPR && (high || self.set.target.true16)
        {
            line.text(if high { ".h" } else { ".l" });
        }
        line.word_if(&BAR, abs);
        line.word_if(&CLOSE, neg_call);
        line.word_if(&CLOSE, sext);
    }

    #[inline]
    fn print_modifier(&self, line: &mut Line, slot: &ModifierSlot) {
        let name = &MODIFIER_NAMES[slot.modifier as usize];
        let value = slot.field.get(self.word);
        if slot.style == Style::Flag {
            return line.word_if(name, value != 0);
        }
        if value == slot.default.into() && !slot.style.is_always_shown() {
            return;
        }
        match slot.style {
            Style::Omod => return line.text([" mul:2", " mul:4", " div:2"][value as usize - 1]),
            Style::DppControl => {
                line.byte(b' ');
                return dpp::print(line, self.set, value);
            }
            Style::Octet => return dpp::print_octet(line, value),
            _ => line.word(name),
        }
        line.byte(b':');
        let name_in = |names: &[&'static str]| names.get(value as usize).copied();
        match slot.style {
            Style::Signed => line.signed(slot.get(self.word)),
            Style::Hex | Style::AlwaysHex => line.hex(value),
            Style::AlwaysSignedHex => line.signed_hex(slot.get(self.word)),
            Style::List(count) => print_list(line, value, count),
            Style::ListWithDst(sources) => {
                let entries = value & ((1 << sources) - 1) | value >> 3 << sources;
                print_list(line, entries, sources + 1);
            }
            Style::Select => line.text(name_in(&symbolic::SELECTS).unwrap_or("invalid")),
            Style::Unused => line.text(name_in(&symbolic::UNUSED).unwrap_or("invalid")),
            Style::BufferFormat => buffer_format::print(line, self.set, value),
            Style::Hint(access) => {
                cache::print_hint(line, access, value, self.modifier(Modifier::Scope))
            }
            Style::Scope => line.text(cache::SCOPES[value as usize]),
            Style::Dimension => {
                line.text(symbolic::DIMENSION_PREFIX);
                line.text(crate::image::DIMENSIONS[value as usize].0);
            }
            Style::TruthTable => match slot.get(self.word) as u32 {
                table @ ..=10 => line.decimal(table),
                table => line.hex(table),
            },
            Style::Swizzle => swizzle::print(line, self.set, value),
            _ => line.decimal(value),
        }
    }
}

/// `lit()` keeps a literal that the assembler would otherwise shorten.
fn print_literal(line: &mut Line, value: u32, would_change: bool) {
    const OPEN: Word<8> = Word::new(b"lit(");
    const CLOSE: Word<2> = Word::new(b")");
    line.word_if(&OPEN, would_change);
    line.hex(value);
    line.word_if(&CLOSE, would_change);
}

fn print_list(line: &mut Line, entries: u32, count: u8) {
    line.byte(b'[');
    for index in 0..count {
        line.byte(b'0' + (entries >> index & 1) as u8);
        line.byte(b',');
    }
    line.drop_last(1);
    line.byte(b']');
}

impl std::fmt::Display for Encoded<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut buffer = [0; _];
        let length = self.print(&mut buffer).length;
        f.write_str(&String::from_utf8_lossy(&buffer[..length]))
    }
}
