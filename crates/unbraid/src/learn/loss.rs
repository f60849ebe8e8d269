//! What training minimises, and its slopes at a network's outputs.

use ndarray::{ArrayView2, ArrayViewMut2, ShapeBuilder};

use super::balance::Draw;
use super::pass::spans;
use crate::kernel::aligned::LINE;
use crate::kernel::layers;

/// A caller's own loss. Given an example's number and variation and its outputs, as (frames,
/// outputs), it writes the loss's slopes at them, which start at zero, and returns the loss.
pub type FrameLoss<'a> =
    &'a (dyn Fn(usize, Option<u64>, ArrayView2<f32>, ArrayViewMut2<f32>) -> f64 + Sync);

/// What training minimises.
pub(super) enum Loss<'a> {
    /// Half the squared error of sigmoid outputs. One output stands for the second of two classes.
    Squared,
    /// Cross-entropy of the softmax of the outputs plus these offsets, which are padded to a row.
    Entropy(Vec<f32>),
    Own(FrameLoss<'a>),
}

impl Loss<'_> {
    /// Writes the slopes at `outputs`, and adds each example's error to its class's total. The
    /// squared error is reported as its mean over the outputs, not halved.
    pub fn slopes(
        &self,
        (outputs, lengths, slopes): (&[f32], &[usize], &mut [f32]),
        units: usize,
        draws: &[Draw],
        errors: &mut [f64],
    ) {
        let step = units.next_multiple_of(LINE);
        let single = lengths.iter().all(|&rows| rows == 1);
        assert!(single || matches!(self, Self::Own(_)), "an example must end as one frame");
        match self {
            Self::Own(loss) => {
                slopes.fill(0.0);
                for (span, draw) in
                    spans(lengths, step).zip(draws).filter(|(span, _)| !span.is_empty())
                {
                    let shape = (span.len() / step, units).strides((step, 1));
                    let outputs = ArrayView2::from_shape(shape, &outputs[span.clone()])
                        .expect("the rows fit");
                    let slopes =
                        ArrayViewMut2::from_shape(shape, &mut slopes[span]).expect("the rows fit");
                    errors[draw.class] += loss(draw.example, draw.variation, outputs, slopes);
                }
            }
            Self::Squared => {
                slopes.fill(0.0);
                for ((row, slopes), draw) in
                    outputs.chunks(step).zip(slopes.chunks_mut(step)).zip(draws)
                {
                    for unit in 0..units {
                        let output = 1.0 / (1.0 + (-row[unit].max(-40.0)).exp());
                        let miss = output - f32::from(unit + usize::from(units == 1) == draw.class);
                        slopes[unit] = miss * output * (1.0 - output);
                        errors[draw.class] += f64::from(miss * miss) / units as f64;
                    }
                }
            }
            Self::Entropy(offsets) => {
                layers::softmax(outputs, offsets, slopes);
                for (slopes, draw) in slopes.chunks_mut(step).zip(draws) {
                    errors[draw.class] -= f64::from((slopes[draw.class] + 1e-12).ln());
                    slopes[draw.class] -= 1.0;
                }
            }
        }
    }
}
