//! Results go to standard output; progress, notes and errors to standard error.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::ops::ControlFlow;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use unbraid::{Progress, Step};

use crate::pipe::is_closed;

/// Work that ends sooner than this shows no progress.
const QUIET: Duration = Duration::from_millis(500);
/// The time between lines of progress when standard error is a log.
const LOG_EVERY: Duration = Duration::from_secs(5);

pub struct Console {
    json: bool,
}

impl Console {
    pub fn new(json: bool) -> Self {
        Self { json }
    }

    /// Prints a command's result: `text` for people, or `json` under `--json`.
    pub fn result(&self, text: impl Display, json: &impl serde::Serialize) -> anyhow::Result<()> {
        let text = if self.json { serde_json::to_string_pretty(json)? } else { text.to_string() };
        is_closed(writeln!(std::io::stdout(), "{}", text.trim_end())).map(drop)
    }

    pub fn is_json(&self) -> bool {
        self.json
    }

    /// Under `--json`, prints the result of a command whose standard output carries data.
    pub fn aside(&self, json: &serde_json::Value) {
        if self.json {
            let _ = writeln!(std::io::stderr(), "{json}");
        }
    }

    pub fn note(&self, note: impl Display) {
        let _ = writeln!(std::io::stderr(), "note: {note}");
    }

    pub fn error(&self, error: &anyhow::Error) {
        let _ = writeln!(std::io::stderr(), "error: {error:#}");
    }

    /// Runs `work`, showing its progress once it has taken a while.
    pub fn watch<R>(&self, work: impl FnOnce(Progress) -> R) -> R {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} {elapsed}");
        let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
        let (started, terminal) = (Instant::now(), std::io::stderr().is_terminal());
        let logged = Mutex::new(started);
        let result = work(Progress::new(&|Step { stage, done, total }| {
            let mut logged = logged.lock().unwrap_or_else(PoisonError::into_inner);
            if terminal && started.elapsed() > QUIET {
                bar.set_length(total as u64);
                bar.set_position(done as u64);
                bar.set_message(stage);
            } else if !terminal && logged.elapsed() > LOG_EVERY {
                *logged = Instant::now();
                let _ = writeln!(std::io::stderr(), "{stage}: {done} of at most {total}");
            }
            ControlFlow::Continue(())
        }));
        bar.finish_and_clear();
        result
    }
}
