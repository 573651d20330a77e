//! Translated code takes addresses as it needs them. The test has a process to itself, since it
//! looks at all of that process's mappings.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use wavesmith_cpu::{Backend, CpuEngine, Vectors};
use wavesmith_runtime::{Agent, Dispatch, Grid, host::HostDevice};
use wavesmith_testing::{assemble, bind};

/// Only the JIT maps memory that is both writable and executable.
fn mapped_for_code() -> u64 {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let size = |line: &str| {
        let (start, end) = line.split_once(" rwxp")?.0.split_once('-')?;
        let [start, end] = [start, end].map(|text| u64::from_str_radix(text, 16).unwrap());
        Some(end - start)
    };
    maps.lines().filter_map(size).sum()
}

#[test]
fn an_image_starts_with_little_room_and_gets_more() {
    let target = "gfx900".parse().unwrap();
    let engine = CpuEngine::new(Backend::Jit(Vectors::available().next().unwrap()), 1);
    let agent = Agent::new(HostDevice::new("test", target, 1, engine));
    let queue = agent.create_queue(4).unwrap();
    let buffers = [(); 2].map(|()| agent.buffer_from(&[0u32]).unwrap());
    let run = |body: &str| -> Dispatch {
        let dispatch = bind(
            &agent,
            &assemble(target, body),
            Grid::new([480], [96]),
            &buffers,
        );
        queue.run(&dispatch).unwrap();
        dispatch
    };
    let small: Vec<_> = (0..30).map(|_| run("")).collect();
    let before = mapped_for_code();
    assert!(before <= (small.len() as u64) << 20, "{before} bytes");

    // A cosine takes four bytes here and hundreds as x86, and a group's full wave and its half wave
    // are translated apart. So this kernel is small enough to start with 1 MiB, and needs far more.
    // The cosine of a whole number of turns is one.
    let _large = run(
        "v_cvt_f32_u32 v3, v0\nv_mov_b32 v1, 0\nv_mov_b32 v2, 0\ns_mov_b32 s16, 1
        top:
        .rept 160
        .rept 16
        v_cos_f32 v3, v3
        .endr
        v_add_f32 v2, v2, v3
        .endr
        s_barrier\ns_sub_u32 s16, s16, 1\ns_cbranch_scc0 top
        v_cvt_u32_f32 v2, v2\nglobal_atomic_add v1, v2, s[8:9]",
    );
    assert_eq!(buffers[0].to_vec::<u32>()[0], 480 * 2 * 160);
    assert!(mapped_for_code() > before + (4 << 20));
}
