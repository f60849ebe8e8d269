//! Inner products in f64.

use fearless_simd::{f64x8, prelude::*};

/// The lengths that [`dots`] takes are multiples of this.
pub const STRIDE: usize = 16;

/// The inner products of `taps` with the start of each of some signals, which share its loads.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "plain counted loops unroll into registers")]
pub fn dots<S: Simd, const N: usize>(simd: S, taps: &[f64], signals: [&[f64]; N]) -> [f64; N] {
    let (taps, mut sums) = (taps.as_chunks::<STRIDE>().0, [[f64x8::splat(simd, 0.0); 2]; N]);
    let mut runs: [&[[f64; STRIDE]]; N] = [&[]; N];
    for n in 0..N {
        runs[n] = &signals[n].as_chunks().0[..taps.len()];
    }
    for at in 0..taps.len() {
        for half in 0..2 {
            let weights = f64x8::from_slice(simd, &taps[at][8 * half..][..8]);
            for n in 0..N {
                let values = f64x8::from_slice(simd, &runs[n][at][8 * half..][..8]);
                sums[n][half] = weights.mul_add(values, sums[n][half]);
            }
        }
    }
    let mut totals = [0.0; N];
    for n in 0..N {
        totals[n] = (sums[n][0] + sums[n][1]).reduce_sum();
    }
    totals
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::simd::{at_every_level, vectorized};

    #[test]
    fn products_match_a_plain_sum() {
        let values: Vec<f64> = (0..99).map(|n| f64::from(n * n).sin()).collect();
        let expected = |lag: usize| (0..48).map(|n| values[n] * values[n + lag]).sum::<f64>();
        at_every_level(|level| {
            let found =
                vectorized!(simd => dots(simd, &values[..48], [&values[7..], &values[30..]]));
            assert!(
                (found[0] - expected(7)).abs().max((found[1] - expected(30)).abs()) < 1e-13,
                "{level}"
            );
        });
    }
}
