//! Batch separation.

use ndarray::Ix2;
use numpy::{PyArray1, PyArray2, ToPyArray};
use pyo3::prelude::*;
use unbraid::separate::{Ica, Unmixing};

use crate::array::{Floats, transformed, with_view};
use crate::error::Result;
use crate::settings::Settings;

#[pyclass(frozen, module = "unbraid._core")]
pub struct Separator(pub Unmixing);

/// An unmixing as the attributes of Python's `ICA`.
#[derive(IntoPyObject)]
struct Attributes<'py> {
    components_: Bound<'py, PyArray2<f64>>,
    mixing_: Bound<'py, PyArray2<f64>>,
    mean_: Bound<'py, PyArray1<f64>>,
    variance_share_: Bound<'py, PyArray1<f64>>,
    n_components_: usize,
    rank_: usize,
    n_iter_: usize,
    converged_: bool,
    left_out_: Vec<(usize, usize)>,
    notes_: Vec<String>,
}

#[pymethods]
impl Separator {
    #[staticmethod]
    fn fit(settings: Settings, data: Floats<Ix2>, rate: Option<f64>) -> Result<Self> {
        let ica = Ica {
            method: settings.choice("method")?,
            components: settings.count("n_components")?,
            seed: settings.seed()?,
            rate,
            max_iterations: settings.count("max_iter")?,
            tolerance: settings.number("tol")?,
        };
        Ok(Self(
            with_view!(data, |data| settings.fit(data.len(), |progress| ica.fit(data, progress)))?
        ))
    }

    fn sources<'py>(
        &self,
        settings: Settings<'py>,
        data: Floats<Ix2>,
    ) -> Result<Bound<'py, PyAny>> {
        transformed!(settings, data, |data| self.0.sources(data))
    }

    fn mix<'py>(&self, settings: Settings<'py>, data: Floats<Ix2>) -> Result<Bound<'py, PyAny>> {
        transformed!(settings, data, |data| self.0.mix(data))
    }

    fn remove<'py>(
        &self,
        settings: Settings<'py>,
        data: Floats<Ix2>,
        components: Vec<usize>,
    ) -> Result<Bound<'py, PyAny>> {
        transformed!(settings, data, |data| self.0.remove(data, &components))
    }

    fn attributes<'py>(&self, py: Python<'py>) -> Attributes<'py> {
        let Unmixing { matrix, mixing, mean, diagnostics: fit } = &self.0;
        Attributes {
            components_: matrix.to_pyarray(py),
            mixing_: mixing.to_pyarray(py),
            mean_: mean.to_pyarray(py),
            variance_share_: fit.variance_share.to_pyarray(py),
            n_components_: matrix.nrows(),
            rank_: fit.rank,
            n_iter_: fit.iterations,
            converged_: fit.converged,
            left_out_: fit
                .left_out
                .iter()
                .map(|span| (span.samples.start, span.samples.end))
                .collect(),
            notes_: fit.notes.clone(),
        }
    }
}
