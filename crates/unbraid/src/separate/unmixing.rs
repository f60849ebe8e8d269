//! A fitted linear separation, and what is known of how the fit went.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, Axis, ShapeBuilder, Zip};
use serde::{Deserialize, Serialize};

use super::Method;
use crate::Result;
use crate::error::ensure;
use crate::kernel::linalg::{Accum, multiply_into};
use crate::kernel::{Sample, memory, parallel};

/// The sources are `matrix · (x − mean)`. They have unit variance and come strongest first, each
/// with a positive weight on the channel that it dominates most.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Unmixing {
    /// (components, channels)
    pub matrix: Array2<f64>,
    /// (channels, components): how each source reaches the channels.
    pub mixing: Array2<f64>,
    /// The mean of each channel.
    pub mean: Array1<f64>,
    /// How the fit went.
    pub diagnostics: Diagnostics,
}

/// How a fit went.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Diagnostics {
    /// The method that ran.
    pub method: Method,
    /// The number of independent directions in the data.
    pub rank: usize,
    /// Iterations taken; an online method counts its one pass.
    pub iterations: usize,
    /// False if the fit stopped at its iteration limit.
    pub converged: bool,
    /// How far each iteration was from a stationary point: the largest turn of a component for
    /// FastICA, and the log-likelihood still within reach for the other batch methods.
    pub history: Array1<f64>,
    /// Each component's share of a channel's variance, averaged over the channels.
    pub variance_share: Array1<f64>,
    /// The samples that the fit did not see, in order.
    pub left_out: Vec<LeftOut>,
    /// The cut-off of the high-pass through which the fit saw drifting data, in cycles per sample.
    pub high_pass: Option<f64>,
    /// What the user should know, in whole sentences.
    pub notes: Vec<String>,
}

/// A span that was left out of a fit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftOut {
    /// Sample numbers, from zero.
    pub samples: Range<usize>,
    /// Why.
    pub reason: Reason,
}

/// Why samples were left out of a fit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// A channel has no value there.
    Missing,
    /// A rare excursion far beyond anything that recurs.
    Burst,
    /// Every channel keeps one value there, as in padding or a dropout.
    Silence,
}

impl Unmixing {
    /// The number of sources.
    pub fn components(&self) -> usize {
        self.matrix.nrows()
    }

    /// The number of channels.
    pub fn channels(&self) -> usize {
        self.matrix.ncols()
    }

    /// The sources of `data`, as (samples, components). A missing sample is missing in all of them.
    pub fn sources<T: Sample>(&self, data: ArrayView2<T>) -> Result<Array2<T>> {
        check_width(data.ncols(), self.channels(), "channels")?;
        let (matrix, mean) = (self.matrix.t().mapv(T::from_f64), self.tiled_mean(data));
        Ok(by_stretches(data, self.components(), |stretch, out| {
            multiply_into(out, Accum::Replace, &centred(stretch, &mean), &matrix);
        }))
    }

    /// The channels that these `sources` add up to.
    pub fn mix<T: Sample>(&self, sources: ArrayView2<T>) -> Result<Array2<T>> {
        check_width(sources.ncols(), self.components(), "components")?;
        let mixing = self.mixing.t().mapv(T::from_f64);
        let mean = tiled(&self.mean, stretch_length(sources, self.channels()), false);
        Ok(by_stretches(sources, self.channels(), |stretch, mut out| {
            out.assign(&mean.slice_axis(Axis(0), (..stretch.nrows()).into()));
            multiply_into(out, Accum::Add, &stretch, &mixing);
        }))
    }

    /// `data` less what these components add to it. With none, it comes back unchanged.
    pub fn remove<T: Sample>(
        &self,
        data: ArrayView2<T>,
        components: &[usize],
    ) -> Result<Array2<T>> {
        check_width(data.ncols(), self.channels(), "channels")?;
        let components = distinct(components, self.components())?;
        if components.is_empty() {
            return Ok(data.to_owned());
        }
        let matrix = self.matrix.select(Axis(0), &components).t().mapv(T::from_f64);
        let mixing =
            self.mixing.select(Axis(1), &components).t().mapv(|weight| T::from_f64(-weight));
        let mean = self.tiled_mean(data);
        Ok(by_stretches(data, self.channels(), |stretch, mut out| {
            let mut sources = Array2::zeros((stretch.nrows(), components.len()));
            multiply_into(sources.view_mut(), Accum::Replace, &centred(stretch, &mean), &matrix);
            out.assign(&stretch);
            multiply_into(out, Accum::Add, &sources, &mixing);
        }))
    }

    fn tiled_mean<T: Sample>(&self, data: ArrayView2<T>) -> Array2<f64> {
        let by_columns = data.strides()[0].abs() < data.strides()[1].abs();
        tiled(&self.mean, stretch_length(data, 0), by_columns)
    }

    /// Checks that the parts fit together, as they may not after loading or editing.
    pub fn check(&self) -> Result<()> {
        let (components, channels) = self.matrix.dim();
        let shaped = self.mixing.dim() == (channels, components)
            && self.mean.len() == channels
            && self.diagnostics.variance_share.len() == components;
        ensure!(
            shaped && (1..=channels).contains(&components),
            Input,
            "the matrices of the separation do not fit together"
        );
        let finite =
            self.matrix.iter().chain(&self.mixing).chain(&self.mean).all(|value| value.is_finite());
        ensure!(finite, Input, "the separation holds values that are not finite");
        Ok(())
    }
}

pub(super) fn check_width(found: usize, expected: usize, what: &str) -> Result<()> {
    ensure!(
        found == expected,
        Input,
        "the data has {found} columns, but the model has {expected} {what}; arrays are (samples, {what})"
    );
    Ok(())
}

/// Component numbers, checked against their count, in order and without repeats.
pub(super) fn distinct(components: &[usize], count: usize) -> Result<Vec<usize>> {
    let mut components = components.to_vec();
    components.sort_unstable();
    components.dedup();
    let last = components.last().copied().unwrap_or(0);
    ensure!(
        last < count,
        Parameter,
        "there is no component {last}; they are numbered 0 to {}",
        count - 1
    );
    Ok(components)
}

/// A frame repeated in the data's memory order, so that even a few channels make one long loop.
fn tiled<T: Sample>(frame: &Array1<f64>, rows: usize, by_columns: bool) -> Array2<T> {
    let frame: Vec<T> = frame.iter().map(|&value| T::from_f64(value)).collect();
    let values = match by_columns {
        true => frame.iter().flat_map(|&value| std::iter::repeat_n(value, rows)).collect(),
        false => frame.repeat(rows),
    };
    Array2::from_shape_vec((rows, frame.len()).set_f(by_columns), values)
        .expect("the length fits the shape")
}

fn centred<T: Sample>(stretch: ArrayView2<T>, mean: &Array2<f64>) -> Array2<T> {
    // An infinite value is missing too, and must not pass for a huge one.
    let centre = |&value: &T, &mean: &f64| T::from_f64(value.into() - mean) + value * T::zero();
    Zip::from(stretch).and(mean.slice_axis(Axis(0), (..stretch.nrows()).into())).map_collect(centre)
}

/// The samples in a stretch that fits the cache, with its output of this width.
fn stretch_length<T>(data: ArrayView2<T>, width: usize) -> usize {
    (16_384 / data.ncols().max(width)).max(128).min(data.nrows()).max(1)
}

/// Fills an output of this width, a stretch at a time.
fn by_stretches<T: Sample>(
    data: ArrayView2<T>,
    width: usize,
    fill: impl Fn(ArrayView2<T>, ArrayViewMut2<T>) + Sync,
) -> Array2<T> {
    let (mut out, rows) = (memory::array((data.nrows(), width)), stretch_length(data, width));
    let stretches =
        data.axis_chunks_iter(Axis(0), rows).zip(out.axis_chunks_iter_mut(Axis(0), rows));
    parallel::map(stretches, |(stretch, out)| fill(stretch, out));
    out
}
