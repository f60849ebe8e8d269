//! Sums of gradients, and the optimisers' updates. Lengths are whole cache lines.

use fearless_simd::prelude::*;

use super::simd::{load, store, vectorized};

/// A gradient, and its weight in a sum.
pub type Term<'a> = (f32, &'a [f32]);

#[inline(always)]
fn sum_at<S: Simd>(simd: S, terms: &[Term], at: usize) -> S::f32s {
    let mut sum = S::f32s::splat(simd, 0.0);
    for &(weight, values) in terms {
        sum = load(simd, values, at).mul_add(weight, sum);
    }
    sum
}

/// Adds the weighted sum of `terms` to `values`.
pub fn add(values: &mut [f32], terms: &[Term]) {
    #[inline(always)]
    fn run<S: Simd>(simd: S, values: &mut [f32], terms: &[Term]) {
        for at in (0..values.len()).step_by(S::f32s::LEN) {
            store::<S>(load(simd, values, at) + sum_at(simd, terms, at), values, at);
        }
    }
    vectorized!(simd => run(simd, values, terms));
}

/// The dot product, summed in f64 so that nearly opposite gradients can still be told apart.
pub fn dot(a: &[f32], b: &[f32]) -> f64 {
    vectorized!(_ => {
        let mut sums = [0.0_f64; 16];
        for (a, b) in a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0) {
            for lane in 0..16 {
                sums[lane] += f64::from(a[lane]) * f64::from(b[lane]);
            }
        }
        sums.iter().sum()
    })
}

/// One step of AdamW (Loshchilov and Hutter), with a running average of the weights.
#[derive(Debug, Clone, Copy)]
pub struct Adam {
    pub rate: f32,
    /// Weight decay, for each unit of `rate`.
    pub decay: f32,
    /// The number of this step, from 1.
    pub step: usize,
    /// The new weights' share of the average.
    pub blend: f32,
}

impl Adam {
    const MOMENTUM: f32 = 0.9;
    const MEMORY: f32 = 0.99;

    /// Updates `[weights, mean gradient, mean squared gradient, average weights]` by the sum of `terms`.
    pub fn update(self, state: [&mut [f32]; 4], terms: &[Term]) {
        vectorized!(simd => self.run(simd, state, terms));
    }

    #[inline(always)]
    fn run<S: Simd>(self, simd: S, state: [&mut [f32]; 4], terms: &[Term]) {
        let [weights, means, squares, averages] = state;
        let warmed = |memory: f32| 1.0 - memory.powi(self.step.min(10_000) as i32);
        let rate = self.rate * warmed(Self::MEMORY).sqrt() / warmed(Self::MOMENTUM);
        let (kept, zero) = (1.0 - self.rate * self.decay, S::f32s::splat(simd, 0.0));
        for at in (0..weights.len()).step_by(S::f32s::LEN) {
            let slope = sum_at(simd, terms, at);
            let mean = (load(simd, means, at) - slope).mul_add(Self::MOMENTUM, slope);
            // The moments of a silent unit would otherwise decay into slow subnormal numbers.
            let mean = mean.abs().simd_lt(1e-20).select(zero, mean);
            let squared = slope.mul_add(slope, 1e-16);
            let square = (load(simd, squares, at) - squared).mul_add(Self::MEMORY, squared);
            let weight = load(simd, weights, at) * kept - mean * rate / square.sqrt();
            let average = load(simd, averages, at);
            store::<S>(mean, means, at);
            store::<S>(square, squares, at);
            store::<S>(weight, weights, at);
            store::<S>((weight - average).mul_add(self.blend, average), averages, at);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::simd::at_every_level;

    #[test]
    fn adam_matches_the_published_rule_in_f64() {
        let slope = |step: usize, k: usize| ((step * 31 + k * 7) as f32).sin();
        at_every_level(|level| {
            let mut state = [[0.5_f32; 32], [0.0; 32], [0.0; 32], [0.5; 32]];
            let mut exact = [[0.5_f64, 0.0, 0.0, 0.5]; 32];
            for step in 1..=20 {
                let slopes: Vec<f32> = (0..32).map(|k| slope(step, k)).collect();
                let adam = Adam { rate: 0.01, decay: 0.1, step, blend: 0.25 };
                let parts = state.each_mut().map(|part| &mut part[..]);
                adam.update(parts, &[(0.25, &slopes), (0.75, &slopes)]);
                for ([weight, mean, square, average], &slope) in exact.iter_mut().zip(&slopes) {
                    *mean = 0.9 * *mean + 0.1 * f64::from(slope);
                    *square = 0.99 * *square + 0.01 * f64::from(slope).powi(2);
                    let spread = (*square / (1.0 - 0.99_f64.powi(step as i32))).sqrt();
                    *weight -=
                        0.01 * (*mean / (1.0 - 0.9_f64.powi(step as i32)) / spread + 0.1 * *weight);
                    *average += 0.25 * (*weight - *average);
                }
            }
            for (k, exact) in exact.iter().enumerate() {
                let gap = |part: usize| (f64::from(state[part][k]) - exact[part]).abs();
                assert!((0..4).all(|part| gap(part) < 1e-5), "{level}");
            }
        });
    }

    #[test]
    fn sums_and_dot_products_are_exact_on_small_integers() {
        let ramp: Vec<f32> = (0..48).map(|k| k as f32).collect();
        at_every_level(|level| {
            let mut sum = vec![1.0; 48];
            add(&mut sum, &[(2.0, &ramp), (-3.0, &ramp)]);
            let expected: f64 = (0..48).map(|k| f64::from(k * (1 - k))).sum();
            assert_eq!(dot(&sum, &ramp), expected, "{level}");
        });
    }
}
