use std::ops::ControlFlow;

use crate::{Error, Result};

/// How far a long job has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Step {
    /// What is being done, such as `"fitting"`.
    pub stage: &'static str,
    /// Units of work finished.
    pub done: usize,
    /// The most units there can be; a job that converges stops short of it.
    pub total: usize,
}

/// An observer of long jobs, which can also stop them. It may be called from any thread.
#[derive(Clone, Copy)]
pub struct Progress<'a>(&'a (dyn Fn(Step) -> ControlFlow<()> + Sync));

impl<'a> Progress<'a> {
    /// Watches nothing and never stops a job.
    pub const SILENT: Progress<'static> = Progress(&|_| ControlFlow::Continue(()));

    /// Calls `observer` at each step; `Break` ends the job with [`Error::Interrupted`].
    pub fn new(observer: &'a (dyn Fn(Step) -> ControlFlow<()> + Sync)) -> Self {
        Self(observer)
    }

    /// Runs a part of a job, whose steps `restate` turns into those of the whole.
    pub(crate) fn part<R>(
        self,
        restate: impl Fn(Step) -> Step + Sync,
        work: impl FnOnce(Progress) -> R,
    ) -> R {
        work(Progress(&|step| (self.0)(restate(step))))
    }

    /// Tells the observer of a step.
    pub fn report(self, stage: &'static str, done: usize, total: usize) -> Result<()> {
        match (self.0)(Step { stage, done, total }) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Error::Interrupted),
        }
    }
}
