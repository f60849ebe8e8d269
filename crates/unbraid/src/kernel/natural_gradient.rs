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

/// The sum of the lanes, in every lane.
#[inline(always)]
fn total<S: Simd>(mut sum: f64x8<S>) -> f64x8<S> {
    sum += sum.slide_within_blocks::<1>(sum);
    sum += sum.rotate_elements_left::<4>();
    sum + sum.rotate_elements_left::<2>()
}

/// η in every lane, to 1e-12. Each sample waits for the rate of the one before, so this stays in
/// vector registers throughout, which a call to `exp` would not, and its chain is kept short.
#[inline(always)]
fn rate<S: Simd>(simd: S, constants: Constants, kurtosis: &[Lanes]) -> f64x8<S> {
    // Adding 1.5·2⁵² rounds to a whole number, and leaves that number in the low bits.
    const ROUND: f64 = 6_755_399_441_055_744.0;
    /// The series of 2ˣ.
    const C: [f64; 11] = {
        let (mut terms, mut n) = ([1.0; 11], 1);
        while n < terms.len() {
            (terms[n], n) = (terms[n - 1] * LN_2 / n as f64, n + 1);
        }
        terms
    };
    let mut sum = f64x8::splat(simd, -0.0);
    for at in 0..kurtosis.len() {
        let k = f64x8::load_array(simd, kurtosis[at]);
        sum = k.mul_add(k, sum);
    }
    // η = η₀ · 2ⁿ · 2ˣ, with n whole and x small.
    let (sum, factor) = (total(sum), -constants.damping / 48.0 * LOG2_E);
    let shifted = sum.mul_add(factor, ROUND);
    let x = sum.mul_sub(factor, shifted - ROUND);
    let power = f64x8::from_bits((shifted.max(ROUND - 900.0).to_bits() + 1_023) << 52);
    let (scale, x2, x4) = (power * constants.rate, x * x, x * x * (x * x));
    let low = x2.mul_add(x.mul_add(C[3], C[2]), x.mul_add(C[1], C[0]));
    let middle = x2.mul_add(x.mul_add(C[7], C[6]), x.mul_add(C[5], C[4]));
    let high = x2.mul_add(C[10], x.mul_add(C[9], C[8]));
    x4.mul_add(high, middle).mul_add(x4 * scale, low * scale)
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
            let moved = square.mul_add(constants.smoothing, -3.0 * constants.smoothing);
            kurtosis[at] = square.mul_add(moved, k * (1.0 - constants.smoothing)).to_array();
            pull[at] = (square * -y * rate).to_array();
        }
        update(simd, columns, rate, y, pull);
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
        let mut sums = [f64x8::splat(simd, -0.0); 4];
        for group in 0..width {
            for lane in 0..LANES {
                let vector = f64x8::load_array(simd, vectors[(group * LANES + lane) * width + at]);
                sums[lane % 4] = vector.mul_add(weights[group][lane], sums[lane % 4]);
            }
        }
        out[at] = ((sums[0] + sums[1]) + (sums[2] + sums[3])).to_array();
    }
}

/// `W += rate · W + pull (yᵀ W)`, a vector's worth of columns at a time.
#[inline(always)]
fn update<S: Simd>(simd: S, columns: &mut [Lanes], rate: f64x8<S>, y: &[Lanes], pull: &[Lanes]) {
    let width = y.len();
    for group in 0..width {
        let columns = &mut columns[group * LANES * width..][..LANES * width];
        let mut back = [f64x8::splat(simd, -0.0); LANES];
        for at in 0..width {
            for lane in 0..LANES {
                back[lane] = f64x8::load_array(simd, columns[lane * width + at])
                    .mul_add(f64x8::load_array(simd, y[at]), back[lane]);
            }
        }
        for lane in 0..LANES {
            back[lane] = total(back[lane]);
        }
        for at in 0..width {
            for lane in 0..LANES {
                let w = f64x8::load_array(simd, columns[lane * width + at]);
                columns[lane * width + at] = f64x8::load_array(simd, pull[at])
                    .mul_add(back[lane], w.mul_add(rate, w))
                    .to_array();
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
