//! NumPy's arrays, borrowed in either precision and any memory order.

use ndarray::{Array2, Dimension, Ix2};
use numpy::{IntoPyArray, PyReadonlyArray};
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

impl Floats<'_, Ix2> {
    /// A copy in double precision.
    pub fn doubles(&self) -> Array2<f64> {
        match self {
            Self::F32(array) => array.as_array().mapv(f64::from),
            Self::F64(array) => array.as_array().to_owned(),
        }
    }

    pub fn in_this_precision<'py>(
        &self,
        py: Python<'py>,
        result: Array2<f64>,
    ) -> Bound<'py, PyAny> {
        match self {
            Self::F32(_) => result.mapv(|value| value as f32).into_pyarray(py).into_any(),
            Self::F64(_) => result.into_pyarray(py).into_any(),
        }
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
