//! Maximum-likelihood ICA by preconditioned L-BFGS on the relative gradient, as in Picard (Ablin,
//! Cardoso and Gramfort 2018), with no orthogonality constraint.
//!
//! The loss itself is never computed: f32 would blur it, and its change along a step follows from
//! the slopes at both ends, which the gradient passes give for free.

use std::collections::VecDeque;

use ndarray::Array2;

use super::newton::Preconditioner;
use super::{Problem, Solution, Solver, normalize_rows, spline};
use crate::Result;
use crate::kernel::linalg::multiply;

use crate::kernel::score::Score;
use crate::separate::blocks::{Detail, Moments};

pub fn knob(name: &str, default: f64) -> f64 {
    std::env::var(name).ok().and_then(|v| v.parse().ok()).unwrap_or(default)
}

/// A near-Gaussian source fits either tail; it may change its mind this often.
const MOST_SWITCHES: u8 = 3;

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

fn inner(a: &Array2<f64>, b: &Array2<f64>) -> f64 {
    a.flatten().dot(&b.flatten())
}

impl Memory {
    fn remember(&mut self, step: Array2<f64>, change: Array2<f64>) {
        let curvature = inner(&step, &change);
        if curvature > 0.0 {
            self.0.truncate(knob("MEM", 7.0) as usize - 1);
            self.0.push_front((step, change, curvature.recip()));
        }
    }

    /// The quasi-Newton direction, by the two-loop recursion.
    fn direction(&self, gradient: &Array2<f64>, preconditioner: &Preconditioner) -> Array2<f64> {
        let mut rest = -gradient;
        let shares: Vec<f64> = (self.0.iter())
            .map(|(step, change, weight)| {
                let share = weight * inner(step, &rest);
                rest.scaled_add(-share, change);
                share
            })
            .collect();
        let mut direction = preconditioner.solve(&rest);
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
    settled: bool,
}

impl Model {
    /// E[ψ yᵀ] − I. A learned density has its source's scale already, so there the diagonal is zero.
    fn gradient(&self, mut moments: Moments) -> Array2<f64> {
        let learned = self.density == Density::Learned;
        moments.cross.diag_mut().mapv_inplace(|value| if learned { 0.0 } else { value - 1.0 });
        moments.cross
    }

    /// Fits the scores to the current outputs, and returns the moments under the new scores.
    fn refit(&mut self, problem: Problem, w: &mut Array2<f64>, memory: &mut Memory) -> Moments {
        match self.density {
            Density::Learned if !self.settled => {
                normalize_rows(w);
                let fitted = spline::fit_all(&problem.outputs(w).histograms(), knob("SHARP", 0.01));
                self.scores = fitted.into_iter().map(|(score, _)| score).collect();
            }
            Density::Learned => {}
            Density::Extended => {
                let moments = problem.outputs(w).moments(&self.scores, Detail::Curvature);
                let mut switched = false;
                for (index, row) in w.rows().into_iter().enumerate() {
                    let unstable =
                        moments.slope[index] * row.dot(&row) < moments.cross[(index, index)];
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
    let chance = (count * count) as f64 / (2 * problem.blocks.samples) as f64;
    let negligible = solver.tolerance * chance;
    let mut model = Model {
        density,
        scores: vec![Score::Heavy; count],
        switches: vec![0; count],
        settled: false,
    };
    let (mut memory, mut last_moved, mut strikes) =
        (Memory::default(), Array2::zeros((count, count)), 0);
    let round = knob("ROUND", 10.0) as usize;
    solution.converged = false;
    while solution.history.len() < solver.max_iterations {
        let moments = model.refit(problem, &mut solution.w, &mut memory);
        let preconditioner = Preconditioner::new(&moments.curvature, knob("FLOOR", 0.02));
        let (mut gradient, mut gain) = (model.gradient(moments), 0.0);
        let mut moved = Array2::zeros((count, count));
        for _ in 0..round {
            let direction = memory.direction(&gradient, &preconditioner);
            let promise = -0.5 * inner(&gradient, &direction);
            // Once a round has gained much, its scores are stale and polishing under them is wasted.
            if promise < (0.1 * negligible).max(knob("STALE", 0.002) * gain) {
                break;
            }
            let Some(step) = search(problem, &model, &solution.w, &gradient, direction) else {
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
        if knob("V", 0.0) > 0.0 {
            eprintln!(
                "it {} gain/chance {:.5} knots {} settled {}",
                solution.history.len(),
                gain / chance,
                model
                    .scores
                    .iter()
                    .map(|s| if let Score::Spline { bends, .. } = s { bends.len() } else { 0 })
                    .sum::<usize>() as f64
                    / count as f64,
                model.settled
            );
        }
        if gain < negligible {
            solution.converged = true;
            break;
        }
        // Rounds that do not carry on from each other only follow the jitter of the refits.
        let aimless = inner(&moved, &last_moved)
            < knob("COS", 0.0) * (inner(&moved, &moved) * inner(&last_moved, &last_moved)).sqrt();
        strikes += usize::from(aimless);
        model.settled = strikes >= knob("STRIKES", 3.0) as usize;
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

/// Moves to `exp(D) W`, shortening `D` until the loss falls.
fn search(
    problem: Problem,
    model: &Model,
    w: &Array2<f64>,
    gradient: &Array2<f64>,
    mut taken: Array2<f64>,
) -> Option<Step> {
    let longest = taken.rows().into_iter().map(|row| row.dot(&row)).fold(0.0, f64::max).sqrt();
    taken *= (knob("TRUST", 0.5) / longest).min(1.0);
    for _ in 0..6 {
        let halfway = multiply(&taken, w) * 0.5 + w;
        let moved = multiply(&taken, &halfway) + w;
        let next = model.gradient(problem.outputs(&moved).moments(&model.scores, Detail::Gradient));
        let (before, after) = (inner(gradient, &taken), inner(&next, &taken));
        if after < -0.9 * before {
            return Some(Step { taken, w: moved, gradient: next, gain: -0.5 * (before + after) });
        }
        if knob("V", 0.0) > 1.0 {
            eprintln!("  back");
        }
        taken *= (before / (before - after)).clamp(0.1, 0.6);
    }
    None
}
