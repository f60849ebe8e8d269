//! Which stretch of a recording to show in detail, and in what units.

use std::ops::Range;

use ndarray::{ArrayView1, ArrayView2, s};
use unbraid::Recording;

use crate::report::{Axis, Traces};

/// The highest rate at which a recording is taken to follow a body or a slow process.
const SLOW: f64 = 2500.0;

#[derive(Clone, Copy)]
pub(super) struct Clock {
    pub rate: Option<f64>,
    pub audio: bool,
}

impl Clock {
    pub fn of(recording: &Recording) -> Self {
        Self { rate: recording.rate, audio: recording.is_audio() }
    }

    /// Samples as seconds, when the rate is known.
    pub fn span(self, samples: &Range<usize>) -> Range<f64> {
        let time = |sample: usize| sample as f64 / self.rate.unwrap_or(1.0);
        time(samples.start)..time(samples.end)
    }

    pub fn frequency_unit(self) -> &'static str {
        if self.rate.is_some() { "Hz" } else { "per sample" }
    }

    pub fn frequency_axis(self) -> Axis {
        Axis::log(format!("Frequency ({})", self.frequency_unit()))
    }

    /// The samples in one window of a spectrum.
    pub fn segment(self) -> usize {
        match self.rate {
            Some(rate) if rate <= SLOW => ((2.0 * rate) as usize).next_power_of_two().max(256),
            _ => 1024,
        }
    }

    /// A stretch short enough to show the shape of `signal`.
    pub fn detail(self, signal: ArrayView1<f64>) -> Range<usize> {
        let length = match self.rate {
            Some(rate) if self.audio => (2.0 * rate) as usize,
            Some(rate) if rate <= SLOW => (6.0 * rate) as usize,
            _ => 0,
        };
        lively(signal, length.min(signal.len() / 2).max(400))
    }

    pub fn traces(
        self,
        data: ArrayView2<f64>,
        labels: impl IntoIterator<Item = impl ToString>,
        samples: Range<usize>,
    ) -> Traces {
        let start = self.span(&samples).start;
        Traces::new(data.slice(s![samples, ..]), labels, self.rate).starting_at(start)
    }
}

/// A stretch where `signal` is lively, though not at its wildest: one that holds a typical blink or
/// syllable rather than a glitch.
pub(super) fn lively(signal: ArrayView1<f64>, length: usize) -> Range<usize> {
    let length = length.min(signal.len()).max(1);
    let spread = |stretch: ArrayView1<f64>| {
        let mean = stretch.sum() / length as f64;
        stretch.fold(0.0, |sum, value| sum + (value - mean).powi(2))
    };
    let stretches = signal.exact_chunks(length).into_iter().map(spread).enumerate();
    let mut whole: Vec<_> = stretches.filter(|(_, spread)| spread.is_finite()).collect();
    whole.sort_by(|a, b| a.1.total_cmp(&b.1));
    let start = whole.get(whole.len() * 9 / 10).map_or(0, |&(nth, _)| nth * length);
    start..signal.len().min(start + length)
}
