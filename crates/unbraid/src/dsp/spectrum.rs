use ndarray::{Array2, ArrayView1, ArrayView2};
use realfft::{RealFftPlanner, RealToComplex};

use crate::kernel::parallel;

/// Power against frequency.
#[derive(Debug, Clone, PartialEq)]
pub struct Spectrum {
    /// Hertz, from zero to half the rate.
    pub frequencies: Vec<f64>,
    /// (frequencies, channels), in squared units per hertz. NaN for a channel with no samples.
    pub power: Array2<f64>,
}

/// Welch's power spectral density of (samples, channels): the mean over half-overlapping Hann
/// windows of `segment` samples, each less its mean. A shorter recording is one window.
/// A missing sample counts as the window's mean, and the power is scaled up for it.
///
/// ```
/// use ndarray::Array2;
///
/// let tone = Array2::from_shape_fn((1000, 1), |(t, _)| (t as f64 * 0.2 * std::f64::consts::PI).sin());
/// let found = unbraid::dsp::spectrum(tone.view(), 100.0, 100);
/// assert_eq!(found.frequencies[10], 10.0);
/// assert!((found.power.sum() - 0.5).abs() < 1e-9 && found.power[[10, 0]] > 0.33);
/// ```
pub fn spectrum(data: ArrayView2<f64>, rate: f64, segment: usize) -> Spectrum {
    let size = segment.min(data.nrows()).max(2);
    let fft = RealFftPlanner::new().plan_fft_forward(size);
    let window: Vec<f64> = super::hann(size).collect();
    let channels = parallel::map(data.columns(), |channel| mean_power(channel, &window, &*fft));
    let bins = size / 2 + 1;
    let sides = |bin: usize| if bin == 0 || 2 * bin == size { 1.0 } else { 2.0 };
    Spectrum {
        frequencies: (0..bins).map(|bin| bin as f64 * rate / size as f64).collect(),
        power: Array2::from_shape_fn((bins, data.ncols()), |(bin, channel)| {
            channels[channel][bin] * sides(bin) / rate
        }),
    }
}

fn mean_power(channel: ArrayView1<f64>, window: &[f64], fft: &dyn RealToComplex<f64>) -> Vec<f64> {
    let samples = channel.as_standard_layout();
    let samples = samples.as_slice().expect("the layout is standard");
    let (mut frame, mut bins) = (fft.make_input_vec(), fft.make_output_vec());
    let mut scratch = fft.make_scratch_vec();
    let (mut power, mut weight) = (vec![0.0; bins.len()], 0.0);
    for segment in samples.windows(window.len()).step_by(window.len().div_ceil(2)) {
        let present = || segment.iter().zip(window).filter(|(value, _)| value.is_finite());
        let (count, sum, energy) = present()
            .fold((0.0, 0.0, 0.0), |(n, sum, energy), (x, w)| (n + 1.0, sum + x, energy + w * w));
        let mean = sum / count;
        for ((out, value), w) in frame.iter_mut().zip(segment).zip(window) {
            *out = if value.is_finite() { (value - mean) * w } else { 0.0 };
        }
        fft.process_with_scratch(&mut frame, &mut bins, &mut scratch).expect("the plan sized them");
        power.iter_mut().zip(&bins).for_each(|(total, bin)| *total += bin.norm_sqr());
        weight += energy;
    }
    power.into_iter().map(|total| total / weight).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn densities_are_scipys_and_survive_gaps() {
        let mut data = Array2::from_shape_fn((1000, 2), |(t, _)| 5.0 + ((t * t) as f64).sin());
        data.column_mut(1).iter_mut().step_by(50).for_each(|value| *value = f64::NAN);
        let power = spectrum(data.view(), 250.0, 64).power;
        // welch(5 + sin(arange(1000) ** 2), 250, nperseg=64)[1][[0, 7, 32]]
        for (bin, expected) in
            [0, 7, 32].into_iter().zip([0.00068589018604, 0.00397708900812, 0.00266121777806])
        {
            assert!((power[[bin, 0]] - expected).abs() < 1e-12);
        }
        assert!((power.column(1).sum() / power.column(0).sum() - 1.0).abs() < 0.02);
    }
}
