//! What holds on every device, whatever runs its kernels.

use crate::{PATIENCE, any_agent, assemble, empty_dispatch, peek, source};
use std::{thread, time::Duration};
use wavesmith_runtime::{Condition, Error, SignalOp, Waiting};

const A_MOMENT: Option<Duration> = Some(Duration::from_millis(30));

#[test]
fn signals_update_atomically_and_wake_sleepers() {
    let signal = any_agent().create_signal(6).unwrap();
    // `amd_signal_t` starts with its kind, 1 for a user's, and then its value.
    assert_eq!(peek::<[i64; 2]>(signal.handle()), [1, 6]);
    let exchange = |expected| SignalOp::CompareExchange { expected, new: -4 };
    let ops = [
        SignalOp::And(3),
        SignalOp::Or(8),
        SignalOp::Xor(3),
        exchange(0),
        exchange(9),
        SignalOp::Add(5),
    ];
    assert_eq!(ops.map(|op| signal.update(op)), [6, 2, 10, 9, 9, -4]);
    for waiting in [Waiting::Sleep, Waiting::Spin] {
        assert_eq!(signal.wait(Condition::Less(1), A_MOMENT, waiting), None);
    }
    thread::scope(|scope| {
        let waiter = scope.spawn(|| signal.wait(Condition::AtLeast(50), PATIENCE, Waiting::Sleep));
        thread::sleep(Duration::from_millis(5));
        signal.store(77);
        assert_eq!(waiter.join().unwrap(), Some(77));
    });
}

#[test]
fn barriers_hold_later_packets_back() {
    let agent = any_agent();
    let (queue, dispatch) = (agent.create_queue(2).unwrap(), empty_dispatch(&agent));
    let [a, b, c] = [1; 3].map(|value| agent.create_signal(value).unwrap());
    queue.barrier_and(&[&a, &b]).unwrap();
    let after = queue.submit(&dispatch).unwrap();
    let try_submit = || queue.try_submit_packet(&dispatch.packet().into()).unwrap();
    let room = std::iter::from_fn(try_submit).count();
    assert_eq!(room, queue.ring().slots.len() - 2);
    b.store(0);
    assert_eq!(after.wait_with(A_MOMENT, Waiting::Sleep), Ok(false));
    a.store(0);
    assert_eq!(after.wait_with(PATIENCE, Waiting::Sleep), Ok(true));

    a.store(1);
    let either = queue.barrier_or(&[&a, &c]).unwrap();
    assert_eq!(either.wait_with(A_MOMENT, Waiting::Sleep), Ok(false));
    c.store(0);
    assert_eq!(either.wait_with(PATIENCE, Waiting::Sleep), Ok(true));
    assert!(queue.barrier_and(&[&a; 6]).is_err());
}

#[test]
fn buffers_are_zeroed_aligned_and_bounded() {
    let agent = any_agent();
    for size in [0, 1, 1000, 200 << 10, 3 << 20] {
        let buffer = agent.allocate(size).unwrap();
        assert_eq!(
            (buffer.address() % 256, buffer.to_vec::<u8>()),
            (0, vec![0; size])
        );
        assert_eq!(peek::<[u8; 256]>(buffer.address() + size as u64), [0; 256]);
        assert!(
            buffer.write(size, &[1u8]).is_err() && buffer.read(usize::MAX, &mut [0u8]).is_err()
        );
    }
    assert_eq!(
        agent.allocate(usize::MAX).unwrap_err(),
        Error::OutOfMemory(usize::MAX)
    );
}

const DATA: &str = "
.data
.p2align 3
.globl table, pointers
.type table,@object
.type pointers,@object
table: .quad 11, 22
private: .quad 33
pointers: .quad table + 8, private, outside + 4
.size pointers, 24
";

#[test]
fn relocations_point_into_the_image_and_at_externals() {
    let agent = any_agent();
    let object = assemble(&(source(&[]) + DATA + ".weak outside\n"));
    let executable = agent
        .load_with(&object, &|name| (name == "outside").then_some(0x5000))
        .unwrap();
    let pointers = executable
        .variables()
        .iter()
        .find(|variable| variable.name == "pointers")
        .unwrap();
    assert_eq!(pointers.size, 24);
    let [table, private, outside] = peek::<[u64; 3]>(pointers.address);
    assert_eq!(
        (peek::<u64>(table), peek::<u64>(private), outside),
        (22, 33, 0x5004)
    );
}

#[test]
fn objects_that_cannot_run_are_refused() {
    let agent = any_agent();
    let other_target = assemble(&source(&[]).replace("gfx803", "gfx802"));
    assert_eq!(
        agent.load(&other_target).unwrap_err().to_string(),
        "the code object is built for gfx802, and the agent runs gfx803"
    );
    let options = wavesmith_language::Options {
        emit: wavesmith_language::Emit::Object,
        ..Default::default()
    };
    let unlinked = wavesmith_language::assemble(source(&[]), &options).unwrap();
    assert_eq!(agent.load(&unlinked).unwrap_err(), Error::NotLinked);

    let object = assemble(&source(&[]));
    for length in 0..object.len() {
        assert!(
            matches!(agent.load(&object[..length]), Err(Error::CodeObject(_))),
            "{length}"
        );
    }
    let missing = agent.load(&object).unwrap().kernel("other").unwrap_err();
    assert_eq!(
        missing.to_string(),
        "the code object has no kernel `other`; it has k"
    );
}

#[test]
fn a_wait_for_any_signal_names_the_one_that_was_met() {
    let agent = any_agent();
    let [a, b] = [1; 2].map(|value| agent.create_signal(value).unwrap());
    let both = [(&a, Condition::Equal(0)), (&b, Condition::AtLeast(5))];
    assert_eq!(agent.wait_for_any(&both, A_MOMENT, Waiting::Sleep), None);
    thread::scope(|scope| {
        scope.spawn(|| b.store(8));
        assert_eq!(
            agent.wait_for_any(&both, PATIENCE, Waiting::Sleep),
            Some((1, 8))
        );
    });
}
