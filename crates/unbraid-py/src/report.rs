//! The command's report on a separation.

use std::path::PathBuf;

use pyo3::prelude::*;
use unbraid_cli::report::{Subject, separation};
use unbraid_io::Outputs;

use crate::error::Result;
use crate::recording::Borrowed;
use crate::separator::Separator;
use crate::settings::Settings;

#[pyfunction]
pub fn report(
    settings: Settings,
    separator: &Separator,
    recording: Borrowed,
    name: &str,
    path: PathBuf,
    fitted_here: bool,
) -> Result<()> {
    let (Separator(model), recording) = (separator, recording.copied()?);
    let mut outputs = Outputs::default();
    outputs.reserve_document(&path)?;
    let page = settings.pass(usize::MAX, || {
        let (recording, separated) = (&recording, &model.apply(&recording)?);
        let notes = model.unmixing().map_or(&[][..], |unmixing| &unmixing.diagnostics.notes);
        Ok(separation(&Subject { name, recording, separated, fitted_here, notes }))
    })?;
    outputs.write_bytes(path, page.render())?;
    Ok(outputs.commit().map(drop)?)
}
