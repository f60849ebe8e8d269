//! Whether what was removed as drift or a burst was a source of the mixture.

use ndarray::{ArrayRef2, s};

use super::Whitening;
use crate::kernel::linalg::{eigen, multiply};
use crate::separate::blocks::{BLOCK, Blocks, narrowed, project};

/// A direction that keeps this share of its variance is hardly touched.
const UNTOUCHED: f64 = 0.9;
/// One that keeps less than this may hold nothing but noise.
const DRAINED: f64 = 0.25;

/// It was if it left a direction empty; or, while some other was hardly touched, nearly empty or,
/// after `filtering`, with only sensor noise. `blocks` are what is left.
pub fn lost_a_source(
    before: &Whitening,
    after: &Whitening,
    blocks: &Blocks,
    filtering: bool,
) -> bool {
    if after.rank() != before.rank() || after.rank() == 0 {
        return after.rank() < before.rank();
    }
    let kept = multiply(&before.matrix, &after.inverse);
    let (shares, directions) = eigen(&multiply(&kept.t(), &kept));
    let nearly_empty = after.matrix.pow2().sum() > 100.0 * before.matrix.pow2().sum();
    let only_noise = || {
        shares[after.rank() - 1] < DRAINED
            && last_is_noise(blocks, &multiply(&directions.t(), &after.matrix))
    };
    shares[0] > UNTOUCHED && (nearly_empty || (filtering && only_noise()))
}

/// Whether the last of some whitened outputs is white and Gaussian. A sum of many sources is nearly
/// Gaussian too, but its fourth cumulants with all the outputs add up to their mean kurtosis.
fn last_is_noise(blocks: &Blocks, matrix: &ArrayRef2<f64>) -> bool {
    let (count, row) = (matrix.nrows(), narrowed(&matrix.slice(s![-1.., ..])));
    let mut y = [0.0; BLOCK];
    let lagged = (0..blocks.count()).map(|index| {
        let (block, valid) = blocks.block(index);
        project(&row, block, valid, &mut y);
        y[..valid].windows(2).map(|pair| f64::from(pair[0] * pair[1])).sum::<f64>()
    });
    let is_white = (lagged.sum::<f64>() / blocks.samples as f64).abs() < 0.3;
    is_white && {
        let energy = blocks.through(Some(matrix)).joint_energy();
        (energy.row(count - 1).sum() - (count + 2) as f64).abs() < 0.3
    }
}
