//! Changes of rate through a Kaiser-windowed sinc, tabulated by phase.

use std::f64::consts::PI;

use ndarray::{Array2, ArrayView2, Axis};

use crate::Result;
use crate::error::ensure;
use crate::kernel::dot::{STRIDE, dot};
use crate::kernel::simd::vectorized;

/// Periods of the lower rate on each side of an output sample.
const REACH: f64 = 24.0;
/// The window's shape, for 80 dB of rejection.
const BETA: f64 = 8.0;
/// The half-amplitude frequency, as a share of half the lower rate.
const CUTOFF: f64 = 0.95;
/// The most phases for each period of the lower rate. A ratio that needs more takes the nearest.
const PHASES: f64 = 4096.0;
/// The largest change of rate, either way.
const LARGEST_RATIO: f64 = 4096.0;

/// Changes the rate of a stream, without delay: output `k` lies at `k / to` seconds.
///
/// Any chunking gives the same bits. The signal is taken to stay at its first and last values
/// beyond its ends. An output is NaN where the nearest input is missing.
#[derive(Debug, Clone)]
pub struct Resampler {
    from: f64,
    to: f64,
    phases: usize,
    /// Taps in each phase; zero when the rates are equal.
    width: usize,
    taps: Vec<f64>,
    tracks: Vec<Track>,
    /// The inputs taken, those no longer in the tracks, and the outputs given.
    taken: u64,
    dropped: u64,
    given: u64,
}

/// One channel's recent input. It starts with `width / 2 - 1` copies of the first sample.
#[derive(Debug, Clone, Default)]
struct Track {
    values: Vec<f64>,
    missing: Vec<bool>,
    held: Option<f64>,
}

impl Track {
    fn extend(&mut self, samples: impl Iterator<Item = f64>) {
        for sample in samples {
            if sample.is_finite() && self.held.replace(sample).is_none() {
                self.values.fill(sample);
            }
            self.values.push(self.held.unwrap_or(0.0));
            self.missing.push(!sample.is_finite());
        }
    }
}

impl Resampler {
    /// A resampler from one rate to another, in hertz.
    pub fn new(from: f64, to: f64, channels: usize) -> Result<Self> {
        super::check_rate(from)?;
        super::check_rate(to)?;
        ensure!(
            (from / to).max(to / from) <= LARGEST_RATIO,
            Parameter,
            "cannot resample from {from} Hz to {to} Hz, over {LARGEST_RATIO} times apart; check the rate"
        );
        let period = (from / to).max(1.0);
        let most = (PHASES / period).ceil() as usize;
        let exact = (1..most).find(|&phases| (phases as f64 * from / to).fract() == 0.0);
        let phases = exact.unwrap_or(most);
        let needed = 2 * (REACH * period).ceil() as usize;
        let width = if from == to { 0 } else { needed.next_multiple_of(STRIDE) };
        let taps = (0..phases).flat_map(|p| kernel(width, p as f64 / phases as f64, period));
        let mut track = Track::default();
        track.extend(std::iter::repeat_n(f64::NAN, (width / 2).saturating_sub(1)));
        let (taps, tracks) = (taps.collect(), vec![track; channels]);
        Ok(Self { from, to, phases, width, taps, tracks, taken: 0, dropped: 0, given: 0 })
    }

    /// Takes the next (samples, channels) and returns the outputs that they complete.
    ///
    /// # Panics
    /// If the number of channels is not the resampler's.
    pub fn process(&mut self, chunk: ArrayView2<f64>) -> Array2<f64> {
        assert_eq!(chunk.ncols(), self.tracks.len(), "the chunk has other channels");
        if self.width == 0 {
            return chunk.to_owned();
        }
        let mut outputs = Vec::new();
        let before = self.given;
        for block in chunk.axis_chunks_iter(Axis(0), 4096.max(self.width)) {
            for (track, channel) in self.tracks.iter_mut().zip(block.columns()) {
                track.extend(channel.iter().copied());
            }
            self.taken += block.nrows() as u64;
            self.emit(self.taken, u64::MAX, &mut outputs);
        }
        self.shaped(before, outputs)
    }

    /// Ends the stream and returns the remaining outputs.
    pub fn finish(mut self) -> Array2<f64> {
        let (before, mut outputs) = (self.given, Vec::new());
        if self.width > 0 && self.taken > 0 {
            for track in &mut self.tracks {
                let missing = track.missing.last().copied().unwrap_or(true);
                track.values.resize(track.values.len() + self.width, track.held.unwrap_or(0.0));
                track.missing.resize(track.values.len(), missing);
            }
            let total = (self.taken as f64 * self.to / self.from).ceil() as u64;
            self.emit(self.taken + self.width as u64, total, &mut outputs);
        }
        self.shaped(before, outputs)
    }

    fn shaped(&self, before: u64, outputs: Vec<f64>) -> Array2<f64> {
        Array2::from_shape_vec(((self.given - before) as usize, self.tracks.len()), outputs)
            .expect("each output has every channel")
    }

    /// Appends every output before `total` whose taps lie within the `available` inputs.
    fn emit(&mut self, available: u64, total: u64, outputs: &mut Vec<f64>) {
        let (phases, width) = (self.phases as u64, self.width);
        let step = phases as f64 * self.from / self.to;
        let next = vectorized!(simd => loop {
            let place = (self.given as f64 * step + 0.5) as u64;
            let (sample, phase) = (place / phases, (place % phases) as usize);
            if self.given >= total || sample + width as u64 / 2 >= available {
                break sample;
            }
            let start = (sample - self.dropped) as usize;
            let nearest = start + width / 2 - usize::from(2 * phase <= self.phases);
            let taps = &self.taps[phase * width..][..width];
            for track in &self.tracks {
                let value = dot(simd, taps, &track.values[start..]);
                outputs.push(if track.missing[nearest] { f64::NAN } else { value });
            }
            self.given += 1;
        });
        let spent = (next - self.dropped) as usize;
        for track in &mut self.tracks {
            track.values.drain(..spent);
            track.missing.drain(..spent);
        }
        self.dropped = next;
    }
}

/// The taps for an output that lies `fraction` after an input. They sum to 1, so offsets pass.
fn kernel(width: usize, fraction: f64, period: f64) -> Vec<f64> {
    let tap = |n: usize| {
        let distance = (n as f64 + 1.0 - (width / 2) as f64 - fraction) / period;
        let (angle, inside) = (PI * CUTOFF * distance, 1.0 - (distance / REACH).powi(2));
        let sinc = if angle == 0.0 { 1.0 } else { angle.sin() / angle };
        if inside > 0.0 { sinc * bessel(BETA * inside.sqrt()) } else { 0.0 }
    };
    let taps: Vec<f64> = (0..width).map(tap).collect();
    let sum: f64 = taps.iter().sum();
    taps.into_iter().map(|tap| tap / sum).collect()
}

/// The modified Bessel function I₀, by its series.
fn bessel(x: f64) -> f64 {
    (1..20).rev().fold(1.0, |rest, k| 1.0 + rest * (x * x / f64::from(4 * k * k)))
}

/// (samples, channels) at another rate: `⌈samples · to / from⌉` rows, the first at the same time.
///
/// ```
/// use ndarray::Array2;
///
/// let wave = Array2::from_shape_fn((360, 1), |(t, _)| (t as f64 / 36.0).sin());
/// let slower = unbraid::dsp::resample(wave.view(), 360.0, 100.0)?;
/// assert_eq!(slower.nrows(), 100);
/// assert!((slower[[50, 0]] - 5.0_f64.sin()).abs() < 1e-4);
/// # Ok::<(), unbraid::Error>(())
/// ```
pub fn resample(data: ArrayView2<f64>, from: f64, to: f64) -> Result<Array2<f64>> {
    let mut resampler = Resampler::new(from, to, data.ncols())?;
    let mut output = resampler.process(data);
    output.append(Axis(0), resampler.finish().view()).expect("the channels are the same");
    Ok(output)
}

#[cfg(test)]
mod tests {
    use super::*;

    const RATES: [(f64, f64); 5] =
        [(360.0, 125.0), (100.0, 441.0), (1000.0, 250.0), (257.123, 200.0), (128.0, 128.0)];

    fn tone(hertz: f64, rate: f64, samples: usize) -> Array2<f64> {
        let value = |(t, _)| 1e3 + (2.0 * PI * hertz * t as f64 / rate).sin();
        Array2::from_shape_fn((samples, 2), value)
    }

    #[test]
    fn tones_pass_and_aliases_do_not() {
        for (from, to) in RATES {
            let hertz = 0.4 * from.min(to);
            let found = resample(tone(hertz, from, 2000).view(), from, to).unwrap();
            let length = (2000.0 * to / from).ceil() as usize;
            let error = found - tone(hertz, to, length);
            assert!((120..length - 120).all(|t| error[[t, 1]].abs() < 1e-3), "{from} to {to}");
        }
        let alias = resample(tone(70.0, 360.0, 2000).view(), 360.0, 125.0).unwrap();
        assert!((30..600).all(|t| (alias[[t, 0]] - 1e3).abs() < 2e-4));
    }

    #[test]
    fn chunks_give_the_same_bits_and_gaps_do_not_spread() {
        for (from, to) in RATES {
            let mut data = tone(3.0, from, 5000);
            (0..300).chain(900..1000).for_each(|t| data[[t, 0]] = f64::NAN);
            let whole = resample(data.view(), from, to).unwrap();
            let missing = whole.iter().filter(|value| value.is_nan()).count() as f64;
            assert!((missing - 400.0 * to / from).abs() < 2.0 + to / from);
            assert!(whole.iter().all(|value| value.is_nan() || (value - 1e3).abs() < 1.3));
            for size in [1, 7, 1234] {
                let mut resampler = Resampler::new(from, to, 2).unwrap();
                let chunks = data.axis_chunks_iter(Axis(0), size);
                let mut cut: Vec<f64> = chunks.flat_map(|chunk| resampler.process(chunk)).collect();
                cut.extend(resampler.finish());
                assert!(whole.iter().map(|x| x.to_bits()).eq(cut.iter().map(|x| x.to_bits())));
            }
        }
    }
}
