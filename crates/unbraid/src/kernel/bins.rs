//! Complex arithmetic on sixteen neighbouring frequencies at once.

use std::array::from_fn;
use std::ops::{Add, Mul, Sub};

use fearless_simd::{f32x16, prelude::*};

use super::aligned::LINE;
use super::simd::vectorized;

/// A real value at each of [`LINE`] frequencies.
pub type Reals = [f32; LINE];

/// A complex value at each of [`LINE`] frequencies.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[repr(align(64))]
pub struct Bins {
    pub re: Reals,
    pub im: Reals,
}

impl Bins {
    pub fn real(re: Reals) -> Self {
        Self { re, im: [0.0; LINE] }
    }

    pub fn conj(self) -> Self {
        Self { re: self.re, im: from_fn(|n| -self.im[n]) }
    }

    pub fn power(self) -> Reals {
        from_fn(|n| self.re[n] * self.re[n] + self.im[n] * self.im[n])
    }
}

impl Add for Bins {
    type Output = Self;

    #[inline]
    fn add(self, b: Self) -> Self {
        Self { re: from_fn(|n| self.re[n] + b.re[n]), im: from_fn(|n| self.im[n] + b.im[n]) }
    }
}

impl Sub for Bins {
    type Output = Self;

    #[inline]
    fn sub(self, b: Self) -> Self {
        Self { re: from_fn(|n| self.re[n] - b.re[n]), im: from_fn(|n| self.im[n] - b.im[n]) }
    }
}

impl Mul for Bins {
    type Output = Self;

    #[inline]
    fn mul(self, b: Self) -> Self {
        Self {
            re: from_fn(|n| self.re[n] * b.re[n] - self.im[n] * b.im[n]),
            im: from_fn(|n| self.re[n] * b.im[n] + self.im[n] * b.re[n]),
        }
    }
}

impl Mul<Reals> for Bins {
    type Output = Self;

    #[inline]
    fn mul(self, b: Reals) -> Self {
        Self { re: from_fn(|n| self.re[n] * b[n]), im: from_fn(|n| self.im[n] * b[n]) }
    }
}

impl std::iter::Sum for Bins {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::default(), Add::add)
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, bins: &Bins) -> (f32x16<S>, f32x16<S>) {
    (f32x16::load_array(simd, bins.re), f32x16::load_array(simd, bins.im))
}

#[inline(always)]
fn total<S: Simd>(values: f32x16<S>) -> f32 {
    let (low, high) = values.split();
    let (low, high) = (low + high).split();
    let four = low + high;
    (four[0] + four[2]) + (four[1] + four[3])
}

/// `out = Σ factorᵢ · inputᵢ`, frame by frame.
pub fn combine(out: &mut [Bins], factors: &[Bins], inputs: &[impl AsRef<[Bins]>]) {
    vectorized!(simd => for (n, (factor, input)) in factors.iter().zip(inputs).enumerate() {
        let (a, b) = load(simd, factor);
        for (out, x) in out.iter_mut().zip(input.as_ref()) {
            let (c, d) = load(simd, x);
            let (re, im) = load(simd, if n == 0 { &const { Bins { re: [0.0; LINE], im: [0.0; LINE] } } } else { out });
            out.re = a.mul_add(c, (-b).mul_add(d, re)).to_array();
            out.im = a.mul_add(d, b.mul_add(c, im)).to_array();
        }
    });
}

/// The mean over frames of `weight · a · b*`; no weights means ones.
pub fn correlate(a: &[Bins], b: &[Bins], weights: Option<&[Reals]>) -> Bins {
    vectorized!(simd => {
        let (mut re, mut im) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
        for (frame, (a, b)) in a.iter().zip(b).enumerate() {
            let ((a, b), (c, d)) = (load(simd, a), load(simd, b));
            let weight = f32x16::load_array(simd, weights.map_or([1.0; LINE], |w| w[frame]));
            re = a.mul_add(c, b * d).mul_add(weight, re);
            im = b.mul_add(c, -(a * d)).mul_add(weight, im);
        }
        let share = 1.0 / a.len() as f32;
        Bins { re: (re * share).to_array(), im: (im * share).to_array() }
    })
}

/// The mean over frequencies of `scale · |value|²`, for each frame.
pub fn levels(values: &[Bins], scale: Reals, out: &mut [f32]) {
    vectorized!(simd => {
        let scale = f32x16::load_array(simd, scale) * (1.0 / LINE as f32);
        for (value, out) in values.iter().zip(out) {
            let (re, im) = load(simd, value);
            *out = total(re.mul_add(re, im * im) * scale);
        }
    });
}

/// `1 / (scale · |value|² + floor)`, with a floor for each frame.
pub fn precisions(values: &[Bins], scale: Reals, floors: &[f32], out: &mut [Reals]) {
    vectorized!(simd => {
        let (scale, one) = (f32x16::load_array(simd, scale), f32x16::splat(simd, 1.0));
        for ((value, &floor), out) in values.iter().zip(floors).zip(out) {
            let (re, im) = load(simd, value);
            *out = (one / re.mul_add(re, im * im).mul_add(scale, floor)).to_array();
        }
    });
}

/// Takes from each signal the Wiener estimate of what leaked into it, if `leak` of the others'
/// power did, and deals that out again by power. The signals' sum stays the same.
pub fn reassign(signals: &mut [&mut [Bins]], leak: f32) {
    const TINY: f32 = 1e-20;
    vectorized!(simd => for at in 0..signals[0].len() {
        let zero = f32x16::splat(simd, 0.0);
        let (mut all, mut loose_re, mut loose_im) = (zero + TINY, zero, zero);
        for signal in &*signals {
            let (re, im) = load(simd, &signal[at]);
            all = re.mul_add(re, im.mul_add(im, all));
        }
        for signal in &*signals {
            let (re, im) = load(simd, &signal[at]);
            let own = re.mul_add(re, im * im);
            let foreign = (all - own) * leak;
            let lost = foreign / (own + foreign + TINY);
            (loose_re, loose_im) = (lost.mul_add(re, loose_re), lost.mul_add(im, loose_im));
        }
        let (loose_re, loose_im) = (loose_re / all, loose_im / all);
        for signal in &mut *signals {
            let (re, im) = load(simd, &signal[at]);
            let own = re.mul_add(re, im * im);
            let kept = own / ((all - own).mul_add(leak, own) + TINY);
            signal[at].re = kept.mul_add(re, own * loose_re).to_array();
            signal[at].im = kept.mul_add(im, own * loose_im).to_array();
        }
    });
}

#[cfg(test)]
mod tests {
    use realfft::num_complex::Complex64;

    use super::*;
    use crate::kernel::simd::at_every_level;

    fn signal(seed: usize) -> Vec<Bins> {
        let part = |k: usize| from_fn(|n| ((seed * 999 + k * LINE + n).pow(2) as f64).sin() as f32);
        (0..9).map(|frame| Bins { re: part(2 * frame), im: part(2 * frame + 1) }).collect()
    }

    fn at(bins: &Bins, lane: usize) -> Complex64 {
        Complex64::new(bins.re[lane].into(), bins.im[lane].into())
    }

    #[test]
    fn kernels_match_complex_f64() {
        let (a, b, factors) = (signal(1), signal(2), signal(3));
        at_every_level(|level| {
            let close = |x: Complex64, y: Complex64| assert!((x - y).norm() < 1e-5, "{level}");
            let (mut sum, mut weights, mut means) = (signal(4), [[0.0; LINE]; 9], [0.0; 9]);
            combine(&mut sum, &factors[..2], &[&a, &b]);
            precisions(&a, [2.0; LINE], &[0.5; 9], &mut weights);
            levels(&a, [2.0; LINE], &mut means);
            let product = correlate(&a, &b, Some(&weights));
            let (mut first, mut second) = (a.clone(), b.clone());
            reassign(&mut [&mut first, &mut second], 0.25);
            for lane in 0..LINE {
                let mut expected = Complex64::default();
                for t in 0..9 {
                    let (x, y) = (at(&a[t], lane), at(&b[t], lane));
                    let (p, q) = (x.norm_sqr(), y.norm_sqr());
                    close(at(&sum[t], lane), at(&factors[0], lane) * x + at(&factors[1], lane) * y);
                    expected += x * y.conj() / (2.0 * p + 0.5) / 9.0;
                    let (kept_x, kept_y) = (x * p / (p + q / 4.0), y * q / (q + p / 4.0));
                    close(at(&first[t], lane), kept_x + (x + y - kept_x - kept_y) * p / (p + q));
                    close(at(&(first[t] + second[t]), lane), x + y);
                }
                close(at(&product, lane), expected);
            }
            let mean = (0..LINE).map(|lane| at(&a[3], lane).norm_sqr() / 8.0).sum::<f64>();
            close(f64::from(means[3]).into(), mean.into());
        });
    }
}
