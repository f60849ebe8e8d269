//! From raw examples to a fitted model.

use ndarray::Array1;
use rand::seq::SliceRandom;

use super::calibration::{Calibration, Witnesses};
use super::encoding::{Encoding, Learned, Purpose};
use super::ensemble::{self, Member};
use super::labels::listed;
use super::plan::Plan;
use super::{Balance, Check, Data, Labels, Predictor, Recipe};
use crate::choice::choice;
use crate::error::ensure;
use crate::random::seeded;
use crate::{Progress, Result, Step};

const MOST_CLASSES: usize = 1_000;

choice! {
    /// The kind of network.
    Kind {
        /// Dense layers, for rows of a table.
        #[default]
        Mlp = "mlp",
        /// A time-delay network, for sequences and clips.
        Tdnn = "tdnn",
    }
}

/// Settings for learning classes of unequal size. The defaults need no tuning.
///
/// ```
/// use ndarray::Array2;
/// use unbraid::learn::{Classifier, Data, Labels};
///
/// // One row in twenty is rare, and lies apart.
/// let rare = |row: usize| usize::from(row % 20 == 0);
/// let rows = Array2::from_shape_fn((400, 3), |(row, k)| ((row * row + k) as f64).sin() + 3.0 * rare(row) as f64);
/// let labels = Labels::from_indices(vec!["common".into(), "rare".into()], (0..400).map(rare).collect())?;
/// let data = Data::from(rows.view());
/// let fit = Classifier::default().fit(&data, &labels, unbraid::Progress::SILENT)?;
/// assert_eq!(fit.model.predict(&data)?.labels, labels.indices());
/// # Ok::<(), unbraid::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Classifier {
    /// By default an MLP for tables, and a time-delay network for sequences and clips.
    pub network: Option<Kind>,
    /// How classes of unequal size are treated.
    pub balance: Balance,
    /// The modern recipe, or the paper's.
    pub recipe: Recipe,
    /// Units in each hidden layer.
    pub hidden: Option<Vec<usize>>,
    /// See [`Training::learning_rate`](super::Training::learning_rate).
    pub learning_rate: Option<f64>,
    /// Stop once every class's training error is at most this; 0.01 in the paper's recipe.
    pub target_error: Option<f64>,
    /// The most passes over the examples.
    pub max_epochs: Option<usize>,
    /// Seeds the weights, the batches and the folds.
    pub seed: u64,
}

/// The outcome of [`Classifier::fit`].
#[derive(Debug, Clone)]
pub struct Fit {
    /// The fitted model.
    pub model: Predictor,
    /// Passes over the examples, for the network that made the most.
    pub epochs: usize,
    /// False if a target error was set, as in the paper's recipe, and not reached.
    pub converged: bool,
    /// Each network's progress.
    pub history: Vec<Vec<Check>>,
    /// What the user should know, such as columns that were left out.
    pub notes: Vec<String>,
}

/// A fit, its held-out loss, and what that must fall to if the unrelated columns are to go.
struct Attempt {
    fit: Fit,
    loss: f64,
    to_beat: f64,
    unrelated: Vec<usize>,
}

impl Classifier {
    /// Learns the labels from the data.
    pub fn fit(&self, data: &Data, labels: &Labels, progress: Progress) -> Result<Fit> {
        check_labels(data, labels)?;
        self.fit_rows(data, labels, &Vec::from_iter(0..data.examples()), progress)
    }

    /// The encoding of some rows, and each class's places among them.
    pub(super) fn encode(
        &self,
        data: &Data,
        labels: &Labels,
        rows: &[usize],
        without: &[usize],
    ) -> Result<(Learned, Kind, Vec<Vec<usize>>)> {
        let flat = matches!(data, Data::Matrix(_) | Data::Table(_));
        let network = self.network.unwrap_or(if flat { Kind::Mlp } else { Kind::Tdnn });
        ensure!(
            !flat || network == Kind::Mlp,
            Parameter,
            "the tdnn network takes clips, or arrays of (examples, frames, bands); for a table use mlp"
        );
        let mut classes = vec![Vec::new(); labels.names().len()];
        rows.iter()
            .enumerate()
            .for_each(|(place, &row)| classes[labels.indices()[row]].push(place));
        let learned = Encoding::learn(
            data,
            Purpose { rows, classes: &classes, network, recipe: self.recipe, without },
        )?;
        Ok((learned, network, classes))
    }

    pub(super) fn fit_rows(
        &self,
        data: &Data,
        labels: &Labels,
        rows: &[usize],
        progress: Progress,
    ) -> Result<Fit> {
        ensure!(self.max_epochs != Some(0), Parameter, "training needs at least one epoch");
        let whole = self.attempt(data, labels, rows, &[], progress)?;
        if whole.unrelated.is_empty() || whole.to_beat <= 0.0 {
            return Ok(whole.fit);
        }
        // Columns that say nothing alone may still do so together, so the held-out loss decides.
        let restate = |step| Step { stage: "training on fewer columns", ..step };
        let narrow = progress.part(restate, |progress| {
            self.attempt(data, labels, rows, &whole.unrelated, progress)
        })?;
        Ok(if narrow.loss < whole.to_beat { narrow.fit } else { whole.fit })
    }

    fn attempt(
        &self,
        data: &Data,
        labels: &Labels,
        rows: &[usize],
        without: &[usize],
        progress: Progress,
    ) -> Result<Attempt> {
        let (Learned { encoding, examples, varied, unrelated, mut notes }, kind, mut classes) =
            self.encode(data, labels, rows, without)?;
        let sizes: Vec<usize> = classes.iter().map(Vec::len).collect();
        let plan = Plan::new(self, kind, varied, &*examples, &sizes);
        let mut random = seeded(self.seed, 2);
        classes.iter_mut().for_each(|class| class.shuffle(&mut random));

        let members = plan.train(&*examples, &classes, progress)?;
        let loss = ensemble::loss(&members);
        let to_beat = loss_to_beat(loss, &sizes);

        let paper = self.recipe == Recipe::Paper;
        let (calibration, thresholds) = self.calibrate(&members, &sizes);
        let steps = members.iter().map(|member| member.trained.steps).max().unwrap_or(0);
        let epochs = if paper { steps } else { (steps * plan.training.batch).div_ceil(rows.len()) };
        let epochs = epochs.min(self.max_epochs.unwrap_or(usize::MAX));
        let target = plan.training.target_error;
        let converged = target == 0.0 || members.iter().all(|member| member.trained.reached_target);
        if !converged {
            notes.push(format!("after {epochs} epochs some class's error was still above {target}; allow more epochs or try another learning rate"));
        }
        let (networks, history) = members
            .into_iter()
            .map(|member| (member.trained.network, member.trained.history))
            .unzip();
        let classes = labels.names().to_vec();
        let model =
            Predictor { classes, encoding, networks, sigmoids: paper, calibration, thresholds };
        Ok(Attempt {
            fit: Fit { model, epochs, converged, history, notes },
            loss,
            to_beat,
            unrelated,
        })
    }

    /// The calibration, and the thresholds for the decision.
    fn calibrate(&self, members: &[Member], sizes: &[usize]) -> (Calibration, Array1<f64>) {
        let total: usize = sizes.iter().sum();
        let balanced = self.recipe == Recipe::Auto && self.balance != Balance::None;
        let threshold =
            |&size: &usize| if balanced && size > 0 { size as f64 / total as f64 } else { 1.0 };
        let thresholds: Array1<f64> = sizes.iter().map(threshold).collect();
        // A class can be absent from a fold of a cross-validation, and is then never predicted.
        let offsets = thresholds
            .iter()
            .zip(sizes)
            .map(|(share, &size)| if size > 0 { share.ln() } else { -100.0 });
        let start = Calibration { scale: 1.0, offsets: offsets.collect() };
        let mut witnesses = Vec::new();
        for (class, &size) in sizes.iter().enumerate() {
            let all = || members.iter().map(|member| &member.held_out[class]);
            let weight = size as f64 / all().map(|logits| logits.nrows()).sum::<usize>() as f64;
            witnesses.extend(all().map(|logits| Witnesses { class, logits, weight }));
        }

        (start.refined(&witnesses), thresholds)
    }
}

/// The held-out examples help to choose the columns, and so flatter the choice, the more the
/// smaller the classes are.
fn loss_to_beat(loss: f64, sizes: &[usize]) -> f64 {
    let scarcity: f64 = sizes.iter().map(|&size| 1.0 / size.max(1) as f64).sum();
    0.9 * loss - (scarcity / sizes.len() as f64).sqrt()
}

pub(super) fn check_labels(data: &Data, labels: &Labels) -> Result<()> {
    let (examples, count, counts) = (data.examples(), labels.indices().len(), labels.counts());
    ensure!(count > 0, Input, "there are no examples to learn from");
    ensure!(examples == count, Input, "there are {examples} examples but {count} labels");
    let present: Vec<&String> = labels
        .names()
        .iter()
        .zip(&counts)
        .filter(|(_, count)| **count > 0)
        .map(|(name, _)| name)
        .collect();
    ensure!(
        present.len() >= 2,
        Input,
        "there is only one class, {}; learning needs examples of two or more",
        listed(&present)
    );
    let classes = counts.len();
    ensure!(
        classes <= MOST_CLASSES,
        Input,
        "the labels take {classes} values, and there can be at most {MOST_CLASSES} classes; are they measurements or identifiers?"
    );
    let singles = counts.iter().filter(|&&count| count == 1).count();
    ensure!(
        count < 30 || singles * 2 <= count,
        Input,
        "{singles} of the {count} labels occur only once, so they look like measurements or identifiers, not classes"
    );
    Ok(())
}
