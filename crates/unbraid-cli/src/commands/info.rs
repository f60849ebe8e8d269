use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use unbraid::{Role, Table, Values};
use unbraid_io::{Format, Model, Reader};

use crate::console::Console;

/// Values read at a time, so that a file of any length can be described.
const BLOCK_VALUES: usize = 1 << 20;
/// Names of annotations or categories that are listed; the rest are counted.
const MOST_LISTED: usize = 12;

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

#[derive(Serialize)]
struct RecordingSummary {
    kind: &'static str,
    format: String,
    samples: usize,
    rate: Option<f64>,
    seconds: Option<f64>,
    channels: Vec<ChannelSummary>,
    annotations: BTreeMap<String, usize>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct ChannelSummary {
    label: String,
    unit: String,
    role: &'static str,
    rate: Option<f64>,
    resolution: Option<f64>,
    #[serde(flatten)]
    values: Extent,
}

#[derive(Serialize)]
struct TableSummary {
    kind: &'static str,
    rows: usize,
    columns: Vec<ColumnSummary>,
}

#[derive(Serialize)]
struct ColumnSummary {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    categories: Option<BTreeMap<String, usize>>,
    #[serde(flatten)]
    values: Extent,
}

#[derive(Clone, Copy, Serialize)]
struct Extent {
    min: f64,
    max: f64,
    missing: usize,
}

impl Info {
    pub fn run(self, console: &Console) -> Result<()> {
        let first = &self.input[0];
        if Model::is_in(first) {
            return describe_model(first, console);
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
            let counts = tally(annotations.iter().map(|annotation| &annotation.text));
            let text = format!("Annotations with no signals: {}", listed(&counts));
            return console.result(text, &json!({ "kind": "annotations", "annotations": counts }));
        }
        let recording = recording?;
        recording.notes.iter().for_each(|note| console.note(note));
        console.result(&recording, &recording)
    }
}

fn describe_model(path: &Path, console: &Console) -> Result<()> {
    let model = unbraid_io::load(path)?;
    let outline = model.outline()?;
    let mut text = format!("A saved {}\n", model.kind());
    outline
        .as_object()
        .into_iter()
        .flatten()
        .for_each(|(_, fields)| list_settings(fields, "", &mut text));
    console.result(text, &json!({ "kind": "model", "model": outline }))
}

/// Adds a line for each setting, with the names of nested ones joined by dots.
fn list_settings(value: &serde_json::Value, name: &str, text: &mut String) {
    let line = match value {
        serde_json::Value::Object(fields) => {
            let prefix = if name.is_empty() { String::new() } else { format!("{name}.") };
            return fields
                .iter()
                .for_each(|(key, value)| list_settings(value, &format!("{prefix}{key}"), text));
        }
        serde_json::Value::Null => return,
        serde_json::Value::String(word) => word.clone(),
        serde_json::Value::Array(items) if items.len() > MOST_LISTED => {
            format!("{} … {} ({} in all)", items[0], items[items.len() - 1], items.len())
        }
        other => other.to_string(),
    };
    text.push_str(&format!("  {name}: {}\n", printable(&line)));
}

impl RecordingSummary {
    fn of(mut reader: Reader) -> unbraid_io::Result<Self> {
        let (mut extents, mut samples) = (vec![Extent::EMPTY; reader.head().channels.len()], 0);
        while let Some(block) = reader.next_block(BLOCK_VALUES / extents.len())? {
            samples += block.nrows();
            for (extent, column) in extents.iter_mut().zip(block.columns()) {
                *extent = column.fold(*extent, Extent::with);
            }
        }
        let head = reader.head();
        let channels = head.channels.iter().zip(extents).map(|(channel, values)| ChannelSummary {
            label: channel.label.clone(),
            unit: channel.unit.clone(),
            role: match channel.role {
                Role::Sensor => "sensor",
                Role::Audio => "audio",
                Role::Time => "time",
                Role::Auxiliary => "auxiliary",
            },
            rate: channel.rate.or(head.rate),
            resolution: channel.resolution,
            values,
        });
        Ok(Self {
            kind: "recording",
            format: reader.format().to_string(),
            samples,
            rate: head.rate,
            seconds: head.rate.map(|rate| samples as f64 / rate),
            channels: channels.collect(),
            annotations: tally(head.annotations.iter().map(|annotation| &annotation.text)),
            notes: reader.notes().to_vec(),
        })
    }
}

impl Display for RecordingSummary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let plural = if self.channels.len() == 1 { "" } else { "s" };
        write!(
            out,
            "{} recording: {} channel{plural}, {} samples",
            self.format,
            self.channels.len(),
            self.samples
        )?;
        match self.rate.zip(self.seconds) {
            Some((rate, seconds)) => writeln!(out, " at {rate} Hz ({} s)", short(seconds))?,
            None => writeln!(out, ", no rate given")?,
        }
        let width =
            self.channels.iter().map(|channel| channel.label.chars().count()).max().unwrap_or(0);
        for ChannelSummary { label, unit, role, rate, values, .. } in &self.channels {
            let own_rate = rate
                .filter(|_| *rate != self.rate)
                .map_or(String::new(), |rate| format!(", at {rate} Hz"));
            writeln!(
                out,
                "  {:width$}  {role:9}  {}{own_rate}",
                printable(label),
                values.text(&printable(unit))
            )?;
        }
        if !self.annotations.is_empty() {
            writeln!(out, "Annotations: {}", listed(&self.annotations))?;
        }
        Ok(())
    }
}

impl TableSummary {
    fn of(table: &Table) -> Self {
        let columns = table.columns.iter().map(|column| {
            let (categories, values) = match &column.values {
                Values::Numbers(numbers) => {
                    (None, numbers.iter().fold(Extent::EMPTY, Extent::with))
                }
                Values::Text(texts) => {
                    let missing = texts.iter().filter(|text| text.is_none()).count();
                    (Some(tally(texts.iter().flatten())), Extent { missing, ..Extent::EMPTY })
                }
            };
            ColumnSummary { name: column.name.clone(), categories, values }
        });
        Self { kind: "table", rows: table.rows(), columns: columns.collect() }
    }
}

impl Display for TableSummary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "Table: {} columns, {} rows", self.columns.len(), self.rows)?;
        let width =
            self.columns.iter().map(|column| column.name.chars().count()).max().unwrap_or(0);
        for ColumnSummary { name, categories, values } in &self.columns {
            let contents = categories
                .as_ref()
                .map_or_else(|| values.text(""), |categories| listed(categories) + &values.gaps());
            writeln!(out, "  {:width$}  {contents}", printable(name))?;
        }
        Ok(())
    }
}

impl Extent {
    const EMPTY: Self = Self { min: f64::NAN, max: f64::NAN, missing: 0 };

    fn with(self, &value: &f64) -> Self {
        Self {
            min: self.min.min(value),
            max: self.max.max(value),
            missing: self.missing + usize::from(value.is_nan()),
        }
    }

    fn text(&self, unit: &str) -> String {
        match self.min.is_nan() {
            true => "no values".into(),
            false => {
                format!("{} to {} {unit}", short(self.min), short(self.max)).trim_end().to_string()
                    + &self.gaps()
            }
        }
    }

    fn gaps(&self) -> String {
        if self.missing > 0 { format!(", {} missing", self.missing) } else { String::new() }
    }
}

fn tally<'a>(names: impl Iterator<Item = &'a String>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    names.for_each(|name| *counts.entry(name.clone()).or_default() += 1);
    counts
}

/// The commonest names with their counts.
fn listed(counts: &BTreeMap<String, usize>) -> String {
    let mut counts: Vec<_> = counts.iter().collect();
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let shown = counts
        .iter()
        .take(MOST_LISTED)
        .map(|(name, count)| format!("{} ({count})", printable(name)));
    let rest =
        (counts.len() > MOST_LISTED).then(|| format!("and {} more", counts.len() - MOST_LISTED));
    shown.chain(rest).collect::<Vec<_>>().join(", ")
}

/// Six significant digits.
fn short(number: f64) -> String {
    let rounded: f64 = format!("{number:.5e}").parse().unwrap_or(number);
    if rounded == 0.0 || (1e-4..1e15).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}

/// A file's text must not steer the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
