use std::sync::Arc;

pub use realfft::num_complex::Complex32;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};

use crate::Result;
use crate::error::ensure;

/// The short-time Fourier transform with a Hann window, and its exact inverse.
///
/// Frames reach past both ends of the signal, so every sample lies in equally many.
///
/// ```
/// use unbraid::dsp::Stft;
///
/// let signal: Vec<f32> = (0..1000).map(|t| (t as f32).sin()).collect();
/// let stft = Stft::new(256, 64)?;
/// let mut frames = Vec::new();
/// stft.forward(&signal, 0..stft.frames(1000), |_, bins| frames.push(bins.to_vec()));
/// let mut back = vec![0.0; 1000];
/// stft.inverse(&mut back, 0..frames.len(), |frame, bins| bins.copy_from_slice(&frames[frame]));
/// assert!(signal.iter().zip(&back).all(|(a, b)| (a - b).abs() < 1e-5));
/// # Ok::<(), unbraid::Error>(())
/// ```
pub struct Stft {
    hop: usize,
    analysis: Vec<f32>,
    synthesis: Vec<f32>,
    forward: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn ComplexToReal<f32>>,
}

impl Stft {
    /// Frames of `size` samples, `hop` apart.
    pub fn new(size: usize, hop: usize) -> Result<Self> {
        ensure!(
            hop >= 1 && hop <= size / 2,
            Parameter,
            "frames of {size} samples cannot be {hop} apart; they must overlap by half or more"
        );
        let window: Vec<f64> = super::hann(size).collect();
        let overlap: Vec<f64> =
            (0..hop).map(|n| window[n..].iter().step_by(hop).map(|w| w * w).sum()).collect();
        let dual = window.iter().zip(overlap.iter().cycle());
        let mut planner = RealFftPlanner::new();
        Ok(Self {
            hop,
            analysis: window.iter().map(|&w| w as f32).collect(),
            synthesis: dual.map(|(w, overlap)| (w / (overlap * size as f64)) as f32).collect(),
            forward: planner.plan_fft_forward(size),
            inverse: planner.plan_fft_inverse(size),
        })
    }

    /// The frequencies in a frame, from zero to half the rate.
    pub fn bins(&self) -> usize {
        self.analysis.len() / 2 + 1
    }

    /// The frames that cover a signal of this length.
    pub fn frames(&self, length: usize) -> usize {
        (length + self.analysis.len() - self.hop).div_ceil(self.hop)
    }

    /// The samples that a frame covers, and how many of its own come before the first of them.
    pub fn span(&self, frame: usize, length: usize) -> (std::ops::Range<usize>, usize) {
        let (end, size) = ((frame + 1) * self.hop, self.analysis.len());
        (end.saturating_sub(size).min(length)..end.min(length), size.saturating_sub(end))
    }

    /// Calls `each` with the number and the spectrum of each of these frames.
    pub fn forward(
        &self,
        signal: &[f32],
        frames: impl IntoIterator<Item = usize>,
        mut each: impl FnMut(usize, &[Complex32]),
    ) {
        let fft = &self.forward;
        let (mut samples, mut bins) = (fft.make_input_vec(), fft.make_output_vec());
        let mut scratch = fft.make_scratch_vec();
        for frame in frames {
            let (span, skip) = self.span(frame, signal.len());
            if span.len() < samples.len() {
                samples.fill(0.0);
            }
            let windowed = signal[span].iter().zip(&self.analysis[skip..]);
            samples[skip..].iter_mut().zip(windowed).for_each(|(out, (x, w))| *out = x * w);
            fft.process_with_scratch(&mut samples, &mut bins, &mut scratch)
                .expect("the plan sized them");
            each(frame, &bins);
        }
    }

    /// Adds these frames to `signal`; `fill` is asked for the spectrum of each.
    pub fn inverse(
        &self,
        signal: &mut [f32],
        frames: impl IntoIterator<Item = usize>,
        mut fill: impl FnMut(usize, &mut [Complex32]),
    ) {
        let fft = &self.inverse;
        let (mut bins, mut samples) = (fft.make_input_vec(), fft.make_output_vec());
        let mut scratch = fft.make_scratch_vec();
        for frame in frames {
            fill(frame, &mut bins);
            bins[0].im = 0.0;
            if samples.len() % 2 == 0 {
                bins[samples.len() / 2].im = 0.0;
            }
            fft.process_with_scratch(&mut bins, &mut samples, &mut scratch)
                .expect("the plan sized them, and the end bins are real");
            let (span, skip) = self.span(frame, signal.len());
            let windowed = samples[skip..].iter().zip(&self.synthesis[skip..]);
            signal[span].iter_mut().zip(windowed).for_each(|(out, (x, w))| *out += x * w);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_length_comes_back() {
        for (size, hop, length) in [(16, 8, 1), (16, 4, 64), (15, 7, 100), (64, 24, 33), (8, 2, 0)]
        {
            let signal: Vec<f32> = (0..length).map(|t| ((t * t) as f32).cos()).collect();
            let (stft, mut frames) = (Stft::new(size, hop).unwrap(), Vec::new());
            stft.forward(&signal, 0..stft.frames(length), |_, bins| frames.push(bins.to_vec()));
            let mut back = vec![0.0; length];
            stft.inverse(&mut back, 0..frames.len(), |n, bins| bins.copy_from_slice(&frames[n]));
            assert!(signal.iter().zip(&back).all(|(a, b)| (a - b).abs() < 1e-5), "{size} {hop}");
        }
    }
}
