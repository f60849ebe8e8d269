//! Live separation. `chunk` always holds just the stream's channels, in its order.

use ndarray::{Axis, Ix2};
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;
use unbraid::separate::{self, Online, OnlineSettings, Rule};
use unbraid_io::Model;

use crate::array::{Floats, transformed, with_view};
use crate::error::Result;
use crate::recording::Borrowed;
use crate::separator::Separator;
use crate::settings::Settings;

/// Samples between reports of progress.
const STRETCH: usize = 1 << 13;

#[pyclass(module = "unbraid._core")]
pub struct Stream(pub separate::Stream);

#[pymethods]
impl Stream {
    #[new]
    fn new(
        settings: Settings,
        channels: usize,
        rate: Option<f64>,
        labels: Option<Vec<String>>,
    ) -> Result<Self> {
        let optional = OnlineSettings {
            components: settings.count("n_components")?,
            learning_rate: settings.number("learning_rate")?,
            seed: settings.seed()?,
        };
        let online = Online::new(settings.choice("rule")?, channels, optional)?;
        Ok(Self(separate::Stream { labels, ..online.into() }.filtered(settings.band()?, rate)?))
    }

    #[staticmethod]
    fn starting_from(separator: &Separator) -> Result<Self> {
        Ok(Self(separate::Stream::starting_from(&separator.0, None)?))
    }

    /// Learns from data of any length, and keeps no output.
    fn learn(&mut self, settings: Settings, data: Floats<Ix2>) -> Result<()> {
        let stream = &mut self.0;
        with_view!(data, |data| settings.fit(data.len(), |progress| {
            for (n, stretch) in data.axis_chunks_iter(Axis(0), STRETCH).enumerate() {
                match stream.filter {
                    Some(_) => drop(stream.sources(&mut stretch.mapv(Into::into))?),
                    None => drop(stream.online.process(stretch)?),
                }
                progress.report("learning", n * STRETCH + stretch.nrows(), data.nrows())?;
            }
            Ok(())
        }))
    }

    /// Learns from a chunk, and returns its sources or its channels without some components.
    fn process<'py>(
        &mut self,
        settings: Settings<'py>,
        chunk: Floats<Ix2>,
        remove: Option<Vec<usize>>,
    ) -> Result<Bound<'py, PyAny>> {
        let stream = &mut self.0;
        if stream.filter.is_none() {
            return transformed!(settings, chunk, |chunk| match &remove {
                Some(components) => stream.online.clean(chunk, components),
                None => stream.online.process(chunk),
            });
        }
        let mut copy = chunk.doubles();
        let output = settings.pass(copy.len(), || match &remove {
            Some(components) => stream.clean(&mut copy, components),
            None => stream.sources(&mut copy),
        })?;
        Ok(chunk.in_this_precision(settings.py(), output))
    }

    /// The present matrices, which learn no further.
    fn frozen(&self) -> Separator {
        Separator((&self.0).into())
    }

    /// The places of the stream's channels in a recording.
    fn columns(&self, recording: Borrowed) -> Result<Vec<usize>> {
        Ok(self.0.columns(&recording.head()?)?)
    }

    #[getter]
    fn matrix<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<f64>> {
        self.0.online.matrix().into_pyarray(py)
    }

    #[getter]
    fn mixing<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<f64>> {
        self.0.online.mixing().into_pyarray(py)
    }

    #[getter]
    fn mean<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.0.online.mean().into_pyarray(py)
    }

    #[getter]
    fn learning_rate(&self) -> f64 {
        self.0.online.rate()
    }

    #[getter]
    fn samples_seen(&self) -> u64 {
        self.0.online.samples_seen()
    }

    /// (sources, channels)
    #[getter]
    fn shape(&self) -> (usize, usize) {
        (self.0.online.components(), self.0.online.channels())
    }

    #[getter]
    fn labels(&self) -> Option<Vec<String>> {
        self.0.labels.clone()
    }

    #[getter]
    fn rule(&self) -> &'static str {
        match self.0.online.rule() {
            Rule::Auto => "auto",
            Rule::Kurtosis => "kurtosis",
            Rule::Fixed => "fixed",
        }
    }

    #[getter]
    fn band(&self) -> Option<(Option<f64>, Option<f64>)> {
        self.0.filter.as_ref().map(|filter| (filter.band().low, filter.band().high))
    }

    fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(Model::Online(self.0.clone()).to_bytes()?)
    }
}
