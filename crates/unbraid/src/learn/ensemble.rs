//! Several networks, each holding out its own part of every class.

use std::sync::atomic::{AtomicUsize, Ordering};

use ndarray::Array2;
use rand::RngExt;

use super::plan::Plan;
use super::{Examples, Network, Trained, Training};
use crate::kernel::parallel;
use crate::random::seeded;
use crate::{Progress, Result, Step};

/// The most examples of a class that a network holds out, and the most that it checks on the way.
const HELD_OUT: usize = 400;
const CHECKED: usize = 150;
/// Below this held-out loss, random variation cannot have done much harm.
const HARMLESS: f64 = 0.1;
/// Variation also guards against what no held-out example shows, so it is given up only if the
/// loss falls to this share without it.
const CLEARLY_BETTER: f64 = 0.7;

/// One network, with its logits for the examples of each class that it never saw.
pub(super) struct Member {
    pub trained: Trained,
    pub held_out: Vec<Array2<f32>>,
}

/// Examples as they are.
struct Unvaried<'a>(&'a dyn Examples);

impl Examples for Unvaried<'_> {
    fn width(&self) -> usize {
        self.0.width()
    }

    fn frames(&self, example: usize) -> usize {
        self.0.frames(example)
    }

    fn append(&self, example: usize, _: Option<u64>, out: &mut Vec<f32>) {
        self.0.append(example, None, out);
    }
}

impl Plan {
    /// Trains the networks on `classes`, each of which must be in random order.
    pub(super) fn train(
        &self,
        examples: &dyn Examples,
        classes: &[Vec<usize>],
        progress: Progress,
    ) -> Result<Vec<Member>> {
        let members = self.train_all(examples, classes, progress, "training")?;
        if !self.varied || loss(&members) < HARMLESS {
            return Ok(members);
        }
        // The classes may differ in just what was varied, such as pitch or pace.
        let plain =
            self.train_all(&Unvaried(examples), classes, progress, "training without variation")?;
        Ok(if loss(&plain) < CLEARLY_BETTER * loss(&members) { plain } else { members })
    }

    fn train_all(
        &self,
        examples: &dyn Examples,
        classes: &[Vec<usize>],
        progress: Progress,
        stage: &'static str,
    ) -> Result<Vec<Member>> {
        let (done, total) = (AtomicUsize::new(0), self.training.steps.saturating_mul(self.members));
        let restate = |_| Step { stage, done: done.fetch_add(1, Ordering::Relaxed), total };
        progress.part(restate, |progress| {
            let train = |member: usize| self.train_one(member, examples, classes, progress);
            parallel::map(0..self.members, train).into_iter().collect()
        })
    }

    fn train_one(
        &self,
        member: usize,
        examples: &dyn Examples,
        classes: &[Vec<usize>],
        progress: Progress,
    ) -> Result<Member> {
        let (mut kept, mut held_out) = (Vec::new(), Vec::new());
        for class in classes {
            // A class of one example cannot spare it.
            let parts = self.parts.filter(|_| class.len() > 1);
            let edge =
                |member: usize| parts.map_or(0, |parts| (member * class.len()).div_ceil(parts));
            let (start, end) = (edge(member), edge(member + 1).min(edge(member) + HELD_OUT));
            held_out.push(class[start..end].to_vec());
            kept.push([&class[..start], &class[end..]].concat());
        }
        let first = |class: &Vec<usize>| class[..class.len().min(CHECKED)].to_vec();
        let checked: Vec<Vec<usize>> =
            held_out.iter().filter(|_| self.parts.is_some()).map(first).collect();
        let seed = seeded(self.training.seed, 4 + member as u64).random();
        let network = Network::new(self.architecture.clone(), seed)?;
        let trained = Training { seed, ..self.training.clone() }
            .run(network, examples, &kept, &checked, progress)?;
        let held_out =
            held_out.iter().map(|class| trained.network.outputs(examples, class)).collect();
        Ok(Member { trained, held_out })
    }
}

/// The mean of the networks' best held-out losses.
pub(super) fn loss(members: &[Member]) -> f64 {
    let best = |member: &Member| {
        member.trained.history.iter().filter_map(|check| check.held_out).reduce(f64::min)
    };
    members.iter().filter_map(best).sum::<f64>() / members.len() as f64
}
