//! Symmetric FastICA with the log-cosh contrast (Hyvärinen 1999).

use super::{Problem, Solution, Solver, nearest_rotation};
use crate::Result;
use crate::kernel::linalg::multiply;
use crate::kernel::score::Score;
use crate::separate::blocks::Detail;

/// Iterates until no component turns by more than the tolerance, measured as 1 − |cos|.
pub fn run(solver: Solver, problem: Problem, solution: &mut Solution) -> Result<()> {
    let scores = vec![Score::Heavy; solution.w.nrows()];
    solution.converged = false;
    while !solution.converged && solution.history.len() < solver.max_iterations {
        let mut moments = problem.outputs(&solution.w).moments(&scores, Detail::Slope);
        moments.cross.diag_mut().scaled_add(-1.0, &moments.slope);
        let rotation = nearest_rotation(&moments.cross);
        let turn = rotation.diag().fold(0.0, |most: f64, cosine| most.max(1.0 - cosine.abs()));
        solution.w = multiply(&rotation, &solution.w);
        solution.converged = turn < solver.tolerance;
        solver.record(solution, turn)?;
    }
    Ok(())
}
