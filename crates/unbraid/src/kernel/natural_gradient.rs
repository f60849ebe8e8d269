//! The per-sample natural-gradient step with φ(y) = y³ and a kurtosis-adaptive rate.

use fearless_simd::{f64x8, prelude::*};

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
    #[inline(always)]
    pub fn rate_at(self, squared_kurtosis: f64) -> f64 {
        self.rate * decay(self.damping / 48.0 * squared_kurtosis)
    }
}

/// e⁻ˣ for x ≥ 0, to 1e-14. Calling `exp` would push W out of the registers at every sample.
#[inline(always)]
fn decay(x: f64) -> f64 {
    // Adding 1.5·2⁵² rounds to a whole number, and leaves that number in the low bits.
    const ROUND: f64 = 6_755_399_441_055_744.0;
    let x = if x > 700.0 { 700.0 } else { x };
    let shifted = ROUND - x * std::f64::consts::LOG2_E;
    let r = (ROUND - shifted) * std::f64::consts::LN_2 - x;
    let (r2, pair) = (r * r, |power: f64, next: f64| power.recip() + r * next.recip());
    let r4 = r2 * r2;
    let low = pair(1.0, 1.0) + r2 * pair(2.0, 6.0);
    let middle = pair(24.0, 120.0) + r2 * pair(720.0, 5_040.0);
    let high = pair(40_320.0, 362_880.0) + r2 * pair(3_628_800.0, 39_916_800.0);
    (low + r4 * middle + r4 * r4 * high)
        * f64::from_bits(shifted.to_bits().wrapping_add(1_023) << 52)
}

/// Takes one step for each of the `frames`, and replaces the frame by its output `y = W x`.
/// A frame with a missing value is passed over, and is missing in every lane.
/// `columns` holds the columns of W, and everything is padded to the length of `kurtosis`.
pub fn learn(
    constants: Constants,
    columns: &mut [Lanes],
    kurtosis: &mut [Lanes],
    frames: &mut [Lanes],
) {
    let side = kurtosis.len() * LANES;
    // W is kept by rows too, so that neither W x nor yᵀ W needs a sum across lanes.
    let mut rows = columns.to_vec();
    for (at, value) in rows.as_flattened_mut().iter_mut().enumerate() {
        *value = columns.as_flattened()[at % side * side + at / side];
    }
    vectorized!(simd => match (<&mut [Lanes; LANES]>::try_from(&mut *columns), <[Lanes; LANES]>::try_from(&*rows)) {
        // The same code on local arrays of known size, which live in registers.
        (Ok(columns), Ok(mut rows)) => {
            let (mut local, mut k) = (*columns, [kurtosis[0]]);
            run(simd, constants, [&mut local, &mut rows], &mut k, frames, &mut [[0.0; LANES]; 3]);
            (*columns, kurtosis[0]) = (local, k[0]);
        }
        _ => run(simd, constants, [columns, &mut rows], kurtosis, frames, &mut vec![[0.0; LANES]; 3 * side / LANES]),
    });
}

#[inline(always)]
fn run<S: Simd>(
    simd: S,
    constants: Constants,
    [columns, rows]: [&mut [Lanes]; 2],
    kurtosis: &mut [Lanes],
    frames: &mut [Lanes],
    scratch: &mut [Lanes],
) {
    let width = kurtosis.len();
    let (y, scratch) = scratch.split_at_mut(width);
    let (back, pull) = scratch.split_at_mut(width);
    for frame in frames.chunks_exact_mut(width) {
        if !frame.iter().all(|&part| f64x8::load_array(simd, part).is_finite().all_true()) {
            frame.fill([f64::NAN; LANES]);
            continue;
        }
        let mut squares = f64x8::splat(simd, 0.0);
        for &k in &*kurtosis {
            let k = f64x8::load_array(simd, k);
            squares = k.mul_add(k, squares);
        }
        let rate = if constants.damping == 0.0 {
            constants.rate
        } else {
            constants.rate_at(squares.reduce_sum())
        };
        combine(simd, columns, frame, y);
        combine(simd, rows, y, back);
        for at in 0..width {
            let (output, k) =
                (f64x8::load_array(simd, y[at]), f64x8::load_array(simd, kurtosis[at]));
            let square = output * output;
            kurtosis[at] =
                square.mul_sub(square - 3.0, k).mul_add(constants.smoothing, k).to_array();
            pull[at] = (square * (output * -rate)).to_array();
            frame[at] = y[at];
        }
        // W ← (1 + η) W − η φ(y) (yᵀ W)
        update(simd, columns, 1.0 + rate, back, pull);
        update(simd, rows, 1.0 + rate, pull, back);
    }
}

/// `out = Σ weights[k] · vectors[k]`, in two chains to halve the wait.
#[inline(always)]
fn combine<S: Simd>(simd: S, vectors: &[Lanes], weights: &[Lanes], out: &mut [Lanes]) {
    let width = out.len();
    for at in 0..width {
        let mut sums = [f64x8::splat(simd, 0.0); 2];
        for (group, weights) in vectors.chunks_exact(width * LANES).zip(weights) {
            for lane in 0..LANES {
                sums[lane % 2] = f64x8::load_array(simd, group[lane * width + at])
                    .mul_add(weights[lane], sums[lane % 2]);
            }
        }
        out[at] = (sums[0] + sums[1]).to_array();
    }
}

/// `vectors[k] = keep · vectors[k] + weights[k] · direction`
#[inline(always)]
fn update<S: Simd>(
    simd: S,
    vectors: &mut [Lanes],
    keep: f64,
    weights: &[Lanes],
    direction: &[Lanes],
) {
    for (vector, &weight) in vectors.chunks_exact_mut(direction.len()).zip(weights.as_flattened()) {
        for (part, &direction) in vector.iter_mut().zip(direction) {
            *part = f64x8::load_array(simd, direction)
                .mul_add(weight, f64x8::load_array(simd, *part) * keep)
                .to_array();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::simd::at_every_level;

    #[test]
    fn decay_matches_exp() {
        for x in (0..3_000).map(|n| f64::from(n) * 0.0137) {
            assert!((decay(x) / (-x).exp() - 1.0).abs() < 2e-14, "{x}");
        }
        assert!(decay(f64::INFINITY) < 1e-300 && decay(f64::NAN).is_nan());
    }

    #[test]

    fn steps_match_plain_f64() {
        let constants = Constants { rate: 0.01, damping: 8.0, smoothing: 0.1 };
        at_every_level(|level| {
            for side in [8, 16] {
                let wavy = |len: usize| {
                    (0..len).map(|n| (n as f64 * 1.7).sin() * 0.3).collect::<Vec<f64>>()
                };
                let (mut columns, mut kurtosis, mut frames) =
                    (wavy(side * side), vec![0.0; side], wavy(20 * side));
                let (mut w, mut k) = (columns.clone(), kurtosis.clone());
                for x in frames.chunks(side) {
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
                learn(
                    constants,
                    columns.as_chunks_mut().0,
                    kurtosis.as_chunks_mut().0,
                    frames.as_chunks_mut().0,
                );
                assert!(
                    columns.iter().zip(&w).all(|(found, exact)| (found - exact).abs() < 1e-12),
                    "{level} {side}"
                );
            }
        });
    }
}
