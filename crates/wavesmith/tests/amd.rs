//! The `amd` device, with our own HSA library where AMD's would be. It takes the runtime's tests
//! that need no engine of their own, and real kernels stand in for the engines of the others.

#[path = "../../runtime/tests/runtime/any_device.rs"]
mod any_device;
#[path = "../../runtime/tests/runtime/arguments.rs"]
mod arguments;
#[path = "../../runtime/tests/runtime/helpers.rs"]
mod helpers;

use helpers::*;
use std::{
    path::PathBuf,
    process::Command,
    ptr::NonNull,
    sync::{LazyLock, atomic::Ordering::Relaxed, mpsc},
    thread,
};
use wavesmith::{
    Agent, Buffer, Dispatch, Grid, WorkQueue, asm,
    runtime::{DispatchPacket, QueueKind},
};

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("libhsa-runtime64.so.1");
    let mut file = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    std::io::Write::write_all(&mut file, wavesmith_embed::shared_library!(wavesmith_capi)).unwrap();
    file.persist(&path).unwrap();
    // SAFETY: every test comes here before it does anything that reads the environment.
    unsafe { std::env::set_var(wavesmith_devices::TARGET_VARIABLE, "gfx803") };
    path
});

fn any_agent() -> Agent {
    wavesmith_amd::open_with_library(&LIBRARY, "gfx803".parse().unwrap()).unwrap()
}

/// Runs `code` on one lane, with the buffer's address in `v[0:1]`.
fn on_buffer(agent: &Agent, buffer: &Buffer, code: &str) -> Dispatch {
    let start = "s_load_dwordx2 s[0:1], s[0:1], 0\ns_waitcnt lgkmcnt(0)\nv_mov_b32 v0, s0\nv_mov_b32 v1, s1";
    let source = source(&[("global_buffer", 0, 8, "")])
        .replace(
            "s_endpgm",
            &format!("{start}\nv_mov_b32 v2, 1\n{code}\ns_endpgm"),
        )
        .replace("gpr 1", "gpr 3")
        .replace(
            ".end_amdhsa_kernel",
            ".amdhsa_user_sgpr_kernarg_segment_ptr 1\n.end_amdhsa_kernel",
        );
    let kernel = agent.load(&assemble(&source)).unwrap().kernel("k").unwrap();
    kernel.bind(Grid::new([1], [1]), &[buffer.into()]).unwrap()
}

const COUNT: &str = "flat_atomic_add v[0:1], v2";

#[test]
fn many_producers_lose_and_double_nothing() {
    let agent = any_agent();
    let counter = agent.allocate(4).unwrap();
    let (queue, dispatch) = (
        agent.create_queue(4).unwrap(),
        on_buffer(&agent, &counter, COUNT),
    );
    thread::scope(|scope| {
        for _ in 0..4 {
            let submit = |_| queue.submit(&dispatch).unwrap();
            scope.spawn(move || {
                (0..500)
                    .map(submit)
                    .reduce(|_, last| last)
                    .unwrap()
                    .wait()
                    .unwrap()
            });
        }
    });
    assert_eq!(counter.to_vec::<u32>(), [2000]);
}

#[test]
fn registered_memory_is_reached_by_kernels_and_copies() {
    let (agent, mut own) = (any_agent(), [41u32, 0]);
    let memory = NonNull::from(bytemuck::cast_slice_mut::<_, u8>(&mut own));
    // SAFETY: `own` outlives the buffer and the kernel.
    let buffer = unsafe { agent.register(memory) }.unwrap();
    agent
        .create_queue(4)
        .unwrap()
        .run(&on_buffer(&agent, &buffer, COUNT))
        .unwrap();
    buffer.write(4, &[7u32]).unwrap();
    drop(buffer);
    assert_eq!(own, [42, 7]);
}

#[test]
fn errors_reach_the_callback_and_the_wait() {
    let agent = any_agent();
    let (report, reports) = mpsc::channel();
    let queue =
        agent.create_queue_with_callback(4, move |error| report.send(error.to_string()).unwrap());
    let (queue, dispatch) = (queue.unwrap(), empty_dispatch(&agent));
    queue
        .submit_packet(
            &DispatchPacket {
                header: 9,
                ..dispatch.packet()
            }
            .into(),
        )
        .unwrap();
    assert!(reports.recv().unwrap().contains("INVALID_PACKET_FORMAT"));
    assert!(queue.submit(&dispatch).is_err());

    let trap = on_buffer(&agent, &agent.allocate(4).unwrap(), "s_trap 2");
    let error = agent.create_queue(4).unwrap().run(&trap).unwrap_err();
    assert!(error.to_string().contains("EXCEPTION"), "{error}");
}

#[test]
fn stopping_or_dropping_a_queue_ends_its_kernel() {
    let agent = any_agent();
    let endless = on_buffer(
        &agent,
        &agent.allocate(4).unwrap(),
        "1: s_sleep 1\ns_branch 1b",
    );
    let queue = agent.create_queue(4).unwrap();
    let running = queue.submit(&endless).unwrap();
    queue.stop();
    assert!(running.wait().unwrap_err().is_stop());
    agent.create_queue(4).unwrap().submit(&endless).unwrap();
}

#[test]
fn a_resident_kernel_takes_jobs() {
    let agent = any_agent();
    let options = asm::Options::for_target(agent.info().target);
    let code = asm::assemble(include_str!("../../../examples/persistent.s"), &options).unwrap();
    let kernel = agent.load(&code).unwrap().kernel("energy").unwrap();
    let queue = WorkQueue::<[u64; 2], f32>::start(&kernel, Grid::new([64], [64]), 2, &[]).unwrap();
    let values = agent.buffer_from(&[1.0f32, 2.0, 3.0]).unwrap();
    let jobs = [1, 2, 3].map(|count| [values.address(), count]);
    assert_eq!(queue.call_batch(&jobs).unwrap(), [1.0, 5.0, 14.0]);
    queue.finish().unwrap();
}

/// Whether this process runs only the named test. If not, it runs that in a process that does.
fn is_alone(test: &str) -> bool {
    LazyLock::force(&LIBRARY);
    if std::env::var_os(test).is_some() {
        return true;
    }
    let mut alone = Command::new(std::env::current_exe().unwrap());
    let alone = alone.arg(test).env(test, "").output().unwrap();
    assert!(alone.status.success(), "{alone:?}");
    false
}

/// A memory fault ends every queue of its process, so it gets one of its own.
#[test]
fn a_memory_fault_fails_the_wait() {
    if !is_alone("a_memory_fault_fails_the_wait") {
        return;
    }
    let agent = any_agent();
    let stray = format!("v_mov_b32 v0, 64\nv_mov_b32 v1, 0\n{COUNT}");
    let error =
        agent
            .create_queue(4)
            .unwrap()
            .run(&on_buffer(&agent, &agent.allocate(4).unwrap(), &stray));
    assert_eq!(
        error.unwrap_err().to_string(),
        "the GPU reported a memory fault at address 0x40"
    );
}

#[test]
fn a_chip_without_cooperative_queues_gets_an_ordinary_one() {
    let queue = any_agent().create_queue_of(QueueKind::Cooperative, 4, None);
    let kind = queue.unwrap().ring().queue.kind.load(Relaxed);
    assert_eq!(kind, QueueKind::Ordinary as u32);
}

/// The library's chip is fixed for a process, so this gets one of its own.
#[test]
fn a_generic_target_finds_a_chip_of_its_family() {
    if is_alone("a_generic_target_finds_a_chip_of_its_family") {
        LazyLock::force(&LIBRARY);
        // SAFETY: no other test runs in this process.
        unsafe { std::env::set_var(wavesmith_devices::TARGET_VARIABLE, "gfx906") };
        let agent = wavesmith_amd::open_with_library(&LIBRARY, "gfx9-generic".parse().unwrap());
        assert_eq!(agent.unwrap().info().target.processor.name, "gfx906");
    }
}

#[test]
fn what_is_missing_is_named() {
    let other_chip = wavesmith_amd::open_with_library(&LIBRARY, "kaveri".parse().unwrap());
    assert_eq!(
        other_chip.err().unwrap().to_string(),
        "no AMD GPU here runs gfx700; the system has gfx803"
    );
    for (library, expected) in [
        (LIBRARY.as_path(), "is Wavesmith's own HSA library"),
        (
            "/nowhere/libhsa.so".as_ref(),
            "cannot load AMD's HSA runtime: /nowhere/libhsa.so",
        ),
    ] {
        let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/vector_add.s");
        let mut run = Command::new(env!("CARGO_BIN_EXE_wavesmith"));
        run.args(["run", example, "--grid", "1", "--device", "amd"]);
        let output = run
            .env(wavesmith_amd::LIBRARY_VARIABLE, library)
            .output()
            .unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && message.contains(expected),
            "{message}"
        );
    }
}
