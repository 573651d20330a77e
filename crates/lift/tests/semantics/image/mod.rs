//! Image instructions.

mod access;
mod bad_descriptors;
mod descriptor;
mod filter;
mod model;
mod sampler;

use crate::case::{Case, later_targets_with, name_of, target, targets_with};
use crate::table::excuse;
use access::Access;
use descriptor::KINDS;
use wavesmith_isa::{Generation, Op, Traits};

const FAMILIES: [&str; 7] = [
    "gfx600", "gfx803", "gfx900", "gfx1010", "gfx1030", "gfx1100", "gfx1201",
];

pub fn cases() -> Vec<Case> {
    use Op::*;
    let all =
        (Op::ALL.iter()).filter(|&&op| name_of(op).starts_with("image_") && excuse(op).is_none());
    let mut cases = Vec::new();
    // Each instruction takes its turn among the targets and the kinds.
    for (turn, &op) in all.enumerate() {
        let targets = Vec::from_iter(targets_with(op).chain(later_targets_with(op)));
        let kind = if op.is(Traits::GATHERS) {
            turn % 2 * 2
        } else {
            turn % KINDS.len()
        };
        cases.push(
            Access::new(op, targets[turn % targets.len()], kind)
                .case()
                .waves(2),
        );
    }
    for (turn, target) in FAMILIES.map(target).into_iter().enumerate() {
        let access = |op, kind| Access::new(op, target, (turn + kind) % KINDS.len());
        for (kind, op) in [
            image_load_mip,
            image_store_mip,
            image_sample_l,
            image_get_resinfo,
        ]
        .into_iter()
        .enumerate()
        {
            cases.push(access(op, kind).case().waves(8));
        }
        for (op, mask) in [
            (image_store, 0b1010),
            (image_load, 0b1101),
            (image_atomic_add, 3),
            (image_atomic_cmpswap, 15),
        ] {
            cases.push(
                Access {
                    mask,
                    ..access(op, 0)
                }
                .case(),
            );
        }
        let [d16, a16] =
            [Generation::Gfx8, Generation::Gfx9].map(|first| target.generation() >= first);
        for (op, mask) in [(image_load_mip, 0b111), (image_store, 0b111)]
            .into_iter()
            .filter(|_| d16)
        {
            cases.push(
                Access {
                    mask,
                    a16,
                    d16,
                    ..access(op, 1)
                }
                .case(),
            );
        }
        cases.extend(a16.then(|| {
            Access {
                a16,
                ..access(image_sample_d, 2)
            }
            .case()
        }));
    }
    // So many kinds of descriptors use up the JIT's guesses.
    cases.push(
        Access::new(image_sample_lz, target("gfx900"), 0)
            .case()
            .waves(64),
    );
    cases
}
