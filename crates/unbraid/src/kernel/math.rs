//! Elementary functions on whole vectors.

use fearless_simd::prelude::*;

/// A polynomial in `x`, highest power first.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(x: S::f32s, coefficients: [f32; N]) -> S::f32s {
    let mut sum = S::f32s::splat(x.token(), coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

/// eˣ to a relative error of 3e-7, with `x` held to ±87.
#[inline(always)]
pub fn exp<S: Simd>(x: S::f32s) -> S::f32s {
    // Adding 1.5·2²³ rounds to a whole number, and leaves that number in the low bits.
    const ROUND: f32 = 12_582_912.0;
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
    let x = x.max(-87.0).min(87.0);
    let shifted = x.mul_add(std::f32::consts::LOG2_E, ROUND);
    let power = shifted - ROUND;
    let rest = power.mul_add(-LN_2_LOW, power.mul_add(-LN_2_HIGH, x));
    let series =
        polynomial::<S, 7>(rest, [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0]);
    S::f32s::from_bits(series.to_bits() + (shifted.to_bits() << 23))
}

/// The natural logarithm of a positive, normal `x`, to 2e-7 of the larger of it and 1.
#[inline(always)]
pub fn ln<S: Simd>(x: S::f32s) -> S::f32s {
    // x = 2^power · m with m in [√½, √2), where the series in (m − 1)/(m + 1) is short.
    let root_half = std::f32::consts::FRAC_1_SQRT_2.to_bits();
    let bits = x.to_bits() - root_half;
    let power = (bits.bitcast::<S::i32s>() >> 23).to_float::<S::f32s>();
    let m = S::f32s::from_bits((bits & 0x007F_FFFF) + root_half);
    let ratio = (m - 1.0) / (m + 1.0);
    let series = polynomial::<S, 4>(ratio * ratio, [2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0]);
    power.mul_add(std::f32::consts::LN_2, ratio * series)
}

/// tanh x to an absolute error of 3e-7.
#[inline(always)]
pub fn tanh<S: Simd>(x: S::f32s) -> S::f32s {
    let grown = exp::<S>(x + x);
    (grown - 1.0) / (grown + 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::simd::{apply, at_every_level, vectorized};

    fn worst(inputs: &[f32], outputs: &[f32], exact: fn(f64) -> f64, floor: f64) -> f64 {
        let error = |(&x, &y): (&f32, &f32)| {
            (f64::from(y) - exact(x.into())).abs() / exact(x.into()).abs().max(floor)
        };
        inputs.iter().zip(outputs).map(error).fold(0.0, f64::max)
    }

    #[test]
    fn functions_match_f64() {
        let line: Vec<f32> = (-8_600..=8_600).map(|n| n as f32 * 0.01003).collect();
        let positive: Vec<f32> = line.iter().map(|x| x.exp()).collect();
        at_every_level(|level| {
            let (mut e, mut l, mut t) = (line.clone(), positive.clone(), line.clone());
            vectorized!(simd => run(simd, &mut e, &mut l, &mut t));
            assert!(worst(&line, &e, f64::exp, 0.0) < 3e-7, "exp at {level}");
            assert!(worst(&positive, &l, f64::ln, 1.0) < 2e-7, "ln at {level}");
            assert!(worst(&line, &t, f64::tanh, 1.0) < 3e-7, "tanh at {level}");
        });

        #[inline(always)]
        fn run<S: Simd>(simd: S, e: &mut [f32], l: &mut [f32], t: &mut [f32]) {
            apply(simd, e, exp::<S>);
            apply(simd, l, ln::<S>);
            apply(simd, t, tanh::<S>);
        }
    }
}
