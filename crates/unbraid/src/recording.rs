use ndarray::Array2;
use unicode_normalization::UnicodeNormalization;

use crate::error::ensure;
use crate::{Error, Result};

/// Samples with what is known of them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Recording {
    /// (samples, channels) in physical units, in either memory order. NaN marks a missing sample.
    pub data: Array2<f64>,
    /// Samples per second, where the source gives it.
    pub rate: Option<f64>,
    /// One description for each column of `data`.
    pub channels: Vec<Channel>,
    /// Marked events, in order of onset.
    pub annotations: Vec<Annotation>,
}

/// The description of one channel.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Channel {
    /// The name, such as `"Fp1"`.
    pub label: String,
    /// The physical unit, such as `"uV"`; empty when unknown.
    pub unit: String,
    /// What the channel holds.
    pub role: Role,
    /// The step between the values that the file could store, in physical units, where the file
    /// stores whole numbers.
    pub resolution: Option<f64>,
    /// The channel's own rate, where that is below the recording's. Each of its samples is then
    /// held until the next.
    pub rate: Option<f64>,
}

/// What a channel holds. Only sensors and microphones are separated unless others are named.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    /// A measured signal.
    #[default]
    Sensor,
    /// Sound, scaled to ±1.
    Audio,
    /// The time of each sample, in the channel's unit; dates count seconds since 1970.
    Time,
    /// Triggers, status bits, counters, or a signal recorded at another rate.
    Auxiliary,
}

/// A marked moment or span.
#[derive(Debug, Clone, PartialEq)]
pub struct Annotation {
    /// Seconds from the first sample.
    pub onset: f64,
    /// Seconds; zero for a moment.
    pub duration: f64,
    /// The event's name.
    pub text: String,
}

impl Channel {
    /// A channel with a label and a role, and nothing else known.
    pub fn new(label: impl Into<String>, role: Role) -> Self {
        Self { label: label.into(), role, ..Self::default() }
    }
}

impl Recording {
    /// Wraps bare samples as sensors labelled `ch1`, `ch2`, ….
    pub fn new(data: Array2<f64>, rate: Option<f64>) -> Self {
        let channels = (1..=data.ncols()).map(|n| Channel::new(format!("ch{n}"), Role::Sensor));
        Self { channels: channels.collect(), data, rate, ..Self::default() }
    }

    /// The columns that hold sensors or microphones.
    pub fn sensors(&self) -> Vec<usize> {
        let measured =
            |&column: &usize| matches!(self.channels[column].role, Role::Sensor | Role::Audio);
        (0..self.channels.len()).filter(measured).collect()
    }

    /// Whether this is sound.
    pub fn is_audio(&self) -> bool {
        self.channels.iter().any(|channel| channel.role == Role::Audio)
    }

    /// The labels of some columns.
    pub fn labels(&self, columns: &[usize]) -> Vec<String> {
        columns.iter().map(|&column| self.channels[column].label.clone()).collect()
    }

    /// The rate, or an error saying that `purpose` needs it.
    pub fn known_rate(&self, purpose: &str) -> Result<f64> {
        self.rate.ok_or_else(|| {
            Error::Parameter(format!("{purpose} needs the sampling rate, which this recording does not give; state it (--rate HZ)"))
        })
    }

    /// The columns with these labels. An exact match wins; failing that, letter case, spaces and
    /// padding dots are ignored. A label that the recording repeats is matched in order.
    pub fn columns(&self, labels: &[impl AsRef<str>]) -> Result<Vec<usize>> {
        let (mut columns, mut unknown) = (Vec::new(), Vec::new());
        for label in labels.iter().map(AsRef::as_ref) {
            let free = || (0..self.channels.len()).filter(|column| !columns.contains(column));
            let exact = free().find(|&column| self.channels[column].label == label);
            let loose =
                || free().find(|&column| plain(&self.channels[column].label) == plain(label));
            match exact.or_else(loose) {
                Some(column) => columns.push(column),
                None => unknown.push(label),
            }
        }
        let all: Vec<&str> = self.channels.iter().map(|channel| channel.label.as_str()).collect();
        if let Some(twice) =
            unknown.iter().find(|label| all.iter().any(|known| plain(known) == plain(label)))
        {
            return Err(Error::Parameter(format!("channel {twice} is named twice; name it once")));
        }
        ensure!(
            unknown.is_empty(),
            Parameter,
            "no channel is named {}; the channels are {}",
            unknown.join(", "),
            all.join(", ")
        );
        Ok(columns)
    }
}

/// A label without the differences that people and recorders add: case, spaces and padding dots.
pub(crate) fn plain(label: &str) -> String {
    let kept = label.trim().trim_end_matches('.').nfkc().filter(|c| !c.is_whitespace());
    kept.flat_map(char::to_lowercase).collect()
}

/// Whether these are the labels that stand in for missing ones, as [`Recording::new`] makes them.
pub(crate) fn are_numbered(labels: &[String]) -> bool {
    labels.iter().all(|label| label.strip_prefix("ch").is_some_and(|n| n.parse::<u32>().is_ok()))
}
