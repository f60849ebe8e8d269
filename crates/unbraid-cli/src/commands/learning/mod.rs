//! What `train`, `evaluate` and `predict` share.

mod clips;
mod dataset;
mod options;
pub mod report;

use std::path::Path;

use unbraid::learn::Predictor;
use unbraid_io::Model;

pub use dataset::{Columns, Dataset};
pub use options::Options;

/// Loads a model that must be a classifier.
pub fn load_classifier(path: &Path) -> anyhow::Result<Predictor> {
    match unbraid_io::load(path)? {
        Model::Classifier(predictor) => Ok(predictor),
        other => anyhow::bail!(
            "{} holds a {}, not a classifier; `unbraid info` describes it",
            path.display(),
            other.kind()
        ),
    }
}
