//! Score functions ψ = −(ln p)′ of the sources' densities, and the histograms they are learned from.

use std::ops::AddAssign;

use fearless_simd::{f32x16, i32x16, prelude::*};
use serde::{Deserialize, Serialize};

use super::aligned::LINE;
use super::math::tanh;
use super::simd::vectorized;

/// The score function of one source.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Score {
    /// tanh y, for heavy tails.
    Heavy,
    /// y − tanh y, for light tails.
    Light,
    /// Piecewise linear: `offset + slope · y + Σ bend · max(y, knot)` over the (knot, bend) pairs.
    Spline { offset: f32, slope: f32, bends: Vec<(f32, f32)> },
}

impl Score {
    /// Writes ψ(y) to `scores` and, if wanted, ψ′(y) to `slopes`. Lengths are whole cache lines.
    pub fn evaluate(&self, y: &[f32], scores: &mut [f32], slopes: Option<&mut [f32]>) {
        assert!(y.len().is_multiple_of(LINE));
        vectorized!(simd => match slopes {
            Some(slopes) => self.run::<_, true>(simd, y, scores, slopes),
            None => self.run::<_, false>(simd, y, scores, &mut []),
        });
    }

    #[inline(always)]
    fn run<S: Simd, const SLOPES: bool>(
        &self,
        simd: S,
        y: &[f32],
        scores: &mut [f32],
        slopes: &mut [f32],
    ) {
        // Four vectors at once hide the latency of each one's chain of operations.
        let wide = 4 * S::f32s::LEN;
        let whole = y.len() / wide * wide;
        for at in (0..whole).step_by(wide) {
            self.vectors::<S, 4, SLOPES>(simd, at, y, scores, slopes);
        }
        for at in (whole..y.len()).step_by(S::f32s::LEN) {
            self.vectors::<S, 1, SLOPES>(simd, at, y, scores, slopes);
        }
    }

    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "plain counted loops unroll into registers")]
    fn vectors<S: Simd, const N: usize, const SLOPES: bool>(
        &self,
        simd: S,
        at: usize,
        y: &[f32],
        scores: &mut [f32],
        slopes: &mut [f32],
    ) {
        let lanes = S::f32s::LEN;
        let zero = S::f32s::splat(simd, 0.0);
        let (mut input, mut value, mut rise) = ([zero; N], [zero; N], [zero; N]);
        let y = &y[at..at + N * lanes];
        for v in 0..N {
            input[v] = S::f32s::from_slice(simd, &y[v * lanes..][..lanes]);
        }
        match self {
            Self::Heavy | Self::Light => {
                let light = matches!(self, Self::Light);
                for v in 0..N {
                    let bent = tanh::<S>(input[v]);
                    (value[v], rise[v]) = if light {
                        (input[v] - bent, bent * bent)
                    } else {
                        (bent, (-bent).mul_add(bent, 1.0))
                    };
                }
            }
            Self::Spline { offset, slope, bends } => {
                for v in 0..N {
                    (value[v], rise[v]) = (input[v].mul_add(*slope, *offset), zero + *slope);
                }
                for &(knot, bend) in bends {
                    for v in 0..N {
                        value[v] = input[v].max(knot).mul_add(bend, value[v]);
                        if SLOPES {
                            rise[v] = input[v].simd_gt(knot).select(rise[v] + bend, rise[v]);
                        }
                    }
                }
            }
        }
        for v in 0..N {
            value[v].store_slice(&mut scores[at..at + N * lanes][v * lanes..][..lanes]);
            if SLOPES {
                rise[v].store_slice(&mut slopes[at..at + N * lanes][v * lanes..][..lanes]);
            }
        }
    }
}

/// Bins of a histogram. They are even in y / (1 + |y|), so they cover the whole line: 0.002 wide
/// at zero, 0.008 at one standard deviation and 0.24 at ten.
pub const BINS: usize = 1024;

/// The value at a position along the bins: `k` is the lower edge of bin `k`, `k + 0.5` its middle.
pub fn bin_value(position: f64) -> f64 {
    let squashed = (2.0 * position / BINS as f64 - 1.0).clamp(-0.9995, 0.9995);
    squashed / (1.0 - squashed.abs())
}

/// Adds `weight` to the bin of each of the first `valid` values of each signal. Signals lie `step`
/// apart in `y`, and are readable to the end of their last line.
pub fn count<C: AddAssign + Copy>(
    histograms: &mut [[C; BINS]],
    y: &[f32],
    step: usize,
    valid: usize,
    weight: C,
) {
    const HALF: f32 = (BINS / 2) as f32;
    // A count waits for the last one in its bin, so a few signals take turns.
    const TOGETHER: usize = 8;
    vectorized!(simd => for (group, histograms) in histograms.chunks_mut(TOGETHER).enumerate() {
        let mut bins = [[0; LINE]; TOGETHER];
        for at in (0..valid).step_by(LINE) {
            for (signal, bins) in bins.iter_mut().enumerate().take(histograms.len()) {
                let value = f32x16::from_slice(simd, &y[(group * TOGETHER + signal) * step + at..][..LINE]);
                let position = (value / (value.abs() + 1.0)).mul_add(HALF, HALF).min(BINS as f32 - 1.0);
                *bins = position.to_int::<i32x16<_>>().to_array();
            }
            for (histogram, bins) in histograms.iter_mut().zip(&bins) {
                let mut tally = |&bin: &i32| histogram[bin as usize % BINS] += weight;
                match valid - at {
                    LINE.. => bins.iter().for_each(&mut tally),
                    rest => bins[..rest].iter().for_each(&mut tally),
                }
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::simd::at_every_level;

    fn line() -> Vec<f32> {
        (0..208).map(|n| (n as f32 - 100.3) * 0.07).collect()
    }

    #[test]
    fn scores_and_slopes_match_f64() {
        let spline =
            Score::Spline { offset: 0.5, slope: 2.0, bends: vec![(-1.0, -1.5), (2.0, 3.0)] };
        type Exact = fn(f64) -> f64;
        let cases: [(Score, Exact); 3] = [
            (Score::Heavy, f64::tanh),
            (Score::Light, |y| y - y.tanh()),
            (spline, |y| 0.5 + 2.0 * y - 1.5 * y.max(-1.0) + 3.0 * y.max(2.0)),
        ];
        at_every_level(|level| {
            for (score, exact) in &cases {
                let (y, mut values, mut alone, mut slopes) = (line(), line(), line(), line());
                score.evaluate(&y, &mut values, Some(&mut slopes));
                score.evaluate(&y, &mut alone, None);
                assert_eq!(values, alone);
                for ((&y, &value), &slope) in y.iter().zip(&values).zip(&slopes) {
                    let y = f64::from(y);
                    assert!((f64::from(value) - exact(y)).abs() < 5e-6, "{level} {score:?} at {y}");
                    assert!(
                        (f64::from(slope) - (exact(y + 1e-6) - exact(y - 1e-6)) / 2e-6).abs()
                            < 5e-6
                    );
                }
            }
        });
    }

    #[test]
    fn values_fall_between_the_edges_of_their_bin() {
        at_every_level(|level| {
            for value in line() {
                let mut histograms = [[0; BINS]; 11];
                count(&mut histograms, &[value; 11 * LINE], LINE, 3, 1);
                let bin = histograms[10].iter().position(|&count| count == 3).unwrap() as f64;
                assert!(
                    (bin_value(bin)..bin_value(bin + 1.0)).contains(&f64::from(value)),
                    "{level} {value}"
                );
            }
        });
    }
}
