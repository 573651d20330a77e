//! Whatever bytes a kernel holds, they lift to a block that back ends can take.

mod sample;

use wavesmith_ir::Entry;
use wavesmith_isa::{PROCESSORS, Target};
use wavesmith_lift::{Apertures, Code, Facts, Guesses, Lifter, Machine, Version};

struct Bytes(Vec<u8>);

impl Code for Bytes {
    fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        self.0
            .get(address as usize..)
            .filter(|rest| !rest.is_empty())
    }
}

#[test]
fn random_code_lifts_to_valid_blocks() {
    let rng = &mut fastrand::Rng::with_seed(1);
    for round in 0..40_000 {
        let target = Target::new(&PROCESSORS[round % PROCESSORS.len()]);
        let apertures = Apertures {
            shared: 1 << 48,
            private: 2 << 48,
        };
        let machine = Machine::new(target, apertures);
        let mut code = Bytes(Vec::new());
        while code.0.len() < 32 {
            // Most set bits in a second dword are reserved ones, so sparse words decode more often.
            let word = rng.u64(..) & (rng.u64(..) | 0xffff_ffff);
            let word = Bytes(word.to_le_bytes().into());
            if let Ok((_, length)) = machine.fetch(&word, 0) {
                code.0.extend(&word.0[..length]);
            }
        }
        let entry = Entry {
            full_exec: rng.bool(),
            ..Entry::new(0, rng.u32(..) & !(1 << 28))
        };
        let version = Version {
            entry,
            facts: Facts::default(),
            guesses: Guesses::Branches,
        };
        for block in [
            machine.lift_exactly(&code, entry),
            Lifter::new(machine)
                .lift(&code, &version, &sample::Noise)
                .block,
        ] {
            if let Err(invalid) = block.validate() {
                panic!("{block}{target}, {:02x?}: {invalid}", code.0);
            }
        }
    }
}
