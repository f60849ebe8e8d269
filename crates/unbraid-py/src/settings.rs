//! An estimator's parameters, read from its attributes.

use std::str::FromStr;
use std::sync::LazyLock;

use pyo3::conversion::FromPyObjectOwned;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyString;
use unbraid::dsp::Band;
use unbraid::kernel::parallel;

use crate::error::Result;

/// joblib and Dask set this in their workers, so that these do not crowd each other out.
static DEFAULT_THREADS: LazyLock<Option<usize>> =
    LazyLock::new(|| std::env::var("OMP_NUM_THREADS").ok()?.parse().ok());

#[derive(FromPyObject)]
pub struct Settings<'py>(Bound<'py, PyAny>);

impl<'py> Settings<'py> {
    pub fn py(&self) -> Python<'py> {
        self.0.py()
    }

    /// A parameter that must be `kind`.
    pub fn get<T: FromPyObjectOwned<'py>>(
        &self,
        name: impl IntoPyObject<'py, Target = PyString> + std::fmt::Display + Copy,
        kind: &str,
    ) -> Result<T> {
        let value = self.0.getattr(name)?;
        let refusal = || unbraid::Error::Parameter(format!("{name} must be {kind}, not {value:?}"));
        Ok(value.extract().map_err(|_| refusal())?)
    }

    pub fn count(&self, name: &str) -> Result<Option<usize>> {
        self.get(name, "a positive whole number or None")
    }

    pub fn number(&self, name: &str) -> Result<Option<f64>> {
        self.get(name, "a number or None")
    }

    pub fn choice<T: FromStr<Err = unbraid::Error>>(&self, name: &str) -> Result<T> {
        let parsed = self.get::<String>(name, "a string")?.parse();
        Ok(parsed.map_err(|error| unbraid::Error::Parameter(format!("{name}: {error}")))?)
    }

    pub fn band(&self) -> Result<Option<Band>> {
        let edges: Option<[Option<f64>; 2]> =
            self.get("band", "(low, high) in hertz, either of them None")?;
        Ok(edges.map(|[low, high]| Band { low, high }))
    }

    pub fn seed(&self) -> Result<u64> {
        Ok(self.0.call_method0(intern!(self.py(), "_seed"))?.extract()?)
    }

    /// A callable that takes (stage, done, total), if progress is wanted.
    pub fn observer(&self) -> Result<Option<Py<PyAny>>> {
        Ok(self.0.call_method0(intern!(self.py(), "_observer"))?.extract().map_err(PyErr::from)?)
    }

    /// `n_jobs` as joblib reads it: −1 is every core, −2 all but one.
    pub fn threads(&self) -> Result<Option<usize>> {
        let name = intern!(self.py(), "n_jobs");
        let jobs: Option<std::num::NonZeroIsize> =
            self.get(name, "a whole number other than 0, or None")?;
        Ok(match jobs.map(isize::from) {
            None => *DEFAULT_THREADS,
            Some(jobs @ 1..) => Some(jobs.unsigned_abs()),
            Some(jobs) => Some(parallel::threads().saturating_add_signed(jobs + 1)),
        })
    }
}
