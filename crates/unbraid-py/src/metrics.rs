//! Measures of separation. Python checks the shapes.

use numpy::{IntoPyArray, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use unbraid::separate::metrics;

#[pyfunction]
pub fn cross_talk(product: PyReadonlyArray2<f64>) -> f64 {
    metrics::cross_talk(&product.as_array())
}

#[pyfunction]
pub fn amari_index(product: PyReadonlyArray2<f64>) -> f64 {
    metrics::amari_index(&product.as_array())
}

#[pyfunction]
pub fn standardized<'py>(
    unmixing: PyReadonlyArray2<'py, f64>,
    mixing: PyReadonlyArray2<f64>,
    spreads: PyReadonlyArray1<f64>,
) -> Bound<'py, PyArray2<f64>> {
    metrics::standardized(&unmixing.as_array(), &mixing.as_array(), &spreads.as_array())
        .into_pyarray(unmixing.py())
}

#[pyfunction]
pub fn kurtosis(py: Python, signal: PyReadonlyArray1<f64>) -> f64 {
    let signal = signal.as_array();
    py.detach(|| metrics::kurtosis(&signal))
}

#[pyfunction]
pub fn si_sdr(py: Python, estimate: PyReadonlyArray1<f64>, truth: PyReadonlyArray1<f64>) -> f64 {
    let (estimate, truth) = (estimate.as_array(), truth.as_array());
    py.detach(|| metrics::si_sdr(&estimate, &truth))
}

#[pyfunction]
pub fn independence(
    py: Python,
    matrix: PyReadonlyArray2<f64>,
    outputs: PyReadonlyArray2<f64>,
) -> f64 {
    let (matrix, outputs) = (matrix.as_array(), outputs.as_array());
    py.detach(|| metrics::independence(&matrix, &outputs))
}
