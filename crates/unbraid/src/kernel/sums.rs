//! Sums over stretches of a signal. Lengths are whole cache lines.

use fearless_simd::prelude::*;

use super::simd::vectorized;

/// For each window of `values`, the sums of their first `N` powers.
pub fn windowed<const N: usize>(values: &[f32], window: usize, out: &mut [[f32; N]]) {
    #[inline(always)]
    fn run<S: Simd, const N: usize>(simd: S, values: &[f32], window: usize, out: &mut [[f32; N]]) {
        for (window, out) in values.chunks(window).zip(out) {
            let mut sums = [S::f32s::splat(simd, 0.0); N];
            for vector in window.chunks_exact(S::f32s::LEN) {
                let value = S::f32s::from_slice(simd, vector);
                let mut power = value;
                for sum in &mut sums {
                    *sum += power;
                    power *= value;
                }
            }
            for (total, sum) in out.iter_mut().zip(sums) {
                *total = sum.reduce_sum();
            }
        }
    }
    vectorized!(simd => run(simd, values, window, out));
}

/// The sums of the first `N` powers of `values`.
pub fn powers<const N: usize>(values: &[f32]) -> [f64; N] {
    let mut sums = [[0.0; N]];
    windowed(values, values.len().max(1), &mut sums);
    sums[0].map(f64::from)
}

/// Replaces each value by `function` of it, in a loop compiled for the machine's vectors.
pub fn update(values: &mut [f32], function: impl Fn(f32) -> f32) {
    vectorized!(_ => for value in values {
        *value = function(*value);
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::simd::at_every_level;

    #[test]
    fn sums_match_f64() {
        let line: Vec<f32> = (0..80).map(|n| n as f32 * 0.07).collect();
        at_every_level(|level| {
            let (mut values, mut found) = (line.clone(), [[0.0; 4]; 3]);
            update(&mut values, |value| value + 1.0);
            windowed(&values, 32, &mut found);
            for (window, sums) in line.chunks(32).zip(found) {
                for (power, sum) in (1..).zip(sums) {
                    let exact: f64 =
                        window.iter().map(|&value| (f64::from(value) + 1.0).powi(power)).sum();
                    assert!((f64::from(sum) / exact - 1.0).abs() < 1e-5, "{level} power {power}");
                }
            }
        });
    }
}
