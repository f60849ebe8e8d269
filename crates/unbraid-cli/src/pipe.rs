//! The ends of a live pipeline: frames from standard input until it ends or Ctrl-C is pressed, and
//! an output that may be closed at any time.

use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

use anyhow::Result;
use ndarray::Array2;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use unbraid_io::{FrameFormat, FrameReader, FrameWriter};

/// How long a quiet input can delay the answer to Ctrl-C.
const POLL: Duration = Duration::from_millis(50);
/// Chunks that may wait between two threads.
const QUEUE: usize = 2;

enum Arrival {
    Frames(Array2<f64>),
    End { leftover: usize },
}

pub struct Frames {
    arrivals: Receiver<unbraid_io::Result<Arrival>>,
    interrupted: Arc<AtomicBool>,
    /// Apart from `interrupted`, or the Ctrl-C that closed the output could count as a second one.
    output_closed: Arc<AtomicBool>,
    leftover: usize,
}

impl Frames {
    pub fn from_stdin(format: FrameFormat, channels: usize) -> Result<Self> {
        let interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            // A second signal ends the process at once.
            flag::register_conditional_default(signal, interrupted.clone())?;
            flag::register(signal, interrupted.clone())?;
        }
        // A signal does not end a blocked read, so another thread does the reading.
        let (mut reader, (sender, arrivals)) =
            (FrameReader::new(std::io::stdin(), format, channels)?, sync_channel(QUEUE));
        std::thread::spawn(move || {
            loop {
                let arrival = reader.read().map(|frames| {
                    frames.map_or(Arrival::End { leftover: reader.leftover() }, Arrival::Frames)
                });
                let more = matches!(arrival, Ok(Arrival::Frames(_)));
                if sender.send(arrival).is_err() || !more {
                    break;
                }
            }
        });
        Ok(Self { arrivals, interrupted, output_closed: Arc::default(), leftover: 0 })
    }

    /// The frames that have arrived; `None` at the end or after Ctrl-C.
    pub fn next(&mut self) -> Result<Option<Array2<f64>>> {
        while !self.interrupted.load(Ordering::Relaxed)
            && !self.output_closed.load(Ordering::Relaxed)
        {
            match self.arrivals.recv_timeout(POLL) {
                Ok(arrival) => match arrival? {
                    Arrival::Frames(frames) => return Ok(Some(frames)),
                    Arrival::End { leftover } => self.leftover = leftover,
                },
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        Ok(None)
    }

    /// Writes the `work` on each chunk to standard output, until either end closes. Returns how
    /// many values were clipped.
    pub fn relay(
        &mut self,
        format: FrameFormat,
        mut work: impl FnMut(Array2<f64>) -> Result<Array2<f64>>,
    ) -> Result<usize> {
        // Another thread does the writing, while the next chunk is worked on.
        let (sender, departures) = sync_channel::<Array2<f64>>(QUEUE);
        let closed = self.output_closed.clone();
        let writing = std::thread::spawn(move || {
            let mut writer = FrameWriter::new(std::io::stdout().lock(), format);
            let written = departures.iter().try_for_each(|frames| writer.write(frames.view()));
            closed.store(true, Ordering::Relaxed);
            is_closed(written).map(|_| writer.clipped())
        });
        let mut pass_on = || {
            while let Some(chunk) = self.next()?
                && sender.send(work(chunk)?).is_ok()
            {}
            anyhow::Ok(())
        };
        let worked = pass_on();
        drop(sender);
        worked.and(writing.join().expect("writing does not panic"))
    }

    /// What to tell the user if the input ended within a frame.
    pub fn note(&self) -> Option<String> {
        (self.leftover > 0).then(|| {
            format!(
                "The input ended {} bytes into a frame; check --channels and --format.",
                self.leftover
            )
        })
    }
}

/// Whether a write found the other end of the pipe closed, which is no error.
pub fn is_closed(written: std::io::Result<()>) -> Result<bool> {
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(true),
        other => Ok(other.map(|()| false)?),
    }
}
