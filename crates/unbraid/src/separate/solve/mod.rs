//! The batch solvers. Each finds a square W that makes the whitened components independent.

mod descent;
mod fastica;
pub mod newton;
mod problem;
pub mod spline;

use ndarray::Array2;

use crate::kernel::linalg::{eigen, multiply};
use crate::random::{Random, seeded};
use crate::{Progress, Result};
pub use descent::Density;
pub use problem::Problem;

/// A fit starts on one sample in this many, when that still leaves plenty.
const THINNING: usize = 8;
/// FastICA iterations that give a maximum-likelihood fit its start.
const WARM_UP: usize = 10;
/// The same, while the outputs are still blurred.
const LONG_WARM_UP: usize = 100;

/// What to fit, and when to stop.
#[derive(Clone, Copy)]
pub struct Solver<'a> {
    /// The sources' densities for maximum likelihood; `None` is FastICA.
    pub density: Option<Density>,
    pub max_iterations: usize,
    pub tolerance: f64,
    pub seed: u64,
    pub progress: Progress<'a>,
}

/// A fit, finished or under way.
#[derive(Debug, Clone)]
pub struct Solution {
    pub w: Array2<f64>,
    /// How far each iteration was from a stationary point.
    pub history: Vec<f64>,
    pub converged: bool,
}

impl Solver<'_> {
    /// Solves from the rotation nearest to `start`.
    pub fn solve(self, problem: Problem, start: Array2<f64>) -> Result<Solution> {
        let (count, mut random) = (start.nrows(), seeded(self.seed, 0));
        let mut solution =
            Solution { w: nearest_rotation(&start), history: Vec::new(), converged: count == 1 };
        if count > 1 {
            self.refine(problem, &mut solution, &mut random)?;
        }
        Ok(solution)
    }

    /// Carries on from a `w` that is nearly right already.
    pub fn polish(self, problem: Problem, w: Array2<f64>) -> Result<Solution> {
        let mut solution = Solution { w, history: Vec::new(), converged: false };
        self.run_past_saddles(problem, &mut solution)?;
        Ok(solution)
    }

    fn refine(self, problem: Problem, solution: &mut Solution, random: &mut Random) -> Result<()> {
        let each = if self.density.is_some() { 200 } else { 128 };
        let plenty = (each * problem.whitening.nrows()).max(2_000);
        if problem.blocks.samples >= THINNING * plenty {
            let blocks = problem.blocks.thinned(THINNING, random);
            let whitening = multiply(
                &inverse_root(&blocks.through(Some(problem.whitening)).covariance()),
                problem.whitening,
            );
            let rough = Self {
                max_iterations: self.max_iterations / 2,
                tolerance: self.tolerance * 10.0,
                ..self
            };
            rough.refine(Problem { blocks: &blocks, whitening: &whitening }, solution, random)?;
            return self.run(problem, solution);
        }
        if self.density.is_some() {
            let warm_up = |limit: usize| Self {
                max_iterations: limit.min(self.max_iterations / 2),
                tolerance: 1e-3,
                ..self
            };
            fastica::run(warm_up(WARM_UP), problem, solution)?;
            if !solution.converged && problem.is_blurred(&solution.w) {
                fastica::run(warm_up(LONG_WARM_UP), problem, solution)?;
            }
        }
        self.run_past_saddles(problem, solution)
    }

    fn run_past_saddles(self, problem: Problem, solution: &mut Solution) -> Result<()> {
        self.run(problem, solution)?;
        if problem.leave_saddles(&mut solution.w) { self.run(problem, solution) } else { Ok(()) }
    }

    fn run(self, problem: Problem, solution: &mut Solution) -> Result<()> {
        match self.density {
            Some(density) => descent::run(self, density, problem, solution),
            None => fastica::run(self, problem, solution),
        }
    }

    /// Records an iteration; false once the limit is reached.
    fn record(self, solution: &mut Solution, distance: f64) -> Result<bool> {
        solution.history.push(distance);
        self.progress.report("fitting", solution.history.len(), self.max_iterations)?;
        Ok(solution.history.len() < self.max_iterations)
    }
}

/// S^(−½) of a symmetric positive matrix.
fn inverse_root(symmetric: &Array2<f64>) -> Array2<f64> {
    let (values, vectors) = eigen(symmetric);
    let floor = values[0] * 1e-14;
    multiply(&(&vectors / &values.mapv(|value| value.max(floor).sqrt())), &vectors.t())
}

/// (M Mᵀ)^(−½) M
fn nearest_rotation(matrix: &Array2<f64>) -> Array2<f64> {
    multiply(&inverse_root(&multiply(matrix, &matrix.t())), matrix)
}

/// exp(D) W, to second order.
fn turned(w: &Array2<f64>, step: &Array2<f64>) -> Array2<f64> {
    multiply(step, &(multiply(step, w) * 0.5 + w)) + w
}

fn inner(a: &Array2<f64>, b: &Array2<f64>) -> f64 {
    a.flatten().dot(&b.flatten())
}

/// NaN if either is zero.
fn cosine(a: &Array2<f64>, b: &Array2<f64>) -> f64 {
    inner(a, b) / (inner(a, a) * inner(b, b)).sqrt()
}

/// Scales each row to unit length, which on whitened data is unit variance.
pub fn normalize_rows(w: &mut Array2<f64>) {
    for mut row in w.rows_mut() {
        row *= row.dot(&row).sqrt().recip();
    }
}
