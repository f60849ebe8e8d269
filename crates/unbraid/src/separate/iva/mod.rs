//! Frequency-domain separation of talkers in a room. `docs/methods/iva.md` has the equations.

mod align;
mod count;
mod delays;
mod demixer;
mod mask;
mod model;
mod passes;
mod spectrogram;
#[cfg(test)]
mod tests;

use std::ops::Range;

use ndarray::{ArrayView2, s};

pub use delays::has_delays;
use demixer::Demixer;
use model::Levels;
pub use model::RoomUnmixing;
use spectrogram::{Spectrogram, Transform};

use crate::error::ensure;
use crate::{Progress, Result, Sample, dsp};

/// The work grows with the fourth power of the talkers and the square of the microphones.
const MOST_TALKERS: usize = 8;
const MOST_MICROPHONES: usize = 64;
/// Guided passes after the blind one, and the steps of both that progress counts.
const ROUNDS: usize = 2;
const STEPS: usize = 3 + ROUNDS;

/// Independent vector analysis, for microphones in a room.
///
/// ```
/// use ndarray::Array2;
/// use unbraid::Progress;
/// use unbraid::separate::{Iva, has_delays};
///
/// let talker = |k: usize, t: usize| {
///     let loudness = (t as f64 / (900.0 + 700.0 * k as f64)).sin().powi(4);
///     let noise = (((t * (k + 1)) as f64).sin() * 1e5).fract();
///     loudness * noise
/// };
/// // Each talker reaches the far microphone three samples late.
/// let room = Array2::from_shape_fn((40_000, 2), |(t, m)| talker(m, t + 3) + talker(1 - m, t));
/// assert!(has_delays(room.view(), Some(8000.0)));
///
/// let model = Iva { rate: Some(8000.0), ..Iva::default() }.fit(room.view(), Progress::SILENT)?;
/// assert_eq!(model.sources(room.view())?.dim(), (40_000, 2));
/// # Ok::<(), unbraid::Error>(())
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Iva {
    /// The number of talkers. `None` finds it from the data, and gives at least two.
    pub sources: Option<usize>,
    /// Samples per second, which set the frame sizes. `None` suits 8 to 22 kHz.
    pub rate: Option<f64>,
}

impl Iva {
    /// Fits filters to (samples, microphones). Of a long recording it uses two minutes, spread
    /// over the parts that are not silent.
    pub fn fit<T: Sample>(&self, data: ArrayView2<T>, progress: Progress) -> Result<RoomUnmixing> {
        let short = mask_frame(self.rate);
        let levels = self.checked(data, short)?;
        let signals = levels.signals(data, &excerpts(data, &levels, 120 * short, 16));
        let length = signals[0].len();
        // Long frames hold more of the echoes, but enough of them must be left to learn from.
        let fewest = if self.rate.is_some() { 12 } else { 20 };
        let multiple = [10, 8, 6, 5, 4, 3, 2].into_iter().find(|n| n * fewest * short <= length);
        let multiple = multiple.unwrap_or(1);
        let (middle, long) = ((2 * multiple).div_ceil(5) * short, multiple * short);

        let mut talkers = {
            let transform = Transform::new(middle);
            let microphones = transform.analyse(&signals);
            let demixers = self.blind(&microphones, progress)?;
            let filters: Vec<_> = demixers.iter().map(Demixer::filters).collect();
            transform.filter(&microphones, &filters, length)
        };
        let (masking, filtering) = (Transform::new(short), Transform::new(long));
        let microphones = filtering.analyse(&signals);
        drop(signals);
        let (mut filters, mut leak) = (Vec::new(), 1.0);
        for round in 0..ROUNDS {
            progress.report("separating talkers", STEPS - ROUNDS + round, STEPS)?;
            if round > 0 {
                talkers = filtering.filter(&microphones, &filters, length);
            }
            let spectra = masking.analyse(&talkers);
            if round + 1 == ROUNDS {
                leak = mask::leak(&spectra);
            }
            let guides = mask::mask(&masking, spectra, 1.0, length);
            filters = passes::guided(&microphones, &filtering.analyse(&guides));
        }

        let power: Vec<f32> = talkers
            .iter()
            .map(|talker| ndarray::aview1(talker).dot(&ndarray::aview1(talker)))
            .collect();
        let mut order: Vec<usize> = (0..talkers.len()).collect();
        order.sort_by(|&a, &b| power[b].total_cmp(&power[a]));
        order.truncate(self.sources.unwrap_or(usize::MAX));
        Ok(RoomUnmixing::new(&filters, &order, (long, short), leak, levels))
    }

    fn checked<T: Sample>(&self, data: ArrayView2<T>, short: usize) -> Result<Levels> {
        self.rate.map_or(Ok(()), dsp::check_rate)?;
        let (samples, microphones) = data.dim();
        ensure!(
            (2..=MOST_MICROPHONES).contains(&microphones),
            Input,
            "IVA takes 2 to {MOST_MICROPHONES} microphones as (samples, microphones), not {microphones}"
        );
        ensure!(
            samples >= 8 * short,
            Input,
            "IVA needs at least {} samples, and does well from a few seconds; the recording has {samples}",
            8 * short
        );
        let levels = Levels::of(data);
        let live = levels.live.len();
        ensure!(
            live >= 2,
            Input,
            "IVA needs sound at two microphones, but {} of the {microphones} are silent",
            microphones - live
        );
        let most = live.min(MOST_TALKERS);
        ensure!(
            self.sources.is_none_or(|sources| (1..=most).contains(&sources)),
            Parameter,
            "IVA can give 1 to {most} talkers from {live} microphones with sound, not {}",
            self.sources.unwrap_or(0)
        );
        Ok(levels)
    }

    /// The blind fit with the number of talkers asked for, or with as many as are really there.
    fn blind(&self, microphones: &[Spectrogram], progress: Progress) -> Result<Vec<Demixer>> {
        let mut best = passes::blind(microphones, self.sources.unwrap_or(2).max(2), progress)?;
        if self.sources.is_none() {
            for talkers in 3..=microphones.len().min(MOST_TALKERS) {
                let trial = passes::blind(microphones, talkers, progress)?;
                if !count::all_are_talkers(&trial) {
                    break;
                }
                best = trial;
            }
        }
        Ok(best)
    }
}

/// The quick transform size nearest to 64 ms, over which speech is sparsest.
fn mask_frame(rate: Option<f64>) -> usize {
    let wanted = 0.064 * rate.unwrap_or(16_000.0);
    let sizes = (4..=14).flat_map(|power| [2_usize << power, 3 << power]);
    let distance = |size: &usize| (*size as f64 / wanted).ln().abs();
    sizes.min_by(|a, b| distance(a).total_cmp(&distance(b))).expect("there are sizes")
}

/// The whole of a short recording; of a long one, `count` stretches spread over its loud parts.
fn excerpts<T: Sample>(
    data: ArrayView2<T>,
    levels: &Levels,
    length: usize,
    count: usize,
) -> Vec<Range<usize>> {
    let pieces = data.nrows().div_ceil(length);
    let edge = |piece: usize| piece * data.nrows() / pieces;
    let mut parts: Vec<_> = (0..pieces).map(|piece| edge(piece)..edge(piece + 1)).collect();
    if parts.len() > count {
        let microphone = levels.live[0];
        let (mean, quiet) = (levels.mean[microphone], 0.5 * levels.scale[microphone]);
        let is_loud = |&sample: &T| (sample.into() - mean).abs() > quiet;
        let loud =
            |part: &Range<usize>| data.slice(s![part.clone(), microphone]).iter().any(is_loud);
        parts.retain(loud);
    }
    let taken = count.min(parts.len());
    (0..taken).map(|n| parts[n * parts.len() / taken].clone()).collect()
}
