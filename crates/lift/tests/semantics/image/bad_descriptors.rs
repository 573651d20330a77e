//! A descriptor that is wrong, or that cannot run, gives a result or a report.

use super::{FAMILIES, access::Access, descriptor::put};
use crate::case::{backends, target};
use crate::kernel::{self, Device, State};
use bytemuck::Zeroable;
use fastrand::Rng;
use wavesmith_isa::{Op, Traits};

/// Runs one wave, after `spoil` has changed what would be valid descriptors.
fn run_spoilt(
    device: &Device,
    access: Access,
    code: &[u8],
    rng: &mut Rng,
    spoil: impl FnOnce(&mut State, &mut Rng),
) -> Result<State, String> {
    let (buffer, mut addresses) = device.allocate(1);
    let mut state = State::zeroed();
    (state.exec, state.address) = (u64::MAX, addresses.next().unwrap());
    rng.fill(bytemuck::cast_slice_mut(&mut state.s));
    access.prepare(&mut state, rng);
    spoil(&mut state, rng);
    Ok(device.run(code, buffer, &[state], 64)?[0])
}

#[test]
fn descriptors_that_cannot_run_are_refused_by_name() {
    let spoilers = [
        (Op::image_load, 116, "tiled"),
        (Op::image_store, 213, "compressed"),
        (Op::image_load, 57, "format is block-compressed"),
        (Op::image_sample_lz, 256 + 29, "minimum or a maximum"),
        (Op::image_sample_lz, 125, "cube map"),
    ];
    for (backend, (op, bit, expected)) in backends()
        .into_iter()
        .flat_map(|it| spoilers.map(|own| (it, own)))
    {
        let access = Access::new(op, target("gfx900"), 0);
        let (device, code) = (
            Device::open(access.target, backend),
            kernel::assemble(access.target, &access.code(), false),
        );
        let report = run_spoilt(
            &device,
            access,
            &code,
            &mut Rng::with_seed(1),
            |state, _| put(&mut state.s, bit, 1),
        );
        let report = report.err().unwrap_or_default();
        assert!(
            report.contains("unsupported instruction") && report.contains(expected),
            "{backend:?}: {report}"
        );
    }
}

#[test]
fn random_descriptors_stay_inside_allocations() {
    const SECRET: u32 = 0x5ec2_e75e;
    let foreign = vec![SECRET; 1 << 14];
    let foreign_base = ((foreign.as_ptr() as u64 + 4096) >> 8) as u128;
    let (rng, mut outcomes) = (&mut Rng::with_seed(26), [0; 3]);
    let ops = [
        Op::image_load_mip,
        Op::image_store_mip,
        Op::image_atomic_swap,
        Op::image_sample_l,
        Op::image_gather4_lz,
    ];
    for (turn, (name, op)) in FAMILIES
        .iter()
        .flat_map(|name| ops.map(|op| (name, op)))
        .enumerate()
    {
        let access = Access::new(
            op,
            target(name),
            if op.is(Traits::GATHERS) { 0 } else { turn % 4 },
        );
        let code = kernel::assemble(access.target, &access.code(), false);
        for backend in backends().repeat(3) {
            let spoil = |state: &mut State, rng: &mut Rng| {
                for _ in 0..rng.choice([0, 2, 6, 20, 400]).unwrap() {
                    let bit = rng.usize(40..384);
                    state.s[bit / 32] ^= 1 << (bit % 32);
                }
                if rng.u8(..4) == 0 {
                    state.set_scalar(0, 2, state.scalar(0, 2) >> 40 << 40 | foreign_base);
                }
                for bits in state.v[..4].as_flattened_mut().iter_mut().step_by(3) {
                    *bits = rng.u32(..) >> rng.u32(..32);
                }
            };
            match run_spoilt(
                &Device::open(access.target, backend),
                access,
                &code,
                rng,
                spoil,
            ) {
                Ok(state) => {
                    assert!(!state.v.as_flattened().contains(&SECRET), "{name} {op:?}");
                    outcomes[0] += 1;
                }
                Err(report) if report.contains("at global address") => outcomes[1] += 1,
                Err(report) => {
                    assert!(report.contains("unsupported instruction: it"), "{report}");
                    outcomes[2] += 1;
                }
            }
        }
    }
    assert!(
        std::hint::black_box(&foreign)
            .iter()
            .all(|&dword| dword == SECRET)
    );
    assert!(outcomes.iter().all(|&count| count > 10), "{outcomes:?}");
    eprintln!("results, stray accesses and refusals: {outcomes:?}");
}
