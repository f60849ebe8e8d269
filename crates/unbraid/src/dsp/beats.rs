use ndarray::{ArrayView1, Axis};

use super::{Band, quantile, zero_phase};

/// The pulses of a periodic signal.
#[derive(Debug, Clone, PartialEq)]
pub struct Beats {
    /// Beats per minute.
    pub per_minute: f64,
    /// The sample at which each beat peaks.
    pub positions: Vec<usize>,
}

/// The shortest and longest time between beats, in seconds.
const SHORTEST: f64 = 0.24;
const LONGEST: f64 = 2.0;
/// Fewer pulses than this are evenly spaced by chance too often.
const FEWEST: usize = 6;
/// An interval is steady when it is within this share of the one before.
const STEADY: f64 = 0.15;

/// The beats of a train of sharp pulses, such as a heart's, at 30 to 250 a minute.
/// `None` for noise, for smooth oscillations and for pulses at uneven times.
///
/// ```
/// use ndarray::Array1;
///
/// let pulses = Array1::from_shape_fn(2500, |t| if t % 200 == 50 { 1.0 } else { 0.0 });
/// let beats = unbraid::dsp::beat_rate(pulses.view(), 250.0).unwrap();
/// assert_eq!((beats.per_minute, beats.positions[0]), (75.0, 50));
/// ```
pub fn beat_rate(signal: ArrayView1<f64>, rate: f64) -> Option<Beats> {
    // Muscle noise lies above 45 Hz in a biosignal, but in sound everything does.
    let high = (rate > 100.0 && rate < 4000.0).then_some(45.0);
    let mut sharp = signal.to_owned().insert_axis(Axis(1));
    zero_phase(sharp.view_mut(), Band { low: Some(5.0), high }, rate).ok()?;
    sharp.mapv_inplace(|value| if value.is_finite() { value * value } else { 0.0 });
    let mut energy = sharp.clone();
    zero_phase(energy.view_mut(), Band::below(10.0), rate).ok()?;
    let (sharp, energy) = (sharp.as_slice()?, energy.as_slice()?);

    let stretch = (LONGEST * rate) as usize;
    let largest: Vec<f64> =
        energy.chunks(stretch).map(|part| part.iter().copied().fold(0.0, f64::max)).collect();
    let typical = quantile(largest.iter().copied(), 0.5)?;
    let background =
        |part: &[f64]| quantile(part.iter().step_by(1 + (rate / 50.0) as usize).copied(), 0.5);
    if typical <= 4.0 * background(energy)? {
        return None;
    }
    // The lowest bar that gives the steadiest rhythm keeps weak beats and drops lesser waves.
    let peaks = peaks(energy, (SHORTEST * rate) as usize);
    let steadiest = |heights: Vec<f64>| {
        let rhythms = [0.5, 0.3, 0.15].into_iter().filter_map(|bar| {
            let tall = peaks.iter().copied().filter(|&t| energy[t] > bar * heights[t / stretch]);
            Rhythm::of(tall.collect(), rate, energy.len())
        });
        rhythms.max_by(|a, b| a.share.total_cmp(&b.share))
    };
    // Beats fade and swell as contact changes, so the bar may also follow their height nearby,
    // where that stands clear of the noise.
    let near = |at: usize| &largest[at.saturating_sub(2)..largest.len().min(at + 3)];
    let local = energy.chunks(stretch).enumerate().map(|(at, part)| {
        let height = quantile(near(at).iter().copied(), 0.5).zip(background(part));
        height.filter(|(height, noise)| *height > 8.0 * noise).map_or(typical, |(height, _)| height)
    });
    let rhythms = [local.collect(), vec![typical; largest.len()]].into_iter().filter_map(steadiest);
    let Rhythm { beats, interval, .. } = rhythms.max_by(|a, b| a.time.total_cmp(&b.time))?;
    let sharpest = |t: usize| highest(sharp, t, (0.04 * rate) as usize);
    Some(Beats {
        per_minute: 60.0 * rate / interval,
        positions: beats.into_iter().map(sharpest).collect(),
    })
}

/// Beats with the share of their intervals that is steady, and the sum and mean of those in samples.
struct Rhythm {
    beats: Vec<usize>,
    share: f64,
    time: f64,
    interval: f64,
}

impl Rhythm {
    fn of(beats: Vec<usize>, rate: f64, length: usize) -> Option<Self> {
        let intervals: Vec<f64> = beats.windows(2).map(|pair| (pair[1] - pair[0]) as f64).collect();
        let is_steady =
            |pair: &&[f64]| (pair[1] / pair[0] - 1.0).abs() < STEADY && pair[1] <= LONGEST * rate;
        let steady: Vec<&[f64]> = intervals.windows(2).filter(is_steady).collect();
        let time: f64 = steady.iter().map(|pair| (pair[0] + pair[1]) / 2.0).sum();
        let share = steady.len() as f64 / (intervals.len() as f64 - 1.0);
        // A short train needs nearly every interval to be steady; a long one can carry ectopic beats.
        let needed = (0.5 + 1.0 / (beats.len() as f64).sqrt()).min(1.0);
        (beats.len() >= FEWEST && share >= needed && time > 0.4 * length as f64).then(|| Self {
            beats,
            share,
            time,
            interval: time / steady.len() as f64,
        })
    }
}

/// The samples that are the highest within `reach` on either side.
fn peaks(values: &[f64], reach: usize) -> Vec<usize> {
    let crest = |&t: &usize| values[t] > values[t - 1] && values[t] >= values[t + 1];
    let crests = (1..values.len().saturating_sub(1)).filter(crest);
    crests.filter(|&t| highest(values, t, reach) == t).collect()
}

fn highest(values: &[f64], centre: usize, reach: usize) -> usize {
    let near = centre.saturating_sub(reach)..values.len().min(centre + reach + 1);
    near.fold(centre, |best, t| if values[t] > values[best] { t } else { best })
}

#[cfg(test)]
mod tests {
    use ndarray::Array1;
    use rand::RngExt;

    use super::*;
    use crate::random::seeded;

    /// 20 s at 250 Hz of noise and drift, with pulses at intervals drawn from this range.
    fn pulses(seed: u64, height: f64, intervals: std::ops::Range<usize>) -> (Array1<f64>, usize) {
        let mut random = seeded(seed, 0);
        let mut signal = Array1::from_shape_fn(5000, |t| {
            random.random_range(-1.0..1.0) + 30.0 * (t as f64 / 300.0).sin()
        });
        let (mut at, mut count) = (40, 0);
        while at < 4950 {
            (0..5).for_each(|k| signal[at + k] += height * [0.3, 0.8, 1.0, 0.8, 0.3][k]);
            (at, count) = (at + random.random_range(intervals.clone()), count + 1);
        }
        (signal, count)
    }

    #[test]
    fn beats_that_fade_are_followed_and_silence_has_none() {
        for seed in 0..10 {
            let (mut signal, count) = pulses(seed, 40.0, 107..114);
            let mut ending_at = |height: f64| {
                let late = ndarray::s![3_500..];
                signal.slice_mut(late).assign(&pulses(seed, height, 107..114).0.slice(late));
                beat_rate(signal.view(), 250.0).unwrap().positions
            };
            assert!(ending_at(8.0).len().abs_diff(count) <= 2);
            assert!(ending_at(0.0).iter().all(|&at| at < 3_510));
        }
    }

    #[test]
    fn only_steady_pulses_have_a_rate() {
        for seed in 0..30 {
            let (steady, count) = pulses(seed, -8.0, 107..114);
            let beats = beat_rate(steady.view(), 250.0).unwrap();
            assert_eq!(beats.positions.len(), count);
            assert!((beats.per_minute - 136.4).abs() < 1.5);
            assert_eq!(beat_rate(pulses(seed, 8.0, 70..500).0.view(), 250.0), None);
            assert_eq!(beat_rate(pulses(seed, 0.0, 99..100).0.view(), 250.0), None);
        }
        let alpha = Array1::from_shape_fn(5000, |t| (t as f64 / 4.0).sin());
        assert_eq!(beat_rate(alpha.view(), 250.0), None);
        assert_eq!(beat_rate(Array1::zeros(0).view(), 250.0), None);
        assert_eq!(beat_rate(Array1::zeros(900).view(), 250.0), None);
    }
}
