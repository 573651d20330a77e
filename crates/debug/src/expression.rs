//! The syntax of expressions.

use super::value::{Number, Type};
use wavesmith_flow::{File, Register, Registers};
use wavesmith_isa::vreg;

/// It also bounds their depth.
const MOST_BYTES: usize = 500;

/// From the loosest to the tightest.
const LEVELS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["==", "!="],
    &["<=", ">=", "<", ">"],
    &["|"],
    &["^"],
    &["&"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Memory {
    Global,
    Lds,
    Scratch,
}

#[derive(Clone, Debug)]
pub(super) enum Expression {
    Number(Number),
    Name(String),
    Registers(Registers),
    /// An address and a number of bytes.
    Memory(Memory, Box<[Self; 2]>),
    Cast(Type, Box<Self>),
    Element(Box<[Self; 2]>),
    InLane(Box<[Self; 2]>),
    Binary(&'static str, Box<[Self; 2]>),
}

type Parsed = Result<Expression, String>;

struct Parser<'a>(&'a str);

impl Expression {
    pub fn parse(text: &str) -> Parsed {
        if text.len() > MOST_BYTES {
            return Err(format!("an expression may have only {MOST_BYTES} bytes"));
        }
        let mut parser = Parser(text);
        let expression = parser.binary(0)?;
        match parser.0.trim() {
            "" => Ok(expression),
            _ => parser.expected("an operator"),
        }
    }

    fn integer(value: i128) -> Self {
        Self::Number(Number::Integer(value))
    }
}

pub(super) fn integer(text: &str) -> Option<i128> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => i128::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

impl<'a> Parser<'a> {
    fn expected<T>(&self, what: &str) -> Result<T, String> {
        match self.0.trim() {
            "" => Err(format!("expected {what}")),
            rest => Err(format!("expected {what}, found `{rest}`")),
        }
    }

    fn eat(&mut self, text: &str) -> bool {
        let rest = self.0.trim_start().strip_prefix(text);
        self.0 = rest.unwrap_or(self.0);
        rest.is_some()
    }

    fn expect(&mut self, text: &str) -> Result<(), String> {
        match self.eat(text) {
            true => Ok(()),
            false => self.expected(&format!("`{text}`")),
        }
    }

    fn word(&mut self) -> &'a str {
        let text = self.0.trim_start();
        let end = text.find(|c: char| !c.is_alphanumeric() && !"_.$".contains(c));
        let word;
        (word, self.0) = text.split_at(end.unwrap_or(text.len()));
        word
    }

    fn binary(&mut self, level: usize) -> Parsed {
        let mut left = self.unary()?;
        loop {
            let ahead = self.0.trim_start();
            let operators = LEVELS
                .iter()
                .enumerate()
                .flat_map(|(own, all)| all.iter().map(move |&one| (own, one)));
            let longest = operators
                .filter(|(_, one)| ahead.starts_with(one))
                .max_by_key(|(_, one)| one.len());
            let Some((own, operator)) = longest.filter(|found| found.0 >= level) else {
                return Ok(left);
            };
            self.eat(operator);
            left = Expression::Binary(operator, [left, self.binary(own + 1)?].into());
        }
    }

    fn unary(&mut self) -> Parsed {
        for (prefix, operator, left) in [("-", "-", 0), ("!", "==", 0), ("~", "^", -1)] {
            if self.eat(prefix) {
                return Ok(Expression::Binary(
                    operator,
                    [Expression::integer(left), self.unary()?].into(),
                ));
            }
        }
        let mut value = self.primary()?;
        loop {
            if self.eat("[") {
                value = Expression::Element([value, self.binary(0)?].into());
                self.expect("]")?;
            } else if self.eat("@") {
                value = Expression::InLane([value, self.primary()?].into());
            } else {
                return Ok(value);
            }
        }
    }

    fn primary(&mut self) -> Parsed {
        let word = self.word();
        let lower = word.to_ascii_lowercase();
        if word.starts_with(|c: char| c.is_ascii_digit()) {
            let number = integer(word)
                .map(Number::Integer)
                .or(word.parse().ok().map(Number::Float));
            return number
                .map(Expression::Number)
                .ok_or(format!("`{word}` is no number"));
        }
        if self.eat("(") {
            return self.call(&lower);
        }
        let file = match lower.chars().next() {
            None => return self.expected("a value"),
            Some('s') => File::Scalar,
            Some('v') => File::Vector,
            Some('a') => File::Accumulator,
            Some(_) => return Ok(Expression::Name(word.into())),
        };
        let range = match word[1..].parse::<u32>() {
            Ok(number) => Some((number, number)),
            Err(_)
                if word.len() == 1
                    && self
                        .0
                        .split(']')
                        .next()
                        .is_some_and(|inside| inside.contains(':'))
                    && self.eat("[") =>
            {
                let first = self.word().parse().ok();
                self.expect(":")?;
                let last = self.word().parse().ok();
                self.expect("]")?;
                first.zip(last)
            }
            Err(_) => return Ok(Expression::Name(word.into())),
        };
        let count = if file == File::Scalar {
            Register::VCC.number()
        } else {
            vreg::ACCUMULATORS.into()
        };
        match range {
            Some((first, last)) if first <= last && last < count => Ok(Expression::Registers(
                Register::new(file, first).span(last - first + 1),
            )),
            _ => Err(format!(
                "expected register numbers from 0 to {}, in rising order",
                count - 1
            )),
        }
    }

    /// After the opening parenthesis.
    fn call(&mut self, name: &str) -> Parsed {
        let first = self.binary(0)?;
        let memory = [
            ("memory", Memory::Global),
            ("lds", Memory::Lds),
            ("scratch", Memory::Scratch),
        ];
        let value = match (Type::named(name), memory.iter().find(|row| row.0 == name)) {
            _ if name.is_empty() => first,
            (Some(ty), _) => Expression::Cast(ty, first.into()),
            (_, Some(&(_, memory))) => {
                let bytes = if self.eat(",") {
                    self.binary(0)?
                } else {
                    Expression::integer(4)
                };
                Expression::Memory(memory, [first, bytes].into())
            }
            _ => {
                return Err(format!(
                    "`{name}` is no type, and none of `memory`, `lds` and `scratch`"
                ));
            }
        };
        self.expect(")")?;
        Ok(value)
    }
}
