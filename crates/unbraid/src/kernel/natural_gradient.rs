//! The per-sample natural-gradient step with φ(y) = y³ and a kurtosis-adaptive rate.

#![allow(clippy::needless_range_loop, reason = "plain counted loops unroll into registers")]

use std::f64::consts::{LN_2, LOG2_E};

use fearless_simd::{f64x8, prelude::*};

use super::Sample;
use super::simd::vectorized;

/// Channels in one vector. Rows are padded with zeros to whole vectors.
pub const LANES: usize = 8;
pub type Lanes = [f64; LANES];

/// The constants of the rule: η = `rate` · exp(−`damping` · Σk² / 48), k moving by `smoothing`.
#[derive(Debug, Clone, Copy)]
pub struct Constants {
    pub rate: f64,
    pub damping: f64,
    pub smoothing: f64,
}

impl Constants {
    pub fn rate_at(self, squared_kurtosis: f64) -> f64 {
        self.rate * (-self.damping / 48.0 * squared_kurtosis).exp()
    }
}

/// η in every lane, to 1e-12. Each sample waits for the rate of the one before, so this stays in
/// vector registers throughout, which a call to `exp` would not.
#[inline(always)]
fn rate<S: Simd>(simd: S, constants: Constants, kurtosis: &[Lanes]) -> f64x8<S> {
    // Adding 1.5·2⁵² rounds to a whole number, and leaves that number in the low bits.
    const ROUND: f64 = 6_755_399_441_055_744.0;
    let mut sum = f64x8::splat(simd, 0.0);
    for at in 0..kurtosis.len() {
        let k = f64x8::load_array(simd, kurtosis[at]);
        sum = k.mul_add(k, sum);
    }
    sum += sum.rotate_elements_left::<4>();
    sum += sum.rotate_elements_left::<2>();
    sum += sum.rotate_elements_left::<1>();
    // η = η₀ · 2ⁿ · eˣ, with n whole and x small.
    let factor = -constants.damping / 48.0;
    let sum = sum.min(-600.0 / factor.min(-1e-300));
    let shifted = sum.mul_add(factor * LOG2_E, ROUND);
    let x = (shifted - ROUND).mul_add(-LN_2, sum * factor);
    let scale = f64x8::from_bits((shifted.to_bits() + 1_023) << 52) * constants.rate;
    let (x2, x4) = (x * x, x * x * (x * x));
    let low = x2.mul_add(x.mul_add(1.0 / 6.0, 0.5), x + 1.0);
    let middle =
        x2.mul_add(x.mul_add(1.0 / 5_040.0, 1.0 / 720.0), x.mul_add(1.0 / 120.0, 1.0 / 24.0));
    let high = x2.mul_add(1.0 / 3_628_800.0, x.mul_add(1.0 / 362_880.0, 1.0 / 40_320.0));
    (x4 * x4).mul_add(high, x4.mul_add(middle, low)) * scale
}

/// Frames of `channels` values, and as much room for their outputs.
pub struct Frames<'a, T> {
    pub inputs: &'a [T],
    pub outputs: &'a mut [T],
    pub channels: usize,
}

/// Takes one step for each frame, and writes its output `y = W x`. A frame with a missing value is
/// passed over, and its output is missing.
/// `columns` holds the columns of W; it and `kurtosis` are padded to whole vectors.
pub fn learn<T: Sample>(
    constants: Constants,
    columns: &mut [Lanes],
    kurtosis: &mut [Lanes],
    frames: Frames<T>,
) {
    vectorized!(simd => match <&mut [Lanes; LANES]>::try_from(&mut *columns) {
        // The same code on local arrays of known size, which live in registers.
        Ok(columns) => {
            let (mut local, mut k, scratch) = (*columns, [kurtosis[0]], &mut [[0.0; LANES]; 3]);
            match frames.channels {
                LANES => run(simd, constants, &mut local, &mut k, Frames { channels: LANES, ..frames }, scratch),
                _ => run(simd, constants, &mut local, &mut k, frames, scratch),
            }
            (*columns, kurtosis[0]) = (local, k[0]);
        }
        Err(_) => {
            let scratch = &mut vec![[0.0; LANES]; 3 * kurtosis.len()];
            run(simd, constants, columns, kurtosis, frames, scratch);
        }
    });
}

#[inline(always)]
fn run<S: Simd, T: Sample>(
    simd: S,
    constants: Constants,
    columns: &mut [Lanes],
    kurtosis: &mut [Lanes],
    frames: Frames<T>,
    scratch: &mut [Lanes],
) {
    let width = kurtosis.len();
    let (x, scratch) = scratch.split_at_mut(width);
    let (y, pull) = scratch.split_at_mut(width);
    let Frames { inputs, outputs, channels } = frames;
    for frame in 0..inputs.len() / channels {
        let (input, output) =
            (&inputs[frame * channels..][..channels], &mut outputs[frame * channels..][..channels]);
        let mut complete = true;
        for at in 0..width {
            let mut values = [0.0; LANES];
            for lane in 0..LANES {
                values[lane] = input.get(at * LANES + lane).map_or(0.0, |&value| value.into());
            }

            complete &= f64x8::load_array(simd, values).is_finite().all_true();
            x[at] = values;
        }
        if !complete {
            output.fill(T::nan());
            continue;
        }
        let rate = rate(simd, constants, kurtosis);
        combine(simd, columns, x, y);

        for at in 0..width {
            let (y, k) = (f64x8::load_array(simd, y[at]), f64x8::load_array(simd, kurtosis[at]));
            let square = y * y;
            kurtosis[at] =
                square.mul_sub(square - 3.0, k).mul_add(constants.smoothing, k).to_array();
            pull[at] = (square * -y * rate).to_array();
        }
        update(simd, columns, rate + 1.0, y, pull);
        for channel in 0..channels {
            output[channel] = T::from_f64(y[channel / LANES][channel % LANES]);
        }
    }
}

/// `out = Σ weights[k] · vectors[k]`, in four chains to shorten the wait.
#[inline(always)]
fn combine<S: Simd>(simd: S, vectors: &[Lanes], weights: &[Lanes], out: &mut [Lanes]) {
    let width = out.len();
    for at in 0..width {
        let mut sums = [f64x8::splat(simd, 0.0); 4];
        for group in 0..width {
            for lane in 0..LANES {
                let vector = f64x8::load_array(simd, vectors[(group * LANES + lane) * width + at]);
                sums[lane % 4] = vector.mul_add(weights[group][lane], sums[lane % 4]);
            }
        }
        out[at] = ((sums[0] + sums[1]) + (sums[2] + sums[3])).to_array();
    }
}

/// `W ← keep · W + pull (yᵀ W)`, a vector's worth of columns at a time.
#[inline(always)]
fn update<S: Simd>(simd: S, columns: &mut [Lanes], keep: f64x8<S>, y: &[Lanes], pull: &[Lanes]) {
    let width = y.len();
    for group in 0..width {
        let columns = &mut columns[group * LANES * width..][..LANES * width];
        let mut back = [f64x8::splat(simd, 0.0); LANES];
        for at in 0..width {
            for lane in 0..LANES {
                back[lane] = f64x8::load_array(simd, columns[lane * width + at])
                    .mul_add(f64x8::load_array(simd, y[at]), back[lane]);
            }
        }
        // Folding the eight in pairs leaves the sum of each in one lane of the first.
        for pairs in [4, 2, 1] {
            for pair in 0..pairs {
                let (even, odd) = back[2 * pair].deinterleave(back[2 * pair + 1]);
                back[pair] = even + odd;
            }
        }
        for at in 0..width {
            for lane in 0..LANES {
                let kept = f64x8::load_array(simd, columns[lane * width + at]) * keep;
                columns[lane * width + at] =
                    f64x8::load_array(simd, pull[at]).mul_add(back[0][lane], kept).to_array();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::simd::at_every_level;

    #[test]
    fn steps_match_plain_f64() {
        let constants = Constants { rate: 0.01, damping: 8.0, smoothing: 0.1 };
        at_every_level(|level| {
            for side in [8, 16] {
                let wavy = |len: usize| {
                    (0..len).map(|n| (n as f64 * 1.7).sin() * 0.3).collect::<Vec<f64>>()
                };
                let (mut columns, mut kurtosis, inputs) =
                    (wavy(side * side), vec![0.0; side], wavy(20 * side));
                let (mut w, mut k) = (columns.clone(), kurtosis.clone());
                for x in inputs.chunks(side) {
                    let rate = 0.01 * (-k.iter().map(|k| k * k).sum::<f64>() / 6.0).exp();
                    let y: Vec<f64> = (0..side)
                        .map(|i| (0..side).map(|j| w[j * side + i] * x[j]).sum())
                        .collect();
                    for column in w.chunks_mut(side) {
                        let back: f64 = column.iter().zip(&y).map(|(w, y)| w * y).sum();
                        column
                            .iter_mut()
                            .zip(&y)
                            .for_each(|(w, y)| *w += rate * (*w - y.powi(3) * back));
                    }
                    k.iter_mut()
                        .zip(&y)
                        .for_each(|(k, y)| *k += 0.1 * (y.powi(4) - 3.0 * y * y - *k));
                }
                let frames =
                    Frames { inputs: &inputs, outputs: &mut inputs.clone(), channels: side };
                learn(constants, columns.as_chunks_mut().0, kurtosis.as_chunks_mut().0, frames);
                assert!(
                    columns.iter().zip(&w).all(|(found, exact)| (found - exact).abs() < 1e-12),
                    "{level} {side}"
                );
            }
        });
    }
}
