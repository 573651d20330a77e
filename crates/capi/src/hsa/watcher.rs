//! A thread that calls functions when signals meet conditions.

use super::{
    convert::{Result, Status, reported},
    system::runtime,
};
use parking_lot::Mutex;
use std::{
    sync::mpsc::{self, Receiver, Sender, TryRecvError},
    thread::{self, JoinHandle},
};
use wavesmith_runtime::{Agent, Condition, Error, Signal, Waiting, process};

pub struct Watch {
    /// Without one, the handler is called once, as soon as can be.
    pub trigger: Option<(Signal, Condition)>,
    /// Gets the signal's value, and says whether to go on watching.
    pub handler: Box<dyn FnMut(i64) -> bool + Send>,
}

/// Its thread starts with the first watch.
pub struct Watcher(Mutex<Option<Running>>);

struct Running {
    watches: Sender<Watch>,
    /// Not zero when the thread should look at its channel.
    bell: Signal,
    thread: JoinHandle<()>,
}

impl Watcher {
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    pub fn add(&self, watch: Watch) -> Result {
        if process::is_forked() {
            return Err(reported(Error::Device(process::FORKED.into())));
        }
        process::watch_for_forks();
        let mut running = self.0.lock();
        let running = match &mut *running {
            Some(running) => running,
            None => running.insert(Running::start(runtime()?)?),
        };
        running.watches.send(watch).map_err(|_| Status::ERROR)?;
        running.bell.store(1);
        Ok(())
    }

    /// Forgets all watches, and waits for a handler that is running.
    pub fn stop(&self) {
        // A forked child has no such thread to wait for.
        if process::is_forked() {
            return;
        }
        let Some(Running {
            watches,
            bell,
            thread,
        }) = self.0.lock().take()
        else {
            return;
        };
        drop(watches);
        bell.store(1);
        if thread.thread().id() != thread::current().id() {
            // Only a handler can panic there, and its message has been printed.
            let _ = thread.join();
        }
    }
}

impl Running {
    fn start(agent: &'static Agent) -> Result<Self> {
        let bell = agent.create_signal(0).map_err(reported)?;
        let ((watches, arrivals), own_bell) = (mpsc::channel(), bell.clone());
        let builder = thread::Builder::new().name("wavesmith-events".into());
        let thread = builder
            .stack_size(8 << 20)
            .spawn(move || serve(agent, &own_bell, &arrivals));
        let thread = thread.map_err(|_| Status::OUT_OF_RESOURCES)?;
        Ok(Self {
            watches,
            bell,
            thread,
        })
    }
}

fn serve(agent: &Agent, bell: &Signal, arrivals: &Receiver<Watch>) {
    let mut watches: Vec<Watch> = Vec::new();
    loop {
        bell.store(0);
        loop {
            match arrivals.try_recv() {
                Ok(watch) => watches.push(watch),
                Err(TryRecvError::Empty) => break,
                Err(TryRecvError::Disconnected) => return,
            }
        }
        watches.retain_mut(|Watch { trigger, handler }| match trigger {
            Some((signal, condition)) => {
                let value = signal.load();
                !condition.holds(value) || handler(value)
            }
            None => {
                handler(0);
                false
            }
        });
        let triggers = watches.iter().flat_map(|watch| &watch.trigger);
        let triggers = triggers.map(|(signal, condition)| (signal, *condition));
        let triggers: Vec<_> = triggers.chain([(bell, Condition::NotEqual(0))]).collect();
        agent.wait_for_any(&triggers, None, Waiting::Sleep);
    }
}
