//! f32 matrix products on blocks that fit the cache. They run on the calling thread and copy
//! nothing, so a caller can put its own work between two of them while the block is still warm.

#![allow(unsafe_code, reason = "bounds are checked once for each product, not at every load")]
#![allow(clippy::needless_range_loop, reason = "plain counted loops unroll into registers")]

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

/// What becomes of a product.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Store<'a> {
    /// It replaces the output.
    Replace,
    /// It is added to the output.
    Add,
    /// It replaces the output, with these biases added to each row; `true` keeps what is above zero.
    Biased(&'a [f32], bool),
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
    multiply_taps(out, out_step, store, a, b, shape, Taps { count: 1, step: 0 });
}

/// Copies of a matrix side by side, each starting `step` values after the last: the frames of a window.
#[derive(Debug, Clone, Copy)]
pub struct Taps {
    pub count: usize,
    pub step: usize,
}

/// The same with the `taps` of `a`, for each of which `b` has `shape.depth` rows.
pub fn multiply_taps(
    out: &mut [f32],
    out_step: usize,
    store: Store,
    a: Strided,
    b: Strided,
    shape: Shape,
    taps: Taps,
) {
    let Shape { rows, depth, columns } = shape;
    let last_tap =
        a.values.get((taps.count.max(1) - 1).saturating_mul(taps.step)..).unwrap_or_default();
    assert!(b.column_step == 1 && columns % super::aligned::LINE == 0);
    assert!(
        Strided { values: last_tap, ..a }.holds(rows, depth)
            && b.holds(depth.saturating_mul(taps.count), columns)
            && Strided::rows(out, out_step).holds(rows, columns)
            && !matches!(store, Store::Biased(biases, _) if biases.len() < columns)
    );
    let job = Job { out: out.as_mut_ptr(), out_step, store, a, b, shape, taps };
    vectorized!(simd => job.run(simd));
}

/// A product whose bounds have been checked.
struct Job<'a> {
    out: *mut f32,
    out_step: usize,
    store: Store<'a>,
    a: Strided<'a>,
    b: Strided<'a>,
    shape: Shape,
    taps: Taps,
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
    fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        row: usize,
        column: usize,
    ) -> usize {
        let (a, b, lanes) = (self.a, self.b, S::f32s::LEN);
        let zero = S::f32s::splat(simd, 0.0);
        let Taps { count, step: tap_step } = self.taps;
        // SAFETY: `multiply_taps` checked that the matrices and biases hold the whole shape, and
        // `run` and `panel` ask only for tiles inside it.
        unsafe {
            let mut start = [zero; VECTORS];
            if let Store::Biased(biases, _) = self.store {
                for v in 0..VECTORS {
                    start[v] = load(simd, biases.as_ptr().add(column + v * lanes));
                }
            }
            let mut sums = [start; ROWS];
            for tap in 0..count {
                let first = row * a.row_step + tap * tap_step;
                for k in 0..self.shape.depth {
                    let from = (tap * self.shape.depth + k) * b.row_step + column;
                    let mut right = [zero; VECTORS];
                    for v in 0..VECTORS {
                        right[v] = load(simd, b.values.as_ptr().add(from + v * lanes));
                    }
                    for r in 0..ROWS {
                        let at = first + r * a.row_step + k * a.column_step;
                        let left = S::f32s::splat(simd, *a.values.as_ptr().add(at));
                        for v in 0..VECTORS {
                            sums[r][v] = left.mul_add(right[v], sums[r][v]);
                        }
                    }
                }
            }
            let out = self.out.add(row * self.out_step + column);
            match self.store {
                Store::Add => self.store::<S, ROWS, VECTORS>(
                    out,
                    sums,
                    #[inline(always)]
                    |sum, at| sum + load(simd, at),
                ),
                Store::Biased(_, true) => self.store::<S, ROWS, VECTORS>(
                    out,
                    sums,
                    #[inline(always)]
                    |sum, _| sum.max(0.0),
                ),
                _ => self.store::<S, ROWS, VECTORS>(
                    out,
                    sums,
                    #[inline(always)]
                    |sum, _| sum,
                ),
            }
        }
        ROWS
    }

    /// # Safety
    /// The tile at `out` must lie inside the output.
    #[inline(always)]
    unsafe fn store<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        out: *mut f32,
        sums: [[S::f32s; VECTORS]; ROWS],
        finish: impl Fn(S::f32s, *const f32) -> S::f32s,
    ) {
        for r in 0..ROWS {
            for v in 0..VECTORS {
                let at = unsafe { out.add(r * self.out_step + v * S::f32s::LEN) };
                finish(sums[r][v], at)
                    .store_slice(unsafe { std::slice::from_raw_parts_mut(at, S::f32s::LEN) });
            }
        }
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
                let (a, store) = match rows % 3 {
                    0 => (a.transposed(), Store::Add),
                    1 => (a, Store::Replace),
                    _ => (a, Store::Biased(&values[500..], rows % 2 == 0)),
                };
                let (b, step) = (Strided::rows(&values[999..], 117), columns + 3);
                let mut out = vec![1.0; rows * step];
                multiply(&mut out, step, store, a, b, shape);
                for (at, &found) in out.iter().enumerate() {
                    let (i, j) = (at / step, at % step);
                    let term = |k: usize| {
                        f64::from(a.values[i * a.row_step + k * a.column_step])
                            * f64::from(b.values[k * 117 + j])
                    };
                    let product = || (0..shape.depth).map(term).sum::<f64>();
                    let expected = match store {
                        _ if j >= columns => 1.0,
                        Store::Replace => product(),
                        Store::Add => 1.0 + product(),
                        Store::Biased(biases, false) => f64::from(biases[j]) + product(),
                        Store::Biased(biases, true) => (f64::from(biases[j]) + product()).max(0.0),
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
