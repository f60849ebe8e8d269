//! Products of signals with signals: `a · bᵀ` for matrices whose rows run along time.

#![allow(unsafe_code, reason = "bounds are checked once for each product, not at every load")]

use fearless_simd::prelude::*;

use super::aligned::LINE;
use super::product::{has_32_registers, load};
use super::simd::vectorized;

/// The side of a tile. Sums are stored with their size rounded up to it.
pub const TILE: usize = 4;
/// Rows of the right-hand matrix that stay in the first cache while the left one streams past.
const PANEL: usize = 16;

/// `count` signals of `len` samples each, `step` apart in their slice.
#[derive(Debug, Clone, Copy)]
pub struct Signals {
    pub count: usize,
    pub len: usize,
    pub step: usize,
}

/// Adds `a · bᵀ` to the square `sums`. Without `b`, adds at least the lower triangle of `a · aᵀ`.
pub fn accumulate(sums: &mut [f32], a: &[f32], b: Option<&[f32]>, signals: Signals) {
    let (symmetric, b) = (b.is_none(), b.unwrap_or(a));
    let Signals { count, len, step } = signals;
    assert!(len % LINE == 0 && len <= step && count * step <= a.len().min(b.len()));
    assert_eq!(sums.len(), count.next_multiple_of(TILE).pow(2));
    vectorized!(simd => dispatch(simd, sums, a, b, signals, symmetric));
}

#[inline(always)]
fn dispatch<S: Simd>(
    simd: S,
    sums: &mut [f32],
    a: &[f32],
    b: &[f32],
    signals: Signals,
    symmetric: bool,
) {
    if has_32_registers::<S>() {
        tiles::<S, 4>(simd, sums, a, b, signals, symmetric);
    } else {
        tiles::<S, 2>(simd, sums, a, b, signals, symmetric);
    }
}

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "plain counted loops unroll into registers")]
fn tiles<S: Simd, const ROWS: usize>(
    simd: S,
    sums: &mut [f32],
    a: &[f32],
    b: &[f32],
    signals: Signals,
    symmetric: bool,
) {
    let Signals { count, len, step } = signals;
    let (side, lanes) = (count.next_multiple_of(TILE), S::f32s::LEN);
    let zero = S::f32s::splat(simd, 0.0);
    // Tiles at the edge repeat the last signal, and their surplus lands in the padding.
    let signal = |matrix: &[f32], index: usize| matrix[index.min(count - 1) * step..].as_ptr();
    for panel in (0..count).step_by(PANEL) {
        for row in (if symmetric { panel } else { 0 }..count).step_by(ROWS) {
            let end = (panel + PANEL).min(if symmetric { row + 1 } else { count });
            let left: [*const f32; ROWS] = std::array::from_fn(|r| signal(a, row + r));
            for column in (panel..end).step_by(TILE) {
                let right: [*const f32; TILE] = std::array::from_fn(|c| signal(b, column + c));
                let mut partial = [zero; TILE * TILE];
                for vector in 0..len / lanes {
                    for c in 0..TILE {
                        // SAFETY: `accumulate` checked that each signal holds `len` values.
                        let right = unsafe { load(simd, right[c].add(vector * lanes)) };
                        for r in 0..ROWS {
                            // SAFETY: as above.
                            let left = unsafe { load(simd, left[r].add(vector * lanes)) };
                            partial[r * TILE + c] = left.mul_add(right, partial[r * TILE + c]);
                        }
                    }
                }
                let totals = totals::<S>(partial, ROWS * TILE);
                for r in 0..ROWS {
                    let out = &mut sums[(row + r) * side + column..][..TILE];
                    for c in 0..TILE {
                        out[c] += totals[r * TILE + c];
                    }
                }
            }
        }
    }
}

/// The sum of the lanes of each of the first `count` vectors. Folding them in pairs takes a third
/// of the shuffles of summing each alone.
#[inline(always)]
fn totals<S: Simd>(mut vectors: [S::f32s; TILE * TILE], count: usize) -> [f32; TILE * TILE] {
    let lanes = S::f32s::LEN;
    for round in 1..=4 {
        for pair in 0..TILE * TILE / 2 {
            if 1 << round <= lanes && pair < count >> round {
                let (even, odd) = vectors[2 * pair].deinterleave(vectors[2 * pair + 1]);
                vectors[pair] = even + odd;
            }
        }
    }
    let mut totals = [0.0; TILE * TILE];
    for (index, vector) in vectors.iter().enumerate().take(count / lanes) {
        vector.store_slice(&mut totals[index * lanes..][..lanes]);
    }
    totals
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::kernel::simd::at_every_level;
    use crate::random::seeded;

    #[test]
    fn sums_match_f64_for_every_edge() {
        let mut random = seeded(2, 0);
        let values: Vec<f32> = (0..6_000).map(|_| random.random_range(-1.0..1.0)).collect();
        at_every_level(|level| {
            for (count, other) in
                (1..=35).flat_map(|count| [(count, None), (count, Some(&values[99..]))])
            {
                let signals = Signals { count, len: 16 * (1 + count % 4), step: 80 };
                let side = count.next_multiple_of(TILE);
                let mut sums = vec![1.0; side * side];
                accumulate(&mut sums, &values, other, signals);
                let b = other.unwrap_or(&values);
                for (i, j) in (0..count * count).map(|at| (at / count, at % count)) {
                    let term = |t: usize| f64::from(values[i * 80 + t]) * f64::from(b[j * 80 + t]);
                    let error = f64::from(sums[i * side + j])
                        - 1.0
                        - (0..signals.len).map(term).sum::<f64>();
                    assert!(
                        error.abs() < 2e-5 || (other.is_none() && j > i),
                        "{level} {count} ({i}, {j})"
                    );
                }
            }
        });
    }
}
