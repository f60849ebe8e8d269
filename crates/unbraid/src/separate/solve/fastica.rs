//! Symmetric FastICA with the log-cosh contrast (Hyvärinen 1999).
//!
//! On real data the plain iteration creeps the same way for many steps, so while it keeps its
//! course it is given momentum. The fixed points are the same.

use ndarray::Array2;

use super::{Problem, Solution, Solver, cosine, nearest_rotation, turned};
use crate::Result;
use crate::kernel::linalg::multiply;
use crate::kernel::score::Score;
use crate::separate::pass::Detail;
use crate::separate::prepare::column;

/// The share of the last move that is repeated, once turns are gentle and keep their direction.
const MOMENTUM: f64 = 0.8;
const GENTLE: f64 = 0.05;
const SAME_COURSE: f64 = 0.5;

/// Iterates until no component turns by more than the tolerance, measured as 1 − |cos|.
pub fn run(solver: Solver, problem: Problem, solution: &mut Solution) -> Result<()> {
    let count = solution.w.nrows();
    let (scores, mut velocity) = (vec![Score::Heavy; count], Array2::zeros((count, count)));
    solution.converged = false;
    while !solution.converged && solution.history.len() < solver.max_iterations {
        let mut moments = problem.outputs(&solution.w).moments(&scores, Detail::Slope);
        moments.cross.diag_mut().scaled_add(-1.0, &moments.slope);
        let mut rotation = nearest_rotation(&moments.cross);
        rotation *= &column(&rotation.diag().signum());
        let turn = rotation.diag().fold(0.0, |most: f64, cosine| most.max(1.0 - cosine));
        solution.w = multiply(&rotation, &solution.w);
        solution.converged = turn < solver.tolerance;
        let step = (&rotation - &rotation.t()) * 0.5;
        if !solution.converged && turn < GENTLE && cosine(&step, &velocity) > SAME_COURSE {
            velocity *= MOMENTUM;
            let w = turned(&solution.w, &velocity);
            // One Newton-Schulz step takes away what the series left unorthogonal.
            solution.w = &w * 1.5 - multiply(&multiply(&w, &w.t()), &w) * 0.5;
            velocity += &step;
        } else {
            velocity = step;
        }
        solver.record(solution, turn)?;
    }
    Ok(())
}
