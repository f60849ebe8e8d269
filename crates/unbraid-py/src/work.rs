//! Runs Rust work without holding up Python's other threads, or Ctrl-C.

use std::ops::ControlFlow;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use unbraid::{Progress, Step, with_threads};

use crate::error::Result;
use crate::settings::Settings;

/// Work on fewer values than this ends sooner than another thread could give the GIL back.
const BRIEF: usize = 1 << 11;
/// Work on fewer values than this would notice the start of a thread.
const SMALL: usize = 1 << 18;
/// The time between looks at Python's signals, and between calls to the user's observer.
const POLL: Duration = Duration::from_millis(100);

impl Settings<'_> {
    /// Runs one pass over `size` values.
    pub fn pass<R: Send>(
        &self,
        size: usize,
        work: impl FnOnce() -> unbraid::Result<R> + Send,
    ) -> Result<R> {
        let threads = self.threads()?;
        let work = || with_threads(threads, work);
        Ok(if size < BRIEF { work() } else { self.py().detach(work) }?)
    }

    /// Runs long work on `size` values until it ends, or a signal handler or the observer raises.
    pub fn fit<R: Send>(
        &self,
        size: usize,
        work: impl FnOnce(Progress) -> unbraid::Result<R> + Send,
    ) -> Result<R> {
        let (threads, observer) = (self.threads()?, &self.observer()?);
        let (caller, latest, raised) = (thread::current().id(), Mutex::new(None), OnceLock::new());
        let latest = || latest.lock().unwrap_or_else(PoisonError::into_inner);
        let poll = || {
            let step = latest().take();
            let outcome = Python::attach(|py| {
                if let (Some(observer), Some(Step { stage, done, total })) = (observer, step) {
                    observer.call1(py, (stage, done, total))?;
                }
                py.check_signals()
            });
            outcome.map_err(|error| raised.set(error)).ok();
        };
        let polled = Mutex::new(Instant::now());
        let watch = |step| {
            *latest() = Some(step);
            if thread::current().id() == caller {
                let mut polled = polled.lock().unwrap_or_else(PoisonError::into_inner);
                if polled.elapsed() > POLL {
                    poll();
                    *polled = Instant::now();
                }
            }
            if raised.get().is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let work = || with_threads(threads, || work(Progress::new(&watch)));
        let result = self.py().detach(|| if size < SMALL { work() } else { aside(work, poll) });
        if observer.is_some() && raised.get().is_none() {
            poll();
        }
        match raised.into_inner() {
            Some(error) => Err(error.into()),
            None => Ok(result?),
        }
    }
}

/// Only the main thread sees signals, so it must stay free to `poll` while other threads work.
fn aside<R: Send>(work: impl FnOnce() -> R + Send, poll: impl Fn()) -> R {
    thread::scope(|scope| {
        let (running, ended) = channel::<()>();
        let worker = scope.spawn(|| {
            let _running = running;
            work()
        });
        while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
            poll();
        }
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
