//! Rust's errors as the package's exceptions.

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::import_exception;
use pyo3::prelude::*;

import_exception!(unbraid._errors, InputError);
import_exception!(unbraid._errors, ParameterError);
import_exception!(unbraid._errors, DivergenceError);
import_exception!(unbraid._errors, FormatError);

/// An exception on its way to Python; `?` makes one from any error met here.
pub struct Error(PyErr);

pub type Result<T> = std::result::Result<T, Error>;

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        error.0
    }
}

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<unbraid::Error> for Error {
    fn from(error: unbraid::Error) -> Self {
        Self(match error {
            unbraid::Error::Input(message) => InputError::new_err(message),
            unbraid::Error::Parameter(message) => {
                ParameterError::new_err(message.replace("(--rate HZ)", "(rate=HZ)"))
            }
            unbraid::Error::Diverged(message) => DivergenceError::new_err(message),
            unbraid::Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        })
    }
}

impl From<unbraid_io::Error> for Error {
    fn from(error: unbraid_io::Error) -> Self {
        match error {
            unbraid_io::Error::Core(error) => error.into(),
            unbraid_io::Error::Format(message) => Self(FormatError::new_err(message)),
            // PyO3 picks the subclass of `OSError` by the kind.
            unbraid_io::Error::Io { path, source } => {
                let message = format!("cannot use {}: {source}", path.display());
                Self(std::io::Error::new(source.kind(), message).into())
            }
        }
    }
}
