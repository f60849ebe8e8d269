//! The one training loop.

use serde::Serialize;

use super::balance::{Balance, Dealer, bisector, full_batch};
use super::choice::choice;
use super::gradient::{FrameLoss, Gradient, Loss};
use super::network::{Examples, Network};
use crate::error::ensure;
use crate::kernel::aligned::{Aligned, LINE};
use crate::kernel::descent::{self, Adam, Term};
use crate::kernel::parallel;
use crate::random::seeded;
use crate::{Progress, Result};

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
    /// Stop after this many checks without a new best held-out loss.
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
        let mut gradient = Gradient::new(&network, loss, classes.len());
        let mut optimiser = Optimiser::new(self, &network);
        let mut dealer = Dealer::new(classes, self.balance, self.batch, seeded(self.seed, 1));
        let mut batch =
            if paper { full_batch(classes, self.balance == Balance::Repeat) } else { vec![] };
        let every = if paper { 1 } else { self.steps.div_ceil(self.checks) };

        let mut totals = vec![(0.0, 0_usize); classes.len()];
        let mut best: Option<(f64, usize, Network)> = None;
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
            let due = (steps + 1) % every == 0 || steps + 1 == self.steps;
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
            if let Some(loss) =
                loss.filter(|&loss| best.as_ref().is_none_or(|best| loss < best.0 + 0.0))
            {
                best = Some((loss, history.len(), current.clone()));
            }
            if reached_target
                || best.as_ref().is_some_and(|best| history.len() - best.1 >= self.patience)
            {
                break;
            }
        }
        let network = best.map_or_else(|| optimiser.result(&network).clone(), |best| best.2);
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
    let mut rows = outputs.rows().into_iter();
    let (mut total, mut filled) = (0.0, 0);
    for (class, members) in classes.iter().enumerate().filter(|(_, members)| !members.is_empty()) {
        for row in rows.by_ref().take(members.len()) {
            let largest = row.fold(f32::MIN, |a, &b| a.max(b));
            let sum: f32 = row.iter().map(|logit| (logit - largest).exp()).sum();
            total += f64::from(sum.ln() + largest - row[class]) / members.len() as f64;
        }
        filled += 1;
    }
    (filled > 0).then(|| total / f64::from(filled))
}

/// Turns gradients into steps.
struct Optimiser<'a> {
    training: &'a Training,
    /// AdamW's two moments and its average of the weights; plain descent has none.
    state: Option<(Aligned, Aligned, Network)>,
}

impl<'a> Optimiser<'a> {
    /// Weights updated in one job.
    const JOB: usize = 1 << 15;

    fn new(training: &'a Training, network: &Network) -> Self {
        let zeros = || Aligned::zeros(network.numbers.len());
        let state = (training.recipe == Recipe::Auto).then(|| (zeros(), zeros(), network.clone()));
        Self { training, state }
    }

    fn step(&mut self, network: &mut Network, terms: &[Term], step: usize) {
        let Training { learning_rate, decay, steps, .. } = *self.training;
        let Some((means, squares, average)) = &mut self.state else {
            let downhill =
                terms.iter().map(|&(weight, values)| (-learning_rate as f32 * weight, values));
            return descent::add(&mut network.numbers, &downhill.collect::<Vec<_>>());
        };
        // The rate rises over the first twentieth of the steps, then falls in a line.
        let done = step as f64 / steps as f64;
        let rate = learning_rate * (20.0 * done).min(1.0 - 0.9 * done);
        let blend = (8.0 / step as f64).min(1.0);
        let adam = Adam { rate: rate as f32, decay: decay as f32, step, blend: blend as f32 };
        let [weights, means, squares, average] =
            [&mut network.numbers, means, squares, &mut average.numbers]
                .map(|part| part.chunks_mut(Self::JOB));
        let jobs = weights.zip(means).zip(squares).zip(average).enumerate();
        parallel::map(jobs, |(job, (((weights, means), squares), average))| {
            let terms = terms.iter().map(|&(weight, values)| (weight, &values[job * Self::JOB..]));
            adam.update([weights, means, squares, average], &terms.collect::<Vec<_>>());
        });
    }

    /// The network to judge and keep.
    fn result<'b>(&'b self, network: &'b Network) -> &'b Network {
        self.state.as_ref().map_or(network, |state| &state.2)
    }
}
