use std::array::from_fn;
use std::ops::Range;

use ndarray::{Array1, Array2, Array4, ArrayView2, Axis, s};
use serde::{Deserialize, Serialize};

use super::demixer::Matrix;
use super::mask::mask;
use super::spectrogram::Transform;
use crate::error::ensure;
use crate::kernel::aligned::LINE;
use crate::kernel::bins::Bins;
use crate::kernel::parallel;
use crate::{Result, Sample};

/// Filters that draw each talker from the microphones of one room. Made by [`Iva`](super::Iva).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RoomUnmixing {
    /// (talkers, microphones, frequencies, real and imaginary part).
    filters: Array4<f32>,
    /// The frame size of the mask, which divides that of the filters.
    mask_frame: usize,
    leak: f32,
    /// The filters take and give `(sample − mean) / scale`.
    mean: Array1<f64>,
    scale: Array1<f64>,
    /// The microphone at which the talkers are heard.
    reference: usize,
}

/// Each microphone's offset and size, and the live ones with the reference first.
pub(super) struct Levels {
    pub mean: Array1<f64>,
    pub scale: Array1<f64>,
    pub live: Vec<usize>,
}

impl Levels {
    pub fn of<T: Sample>(data: ArrayView2<T>) -> Self {
        let moments = parallel::map(data.columns(), |column| {
            let first = column.iter().find(|x| x.is_finite()).map_or(0.0, |&x| x.into());
            let (count, sum, squares) =
                column.fold((0_usize, 0.0, 0.0), |(n, sum, squares), &x| {
                    let x: f64 = x.into() - first;
                    if x.is_finite() {
                        (n + 1, sum + x, squares + x * x)
                    } else {
                        (n, sum, squares)
                    }
                });
            let (mean, square) = (sum / count.max(1) as f64, squares / count.max(1) as f64);
            (first + mean, (square - mean * mean).sqrt())
        });
        let live: Vec<usize> = (0..moments.len()).filter(|&m| moments[m].1.is_normal()).collect();
        let scale = |&(_, scale): &(f64, f64)| if scale.is_normal() { scale } else { 1.0 };
        // A small offset can belong to a talker, and is separated like any other frequency. Only a
        // large one, which would cost digits, is taken out.
        let offset = |&(mean, scale): &(f64, f64)| if mean.abs() < scale { 0.0 } else { mean };
        Self {
            mean: moments.iter().map(offset).collect(),
            scale: moments.iter().map(scale).collect(),
            live,
        }
    }

    /// These stretches of the live microphones, joined, at unit size and with silence where a
    /// sample is missing.
    pub fn signals<T: Sample>(&self, data: ArrayView2<T>, parts: &[Range<usize>]) -> Vec<Vec<f32>> {
        parallel::map(&self.live, |&microphone| {
            let (mean, gain) = (self.mean[microphone], 1.0 / self.scale[microphone]);
            let mut signal = Vec::with_capacity(parts.iter().map(Range::len).sum());
            for part in parts {
                let samples = data.slice(s![part.clone(), microphone]);
                signal.extend((0..part.len()).map(|t| {
                    let value = ((samples[t].into() - mean) * gain) as f32;
                    if value.is_finite() { value.clamp(-1e6, 1e6) } else { 0.0 }
                }));
            }
            signal
        })
    }
}

impl RoomUnmixing {
    /// Frames in each piece of a long recording, and in the margins that make the joins exact.
    const PIECE: usize = 64;
    const MARGIN: usize = 2;

    pub(super) fn new(
        bands: &[Matrix],
        order: &[usize],
        (frame, mask_frame): (usize, usize),
        leak: f32,
        Levels { mean, scale, live }: Levels,
    ) -> Self {
        let mut filters = Array4::zeros((order.len(), mean.len(), frame / 2 + 1, 2));
        for (mut filters, &talker) in filters.outer_iter_mut().zip(order) {
            for (index, &microphone) in live.iter().enumerate() {
                for bin in 0..=frame / 2 {
                    let cell = &bands[bin / LINE][talker][index];
                    filters[[microphone, bin, 0]] = cell.re[bin % LINE];
                    filters[[microphone, bin, 1]] = cell.im[bin % LINE];
                }
            }
        }
        Self { filters, mask_frame, leak, mean, scale, reference: live[0] }
    }

    /// The number of sources that it gives.
    pub fn talkers(&self) -> usize {
        self.filters.dim().0
    }

    /// The number of channels that it takes.
    pub fn microphones(&self) -> usize {
        self.filters.dim().1
    }

    /// The samples in a frame of the filters.
    pub fn frame(&self) -> usize {
        2 * self.filters.dim().2.saturating_sub(1)
    }

    /// Refuses a model, read from outside, whose parts do not fit together.
    pub fn check(&self) -> Result<()> {
        let (talkers, microphones, _, parts) = self.filters.dim();
        let shapes = (1..=microphones).contains(&talkers)
            && parts == 2
            && [self.mean.len(), self.scale.len()] == [microphones; 2]
            && self.reference < microphones
            && (2..=self.frame()).contains(&self.mask_frame)
            && self.mask_frame.is_multiple_of(2)
            && self.frame().is_multiple_of(self.mask_frame);
        let values = self.filters.iter().all(|weight| weight.is_finite())
            && self.mean.iter().all(|mean| mean.is_finite())
            && self.scale.iter().all(|scale| scale.is_normal())
            && (0.0..=1.0).contains(&self.leak);
        ensure!(shapes && values, Input, "the model's filters are damaged; fit it again");
        Ok(())
    }

    /// (samples, talkers): each talker as heard at the first microphone that is not silent, the
    /// loudest first. A row is NaN where a microphone's sample is missing.
    pub fn sources<T: Sample>(&self, data: ArrayView2<T>) -> Result<Array2<T>> {
        ensure!(
            data.ncols() == self.microphones(),
            Input,
            "the model was fitted to {} microphones, but the recording has {}",
            self.microphones(),
            data.ncols()
        );
        let used = |&m: &usize| self.filters.slice(s![.., m, .., ..]).iter().any(|&w| w != 0.0);
        let live = (0..self.microphones()).filter(|m| *m == self.reference || used(m)).collect();
        let levels = Levels { mean: self.mean.clone(), scale: self.scale.clone(), live };
        let bands = self.bands(&levels.live);
        let (long, short) = (Transform::new(self.frame()), Transform::new(self.mask_frame));
        let (piece, margin) = (Self::PIECE * self.frame(), Self::MARGIN * self.frame());
        let scale = self.scale[self.reference];

        let mut sources = Array2::zeros((data.nrows(), self.talkers()));
        parallel::map(sources.axis_chunks_iter_mut(Axis(0), piece).enumerate(), |(n, mut out)| {
            let start = n * piece;
            let span = start.saturating_sub(margin)..data.nrows().min(start + piece + margin);
            let signals = levels.signals(data, std::slice::from_ref(&span));
            let linear = long.filter(&long.analyse(&signals), &bands, span.len());
            let talkers = mask(&short, short.analyse(&linear), self.leak, span.len());
            for (mut column, talker) in out.columns_mut().into_iter().zip(talkers) {
                let values = talker[start - span.start..].iter().take(column.len()).enumerate();
                values.for_each(|(t, &value)| column[t] = T::from_f64(f64::from(value) * scale));
            }
            for &microphone in &levels.live {
                let samples = data.slice(s![start..start + out.nrows(), microphone]);
                let missing = (0..samples.len()).filter(|&t| !samples[t].is_finite());
                missing.for_each(|t| out.row_mut(t).fill(T::nan()));
            }
        });
        Ok(sources)
    }

    fn bands(&self, microphones: &[usize]) -> Vec<Matrix> {
        let part = |band: usize, talker: usize, microphone: usize, part: usize| {
            let weight = |lane| self.filters.get([talker, microphone, band * LINE + lane, part]);
            from_fn(|lane| weight(lane).copied().unwrap_or(0.0))
        };
        let row = |band: usize, k: usize| {
            let cell = |&m: &usize| Bins { re: part(band, k, m, 0), im: part(band, k, m, 1) };
            microphones.iter().map(cell).collect()
        };
        let matrix = |band| (0..self.talkers()).map(|talker| row(band, talker)).collect();
        (0..self.filters.dim().2.div_ceil(LINE)).map(matrix).collect()
    }
}
