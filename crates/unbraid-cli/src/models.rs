//! Saved models, of the kind that a command needs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow, bail};
use unbraid::detect::Detector;
use unbraid::learn::Predictor;
use unbraid::separate::{Separator, Stream};
use unbraid_io::{Model, load};

pub fn classifier(path: &Path) -> Result<Predictor> {
    match load(path)? {
        Model::Classifier(predictor) => Ok(predictor),
        other => Err(not_a("classifier", path, &other)),
    }
}

pub fn detector(path: &Path) -> Result<Detector> {
    match load(path)? {
        Model::Detector(detector) => Ok(detector),
        other => Err(not_a("detector", path, &other)),
    }
}

/// A saved separation, or a saved stream as it last stood.
pub fn separator(path: &Path) -> Result<Separator> {
    match load(path)? {
        Model::Separation(separator) => Ok(separator),
        Model::Online(stream) => Ok(Separator::from(&stream)),
        other => Err(not_a("separation", path, &other)),
    }
}

/// A saved stream, or a new one that starts from a saved separation.
pub fn resumed(path: &Path, rate: Option<f64>) -> Result<Stream> {
    match load(path)? {
        Model::Online(stream) => Ok(stream),
        Model::Separation(separator) => {
            Stream::starting_from(&separator, rate).with_context(|| path.display().to_string())
        }
        other => Err(not_a("separation", path, &other)),
    }
}

/// The error for a model of the wrong kind, which names the command that takes it.
pub fn not_a(wanted: &str, path: &Path, model: &Model) -> Error {
    let command = match model {
        Model::Classifier(_) => "`unbraid predict`",
        Model::Detector(_) => "`unbraid detect`",
        Model::Separation(_) | Model::Online(_) => "`unbraid separate --model`",
    };
    anyhow!("{} holds a {}, not a {wanted}; {command} applies it", path.display(), model.kind())
}

/// Refuses a model that was given in the place of data. `remedy` says where it belongs.
pub fn refuse_among(data: &[PathBuf], remedy: &str) -> Result<()> {
    // One that is misplaced stands first or last, and thousands of clips may lie between.
    match data.first().into_iter().chain(data.last()).find(|path| Model::is_in(path)) {
        Some(path) => bail!("{} is a saved model; {remedy}", path.display()),
        None => Ok(()),
    }
}
