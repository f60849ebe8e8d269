//! `unbraid separate`.

mod online;

use anyhow::{Context, Result};
use ndarray::{Array2, ArrayView2, Axis, concatenate};
use serde_json::json;
use unbraid::kernel::parallel;
use unbraid::separate::{Method, Separated, metrics};
use unbraid::{Recording, Role};
use unbraid_io::{Format, Model, Outputs};

use super::separating::Options;
use crate::console::Console;
use crate::report;

/// Write the sources of a recording
#[derive(clap::Args)]
pub struct Separate {
    #[command(flatten)]
    options: Options,
}

impl Separate {
    pub fn run(self, console: &Console) -> Result<()> {
        let options = &self.options;
        let (mut reader, mut outputs) = options.open()?;
        if options.method == Method::Online {
            return online::run(options, reader, outputs, console);
        }
        let (saved, recording) = (options.saved()?, reader.read_all()?);
        let separated = match saved {
            Some(separator) => separator.apply(&recording),
            None => console.watch(|progress| options.separation().run(&recording, progress)),
        };
        let separated = separated.with_context(|| options.name())?;
        match time_column(options, &recording) {
            Some(time) => {
                let data = with_time(recording.data.view(), time, &separated.sources.data);
                outputs.write(
                    &options.output,
                    &Recording { data, ..timed_head(&recording, time, &separated.sources) },
                )?;
            }
            None => outputs.write(&options.output, &separated.sources)?,
        }
        if let Some(path) = &options.save_model {
            outputs.save(path, &Model::Separation(separated.separator.clone()))?;
        }
        let notes = [reader.notes(), &options.notes(&separated.separator, &recording)].concat();
        finish(options, outputs, (&recording, &separated), recording.data.nrows(), notes, console)
    }
}

/// Writes the report, puts the files in place and prints the result.
fn finish(
    options: &Options,
    mut outputs: Outputs,
    (recording, separated): (&Recording, &Separated),
    samples: usize,
    mut notes: Vec<String>,
    console: &Console,
) -> Result<()> {
    if options.report.is_some() && separated.separator.band.is_some() {
        let mut filtered = recording.clone();
        for (&column, mixture) in separated.columns.iter().zip(separated.mixtures.columns()) {
            filtered.data.column_mut(column).assign(&mixture);
        }
        options.write_report(&mut outputs, (&filtered, separated), &notes, report::separation)?;
    } else {
        options.write_report(&mut outputs, (recording, separated), &notes, report::separation)?;
    }
    notes.extend(outputs.commit()?);
    notes.iter().for_each(|note| console.note(note));
    let (files, mut json) = options.summary(&separated.separator, samples, &notes);
    let (channels, components) = (separated.columns.len(), separated.sources.data.ncols());
    json["components"] = json!(components);
    json["rate"] = json!(recording.rate);
    if console.is_json() {
        json["kurtosis"] =
            json!(parallel::map(separated.sources.data.axis_iter(Axis(1)), |source| {
                metrics::kurtosis(&source)
            }));
    }
    let method = separated.separator.method();
    console.result(format_args!("Separated {channels} channels of {samples} samples into {components} sources with {method}\n{files}"), &json)
}

/// The input's own time column, which text output carries on.
fn time_column(options: &Options, recording: &Recording) -> Option<usize> {
    let time = recording.channels.iter().position(|channel| channel.role == Role::Time);
    time.filter(|_| Format::of(&options.output) == Some(Format::Text))
}

fn timed_head(input: &Recording, time: usize, sources: &Recording) -> Recording {
    let channels = [&input.channels[time..=time], &sources.channels].concat();
    Recording {
        data: Array2::zeros((0, channels.len())),
        rate: sources.rate,
        channels,
        annotations: sources.annotations.clone(),
    }
}

fn with_time(input: ArrayView2<f64>, time: usize, sources: &Array2<f64>) -> Array2<f64> {
    concatenate![Axis(1), input.column(time).insert_axis(Axis(1)), sources.view()]
}
