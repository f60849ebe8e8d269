//! A fitted classifier.

use ndarray::{Array1, Array2, Axis};
use serde::{Deserialize, Serialize};

use super::calibration::Calibration;
use super::encoding::Encoding;
use super::{Data, Layer, Network};
use crate::Result;
use crate::error::ensure;
use crate::kernel::linalg::values;
use crate::kernel::memory;

/// Examples encoded at a time, which bounds the memory of a prediction.
const BLOCK: usize = 1 << 14;

/// A fitted [`Classifier`](super::Classifier), with all that it needs to read new examples.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Predictor {
    pub(super) classes: Vec<String>,
    pub(super) encoding: Encoding,
    /// Their logits are averaged.
    pub(super) networks: Vec<Network>,
    /// Whether the outputs are the paper's separate sigmoids, and not the logits of a softmax.
    pub(super) sigmoids: bool,
    pub(super) calibration: Calibration,
    /// The label is the class whose probability is the largest multiple of its threshold.
    pub(super) thresholds: Array1<f64>,
}

/// What a [`Predictor`] makes of some examples.
#[derive(Debug, Clone, PartialEq)]
pub struct Prediction {
    /// Each example's class. Unless balancing was off, a mistake on a rare class weighs more in
    /// this choice, so it need not be the likeliest class.
    pub labels: Vec<usize>,
    /// (examples, classes), for the class frequencies of the training set.
    pub probabilities: Array2<f64>,
}

impl Predictor {
    /// The class names.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// The columns of the training table, if they had names.
    pub fn columns(&self) -> Option<&[String]> {
        self.encoding.columns()
    }

    /// Whether the model classifies sound clips.
    pub fn takes_clips(&self) -> bool {
        matches!(self.encoding, Encoding::Clips(_))
    }

    /// Classifies each example.
    pub fn predict(&self, data: &Data) -> Result<Prediction> {
        self.predict_rows(data, &Vec::from_iter(0..data.examples()))
    }

    pub(super) fn predict_rows(&self, data: &Data, rows: &[usize]) -> Result<Prediction> {
        let mut probabilities = memory::array((rows.len(), self.classes.len()));
        let all = Vec::from_iter(0..rows.len().min(BLOCK));
        for (rows, out) in
            rows.chunks(BLOCK).zip(probabilities.axis_chunks_iter_mut(Axis(0), BLOCK))
        {
            let examples = self.encoding.encode(data, rows)?;
            let finish = |outputs: &mut [f32], out: &mut [f64]| self.probabilities(outputs, out);
            Network::average(&self.networks, &*examples, &all[..rows.len()], out, finish);
        }
        ensure!(
            probabilities.sum().is_finite(),
            Input,
            "the model's outputs overflow; it is damaged, so train it again"
        );
        let label = |shares: &[f64]| {
            let odds =
                shares.iter().zip(values(&self.thresholds)).map(|(share, least)| share / least);
            odds.enumerate()
                .fold((0, 0.0), |best, next| if next.1 > best.1 { next } else { best })
                .0
        };
        let labels = values(&probabilities).chunks(self.classes.len()).map(label).collect();
        Ok(Prediction { labels, probabilities })
    }

    /// Writes one example's probabilities, given the networks' mean outputs.
    fn probabilities(&self, outputs: &mut [f32], out: &mut [f64]) {
        if let [second] = *outputs {
            return self.calibration.apply(&[0.0, second], out);
        }
        if self.sigmoids {
            outputs.iter_mut().for_each(|sum| *sum = sum.min(0.0) - (-sum.abs()).exp().ln_1p());
        }
        self.calibration.apply(outputs, out);
    }

    /// Fails unless the parts of a loaded model fit together.
    pub fn check(&self) -> Result<()> {
        let (width, [fewest, most]) = self.encoding.check()?;
        let classes = self.classes.len();
        let Some(shape) = self.networks.first().map(Network::architecture) else {
            return Err(crate::Error::Input("the classifier holds no network".into()));
        };
        let pooled = shape.layers.iter().any(|layer| matches!(layer, Layer::Pool(_)));
        let reach = if shape.padded { 1 } else { shape.reach() };
        ensure!(
            classes >= 2
                && self.networks.iter().all(|network| network.architecture() == shape)
                && shape.inputs == width
                && (shape.outputs() == classes || (shape.outputs(), classes) == (1, 2))
                && fewest >= reach
                && (pooled || most == reach),
            Input,
            "the classifier's networks do not fit its inputs and classes"
        );
        let Calibration { scale, offsets } = &self.calibration;
        ensure!(
            [offsets.len(), self.thresholds.len()] == [classes; 2]
                && offsets.iter().chain([scale]).all(|number| number.is_finite())
                && self.thresholds.iter().all(|&threshold| threshold > 0.0),
            Input,
            "the classifier's calibration does not fit its classes"
        );
        Ok(())
    }
}

impl std::fmt::Display for Predictor {
    /// One line, such as `4 networks of 9410 weights for rows of a table`.
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let weights = |network: &Network| network.weights().iter().map(Array2::len).sum::<usize>();
        let (count, weights) = (self.networks.len(), self.networks.first().map_or(0, weights));
        let plural = if count == 1 { "" } else { "s" };
        write!(out, "{count} network{plural} of {weights} weights for {}", self.encoding.takes())
    }
}
