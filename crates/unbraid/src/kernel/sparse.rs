//! Products with a matrix that is nearly all zeros, as the slopes behind a maximum are.

use fearless_simd::prelude::*;

use super::simd::{load, store, vectorized};

/// A row, a column and the value there.
pub type Entry = (usize, usize, f32);

/// Lists the entries of `matrix` that are not zero. Its rows are `step` long, in whole lines.
pub fn find(matrix: &[f32], step: usize, entries: &mut Vec<Entry>) {
    #[inline(always)]
    fn run<S: Simd>(simd: S, matrix: &[f32], step: usize, entries: &mut Vec<Entry>) {
        for (row, values) in matrix.chunks_exact(step).enumerate() {
            for at in (0..step).step_by(S::f32s::LEN) {
                let mut found = load(simd, values, at).abs().simd_gt(0.0).to_bitmask();
                while found != 0 {
                    let column = at + found.trailing_zeros() as usize;
                    entries.push((row, column, values[column]));
                    found &= found - 1;
                }
            }
        }
    }
    entries.clear();
    vectorized!(simd => run(simd, matrix, step, entries));
}

/// `out = a · b` for the `entries` of `a`. The rows of `out` and `b` are `step` long, in whole lines.
pub fn multiply(out: &mut [f32], entries: impl Iterator<Item = Entry>, b: &[f32], step: usize) {
    #[inline(always)]
    fn add<S: Simd>(simd: S, out: &mut [f32], factor: f32, row: &[f32]) {
        for (out, row) in out.chunks_exact_mut(S::f32s::LEN).zip(row.chunks_exact(S::f32s::LEN)) {
            store::<S>(load(simd, row, 0).mul_add(factor, load(simd, out, 0)), out, 0);
        }
    }
    out.fill(0.0);
    vectorized!(simd => for (row, column, value) in entries {
        add(simd, &mut out[row * step..][..step], value, &b[column * step..][..step]);
    });
}
