//! What a solver works on, and what fourth moments tell of how far it has come.

use std::f64::consts::FRAC_1_SQRT_2;

use ndarray::Array2;

use super::normalize_rows;
use crate::kernel::linalg::multiply;
use crate::separate::blocks::Blocks;
use crate::separate::pass::Pass;

/// Standard errors by which a kurtosis must differ from a Gaussian's to be acted on.
const SIGNIFICANT: f64 = 5.0;
/// The correlation between the squares of two outputs that marks them as parts of one source.
const CROWDED: f64 = 0.2;

/// Samples, with the matrix that whitens them.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub blocks: &'a Blocks,
    pub whitening: &'a Array2<f64>,
}

impl Problem<'_> {
    /// Whether many outputs of `w` are nearly Gaussian, as mixtures of light-tailed sources
    /// are. Dozens of those take far more samples and iterations to tell apart than heavy tails do.
    pub fn is_blurred(self, w: &Array2<f64>) -> bool {
        let faint =
            |[_, second, _, fourth]: &[f64; 4]| (2.3..3.5).contains(&(fourth / (second * second)));
        w.nrows() > 16
            && 3 * self.outputs(w).powers().iter().filter(|powers| faint(powers)).count()
                > w.nrows()
    }

    /// Whether two heavy-tailed outputs of `w`, whose rows have unit length, still swell together,
    /// as they do when one source fills several directions and crowds the others.
    pub fn is_crowded(self, w: &Array2<f64>) -> bool {
        let joint = self.outputs(w).joint_energy();
        let together = |((i, j), &energy): ((usize, usize), &f64)| {
            let (a, b) = (joint[(i, i)], joint[(j, j)]);
            i < j && a.min(b) > 3.5 && energy - 1.0 > CROWDED * ((a - 1.0) * (b - 1.0)).sqrt()
        };
        self.blocks.samples >= 1_000 && joint.indexed_iter().any(together)
    }

    /// Turns any two outputs that lie halfway between two sources, where every solver can come to
    /// rest, and tells whether there were any. Turned, such a pair has twice the kurtosis.
    pub fn leave_saddles(self, w: &mut Array2<f64>) -> bool {
        let mut unit = w.clone();
        normalize_rows(&mut unit);
        let (joint, mut free) = (self.outputs(&unit).joint_energy(), vec![true; w.nrows()]);
        let by_chance = SIGNIFICANT * (24.0 / self.blocks.samples as f64).sqrt();
        for (i, j) in (0..w.nrows()).flat_map(|i| (0..i).map(move |j| (i, j))) {
            let (a, b) = (joint[(i, i)] - 3.0, joint[(j, j)] - 3.0);
            let turned = (a + b + 6.0 * (joint[(i, j)] - 1.0)) / 4.0;
            if free[i] && free[j] && turned.abs() > (1.5 * a.abs().max(b.abs())).max(by_chance) {
                w.row_mut(i).assign(&((&unit.row(i) + &unit.row(j)) * FRAC_1_SQRT_2));
                w.row_mut(j).assign(&((&unit.row(j) - &unit.row(i)) * FRAC_1_SQRT_2));
                (free[i], free[j]) = (false, false);
            }
        }
        free.contains(&false)
    }

    /// A pass over the outputs of `w`.
    pub fn outputs(&self, w: &Array2<f64>) -> Pass<'_> {
        self.blocks.through(Some(&multiply(w, self.whitening)))
    }
}
