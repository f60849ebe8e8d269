//! The rule of Sun, Zheng, Wu and Zhao (2005), exactly as published.

use ndarray::{Array1, Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::ensure;
use crate::kernel::Sample;
use crate::kernel::natural_gradient::{Constants, Frames, LANES, learn};

/// α, μ₀ and the diagonal of W(0).
const DAMPING: f64 = 8.0;
const SMOOTHING: f64 = 0.001;
const START: f64 = 0.1;
/// Below this share of η₀, W would need tens of millions of samples to move.
const FROZEN: f64 = 1e-6;
/// Samples between checks for failure.
const STRETCH: usize = 256;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Paper {
    /// Wᵀ
    transposed: Array2<f64>,
    kurtosis: Array1<f64>,
    /// η₀
    learning_rate: f64,
    adapts: bool,
}

impl Paper {
    pub fn new(channels: usize, adapts: bool, learning_rate: Option<f64>) -> Result<Self> {
        let learning_rate = learning_rate.unwrap_or(if adapts { 0.01 } else { 0.001 });
        ensure!(
            learning_rate > 0.0 && learning_rate < 1.0,
            Parameter,
            "the learning rate must lie between 0 and 1, not at {learning_rate}"
        );
        Ok(Self {
            transposed: Array2::eye(channels) * START,
            kurtosis: Array1::zeros(channels),
            learning_rate,
            adapts,
        })
    }

    fn constants(&self) -> Constants {
        Constants {
            rate: self.learning_rate,
            damping: if self.adapts { DAMPING } else { 0.0 },
            smoothing: SMOOTHING,
        }
    }

    /// A failure leaves the state as it was before the chunk.
    pub fn process<T: Sample>(&mut self, chunk: ArrayView2<T>) -> Result<Array2<T>> {
        let (channels, constants) = (self.channels(), self.constants());
        let side = channels.next_multiple_of(LANES);
        let (mut columns, mut kurtosis) = (vec![0.0; side * side], vec![0.0; side]);
        self.transposed.indexed_iter().for_each(|((j, i), &weight)| columns[j * side + i] = weight);
        kurtosis[..channels].copy_from_slice(self.kurtosis());
        let mut sources = vec![T::zero(); chunk.len()];
        for (stretch, outputs) in
            chunk.axis_chunks_iter(Axis(0), STRETCH).zip(sources.chunks_mut(STRETCH * channels))
        {
            let stretch = stretch.as_standard_layout();
            let frames = Frames {
                inputs: stretch.as_slice().expect("the layout is standard"),
                outputs,
                channels,
            };
            learn(constants, columns.as_chunks_mut().0, kurtosis.as_chunks_mut().0, frames);
            let squares = kurtosis.iter().map(|k| k * k).sum::<f64>();
            let remedy = "it suits only light-tailed sources of about unit scale and no offset; use the method online (the rule auto), or auto for a whole recording";
            ensure!(
                columns.iter().all(|weight| weight.is_finite()) && squares.is_finite(),
                Diverged,
                "the published rule diverged: {remedy}"
            );
            ensure!(
                constants.rate_at(squares) > FROZEN * constants.rate,
                Diverged,
                "the published rule froze, its learning rate having fallen to nothing: {remedy}"
            );
        }
        self.transposed =
            Array2::from_shape_fn((channels, channels), |(j, i)| columns[j * side + i]);
        self.kurtosis = Array1::from(kurtosis[..channels].to_vec());
        Ok(Array2::from_shape_vec(chunk.dim(), sources).expect("the length fits the shape"))
    }

    pub fn channels(&self) -> usize {
        self.kurtosis.len()
    }

    pub fn adapts(&self) -> bool {
        self.adapts
    }

    pub fn matrix(&self) -> Array2<f64> {
        self.transposed.t().as_standard_layout().into_owned()
    }

    pub fn kurtosis(&self) -> &[f64] {
        self.kurtosis.as_slice().unwrap_or_default()
    }

    pub fn rate(&self) -> f64 {
        self.constants().rate_at(self.kurtosis.dot(&self.kurtosis))
    }

    pub fn is_sound(&self) -> bool {
        self.transposed.dim() == (self.channels(), self.channels())
    }
}
