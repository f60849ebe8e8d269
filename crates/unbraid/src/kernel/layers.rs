//! What a network does between its matrix products. Rows are whole cache lines long.

use fearless_simd::{f32x16, prelude::*};
use serde::{Deserialize, Serialize};

use super::aligned::LINE;
use super::math::exp;
use super::simd::vectorized;

/// What a hidden unit does to its weighted sum.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Activation {
    /// max(x, 0).
    Relu,
    /// 1 / (1 + e⁻ˣ).
    Sigmoid,
}

/// How the frames of an example become one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pooling {
    /// Each unit's largest value.
    Max,
    /// Each unit's mean.
    Mean,
}

/// The vector that starts at `at`.
#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32], at: usize) -> S::f32s {
    S::f32s::from_slice(simd, &values[at..at + S::f32s::LEN])
}

/// Writes a vector from `at` on.
#[inline(always)]
pub fn store<S: Simd>(vector: S::f32s, values: &mut [f32], at: usize) {
    vector.store_slice(&mut values[at..at + S::f32s::LEN]);
}

/// Adds `bias` to each row, then applies the activation.
pub fn activate(rows: &mut [f32], bias: &[f32], activation: Option<Activation>) {
    #[inline(always)]
    fn run<S: Simd>(simd: S, rows: &mut [f32], bias: &[f32], activation: Option<Activation>) {
        let (lanes, one) = (S::f32s::LEN, S::f32s::splat(simd, 1.0));
        for row in rows.chunks_exact_mut(bias.len()) {
            for (values, bias) in row.chunks_exact_mut(lanes).zip(bias.chunks_exact(lanes)) {
                let sum = load(simd, values, 0) + load(simd, bias, 0);
                let value = match activation {
                    None => sum,
                    Some(Activation::Relu) => sum.max(0.0),
                    Some(Activation::Sigmoid) => one / (exp::<S>(-sum.max(-40.0)) + 1.0),
                };
                value.store_slice(values);
            }
        }
    }
    vectorized!(simd => run(simd, rows, bias, activation));
}

/// Carries `slopes` back through the activation that gave `outputs`, and adds their rows to `bias`.
pub fn deactivate(
    slopes: &mut [f32],
    outputs: &[f32],
    activation: Option<Activation>,
    bias: &mut [f32],
) {
    #[inline(always)]
    fn run<S: Simd>(
        simd: S,
        slopes: &mut [f32],
        outputs: &[f32],
        activation: Option<Activation>,
        bias: &mut [f32],
    ) {
        let (step, zero) = (bias.len(), S::f32s::splat(simd, 0.0));
        for at in (0..step).step_by(S::f32s::LEN) {
            let mut sum = load(simd, bias, at);
            for (slopes, outputs) in slopes.chunks_exact_mut(step).zip(outputs.chunks_exact(step)) {
                let (slope, output) = (load(simd, slopes, at), load(simd, outputs, at));
                let slope = match activation {
                    None => slope,
                    Some(Activation::Relu) => output.simd_gt(zero).select(slope, zero),
                    Some(Activation::Sigmoid) => slope * output * (-output + 1.0),
                };
                store::<S>(slope, slopes, at);
                sum += slope;
            }
            store::<S>(sum, bias, at);
        }
    }
    vectorized!(simd => run(simd, slopes, outputs, activation, bias));
}

/// Pools the rows of `frames` into the one row `out`.
pub fn pool(pooling: Pooling, frames: &[f32], out: &mut [f32]) {
    #[inline(always)]
    fn run<S: Simd>(simd: S, pooling: Pooling, frames: &[f32], out: &mut [f32]) {
        let share = out.len() as f32 / frames.len() as f32;
        for at in (0..out.len()).step_by(S::f32s::LEN) {
            let (mut largest, mut sum) = (load(simd, frames, at), S::f32s::splat(simd, 0.0));
            for frame in frames.chunks_exact(out.len()) {
                let value = load(simd, frame, at);
                (largest, sum) = (largest.max(value), sum + value);
            }
            store::<S>(if pooling == Pooling::Max { largest } else { sum * share }, out, at);
        }
    }
    vectorized!(simd => run(simd, pooling, frames, out));
}

/// Spreads the `slope` at the `pooled` row over the slopes, `out`, at its `frames`.
pub fn unpool(pooling: Pooling, frames: &[f32], pooled: &[f32], slope: &[f32], out: &mut [f32]) {
    #[inline(always)]
    fn run<S: Simd>(simd: S, pooling: Pooling, inputs: [&[f32]; 3], out: &mut [f32]) {
        let [frames, pooled, slope] = inputs;
        let (step, zero) = (pooled.len(), S::f32s::splat(simd, 0.0));
        let share = step as f32 / frames.len() as f32;
        for at in (0..step).step_by(S::f32s::LEN) {
            let (largest, mut left) = (load(simd, pooled, at), load(simd, slope, at));
            for (frame, out) in frames.chunks_exact(step).zip(out.chunks_exact_mut(step)) {
                if pooling == Pooling::Mean {
                    store::<S>(left * share, out, at);
                } else {
                    // Of equal frames, only the first is credited.
                    let won = load(simd, frame, at).simd_eq(largest);
                    store::<S>(won.select(left, zero), out, at);
                    left = won.select(zero, left);
                }
            }
        }
    }
    vectorized!(simd => run(simd, pooling, [frames, pooled, slope], out));
}

/// Writes the softmax of each row of `logits` plus `offsets` to `out`. Shares too small to matter
/// become zero, which keeps slow subnormal numbers out of the gradients.
pub fn softmax(logits: &[f32], offsets: &[f32], out: &mut [f32]) {
    #[inline(always)]
    fn run<S: Simd>(simd: S, logits: &[f32], offsets: &[f32], out: &mut [f32]) {
        let (step, zero) = (offsets.len(), S::f32s::splat(simd, 0.0));
        for (row, out) in logits.chunks_exact(step).zip(out.chunks_exact_mut(step)) {
            let (mut largest, mut sum) = (S::f32s::splat(simd, f32::MIN), zero);
            for at in (0..step).step_by(S::f32s::LEN) {
                largest = largest.max(load(simd, row, at) + load(simd, offsets, at));
            }
            let largest = largest.reduce_max();
            for at in (0..step).step_by(S::f32s::LEN) {
                let gap = load(simd, row, at) + load(simd, offsets, at) - largest;
                let share = gap.simd_lt(-25.0).select(zero, exp::<S>(gap));
                store::<S>(share, out, at);
                sum += share;
            }
            let scale = sum.reduce_sum().recip();
            for at in (0..step).step_by(S::f32s::LEN) {
                store::<S>(load(simd, out, at) * scale, out, at);
            }
        }
    }
    vectorized!(simd => run(simd, logits, offsets, out));
}

/// Writes the transpose of `matrix`, whose sides are whole lines, to `out`.
pub fn transpose(matrix: &[f32], columns: usize, out: &mut [f32]) {
    #[inline(always)]
    fn run<S: Simd>(simd: S, matrix: &[f32], columns: usize, out: &mut [f32]) {
        let rows = matrix.len() / columns;
        for row in (0..rows).step_by(LINE) {
            for column in (0..columns).step_by(LINE) {
                let mut lines = [f32x16::splat(simd, 0.0); LINE];
                for (k, line) in lines.iter_mut().enumerate() {
                    let at = (row + k) * columns + column;
                    *line = f32x16::from_slice(simd, &matrix[at..at + LINE]);
                }
                for (k, line) in transposed(lines).iter().enumerate() {
                    line.store_slice(&mut out[(column + k) * rows + row..][..LINE]);
                }
            }
        }
    }
    vectorized!(simd => run(simd, matrix, columns, out));
}

/// Four perfect shuffles transpose a square of sixteen.
#[inline(always)]
fn transposed<S: Simd>(lines: [f32x16<S>; LINE]) -> [f32x16<S>; LINE] {
    #[inline(always)]
    fn shuffled<S: Simd>(lines: [f32x16<S>; LINE]) -> [f32x16<S>; LINE] {
        let mut out = lines;
        for k in 0..LINE / 2 {
            (out[2 * k], out[2 * k + 1]) = lines[k].interleave(lines[k + LINE / 2]);
        }
        out
    }
    shuffled(shuffled(shuffled(shuffled(lines))))
}
