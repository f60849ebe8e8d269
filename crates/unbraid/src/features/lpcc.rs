//! Cepstra of an all-pole model of each frame.

use std::f64::consts::TAU;

use ndarray::{Array2, ArrayView1};
use serde::{Deserialize, Serialize};

use super::frames::Framing;
use crate::error::ensure;
use crate::kernel::spectra;
use crate::{Result, Sample};

const HIGHEST_ORDER: usize = 256;

/// LPC cepstra c₁ … cₚ of Hamming frames, by the autocorrelation method. A silent frame gives zeros.
///
/// ```
/// use unbraid::features::Lpcc;
///
/// let tone = ndarray::Array1::from_shape_fn(8_000, |n| (n as f64 * 0.4).sin());
/// assert_eq!(Lpcc::new(8_000.0).apply(tone.view())?.dim(), (98, 12));
/// # Ok::<(), unbraid::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Lpcc {
    /// Where the frames lie.
    pub framing: Framing,
    /// The order of the predictor, and the number of cepstra.
    pub order: usize,
}

impl Lpcc {
    /// Order 12, from frames of 25 ms every 10 ms with a pre-emphasis of 0.97.
    pub fn new(rate: f64) -> Self {
        Self { framing: Framing::new(rate, 0.97), order: 12 }
    }

    /// Fails unless the settings can be used.
    pub fn check(&self) -> Result<()> {
        self.framing.check()?;
        let (order, highest) = (self.order, HIGHEST_ORDER.min(self.framing.length - 1));
        ensure!(
            (1..=highest).contains(&order),
            Parameter,
            "with these frames the order can be 1 to {highest}, not {order}"
        );
        Ok(())
    }

    /// The cepstra of a whole signal, as (frames, order).
    pub fn apply<T: Sample>(&self, signal: ArrayView1<T>) -> Result<Array2<f32>> {
        self.check()?;
        self.framing.check_length(signal.len())?;
        let Framing { length, hop, .. } = self.framing;
        let hamming = |n: usize| 0.54 - 0.46 * (TAU * n as f64 / (length - 1) as f64).cos();
        let window: Vec<f64> = (0..length).map(hamming).collect();
        let scratch = || [length, self.order + 1, self.order + 1].map(|len| vec![0.0; len]);
        self.framing.map(signal, self.order, scratch, |[frame, lags, predictor], samples, out| {
            for (index, out) in out.chunks_mut(self.order).enumerate() {
                for ((value, &sample), weight) in
                    frame.iter_mut().zip(&samples[index * hop..]).zip(&window)
                {
                    *value = f64::from(sample) * weight;
                }
                spectra::autocorrelation(frame, lags);
                levinson(lags, predictor);
                let cepstra = &mut *lags;
                for n in 1..=self.order {
                    let earlier: f64 =
                        (1..n).map(|k| k as f64 * cepstra[k] * predictor[n - k]).sum();
                    cepstra[n] = predictor[n] + earlier / n as f64;
                    out[n - 1] = cepstra[n] as f32;
                }
            }
        })
    }

    /// The paper's normalisation: each coefficient is scaled to span 0 to 1 over the frames.
    pub fn normalise_range(cepstra: &mut Array2<f32>) {
        for mut column in cepstra.columns_mut() {
            let (low, high) =
                column.fold((f32::MAX, f32::MIN), |(low, high), &c| (low.min(c), high.max(c)));
            column.mapv_inplace(|c| if high > low { (c - low) / (high - low) } else { 0.0 });
        }
    }
}

/// Solves for the `a[1..]` that best predict `x[n]` as Σ a[k]·x[n−k], by Levinson and Durbin's recursion.
fn levinson(lags: &[f64], a: &mut [f64]) {
    a.fill(0.0);
    let mut error = lags[0];
    for order in 1..lags.len() {
        // Nothing is left to predict in silence, or once a lower order has explained the frame.
        if error <= 1e-14 * lags[0] {
            return;
        }
        let explained: f64 = (1..order).map(|k| a[k] * lags[order - k]).sum();
        let reflection = (lags[order] - explained) / error;
        for k in 1..=order / 2 {
            (a[k], a[order - k]) =
                (a[k] - reflection * a[order - k], a[order - k] - reflection * a[k]);
        }
        a[order] = reflection;
        error *= 1.0 - reflection * reflection;
    }
}
