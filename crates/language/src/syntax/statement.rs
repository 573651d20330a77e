//! Statements.

use super::expression::{expression, expressions, iteration, operand};
use super::{BracedLines, Expression, Iteration, Keyword, Name};
use crate::types::{Data, Type};
use std::ops::Range;
use wavesmith_asm::dialect::{Cursor, Operator, Result, mistake};
use wavesmith_flow::File;

/// A statement that starts with a keyword.
pub enum Statement<'t> {
    /// `let NAME = VALUE`
    Let(Name<'t>, Expression<'t>),
    /// `fn NAME(PARAMETER, PARAMETER = DEFAULT) {`
    Function(
        Name<'t>,
        Vec<(Name<'t>, Option<Expression<'t>>)>,
        &'t BracedLines<'t>,
    ),
    /// `return [VALUE]`
    Return(Option<Expression<'t>>),
    /// `assert CONDITION [, PARTS OF A MESSAGE]`
    Assert(Expression<'t>, Vec<Expression<'t>>),
    /// `print PARTS OF A MESSAGE`
    Print(Vec<Expression<'t>>),
    /// `for NAME in LIST {`
    For(Iteration<'t>, &'t BracedLines<'t>),
    /// `if CONDITION {`, with any `} else if CONDITION {` and `} else {`.
    If(Vec<Arm<'t>>),
    /// `while CONDITION {`
    While(Expression<'t>, &'t BracedLines<'t>),
    /// `loop {`, or `do {` with the condition of its `} while CONDITION`.
    Loop(&'t BracedLines<'t>, Option<Expression<'t>>),
    /// `break [if CONDITION]`
    Break(Option<Expression<'t>>),
    Kernel(Kernel<'t>),
    /// `manual {` or `automatic {`
    Region {
        is_manual: bool,
        lines: &'t BracedLines<'t>,
    },
    /// `interleave COUNT, COUNT {`, and then `} with {`
    Interleave([Expression<'t>; 2], [&'t BracedLines<'t>; 2]),
    /// `vector|scalar|accumulator|mask DECLARATORS [: TYPE] [= VALUE]`
    Variables {
        file: File,
        declarators: Vec<Declarator<'t>>,
        ty: Type,
        initial: Option<Expression<'t>>,
    },
    /// `lds DECLARATORS [: TYPE] LAYOUT`
    Lds(Vec<Declarator<'t>>, Data, Box<LdsLayout<'t>>),
    /// `table NAME [: TYPE] = LIST`
    Table(Name<'t>, Data, Expression<'t>),
}

pub struct Arm<'t> {
    /// `None` for a last `else`. In all arms but the first, it is on the line that closes the arm before.
    pub condition: Option<Expression<'t>>,
    pub lines: &'t BracedLines<'t>,
}

/// `NAME[LENGTH] @ REGISTER`
pub struct Declarator<'t> {
    pub name: Name<'t>,
    /// Only an LDS array may have more than one.
    pub lengths: Vec<Expression<'t>>,
    pub pin: Option<Expression<'t>>,
}

/// `align(BYTES)`, `pad(ELEMENTS)` and `swizzle(RUN, ROWS, PHASES)`, in any order.
#[derive(Default)]
pub struct LdsLayout<'t> {
    pub alignment: Option<[Expression<'t>; 1]>,
    pub padding: Option<[Expression<'t>; 1]>,
    pub swizzle: Option<[Expression<'t>; 3]>,
}

/// `kernel NAME(ARGUMENT: TYPE, ...) ATTRIBUTES {`
pub struct Kernel<'t> {
    pub name: KernelName<'t>,
    pub name_span: Range<usize>,
    pub arguments: Vec<(Name<'t>, Type)>,
    pub attributes: Vec<Attribute<'t>>,
    pub lines: &'t BracedLines<'t>,
}

pub enum KernelName<'t> {
    Written(&'t [u8]),
    /// `{PARTS}`
    Computed(Vec<Expression<'t>>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AttributeKind {
    Group,
    Waves,
    Vgprs,
    Sgprs,
    Unshared,
}

pub struct Attribute<'t> {
    pub kind: AttributeKind,
    pub numbers: Vec<Expression<'t>>,
    pub span: Range<usize>,
}

/// `TARGET = VALUE`, or with an operator before the `=`.
pub struct Assignment<'t> {
    pub target: Expression<'t>,
    pub operator: Option<Operator>,
    pub value: Expression<'t>,
}

/// `OPERANDS [glc] [slc]`, after the name of a portable form.
pub struct FormUse<'t> {
    pub operands: Vec<Expression<'t>>,
    pub span: Range<usize>,
    pub has_glc: bool,
    pub has_slc: bool,
}

/// Takes the operator of a `+=` or its like, if that is next.
pub fn compound_operator(cursor: &mut Cursor) -> Option<Operator> {
    use Operator::*;
    let (operator, length, _) = Operator::read(cursor.peek(), cursor.ahead(1))?;
    let is_arithmetic = matches!(
        operator,
        Add | Subtract | Multiply | Divide | Remainder | And | Or | Xor | ShiftLeft | ShiftRight
    );
    (is_arithmetic && cursor.ahead(length) == b'=').then(|| {
        cursor.at += length;
        operator
    })
}

pub fn assignment<'t>(cursor: &mut Cursor<'t>) -> Result<Assignment<'t>> {
    let (target, operator) = (operand(cursor)?, compound_operator(cursor));
    cursor.expect(b'=')?;
    let value = expression(cursor)?;
    cursor.expect_end().map(|()| Assignment {
        target,
        operator,
        value,
    })
}

/// `A, B` or `(A, B)`, after the name of a function.
pub fn call_arguments<'t>(cursor: &mut Cursor<'t>) -> Result<Vec<Expression<'t>>> {
    let has_brackets = cursor.ahead(0) == b'(' && cursor.eat(b'(');
    let arguments = expressions(cursor, has_brackets.then_some(b')'))?;
    cursor.expect_end().map(|()| arguments)
}

pub fn form_use<'t>(cursor: &mut Cursor<'t>, takes_flags: bool) -> Result<FormUse<'t>> {
    let start = cursor.start();
    let form = FormUse {
        operands: expressions(cursor, None)?,
        span: cursor.span_from(start),
        has_glc: takes_flags && cursor.eat_word("glc"),
        has_slc: takes_flags && cursor.eat_word("slc"),
    };
    cursor.expect_end().map(|()| form)
}

/// Parses what follows a keyword. Its public fields say how far it got, also after a mistake.
pub struct Parser<'t> {
    cursor: Cursor<'t>,
    blocks: &'t [BracedLines<'t>],
    /// The block whose closing line it has come to.
    pub closing: Option<&'t BracedLines<'t>>,
    /// The names that the statement defines in the scope around it.
    pub defined: Vec<&'t [u8]>,
}

impl<'t> Parser<'t> {
    /// `blocks` are those that [`super::read_blocks`] gave for this statement.
    pub fn new(cursor: Cursor<'t>, blocks: &'t [BracedLines<'t>]) -> Self {
        Self {
            cursor,
            blocks,
            closing: None,
            defined: Vec::new(),
        }
    }

    pub fn statement(&mut self, keyword: Keyword) -> Result<Statement<'t>> {
        let statement = match keyword {
            Keyword::Let => Statement::Let(self.new_name()?, self.value()?),
            Keyword::Fn => {
                Statement::Function(self.new_name()?, self.parameters()?, self.block(0)?)
            }
            Keyword::Return if self.cursor.at_end() => Statement::Return(None),
            Keyword::Return => Statement::Return(Some(self.expression()?)),
            Keyword::Assert => {
                let condition = self.expression()?;
                let message = self
                    .cursor
                    .eat(b',')
                    .then(|| expressions(&mut self.cursor, None));
                Statement::Assert(condition, message.transpose()?.unwrap_or_default())
            }
            Keyword::Print => Statement::Print(expressions(&mut self.cursor, None)?),
            Keyword::For => Statement::For(iteration(&mut self.cursor)?, self.block(0)?),
            Keyword::If => Statement::If(self.arms()?),
            Keyword::Else => {
                return Err(mistake(
                    self.cursor.whole(),
                    "`else` belongs on the line of the `}` before it",
                ));
            }
            Keyword::While => Statement::While(self.expression()?, self.block(0)?),
            Keyword::Loop => Statement::Loop(self.block(0)?, None),
            Keyword::Do => {
                let lines = self.block(0)?;
                self.expect_keyword(Keyword::While, "`while`")?;
                Statement::Loop(lines, Some(self.expression()?))
            }
            Keyword::Break if self.eat_keyword(Keyword::If) => {
                Statement::Break(Some(self.expression()?))
            }
            Keyword::Break => Statement::Break(None),
            Keyword::Kernel => Statement::Kernel(self.kernel()?),
            Keyword::Automatic | Keyword::Manual => Statement::Region {
                is_manual: keyword == Keyword::Manual,
                lines: self.block(0)?,
            },
            Keyword::Interleave => self.interleave()?,
            Keyword::Vector => self.variables(File::Vector, None)?,
            Keyword::Scalar => self.variables(File::Scalar, None)?,
            Keyword::Accumulator => self.variables(File::Accumulator, None)?,
            Keyword::Mask => self.variables(File::Scalar, Some(Type::Mask))?,
            Keyword::Lds => Statement::Lds(
                self.declarators()?,
                self.element_type()?,
                self.lds_layout()?.into(),
            ),
            Keyword::Table => {
                Statement::Table(self.new_name()?, self.element_type()?, self.value()?)
            }
        };
        self.cursor.expect_end().map(|()| statement)
    }

    fn expression(&mut self) -> Result<Expression<'t>> {
        expression(&mut self.cursor)
    }

    fn eat_keyword(&mut self, keyword: Keyword) -> bool {
        self.cursor.eat_word(keyword.text())
    }

    fn expect_keyword(&mut self, keyword: Keyword, expected: &str) -> Result {
        match self.eat_keyword(keyword) {
            true => Ok(()),
            false => Err(self.cursor.expected(expected)),
        }
    }

    fn new_name(&mut self) -> Result<Name<'t>> {
        // Also one that is refused, such as a register's, so that its uses are no further errors.
        self.defined.push({ self.cursor }.word());
        Name::parse(&mut self.cursor)
    }

    fn interleave(&mut self) -> Result<Statement<'t>> {
        let first = self.expression()?;
        self.cursor.expect(b',')?;
        let (counts, lines) = ([first, self.expression()?], self.block(0)?);
        if !self.cursor.eat_word("with") {
            return Err(self.cursor.expected("`with {`"));
        }
        Ok(Statement::Interleave(counts, [lines, self.block(1)?]))
    }

    /// `(A, B)`, with just so many.
    fn arguments<const COUNT: usize>(&mut self) -> Result<Option<[Expression<'t>; COUNT]>> {
        let start = self.cursor.start();
        let all = self.in_parentheses(Self::expression)?.try_into();
        all.map(Some).map_err(|_| {
            mistake(
                self.cursor.span_from(start),
                format!("expected {COUNT} in the brackets"),
            )
        })
    }

    fn lds_layout(&mut self) -> Result<LdsLayout<'t>> {
        let mut layout = LdsLayout::default();
        while !self.cursor.at_end() {
            let before = self.cursor;
            match &self.cursor.word().to_ascii_lowercase()[..] {
                b"align" => layout.alignment = self.arguments()?,
                b"pad" => layout.padding = self.arguments()?,
                b"swizzle" => layout.swizzle = self.arguments()?,
                _ => {
                    return Err(before.expected("`align`, `pad`, `swizzle` or the end of the line"));
                }
            }
        }
        Ok(layout)
    }

    /// `= VALUE`
    fn value(&mut self) -> Result<Expression<'t>> {
        self.cursor.expect(b'=')?;
        self.expression()
    }

    fn optional_value(&mut self) -> Result<Option<Expression<'t>>> {
        self.cursor.eat(b'=').then(|| self.expression()).transpose()
    }

    /// Takes the `{` that ends this line, and goes on after the block's `}`.
    fn block(&mut self, index: usize) -> Result<&'t BracedLines<'t>> {
        self.cursor.expect(b'{')?;
        self.cursor.expect_end()?;
        let lines = &self.blocks[index];
        (self.cursor, self.closing) = (lines.tail(), Some(lines));
        Ok(lines)
    }

    /// `(ITEM, ITEM)`
    fn in_parentheses<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.cursor.expect(b'(')?;
        while self.cursor.peek() != b')' {
            items.push(item(self)?);
            if !self.cursor.eat(b',') {
                break;
            }
        }
        self.cursor.expect(b')').map(|()| items)
    }

    fn parameters(&mut self) -> Result<Vec<(Name<'t>, Option<Expression<'t>>)>> {
        self.in_parentheses(|this| Ok((Name::parse(&mut this.cursor)?, this.optional_value()?)))
    }

    fn arms(&mut self) -> Result<Vec<Arm<'t>>> {
        let (mut arms, count) = (Vec::new(), self.blocks.len());
        for index in 0..count {
            if index > 0 {
                self.expect_keyword(Keyword::Else, "`else`")?;
            }
            let condition = match index == 0 || self.eat_keyword(Keyword::If) {
                true => Some(self.expression()?),
                false if index + 1 == count => None,
                false => return Err(self.cursor.expected("`if`, since another `else` follows")),
            };
            arms.push(Arm {
                condition,
                lines: self.block(index)?,
            });
        }
        Ok(arms)
    }

    fn declarators(&mut self) -> Result<Vec<Declarator<'t>>> {
        let mut declarators = Vec::new();
        while declarators.is_empty() || self.cursor.eat(b',') {
            let (name, mut lengths) = (self.new_name()?, Vec::new());
            while self.cursor.eat(b'[') {
                lengths.push(self.expression()?);
                self.cursor.expect(b']')?;
            }
            let pin = self
                .cursor
                .eat(b'@')
                .then(|| operand(&mut self.cursor))
                .transpose()?;
            declarators.push(Declarator { name, lengths, pin });
        }
        Ok(declarators)
    }

    fn element_type(&mut self) -> Result<Data> {
        match self.cursor.eat(b':') {
            true => Data::parse(&mut self.cursor),
            false => Ok(Data::U32),
        }
    }

    /// `implied` is the type that the keyword gives, if it gives one.
    fn variables(&mut self, file: File, implied: Option<Type>) -> Result<Statement<'t>> {
        Ok(Statement::Variables {
            file,
            declarators: self.declarators()?,
            ty: match implied {
                Some(ty) => ty,
                None if self.cursor.eat(b':') => Type::parse(&mut self.cursor)?,
                None => Type::U32,
            },
            initial: self.optional_value()?,
        })
    }

    fn kernel(&mut self) -> Result<Kernel<'t>> {
        let start = self.cursor.start();
        let name = match self.cursor.eat(b'{') {
            true => KernelName::Computed(expressions(&mut self.cursor, Some(b'}'))?),
            false => KernelName::Written(self.cursor.word()),
        };
        let name_span = self.cursor.span_from(start);
        let arguments = self.in_parentheses(|this| {
            let name = Name::parse(&mut this.cursor)?;
            this.cursor.expect(b':')?;
            Ok((name, Type::parse(&mut this.cursor)?))
        })?;
        let mut attributes = Vec::new();
        while self.cursor.peek() != b'{' {
            attributes.push(self.attribute()?);
        }
        Ok(Kernel {
            name,
            name_span,
            arguments,
            attributes,
            lines: self.block(0)?,
        })
    }

    fn attribute(&mut self) -> Result<Attribute<'t>> {
        let (before, start) = (self.cursor, self.cursor.start());
        let (kind, most_numbers) = match &self.cursor.word().to_ascii_lowercase()[..] {
            b"group" => (AttributeKind::Group, 3),
            b"waves" => (AttributeKind::Waves, 1),
            b"vgprs" => (AttributeKind::Vgprs, 1),
            b"sgprs" => (AttributeKind::Sgprs, 1),
            b"unshared" => (AttributeKind::Unshared, 0),
            _ => {
                return Err(
                    before.expected("`group`, `waves`, `vgprs`, `sgprs`, `unshared` or `{`")
                );
            }
        };
        let mut numbers = Vec::new();
        if most_numbers > 0 {
            self.cursor.expect(b'(')?;
            while numbers.is_empty() || numbers.len() < most_numbers && self.cursor.eat(b',') {
                numbers.push(self.expression()?);
            }
            self.cursor.expect(b')')?;
        }
        Ok(Attribute {
            kind,
            numbers,
            span: start..self.cursor.at,
        })
    }
}
