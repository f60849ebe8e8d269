//! Inner products in f64.

use fearless_simd::{f64x8, prelude::*};

/// The lengths that [`dot`] takes are multiples of this.
pub const STRIDE: usize = 16;

/// The inner product of `taps` with the start of `values`.
#[inline(always)]
pub fn dot<S: Simd>(simd: S, taps: &[f64], values: &[f64]) -> f64 {
    let (mut even, mut odd) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
    for (a, b) in taps.chunks_exact(STRIDE).zip(values[..taps.len()].chunks_exact(STRIDE)) {
        even = f64x8::from_slice(simd, &a[..8]).mul_add(f64x8::from_slice(simd, &b[..8]), even);
        odd = f64x8::from_slice(simd, &a[8..]).mul_add(f64x8::from_slice(simd, &b[8..]), odd);
    }
    let (low, high) = (even + odd).split();
    let (low, high) = (low + high).split();
    let pair = low + high;
    pair[0] + pair[1]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::simd::{at_every_level, vectorized};

    #[test]
    fn products_match_a_plain_sum() {
        let values: Vec<f64> = (0..99).map(|n| f64::from(n * n).sin()).collect();
        let expected: f64 = (0..48).map(|n| values[n] * values[n + 7]).sum();
        at_every_level(|level| {
            let found = vectorized!(simd => dot(simd, &values[..48], &values[7..]));
            assert!((found - expected).abs() < 1e-13, "{level}");
        });
    }
}
