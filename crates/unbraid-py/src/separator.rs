//! Batch separation. `data` always holds just the model's channels, in its order.

use ndarray::{Ix1, Ix2};
use numpy::{PyArray1, PyArray2, ToPyArray};
use pyo3::prelude::*;
use unbraid::separate::{self, Demixing, Ica, Iva, Removal, Separation, Unmixing};
use unbraid::{Error, Recording};
use unbraid_io::Model;

use crate::array::{Floats, transformed, with_view};
use crate::error::Result;
use crate::recording::Borrowed;
use crate::settings::Settings;

type Array<'py> = Bound<'py, PyAny>;

#[pyclass(frozen, module = "unbraid._core")]
pub struct Separator(pub separate::Separator);

/// An unmixing as the attributes of Python's `ICA`.
#[derive(IntoPyObject)]
struct Attributes<'py> {
    components_: Bound<'py, PyArray2<f64>>,
    mixing_: Bound<'py, PyArray2<f64>>,
    mean_: Bound<'py, PyArray1<f64>>,
    variance_share_: Bound<'py, PyArray1<f64>>,
    rank_: usize,
    n_iter_: usize,
    converged_: bool,
    left_out_: Vec<(usize, usize)>,
    notes_: Vec<String>,
}

#[pymethods]
impl Separator {
    #[staticmethod]
    fn fit_ica(
        settings: Settings,
        data: Floats<Ix2>,
        rate: Option<f64>,
        labels: Option<Vec<String>>,
    ) -> Result<Self> {
        let ica = Ica {
            method: settings.choice("method")?,
            components: settings.count("n_components")?,
            seed: settings.seed()?,
            rate,
            max_iterations: settings.count("max_iter")?,
            tolerance: settings.number("tol")?,
        };
        let band = settings.band()?;
        let demixing = if band.is_some() {
            let (separation, copy) =
                (Separation { ica, band, channels: None }, Recording::new(data.doubles(), rate));
            settings
                .fit(copy.data.len(), |progress| separation.fit_for_cleaning(&copy, progress))?
                .demixing
        } else {
            let unmixing = with_view!(data, |data| settings
                .fit(data.len(), |progress| ica.fit(data, progress)))?;
            Demixing::Instantaneous(Box::new(unmixing))
        };
        Ok(Self(separate::Separator { labels, rate, band, demixing }))
    }

    #[staticmethod]
    fn fit_iva(
        settings: Settings,
        data: Floats<Ix2>,
        rate: Option<f64>,
        labels: Option<Vec<String>>,
    ) -> Result<Self> {
        let iva = Iva { sources: settings.count("n_sources")?, rate };
        let room =
            with_view!(data, |data| settings.fit(data.len(), |progress| iva.fit(data, progress)))?;
        Ok(Self(separate::Separator {
            labels,
            rate,
            band: None,
            demixing: Demixing::Room(Box::new(room)),
        }))
    }

    fn sources<'py>(
        &self,
        settings: Settings<'py>,
        data: Floats<Ix2>,
        rate: Option<f64>,
    ) -> Result<Array<'py>> {
        let (model, rate) = (&self.0, rate.or(self.0.rate));
        match &model.demixing {
            Demixing::Instantaneous(unmixing) if model.band.is_none() => {
                transformed!(settings, data, |data| unmixing.sources(data))
            }
            Demixing::Room(room) if model.band.is_none() && rate == model.rate => {
                transformed!(settings, data, |data| room.sources(data))
            }
            _ => {
                self.on_a_copy(settings, &data, rate, |model, copy| Ok(model.apply(copy)?.sources))
            }
        }
    }

    fn mix<'py>(&self, settings: Settings<'py>, sources: Floats<Ix2>) -> Result<Array<'py>> {
        let unmixing = self.unmixing()?;
        transformed!(settings, sources, |sources| unmixing.mix(sources))
    }

    fn remove<'py>(
        &self,
        settings: Settings<'py>,
        data: Floats<Ix2>,
        components: Vec<usize>,
    ) -> Result<Array<'py>> {
        if self.0.band.is_some() {
            let removal = Removal { components, ..Removal::default() };
            return self.on_a_copy(settings, &data, None, |model, copy| {
                Ok(model.clean(copy, &removal)?.0)
            });
        }
        let unmixing = self.unmixing()?;
        transformed!(settings, data, |data| unmixing.remove(data, &components))
    }

    /// The two arrays have the same precision.
    fn most_like(
        &self,
        settings: Settings,
        data: Floats<Ix2>,
        reference: Bound<PyAny>,
    ) -> Result<Vec<usize>> {
        let unmixing = self.unmixing()?;
        with_view!(data, |data| {
            let reference: numpy::PyReadonlyArray<_, Ix1> = reference.extract()?;
            let reference = reference.as_array();
            settings.pass(data.len(), || separate::most_like(unmixing, data, reference))
        })
    }

    fn blinks(
        &self,
        settings: Settings,
        data: Floats<Ix2>,
        rate: Option<f64>,
        labels: Vec<String>,
    ) -> Result<Vec<usize>> {
        let unknown = || {
            Error::Parameter(
                "finding blinks needs the sampling rate; pass a Recording, or set rate".into(),
            )
        };
        let (unmixing, rate) = (self.unmixing()?, rate.or(self.0.rate).ok_or_else(unknown)?);
        with_view!(data, |data| settings
            .pass(data.len(), || separate::blinks(unmixing, data, rate, &labels)))
    }

    /// The places of the model's channels in a recording.
    fn columns(&self, recording: Borrowed) -> Result<Vec<usize>> {
        Ok(self.0.columns(&recording.head()?)?)
    }

    fn attributes<'py>(&self, py: Python<'py>) -> Result<Attributes<'py>> {
        let Unmixing { matrix, mixing, mean, diagnostics: fit } = self.unmixing()?;
        Ok(Attributes {
            components_: matrix.to_pyarray(py),
            mixing_: mixing.to_pyarray(py),
            mean_: mean.to_pyarray(py),
            variance_share_: fit.variance_share.to_pyarray(py),
            rank_: fit.rank,
            n_iter_: fit.iterations,
            converged_: fit.converged,
            left_out_: fit
                .left_out
                .iter()
                .map(|span| (span.samples.start, span.samples.end))
                .collect(),
            notes_: fit.notes.clone(),
        })
    }

    /// (sources, channels)
    #[getter]
    fn shape(&self) -> (usize, usize) {
        let sources = match &self.0.demixing {
            Demixing::Instantaneous(unmixing) => unmixing.components(),
            Demixing::Room(room) => room.talkers(),
        };
        (sources, self.0.channels())
    }

    #[getter]
    fn labels(&self) -> Option<Vec<String>> {
        self.0.labels.clone()
    }

    #[getter]
    fn method(&self) -> String {
        self.0.method().to_string()
    }

    #[getter]
    fn band(&self) -> Option<(Option<f64>, Option<f64>)> {
        self.0.band.map(|band| (band.low, band.high))
    }

    #[getter]
    fn rate(&self) -> Option<f64> {
        self.0.rate
    }

    fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(Model::Separation(self.0.clone()).to_bytes()?)
    }
}

impl Separator {
    fn unmixing(&self) -> unbraid::Result<&Unmixing> {
        self.0
            .unmixing()
            .ok_or_else(|| Error::Parameter("a model of a room has no matrices".into()))
    }

    /// Filters work in place, on doubles, so a model that has one takes a whole [`Recording`].
    fn on_a_copy<'py>(
        &self,
        settings: Settings<'py>,
        data: &Floats<Ix2>,
        rate: Option<f64>,
        work: impl FnOnce(&separate::Separator, &Recording) -> unbraid::Result<Recording> + Send,
    ) -> Result<Array<'py>> {
        let model = separate::Separator { labels: None, ..self.0.clone() };
        let copy = Recording::new(data.doubles(), rate);
        let result = settings.pass(copy.data.len(), || work(&model, &copy))?;
        Ok(data.in_this_precision(settings.py(), result.data))
    }
}

/// Whether sound reaches these microphones with delays, as in a room.
#[pyfunction]
pub fn has_delays(settings: Settings, data: Floats<Ix2>, rate: Option<f64>) -> Result<bool> {
    with_view!(data, |data| settings.pass(data.len(), || Ok(separate::has_delays(data, rate))))
}
