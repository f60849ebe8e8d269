//! Heartbeats in ECG, among them a foetus's under its mother's.
//!
//! A few abdominal leads hold too many sources for ICA alone. So the clearest rhythm is found first
//! and its beats are subtracted from every lead, which leaves the leads free for the other heart.

use std::f64::consts::TAU;

use ndarray::{Array1, Array2, ArrayView1, ArrayViewMut1, Axis, s};

use super::{Ica, Method};
use crate::dsp::{Band, beat_rate, quantile, zero_phase};
use crate::error::ensure;
use crate::kernel::parallel;
use crate::{Progress, Recording, Result};

/// QRS complexes, and little of the other waves, drift, hum or muscle noise.
const QRS: Band = Band::between(10.0, 45.0);
const LOWEST_RATE: f64 = 100.0;
const FEWEST_SECONDS: f64 = 3.0;
/// Seconds either side of a beat: those that a filtered complex fills, those that hold its shape,
/// and the most that it can be moved to fit that shape.
const COMPLEX: f64 = 0.12;
const SHAPE: f64 = 0.05;
const SHIFT: f64 = 0.03;
/// Beats that are locked to another heart's cycle this tightly are that heart's own remains.
const LOCKED: f64 = 0.5;

/// A heart that beats steadily in a recording.
#[derive(Debug, Clone, PartialEq)]
pub struct Heart {
    /// `"maternal"` or `"foetal"` where there are two, and otherwise `"heart"`.
    pub name: &'static str,
    /// The mean rate of its steady beats.
    pub per_minute: f64,
    /// Each beat, in seconds from the first sample.
    pub times: Vec<f64>,
    /// The source that shows it best, between 10 and 45 Hz, with its beats upwards.
    pub signal: Array1<f64>,
}

/// The steady heartbeats in some ECG `channels`, by default all sensors: none, one, or a mother's
/// and then her foetus's. The foetal heart is told by its narrower complexes, not by its rate.
///
/// ```
/// use unbraid::{Progress, Recording, separate::hearts};
///
/// let pulses = |t: usize, period: usize, width: f64| {
///     (-(((t % period) as f64 - 60.0) / width).powi(2)).exp()
/// };
/// let lead = |(t, _)| pulses(t, 400, 9.0) + 0.2 * pulses(t, 214, 4.0);
/// let recording = Recording::new(ndarray::Array2::from_shape_fn((10_000, 1), lead), Some(500.0));
/// let found = hearts(&recording, None, Progress::SILENT)?;
/// assert_eq!((found[1].name, found[1].per_minute.round()), ("foetal", 140.0));
/// # Ok::<(), unbraid::Error>(())
/// ```
pub fn hearts(
    recording: &Recording,
    channels: Option<&[String]>,
    progress: Progress,
) -> Result<Vec<Heart>> {
    let leads = Leads::of(recording, channels)?;
    let heart = |name, rhythm: Rhythm| Heart {
        name,
        per_minute: rhythm.per_minute,
        times: rhythm.beats.iter().map(|&beat| beat as f64 / leads.rate).collect(),
        signal: rhythm.signal,
    };
    let Some(first) = leads.clearest(None, progress)? else { return Ok(Vec::new()) };
    let Some(second) = leads.without(&first).clearest(Some(&first), progress)? else {
        return Ok(vec![heart("heart", first)]);
    };
    // The first heart was found with the second still in the way.
    let again = leads.without(&second).clearest(Some(&second), progress)?;
    let first = again.filter(|again| again.unevenness() < first.unevenness()).unwrap_or(first);
    let (mother, foetus) = match leads.sharpness(&first) < leads.sharpness(&second) {
        true => (first, second),
        false => (second, first),
    };
    Ok(vec![heart("maternal", mother), heart("foetal", foetus)])
}

/// Filtered leads at unit power, as (leads, samples), with zero for a missing sample.
struct Leads {
    data: Array2<f64>,
    rate: f64,
}

struct Rhythm {
    per_minute: f64,
    beats: Vec<usize>,
    signal: Array1<f64>,
}

impl Leads {
    fn of(recording: &Recording, channels: Option<&[String]>) -> Result<Self> {
        let columns =
            channels.map_or(Ok(recording.sensors()), |labels| recording.columns(labels))?;
        let rate = recording.known_rate("finding heartbeats")?;
        ensure!(!columns.is_empty(), Input, "the recording has no sensors");
        ensure!(
            rate >= LOWEST_RATE && recording.data.nrows() as f64 >= FEWEST_SECONDS * rate,
            Input,
            "finding heartbeats needs {FEWEST_SECONDS} s at {LOWEST_RATE} Hz or more, not {} samples at {rate} Hz",
            recording.data.nrows()
        );
        let mut data = recording.data.t().select(Axis(0), &columns);
        // Filtering a flat lead would leave rounding errors, to be scaled up as if they were signal.
        let is_flat = |lead: &ArrayViewMut1<f64>| {
            let mut present = lead.iter().filter(|value| value.is_finite());
            present.next().is_none_or(|first| present.all(|value| value == first))
        };
        data.outer_iter_mut().filter(is_flat).for_each(|mut lead| lead.fill(0.0));
        zero_phase(data.view_mut().reversed_axes(), QRS, rate)?;
        for mut lead in data.outer_iter_mut() {
            lead.mapv_inplace(|value| if value.is_finite() { value } else { 0.0 });
            lead /= lead.std(0.0).max(f64::MIN_POSITIVE);
        }
        Ok(Self { data, rate })
    }

    fn samples(&self, seconds: f64) -> usize {
        (seconds * self.rate) as usize
    }

    /// The evenest rhythm in any source or lead, other than that of the `known` heart.
    fn clearest(&self, known: Option<&Rhythm>, progress: Progress) -> Result<Option<Rhythm>> {
        let ica = Ica { method: Method::FastIca, rate: Some(self.rate), ..Ica::default() };
        let sources = match self.data.nrows() {
            1 => Array2::zeros((0, 0)),
            _ => ica.fit(self.data.t(), progress)?.sources(self.data.t())?,
        };
        let signals: Vec<_> = sources.columns().into_iter().chain(self.data.rows()).collect();
        let rhythms = parallel::map(signals, |signal| self.rhythm(signal)).into_iter().flatten();
        Ok(rhythms
            .filter(|rhythm| known.is_none_or(|known| rhythm.locking(known) < LOCKED))
            .min_by(|a, b| a.unevenness().total_cmp(&b.unevenness())))
    }

    /// A signal's beats, each moved to where it best fits their common shape.
    fn rhythm(&self, signal: ArrayView1<f64>) -> Option<Rhythm> {
        let (mut signal, found) = (signal.to_owned(), beat_rate(signal, self.rate)?);
        let (reach, shift) = (self.samples(SHAPE), self.samples(SHIFT));
        let shape = typical(signal.view(), &found.positions, reach);
        let aligned = |&beat: &usize| {
            let around = around(signal.view(), beat, reach + shift);
            let fits = around.windows(shape.len()).into_iter().map(|window| window.dot(&shape));
            let best = fits.enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
            (beat + best.map_or(shift, |best| best.0)).saturating_sub(shift).min(signal.len() - 1)
        };
        let beats = found.positions.iter().map(aligned).collect();
        signal *= shape[reach].signum();
        Some(Rhythm { per_minute: found.per_minute, beats, signal })
    }

    /// The leads without a heart's beats. Each is the lead's typical beat and its slope, weighted by
    /// least squares, which follows breathing and shifts of under a sample.
    fn without(&self, heart: &Rhythm) -> Self {
        let (mut data, reach) = (self.data.clone(), self.samples(COMPLEX));
        parallel::map(data.outer_iter_mut(), |mut lead| {
            let shape = typical(lead.view(), &heart.beats, reach);
            let slope = slope(&shape);
            for &beat in &heart.beats {
                let (from, to) = (beat.saturating_sub(reach), lead.len().min(beat + reach + 1));
                let mut stretch = lead.slice_mut(s![from..to]);
                for wave in [&shape, &slope] {
                    let wave = wave.slice(s![from + reach - beat..to + reach - beat]);
                    let weight = wave.dot(&stretch) / wave.dot(&wave).max(f64::MIN_POSITIVE);
                    stretch.scaled_add(-weight, &wave);
                }
            }
        });
        Self { data, rate: self.rate }
    }

    /// The mean squared frequency of a heart's typical beat: the higher, the narrower its complex.
    fn sharpness(&self, heart: &Rhythm) -> f64 {
        let shapes = parallel::map(self.data.rows(), |lead| {
            typical(lead, &heart.beats, self.samples(COMPLEX))
        });
        let slopes: f64 = shapes.iter().map(|shape| slope(shape).pow2().sum()).sum();
        slopes / shapes.iter().map(|shape| shape.dot(shape)).sum::<f64>()
    }
}

impl Rhythm {
    /// The samples by which intervals differ from the one before, or lie before the first beat and
    /// after the last. Missed, false and misplaced beats all add to it.
    fn unevenness(&self) -> f64 {
        let changes = self.beats.windows(3).map(|t| (t[0] + t[2]).abs_diff(2 * t[1]));
        let covered = self.beats[self.beats.len() - 1] - self.beats[0];
        (changes.sum::<usize>() + self.signal.len() - covered) as f64
    }

    /// From 0 if the beats fall anywhere in the `other` heart's cycle, to 1 if always at one point.
    fn locking(&self, other: &Self) -> f64 {
        let phase = |&beat: &usize| {
            let next = other.beats.partition_point(|&theirs| theirs <= beat);
            let (from, to) = (other.beats[next.checked_sub(1)?], *other.beats.get(next)?);
            Some((TAU * (beat - from) as f64 / (to - from) as f64).sin_cos())
        };
        let phases: Vec<_> = self.beats.iter().filter_map(phase).collect();
        let (sines, cosines) = phases.iter().fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
        f64::hypot(sines, cosines) / phases.len() as f64
    }
}

/// The samples within `reach` of `centre`, with zeros beyond the signal's ends.
fn around(signal: ArrayView1<f64>, centre: usize, reach: usize) -> Array1<f64> {
    let at = |offset: usize| signal.get((centre + offset).checked_sub(reach)?).copied();
    (0..=2 * reach).map(|offset| at(offset).unwrap_or(0.0)).collect()
}

/// The median of the signal around the beats, which the other heart's beats hardly move.
fn typical(signal: ArrayView1<f64>, beats: &[usize], reach: usize) -> Array1<f64> {
    let each: Vec<_> = beats.iter().map(|&beat| around(signal, beat, reach)).collect();
    Array1::from_shape_fn(2 * reach + 1, |offset| {
        quantile(each.iter().map(|beat| beat[offset]), 0.5).unwrap_or(0.0)
    })
}

fn slope(wave: &Array1<f64>) -> Array1<f64> {
    let last = wave.len() - 1;
    Array1::from_shape_fn(wave.len(), |t| wave[last.min(t + 1)] - wave[t.saturating_sub(1)])
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::random::seeded;

    const RATE: f64 = 500.0;

    /// 30 s of two noisy leads, a flat one and a gap. Each heart has a period and a width in seconds,
    /// and a height; its complex has two parts, so that two hearts are more than ICA can separate.
    fn abdomen(seed: u64, hearts: &[[f64; 3]]) -> (Recording, Vec<Vec<f64>>) {
        let mut random = seeded(seed, 0);
        let mut data = Array2::from_shape_fn((15_000, 3), |(t, lead)| match lead {
            2 => 7.0,
            _ => random.random_range(-0.02..0.02) + (t as f64 / 300.0).sin(),
        });
        let mut truth = Vec::new();
        for &[period, width, height] in hearts {
            let (turn, mut times) = (random.random_range(0.0..TAU), vec![period / 2.0]);
            while times[times.len() - 1] + 1.1 * period < 29.9 {
                times.push(times[times.len() - 1] + period * random.random_range(0.97..1.03));
            }
            for ((t, lead), value) in data.slice_mut(s![.., ..2]).indexed_iter_mut() {
                let (even, odd) = (turn + lead as f64).sin_cos();
                let since = times.iter().map(|time| (t as f64 / RATE - time) / width);
                let near = since.filter(|x| x.abs() < 5.0);
                *value += near.map(|x| height * (even + odd * x) * (-x * x).exp()).sum::<f64>();
            }
            truth.push(times);
        }
        data.slice_mut(s![3..9, 0]).fill(f64::NAN);
        (Recording::new(data, Some(RATE)), truth)
    }

    #[test]
    fn each_heart_is_found_and_the_foetus_is_told_by_its_shape_even_when_slower() {
        let (mother, foetus) = ([0.75, 0.018, 1.0], [0.43, 0.008, 0.2]);
        let cases: [(&[_], &[_]); 4] = [
            (&[], &[]),
            (&[mother], &["heart"]),
            (&[mother, foetus], &["maternal", "foetal"]),
            (&[[0.55, 0.018, 1.0], [0.8, 0.008, 0.2]], &["maternal", "foetal"]),
        ];
        for (seed, (given, names)) in (0..16).zip(cases.iter().cycle()) {
            let (recording, truth) = abdomen(seed, given);
            let found = hearts(&recording, None, Progress::SILENT).unwrap();
            assert_eq!(&Vec::from_iter(found.iter().map(|heart| heart.name)), names, "{seed}");
            for (heart, truth) in found.iter().zip(truth) {
                let is_found = |time: &&f64| heart.times.iter().any(|at| (at - *time).abs() < 0.05);
                let hits = truth.iter().filter(is_found).count() as f64;
                let f1 = 2.0 * hits / (truth.len() + heart.times.len()) as f64;
                assert!(f1 > 0.95, "{seed}: {} has F1 {f1}", heart.name);
            }
        }
    }
}
