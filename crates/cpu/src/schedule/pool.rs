//! Helper threads that a dispatch borrows.
//!
//! A dispatch takes only idle helpers and never waits for one to come free, so a resident kernel
//! cannot hold up another queue. General-purpose pools queue their jobs, which would.

use parking_lot::{Condvar, Mutex};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use wavesmith_runtime::{BRIEF_SPIN, host::use_default_floats, spin};

type Job<'a> = &'a (dyn Fn() + Sync);

enum Mailbox {
    Empty,
    Offered(Job<'static>),
    Running,
    Panicked,
    Closed,
}

struct Helper {
    mailbox: Mutex<Mailbox>,
    changed: Condvar,
}

struct Helpers {
    idle: Vec<Arc<Helper>>,
    unspawned: usize,
}

pub(crate) struct Pool(Mutex<Helpers>);

impl Pool {
    /// Threads start when they are first needed.
    pub fn new(helpers: usize) -> Self {
        Self(Mutex::new(Helpers {
            idle: Vec::new(),
            unspawned: helpers,
        }))
    }

    /// Calls `lead`, which may ask for up to some number of helpers to run `job`. Returns when
    /// they have all left it.
    pub fn lend(&self, job: Job, lead: impl FnOnce(&mut dyn FnMut(u64))) {
        // SAFETY: `Loan` takes the job back from every helper, or waits for it to be done, before
        // this function returns or unwinds.
        let job = unsafe { std::mem::transmute::<Job, Job<'static>>(job) };
        let mut loan = Loan {
            pool: self,
            helpers: Vec::new(),
        };
        lead(&mut |wanted| {
            for helper in (0..wanted).map_while(|_| self.take()) {
                helper.post(Mailbox::Offered(job));
                loan.helpers.push(helper);
            }
        });
    }

    fn take(&self) -> Option<Arc<Helper>> {
        let mut helpers = self.0.lock();
        if let Some(helper) = helpers.idle.pop() {
            return Some(helper);
        }
        helpers.unspawned = helpers.unspawned.checked_sub(1)?;
        let helper = Arc::new(Helper {
            mailbox: Mutex::new(Mailbox::Empty),
            changed: Condvar::new(),
        });
        let own = helper.clone();
        let thread = thread::Builder::new().name("wavesmith-worker".into());
        thread.spawn(move || own.serve()).ok().map(|_| helper)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        for helper in &self.0.get_mut().idle {
            helper.post(Mailbox::Closed);
        }
    }
}

impl Helper {
    fn post(&self, message: Mailbox) {
        *self.mailbox.lock() = message;
        self.changed.notify_all();
    }

    fn serve(&self) {
        use_default_floats();
        loop {
            let mut mailbox = self.mailbox.lock();
            let job = loop {
                match *mailbox {
                    Mailbox::Offered(job) => break job,
                    Mailbox::Closed => return,
                    _ => self.changed.wait(&mut mailbox),
                }
            };
            *mailbox = Mailbox::Running;
            drop(mailbox);
            self.post(match catch_unwind(AssertUnwindSafe(job)) {
                Ok(()) => Mailbox::Empty,
                Err(_) => Mailbox::Panicked,
            });
        }
    }
}

struct Loan<'a> {
    pool: &'a Pool,
    helpers: Vec<Arc<Helper>>,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let mut panicked = false;
        for helper in self.helpers.drain(..) {
            let is_running = |mailbox: &mut Mailbox| matches!(mailbox, Mailbox::Running);
            // A helper has at most one batch left, which takes less time than being woken.
            spin(BRIEF_SPIN, || {
                (!is_running(&mut helper.mailbox.lock())).then_some(())
            });
            let mut mailbox = helper.mailbox.lock();
            helper.changed.wait_while(&mut mailbox, is_running);
            panicked |= matches!(*mailbox, Mailbox::Panicked);
            *mailbox = Mailbox::Empty;
            drop(mailbox);
            self.pool.0.lock().idle.push(helper);
        }
        assert!(!panicked || thread::panicking(), "a worker panicked");
    }
}
