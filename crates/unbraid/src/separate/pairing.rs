//! Which new components continue which earlier ones.

use ndarray::Array2;

/// Pairs rows with columns, each at most once, taking the largest `likeness` of either sign first.
/// Returns each pair's row, column and sign.
pub fn most_alike(likeness: &Array2<f64>) -> Vec<(usize, usize, f64)> {
    let mut pairs: Vec<((usize, usize), &f64)> = likeness.indexed_iter().collect();
    pairs.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    let (mut rows, mut columns) = (vec![true; likeness.nrows()], vec![true; likeness.ncols()]);
    pairs.retain(|&((row, column), _)| {
        let free = rows[row] && columns[column];
        if free {
            (rows[row], columns[column]) = (false, false);
        }
        free
    });
    pairs.into_iter().map(|((row, column), value)| (row, column, value.signum())).collect()
}
