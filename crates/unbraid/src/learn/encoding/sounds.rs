//! Sound clips: one rate, no silence at the ends, and no dependence on loudness.

use ndarray::{Array2, ArrayView1, Axis};
use serde::{Deserialize, Serialize};

use super::sequences::{Frames, Scaling};
use super::variation::{Spectra, stretched};
use super::{Encoding, Learned, Purpose};
use crate::dsp::resample;
use crate::error::ensure;
use crate::features::{Framing, Lpcc, Mel};
use crate::kernel::parallel;
use crate::learn::data::CLIP_RATES;
use crate::learn::{Clip, Examples, Kind, Matrix, Recipe};
use crate::{Error, Result};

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
    /// The same, each averaged with its neighbours to hide the voice's pitch, and then adapted.
    Envelope(Mel),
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
        let note = mixed.then(|| {
            format!("the clips differ in rate, so all were resampled to the lowest, {rate} Hz")
        });
        let mel = |bands: usize, emphasis: f64| Mel {
            bands,
            ..Mel::framed(rate, Framing::new(rate, emphasis))
        };
        let (features, length) = match (purpose.recipe, purpose.network) {
            (Recipe::Auto, Kind::Tdnn) => (Features::Envelope(mel(32, 0.0)), Length::All),
            (Recipe::Auto, Kind::Mlp) => (Features::Envelope(mel(32, 0.0)), Length::Spread(16)),
            (Recipe::Paper, Kind::Tdnn) => (Features::Mel(mel(16, 0.97)), Length::First(15)),
            (Recipe::Paper, Kind::Mlp) => (Features::Lpcc(Lpcc::new(rate)), Length::First(5)),
        };
        let ear = Ear { rate, features, silence: 25.0, length };
        let heard = ear.hear_all(clips, purpose.rows)?;
        let (views, all) = (views(&heard), Vec::from_iter(0..heard.len()));
        let scaling = Scaling::fit(&views, &all, purpose)?;
        let examples = ear.examples(scaling.encode(&views, &all)?);
        let (encoding, varied) =
            (Encoding::Clips(Self { ear, scaling }), purpose.recipe == Recipe::Auto);
        Ok(Learned {
            encoding,
            examples,
            varied,
            unrelated: vec![],
            notes: note.into_iter().collect(),
        })
    }

    pub(super) fn encode(&self, clips: &[Clip], rows: &[usize]) -> Result<Box<dyn Examples>> {
        let heard = self.ear.hear_all(clips, rows)?;
        Ok(self.ear.examples(self.scaling.encode(&views(&heard), &Vec::from_iter(0..heard.len()))?))
    }

    pub(super) fn check(&self) -> Result<(usize, [usize; 2])> {
        let Ear { rate, features, silence, length } = self.ear;
        match features {
            Features::Mel(mel) | Features::Envelope(mel) => mel.check()?,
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
            Features::Mel(mel) | Features::Envelope(mel) => mel.framing,
            Features::Lpcc(lpcc) => lpcc.framing,
        }
    }

    fn examples(&self, frames: Frames) -> Box<dyn Examples> {
        match self.features {
            Features::Envelope(_) => {
                Box::new(Spectra { frames, stretch: self.length == Length::All, adapt: true })
            }
            _ => Box::new(frames),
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
        let sound = self.trimmed(self.levelled(clip)?);
        let sound = ArrayView1::from(&sound);
        let mut frames = match self.features {
            Features::Lpcc(lpcc) => lpcc.apply(sound)?,
            Features::Mel(mel) | Features::Envelope(mel) => {
                let mut bands = mel.apply(sound)?;
                Mel::normalise_peak(&mut bands);
                bands
            }
        };
        let width = frames.ncols();
        let values = frames.as_slice_mut().expect("the layout is standard");
        if let Features::Envelope(_) = self.features {
            for frame in values.chunks_mut(width) {
                let mut below = frame[0];
                for band in 0..width {
                    let (own, above) = (frame[band], frame[(band + 1).min(width - 1)]);
                    (frame[band], below) = (0.4 * own + 0.3 * (below + above), own);
                }
            }
        }
        if let Length::Spread(count) = self.length {
            return Ok(Array2::from_shape_vec((count, width), stretched(values, width, count))
                .expect("the length fits the shape"));
        }
        Ok(frames)
    }

    /// The samples at the model's rate, with no offset and a peak of 1.
    fn levelled(&self, clip: &Clip) -> Result<Vec<f32>> {
        clip.check()?;
        let mut samples = ArrayView1::from(&clip.samples).to_owned();
        samples -= samples.mean().unwrap_or(0.0);
        if clip.rate != self.rate {
            let column = samples.mapv(f64::from).insert_axis(Axis(1));
            samples = resample(column.view(), clip.rate, self.rate)?.column(0).mapv(|x| x as f32);
        }
        // Magnitudes are in the order of their bits, and whole numbers vectorise where floats do not.
        let peak =
            samples.iter().map(|sample| sample.abs().to_bits()).max().map_or(0.0, f32::from_bits);
        let gain = peak.max(f32::MIN_POSITIVE).recip();
        Ok(samples.iter().map(|sample| sample * gain).collect())
    }

    /// The samples of the frames to use, with silence added where they reach past the end.
    fn trimmed(&self, mut sound: Vec<f32>) -> Vec<f32> {
        let Framing { length, hop, .. } = self.framing();
        let energies: Vec<f32> =
            sound.chunks(hop).map(ArrayView1::from).map(|part| part.dot(&part)).collect();
        let quiet = energies.iter().fold(0.0, |a: f32, &b| a.max(b))
            * 10_f64.powf(-self.silence / 10.0) as f32;
        let first =
            energies.iter().position(|&energy| energy >= quiet).unwrap_or(0).saturating_sub(1);
        let last = match self.length {
            Length::First(frames) => first + frames - 1,
            _ => energies.iter().rposition(|&energy| energy >= quiet).unwrap_or(0) + 2,
        };
        sound.resize(last * hop + length, 0.0);
        sound.drain(..first * hop);
        sound
    }
}
