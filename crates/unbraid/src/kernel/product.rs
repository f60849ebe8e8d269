//! f32 matrix products on blocks that fit the cache. They run on the calling thread and copy
//! nothing, so a caller can put its own work between two of them while the block is still warm.

#![allow(unsafe_code, reason = "bounds are checked once for each product, not at every load")]

use fearless_simd::prelude::*;

use super::simd::vectorized;

/// A matrix inside a slice: the entry (i, j) is `values[i * row_step + j * column_step]`.
/// Rows may overlap, which turns a convolution into a product.
#[derive(Debug, Clone, Copy)]
pub struct Strided<'a> {
    pub values: &'a [f32],
    pub row_step: usize,
    pub column_step: usize,
}

impl<'a> Strided<'a> {
    /// Rows of adjacent values, `row_step` apart.
    pub fn rows(values: &'a [f32], row_step: usize) -> Self {
        Self { values, row_step, column_step: 1 }
    }

    pub fn transposed(self) -> Self {
        Self { row_step: self.column_step, column_step: self.row_step, ..self }
    }

    fn holds(&self, rows: usize, columns: usize) -> bool {
        let last = |count: usize, step: usize| (count - 1).saturating_mul(step);
        rows == 0
            || columns == 0
            || last(rows, self.row_step).saturating_add(last(columns, self.column_step))
                < self.values.len()
    }
}

/// The sizes of a product: (rows × depth) times (depth × columns).
#[derive(Debug, Clone, Copy)]
pub struct Shape {
    pub rows: usize,
    pub depth: usize,
    pub columns: usize,
}

/// Whether a product replaces its output or is added to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Store {
    Replace,
    Add,
}

/// `out (+)= a · b`, where the rows of `out` lie `out_step` apart and those of `b` are adjacent values.
///
/// `shape.columns` must be a multiple of [`LINE`](super::aligned::LINE).
pub fn multiply(
    out: &mut [f32],
    out_step: usize,
    store: Store,
    a: Strided,
    b: Strided,
    shape: Shape,
) {
    let Shape { rows, depth, columns } = shape;
    assert!(b.column_step == 1 && columns % super::aligned::LINE == 0);
    assert!(
        a.holds(rows, depth)
            && b.holds(depth, columns)
            && Strided::rows(out, out_step).holds(rows, columns)
    );
    let job = Job { out: out.as_mut_ptr(), out_step, store, a, b, shape };
    vectorized!(simd => job.run(simd));
}

/// A product whose bounds have been checked.
struct Job<'a> {
    out: *mut f32,
    out_step: usize,
    store: Store,
    a: Strided<'a>,
    b: Strided<'a>,
    shape: Shape,
}

/// Whether the instruction set has 32 vector registers, not 16.
#[inline(always)]
pub fn has_32_registers<S: Simd>() -> bool {
    S::f32s::LEN == 16 || cfg!(target_arch = "aarch64")
}

/// # Safety
/// A whole vector must be readable at `at`.
#[inline(always)]
pub unsafe fn load<S: Simd>(simd: S, at: *const f32) -> S::f32s {
    S::f32s::from_slice(simd, unsafe { std::slice::from_raw_parts(at, S::f32s::LEN) })
}

impl Job<'_> {
    #[inline(always)]
    fn run<S: Simd>(&self, simd: S) {
        let mut column = 0;
        while column < self.shape.columns {
            let left = (self.shape.columns - column) / S::f32s::LEN;
            column += match left {
                4.. if has_32_registers::<S>() => self.panel::<S, 4>(simd, column),
                3 if has_32_registers::<S>() => self.panel::<S, 3>(simd, column),
                2.. => self.panel::<S, 2>(simd, column),
                _ => self.panel::<S, 1>(simd, column),
            };
        }
    }

    /// All rows of `VECTORS` vectors of columns; returns the number of columns done.
    #[inline(always)]
    fn panel<S: Simd, const VECTORS: usize>(&self, simd: S, column: usize) -> usize {
        let mut row = 0;
        while row < self.shape.rows {
            row += match self.shape.rows - row {
                4 | 5 | 8 => self.tile::<S, 4, VECTORS>(simd, row, column),
                6.. => self.tile::<S, 6, VECTORS>(simd, row, column),
                2 | 3 => self.tile::<S, 2, VECTORS>(simd, row, column),
                _ => self.tile::<S, 1, VECTORS>(simd, row, column),
            };
        }
        VECTORS * S::f32s::LEN
    }

    /// One tile, summed in registers; returns the number of rows done.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "plain counted loops unroll into registers")]
    fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        row: usize,
        column: usize,
    ) -> usize {
        let (a, b, lanes) = (self.a, self.b, S::f32s::LEN);
        let zero = S::f32s::splat(simd, 0.0);
        let mut sums = [[zero; VECTORS]; ROWS];
        // SAFETY: `multiply` checked that the three matrices hold the whole shape, and `run` and
        // `panel` ask only for tiles inside it.
        unsafe {
            for k in 0..self.shape.depth {
                let mut right = [zero; VECTORS];
                for v in 0..VECTORS {
                    right[v] =
                        load(simd, b.values.as_ptr().add(k * b.row_step + column + v * lanes));
                }
                for r in 0..ROWS {
                    let left = S::f32s::splat(
                        simd,
                        *a.values.as_ptr().add((row + r) * a.row_step + k * a.column_step),
                    );
                    for v in 0..VECTORS {
                        sums[r][v] = left.mul_add(right[v], sums[r][v]);
                    }
                }
            }
            for r in 0..ROWS {
                for v in 0..VECTORS {
                    let at = self.out.add((row + r) * self.out_step + column + v * lanes);
                    let sum = if self.store == Store::Add {
                        sums[r][v] + load(simd, at)
                    } else {
                        sums[r][v]
                    };
                    sum.store_slice(std::slice::from_raw_parts_mut(at, lanes));
                }
            }
        }
        ROWS
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::kernel::simd::at_every_level;
    use crate::random::seeded;

    #[test]
    fn products_match_f64_for_every_edge() {
        let mut random = seeded(1, 0);
        let values: Vec<f32> = (0..8_000).map(|_| random.random_range(-1.0..1.0)).collect();
        at_every_level(|level| {
            for (rows, columns) in
                (1..=14).flat_map(|rows| (1..=7).map(move |lines| (rows, lines * 16)))
            {
                let shape = Shape { rows, depth: random.random_range(0..40), columns };
                let a = Strided::rows(&values, 23);
                let (a, store) =
                    if rows % 3 == 0 { (a.transposed(), Store::Add) } else { (a, Store::Replace) };
                let (b, step) = (Strided::rows(&values[999..], 117), columns + 3);
                let mut out = vec![1.0; rows * step];
                multiply(&mut out, step, store, a, b, shape);
                for (at, &found) in out.iter().enumerate() {
                    let (i, j) = (at / step, at % step);
                    let term = |k: usize| {
                        f64::from(a.values[i * a.row_step + k * a.column_step])
                            * f64::from(b.values[k * 117 + j])
                    };
                    let start = f64::from(store == Store::Add);
                    let expected = if j < columns {
                        start + (0..shape.depth).map(term).sum::<f64>()
                    } else {
                        1.0
                    };
                    assert!(
                        (f64::from(found) - expected).abs() < 1e-5,
                        "{level} {shape:?} at {at}"
                    );
                }
            }
        });
    }
}
