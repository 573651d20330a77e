//! Writes the text of one LLVM function. Values carry their builder, so they combine with operators.

use std::{
    cell::{Cell, RefCell},
    fmt::{self, Display, Write},
    ops,
};

/// LLVM's address spaces for AMD GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Flat = 0,
    Global = 1,
    Group = 3,
    Constant = 4,
    Private = 5,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ty {
    Void,
    Int(u32),
    Float(u32),
    Pointer(Space),
    /// Of integers: how many, and their bits.
    Vector(u32, u32),
}

impl Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Void => f.write_str("void"),
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::Float(16) => f.write_str("half"),
            Self::Float(32) => f.write_str("float"),
            Self::Float(_) => f.write_str("double"),
            Self::Pointer(space) => write!(f, "ptr addrspace({})", space as u32),
            Self::Vector(count, bits) => write!(f, "<{count} x i{bits}>"),
        }
    }
}

#[derive(Clone, Copy)]
enum Name {
    Numbered(u32),
    Constant(u128),
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Numbered(number) => write!(f, "%v{number}"),
            Self::Constant(value) => write!(f, "{value}"),
        }
    }
}

/// It is displayed with its type, as an operand is written.
#[derive(Clone, Copy)]
pub struct Value<'b> {
    builder: &'b Builder,
    pub ty: Ty,
    name: Name,
}

impl Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name)
    }
}

#[derive(Clone, Copy)]
pub struct Label(u32);

impl Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "label %v{}", self.0)
    }
}

#[derive(Default)]
pub struct Builder {
    /// Stack slots, which come before all else.
    prologue: RefCell<String>,
    body: RefCell<String>,
    names: Cell<u32>,
    /// What follows each instruction to give its line.
    pub location: RefCell<String>,
}

impl Builder {
    fn fresh(&self) -> u32 {
        self.names.replace(self.names.get() + 1)
    }

    /// A value that has a name and no definition yet, such as a parameter.
    pub fn named(&self, ty: Ty) -> Value<'_> {
        Value {
            builder: self,
            ty,
            name: Name::Numbered(self.fresh()),
        }
    }

    pub fn int(&self, bits: u32, value: impl Into<i128>) -> Value<'_> {
        Value {
            builder: self,
            ty: Ty::Int(bits),
            name: Name::Constant(value.into() as u128 & (u128::MAX >> (128 - bits))),
        }
    }

    pub fn emit(&self, text: fmt::Arguments) {
        let _ = writeln!(self.body.borrow_mut(), "  {text}{}", self.location.borrow());
    }

    pub fn define(&self, ty: Ty, text: fmt::Arguments) -> Value<'_> {
        let value = self.named(ty);
        match ty {
            Ty::Void => self.emit(text),
            _ => self.emit(format_args!("{} = {text}", value.name)),
        }
        value
    }

    /// Memory on the stack, for the whole function.
    pub fn allocate(&self, ty: impl Display, alignment: u64) -> Value<'_> {
        let slot = self.named(Ty::Pointer(Space::Private));
        let mut prologue = self.prologue.borrow_mut();
        let name = slot.name;
        let _ = writeln!(
            prologue,
            "  {name} = alloca {ty}, align {alignment}, addrspace(5)"
        );
        slot
    }

    pub fn allocate_bytes(&self, bytes: u64, alignment: u64) -> Value<'_> {
        self.allocate(format_args!("[{bytes} x i8]"), alignment)
    }

    /// An integer on the stack that starts as zero, so that no value is ever undefined.
    pub fn variable(&self, bits: u32) -> Value<'_> {
        let slot = self.allocate(Ty::Int(bits), 16);
        let _ = writeln!(self.prologue.borrow_mut(), "  store i{bits} 0, {slot}");
        slot
    }

    pub fn call(&self, result: Ty, callee: impl Display, arguments: &[Value]) -> Value<'_> {
        let arguments = list(arguments);
        self.define(result, format_args!("call {result} {callee}({arguments})"))
    }

    /// LLVM declares an intrinsic at its first use, and works out its suffixes.
    pub fn intrinsic(&self, result: Ty, name: &str, arguments: &[Value]) -> Value<'_> {
        self.call(result, format_args!("@llvm.{name}"), arguments)
    }

    pub fn label(&self) -> Label {
        Label(self.fresh())
    }

    /// Ends the block with `terminator`, and starts the one at `next`.
    pub fn leave(&self, terminator: fmt::Arguments, next: Label) {
        self.emit(terminator);
        let _ = writeln!(self.body.borrow_mut(), "v{}:", next.0);
    }

    pub fn fall_into(&self, label: Label) {
        self.leave(format_args!("br {label}"), label);
    }

    pub fn branch_if(&self, condition: Value, target: Label) {
        let next = self.label();
        self.leave(format_args!("br {condition}, {target}, {next}"), next);
    }

    pub fn when(&self, condition: Value, body: impl FnOnce()) {
        let end = self.label();
        self.branch_if(!condition, end);
        body();
        self.fall_into(end);
    }

    /// Starts a block that LLVM cannot merge with this one, by a branch around no code.
    pub fn cut_block(&self) {
        let zero = self.call(
            Ty::Int(32),
            r#"asm sideeffect "", "=s,0""#,
            &[self.int(32, 0)],
        );
        self.when(zero.is("ne", 0), || {
            self.intrinsic(Ty::Void, "amdgcn.wave.barrier", &[]);
        });
    }

    /// Runs `body` until the condition that it gives holds.
    pub fn repeat_until<'b, T>(&'b self, body: impl FnOnce() -> (Value<'b>, T)) -> T {
        let start = self.label();
        self.fall_into(start);
        let (is_done, result) = body();
        self.branch_if(!is_done, start);
        result
    }

    pub fn text(&self) -> String {
        [self.prologue.take(), self.body.take()].concat()
    }
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(", ")
}

/// Bytes as a string of LLVM's, in which none can end the string.
pub fn quoted(bytes: impl AsRef<[u8]>) -> String {
    let mut text = String::from('"');
    for &byte in bytes.as_ref() {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => text.push(byte.into()),
            _ => drop(write!(text, "\\{byte:02X}")),
        }
    }
    text + "\""
}

/// A value, or a number that takes the integer type of the value beside it.
pub trait Beside<'b> {
    fn beside(self, other: Value<'b>) -> Value<'b>;
}

impl<'b> Beside<'b> for Value<'b> {
    fn beside(self, _: Value<'b>) -> Value<'b> {
        self
    }
}

impl<'b> Beside<'b> for i128 {
    fn beside(self, other: Value<'b>) -> Value<'b> {
        other.builder.int(other.bits(), self)
    }
}

impl<'b> Value<'b> {
    /// Without its type.
    pub fn bare(self) -> impl Display {
        self.name
    }

    pub fn bits(self) -> u32 {
        match self.ty {
            Ty::Int(bits) | Ty::Float(bits) => bits,
            _ => 0,
        }
    }

    pub fn constant(self, value: i128) -> Self {
        value.beside(self)
    }

    /// The integer of its type that has only the highest bit.
    pub fn top_bit(self) -> Self {
        self.constant(1 << (self.bits() - 1))
    }

    pub fn binary(self, operation: &str, other: impl Beside<'b>) -> Self {
        let other = other.beside(self).name;
        (self.builder).define(self.ty, format_args!("{operation} {self}, {other}"))
    }

    pub fn unary(self, operation: &str) -> Self {
        (self.builder).define(self.ty, format_args!("{operation} {self}"))
    }

    pub fn shift_right(self, is_signed: bool, count: impl Beside<'b>) -> Self {
        self.binary(if is_signed { "ashr" } else { "lshr" }, count)
    }

    /// An intrinsic whose result has the type of its first argument.
    pub fn apply(self, intrinsic: &str, others: &[Self]) -> Self {
        (self.builder).intrinsic(self.ty, intrinsic, &[&[self], others].concat())
    }

    pub fn is(self, predicate: &str, other: impl Beside<'b>) -> Self {
        let (other, kind) = (other.beside(self).name, self.pick("icmp", "fcmp"));
        (self.builder).define(
            Ty::Int(1),
            format_args!("{kind} {predicate} {self}, {other}"),
        )
    }

    fn pick(self, integer: &'static str, float: &'static str) -> &'static str {
        match self.ty {
            Ty::Float(_) => float,
            _ => integer,
        }
    }

    pub fn select(self, yes: Self, no: impl Beside<'b>) -> Self {
        let no = no.beside(yes);
        (self.builder).define(yes.ty, format_args!("select {self}, {yes}, {no}"))
    }

    pub fn cast(self, operation: &str, ty: Ty) -> Self {
        match self.ty == ty {
            true => self,
            false => (self.builder).define(ty, format_args!("{operation} {self} to {ty}")),
        }
    }

    pub fn resize(self, bits: u32, is_signed: bool) -> Self {
        let operation = match is_signed {
            _ if bits < self.bits() => "trunc",
            true => "sext",
            false => "zext",
        };
        self.cast(operation, Ty::Int(bits))
    }

    /// Cut, or extended with zeros.
    pub fn to(self, bits: u32) -> Self {
        self.resize(bits, false)
    }

    pub fn as_float(self) -> Self {
        self.cast("bitcast", Ty::Float(self.bits()))
    }

    pub fn as_int(self) -> Self {
        self.cast("bitcast", Ty::Int(self.bits()))
    }

    /// An integer's parts of `bits` each, the lowest first.
    pub fn split(self, bits: u32) -> Vec<Self> {
        let count = self.bits() / bits;
        if count == 1 {
            return vec![self];
        }
        let vector = self.cast("bitcast", Ty::Vector(count, bits));
        let element = |index| format!("extractelement {vector}, i32 {index}");
        let part = |index| (self.builder).define(Ty::Int(bits), format_args!("{}", element(index)));
        (0..count).map(part).collect()
    }

    /// The reverse of [`Self::split`].
    pub fn join(parts: &[Self]) -> Self {
        let (first, count) = (parts[0], parts.len() as u32);
        if count == 1 {
            return first;
        }
        let (total, ty) = (count * first.bits(), Ty::Vector(count, first.bits()));
        let start = first.builder.define(ty, format_args!("freeze {ty} poison"));
        let insert = |vector, (index, part)| {
            (first.builder).define(
                ty,
                format_args!("insertelement {vector}, {part}, i32 {index}"),
            )
        };
        let vector = parts.iter().enumerate().fold(start, insert);
        vector.cast("bitcast", Ty::Int(total))
    }

    /// A pointer, moved by some bytes.
    pub fn offset(self, bytes: Self) -> Self {
        (self.builder).define(self.ty, format_args!("getelementptr i8, {self}, {bytes}"))
    }

    pub fn at(self, bytes: u64) -> Self {
        self.offset(self.builder.int(64, bytes))
    }

    pub fn load(self, bits: u32) -> Self {
        (self.builder).define(Ty::Int(bits), format_args!("load i{bits}, {self}"))
    }

    pub fn store(self, value: Self) {
        self.builder.emit(format_args!("store {value}, {self}"));
    }

    /// The same bits, of which the optimiser knows nothing.
    pub fn opaque(self) -> Self {
        self.builder.call(self.ty, r#"asm "", "=v,0""#, &[self])
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $integer:literal $float:literal,)*) => {$(
        impl<'b, T: Beside<'b>> ops::$trait<T> for Value<'b> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(self.pick($integer, $float), other)
            }
        }
    )*};
}

// Where signs matter, integers are unsigned.
operators! {
    Add add "add" "fadd",
    Sub sub "sub" "fsub",
    Mul mul "mul" "fmul",
    Div div "udiv" "fdiv",
    BitAnd bitand "and" "and",
    BitOr bitor "or" "or",
    BitXor bitxor "xor" "xor",
    Shl shl "shl" "shl",
    Shr shr "lshr" "lshr",
}

impl ops::Not for Value<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ -1
    }
}

impl ops::Neg for Value<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        match self.ty {
            Ty::Float(_) => self.unary("fneg"),
            _ => self.constant(0) - self,
        }
    }
}
