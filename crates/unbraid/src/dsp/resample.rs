//! Changes of rate through a Kaiser-windowed sinc, tabulated by phase.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, ArrayViewMut2, Axis};

use super::sinc::{self, REACH};
use crate::Result;
use crate::error::ensure;
use crate::kernel::dot::{STRIDE, dots};
use crate::kernel::simd::vectorized;
use crate::kernel::{memory, parallel};

/// Inputs taken at a time; channels in a job, which fill a cache line; and the multiplications
/// that repay a second thread.
const BLOCK: usize = 512;
const GROUP: usize = 8;
const SHARED_WORK: usize = 1 << 21;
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
    grid: Grid,
    tracks: Vec<Track>,
    /// The inputs taken, those no longer in the tracks, and the outputs given.
    taken: u64,
    dropped: u64,
    given: u64,
}

/// Where outputs lie among the inputs, and how they weigh them.
#[derive(Debug, Clone)]
struct Grid {
    from: f64,
    to: f64,
    phases: usize,
    /// Taps in each phase; zero when the rates are equal.
    width: usize,
    taps: Vec<f64>,
}

/// One channel's recent input. It starts with `width / 2 - 1` copies of the first sample.
#[derive(Debug, Clone, Default)]
struct Track {
    values: Vec<f64>,
    missing: Vec<bool>,
    held: Option<f64>,
}

impl Track {
    fn extend(&mut self, samples: ArrayView1<f64>) {
        let start = self.values.len();
        self.values.extend((0..samples.len()).map(|sample| samples[sample]));
        self.missing.extend(self.values[start..].iter().map(|sample| !sample.is_finite()));
        if self.held.is_some() && !self.missing[start..].iter().fold(false, |any, &gap| any | gap) {
            self.held = self.values.last().copied();
            return;
        }
        for at in start..self.values.len() {
            let sample = self.values[at];
            if sample.is_finite() && self.held.replace(sample).is_none() {
                self.values[..at].fill(sample);
            }
            self.values[at] = self.held.unwrap_or(0.0);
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
        let mut track = Track::default();
        track.extend(Array1::from_elem((width / 2).saturating_sub(1), f64::NAN).view());
        let (taps, tracks) = (sinc::table(width, phases, period), vec![track; channels]);
        Ok(Self {
            grid: Grid { from, to, phases, width, taps },
            tracks,
            taken: 0,
            dropped: 0,
            given: 0,
        })
    }

    /// Takes the next (samples, channels) and returns the outputs that they complete.
    ///
    /// # Panics
    /// If the number of channels is not the resampler's.
    pub fn process(&mut self, chunk: ArrayView2<f64>) -> Array2<f64> {
        assert_eq!(chunk.ncols(), self.tracks.len(), "the chunk has other channels");
        if self.grid.width == 0 {
            return chunk.to_owned();
        }
        self.advance(chunk, u64::MAX)
    }

    /// Ends the stream and returns the remaining outputs.
    pub fn finish(mut self) -> Array2<f64> {
        let Grid { from, to, width, .. } = self.grid;
        if width == 0 || self.taken == 0 {
            return Array2::zeros((0, self.tracks.len()));
        }
        let last = |track: &Track| track.held.filter(|_| track.missing.last() == Some(&false));
        let rest = Array2::from_shape_fn((width, self.tracks.len()), |(_, channel)| {
            last(&self.tracks[channel]).unwrap_or(f64::NAN)
        });
        let total = (self.taken as f64 * to / from).ceil() as u64;
        self.advance(rest.view(), total)
    }

    /// Takes a chunk, and gives every output before `total` whose taps it completes.
    fn advance(&mut self, chunk: ArrayView2<f64>, total: u64) -> Array2<f64> {
        let Self { grid, tracks, taken, dropped, given } = self;
        let ready = |taken: u64| grid.outputs_within(taken).min(total).max(*given);
        let last = ready(*taken + chunk.nrows() as u64);
        let mut outputs = memory::array(((last - *given) as usize, tracks.len()));
        let group = if outputs.len() * grid.width < SHARED_WORK { usize::MAX } else { GROUP };
        let groups = (tracks.chunks_mut(group))
            .zip(chunk.axis_chunks_iter(Axis(1), group))
            .zip(outputs.axis_chunks_iter_mut(Axis(1), group));
        parallel::map(groups, |((tracks, chunk), mut outputs)| {
            let (mut taken, mut dropped, mut next) = (*taken, *dropped, *given);
            for block in chunk.axis_chunks_iter(Axis(0), BLOCK.max(grid.width)) {
                tracks
                    .iter_mut()
                    .zip(block.columns())
                    .for_each(|(track, samples)| track.extend(samples));
                taken += block.nrows() as u64;
                let end = ready(taken);
                let rows = (next - *given) as usize..(end - *given) as usize;
                grid.filter(tracks, dropped, next, outputs.slice_axis_mut(Axis(0), rows.into()));
                next = end;
                let spent = grid.place(next).0.min(taken) - dropped;
                for track in &mut *tracks {
                    track.values.drain(..spent as usize);
                    track.missing.drain(..spent as usize);
                }
                dropped += spent;
            }
        });
        if chunk.nrows() > 0 {
            *taken += chunk.nrows() as u64;
            (*dropped, *given) = (grid.place(last).0.min(*taken), last);
        }
        outputs
    }
}

impl Grid {
    /// The input at or before an output, and the output's phase after it.
    fn place(&self, output: u64) -> (u64, usize) {
        let phases = self.phases as u64;
        let place = (output as f64 * (phases as f64 * self.from / self.to) + 0.5) as u64;
        (place / phases, (place % phases) as usize)
    }

    /// The number of outputs whose taps lie within this many inputs.
    fn outputs_within(&self, inputs: u64) -> u64 {
        let limit = inputs.saturating_sub(self.width as u64 / 2);
        let surely = ((limit as f64 - 1.0) * self.to / self.from - 1.0) as u64;
        (surely..).find(|&output| self.place(output).0 >= limit).unwrap_or(surely)
    }

    /// Writes the outputs from number `first` on, of tracks that have `dropped` their first inputs.
    fn filter(&self, tracks: &[Track], dropped: u64, first: u64, mut out: ArrayViewMut2<f64>) {
        let ((fours, rest), width) = (tracks.as_chunks::<4>(), self.width);
        vectorized!(simd => for row in 0..out.nrows() {
            let (sample, phase) = self.place(first + row as u64);
            let (start, taps) = ((sample - dropped) as usize, &self.taps[phase * width..][..width]);
            let nearest = start + width / 2 - usize::from(2 * phase <= self.phases);
            let mut put = |channel: usize, value: f64| {
                out[(row, channel)] = if tracks[channel].missing[nearest] { f64::NAN } else { value };
            };
            for (four, [a, b, c, d]) in fours.iter().enumerate() {
                let signals = [&a.values[start..], &b.values[start..], &c.values[start..], &d.values[start..]];
                (4 * four..).zip(dots(simd, taps, signals)).for_each(|(channel, value)| put(channel, value));
            }
            for (channel, track) in (4 * fours.len()..).zip(rest) {
                put(channel, dots(simd, taps, [&track.values[start..]])[0]);
            }
        });
    }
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
    use std::f64::consts::PI;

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
    fn channels_together_give_the_bits_of_each_alone() {
        let data =
            Array2::from_shape_fn((9_000, 19), |(t, channel)| ((t * t + channel) as f64).sin());
        let together = resample(data.view(), 500.0, 128.0).unwrap();
        for (channel, found) in data.columns().into_iter().zip(together.columns()) {
            assert_eq!(
                resample(channel.insert_axis(Axis(1)), 500.0, 128.0).unwrap().column(0),
                found
            );
        }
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
