//! From raw samples to whitened ones that a solver can trust: without missing samples, silence,
//! drift, bursts or empty directions.

mod guard;
mod selection;
mod silence;
mod survey;
mod whitening;

use std::cell::OnceCell;
use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};

use super::blocks::Blocks;
use super::unmixing::{LeftOut, Reason};
use crate::error::ensure;
use crate::kernel::Sample;
use crate::kernel::linalg::{inverse, multiply};
use crate::{Error, Result};
use selection::{Selection, gaps, missing_spans};
pub use silence::HELD;
use silence::silent_spans;
pub use survey::{BLINK_WIDTH, LOWEST_RATE};
use survey::{Survey, is_smooth_pulse};
pub use whitening::{Whitening, column, rounding_noise};

/// The data as a solver sees it, and how it came to be so.
pub struct Prepared {
    /// `(data − mean) · scale`, less what was left out or filtered away.
    pub blocks: Blocks,
    pub whitening: Whitening,
    pub mean: Array1<f64>,
    pub scale: Array1<f64>,
    pub left_out: Vec<LeftOut>,
    /// In cycles per sample.
    pub high_pass: Option<f64>,
}

/// The working copy for one selection of the data.
struct Attempt {
    selection: Selection,
    blocks: Blocks,
    whitening: Whitening,
    means: Vec<f64>,
    drift: Option<f64>,
    bursts: Vec<Range<usize>>,
}

impl Attempt {
    /// `None` if the selection holds a missing sample.
    fn new<T: Sample>(
        data: ArrayView2<T>,
        selection: Selection,
        rate: Option<f64>,
        rounding: &dyn Fn() -> Vec<f64>,
    ) -> Result<Option<Self>> {
        let mut blocks = selection.gather(data)?;
        let survey = Survey::of(&blocks);
        let means = survey.means();
        if !means.iter().all(|mean| mean.is_finite()) {
            return Ok(None);
        }
        blocks.subtract(&means.iter().map(|&mean| mean as f32).collect::<Vec<_>>());
        let whitening = Whitening::of(&blocks, &selection.scale, rounding);
        let mut bursts = selection.spans(survey.bursts(rate).into_iter()).concat();
        bursts.retain(|span| {
            let frames = data.slice_axis(Axis(0), span.clone().into());
            !rate.is_some_and(|rate| is_smooth_pulse(frames, &selection.scale, rate))
        });
        Ok(Some(Self { drift: survey.drift(rate), bursts, selection, blocks, whitening, means }))
    }

    /// Each channel's mean in the caller's units.
    fn mean(&self) -> Array1<f64> {
        let Selection { centre, scale, .. } = &self.selection;
        (0..centre.len())
            .map(|c| centre[c] + if scale[c] > 0.0 { self.means[c] / scale[c] } else { 0.0 })
            .collect()
    }
}

impl Prepared {
    /// `rounding` gives the variance that rounding has added to each channel.
    pub fn new<T: Sample>(
        data: ArrayView2<T>,
        rate: Option<f64>,
        rounding: &dyn Fn() -> Vec<f64>,
    ) -> Result<Self> {
        let noise = OnceCell::new();
        let attempt = |selection| {
            Attempt::new(data, selection, rate, &|| noise.get_or_init(rounding).clone())
        };
        let complete = |selection| {
            attempt(selection)?.ok_or_else(|| {
                Error::Input(
                    "some values are too large to compute with; remove or mark them as missing"
                        .into(),
                )
            })
        };
        // Keeps a change to the selection only if it removed no source. One working copy exists at a time.
        let revise = |before: Attempt, selection: Selection| -> Result<(Attempt, bool)> {
            drop(before.blocks);
            let filtering = selection.high_pass != before.selection.high_pass;
            let after = complete(selection)?;
            if !guard::lost_a_source(&before.whitening, &after.whitening, &after.blocks, filtering)
            {
                return Ok((after, true));
            }
            drop(after);
            Ok((complete(before.selection)?, false))
        };
        let whole = Selection::whole(data);
        let mut left_out = joined(&[], silent_spans(data), Reason::Silence);
        let without = |left_out: &[LeftOut], selection: &Selection| {
            let spans: Vec<_> = left_out.iter().map(|span| span.samples.clone()).collect();
            Selection { kept: gaps(&spans, 0..data.nrows()), ..selection.clone() }
        };
        let mut current = match attempt(without(&left_out, &whole))? {
            Some(first) => first,
            None => {
                left_out = joined(&left_out, missing_spans(data), Reason::Missing);
                let selection = without(&left_out, &whole);
                check_enough(data, selection.samples())?;
                complete(selection)?
            }
        };
        let unfiltered_mean = current.mean();
        if current.drift.is_some() {
            let selection = Selection { high_pass: current.drift, ..current.selection.clone() };
            (current, _) = revise(current, selection)?;
        }
        if !current.bursts.is_empty() {
            let all = joined(&left_out, current.bursts.clone(), Reason::Burst);
            let (selection, accepted) = (without(&all, &current.selection), &mut false);
            (current, *accepted) = revise(current, selection)?;
            if *accepted {
                left_out = all;
            }
        }
        let high_pass = current.selection.high_pass;
        let mean = if high_pass.is_some() { unfiltered_mean } else { current.mean() };
        Ok(Self {
            blocks: current.blocks,
            whitening: current.whitening,
            mean,
            scale: current.selection.scale.into(),
            left_out,
            high_pass,
        })
    }

    /// The unmixing and mixing matrices in the caller's units, for a square `w` that acts on the
    /// whitened components.
    pub fn in_channels(&self, w: &Array2<f64>) -> (Array2<f64>, Array2<f64>) {
        let unscale = self.scale.mapv(|scale| if scale > 0.0 { scale.recip() } else { 0.0 });
        (
            multiply(w, &self.whitening.matrix) * &self.scale,
            multiply(&self.whitening.inverse, &inverse(w)) * column(&unscale),
        )
    }
}

/// The spans that were left out before, and these, in order.
fn joined(before: &[LeftOut], spans: Vec<Range<usize>>, reason: Reason) -> Vec<LeftOut> {
    let mut all = before.to_vec();
    all.extend(spans.into_iter().map(|samples| LeftOut { samples, reason }));
    all.sort_by_key(|span| span.samples.start);
    all
}

fn check_enough<T: Sample>(data: ArrayView2<T>, complete: usize) -> Result<()> {
    let missing =
        |channel: ArrayView1<T>| channel.iter().filter(|value| !value.is_finite()).count();
    let worst =
        || data.columns().into_iter().map(missing).zip(1..).max().map_or(0, |(_, channel)| channel);
    ensure!(
        complete > data.ncols(),
        Input,
        "only {complete} of {} samples have a value in every channel, too few to separate; leave out channel {} (counting from 1), which misses the most",
        data.nrows(),
        worst()
    );
    Ok(())
}
