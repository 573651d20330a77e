//! A resident kernel, fed through `wavesmith/work_queue.inc`.

use crate::{Setup, assemble, backends, open};
use std::time::{Duration, Instant};
use wavesmith_cpu::Backend;
use wavesmith_runtime::{Argument, Error, Grid, Word, WorkQueue};

/// Jobs that make the kernel misbehave.
const TRAP: u32 = 0xffff_fff0;
const LEAVE: u32 = 0xffff_fff1;
const HANG: u32 = 0xffff_fff2;

fn expected(job: u32) -> u32 {
    job.wrapping_mul(3)
}

/// Answers with three times the job, and the worker's number.
fn start(target: &str, backend: Setup, workers: u32, capacity: u32) -> WorkQueue<u32, [u32; 2]> {
    let body = format!(
        ".include \"wavesmith/work_queue.inc\"
        work_queue_open 16, s[8:9], s6, {workers}
        next: work_queue_wait 16, stop
        s_load_dword s0, s[16:17], 0
        s_waitcnt lgkmcnt(0)
        hang: s_cmp_eq_u32 s0, {HANG}
        s_cbranch_scc1 hang
        s_cmp_eq_u32 s0, {LEAVE}
        s_cbranch_scc1 stop
        s_cmp_lg_u32 s0, {TRAP}
        s_cbranch_scc1 answer
        s_trap 2
        answer: s_mul_i32 s0, s0, 3
        v_mov_b32 v0, s18\nv_mov_b32 v1, s19\nv_mov_b32 v2, s0\nv_mov_b32 v3, s6
        flat_store_dwordx2 v[0:1], v[2:3]
        work_queue_reply 16, 0
        s_branch next
        stop:"
    );
    let target = target.parse().unwrap();
    let executable = open(target, backend, 2).load(&assemble(target, &body));
    let kernel = executable.unwrap().kernel("test").unwrap();
    let grid = Grid::new([workers], [1]);
    WorkQueue::start(&kernel, grid, capacity, &[Argument::Address(0)]).unwrap()
}

fn fastest() -> Setup {
    backends().nth(1).unwrap_or(Backend::Interpreter.into())
}

#[test]
fn workers_take_jobs_in_turn() {
    let jobs: Vec<u32> = (100..400).collect();
    let replies: Vec<_> = (0..)
        .zip(&jobs)
        .map(|(n, &job)| [expected(job), n % 3])
        .collect();
    for (backend, target) in backends().flat_map(|b| [(b, "gfx700"), (b, "gfx803"), (b, "gfx900")])
    {
        for capacity in [1, 16] {
            let queue = start(target, backend, 3, capacity);
            assert_eq!(queue.call_batch(&jobs).unwrap(), replies);
            queue.finish().unwrap();
        }
    }
}

#[test]
fn replies_outlast_their_slots() {
    let queue = start("gfx803", fastest(), 1, 4);
    let tickets: Vec<_> = (0..100)
        .map(|job| (job, queue.submit(&job).unwrap()))
        .collect();
    for (job, ticket) in tickets.into_iter().rev().filter(|(job, _)| job % 5 != 0) {
        assert_eq!(ticket.wait().unwrap()[0], expected(job));
    }
}

#[test]
fn four_producers_each_get_their_own_replies() {
    let queue = start("gfx803", fastest(), 2, 256);
    std::thread::scope(|scope| {
        for producer in 0..4 {
            let queue = &queue;
            scope.spawn(move || {
                let jobs: Vec<u32> = (0..20_000).map(|job| job * 4 + producer).collect();
                let replies = queue.call_batch(&jobs).unwrap();
                assert!(
                    replies
                        .iter()
                        .map(|reply| reply[0])
                        .eq(jobs.into_iter().map(expected))
                );
            });
        }
    });
}

#[test]
fn a_full_queue_says_so_and_a_stuck_kernel_is_stopped() {
    let queue = start("gfx803", fastest(), 1, 2);
    let stuck = queue.submit(&HANG).unwrap();
    assert!(queue.try_submit(&1).unwrap().is_some());
    assert!(queue.try_submit(&2).unwrap().is_none());
    assert_eq!(stuck.wait_until_ready(Duration::from_millis(5)), Ok(false));
}

#[test]
fn a_kernel_that_faults_or_leaves_fails_its_jobs() {
    let queue = start("gfx803", fastest(), 1, 2);
    assert!(
        queue
            .call(&TRAP)
            .unwrap_err()
            .to_string()
            .contains("trap 2")
    );
    assert!(queue.call_batch(&[1; 10]).is_err());

    let queue = start("gfx803", fastest(), 1, 2);
    let ended = Error::KernelEnded("test".into());
    assert_eq!(queue.call(&LEAVE), Err(ended.clone()));
    assert_eq!(queue.finish(), Err(ended));
}

/// The kernel counts its polls, and spinning would make millions of them.
#[test]
fn a_kernel_that_sleeps_is_polled_seldom() {
    let target = "gfx900".parse().unwrap();
    let body = "s_mov_b32 s0, 0
        again: s_add_u32 s0, s0, 1\ns_sleep 1\ns_load_dword s1, s[8:9], 0 glc
        s_waitcnt lgkmcnt(0)\ns_cmp_eq_u32 s1, 0\ns_cbranch_scc1 again
        s_store_dword s0, s[10:11], 0";
    for groups in [1, 3] {
        let agent = open(target, fastest(), 2);
        let buffers = [(); 2].map(|()| agent.allocate(4).unwrap());
        let grid = Grid::new([groups], [1]);
        let dispatch = crate::bind(&agent, &assemble(target, body), grid, &buffers);
        let (start, running) = (
            Instant::now(),
            agent.create_queue(4).unwrap().submit(&dispatch),
        );
        std::thread::sleep(Duration::from_millis(300));
        buffers[0].write(0, &[1u32]).unwrap();
        running.unwrap().wait().unwrap();
        let polls = u128::from(buffers[1].to_vec::<u32>()[0]);
        assert!(polls < 30_000 + 4 * start.elapsed().as_millis(), "{polls}");
    }
}

#[test]
fn a_resident_kernel_lets_go_of_buffers_that_were_dropped() {
    let body = ".include \"wavesmith/work_queue.inc\"
        work_queue_open 16, s[8:9], s6, 2
        next: work_queue_wait 16, stop
        s_load_dwordx2 s[0:1], s[16:17], 0\nv_mov_b32 v0, 0\ns_waitcnt lgkmcnt(0)
        global_load_dword v1, v0, s[0:1]\ns_waitcnt vmcnt(0)
        global_store_dword v0, v1, s[18:19]
        work_queue_reply 16, 0
        s_branch next
        stop:";
    let target = "gfx900".parse().unwrap();
    for backend in backends() {
        let agent = open(target, backend, 2);
        let kernel = agent
            .load(&assemble(target, body))
            .unwrap()
            .kernel("test")
            .unwrap();
        let queue =
            WorkQueue::<u64, u32>::start(&kernel, Grid::new([2], [1]), 2, &[Argument::Address(0)])
                .unwrap();
        let constant = agent.buffer_from(&[0u32]).unwrap();
        queue.call(&constant.address()).unwrap();
        let buffer = agent.buffer_from(&[7u32]).unwrap();
        let address = buffer.address();
        assert_eq!(queue.call_batch(&[address; 2]).unwrap(), [7; 2]);
        drop(buffer);
        // Both workers remember its range, and must forget it.
        let deadline = Instant::now() + Duration::from_secs(20);
        let error = std::iter::repeat_with(|| queue.call(&address))
            .take_while(|_| Instant::now() < deadline)
            .find_map(Result::err);
        assert!(error.unwrap().to_string().contains("invalid read"));
    }
}

#[test]
fn words_travel_beside_their_stamps() {
    let body = ".include \"wavesmith/work_queue.inc\"
        work_queue_open 16, s[8:9], s6, 3
        next: work_queue_wait_word 16, stop
        v_mul_lo_u32 v0, s19, 3
        work_queue_reply_word 16, 0
        s_branch next
        stop:";
    let jobs: Vec<_> = (0..5000).map(Word).collect();
    for (backend, target) in backends().flat_map(|b| [(b, "gfx700"), (b, "gfx900")]) {
        let target = target.parse().unwrap();
        let executable = open(target, backend, 2).load(&assemble(target, body));
        let (kernel, grid) = (
            executable.unwrap().kernel("test").unwrap(),
            Grid::new([3], [1]),
        );
        let queue =
            WorkQueue::<Word, Word>::start(&kernel, grid, 64, &[Argument::Address(0)]).unwrap();
        let replies = queue.call_batch(&jobs).unwrap();
        assert!(
            replies
                .into_iter()
                .eq(jobs.iter().map(|job| Word(expected(job.0))))
        );
        queue.finish().unwrap();
    }
}
