//! Sequences of frames, scaled band by band.

use std::ops::Range;

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use super::variation::Spectra;
use super::{Encoding, Learned, Purpose};
use crate::Result;
use crate::error::ensure;
use crate::kernel::parallel;
use crate::learn::{Examples, Kind, Matrix, Recipe};

/// Frames that Waibel's network needs for one output.
const PAPER_REACH: usize = 7;
/// Fewer bands than this are taken for sensors, not for a spectrum.
const FEWEST_BANDS: usize = 12;

/// Each band becomes `(value − centre) / spread`, and a missing value 0.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(in crate::learn) struct Scaling {
    centre: Array1<f64>,
    spread: Array1<f64>,
    /// The number of frames that every example must have, for an MLP.
    frames: Option<usize>,
    /// Shorter examples are padded with zeros to this many frames.
    shortest: usize,
    /// Whether flat frames at either end count as padding.
    trim: bool,
}

/// Scaled sequences.
pub(super) struct Frames {
    pub width: usize,
    pub examples: Vec<Vec<f32>>,
}

impl Examples for Frames {
    fn width(&self) -> usize {
        self.width
    }

    fn frames(&self, example: usize) -> usize {
        self.examples[example].len() / self.width
    }

    fn append(&self, example: usize, _: Option<u64>, out: &mut Vec<f32>) {
        out.extend_from_slice(&self.examples[example]);
    }
}

impl Frames {
    /// Whether there are many bands, each much like the next and like itself a frame later.
    fn look_like_spectra(&self) -> bool {
        let sample = || self.examples.iter().step_by(self.examples.len().div_ceil(200));
        let product = |lag: usize| -> f32 {
            sample()
                .flat_map(|values| values.iter().zip(values.iter().skip(lag)))
                .map(|(a, b)| a * b)
                .sum()
        };
        self.width >= FEWEST_BANDS && product(1).min(product(self.width)) > 0.6 * product(0)
    }
}

impl Scaling {
    pub(super) fn learn(sequences: &[Matrix], purpose: Purpose) -> Result<Learned> {
        let scaling = Self::fit(sequences, purpose.rows, purpose)?;
        let frames = scaling.encode(sequences, purpose.rows)?;
        let varied = purpose.recipe == Recipe::Auto && frames.look_like_spectra();
        let stretch = purpose.network == Kind::Tdnn;
        let examples: Box<dyn Examples> = if varied {
            Box::new(Spectra { frames, stretch, adapt: false })
        } else {
            Box::new(frames)
        };
        Ok(Learned {
            encoding: Encoding::Sequences(scaling),
            examples,
            varied,
            unrelated: vec![],
            notes: vec![],
        })
    }

    /// Z-scores; or for the paper's recipe one scale for all bands, from 0 to 1.
    pub(super) fn fit(sequences: &[Matrix], rows: &[usize], purpose: Purpose) -> Result<Self> {
        let (frames, bands) = sequences[rows[0]].dim();
        ensure!(frames > 0 && bands > 0, Input, "example {} is empty", rows[0] + 1);
        let paper = purpose.recipe == Recipe::Paper;
        let trim = !paper && purpose.network == Kind::Tdnn && bands >= FEWEST_BANDS;
        // For each band: the count, mean and summed squared deviation, by Welford's update.
        let mut moments = Array2::<f64>::zeros((bands, 3));
        let (mut low, mut high) = (f64::MAX, f64::MIN);
        let all = moments.as_slice_mut().expect("the layout is standard").as_chunks_mut::<3>().0;
        for &row in rows.iter().step_by(rows.len().div_ceil(1_000)) {
            let sequence = fitting(sequences, row, bands)?;
            for frame in unpadded(sequence, trim) {
                sequence.visit(frame, |band, value| {
                    if value.is_finite() {
                        let [count, mean, squares] = &mut all[band];
                        let gap = value - *mean;
                        *count += 1.0;
                        *mean += gap / *count;
                        *squares += gap * (value - *mean);
                        (low, high) = (low.min(value), high.max(value));
                    }
                });
            }
        }

        let (centre, spread) = if paper {
            (Array1::from_elem(bands, low.min(high)), Array1::from_elem(bands, high - low))
        } else {
            (moments.column(1).to_owned(), (&moments.column(2) / &moments.column(0)).sqrt())
        };
        let spread = spread.mapv(|spread| if spread.is_normal() { spread } else { 1.0 });
        let (frames, shortest) = match purpose.network {
            Kind::Mlp => (Some(frames), frames),
            Kind::Tdnn => (None, if paper { PAPER_REACH } else { 1 }),
        };
        Ok(Self { centre, spread, frames, shortest, trim })
    }

    pub(super) fn encode(&self, sequences: &[Matrix], rows: &[usize]) -> Result<Frames> {
        let jobs = parallel::map(rows.chunks(32), |rows| {
            rows.iter().map(|&row| self.scale(sequences, row)).collect::<Vec<_>>()
        });
        Ok(Frames {
            width: self.centre.len(),
            examples: jobs.into_iter().flatten().collect::<Result<_>>()?,
        })
    }

    fn scale(&self, sequences: &[Matrix], row: usize) -> Result<Vec<f32>> {
        let bands = self.centre.len();
        let sequence = fitting(sequences, row, bands)?;
        let kept = unpadded(sequence, self.trim);
        let (frames, number) = (kept.len(), row + 1);
        if let Some(wanted) = self.frames {
            ensure!(
                frames == wanted,
                Input,
                "example {number} has {frames} frames where the MLP takes {wanted}; the tdnn network takes any number"
            );
        }
        let (mut scaled, mut used, mut infinite) = (vec![0.0; frames * bands], 0, false);
        for (frame, out) in scaled.chunks_mut(bands).enumerate() {
            sequence.visit(kept.start + frame, |band, value| {
                if !value.is_nan() {
                    out[band] =
                        ((value - self.centre[band]) / self.spread[band]).clamp(-50.0, 50.0) as f32;
                    (used, infinite) = (frame + 1, infinite | value.is_infinite());
                }
            });
        }
        ensure!(used > 0, Input, "example {number} is empty");
        ensure!(
            !infinite,
            Input,
            "example {number} holds an infinite value; if it is the log of zero, add a floor first"
        );
        scaled.resize(used.max(self.shortest) * bands, 0.0);
        Ok(scaled)
    }

    pub(super) fn check(&self) -> Result<(usize, [usize; 2])> {
        let bands = self.centre.len();
        ensure!(
            self.spread.len() == bands
                && self.centre.iter().all(|centre| centre.is_finite())
                && self.spread.iter().all(|spread| spread.is_normal())
                && self
                    .frames
                    .map_or(self.shortest <= PAPER_REACH, |frames| frames == self.shortest),
            Input,
            "the scaling of the bands is inconsistent"
        );
        Ok((bands, [self.shortest, self.frames.unwrap_or(usize::MAX)]))
    }
}

/// The frames that are left once, with `trim`, those at the ends with one value in every band are cut off.
fn unpadded(sequence: Matrix, trim: bool) -> Range<usize> {
    let all = 0..sequence.dim().0;
    let varies = |&frame: &usize| {
        let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
        sequence.visit(frame, |_, value| (low, high) = (low.min(value), high.max(value)));
        low < high
    };
    let ends = trim.then(|| all.clone().find(varies).zip(all.clone().rfind(varies)));
    ends.flatten().map_or(all, |(first, last)| first..last + 1)
}

fn fitting<'a>(sequences: &[Matrix<'a>], row: usize, bands: usize) -> Result<Matrix<'a>> {
    let found = sequences[row].dim().1;
    ensure!(found == bands, Input, "example {} has {found} bands, not {bands}", row + 1);
    Ok(sequences[row])
}
