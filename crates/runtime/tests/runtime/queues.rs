use crate::{agent, empty_dispatch, kernel, peek};
use std::{
    sync::{Arc, Mutex, atomic::Ordering, mpsc},
    thread,
};
use wavesmith_runtime::{DispatchPacket, FaultKind, Grid, GridError, PacketError, QueueError};

#[test]
fn many_producers_lose_and_double_nothing_on_a_small_ring() {
    const EACH: u32 = 3000;
    let seen = Arc::new(Mutex::new(Vec::new()));
    let agent = agent({
        let seen = seen.clone();
        move |launch| {
            seen.lock()
                .unwrap()
                .push(peek::<u32>(launch.packet.kernarg_address));
            Ok(())
        }
    });
    let (kernel, queue) = (
        &kernel(&agent, &[("by_value", 0, 4, "")]),
        &agent.create_queue(4).unwrap(),
    );
    thread::scope(|scope| {
        for producer in 0..4 {
            let submit = |job: u32| {
                queue
                    .submit(&kernel.bind(Grid::new([1], [1]), &[job.into()]).unwrap())
                    .unwrap()
            };
            scope.spawn(move || {
                let all: Vec<_> = (producer * EACH..(producer + 1) * EACH)
                    .map(submit)
                    .collect();
                all.last().unwrap().wait().unwrap();
            });
        }
    });
    let mut seen = seen.lock().unwrap().clone();
    // The sort is stable, so each producer's jobs must already be in order.
    seen.sort_by_key(|job| job / EACH);
    assert!(seen.into_iter().eq(0..4 * EACH));
}

#[test]
fn a_malformed_packet_reaches_the_error_callback() {
    let agent = agent(|_| panic!("no kernel may run"));
    let dispatch = empty_dispatch(&agent);
    let good = dispatch.packet();
    let stale = agent.create_signal(1).unwrap().handle();
    let limit = agent.info().max_group_bytes;
    for (packet, expected) in [
        (DispatchPacket { header: 9, ..good }, PacketError::Kind(9)),
        (
            DispatchPacket { setup: 0, ..good },
            GridError::Dimensions(0).into(),
        ),
        (
            DispatchPacket {
                workgroup_size: [0, 1, 1],
                ..good
            },
            GridError::Empty.into(),
        ),
        (
            DispatchPacket {
                workgroup_size: [1025, 1, 1],
                ..good
            },
            GridError::GroupTooLarge {
                items: 1025,
                limit: 1024,
            }
            .into(),
        ),
        (
            DispatchPacket {
                kernel_object: 8,
                ..good
            },
            PacketError::KernelObject(8),
        ),
        (
            DispatchPacket {
                completion_signal: 64,
                ..good
            },
            PacketError::Signal(64),
        ),
        (
            DispatchPacket {
                completion_signal: stale,
                ..good
            },
            PacketError::Signal(stale),
        ),
        (
            DispatchPacket {
                group_segment_size: limit + 1,
                ..good
            },
            PacketError::GroupSegment {
                bytes: 65537,
                limit,
            },
        ),
    ] {
        let (report, reports) = mpsc::channel();
        let queue = agent
            .create_queue_with_callback(8, move |error| report.send(error.clone()).unwrap())
            .unwrap();
        queue.submit_packet(&packet.into()).unwrap();
        let expected = QueueError::Packet {
            id: 0,
            error: expected,
        };
        assert_eq!(reports.recv().unwrap(), expected);
        assert_eq!(queue.submit_packet(&good.into()), Err(expected));
    }
    assert!(
        [0, 3, 262_144]
            .iter()
            .all(|&size| agent.create_queue(size).is_err())
    );
    assert!(agent.create_queue(131_072).is_ok());
}

#[test]
fn stopping_or_dropping_a_queue_ends_its_kernel() {
    let (started, starts) = mpsc::channel();
    let agent = agent(move |launch| {
        started.send(()).unwrap();
        while !launch.stop.load(Ordering::Relaxed) {
            thread::yield_now();
        }
        Err(FaultKind::Stopped.into())
    });
    let dispatch = empty_dispatch(&agent);
    let queue = agent.create_queue(4).unwrap();
    let (running, waiting) = (
        queue.submit(&dispatch).unwrap(),
        queue.submit(&dispatch).unwrap(),
    );
    starts.recv().unwrap();
    queue.stop();
    assert!(running.wait().unwrap_err().is_stop() && waiting.wait().unwrap_err().is_stop());

    let queue = agent.create_queue(4).unwrap();
    queue.submit(&dispatch).unwrap();
    starts.recv().unwrap();
    drop(queue);
}

#[test]
fn an_engine_that_panics_fails_the_wait() {
    let agent = agent(|_| panic!("a bug"));
    let completion = agent
        .create_queue(1)
        .unwrap()
        .submit(&empty_dispatch(&agent))
        .unwrap();
    assert!(matches!(completion.wait(), Err(QueueError::Device(_))));
}
