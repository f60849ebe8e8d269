//! Built-in test signals.

use std::f64::consts::TAU;

use ndarray::{Array2, ArrayRef2, Axis};
use rand::RngExt;

use super::metrics;
use crate::random::seeded;

/// Samples per second of the signals of Sun et al.
pub const RATE: f64 = 12_000.0;

/// The eight sources of Sun et al., in their order.
pub const NAMES: [&str; 8] = [
    "binary code",
    "1000 Hz sine",
    "2FSK",
    "280 Hz square",
    "48 Hz cosine",
    "AM",
    "uniform noise",
    "BPSK",
];

/// Known sources, and what sensors would see of them.
#[derive(Debug, Clone)]
pub struct Mixture {
    /// (samples, sources)
    pub sources: Array2<f64>,
    /// (channels, sources)
    pub mixing: Array2<f64>,
    /// (samples, channels)
    pub channels: Array2<f64>,
}

impl Mixture {
    /// Mixes `sources` by a square matrix with entries uniform in [−1, 1].
    pub fn of(sources: Array2<f64>, seed: u64) -> Self {
        let mut random = seeded(seed, 1);
        let mixing = Array2::from_shape_simple_fn((sources.ncols(), sources.ncols()), || {
            random.random_range(-1.0..1.0)
        });
        Self { channels: sources.dot(&mixing.t()), sources, mixing }
    }

    /// The experiment of Sun et al. The paper gives no symbol length for 2FSK or BPSK; they are
    /// 60 and 40 samples here.
    pub fn of_the_paper(samples: usize, seed: u64) -> Self {
        let mut random = seeded(seed, 0);
        let mut symbols = [0.0; 3];
        let mut frame = |sample: usize| {
            for (symbol, length) in symbols.iter_mut().zip([10, 60, 40]) {
                if sample.is_multiple_of(length) {
                    *symbol = if random.random() { 1.0 } else { -1.0 };
                }
            }
            let phase = |hertz: f64| TAU * (hertz * sample as f64 % RATE) / RATE;
            [
                symbols[0],
                phase(1_000.0).sin(),
                phase(600.0 + 200.0 * symbols[1]).sin(),
                if phase(280.0) < TAU / 2.0 { 1.0 } else { -1.0 },
                phase(48.0).cos(),
                phase(900.0).sin() * phase(40.0).cos(),
                random.random_range(-1.0..1.0),
                symbols[2] * phase(600.0).sin(),
            ]
        };
        Self::of((0..samples).map(&mut frame).collect::<Vec<_>>().into(), seed)
    }

    /// The cross-talk error of an unmixing matrix, with sources and outputs at unit variance.
    pub fn cross_talk(&self, unmixing: &ArrayRef2<f64>) -> f64 {
        metrics::cross_talk(&metrics::standardized(
            unmixing,
            &self.mixing,
            &self.sources.std_axis(Axis(0), 0.0),
        ))
    }
}
