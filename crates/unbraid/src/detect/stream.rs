//! A detector's run along one recording.

use ndarray::{ArrayView2, Axis};

use super::channels::{self, Freedom};
use super::frames::{Frames, Frontend, Layout};
use super::kinds::Kind;
use super::peaks::{Peak, Picker};
use super::scan::Scan;
use super::{Detector, Event};
use crate::error::ensure;
use crate::{Progress, Recording, Result, dsp};

/// Values taken at once, which bounds the memory whatever a caller hands over.
pub(super) const BLOCK: usize = 1 << 17;

/// A detector's run along one recording, in memory that does not grow with its length.
/// Any chunking gives the same events, in order of time.
pub struct Stream {
    detector: Detector,
    channels: usize,
    pub(super) columns: Vec<usize>,
    note: Option<String>,
    frames: Frames,
    scan: Scan,
    pickers: Vec<Picker>,
    /// Events, with their kinds, that another kind's could still precede.
    waiting: Vec<(Peak, usize)>,
}

impl Detector {
    /// Starts on a recording whose rate and channels `head` describes; its samples are not read.
    pub fn stream(&self, head: &Recording) -> Result<Stream> {
        let rate = head.known_rate("detection")?;
        dsp::check_rate(rate)?;
        let freedom = match self.frontend {
            Frontend { mel: Some(_), .. } => Freedom::Sound,
            Frontend { layout: Layout::Together, .. } => Freedom::Unnamed,
            _ => Freedom::Count,
        };
        let (columns, note) = channels::find(&self.labels, self.sensors, freedom, head)?;
        ensure!(
            rate >= self.rate() / 4.0,
            Input,
            "the detector works at {} Hz, and a recording at {rate} Hz holds too little of that; train at the lower rate",
            self.rate()
        );
        let frames = self.frontend.open(rate, columns.len())?;
        let picker =
            |kind: &Kind| Picker::new(kind.lasts, kind.spacing, kind.threshold + self.strictness);
        Ok(Stream {
            scan: Scan::new(&self.frontend, &self.network, frames.views()),
            pickers: self.kinds.iter().map(picker).collect(),
            detector: self.clone(),
            channels: head.channels.len(),
            columns,
            note,
            frames,
            waiting: Vec::new(),
        })
    }
}

impl Stream {
    /// What a user should know of how the channels were matched.
    pub fn note(&self) -> Option<&str> {
        self.note.as_deref()
    }

    /// Takes the next (samples, channels), with all of the recording's channels, and returns the
    /// events that are now certain.
    pub fn push(&mut self, chunk: ArrayView2<f64>) -> Result<Vec<Event>> {
        ensure!(
            chunk.ncols() == self.channels,
            Input,
            "the stream has {} channels, but this chunk has {}",
            self.channels,
            chunk.ncols()
        );
        for block in chunk.axis_chunks_iter(Axis(0), BLOCK.div_ceil(self.columns.len())) {
            if self.columns.iter().copied().eq(0..self.channels) {
                self.advance(Some(block));
            } else {
                self.advance(Some(block.select(Axis(1), &self.columns).view()));
            }
        }
        Ok(self.release(self.pickers.iter().map(Picker::settled).fold(f64::INFINITY, f64::min)))
    }

    /// Ends the recording and returns its last events.
    pub fn finish(mut self) -> Vec<Event> {
        self.advance(None);
        for (kind, picker) in self.pickers.iter_mut().enumerate() {
            self.waiting.extend(picker.finish().into_iter().map(|peak| (peak, kind)));
        }
        self.release(f64::INFINITY)
    }

    pub(super) fn run(mut self, data: ArrayView2<f64>, progress: Progress) -> Result<Vec<Event>> {
        let (mut events, rows) = (Vec::new(), BLOCK.div_ceil(self.columns.len()));
        for (block, chunk) in data.axis_chunks_iter(Axis(0), rows).enumerate() {
            progress.report("detecting", block * rows, data.nrows())?;
            events.extend(self.push(chunk)?);
        }
        events.extend(self.finish());
        Ok(events)
    }

    fn advance(&mut self, chunk: Option<ArrayView2<f64>>) {
        let (frames, Detector { frontend, network, .. }) =
            (self.frames.push(chunk), &self.detector);
        let logits = self.scan.push(frontend, network, &frames, chunk.is_none());
        for (kind, (picker, logits)) in self.pickers.iter_mut().zip(logits.columns()).enumerate() {
            let peaks = logits.iter().filter_map(|&logit| picker.push(logit));
            self.waiting.extend(peaks.map(|peak| (peak, kind)));
        }
    }

    fn release(&mut self, before: f64) -> Vec<Event> {
        self.waiting.sort_by(|a, b| a.0.start.total_cmp(&b.0.start).then(a.1.cmp(&b.1)));
        let ready = self.waiting.partition_point(|(peak, _)| peak.start < before);
        let detector = &self.detector;
        let seconds = |step: f64| (detector.frontend.start() + step * detector.step()).max(0.0);
        let event = |(peak, kind): (Peak, usize)| Event {
            time: seconds(peak.start),
            event: detector.kinds[kind].name.clone(),
            score: 1.0 / (1.0 + f64::from(detector.kinds[kind].threshold - peak.logit).exp()),
            duration: seconds(peak.end) - seconds(peak.start),
        };
        self.waiting.drain(..ready).map(event).collect()
    }
}
