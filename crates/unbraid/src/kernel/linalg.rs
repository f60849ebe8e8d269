//! Dense algebra, from faer.

pub use faer::Accum;
use faer::linalg::solvers::{DenseSolveCore, Solve};
use faer::{Mat, MatMut, MatRef, Par, Side};
use ndarray::{Array, Array1, Array2, ArrayRef2, ArrayViewMut2, Dimension};

use super::Sample;
use super::simd::vectorized;

/// The values of an array that is known to be in row-major order.
#[inline]
pub fn values<T, D: Dimension>(array: &Array<T, D>) -> &[T] {
    array.as_slice().expect("the layout is standard")
}

/// The same, to change.
#[inline]
pub fn values_mut<T, D: Dimension>(array: &mut Array<T, D>) -> &mut [T] {
    array.as_slice_mut().expect("the layout is standard")
}

/// Runs `work` on a faer view of `matrix`.
fn with_faer<T: Sample, R>(matrix: &ArrayRef2<T>, work: impl FnOnce(MatRef<T>) -> R) -> R {
    let (rows, columns) = matrix.dim();
    let result = match matrix.t().to_slice() {
        Some(values) => work(MatRef::from_column_major_slice(values, rows, columns)),
        None => {
            let standard = matrix.as_standard_layout();
            let values = standard.as_slice().expect("the layout is standard");
            work(MatRef::from_row_major_slice(values, rows, columns))
        }
    };
    // faer's assembly leaves the upper halves of the vector registers dirty, which slows scalar
    // code fourfold. The compiler clears them on leaving any function that used wide vectors.
    vectorized!(_ => _ = std::hint::black_box([std::hint::black_box(1.0_f32); 16]));
    result
}

fn to_array(matrix: &Mat<f64>) -> Array2<f64> {
    Array2::from_shape_fn(matrix.shape(), |(row, column)| matrix[(row, column)])
}

/// The matrix product `a · b`.
pub fn multiply(a: &ArrayRef2<f64>, b: &ArrayRef2<f64>) -> Array2<f64> {
    let mut product = Array2::zeros((a.nrows(), b.ncols()));
    multiply_into(product.view_mut(), Accum::Replace, a, b);
    product
}

/// `out (+)= a · b`, for an `out` in row-major order.
pub fn multiply_into<T: Sample>(
    out: ArrayViewMut2<T>,
    accum: Accum,
    a: &ArrayRef2<T>,
    b: &ArrayRef2<T>,
) {
    let (rows, columns) = out.dim();
    let out = out.into_slice().expect("the layout is standard");
    let out = MatMut::from_row_major_slice_mut(out, rows, columns);
    with_faer(a, |a| {
        with_faer(b, |b| faer::linalg::matmul::matmul(out, accum, a, b, T::one(), Par::Seq))
    });
}

/// The eigenvalues of a symmetric matrix, largest first, and its eigenvectors as columns.
/// A matrix that is not finite gives NaN.
pub fn eigen(symmetric: &ArrayRef2<f64>) -> (Array1<f64>, Array2<f64>) {
    let n = symmetric.nrows();
    match with_faer(symmetric, |matrix| matrix.self_adjoint_eigen(Side::Lower)) {
        Ok(found) => (
            Array1::from_shape_fn(n, |k| found.S()[n - 1 - k]),
            Array2::from_shape_fn((n, n), |(row, k)| found.U()[(row, n - 1 - k)]),
        ),
        Err(_) => (Array1::from_elem(n, f64::NAN), Array2::from_elem((n, n), f64::NAN)),
    }
}

/// The inverse of a square matrix; not finite if it is singular.
pub fn inverse(square: &ArrayRef2<f64>) -> Array2<f64> {
    to_array(&with_faer(square, |matrix| matrix.partial_piv_lu().inverse()))
}

/// The `x` with `square · x = right`; not finite if `square` is singular.
pub fn solve(square: &ArrayRef2<f64>, right: &ArrayRef2<f64>) -> Array2<f64> {
    to_array(&with_faer(square, |matrix| {
        with_faer(right, |right| matrix.partial_piv_lu().solve(right))
    }))
}

/// ln |det| of a square matrix.
pub fn log_determinant(square: &ArrayRef2<f64>) -> f64 {
    let factors = with_faer(square, |matrix| matrix.partial_piv_lu());
    (0..square.nrows()).map(|k| factors.U()[(k, k)].abs().ln()).sum()
}
