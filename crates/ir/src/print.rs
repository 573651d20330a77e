//! Blocks as text.

use crate::{Block, Op, Shape, Type};
use std::fmt;

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = match self.shape {
            Shape::Uniform => 's',
            Shape::Lanes => 'v',
        };
        write!(f, "{shape}{}", self.width.bits())
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:x?}", self.entry)?;
        for (value, inst) in self.values() {
            write!(f, "  {:x}  %{}: {} = ", inst.pc, value.0, inst.ty)?;
            match inst.op {
                Op::Const(bits) => write!(f, "{bits:#x}")?,
                Op::Int(op) => write!(f, "{op:?}")?,
                op => write!(f, "{op:?}")?,
            }
            for arg in &inst.args {
                write!(f, " %{}", arg.0)?;
            }
            writeln!(f)?;
        }
        writeln!(f, "  {:x?}, EXEC {:?}", self.exit, self.exit_exec)
    }
}
