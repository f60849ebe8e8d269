//! Measures that a rare class cannot hide from.

use ndarray::{Array2, ArrayView1};
use serde::Serialize;

use super::{Labels, Prediction};

/// How well some predictions match the truth.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Scores {
    /// The mean recall of the classes that occur.
    pub balanced_accuracy: f64,
    /// That of the rarer of two classes, or the mean over more.
    pub average_precision: f64,
    /// The share of all examples that are right.
    pub accuracy: f64,
    /// Each class's own measures.
    pub classes: Vec<ClassScores>,
    /// Counts, with a row for each true class and a column for each predicted one.
    pub confusion: Vec<Vec<usize>>,
}

/// The measures of one class. One that is undefined, for want of examples, is NaN.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ClassScores {
    /// The class's name.
    pub name: String,
    /// Its number of examples.
    pub examples: usize,
    /// The share of its examples that were found.
    pub recall: f64,
    /// The share of its predictions that were right.
    pub precision: f64,
    /// See [`average_precision`].
    pub average_precision: f64,
}

impl Scores {
    /// Compares a prediction with labels for the same examples and classes.
    pub fn new(truth: &Labels, prediction: &Prediction) -> Self {
        let (count, examples) = (truth.names().len(), truth.indices().len());
        assert_eq!(
            prediction.probabilities.dim(),
            (examples, count),
            "the examples and classes must be the same"
        );
        let mut confusion = Array2::<usize>::zeros((count, count));
        truth
            .indices()
            .iter()
            .zip(&prediction.labels)
            .for_each(|(&is, &said)| confusion[(is, said)] += 1);
        let class = |(class, name): (usize, &String)| {
            let (right, examples) = (confusion[(class, class)] as f64, confusion.row(class).sum());
            ClassScores {
                name: name.clone(),
                examples,
                recall: right / examples as f64,
                precision: right / confusion.column(class).sum() as f64,
                average_precision: average_precision(
                    &truth.members(class),
                    prediction.probabilities.column(class),
                ),
            }
        };
        let classes: Vec<ClassScores> = truth.names().iter().enumerate().map(class).collect();
        let present = || classes.iter().filter(|class| class.examples > 0);
        let mean =
            |of: fn(&ClassScores) -> f64| present().map(of).sum::<f64>() / present().count() as f64;
        Self {
            balanced_accuracy: mean(|class| class.recall),
            average_precision: match &classes[..] {
                [first, second] => {
                    if first.examples < second.examples { first } else { second }.average_precision
                }
                _ => mean(|class| class.average_precision),
            },
            accuracy: confusion.diag().sum() as f64 / examples as f64,
            confusion: confusion.rows().into_iter().map(|row| row.to_vec()).collect(),
            classes,
        }
    }
}

fn ranked(truth: &[bool], scores: ArrayView1<f64>) -> Vec<(f64, bool)> {
    let mut ranked: Vec<(f64, bool)> = scores.iter().copied().zip(truth.iter().copied()).collect();
    ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    ranked
}

/// (recall, precision) at each threshold that finds something new, from the highest down.
pub fn precision_recall(truth: &[bool], scores: ArrayView1<f64>) -> Vec<(f64, f64)> {
    let wanted = truth.iter().filter(|&&is| is).count() as f64;
    let (mut found, mut said, mut curve) = (0, 0, Vec::new());
    for tied in ranked(truth, scores).chunk_by(|a, b| a.0 == b.0) {
        let new = tied.iter().filter(|example| example.1).count();
        (found, said) = (found + new, said + tied.len());
        if new > 0 {
            curve.push((found as f64 / wanted, found as f64 / said as f64));
        }
    }
    curve
}

/// The mean, over the true examples, of the precision at the threshold that finds each.
pub fn average_precision(truth: &[bool], scores: ArrayView1<f64>) -> f64 {
    let step = |(area, reached): (f64, f64), &(recall, precision): &(f64, f64)| {
        (area + (recall - reached) * precision, recall)
    };
    let (area, reached) = precision_recall(truth, scores).iter().fold((0.0, 0.0), step);
    area / reached
}

/// (mean probability, observed frequency) in about `bins` runs of the ranking, lowest first. Each
/// run holds about as much probability as the next, so that a rare class still fills them all.
pub fn reliability(truth: &[bool], probabilities: ArrayView1<f64>, bins: usize) -> Vec<(f64, f64)> {
    let (total, mut sum) = (probabilities.sum(), 0.0);
    let mut runs = vec![[0.0; 3]; bins.max(1)];
    for (probability, is) in ranked(truth, probabilities).into_iter().rev() {
        let bin = ((sum / total * bins as f64) as usize).min(runs.len() - 1);
        let [count, expected, observed] = &mut runs[bin];
        (*count, *expected, *observed) =
            (*count + 1.0, *expected + probability, *observed + f64::from(is));
        sum += probability;
    }
    runs.iter()
        .filter(|run| run[0] > 0.0)
        .map(|[count, expected, observed]| (expected / count, observed / count))
        .collect()
}
