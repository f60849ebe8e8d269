//! Plain descent, and AdamW with its schedule and averaged weights.

use super::{Network, Recipe, Training};
use crate::kernel::aligned::Aligned;
use crate::kernel::descent::{self, Adam, Term};
use crate::kernel::parallel;

/// Turns gradients into steps.
pub(super) struct Optimiser<'a> {
    training: &'a Training,
    /// AdamW's two moments and its average of the weights; plain descent has none.
    state: Option<(Aligned, Aligned, Network)>,
}

impl<'a> Optimiser<'a> {
    /// Weights updated in one job, and the fewest that repay a second thread.
    const JOB: usize = 1 << 15;
    const SHARED: usize = 1 << 17;

    pub fn new(training: &'a Training, network: &Network) -> Self {
        let zeros = || Aligned::zeros(network.numbers.len());
        let state = (training.recipe == Recipe::Auto).then(|| (zeros(), zeros(), network.clone()));
        Self { training, state }
    }

    pub fn step(&mut self, network: &mut Network, terms: &[Term], step: usize) {
        let Training { learning_rate, decay, steps, .. } = *self.training;
        let Some((means, squares, average)) = &mut self.state else {
            let downhill =
                terms.iter().map(|&(weight, values)| (-learning_rate as f32 * weight, values));
            return descent::add(&mut network.numbers, &downhill.collect::<Vec<_>>());
        };
        // The rate rises over the first twentieth of the steps, then falls in a line.
        let done = step as f64 / steps as f64;
        let rate = learning_rate * (20.0 * done).min(1.0 - 0.9 * done);
        // The average leans on roughly the last eighth of the steps so far.
        let blend = (8.0 / step as f64).min(1.0);
        let adam = Adam { rate: rate as f32, decay: decay as f32, step, blend: blend as f32 };
        let size = if network.numbers.len() < Self::SHARED { Self::SHARED } else { Self::JOB };
        let [weights, means, squares, average] =
            [&mut network.numbers, means, squares, &mut average.numbers]
                .map(|part| part.chunks_mut(size));
        let jobs = weights.zip(means).zip(squares).zip(average).enumerate();
        parallel::map(jobs, |(job, (((weights, means), squares), average))| {
            let terms = terms.iter().map(|&(weight, values)| (weight, &values[job * size..]));
            adam.update([weights, means, squares, average], &terms.collect::<Vec<_>>());
        });
    }

    /// The network to judge and keep.
    pub fn result<'b>(&'b self, network: &'b Network) -> &'b Network {
        self.state.as_ref().map_or(network, |state| &state.2)
    }
}
