//! Lanes that store consecutive bytes or words write those, and leave their neighbours alone.

use crate::{assemble, backends, bind, open};
use wavesmith_runtime::Grid;

const GROUPS: u32 = 10;
const UNTOUCHED: u8 = 0xee;

/// Each of the `active` lanes of each group stores 0x1234 plus three times its place.
fn check(bytes: usize, items: u32, active: u64, has_hidden_address: bool) {
    let target = "gfx900".parse().unwrap();
    let hide = match has_hidden_address {
        true => "v_mov_b32 v3, 0\nglobal_load_dword v3, v3, s[10:11]\nv_add_u32 v1, v1, v3",
        false => "",
    };
    let body = format!(
        "v_lshl_add_u32 v1, s6, 6, v0\nv_mul_u32_u24 v2, 3, v1\nv_add_u32 v2, 0x1234, v2
        v_mul_u32_u24 v1, {bytes}, v1\n{hide}
        s_and_b32 exec_lo, exec_lo, {}\ns_and_b32 exec_hi, exec_hi, {}
        global_store_{} v1, v2, s[8:9]",
        active as u32,
        active >> 32,
        ["byte", "short"][bytes - 1],
    );
    let element = |place: u32| match place % 64 < items && active >> (place % 64) & 1 == 1 {
        true => (0x1234 + 3 * place).to_le_bytes(),
        false => [UNTOUCHED; 4],
    };
    let expected = (0..64 * GROUPS).flat_map(|place| element(place).into_iter().take(bytes));
    let (code, expected) = (assemble(target, &body), expected.collect::<Vec<_>>());
    for setup in backends() {
        let agent = open(target, setup, 1);
        let contents = [vec![UNTOUCHED; expected.len()], vec![0; 4]];
        let buffers = contents.map(|bytes| agent.buffer_from(&bytes).unwrap());
        let grid = Grid::new([GROUPS * items], [items]);
        let queue = agent.create_queue(4).unwrap();
        queue.run(&bind(&agent, &code, grid, &buffers)).unwrap();
        let actual = buffers[0].to_vec::<u8>();
        assert_eq!(actual, expected, "{body}\n{items} items on {setup:?}");
    }
}

#[test]
fn whatever_lanes_are_active() {
    for (bytes, items) in [(1, 64), (2, 64), (1, 16), (2, 27)] {
        for active in [u64::MAX, 0xffff, 0x8000_00f0_5555_fffe] {
            check(bytes, items, active, false);
            check(bytes, items, active, true);
        }
    }
}
