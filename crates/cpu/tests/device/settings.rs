//! A code object decides a setting that its agent leaves open.

use crate::{assemble, bind, open};
use wavesmith_cpu::Backend;
use wavesmith_runtime::Grid;

#[test]
fn a_16_bit_load_keeps_the_other_half_only_if_ecc_is_turned_off() {
    let body = "v_mov_b32 v1, -1\nglobal_load_short_d16 v1, v0, s[10:11]\nglobal_store_dword v0, v1, s[8:9]";
    for (agent, object, expected) in [
        ("gfx908", "gfx908", 7),
        ("gfx908", "gfx908:sramecc-", 0xffff_0007),
        ("gfx908:sramecc-", "gfx908", 0xffff_0007u32),
    ] {
        let agent = open(agent.parse().unwrap(), Backend::Interpreter, 1);
        let code = assemble(object.parse().unwrap(), body);
        let buffers = [0u32, 7].map(|dword| agent.buffer_from(&[dword]).unwrap());
        let dispatch = bind(&agent, &code, Grid::new([1], [1]), &buffers);
        agent.create_queue(4).unwrap().run(&dispatch).unwrap();
        assert_eq!(buffers[0].to_vec::<u32>(), [expected], "{object}");
    }
}
