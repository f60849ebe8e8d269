//! `unbraid._core`: thin bindings, on which python/unbraid builds the estimators.

mod array;
mod classifier;
mod detector;
mod error;
mod examples;
mod features;
mod hearts;
mod metrics;
mod model;
mod recording;
mod report;
mod separator;
mod settings;
mod stream;
mod work;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        classifier::Predictor,
        detector::{Detector, Scan},
        features::{lpcc, mel},
        hearts::hearts,
        metrics::{amari_index, cross_talk, independence, kurtosis, si_sdr, standardized},
        model::{from_bytes, load, save},
        recording::{columns, read, role, sensors, write},
        report::report,
        separator::{Separator, has_delays},
        stream::Stream,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the command line, and returns its exit status.
    #[pyfunction]
    fn run(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| unbraid_cli::run(arguments))
    }
}
