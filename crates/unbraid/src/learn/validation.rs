//! Cross-validation that cannot leak: every fold learns its own scaling, balancing and stopping,
//! and neither a group nor a repeated example is ever on both sides.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hasher};

use ndarray::Array2;
use rand::seq::SliceRandom;

use super::classifier::check_labels;
use super::labels::listed;
use super::metrics::Scores;
use super::{Check, Classifier, Data, Examples, Labels, Prediction};
use crate::error::ensure;
use crate::random::seeded;
use crate::{Progress, Result, Step};

/// The outcome of [`Classifier::cross_validate`].
#[derive(Debug, Clone)]
pub struct Validation {
    /// The measures of all the folds' predictions together.
    pub scores: Scores,
    /// Each example's prediction by the model that did not see it.
    pub prediction: Prediction,
    /// Each example's fold.
    pub folds: Vec<usize>,
    /// For each fold, the progress of its first network.
    pub history: Vec<Vec<Check>>,
    /// What the user should know.
    pub notes: Vec<String>,
}

impl Classifier {
    /// Predicts each of at most `folds` parts from the others. The parts have about the same mix
    /// of classes, and examples with the same label in `groups` stay together.
    pub fn cross_validate(
        &self,
        data: &Data,
        labels: &Labels,
        groups: Option<&Labels>,
        folds: usize,
        progress: Progress,
    ) -> Result<Validation> {
        check_labels(data, labels)?;
        ensure!(folds >= 2, Parameter, "cross-validation needs at least 2 folds, not {folds}");
        let (count, classes) = (data.examples(), labels.names().len());
        let mut notes = Vec::new();
        let units = self.units(data, labels, groups, &mut notes)?;
        ensure!(
            units.len() >= 2,
            Input,
            "all the examples are one group, or copies of each other, so none can be held out"
        );
        let wanted = folds.min(units.len());
        let folds = assign(units, labels, wanted, self.seed);

        let mut prediction =
            Prediction { labels: vec![0; count], probabilities: Array2::zeros((count, classes)) };
        let mut history = Vec::new();
        for fold in 0..wanted {
            let (tested, trained): (Vec<usize>, Vec<usize>) =
                (0..count).partition(|&row| folds[row] == fold);
            let seen: HashSet<usize> = trained.iter().map(|&row| labels.indices()[row]).collect();
            let unseen: Vec<&String> = (0..classes)
                .filter(|class| !seen.contains(class))
                .map(|class| &labels.names()[class])
                .collect();
            let lonely = format!("one example or one group holds all of class {}", listed(&unseen));
            ensure!(seen.len() >= 2, Input, "{lonely}, so it cannot be both learned and tested");
            if !unseen.is_empty() {
                notes.push(format!("{lonely}, so it was missed when held out"));
            }
            let restate = |Step { done, total, .. }| {
                let done = (100 * fold + 100 * done / total.max(1)) / wanted;
                Step { stage: "cross-validating", done, total: 100 }
            };
            let mut fit = progress
                .part(restate, |progress| self.fit_rows(data, labels, &trained, progress))?;
            let part = fit.model.predict_rows(data, &tested)?;
            for (place, &row) in tested.iter().enumerate() {
                prediction.labels[row] = part.labels[place];
                prediction.probabilities.row_mut(row).assign(&part.probabilities.row(place));
            }
            history.push(fit.history.swap_remove(0));
            fit.notes.retain(|note| !notes.contains(note));
            notes.extend(fit.notes);
        }
        Ok(Validation {
            scores: Scores::new(labels, &prediction),
            prediction,
            folds,
            history,
            notes,
        })
    }

    /// Sets of examples that must share a fold.
    fn units(
        &self,
        data: &Data,
        labels: &Labels,
        groups: Option<&Labels>,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Vec<usize>>> {
        let count = data.examples();
        let mut parents = Vec::from_iter(0..count);
        if let Some(groups) = groups {
            let given = groups.indices().len();
            ensure!(given == count, Input, "there are {count} examples but {given} groups");
            join(&mut parents, groups.indices().iter().map(|&group| group as u64));
        }
        // Copies are found among the network's inputs, where identifiers no longer tell them apart.
        // Nothing else of this encoding is used.
        let (learned, ..) = self.encode(data, labels, &Vec::from_iter(0..count), &[])?;
        if learned.encoding.must_repeat(data) {
            notes.push("the columns allow fewer combinations than there are rows, so equal rows were not taken for copies".into());
        } else {
            let prints = fingerprints(&*learned.examples, count);
            let copies = count - prints.iter().collect::<HashSet<_>>().len();
            if copies > 0 {
                notes.push(format!(
                    "{copies} of the {count} examples give the network the same inputs as another, and were kept in its fold"
                ));
            }
            join(&mut parents, prints.into_iter());
        }
        let mut units = vec![Vec::new(); count];
        (0..count).for_each(|row| units[root(&mut parents, row)].push(row));
        units.retain(|unit| !unit.is_empty());
        Ok(units)
    }
}

fn fingerprints(examples: &dyn Examples, count: usize) -> Vec<u64> {
    let mut values = Vec::new();
    let print = |example: usize| {
        values.clear();
        examples.append(example, None, &mut values);
        let mut hasher = DefaultHasher::new();
        values.iter().for_each(|value| hasher.write_u32(value.to_bits()));
        hasher.finish()
    };
    (0..count).map(print).collect()
}

fn root(parents: &mut [usize], mut row: usize) -> usize {
    while parents[row] != row {
        parents[row] = parents[parents[row]];
        row = parents[row];
    }
    row
}

/// Joins the sets of rows that have the same key.
fn join(parents: &mut [usize], keys: impl Iterator<Item = u64>) {
    let mut firsts = HashMap::new();
    for (row, key) in keys.enumerate() {
        let (first, own) = (root(parents, *firsts.entry(key).or_insert(row)), root(parents, row));
        parents[own] = first;
    }
}

/// Gives each unit, weightiest first, to the fold that has least of its classes.
fn assign(mut units: Vec<Vec<usize>>, labels: &Labels, folds: usize, seed: u64) -> Vec<usize> {
    let (sizes, classes) = (labels.counts(), labels.indices());
    let share = |row: usize| (sizes[classes[row]] as f64).recip();
    units.shuffle(&mut seeded(seed, 3));
    units.sort_by_cached_key(|unit| {
        std::cmp::Reverse(unit.iter().map(|&row| share(row)).sum::<f64>().to_bits())
    });
    let mut held = Array2::<f64>::zeros((folds, sizes.len()));
    let (mut totals, mut assigned) = (vec![0_usize; folds], vec![0; classes.len()]);
    for unit in units {
        let crowding = |fold: usize| {
            unit.iter().map(|&row| held[(fold, classes[row])] * share(row)).sum::<f64>()
        };
        let fold =
            (0..folds).min_by_key(|&fold| (crowding(fold).to_bits(), totals[fold])).unwrap_or(0);
        for row in unit {
            held[(fold, classes[row])] += share(row);
            totals[fold] += 1;
            assigned[row] = fold;
        }
    }
    assigned
}
