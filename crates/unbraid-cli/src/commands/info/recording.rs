use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::Serialize;
use unbraid::Role;
use unbraid_io::Reader;

use super::values::{Extent, listed, printable, short, tally};

/// Values read at a time, so that a file of any length can be described.
const BLOCK_VALUES: usize = 1 << 18;

#[derive(Serialize)]
pub struct RecordingSummary {
    kind: &'static str,
    format: String,
    samples: usize,
    rate: Option<f64>,
    seconds: Option<f64>,
    channels: Vec<ChannelSummary>,
    annotations: BTreeMap<String, usize>,
    pub notes: Vec<String>,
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

impl RecordingSummary {
    pub fn of(mut reader: Reader) -> unbraid_io::Result<Self> {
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
            annotations: tally(head.annotations.iter().map(|annotation| annotation.text.as_str())),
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
