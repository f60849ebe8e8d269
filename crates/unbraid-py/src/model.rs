//! Saved models. A pickle holds the same bytes as a file.

use std::path::PathBuf;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use unbraid_io::{Model, Outputs};

use crate::classifier::Predictor;
use crate::detector::Detector;
use crate::error::Result;
use crate::separator::Separator;
use crate::stream::Stream;

fn wrapped(py: Python, model: Model) -> Result<Py<PyAny>> {
    Ok(match model {
        Model::Classifier(predictor) => Predictor(predictor).into_py_any(py),
        Model::Separation(separator) => Separator(separator).into_py_any(py),
        Model::Detector(detector) => Detector(detector).into_py_any(py),
        Model::Online(stream) => Stream(stream).into_py_any(py),
    }?)
}

#[pyfunction]
pub fn load(py: Python, path: PathBuf) -> Result<Py<PyAny>> {
    wrapped(py, py.detach(|| unbraid_io::load(path))?)
}

#[pyfunction]
pub fn from_bytes(py: Python, bytes: &[u8]) -> Result<Py<PyAny>> {
    wrapped(py, Model::from_bytes(bytes)?)
}

#[pyfunction]
pub fn save(py: Python, path: PathBuf, bytes: &[u8]) -> Result<()> {
    let mut outputs = Outputs::default();
    outputs.reserve_document(&path)?;
    py.detach(|| outputs.write_bytes(path, bytes).and_then(|()| outputs.commit()))?;
    Ok(())
}
