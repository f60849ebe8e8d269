//! What a classifier can learn from. Nothing here copies its samples.

use ndarray::{ArrayView2, ArrayView3};

use crate::error::ensure;
use crate::{Recording, Result, Table};

pub(super) const CLIP_RATES: std::ops::RangeInclusive<f64> = 100.0..=1e6;
/// In seconds.
const LONGEST_CLIP: f64 = 600.0;

/// A view of numbers in either precision and any memory order.
#[derive(Debug, Clone, Copy)]
pub enum Matrix<'a> {
    /// Single precision.
    F32(ArrayView2<'a, f32>),
    /// Double precision.
    F64(ArrayView2<'a, f64>),
}

impl Matrix<'_> {
    pub(super) fn dim(&self) -> (usize, usize) {
        match self {
            Self::F32(view) => view.dim(),
            Self::F64(view) => view.dim(),
        }
    }

    /// Calls `visit` with the column and value of each entry of a row.
    pub(super) fn visit(&self, row: usize, mut visit: impl FnMut(usize, f64)) {
        match self {
            Self::F32(view) => {
                view.row(row).iter().enumerate().for_each(|(k, &x)| visit(k, x.into()))
            }
            Self::F64(view) => view.row(row).iter().enumerate().for_each(|(k, &x)| visit(k, x)),
        }
    }
}

/// A short sound with one channel.
#[derive(Debug, Clone, PartialEq)]
pub struct Clip {
    /// The samples, at any loudness.
    pub samples: Vec<f32>,
    /// Samples per second.
    pub rate: f64,
}

impl Clip {
    /// The mean of a recording's sensors or microphones.
    pub fn new(recording: &Recording) -> Result<Self> {
        let (rate, sensors) = (recording.known_rate("a clip")?, recording.sensors());
        ensure!(
            !sensors.is_empty() && !recording.data.is_empty(),
            Input,
            "the clip holds no samples"
        );
        let mut samples = vec![0.0; recording.data.nrows()];
        for &sensor in &sensors {
            let share = (sensors.len() as f64).recip();
            let values = samples.iter_mut().zip(recording.data.column(sensor));
            values.for_each(|(sum, value)| *sum += (value * share) as f32);
        }
        Ok(Self { samples, rate })
    }

    /// Fails unless a classifier can hear this clip.
    pub fn check(&self) -> Result<()> {
        let (rate, seconds) = (self.rate, self.samples.len() as f64 / self.rate);
        ensure!(
            CLIP_RATES.contains(&rate),
            Input,
            "the rate of {rate} Hz is outside {CLIP_RATES:?}"
        );
        ensure!(seconds > 0.0, Input, "the clip holds no samples");
        ensure!(
            seconds <= LONGEST_CLIP,
            Input,
            "it lasts {seconds:.0} s, and a clip at most {LONGEST_CLIP}; to find events in a long recording, train a detector"
        );
        let finite = self.samples.iter().fold(true, |finite, sample| finite & sample.is_finite());
        ensure!(finite, Input, "the clip has missing samples; fill them or cut them out");
        Ok(())
    }
}

/// Examples to learn from or to classify.
#[derive(Debug, Clone)]
pub enum Data<'a> {
    /// (examples, features). NaN marks a missing value.
    Matrix(Matrix<'a>),
    /// Named columns of numbers or text, without the labels.
    Table(&'a Table),
    /// One (frames, bands) matrix for each example. Their lengths may differ, and frames of NaN at
    /// the end count as padding.
    Sequences(Vec<Matrix<'a>>),
    /// Sounds, at any rates and of any lengths.
    Clips(&'a [Clip]),
}

impl Data<'_> {
    /// The number of examples.
    pub fn examples(&self) -> usize {
        match self {
            Self::Matrix(matrix) => matrix.dim().0,
            Self::Table(table) => table.rows(),
            Self::Sequences(sequences) => sequences.len(),
            Self::Clips(clips) => clips.len(),
        }
    }
}

macro_rules! conversions {
    ($($sample:ty => $variant:ident),+) => {$(
        impl<'a> From<ArrayView2<'a, $sample>> for Data<'a> {
            fn from(view: ArrayView2<'a, $sample>) -> Self {
                Self::Matrix(Matrix::$variant(view))
            }
        }

        impl<'a> From<ArrayView3<'a, $sample>> for Data<'a> {
            fn from(view: ArrayView3<'a, $sample>) -> Self {
                Self::Sequences(view.into_outer_iter().map(Matrix::$variant).collect())
            }
        }
    )+};
}
conversions!(f32 => F32, f64 => F64);
