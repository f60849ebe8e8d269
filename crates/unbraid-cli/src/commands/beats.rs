//! `unbraid beats`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;
use unbraid::separate::{Heart, hearts};
use unbraid::{Column, Table, Values};
use unbraid_io::{Outputs, Reader};

use crate::console::Console;
use crate::report::{self, text::written};

/// Find the heartbeats in ECG, among them a foetus's under its mother's
#[derive(clap::Args)]
pub struct Beats {
    /// The recording; or several mono files, as one recording
    #[arg(required = true)]
    input: Vec<PathBuf>,
    /// Write a row for each beat: its `time` in seconds, its `heart`, and the rate `per_minute`
    #[arg(short, long, value_name = "OUT.csv")]
    output: Option<PathBuf>,
    /// The leads to read [default: every sensor]
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    channels: Option<Vec<String>>,
    /// The sampling rate, in place of the file's
    #[arg(long, value_name = "HZ")]
    rate: Option<f64>,
    /// Write a page that shows each heart's signal, beats and rate
    #[arg(long, value_name = "R.html")]
    report: Option<PathBuf>,
}

impl Beats {
    pub fn run(self, console: &Console) -> Result<()> {
        let mut reader = Reader::open(&self.input, self.rate)?;
        let mut outputs = Outputs::protecting(reader.files());
        self.output.iter().try_for_each(|path| outputs.reserve_table(path))?;
        self.report.iter().try_for_each(|path| outputs.reserve_document(path))?;
        let (recording, channels) = (reader.read_all()?, self.channels.as_deref());
        let name = report::title(&self.input);
        let found = console.watch(|progress| hearts(&recording, channels, progress));
        let found = found.context(name.clone())?;

        if let Some(path) = &self.output {
            outputs.write_table(path, &table(&found))?;
        }
        if let Some(path) = &self.report {
            let leads = channels.map_or(Ok(recording.sensors()), |all| recording.columns(all))?;
            outputs.write_bytes(
                path,
                report::hearts::page(&name, &recording, &leads, &found).render(),
            )?;
        }
        let notes = [reader.notes(), &outputs.commit()?].concat();
        notes.iter().for_each(|note| console.note(note));
        let each = |Heart { name, per_minute, times, .. }: &Heart| json!({ "heart": name, "per_minute": per_minute, "times": times });
        let mut json =
            json!({ "hearts": found.iter().map(each).collect::<Vec<_>>(), "notes": notes });
        let files = [("Output", self.output.as_deref()), ("Report", self.report.as_deref())];
        let files = written(&files, &mut json);
        console.result(format_args!("{}\n{files}", report::hearts::text(&found)), &json)
    }
}

/// The beats of one heart after those of the other. A heart's first beat has no rate.
fn table(hearts: &[Heart]) -> Table {
    let (mut times, mut names, mut rates) = (Vec::new(), Vec::new(), Vec::new());
    for heart in hearts {
        times.extend(heart.times.iter().map(|time| (time * 1e4).round() / 1e4));
        names.resize(times.len(), Some(heart.name));
        rates.push(f64::NAN);
        rates.extend(report::hearts::rates(heart).map(|(_, rate)| (rate * 10.0).round() / 10.0));
    }
    let columns = [
        ("time", Values::Numbers(times)),
        ("heart", Values::Text(names.into_iter().collect())),
        ("per_minute", Values::Numbers(rates)),
    ];
    Table { columns: columns.map(|(name, values)| Column { name: name.into(), values }).into() }
}
