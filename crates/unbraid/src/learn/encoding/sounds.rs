//! Sound clips: one rate, no silence at the ends, no dependence on loudness, and in training a
//! random change of voice and pace.

use ndarray::{Array2, ArrayView1, ArrayView2, Axis, s};
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::sequences::{Frames, Scaling};
use super::{Encoding, Learned, Purpose};
use crate::dsp::resample;
use crate::error::ensure;
use crate::features::{Framing, Lpcc, Mel};
use crate::kernel::parallel;
use crate::kernel::product::{Shape, Store, Strided, multiply};
use crate::learn::data::CLIP_RATES;
use crate::learn::{Clip, Examples, Kind, Matrix, Recipe};
use crate::random::seeded;
use crate::{Error, Result};

const BANDS: usize = 32;

/// How a model hears clips.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(in crate::learn) struct Hearing {
    ear: Ear,
    scaling: Scaling,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Ear {
    rate: f64,
    features: Features,
    /// Sound at either end that is this many decibels below the loudest is cut off.
    silence: f64,
    length: Length,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Features {
    /// Normalised to their peak.
    Mel(Mel),
    Lpcc(Lpcc),
}

/// Which frames of a clip are used.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Length {
    All,
    First(usize),
    /// This many, evenly spaced.
    Spread(usize),
}

impl Hearing {
    pub(super) fn learn(clips: &[Clip], purpose: Purpose) -> Result<Learned> {
        // At any rate above the lowest, a clip's bandwidth could give its class away.
        let rates = || purpose.rows.iter().map(|&row| clips[row].rate);
        let rate = rates().fold(*CLIP_RATES.end(), f64::min).max(*CLIP_RATES.start());
        let mixed = rates().any(|other| other != rate);
        let notes = mixed.then(|| {
            format!("the clips differ in rate, so all were resampled to the lowest, {rate} Hz")
        });
        let mel = |bands: usize| {
            Features::Mel(Mel { bands, ..Mel::framed(rate, Framing::new(rate, 0.97)) })
        };
        let (features, length) = match (purpose.recipe, purpose.network) {
            (Recipe::Auto, Kind::Tdnn) => (mel(BANDS), Length::All),
            (Recipe::Auto, Kind::Mlp) => (mel(BANDS), Length::Spread(16)),
            (Recipe::Paper, Kind::Tdnn) => (mel(16), Length::First(15)),
            (Recipe::Paper, Kind::Mlp) => (Features::Lpcc(Lpcc::new(rate)), Length::First(5)),
        };
        let ear = Ear { rate, features, silence: 35.0, length };
        let heard = ear.hear_all(clips, purpose.rows)?;
        let (views, all) = (views(&heard), Vec::from_iter(0..heard.len()));
        let scaling = Scaling::fit(&views, &all, purpose)?;
        let frames = scaling.encode(&views, &all)?;
        let examples: Box<dyn Examples> = match purpose.recipe {
            Recipe::Auto => Box::new(Varied { frames, stretch: length == Length::All }),
            Recipe::Paper => Box::new(frames),
        };
        Ok(Learned {
            encoding: Encoding::Clips(Self { ear, scaling }),
            examples,
            notes: notes.into_iter().collect(),
        })
    }

    pub(super) fn encode(&self, clips: &[Clip], rows: &[usize]) -> Result<Frames> {
        let heard = self.ear.hear_all(clips, rows)?;
        self.scaling.encode(&views(&heard), &Vec::from_iter(0..heard.len()))
    }

    pub(super) fn check(&self) -> Result<(usize, [usize; 2])> {
        let Ear { rate, features, silence, length } = self.ear;
        match features {
            Features::Mel(mel) => mel.check()?,
            Features::Lpcc(lpcc) => lpcc.check()?,
        }
        let few =
            matches!(length, Length::All | Length::First(1..=1_000) | Length::Spread(1..=1_000));
        let paced = self.ear.framing().hop as f64 >= rate / 1e3;
        ensure!(
            CLIP_RATES.contains(&rate) && silence >= 0.0 && few && paced,
            Input,
            "the settings for sound are out of range"
        );
        self.scaling.check()
    }
}

fn views(heard: &[Array2<f32>]) -> Vec<Matrix<'_>> {
    heard.iter().map(|frames| Matrix::F32(frames.view())).collect()
}

impl Ear {
    fn framing(&self) -> Framing {
        match self.features {
            Features::Mel(mel) => mel.framing,
            Features::Lpcc(lpcc) => lpcc.framing,
        }
    }

    fn hear_all(&self, clips: &[Clip], rows: &[usize]) -> Result<Vec<Array2<f32>>> {
        let hear = |&row: &usize| {
            self.hear(&clips[row])
                .map_err(|error| Error::Input(format!("clip {}: {error}", row + 1)))
        };
        let jobs = parallel::map(rows.chunks(16), |rows| rows.iter().map(hear).collect::<Vec<_>>());
        jobs.into_iter().flatten().collect()
    }

    fn hear(&self, clip: &Clip) -> Result<Array2<f32>> {
        clip.check()?;
        let mut samples = ArrayView1::from(&clip.samples).to_owned();
        samples -= samples.mean().unwrap_or(0.0);
        if clip.rate != self.rate {
            let column = samples.mapv(f64::from).insert_axis(Axis(1));
            samples = resample(column.view(), clip.rate, self.rate)?.column(0).mapv(|x| x as f32);
        }
        let peak = samples.fold(f32::MIN_POSITIVE, |peak, sample| peak.max(sample.abs()));
        let Framing { length, hop, .. } = self.framing();
        let mut sound: Vec<f32> = samples.iter().map(|sample| sample / peak).collect();

        let energies: Vec<f32> = sound
            .chunks(hop)
            .map(|part| ArrayView1::from(part).dot(&ArrayView1::from(part)))
            .collect();
        let quiet = energies.iter().fold(0.0, |a: f32, &b| a.max(b))
            * 10_f64.powf(-self.silence / 10.0) as f32;
        let first = energies.iter().position(|&energy| energy >= quiet).unwrap_or(0);
        let last = energies.iter().rposition(|&energy| energy >= quiet).unwrap_or(0);
        let (start, mut end) = (first.saturating_sub(1) * hop, (last + 2) * hop);
        if let Length::First(frames) = self.length {
            end = start + (frames - 1) * hop;
        }
        sound.resize(end + length, 0.0);
        let sound = ArrayView1::from(&sound[start..]);

        let mut frames = match self.features {
            Features::Lpcc(lpcc) => lpcc.apply(sound)?,
            Features::Mel(mel) => {
                let mut bands = mel.apply(sound)?;
                let range = 60.0 as f32;
                bands *= 60.0 / range;
                Mel::normalise_peak(&mut bands);
                let cmn = 0.0 as f32;
                let mean = bands.mean_axis(Axis(0)).unwrap() * cmn;
                bands - mean
            }
        };
        if let Length::Spread(count) = self.length {
            frames = stretched(frames.view(), count);
        }
        Ok(frames)
    }
}

/// `count` frames that span the same time, by linear interpolation.
fn stretched(frames: ArrayView2<f32>, count: usize) -> Array2<f32> {
    let (last, width) = (frames.nrows() - 1, frames.ncols());
    let values = frames.as_slice().expect("the layout is standard");
    let mut out = Vec::with_capacity(count * width);
    for frame in 0..count {
        let place = (frame * last) as f32 / (count - 1).max(1) as f32;
        let before = (place as usize).min(last);
        let (early, late) =
            (&values[before * width..][..width], &values[last.min(before + 1) * width..][..width]);
        out.extend(early.iter().zip(late).map(|(a, b)| a + (b - a) * (place - before as f32)));
    }
    Array2::from_shape_vec((count, width), out).expect("the length fits the shape")
}

/// Clips that sound a little different each time that they are trained on.
struct Varied {
    frames: Frames,
    /// Whether the number of frames may change.
    stretch: bool,
}

impl Examples for Varied {
    fn width(&self) -> usize {
        BANDS
    }

    fn frames(&self, example: usize) -> usize {
        self.frames.frames(example)
    }

    fn append(&self, example: usize, variation: Option<u64>, out: &mut Vec<f32>) {
        let Some(seed) = variation else { return self.frames.append(example, None, out) };
        let mut random = seeded(seed, 0);
        let mut within = |limit: f64| (limit * random.random_range(-1.0..1.0)) as f32;
        let length = self.frames(example);
        let clip = ArrayView2::from_shape((length, BANDS), &self.frames.examples[example])
            .expect("the length fits the shape");

        // Another pace, and ends cut a little differently.
        let mut cut = || (within(0.1).max(0.0) * length as f32) as usize;
        let clip = clip.slice(s![cut()..length - cut(), ..]);
        let count = if self.stretch {
            (clip.nrows() as f32 * within(0.3).exp()).ceil() as usize
        } else {
            length
        };
        let clip = stretched(clip, count);

        // A longer or shorter vocal tract, and one run of bands masked.
        let (scale, shift, contrast) = (within(0.1).exp(), within(0.5), within(0.2).exp());
        let (middle, reach) = ((within(0.5) + 0.5) * BANDS as f32, within(3.0).abs());
        let mut warp = [0.0; BANDS * BANDS];
        for band in (0..BANDS).filter(|&band| (band as f32 - middle).abs() >= reach) {
            let place = (band as f32 * scale + shift).clamp(0.0, BANDS as f32 - 1.001);
            let (below, share) = (place as usize, place.fract());
            warp[below * BANDS + band] = contrast * (1.0 - share);
            warp[(below + 1) * BANDS + band] = contrast * share;
        }

        // Another microphone: a smooth random colouring.
        let waves = [0; 5].map(|_| within(0.3));
        let colour: [f32; BANDS] = std::array::from_fn(|band| {
            // Chebyshev polynomials, by their recurrence.
            let x = 2.0 * band as f32 / (BANDS - 1) as f32 - 1.0;
            waves
                .iter()
                .fold((0.0, 1.0, x), |(sum, a, b), wave| (sum + wave * a, b, 2.0 * x * b - a))
                .0
        });
        let start = out.len();
        (0..count).for_each(|_| out.extend(colour));
        let frames = Strided::rows(clip.as_slice().expect("the layout is standard"), BANDS);
        let shape = Shape { rows: count, depth: BANDS, columns: BANDS };
        multiply(&mut out[start..], BANDS, Store::Add, frames, Strided::rows(&warp, BANDS), shape);

        // One run of frames masked.
        let masked = (within(0.15).abs() * count as f32) as usize;
        let first = (within(1.0).abs() * (count - masked) as f32) as usize;
        out[start + first * BANDS..][..masked * BANDS].fill(0.0);
    }
}
