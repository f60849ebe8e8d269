//! From samples to the frames that the network reads. Training and detection share this path.

use ndarray::{Array2, ArrayView1, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use super::level::{Level, QUIETEST};
use super::views::{self, Separation};
use crate::Result;
use crate::dsp::{Band, Filter, Resampler};
use crate::features::{Mel, MelStream};
use crate::kernel::parallel;

/// Drift is removed below this share of the rate, which is two cycles in a window.
const DRIFT: f64 = 1.0 / 256.0;

/// How the network reads several channels.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Layout {
    /// One at a time, so that their order, sign and placement do not matter.
    Apart,
    /// The same for the independent components of each recording.
    Separated,
    /// All at once, for events that differ by channel or by sign.
    Together,
}

/// The saved settings of the path.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Frontend {
    /// The rate that every recording is brought to.
    pub rate: f64,
    /// The bands of sound; a waveform is its own frames.
    pub mel: Option<Mel>,
    pub layout: Layout,
}

impl Frontend {
    /// Values in a frame.
    pub fn width(&self, channels: usize) -> usize {
        match (self.mel, self.layout) {
            (Some(mel), _) => mel.bands,
            (None, Layout::Together) => channels,
            (None, _) => 1,
        }
    }

    /// Seconds between frames.
    pub fn period(&self) -> f64 {
        self.mel.map_or(1, |mel| mel.framing.hop) as f64 / self.rate
    }

    /// The time of the first frame's centre.
    pub fn start(&self) -> f64 {
        self.mel.map_or(0, |mel| mel.framing.length) as f64 / 2.0 / self.rate
    }

    /// What a frame holds when nothing happens.
    pub fn rest(&self) -> f32 {
        if self.mel.is_some() { QUIETEST } else { 0.0 }
    }

    /// Whether a view and its negative mean the same.
    pub fn ignores_sign(&self) -> bool {
        self.mel.is_none() && self.layout != Layout::Together
    }

    /// Brings frames into the range that the network works best in. A waveform's peaks are
    /// softened, so that small waves count beside large ones; a spectrum's shape is given more
    /// weight than its loudness.
    pub fn compress(&self, frames: &mut [f32]) {
        let Some(mel) = self.mel else {
            return frames.iter_mut().for_each(|x| *x *= 1.5 / (1.0 + x.abs()).sqrt());
        };
        for frame in frames.chunks_mut(mel.bands) {
            let floor = frame.iter().fold(QUIETEST, |a, &b| if b > a { b } else { a }) - 50.0;
            frame.iter_mut().for_each(|x| *x = x.max(floor.max(QUIETEST)));
            let mean = ndarray::aview1(frame).sum() / mel.bands as f32;
            frame.iter_mut().for_each(|x| *x = (*x - mean) * 0.1 + (mean + 30.0) * 0.025);
        }
    }

    /// Starts on a recording with this rate and number of channels.
    pub fn open(&self, rate: f64, channels: usize) -> Result<Frames> {
        let is_sound = self.mel.is_some();
        let separates = self.layout == Layout::Separated && channels > 1;
        let views = views::fixed(channels, self.ignores_sign());
        let keeps_channels = !separates || channels <= 8;
        let lane = |source| -> Result<Lane> {
            let mel = self.mel.map(|mel| mel.stream()).transpose()?;
            Ok(Lane {
                source,
                mel,
                level: Level::new(self.mel.map(|mel| mel.bands)),
                ready: Vec::new(),
            })
        };
        let fixed =
            views.into_iter().filter(|view| keeps_channels && !(separates && view.1.is_some()));
        let components = 0..if separates { Separation::components(channels) } else { 0 };
        let sources =
            fixed.map(|(a, b)| Source::Channels(a, b)).chain(components.map(Source::Component));
        let band = if is_sound { Band::default() } else { Band::above(DRIFT * self.rate) };
        Ok(Frames {
            resampler: Some(Resampler::new(rate, self.rate, channels)?),
            filter: Filter::new(band, self.rate, channels)?,
            separation: separates.then(|| Separation::new(channels, is_sound)),
            lanes: sources.map(lane).collect::<Result<_>>()?,
            together: self.layout == Layout::Together,
        })
    }
}

#[derive(Clone, Copy)]
enum Source {
    /// A channel, less another if there is one.
    Channels(usize, Option<usize>),
    Component(usize),
}

struct Lane {
    source: Source,
    mel: Option<MelStream>,
    level: Level,
    /// Frames that wait for the other lanes.
    ready: Vec<f32>,
}

/// The path's state within one recording.
pub(super) struct Frames {
    resampler: Option<Resampler>,
    filter: Filter,
    separation: Option<Separation>,
    lanes: Vec<Lane>,
    together: bool,
}

impl Frames {
    /// The number of views.
    pub fn views(&self) -> usize {
        if self.together { 1 } else { self.lanes.len() }
    }

    /// Takes (samples, channels), or `None` at the end, and returns each view's next frames.
    pub fn push(&mut self, chunk: Option<ArrayView2<f64>>) -> Vec<Vec<f32>> {
        let is_last = chunk.is_none();
        let resampled = match chunk {
            Some(chunk) => self.resampler.as_mut().map(|resampler| resampler.process(chunk)),
            None => self.resampler.take().map(Resampler::finish),
        };
        let mut samples = resampled.expect("nothing follows the end");
        self.filter.process(samples.view_mut());
        samples.mapv_inplace(|value| if value.is_finite() { value } else { 0.0 });
        let components = self.separation.as_mut().map(|each| each.push(samples.view(), is_last));
        let components = components.unwrap_or_default();
        parallel::map(&mut self.lanes, |lane| lane.push(&samples, &components, is_last));

        let ready = self.lanes.iter().map(|lane| lane.ready.len()).min().unwrap_or(0);
        let views: Vec<Vec<f32>> =
            self.lanes.iter_mut().map(|lane| lane.ready.drain(..ready).collect()).collect();
        if self.together {
            vec![(0..ready).flat_map(|frame| views.iter().map(move |view| view[frame])).collect()]
        } else {
            views
        }
    }
}

impl Lane {
    fn push(&mut self, channels: &Array2<f64>, components: &Array2<f64>, is_last: bool) {
        let narrow = |column: ArrayView1<f64>| column.iter().map(|&x| x as f32).collect();
        let mut values: Vec<f32> = match self.source {
            Source::Channels(a, None) => narrow(channels.column(a)),
            Source::Channels(a, Some(b)) => {
                channels.axis_iter(Axis(0)).map(|row| (row[a] - row[b]) as f32).collect()
            }
            Source::Component(component) => narrow(components.column(component)),
        };
        if let Some(mel) = &mut self.mel {
            values = mel.push(&values).into_raw_vec_and_offset().0;
        }
        self.ready.extend(self.level.push(values, is_last));
    }
}
