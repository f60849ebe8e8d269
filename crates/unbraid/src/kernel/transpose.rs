//! Transposes, a square of vectors at a time.

#![allow(clippy::needless_range_loop, reason = "plain counted loops unroll into registers")]

use fearless_simd::prelude::*;

use super::aligned::LINE;
use super::simd::{load, store, vectorized};

/// Writes the transpose of `matrix`, whose sides are whole lines, to `out`.
pub fn transpose(matrix: &[f32], columns: usize, out: &mut [f32]) {
    let rows = matrix.len() / columns;
    vectorized!(simd => turn(simd, matrix, |row| row * columns, (rows, columns), out, rows));
}

/// Writes the columns of a matrix, whose rows lie at `start(row)` in `values`, to `out`, `step` apart.
///
/// Whole vectors are read and written, so both sides need room for one at their end. What spills
/// from one written column into the next is written over.
#[inline(always)]
pub fn turn<S: Simd>(
    simd: S,
    values: &[f32],
    start: impl Fn(usize) -> usize,
    (rows, columns): (usize, usize),
    out: &mut [f32],
    step: usize,
) {
    let lanes = S::f32s::LEN;
    for row in (0..rows.div_ceil(lanes)).rev().map(|square| square * lanes) {
        for column in (0..columns.div_ceil(lanes)).map(|square| square * lanes) {
            let mut square = [S::f32s::splat(simd, 0.0); LINE];
            for k in 0..lanes {
                if row + k < rows {
                    square[k] = load(simd, values, start(row + k) + column);
                }
            }
            // As many perfect shuffles as the side has doublings.
            for _ in 0..lanes.ilog2() {
                let before = square;
                for k in 0..lanes / 2 {
                    (square[2 * k], square[2 * k + 1]) =
                        before[k].interleave(before[k + lanes / 2]);
                }
            }
            for k in 0..lanes {
                if column + k < columns {
                    store::<S>(square[k], out, (column + k) * step + row);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::simd::at_every_level;

    #[test]
    fn packed_columns_survive_the_spill() {
        let values: Vec<f32> = (0..3_000).map(|n| n as f32).collect();
        at_every_level(|level| {
            for (rows, columns) in [(1, 1), (3, 40), (19, 16), (47, 5), (32, 48)] {
                let mut out = vec![-1.0; rows * columns + LINE];
                vectorized!(simd => turn(simd, &values, |row| 50 * row, (rows, columns), &mut out, rows));
                let expected = (0..rows * columns).map(|at| (50 * (at % rows) + at / rows) as f32);
                assert!(expected.eq(out.drain(..rows * columns)), "{level} {rows} {columns}");
            }
        });
    }
}
