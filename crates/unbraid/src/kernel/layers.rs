//! What a network does between its matrix products. Rows are whole cache lines long.

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use super::math::exp;
use super::simd::{apply, load, store, vectorized};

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

/// Replaces each value by its sigmoid.
pub fn squash(values: &mut [f32]) {
    #[inline(always)]
    fn run<S: Simd>(simd: S, values: &mut [f32]) {
        let one = S::f32s::splat(simd, 1.0);
        apply(
            simd,
            values,
            #[inline(always)]
            |sum| one / (exp::<S>(-sum.max(-40.0)) + 1.0),
        );
    }
    vectorized!(simd => run(simd, values));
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
