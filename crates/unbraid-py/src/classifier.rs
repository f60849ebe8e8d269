//! Classifiers.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;
use unbraid::learn::{self, Classifier, Labels};
use unbraid_io::Model;

use crate::error::Result;
use crate::examples::Examples;
use crate::settings::Settings;

/// The number of values in a pass that takes as long as one row does.
const WORK_PER_EXAMPLE: usize = 256;

#[pyclass(frozen, module = "unbraid._core")]
pub struct Predictor(pub learn::Predictor);

type Predicted<'py> = (Bound<'py, PyArray1<usize>>, Bound<'py, PyArray2<f64>>);

#[pymethods]
impl Predictor {
    /// The model, its epochs, whether it converged, and notes.
    #[staticmethod]
    fn fit(
        settings: Settings,
        form: &str,
        content: Bound<PyAny>,
        classes: Vec<String>,
        labels: PyReadonlyArray1<usize>,
    ) -> Result<(Self, usize, bool, Vec<String>)> {
        let classifier = Classifier {
            network: (settings.get::<Option<String>>("network", "a string or None")?)
                .map(|_| settings.choice("network"))
                .transpose()?,
            balance: settings.choice("balance")?,
            recipe: settings.choice("recipe")?,
            hidden: settings.get("hidden", "a sequence of layer sizes or None")?,
            learning_rate: settings.number("learning_rate")?,
            target_error: settings.number("target_error")?,
            max_epochs: settings.count("max_epochs")?,
            seed: settings.seed()?,
        };
        let examples = Examples::new(form, &content)?;
        let (data, labels) =
            (examples.data(), Labels::from_indices(classes, labels.as_array().to_vec())?);
        let fit = settings.fit(usize::MAX, |progress| classifier.fit(&data, &labels, progress))?;
        Ok((Self(fit.model), fit.epochs, fit.converged, fit.notes))
    }

    /// Each example's class, and its probabilities.
    fn predict<'py>(
        &self,
        settings: Settings<'py>,
        form: &str,
        content: Bound<PyAny>,
    ) -> Result<Predicted<'py>> {
        let (py, examples) = (settings.py(), Examples::new(form, &content)?);
        let data = examples.data();
        let size = if form == "rows" { data.examples() * WORK_PER_EXAMPLE } else { usize::MAX };
        let prediction = settings.pass(size, || self.0.predict(&data))?;
        Ok((prediction.labels.into_pyarray(py), prediction.probabilities.into_pyarray(py)))
    }

    #[getter]
    fn classes(&self) -> Vec<String> {
        self.0.classes().to_vec()
    }

    #[getter]
    fn columns(&self) -> Option<Vec<String>> {
        self.0.columns().map(<[String]>::to_vec)
    }

    fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(Model::Classifier(self.0.clone()).to_bytes()?)
    }
}
