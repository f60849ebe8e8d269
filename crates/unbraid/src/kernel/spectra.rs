//! The steps around a Fourier transform in short-time analysis.

use realfft::num_complex::Complex32;

use super::math::ln;
use super::simd::{apply, vectorized};
use fearless_simd::prelude::*;

/// Whether a sample is small enough for a frame's power to stay finite.
#[inline(always)]
pub fn is_usable(sample: f32) -> bool {
    sample.abs() < 1e13
}

/// Replaces `x[n]` by `x[n+1] − emphasis·x[n]`, and tells whether every sample was usable.
pub fn emphasise(samples: &mut [f32], emphasis: f32) -> bool {
    vectorized!(_ => {
        let usable = samples.iter().fold(true, |usable, &sample| usable & is_usable(sample));
        for n in 1..samples.len() {
            samples[n - 1] = samples[n] - emphasis * samples[n - 1];
        }
        usable
    })
}

/// Writes the product of `samples` and `window` to `out`, and zeros after it.
pub fn taper(samples: &[f32], window: &[f32], out: &mut [f32]) {
    let (front, back) = out.split_at_mut(window.len());
    back.fill(0.0);
    vectorized!(_ => {
        for ((out, sample), weight) in front.iter_mut().zip(samples).zip(window) {
            *out = sample * weight;
        }
    });
}

/// Writes the squared magnitudes of `spectrum` to `out`.
pub fn power(spectrum: &[Complex32], out: &mut [f32]) {
    vectorized!(_ => {
        for (out, bin) in out.iter_mut().zip(spectrum) {
            *out = bin.re * bin.re + bin.im * bin.im;
        }
    });
}

/// Replaces each power by its level in decibels, no lower than that of `floor`.
pub fn decibels(powers: &mut [f32], floor: f32) {
    #[inline(always)]
    fn run<S: Simd>(simd: S, powers: &mut [f32], floor: f32) {
        let scale = 10.0 / std::f32::consts::LN_10;
        apply(
            simd,
            powers,
            #[inline(always)]
            |power| ln::<S>(power.max(floor)) * scale,
        );
    }
    vectorized!(simd => run(simd, powers, floor));
}

/// Writes Σ x[n]·x[n + lag] for each lag to `out`.
pub fn autocorrelation(frame: &[f64], out: &mut [f64]) {
    vectorized!(_ => {
        for (lag, out) in out.iter_mut().enumerate() {
            let (early, late) = (&frame[..frame.len() - lag], &frame[lag..]);
            let ((early, early_rest), (late, late_rest)) = (early.as_chunks::<16>(), late.as_chunks::<16>());
            let mut sums = [0.0; 16];
            for (a, b) in early.iter().zip(late) {
                for lane in 0..16 {
                    sums[lane] += a[lane] * b[lane];
                }
            }
            let rest: f64 = early_rest.iter().zip(late_rest).map(|(a, b)| a * b).sum();
            *out = sums.iter().sum::<f64>() + rest;
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::simd::at_every_level;

    #[test]
    fn each_step_matches_f64() {
        let exact: Vec<f64> = (0..53).map(|n| f64::from(n * n).sin()).collect();
        let samples: Vec<f32> = exact.iter().map(|&x| x as f32).collect();
        at_every_level(|level| {
            let (mut emphasised, mut tapered, mut levels) = (samples.clone(), [9.0; 60], [0.0; 60]);
            assert!(emphasise(&mut emphasised, 0.5) && !emphasise(&mut [0.0, f32::NAN], 0.5));
            taper(&emphasised, &samples[..52], &mut tapered);
            power(&tapered.map(|x| Complex32::new(x, 2.0 * x)), &mut levels);
            decibels(&mut levels, 1e-3);
            for (n, &found) in levels.iter().enumerate() {
                let value = if n < 52 { (exact[n + 1] - 0.5 * exact[n]) * exact[n] } else { 0.0 };
                let expected = 10.0 * (5.0 * value * value).max(1e-3).log10();
                assert!((f64::from(found) - expected).abs() < 1e-3, "{level} at {n}");
            }
            let mut lags = [0.0; 7];
            autocorrelation(&exact, &mut lags);
            for (lag, found) in lags.iter().enumerate() {
                let expected: f64 = (lag..53).map(|n| exact[n] * exact[n - lag]).sum();
                assert!((found - expected).abs() < 1e-12, "{level} at lag {lag}");
            }
        });
    }
}
