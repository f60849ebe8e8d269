//! Keeps a wandering baseline out of what a stream learns from. As in a batch fit, the unmixing
//! still applies to the frames as given.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use crate::kernel::linalg::{values, values_mut};
use crate::separate::prepare::{LOWEST_RATE, Prepared, rounding_noise};

/// The rates at which drift is looked for: faster data is sound.
const RATES: std::ops::Range<f64> = LOWEST_RATE..8_000.0;
/// The seconds in which it is looked for.
const OPENING: f64 = 24.0;
/// Frames a second that are learned from. With more, a hop would be shorter than a blink, and every
/// blink a change of the mixture. The number is odd so that no hum keeps step with it.
const ENOUGH: f64 = 161.803;

/// The frames of a stream that drifts, or may, thinned and waiting to be learned from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Drift {
    frames: Array2<f64>,
    /// The share of the frames that is kept, and how much of the next one is due.
    share: f64,
    due: f64,
    stage: Stage,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stage {
    /// It is not yet known whether the frames, thinned to this rate, drift.
    Opening(f64),
    Found(Baseline),
}

/// What to learn from, given a hop.
pub enum Lesson {
    /// The hop itself, as no drift has been found yet.
    Raw,
    /// The same, and there is none.
    NoDrift,
    /// Drift has just been found: start again from these frames, which are without it.
    Restart(Array2<f64>),
    /// These frames without drift; none until there is a whole hop of them.
    Steady(Option<Array2<f64>>),
}

impl Drift {
    /// Drift that a batch fit has found.
    pub fn known(cutoff: f64, mean: ArrayView1<f64>) -> Self {
        let (frames, stage) =
            (Array2::zeros((0, mean.len())), Stage::Found(Baseline::new(cutoff, mean)));
        Self { frames, share: 1.0, due: 0.0, stage }
    }

    /// What follows from a stream's rate, given what was known without it.
    pub fn at_rate(known: Option<Self>, channels: usize, rate: f64) -> Option<Self> {
        if !RATES.contains(&rate) {
            return known;
        }
        let share = (ENOUGH / rate).min(1.0);
        let stage = match known.map(|known| known.stage) {
            Some(found @ Stage::Found(_)) => found,
            _ => Stage::Opening(rate * share),
        };
        Some(Self { frames: Array2::zeros((0, channels)), share, due: 0.0, stage })
    }

    /// Takes in a hop of complete frames. A whole hop has `length` of them.
    pub fn take(&mut self, hop: ArrayView2<f64>, length: usize) -> Lesson {
        for frame in hop.outer_iter() {
            self.due += self.share;
            if self.due >= 1.0 {
                self.due -= 1.0;
                self.frames.push_row(frame).expect("the widths are equal");
            }
        }
        match &mut self.stage {
            Stage::Opening(rate) if (self.frames.nrows() as f64) < OPENING * *rate => Lesson::Raw,
            Stage::Opening(rate) => {
                let mut frames = split_off_front(&mut self.frames, usize::MAX);
                let Some(mut baseline) = Baseline::of(frames.view(), *rate, self.share) else {
                    return Lesson::NoDrift;
                };
                baseline.remove(&mut frames, self.share);
                self.stage = Stage::Found(baseline);
                Lesson::Restart(frames)
            }
            Stage::Found(baseline) => Lesson::Steady((self.frames.nrows() >= length).then(|| {
                let mut frames = split_off_front(&mut self.frames, length);
                baseline.remove(&mut frames, self.share);
                frames
            })),
        }
    }

    pub fn is_sound(&self, channels: usize) -> bool {
        let fits = |all: &Array1<f64>| all.len() == channels && all.iter().all(|x| x.is_finite());
        let stage = match &self.stage {
            Stage::Opening(rate) => (1.0..2.0 * ENOUGH).contains(rate),
            Stage::Found(Baseline { cutoff, origin, offsets }) => {
                (0.0..0.5).contains(cutoff) && offsets.iter().flatten().chain([origin]).all(fits)
            }
        };
        stage
            && (ENOUGH / RATES.end..=1.0).contains(&self.share)
            && (0.0..1.0).contains(&self.due)
            && self.frames.ncols() == channels
    }
}

fn split_off_front(frames: &mut Array2<f64>, most: usize) -> Array2<f64> {
    let (front, rest) = frames.view().split_at(Axis(0), most.min(frames.nrows()));
    let [front, rest] = [front, rest].map(|part| part.as_standard_layout().into_owned());
    *frames = rest;
    front
}

/// What two first-order high-passes take from each channel. One would leave a ramp as an offset.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Baseline {
    /// In cycles for each frame of the stream.
    cutoff: f64,
    /// Where the channels are put, and how far from there each high-pass finds them.
    origin: Array1<f64>,
    offsets: Option<[Array1<f64>; 2]>,
}

impl Baseline {
    fn new(cutoff: f64, origin: ArrayView1<f64>) -> Self {
        Self { cutoff, origin: origin.iter().copied().collect(), offsets: None }
    }

    /// The baseline of frames that are this `share` of a stream's, if a batch fit would remove it.
    fn of(frames: ArrayView2<f64>, rate: f64, share: f64) -> Option<Self> {
        let cutoff =
            Prepared::new(frames, Some(rate), &|| rounding_noise(frames)).ok()?.high_pass?;
        // Measured from a frame, the mean of a flat channel is exact.
        let mean = (&frames - &frames.row(0)).mean_axis(Axis(0))? + frames.row(0);
        Some(Self::new(cutoff * share, mean.view()))
    }

    /// Moves such frames from their baseline to the origin.
    fn remove(&mut self, frames: &mut Array2<f64>, share: f64) {
        let pull = 1.0 - (-std::f64::consts::TAU * self.cutoff / share).exp();
        let origin = values(&self.origin);
        let start = || [&frames.row(0) - &self.origin, Array1::zeros(origin.len())];
        for offset in self.offsets.get_or_insert_with(start).each_mut().map(values_mut) {
            for frame in values_mut(frames).chunks_exact_mut(origin.len()) {
                for ((value, offset), origin) in frame.iter_mut().zip(&mut *offset).zip(origin) {
                    *value -= *offset;
                    *offset += pull * (*value - origin);
                }
            }
        }
    }
}
