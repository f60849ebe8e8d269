//! The Kaiser-windowed sinc that resampling weighs its inputs by.

use std::f64::consts::PI;

use crate::kernel::simd::vectorized;

/// Periods of the lower rate on each side of an output sample.
pub const REACH: f64 = 24.0;
/// The window's shape, for 80 dB of rejection.
const BETA: f64 = 8.0;
/// The half-amplitude frequency, as a share of half the lower rate.
const CUTOFF: f64 = 0.95;

/// For each of the `phases` between two inputs, `width` taps. They sum to 1, so offsets pass.
/// The lower rate's `period` is in inputs.
pub fn table(width: usize, phases: usize, period: f64) -> Vec<f64> {
    let turn = PI * CUTOFF / period;
    let places: Vec<f64> = (0..width).map(|tap| tap as f64 + 1.0 - (width / 2) as f64).collect();
    let waves: Vec<(f64, f64)> = places.iter().map(|place| (turn * place).sin_cos()).collect();
    let (mut table, mut insides) = (vec![0.0; phases * width], vec![0.0; width]);
    for (phase, taps) in table.chunks_mut(width.max(1)).enumerate() {
        let fraction = phase as f64 / phases as f64;
        let (sine, cosine) = (turn * fraction).sin_cos();
        vectorized!(_ => {
            for (inside, place) in insides.iter_mut().zip(&places) {
                *inside = 1.0 - ((place - fraction) * (REACH * period).recip()).powi(2);
            }
            // The Bessel function I₀ of BETA · √inside, by its series.
            taps.fill(1.0);
            for k in (1..20).rev() {
                let factor = BETA * BETA / f64::from(4 * k * k);
                taps.iter_mut().zip(&insides).for_each(|(rest, inside)| *rest = 1.0 + *rest * inside * factor);
            }
            for (((tap, inside), place), wave) in taps.iter_mut().zip(&insides).zip(&places).zip(&waves) {
                let angle = turn * (place - fraction);
                let sinc = if angle == 0.0 { 1.0 } else { (wave.0 * cosine - wave.1 * sine) / angle };
                *tap = if *inside > 0.0 { *tap * sinc } else { 0.0 };
            }
        });
        let share = ndarray::aview1(taps).sum().recip();
        taps.iter_mut().for_each(|tap| *tap *= share);
    }
    table
}
