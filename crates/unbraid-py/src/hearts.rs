//! Heartbeats.

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use unbraid::separate::{self, Heart};

use crate::error::Result;
use crate::recording::Borrowed;
use crate::settings::Settings;

/// The fields of Python's `Heart`, in order.
type Fields<'py> = (&'static str, f64, Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<f64>>);

#[pyfunction]
pub fn hearts<'py>(settings: Settings<'py>, recording: Borrowed) -> Result<Vec<Fields<'py>>> {
    let (py, recording) = (settings.py(), recording.copied()?);
    let channels: Option<Vec<String>> = settings.get("channels", "a list of labels or None")?;
    let found = settings.fit(recording.data.len(), |progress| {
        separate::hearts(&recording, channels.as_deref(), progress)
    })?;
    let fields = |Heart { name, per_minute, times, signal }| {
        (name, per_minute, times.into_pyarray(py), signal.into_pyarray(py))
    };
    Ok(found.into_iter().map(fields).collect())
}
