//! Lifting a long stretch of code reads each instruction only a few times.

mod sample;

use std::cell::Cell;
use wavesmith_ir::{Entry, Exit, KnownBits};
use wavesmith_isa::{NumbersOnly, Target};
use wavesmith_lift::{Apertures, Code, Fact, Facts, Guesses, Lifter, Machine, Register, Version};

struct Counted {
    bytes: Vec<u8>,
    fetches: Cell<usize>,
}

impl Code for Counted {
    fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        self.fetches.update(|fetches| fetches + 1);
        self.bytes.get(address as usize..)
    }
}

/// Constants fold in a specialised block, so it ends elsewhere than the blocks that liveness uses.
#[test]
fn blocks_of_different_lengths_share_what_is_known_of_later_code() {
    const INSTRUCTIONS: usize = 50_000;
    let target: Target = "gfx900".parse().unwrap();
    let encode = |line: &str| {
        wavesmith_isa::parse(target, line.as_bytes(), &mut NumbersOnly)
            .unwrap()
            .code
            .to_vec()
    };
    let code = Counted {
        bytes: [
            encode("v_add_u32 v1, 1, v1").repeat(INSTRUCTIONS),
            encode("s_endpgm"),
        ]
        .concat(),
        fetches: Cell::new(0),
    };
    let apertures = Apertures {
        shared: 0,
        private: 0,
    };
    let mut lifter = Lifter::new(Machine::new(target, apertures));
    let mut facts = Facts::default();
    facts.set(
        Register::Vector(1),
        Some(Fact::uniform(KnownBits::exactly(0))),
    );
    let mut version = Version {
        entry: Entry {
            full_exec: true,
            ..Entry::new(0, 0)
        },
        facts,
        guesses: Guesses::Branches,
    };
    while let Exit::Jump(next) = lifter.lift(&code, &version, &sample::Noise).block.exit {
        version.entry.pc = next;
    }
    let fetches = code.fetches.get();
    assert!(
        (INSTRUCTIONS..4 * INSTRUCTIONS).contains(&fetches),
        "{fetches}"
    );
}
