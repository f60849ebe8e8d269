//! The command's report on a separation.

use std::path::PathBuf;

use pyo3::prelude::*;
use unbraid::Recording;
use unbraid_cli::report::{Separated, separation};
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
    let page = settings.pass(usize::MAX, || {
        let separated = model.apply(&recording)?;
        let channels = separated.columns.iter().map(|&column| recording.channels[column].clone());
        let filtered = Recording {
            data: separated.mixtures.into_owned(),
            rate: recording.rate,
            channels: channels.collect(),
            annotations: Vec::new(),
        };
        Ok(separation(&Separated {
            name,
            method: &model.method().to_string(),
            mixtures: &filtered,
            columns: &Vec::from_iter(0..model.channels()),
            sources: separated.sources.data.view(),
            unmixing: model.unmixing(),
            fitted_here,
            notes: model.unmixing().map_or(&[], |unmixing| &unmixing.diagnostics.notes),
        }))
    })?;
    let mut outputs = Outputs::default();
    outputs.write_bytes(path, page.render())?;
    Ok(outputs.commit().map(drop)?)
}
