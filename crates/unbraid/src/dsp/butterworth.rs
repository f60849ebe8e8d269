//! Butterworth filters by the bilinear transform, as second-order sections.

use std::f64::consts::PI;

use realfft::num_complex::Complex64;

use super::Band;
use crate::kernel::biquad::Section;

/// The order of the low-pass prototype; a band-pass has twice as many poles.
const ORDER: usize = 4;

/// The sections for a band that [`Band::at_rate`] has passed.
pub(super) fn design(band: Band, rate: f64) -> Vec<Section> {
    let warped = |edge: Option<f64>| edge.map(|hertz| (PI * hertz / rate).tan());
    let prototype = (0..ORDER / 2)
        .map(|k| Complex64::from_polar(1.0, PI * (2 * k + ORDER + 1) as f64 / (2 * ORDER) as f64));
    match (warped(band.low), warped(band.high)) {
        (None, None) => Vec::new(),
        (None, Some(high)) => prototype.map(|pole| low_pass(pole * high, high * high)).collect(),
        (Some(low), None) => prototype.map(|pole| high_pass(pole * low)).collect(),
        (Some(low), Some(high)) => prototype
            .flat_map(|pole| {
                let width = high - low;
                let centre = pole * (width / 2.0);
                let spread = (centre * centre - low * high).sqrt();
                let (a, b) = (centre + spread, centre - spread);
                let fast = if a.norm() > b.norm() { a } else { b };
                [high_pass(low * high / fast), low_pass(fast, width * width)]
            })
            .collect(),
    }
}

/// `s² / ((s − pole)(s − pole*))`
fn high_pass(pole: Complex64) -> Section {
    bilinear(pole, [1.0, -2.0, 1.0])
}

/// `gain / ((s − pole)(s − pole*))`
fn low_pass(pole: Complex64, gain: f64) -> Section {
    bilinear(pole, [gain, 2.0 * gain, gain])
}

fn bilinear(pole: Complex64, zeros: [f64; 3]) -> Section {
    let (digital, scale) = ((1.0 + pole) / (1.0 - pole), (1.0 - pole).norm_sqr());
    Section { b: zeros.map(|b| b / scale), a: [-2.0 * digital.re, digital.norm_sqr()] }
}

/// The samples that the slowest pole needs to decay to a ten-thousandth.
pub(super) fn settling(sections: &[Section]) -> usize {
    let slowest = sections.iter().map(|section| section.a[1].sqrt()).fold(0.5, f64::max);
    (1e-4_f64.ln() / slowest.ln()).ceil() as usize
}
