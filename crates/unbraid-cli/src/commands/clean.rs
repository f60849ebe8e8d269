//! `unbraid clean`.

use std::num::ParseIntError;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use ndarray::Axis;
use serde_json::json;
use unbraid::Recording;
use unbraid::separate::{Method, Removal, Separator};
use unbraid_io::Model;

use crate::console::Console;
use crate::options::one_of;
use crate::options::separation::Options;
use crate::report;

/// Those whose components can be subtracted, so not iva.
const METHODS: [&str; 6] = ["auto", "fastica", "picard", "online", "kurtosis", "fixed"];

/// Write a recording without its blinks, or without other components
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").args(["remove", "like", "blinks"]).required(true).multiple(true))]
#[command(mut_arg("method", |arg| arg.help("How to separate").value_parser(one_of::<Method>(&METHODS))))]
#[command(mut_arg("components", |arg| arg.help("How many components to fit [default: the rank of the data]")))]
#[command(mut_arg("band", |arg| arg.help("Fit on this band in Hz, such as 1:40 or 1:; the output is not filtered")))]
pub struct Clean {
    /// Where to write the cleaned recording: .edf, .bdf, .wav, .npy, .csv or .tsv
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Remove these components, numbered from 0 as in the report of `separate`
    #[arg(long, value_delimiter = ',', value_name = "0,3", value_parser = component)]
    remove: Vec<usize>,
    /// Remove the components most like this channel, such as an EOG or ECG lead
    #[arg(long, value_delimiter = ',', value_name = "CHANNEL")]
    like: Vec<String>,
    /// Remove eye blinks, if there are any; no EOG channel is needed
    #[arg(long)]
    blinks: bool,
    #[command(flatten)]
    options: Options,
}

/// A component's number, or its name in the output of `separate`.
fn component(name: &str) -> Result<usize, ParseIntError> {
    name.trim().to_lowercase().trim_start_matches("ic").parse()
}

/// Refuses component numbers where `separate` would have given them to the talkers in a room.
fn refuse_talkers(options: &Options, recording: &Recording) -> Result<()> {
    let separation = options.separation();
    let microphones =
        || separation.columns(recording).map(|columns| recording.data.select(Axis(1), &columns));
    ensure!(
        !recording.is_audio() || !separation.is_for_a_room(recording, microphones()?.view()),
        "sound reaches the microphones with delays, so a talker cannot be subtracted; `unbraid separate --split` writes a file for each"
    );
    Ok(())
}

impl Clean {
    pub fn run(self, console: &Console) -> Result<()> {
        let Self { output, remove: components, like, blinks, options } = self;
        let (mut reader, mut outputs) = options.open()?;
        outputs.reserve_recording(&output, reader.head().rate)?;
        let (saved, recording) = (options.saved()?, reader.read_all()?);
        recording.columns(&like).with_context(|| options.name())?;
        if saved.is_none() && !components.is_empty() {
            refuse_talkers(&options, &recording).with_context(|| options.name())?;
        }
        let separator = match saved {
            Some(separator) => separator,
            None => console
                .watch(|progress| options.separation().fit_for_cleaning(&recording, progress))
                .with_context(|| options.name())?,
        };
        let (cleaned, removed) = separator
            .clean(&recording, &Removal { components, like, blinks })
            .with_context(|| options.name())?;
        outputs.write_like(&output, &cleaned, &reader)?;
        let mut notes = [reader.notes(), &options.notes(&separator, &recording)].concat();
        if options.report.is_some() {
            let separated = Separator { band: None, ..separator.clone() }.apply(&recording)?;
            options.write_report(&mut outputs, (&recording, &separated), &notes, |subject| {
                report::cleaning(subject, &cleaned, &removed)
            })?;
        }
        if let Some(path) = &options.save_model {
            outputs.save(path, &Model::Separation(separator.clone()))?;
        }
        notes.extend(outputs.commit()?);
        notes.iter().for_each(|note| console.note(note));

        let (files, mut json) =
            options.summary(Some(&output), &separator, recording.data.nrows(), &notes);
        json["removed"] = json!(removed);
        let numbers: Vec<String> = removed.iter().map(usize::to_string).collect();
        let outcome = match removed[..] {
            [] if blinks => "Found no blinks, so nothing was removed".into(),
            [] => "No component is like that channel, so nothing was removed".into(),
            [only] => format!("Removed component {only}"),
            _ => format!("Removed components {}", numbers.join(", ")),
        };
        console.result(format_args!("{outcome}\n{files}"), &json)
    }
}
