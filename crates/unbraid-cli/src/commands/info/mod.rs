//! `unbraid info`.

mod model;
mod recording;
mod table;
mod values;

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use unbraid::Values;
use unbraid_io::{Format, Model, Reader};

use crate::console::Console;
use recording::RecordingSummary;
use table::TableSummary;
use values::{listed, tally};

/// Describe a recording, a table or a saved model
#[derive(clap::Args)]
pub struct Info {
    /// The file; or several mono files, as one recording
    #[arg(required = true)]
    input: Vec<PathBuf>,
    /// The sampling rate, in place of the file's
    #[arg(long, value_name = "HZ")]
    rate: Option<f64>,
}

impl Info {
    pub fn run(self, console: &Console) -> Result<()> {
        let first = &self.input[0];
        if Model::is_in(first) {
            return model::describe(first, console);
        }
        let reader = Reader::open(&self.input, self.rate);
        // Text and Parquet may be either. With no rate, a column of words makes them a table.
        let has_words =
            |reader: &Reader| reader.head().rate.is_none() && !reader.text_columns().is_empty();
        let tabular = self.input.len() == 1
            && matches!(Format::of(first), Some(Format::Text | Format::Parquet));
        if tabular
            && reader.as_ref().map_or(true, has_words)
            && let Ok(table) = unbraid_io::read_table(first)
            && table.columns.iter().any(|column| matches!(column.values, Values::Text(_)))
        {
            let table = TableSummary::of(&table);
            return console.result(&table, &table);
        }
        let recording = reader.and_then(RecordingSummary::of);
        if recording.is_err()
            && matches!(Format::of(first), Some(Format::Edf | Format::Bdf))
            && self.input.len() == 1
            && let Ok(annotations) = unbraid_io::read_labels(first, None)
        {
            let counts = tally(annotations.iter().map(|annotation| annotation.text.as_str()));
            let text = format!("Annotations with no signals: {}", listed(&counts));
            return console.result(text, &json!({ "kind": "annotations", "annotations": counts }));
        }
        let recording = recording?;
        recording.notes.iter().for_each(|note| console.note(note));
        console.result(&recording, &recording)
    }
}
