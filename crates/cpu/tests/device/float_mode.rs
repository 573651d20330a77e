//! Only a kernel's own MODE decides how it rounds.

use crate::{assemble, backends, bind, open};
use std::{ffi::c_int, thread};
use wavesmith_runtime::Grid;

unsafe extern "C" {
    fn fesetround(mode: c_int) -> c_int;
}

/// Each lane adds 1 and three quarters of a last place: to nearest, and then downwards.
const BODY: &str = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 8), 0xf0
    v_mov_b32 v1, 0\nv_mov_b32 v2, 0x33c00000
    v_add_f32 v3, 1.0, v2
    global_load_dword v4, v1, s[10:11]
    s_waitcnt vmcnt(0)
    v_add_f32 v5, v4, v2
    global_atomic_umin v1, v5, s[8:9]
    s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 2
    s_nop 1
    v_add_f32 v5, v4, v2
    global_atomic_umin v1, v3, s[8:9] offset:4
    global_atomic_umin v1, v5, s[8:9] offset:8";

fn check() {
    let target = "gfx900".parse().unwrap();
    let (code, one) = (assemble(target, BODY), 1f32.to_bits());
    for backend in backends() {
        let agent = open(target, backend, 3);
        let buffers = [[u32::MAX; 3], [one; 3]].map(|words| agent.buffer_from(&words).unwrap());
        let dispatch = bind(&agent, &code, Grid::new([1 << 17], [64]), &buffers);
        agent.create_queue(4).unwrap().run(&dispatch).unwrap();
        let least = buffers[0].to_vec::<u32>();
        assert_eq!(least, [one + 1, one + 1, one], "{backend:?}");
    }
}

#[test]
fn a_helper_thread_does_not_inherit_a_kernels_rounding() {
    check();
}

#[test]
fn a_queue_does_not_inherit_the_hosts_rounding() {
    const FE_TOWARDZERO: c_int = if cfg!(target_arch = "x86_64") {
        0xc00
    } else {
        0xc0_0000
    };
    let host = thread::spawn(|| {
        // SAFETY: this thread ends with the test, and computes no float whose value matters.
        assert_eq!(unsafe { fesetround(FE_TOWARDZERO) }, 0);
        check();
    });
    host.join().unwrap();
}
