//! Turning logits into probabilities that match the true class frequencies.

use ndarray::{Array1, Array2, Axis};
use serde::{Deserialize, Serialize};

use crate::kernel::linalg::{solve, values};

/// How firmly each offset, and the scale, is held to its start: the inverse of a prior's variance.
const OFFSET_PULL: f64 = 1.0;
const SCALE_PULL: f64 = 4.0;

/// The probabilities are the softmax of `scale · logits + offsets`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Calibration {
    pub scale: f64,
    pub offsets: Array1<f64>,
}

/// Held-out examples of one class.
pub(super) struct Witnesses<'a> {
    pub class: usize,
    pub logits: &'a Array2<f32>,
    /// How many training examples each stands for.
    pub weight: f64,
}

impl Calibration {
    /// Writes the probabilities for one example.
    pub fn apply(&self, logits: &[f32], out: &mut [f64]) {
        for ((out, &logit), offset) in out.iter_mut().zip(logits).zip(values(&self.offsets)) {
            *out = self.scale * f64::from(logit) + offset;
        }
        let largest = out.iter().fold(f64::MIN, |a, &b| a.max(b));
        out.iter_mut()
            .for_each(|out| *out = if *out == largest { 1.0 } else { (*out - largest).exp() });
        let share = out.iter().sum::<f64>().recip();
        out.iter_mut().for_each(|out| *out *= share);
    }

    /// The likeliest calibration near this one, by Newton's method. The pull towards the start
    /// matters only where there are few witnesses, or none is misjudged.
    pub fn refined(&self, witnesses: &[Witnesses]) -> Self {
        let mut current = self.clone();
        let (mut loss, mut slope, mut curvature) = current.expand(self, witnesses);
        let mut length = 1.0;
        for _ in 0..30 {
            let step = solve(&curvature, &slope.view().insert_axis(Axis(1))).remove_axis(Axis(1));
            let gain = length * step.dot(&slope);
            if gain.is_nan() || gain < 0.02 {
                break;
            }
            let classes = self.offsets.len();
            let offsets = &current.offsets - length * &step.slice(ndarray::s![..classes]);
            let trial = Self { scale: current.scale - length * step[classes], offsets };
            match trial.expand(self, witnesses) {
                better if better.0 < loss && trial.scale > 0.01 => {
                    (current, (loss, slope, curvature), length) = (trial, better, 1.0);
                }
                _ => length /= 3.0,
            }
        }
        current
    }

    /// The penalised loss, with its slope and curvature in the offsets and then the scale.
    fn expand(&self, start: &Self, witnesses: &[Witnesses]) -> (f64, Array1<f64>, Array2<f64>) {
        let classes = self.offsets.len();
        let mut slope = Array1::from_iter(
            (&self.offsets - &start.offsets).into_iter().chain([self.scale - start.scale]),
        );
        let pulls =
            Array1::from_iter(std::iter::repeat_n(OFFSET_PULL, classes).chain([SCALE_PULL]));
        let mut loss = (&slope * &slope).dot(&pulls) / 2.0;
        slope *= &pulls;
        let mut curvature = Array2::from_diag(&pulls);
        let mut shares = vec![0.0; classes];
        for &Witnesses { class, logits, weight } in witnesses {
            for row in values(logits).chunks(logits.ncols()) {
                self.apply(row, &mut shares);
                let mean: f64 =
                    shares.iter().zip(row).map(|(share, &z)| share * f64::from(z)).sum();
                loss -= weight * (shares[class] + 1e-300).ln();
                slope[class] -= weight;
                slope[classes] += weight * (mean - f64::from(row[class]));
                for (k, (&share, &z)) in shares.iter().zip(row).enumerate() {
                    let (mass, gap) = (weight * share, f64::from(z) - mean);
                    slope[k] += mass;
                    curvature[(k, k)] += mass;
                    curvature[(k, classes)] += mass * gap;
                    curvature[(classes, k)] += mass * gap;
                    curvature[(classes, classes)] += mass * gap * gap;
                    // Leaving out the unlikely classes only shortens the step, and saves a square.
                    if share > 0.01 {
                        let likely = shares.iter().enumerate().filter(|(_, other)| **other > 0.01);
                        likely.for_each(|(j, other)| curvature[(k, j)] -= mass * other);
                    }
                }
            }
        }
        (loss, slope, curvature)
    }
}
