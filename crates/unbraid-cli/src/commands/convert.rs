//! `unbraid convert`.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use unbraid_io::{Format, Model, Outputs, Reader};

use crate::console::Console;

/// Values converted at a time: few enough to stay in the cache, in memory that is used again.
const BLOCK_VALUES: usize = 1 << 17;

/// Write a recording or a table in another format
#[derive(clap::Args)]
pub struct Convert {
    /// The file; or several mono files, as one recording
    #[arg(required = true)]
    input: Vec<PathBuf>,
    /// Where to write it: .edf, .bdf, .wav, .npy, .csv or .tsv
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The sampling rate, in place of the file's
    #[arg(long, value_name = "HZ")]
    rate: Option<f64>,
}

impl Convert {
    pub fn run(self, console: &Console) -> Result<()> {
        let (first, output) = (&self.input[0], &self.output);
        anyhow::ensure!(
            !Model::is_in(first),
            "{} is a saved model, which has one format; `unbraid info --json` shows its settings",
            first.display()
        );
        let tabular = |path| matches!(Format::of(path), Some(Format::Text | Format::Parquet));
        let between_tables = tabular(first) && Format::of(output) == Some(Format::Text);
        if between_tables && self.input.len() == 1 && self.rate.is_none() {
            return self.convert_table(console);
        }
        let mut reader = Reader::open(&self.input, self.rate)?;
        let mut outputs = Outputs::protecting(reader.files());
        outputs.reserve_recording(output, reader.head().rate)?;

        let channels = reader.head().channels.len();
        if matches!(Format::of(output), Some(Format::Text | Format::Npy)) {
            let mut writer = outputs.writer(output, reader.head())?;
            while let Some(block) = reader.next_block(BLOCK_VALUES / channels)? {
                writer.push(block.view())?;
            }
            outputs.finish(writer)?;
        } else {
            // The sample format depends on every sample, and a copy keeps the rest of the header.
            outputs.write_like(output, &reader.read_all()?, &reader)?;
        }
        let notes = [reader.notes(), &outputs.commit()?].concat();
        notes.iter().for_each(|note| console.note(note));
        let (samples, rate) = (reader.samples().unwrap_or(0), reader.head().rate);
        console.result(
            format_args!("Wrote {}: {channels} channels, {samples} samples", output.display()),
            &json!({ "output": output.display().to_string(), "channels": channels, "samples": samples, "rate": rate, "notes": notes }),
        )
    }

    /// From one table to another, so that columns of words and dates are kept.
    fn convert_table(&self, console: &Console) -> Result<()> {
        let mut outputs = Outputs::protecting(&self.input);
        outputs.reserve_table(&self.output)?;
        let table = unbraid_io::read_table(&self.input[0])?;
        outputs.write_table(&self.output, &table)?;
        outputs.commit()?;
        let (output, rows, columns) = (self.output.display(), table.rows(), table.columns.len());
        console.result(
            format_args!("Wrote {output}: {columns} columns, {rows} rows"),
            &json!({ "output": output.to_string(), "columns": columns, "rows": rows }),
        )
    }
}
