//! Saved models.

mod file;

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::binary::{Input, read_limited};
use crate::error::{At, invalid};
use crate::limits::MODEL_BYTES;
use crate::{Error, Result};

/// Anything that can be saved and loaded again, exact to the bit.
///
/// The names of the variants and of their fields are the file format: they never change.
///
/// ```
/// use unbraid::separate::{Online, Rule};
/// use unbraid_io::Model;
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("live.model");
/// let online = Online::new(Rule::Auto, 3, Default::default())?;
/// unbraid_io::save(&path, &Model::Online(online.into()))?;
///
/// let Model::Online(stream) = unbraid_io::load(&path)? else { panic!("another kind of model") };
/// assert_eq!(stream.online.channels(), 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "a program holds one model, not many")]
pub enum Model {
    /// A classifier of table rows, sequences or clips.
    Classifier(unbraid::learn::Predictor),
    /// A separation fitted to a whole recording.
    Separation(unbraid::separate::Separator),
    /// The state of a live separation.
    Online(unbraid::separate::Stream),
    /// A detector of events in recordings.
    Detector(unbraid::detect::Detector),
}

impl Model {
    /// What the model is, in a word or two for messages.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Classifier(_) => "classifier",
            Self::Separation(_) => "separation",
            Self::Online(_) => "live separation",
            Self::Detector(_) => "detector",
        }
    }

    fn check(&self) -> unbraid::Result<()> {
        match self {
            Self::Classifier(predictor) => predictor.check(),
            Self::Separation(separator) => separator.check(),
            Self::Online(stream) => stream.check(),
            Self::Detector(detector) => detector.check(),
        }
    }

    /// The contents of the model's file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.check()?;
        file::encode(self)
            .map_err(|error| Error::Format(format!("the model cannot be saved: {error}")))
    }

    /// The model in these contents of a file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::decode(bytes)
            .map_err(|error| Error::Format(format!("the model cannot be loaded: {error}")))
    }

    /// The model's settings, with the type and shape of each array in place of its values.
    pub fn outline(&self) -> Result<serde_json::Value> {
        file::outline(self).map_err(|error| Error::Format(error.to_string()))
    }

    /// Whether the file starts as a saved model does.
    pub fn is_in(path: impl AsRef<Path>) -> bool {
        let opening = || Input::open(path.as_ref())?.bytes(0, 16);
        path.as_ref().is_file() && opening().is_ok_and(|opening| file::is_model(&opening))
    }

    fn decode(bytes: &[u8]) -> std::io::Result<Self> {
        let model: Self = file::decode(bytes)?;
        model.check().map_err(invalid)?;
        Ok(model)
    }
}

/// Loads a saved model, and checks that it is whole and makes sense.
pub fn load(path: impl AsRef<Path>) -> Result<Model> {
    let path = path.as_ref();
    read_limited(path, MODEL_BYTES).and_then(|bytes| Model::decode(&bytes)).at(path)
}
