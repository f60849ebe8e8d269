//! The one training loop.

use serde::Serialize;

use super::balance::{Balance, Dealer, bisector, full_batch};
use super::gradient::Gradient;
use super::loss::{FrameLoss, Loss};
use super::network::{Examples, Network};
use super::optimiser::Optimiser;
use crate::choice::choice;
use crate::error::ensure;
use crate::kernel::aligned::LINE;
use crate::random::seeded;
use crate::{Progress, Result};

/// A fall in the held-out loss that does not count as progress.
const NEGLIGIBLE: f64 = 0.002;

choice! {
    /// The loss, the optimiser and the batches.
    Recipe {
        /// Cross-entropy, and AdamW on mini-batches with averaged weights.
        #[default]
        Auto = "auto",
        /// The paper's: squared error of sigmoid outputs, and plain descent on full batches.
        Paper = "paper",
    }
}

/// How to train a [`Network`].
#[derive(Debug, Clone, PartialEq)]
pub struct Training {
    /// The loss, the optimiser and the batches.
    pub recipe: Recipe,
    /// Unless this is `None`, the outputs are logits for classes of equal size.
    pub balance: Balance,
    /// The peak rate of AdamW; in the paper's recipe, the factor on the summed gradient.
    pub learning_rate: f64,
    /// AdamW's weight decay.
    pub decay: f64,
    /// Examples in a mini-batch.
    pub batch: usize,
    /// The most steps. In the paper's recipe each is an epoch.
    pub steps: usize,
    /// How many times the losses are recorded, and held-out examples judged, on the way. The
    /// paper's recipe records every epoch.
    pub checks: usize,
    /// Stop after this many checks without a clear fall in the held-out loss.
    pub patience: usize,
    /// Stop once the training error of every class is at most this.
    pub target_error: f64,
    /// Seeds the batches and their variation.
    pub seed: u64,
}

impl Default for Training {
    fn default() -> Self {
        Self {
            recipe: Recipe::Auto,
            balance: Balance::Auto,
            learning_rate: 0.005,
            decay: 0.05,
            batch: 128,
            steps: 1_000,
            checks: 10,
            patience: usize::MAX,
            target_error: 0.0,
            seed: 0,
        }
    }
}

/// The state of training at one moment.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Check {
    /// Steps taken.
    pub step: usize,
    /// Each class's mean training error since the last check.
    pub errors: Vec<f64>,
    /// The cross-entropy of the held-out examples, as a mean over the classes.
    pub held_out: Option<f64>,
    /// The cosine between the first two classes' gradients, where they are computed apart.
    pub cosine: Option<f64>,
}

/// The outcome of [`Training::run`].
#[derive(Debug, Clone)]
pub struct Trained {
    /// The network that did best on the held-out examples, or else the last.
    pub network: Network,
    /// Steps taken.
    pub steps: usize,
    /// Whether every class reached the target error.
    pub reached_target: bool,
    /// The checks made on the way.
    pub history: Vec<Check>,
}

impl Training {
    /// Trains `network` on the examples listed for each of the `classes`. An example may be listed
    /// more than once. `held_out`, listed likewise, picks the best moment to stop; it may be empty.
    pub fn run(
        &self,
        network: Network,
        examples: &dyn Examples,
        classes: &[Vec<usize>],
        held_out: &[Vec<usize>],
        progress: Progress,
    ) -> Result<Trained> {
        let outputs = network.architecture().outputs();
        let single = self.recipe == Recipe::Paper && (outputs, classes.len()) == (1, 2);
        ensure!(
            (single || outputs == classes.len()) && held_out.len() <= outputs,
            Parameter,
            "the network has {outputs} outputs for {} classes",
            classes.len()
        );
        self.minimise(self.loss(classes), network, examples, classes, held_out, progress)
    }

    /// Like [`run`](Self::run), with a loss of the caller's own on examples that may end as many
    /// frames. The `groups` of examples decide only how batches are drawn and balanced.
    pub fn run_with_loss(
        &self,
        loss: FrameLoss,
        network: Network,
        examples: &dyn Examples,
        groups: &[Vec<usize>],
        progress: Progress,
    ) -> Result<Trained> {
        self.minimise(Loss::Own(loss), network, examples, groups, &[], progress)
    }

    fn minimise(
        &self,
        loss: Loss,
        mut network: Network,
        examples: &dyn Examples,
        classes: &[Vec<usize>],
        held_out: &[Vec<usize>],
        progress: Progress,
    ) -> Result<Trained> {
        self.check(&network, examples, classes)?;
        let paper = self.recipe == Recipe::Paper;
        let bisect = self.balance == Balance::Bisector || (paper && self.balance == Balance::Auto);
        let mut gradient = Gradient::new(loss, classes.len());
        let mut optimiser = Optimiser::new(self, &network);
        let mut dealer = Dealer::new(classes, self.balance, self.batch, seeded(self.seed, 1));
        let mut batch =
            if paper { full_batch(classes, self.balance == Balance::Repeat) } else { vec![] };

        let mut totals = vec![(0.0, 0_usize); classes.len()];
        let mut best: Option<(f64, Network)> = None;
        let mut idle = 0;
        let (mut history, mut steps, mut reached_target) = (Vec::new(), 0, false);
        while steps < self.steps {
            progress.report("training", steps, self.steps)?;
            if !paper {
                dealer.deal(&mut batch);
            }
            let errors = gradient.compute(&network, examples, &batch, paper || bisect);
            totals.iter_mut().zip(errors).for_each(|(total, error)| total.0 += error);
            batch.iter().for_each(|draw| totals[draw.class].1 += 1);
            let products = (paper || bisect).then(|| gradient.products());
            let due = paper || steps + 1 >= self.step_of_check(history.len() + 1);
            let errors: Vec<f64> = if due {
                let totals = totals.iter_mut().map(std::mem::take);
                totals.map(|(sum, count)| sum / count.max(1) as f64).collect()
            } else {
                vec![]
            };
            reached_target = due
                && self.target_error > 0.0
                && errors.iter().all(|&error| error <= self.target_error);
            let measured_at = steps;
            if !reached_target {
                let weights = products.as_ref().filter(|_| bisect).map(bisector);
                let scale = if paper { 1.0 } else { 1.0 / batch.len() as f64 };
                let weight =
                    |class: usize| scale * weights.as_ref().map_or(1.0, |weights| weights[class]);
                let terms = gradient.shards().map(|(class, shard)| (weight(class) as f32, shard));
                steps += 1;
                optimiser.step(&mut network, &terms.collect::<Vec<_>>(), steps);
            }
            if !due {
                continue;
            }

            let current = optimiser.result(&network);
            ensure!(
                current.is_finite() && errors.iter().all(|error| error.is_finite()),
                Diverged,
                "training diverged after {steps} steps; lower the learning rate, now {}",
                self.learning_rate
            );
            let loss = balanced_loss(current, examples, held_out);
            let cosine = products
                .filter(|p| p.nrows() > 1)
                .map(|p| p[(0, 1)] / (p[(0, 0)] * p[(1, 1)]).sqrt());
            let step = if paper { measured_at } else { steps };
            history.push(Check {
                step,
                errors,
                held_out: loss,
                cosine: cosine.filter(|c| c.is_finite()),
            });
            let lowest = best.as_ref().map_or(f64::INFINITY, |best| best.0);
            if let Some(loss) = loss {
                idle = if loss < lowest - NEGLIGIBLE { 0 } else { idle + 1 };
                if loss < lowest {
                    best = Some((loss, current.clone()));
                }
            }
            if reached_target || idle >= self.patience {
                break;
            }
        }
        let network = best.map_or_else(|| optimiser.result(&network).clone(), |best| best.1);
        Ok(Trained { network, steps, reached_target, history })
    }

    fn check(
        &self,
        network: &Network,
        examples: &dyn Examples,
        classes: &[Vec<usize>],
    ) -> Result<()> {
        let rate = self.learning_rate;
        ensure!(
            rate > 0.0 && rate.is_finite(),
            Parameter,
            "the learning rate must be a positive number, not {rate}"
        );
        ensure!(
            self.target_error >= 0.0,
            Parameter,
            "the target error must be 0 or more, not {}",
            self.target_error
        );
        ensure!(
            self.batch.min(self.steps).min(self.checks) > 0,
            Parameter,
            "training needs at least one step, example and check"
        );
        ensure!(
            classes.iter().any(|class| !class.is_empty()),
            Input,
            "there is nothing to train on"
        );
        let (inputs, width) = (network.architecture().inputs, examples.width());
        ensure!(
            inputs == width,
            Parameter,
            "the network has {inputs} inputs for frames of {width} values"
        );
        Ok(())
    }

    /// Checks are closest at the start, where a small or noisy problem has its best moment.
    fn step_of_check(&self, check: usize) -> usize {
        let done = (check as f64 / self.checks as f64).min(1.0);
        (self.steps as f64 * done * done).ceil() as usize
    }

    fn loss(&self, classes: &[Vec<usize>]) -> Loss<'static> {
        if self.recipe == Recipe::Paper {
            return Loss::Squared;
        }
        // With the log of each class's share added, the network's own logits are balanced (Menon et al.).
        let offset = |share: f64| {
            if self.balance == Balance::None { 0.0 } else { share.max(1e-9).ln() as f32 }
        };
        let mut offsets: Vec<f32> = self.balance.shares(classes).into_iter().map(offset).collect();
        offsets.resize(classes.len().next_multiple_of(LINE), -1e30);
        Loss::Entropy(offsets)
    }
}

/// The mean over classes of the cross-entropy, so that ignoring a rare class never looks good.
fn balanced_loss(
    network: &Network,
    examples: &dyn Examples,
    classes: &[Vec<usize>],
) -> Option<f64> {
    let outputs = network.outputs(examples, &classes.concat());
    let filled = classes.iter().filter(|members| !members.is_empty()).count();
    let weigh = |(class, members): (usize, &Vec<usize>)| {
        std::iter::repeat_n((class, 1.0 / (members.len() * filled) as f32), members.len())
    };
    let truths: Vec<(usize, f32)> = classes.iter().enumerate().flat_map(weigh).collect();
    let loss = |scale: f32| {
        let one = |(row, &(class, weight)): (ndarray::ArrayView1<f32>, &(usize, f32))| {
            let largest = row.fold(f32::MIN, |a, &b| a.max(b));
            let sum: f32 = row.iter().map(|logit| (scale * (logit - largest)).exp()).sum();
            f64::from(weight * (sum.ln() + scale * (largest - row[class])))
        };
        outputs.rows().into_iter().zip(&truths).map(one).sum::<f64>()
    };
    // Overconfidence alone is no reason to stop, since calibration will mend it.
    [1.0, 0.6, 0.36].into_iter().map(loss).reduce(f64::min).filter(|_| filled > 0)
}
