//! NumPy's arrays, borrowed in either precision and any memory order.

use ndarray::Dimension;
use numpy::PyReadonlyArray;
use pyo3::prelude::*;

pub enum Floats<'py, D: Dimension> {
    F32(PyReadonlyArray<'py, f32, D>),
    F64(PyReadonlyArray<'py, f64, D>),
}

// A derived conversion would build an exception for each precision that does not match.
impl<'a, 'py, D: Dimension> FromPyObject<'a, 'py> for Floats<'py, D> {
    type Error = PyErr;

    fn extract(array: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        Ok(match array.extract() {
            Ok(doubles) => Self::F64(doubles),
            Err(_) => Self::F32(array.extract()?),
        })
    }
}

/// Evaluates an expression on the view of some [`Floats`], whichever their precision.
macro_rules! with_view {
    ($floats:expr, |$view:ident| $body:expr) => {
        match &$floats {
            $crate::array::Floats::F32(array) => {
                let $view = array.as_array();
                $body
            }
            $crate::array::Floats::F64(array) => {
                let $view = array.as_array();
                $body
            }
        }
    };
}

/// Runs one pass from some [`Floats`] to a new NumPy array of the same precision.
macro_rules! transformed {
    ($settings:expr, $floats:expr, |$view:ident| $body:expr) => {
        Ok($crate::array::with_view!($floats, |$view| {
            let array = $settings.pass($view.len(), || $body)?;
            numpy::IntoPyArray::into_pyarray(array, $settings.py()).into_any()
        }))
    };
}
pub(crate) use {transformed, with_view};
