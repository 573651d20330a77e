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
    // A descriptor of 32-bit unsigned integers, and one such integer.
    let buffers = [[0u32; 2], [0x24fac, 3]].map(|dwords| agent.buffer_from(&dwords).unwrap());
    let run = |body: &str| -> Dispatch {
        let dispatch = bind(
            &agent,
            &assemble(target, body),
            Grid::new([512], [128]),
            &buffers,
        );
        queue.run(&dispatch).unwrap();
        dispatch
    };
    let small: Vec<_> = (0..30).map(|_| run("")).collect();
    let before = mapped_for_code();
    assert!(before <= (small.len() as u64) << 20, "{before} bytes");

    // A load whose format is known only at run time becomes a great deal of code.
    let _large = run(
        "s_mov_b64 s[12:13], s[10:11]\ns_mov_b32 s14, 8\ns_load_dword s15, s[10:11], 0
        v_mov_b32 v1, 0\nv_mov_b32 v2, 0\ns_mov_b32 s16, 1
        top:
        .rept 400
        buffer_load_format_x v3, v1, s[12:15], 4 offen\nv_add_u32 v2, v2, v3
        .endr
        s_barrier\ns_sub_u32 s16, s16, 1\ns_cbranch_scc0 top
        global_atomic_add v1, v2, s[8:9]",
    );
    assert_eq!(buffers[0].to_vec::<u32>()[0], 512 * 2 * 400 * 3);
    assert!(mapped_for_code() > before + (4 << 20));
}
