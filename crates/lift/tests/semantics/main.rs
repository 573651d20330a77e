//! What each instruction does, on the interpreter and on each instruction set of the JIT.
//!
//! Each family has a table of cases. A case is some code and a model of it, written from the
//! manuals' pseudo-code. Both start from the same seeded states, and must leave every register and
//! every byte of memory alike.

#[macro_use]
mod alu;
mod case;
mod kernel;
mod number;
mod table;
mod wide;

use case::Case;

macro_rules! families {
    ($($family:ident)*) => {
        fn all_cases() -> impl Iterator<Item = Case> {
            [$($family::cases()),*].into_iter().flatten()
        }

        $(#[test]
        fn $family() {
            case::check_all($family::cases());
        })*
    };
}

mod accuracy;
mod buffer;
mod compare;
mod convert;
mod examples;
mod float;
mod image;
mod integer;
mod lanes;
mod matrix;
mod memory;
mod packed;
mod scalar;
mod small;

families!(accuracy buffer compare convert examples float image integer lanes memory packed scalar);
