//! Maximum-likelihood ICA by preconditioned L-BFGS on the relative gradient, as in Picard (Ablin,
//! Cardoso and Gramfort 2018), with no orthogonality constraint.
//!
//! The loss itself is never computed: f32 would blur it, and its change along a step follows from
//! the slopes at both ends, which the gradient passes give for free.

use std::collections::VecDeque;

use ndarray::{Array1, Array2};

use super::newton::precondition;
use super::{Problem, Solution, Solver, cosine, inner, normalize_rows, spline, turned};
use crate::Result;
use crate::kernel::score::Score;
use crate::separate::pass::{Detail, Moments};
use crate::separate::prepare::column;

/// Steps in a round, and in the memory of L-BFGS.
const ROUND: usize = 6;
const REMEMBERED: usize = 7;
/// Bounds the step where the likelihood is nearly flat, as it is between near-Gaussian sources.
const LEAST_CURVATURE: f64 = 0.02;
/// The least curvature, as a share of that between independent sources. What a sparse source leaks
/// into another lands on the flanks of its peak, where the curvature is negative.
const LEAST_COUPLING: f64 = 0.3;
/// The longest step, in widths of a density's features. Beyond that, the slopes at a step's ends
/// say nothing of the loss between them.
const LONGEST_STEP: f64 = 0.5;
/// The tolerance is this many times looser at a sharp optimum.
const SHARP_OPTIMUM: f64 = 100.0;
/// The finest detail of a learned density, in standard deviations.
const BLUR: f64 = 0.01;
/// Rounds that undo each other only follow the jitter of the refits, so after these the densities stay.
const MOST_REVERSALS: usize = 4;
/// A near-Gaussian source fits either tail; it may change its mind this often.
const MOST_SWITCHES: u8 = 4;

/// How the density of each source is chosen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Density {
    /// Heavy- or light-tailed, whichever is stable.
    Extended,
    /// Learned from the source's histogram.
    Learned,
}

/// The last steps, and the changes of gradient that they brought.
#[derive(Default)]
struct Memory(VecDeque<(Array2<f64>, Array2<f64>, f64)>);

impl Memory {
    fn remember(&mut self, step: Array2<f64>, change: Array2<f64>) {
        let curvature = inner(&step, &change);
        if curvature > 0.0 {
            self.0.truncate(REMEMBERED - 1);
            self.0.push_front((step, change, curvature.recip()));
        }
    }

    /// The quasi-Newton direction, by the two-loop recursion.
    fn direction(&self, gradient: &Array2<f64>, curvature: &Array2<f64>) -> Array2<f64> {
        let mut rest = -gradient;
        let shares: Vec<f64> = (self.0.iter())
            .map(|(step, change, weight)| {
                let share = weight * inner(step, &rest);
                rest.scaled_add(-share, change);
                share
            })
            .collect();
        precondition(&mut rest, LEAST_CURVATURE, |i, j| curvature[(i, j)]);
        let mut direction = rest;
        for ((step, change, weight), share) in self.0.iter().zip(shares).rev() {
            let correction = share - weight * inner(change, &direction);
            direction.scaled_add(correction, step);
        }
        direction
    }
}

/// The sources' current scores.
struct Model {
    density: Density,
    scores: Vec<Score>,
    switches: Vec<u8>,
    /// Rounds that undid the one before.
    reversals: usize,
}

impl Model {
    /// E[ψ yᵀ] − I. A learned density has its source's scale already, so there the diagonal is zero.
    fn gradient(&self, mut cross: Array2<f64>) -> Array2<f64> {
        let learned = self.density == Density::Learned;
        cross.diag_mut().mapv_inplace(|value| if learned { 0.0 } else { value - 1.0 });
        cross
    }

    /// Fits the scores to the current outputs, and returns the moments under the new scores.
    fn refit(&mut self, problem: Problem, w: &mut Array2<f64>, memory: &mut Memory) -> Moments {
        match self.density {
            Density::Learned if self.reversals < MOST_REVERSALS => {
                normalize_rows(w);
                let fitted = spline::fit_all(&problem.outputs(w).histograms(), BLUR);
                self.scores = fitted.into_iter().map(|(score, _)| score).collect();
            }
            Density::Learned => {}
            Density::Extended => {
                let moments = problem.outputs(w).moments(&self.scores, Detail::Curvature);
                let mut switched = false;
                for (index, row) in w.rows().into_iter().enumerate() {
                    // Heavy tails are the rule in real data, so leaving them takes more than noise.
                    let margin = if self.scores[index] == Score::Heavy {
                        (problem.blocks.samples as f64).sqrt().recip()
                    } else {
                        0.0
                    };
                    let unstable = moments.slope[index] * row.dot(&row) + margin
                        < moments.cross[(index, index)];
                    if unstable && self.switches[index] < MOST_SWITCHES {
                        self.scores[index] = if self.scores[index] == Score::Heavy {
                            Score::Light
                        } else {
                            Score::Heavy
                        };
                        (self.switches[index], switched) = (self.switches[index] + 1, true);
                    }
                }
                if !switched {
                    return moments;
                }
                memory.0.clear();
            }
        }
        problem.outputs(w).moments(&self.scores, Detail::Curvature)
    }
}

/// Descends in rounds, refitting the densities and the preconditioner between them, until a round
/// gains less than `tolerance` of what chance alone lets a fit gain: k² / 2T nats a sample.
pub fn run(
    solver: Solver,
    density: Density,
    problem: Problem,
    solution: &mut Solution,
) -> Result<()> {
    let count = solution.w.nrows();
    let negligible =
        solver.tolerance * (count * count) as f64 / (2 * problem.blocks.samples) as f64;
    let mut model = Model {
        density,
        scores: vec![Score::Heavy; count],
        switches: vec![0; count],
        reversals: 0,
    };
    let (mut memory, mut last_moved) = (Memory::default(), Array2::zeros((count, count)));
    solution.converged = false;
    while !solution.converged && solution.history.len() < solver.max_iterations {
        let Moments { cross, mut curvature, slope } =
            model.refit(problem, &mut solution.w, &mut memory);
        if density == Density::Learned {
            curvature
                .zip_mut_with(&column(&slope), |own, slope| *own = own.max(LEAST_COUPLING * slope));
        }
        let reach = slope.mapv(|slope| LONGEST_STEP / slope.max(1.0).sqrt());
        let (mut gradient, mut gain, mut moved) =
            (model.gradient(cross), 0.0, Array2::zeros((count, count)));
        for taken in 0..ROUND {
            let direction = memory.direction(&gradient, &curvature);
            let promise = -0.5 * inner(&gradient, &direction);
            // Once a round has gained much, its scores are stale and polishing under them is wasted.
            if promise < (0.1 * negligible).max(0.002 * gain) {
                // An optimum reached at once is a sharp one, with no plateau still to cross.
                solution.converged = taken <= 2 && gain < SHARP_OPTIMUM * negligible;
                break;
            }
            let Some(step) = search(problem, &model, &solution.w, &gradient, direction, &reach)
            else {
                memory.0.clear();
                continue;
            };
            moved += &step.taken;
            memory.remember(step.taken, &step.gradient - &gradient);
            (solution.w, gradient, gain) = (step.w, step.gradient, gain + step.gain);
            if !solver.record(solution, promise)? {
                return Ok(());
            }
        }
        solution.converged |= gain < negligible;
        model.reversals += usize::from(cosine(&moved, &last_moved) < -0.4);
        last_moved = moved;
    }
    Ok(())
}

struct Step {
    taken: Array2<f64>,
    w: Array2<f64>,
    gradient: Array2<f64>,
    gain: f64,
}

/// Moves to `exp(D) W`, shortening `D` until each row is within its `reach` and the loss falls.
fn search(
    problem: Problem,
    model: &Model,
    w: &Array2<f64>,
    gradient: &Array2<f64>,
    mut taken: Array2<f64>,
    reach: &Array1<f64>,
) -> Option<Step> {
    let shares =
        taken.rows().into_iter().zip(reach).map(|(row, reach)| reach / row.dot(&row).sqrt());
    taken *= shares.fold(1.0, f64::min);
    for _ in 0..6 {
        let moved = turned(w, &taken);
        let next =
            model.gradient(problem.outputs(&moved).moments(&model.scores, Detail::Gradient).cross);
        let (before, after) = (inner(gradient, &taken), inner(&next, &taken));
        if after < -0.9 * before {
            return Some(Step { taken, w: moved, gradient: next, gain: -0.5 * (before + after) });
        }
        taken *= (before / (before - after)).clamp(0.1, 0.6);
    }
    None
}
