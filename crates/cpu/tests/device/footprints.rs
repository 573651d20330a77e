//! The JIT checks an access whose addresses have a pattern by its first and last bytes alone.
//! Here every small case of that meets the ends of memory and the wrap of 32-bit offsets, and is
//! compared with each lane's address as the manual defines it.

use crate::{LDS_BYTES, Setup, assemble, backends, bind, device};
use wavesmith_cpu::{Backend, Vectors};
use wavesmith_runtime::{Agent, Grid};

/// Lane `n` has the offset `first + constant + 4 * (n % 2) + pitch * (n / 2 % rows)`, modulo 2^32.
#[derive(Clone, Copy, Debug)]
struct Shape {
    constant: i32,
    rows: u32,
}

impl Shape {
    fn all() -> impl Iterator<Item = Self> {
        let with_rows = |rows| [-8, 0, 8].map(|constant| Self { constant, rows });
        [1, 2, 4].into_iter().flat_map(with_rows)
    }

    /// The second buffer starts with `first`, `pitch` and an address. Each lane's result goes to the first.
    fn kernel(self, load: &str) -> String {
        let Self { constant, rows } = self;
        format!(
            "s_load_dwordx4 s[12:15], s[10:11], 0\ns_waitcnt lgkmcnt(0)
            v_bfe_u32 v1, v0, 1, {}\nv_mul_lo_u32 v1, v1, s13\nv_and_b32 v2, 1, v0
            v_lshl_add_u32 v1, v2, 2, v1\nv_add3_u32 v1, v1, s12, {constant}
            v_lshlrev_b32 v3, 2, v0\n{load}\nglobal_store_dword v3, v2, s[8:9]",
            rows.ilog2()
        )
    }

    fn offsets(self, first: u32, pitch: u32) -> impl Iterator<Item = u32> {
        let start = first.wrapping_add_signed(self.constant);
        (0..64u32).map(move |lane| {
            (start.wrapping_add(4 * (lane % 2)))
                .wrapping_add(pitch.wrapping_mul(lane / 2 % self.rows))
        })
    }
}

/// All pairs of a first offset near one of `edges` and a pitch near a quarter of the range.
fn starts_and_pitches(edges: [u32; 2]) -> impl Iterator<Item = (u32, u32)> {
    let near = |edge: u32, dwords: i32| {
        (-dwords..=dwords).map(move |step| edge.wrapping_add_signed(4 * step))
    };
    let pitches = move || (0..4).flat_map(move |quarter| near(quarter << 30, 1));
    let starts = edges.into_iter().flat_map(move |edge| near(edge, 6));
    starts.flat_map(move |first| pitches().map(move |pitch| (first, pitch)))
}

#[test]
fn a_pattern_in_lds_ends_where_lds_does() {
    let target = "gfx900".parse().unwrap();
    // Each dword holds its address plus one.
    let fill = "v_mov_b32 v4, v3\n.rept 8\nv_add_u32 v5, 1, v4\nds_write_b32 v4, v5\nv_add_u32 v4, 256, v4\n.endr";
    for (shape, setup) in Shape::all().flat_map(|shape| backends().map(move |setup| (shape, setup)))
    {
        let code = assemble(
            target,
            &shape.kernel(&format!("{fill}\nds_read_b32 v2, v1")),
        );
        let agent = Agent::new(device(target, setup, 1).0.forgiving());
        let buffers = [256, 16].map(|bytes| agent.allocate(bytes).unwrap());
        let dispatch = bind(&agent, &code, Grid::new([64], [64]), &buffers);
        let queue = agent.create_queue(4).unwrap();
        for (first, pitch) in starts_and_pitches([0, LDS_BYTES]) {
            buffers[1].write(0, &[first, pitch]).unwrap();
            queue.run(&dispatch).unwrap();
            let read = |offset| if offset < LDS_BYTES { offset + 1 } else { 0 };
            let expected: Vec<_> = shape.offsets(first, pitch).map(read).collect();
            assert_eq!(
                buffers[0].to_vec::<u32>(),
                expected,
                "{setup:?}, {shape:?}, {first:#x}, {pitch:#x}"
            );
        }
    }
}

#[test]
fn a_pattern_in_memory_wraps_at_32_bits_and_ends_with_its_buffer() {
    const DWORDS: u32 = 8;
    let target = "gfx900".parse().unwrap();
    for (shape, setup) in Shape::all().flat_map(|shape| {
        Vectors::available().map(move |vectors| (shape, Setup::from(Backend::Jit(vectors))))
    }) {
        let code = assemble(target, &shape.kernel("global_load_dword v2, v1, s[14:15]"));
        let agent = Agent::new(device(target, setup, 1).0);
        let buffers = [256, 16].map(|bytes| agent.allocate(bytes).unwrap());
        let data = agent.buffer_from(&Vec::from_iter(0..DWORDS)).unwrap();
        let dispatch = bind(&agent, &code, Grid::new([64], [64]), &buffers);
        let mut queue = agent.create_queue(4).unwrap();
        // The buffer lies at the first offsets, or across the place where offsets wrap.
        for start in [0, u32::MAX - 15] {
            let base = data.address() - u64::from(start);
            for (first, pitch) in
                starts_and_pitches([0, 4 * DWORDS]).filter(|(_, pitch)| pitch % (1 << 31) < 8)
            {
                buffers[1]
                    .write(0, &[first, pitch, base as u32, (base >> 32) as u32])
                    .unwrap();
                let read = |offset: u32| {
                    Some(offset.checked_sub(start)? / 4).filter(|&dword| dword < DWORDS)
                };
                let expected: Option<Vec<_>> = shape.offsets(first, pitch).map(read).collect();
                // A fault costs a new queue, so those that are far from the buffer are left out.
                if expected.is_none() && shape.offsets(first, pitch).filter_map(read).count() < 32 {
                    continue;
                }
                let actual = queue.run(&dispatch).ok().map(|_| buffers[0].to_vec());
                assert_eq!(
                    actual, expected,
                    "{setup:?}, {shape:?}, {start:#x}, {first:#x}, {pitch:#x}"
                );
                if actual.is_none() {
                    queue = agent.create_queue(4).unwrap();
                }
            }
        }
    }
}
