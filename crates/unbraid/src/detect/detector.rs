//! A trained detector.

use serde::{Deserialize, Serialize};

use super::frames::{Frontend, Layout};
use super::kinds::Kind;
use super::scoring::{Outcome, pair};
use crate::error::ensure;
use crate::learn::{Layer, Network};
use crate::{Annotation, Progress, Recording, Result, dsp};

/// Something that a [`Detector`] found.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Event {
    /// Seconds from the first sample to the moment, or to the start of the span.
    pub time: f64,
    /// The kind's name.
    pub event: String,
    /// The strength of the evidence, up to 1. The threshold found in training lies at 0.5.
    pub score: f64,
    /// Seconds; zero for a moment.
    pub duration: f64,
}

/// The whole pipeline from samples to events. Made by [`Detection`](super::Detection).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Detector {
    pub(super) kinds: Vec<Kind>,
    /// Each distinct set of channels that it was trained on, and the first recording's sensor count.
    pub(super) labels: Vec<Vec<String>>,
    pub(super) sensors: usize,
    pub(super) frontend: Frontend,
    pub(super) network: Network,
    /// What [`with_threshold`](Self::with_threshold) has added to every kind's threshold.
    #[serde(default)]
    pub(super) strictness: f32,
}

impl Detector {
    /// The names of the kinds of event.
    pub fn events(&self) -> Vec<&str> {
        self.kinds.iter().map(|kind| kind.name.as_str()).collect()
    }

    /// Whether some kind's events have a duration.
    pub fn finds_spans(&self) -> bool {
        self.kinds.iter().any(|kind| kind.lasts)
    }

    /// The channels of the first training recording.
    pub fn channels(&self) -> &[String] {
        &self.labels[0]
    }

    /// The rate that recordings are brought to.
    pub fn rate(&self) -> f64 {
        self.frontend.rate
    }

    /// The seconds that the network sees at once.
    pub fn window(&self) -> f64 {
        self.network.architecture().reach() as f64 * self.frontend.period()
    }

    /// The time-delay network.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// What the network reads, in words.
    pub fn input(&self) -> String {
        let features = if self.frontend.mel.is_some() { "Mel bands" } else { "waveform" };
        match self.frontend.layout {
            Layout::Apart => format!("the {features} of each channel"),
            Layout::Separated => format!("the {features} of each separated source"),
            Layout::Together => format!("the {features} of all channels together"),
        }
    }

    /// The default for the seconds that may lie between a detection and its annotation.
    pub fn tolerance(&self) -> f64 {
        self.step() * if self.frontend.mel.is_some() { 10.0 } else { 5.0 }
    }

    /// Seconds between the network's outputs.
    pub(super) fn step(&self) -> f64 {
        self.network.architecture().stride() as f64 * self.frontend.period()
    }

    /// The same detector, reporting events from this [`score`](Event::score) on instead of 0.5.
    pub fn with_threshold(mut self, score: f64) -> Result<Self> {
        ensure!(
            score > 0.0 && score < 1.0,
            Parameter,
            "the threshold must lie between 0 and 1, not at {score}"
        );
        self.strictness = (score / (1.0 - score)).ln() as f32;
        Ok(self)
    }

    /// Refuses a model, read from outside, whose parts do not fit together.
    pub fn check(&self) -> Result<()> {
        let (shape, Frontend { rate, mel, .. }) = (self.network.architecture(), &self.frontend);
        dsp::check_rate(*rate)?;
        mel.map_or(Ok(()), |mel| mel.check())?;
        let channels = self.labels.first().map_or(0, Vec::len);
        let narrow = |layer: &Layer| matches!(layer, Layer::Delay(delay) if delay.units * delay.window <= 4096);
        let sound = channels > 0
            && self.labels.iter().all(|labels| labels.len() == channels)
            && mel.is_none_or(|mel| mel.rate == *rate && mel.fft <= 64 * mel.framing.hop.max(16))
            && (mel.is_none() || self.frontend.layout != Layout::Together)
            && shape.inputs == self.frontend.width(channels)
            && shape.outputs() == self.kinds.len()
            && !shape.padded
            && shape.layers.iter().all(narrow)
            && shape.stride() <= shape.reach().min(16)
            && shape.reach() <= 4096
            && self.kinds.iter().all(|kind| {
                (1..=4096).contains(&kind.spacing) && (kind.threshold + self.strictness).is_finite()
            });
        ensure!(sound, Input, "the detector's parts do not fit together; train it again");
        Ok(())
    }

    /// The events in a recording, in order of time.
    pub fn detect(&self, recording: &Recording, progress: Progress) -> Result<Vec<Event>> {
        self.stream(recording)?.run(recording.data.view(), progress)
    }

    /// For each kind, its detections in a recording against the recording's annotations.
    pub fn evaluate(
        &self,
        recording: &Recording,
        tolerance: Option<f64>,
        progress: Progress,
    ) -> Result<Vec<Outcome>> {
        let tolerance = check_tolerance(tolerance)?.unwrap_or_else(|| self.tolerance());
        let stream = self.stream(recording)?;
        let columns = stream.columns.clone();
        let events = stream.run(recording.data.view(), progress)?;
        let seconds = recording.data.nrows() as f64 / recording.known_rate("detection")?;
        let outcome = |kind: &Kind| {
            let own: Vec<&Event> = events.iter().filter(|event| event.event == kind.name).collect();
            let times: Vec<_> =
                own.iter().map(|event| event.time..event.time + event.duration).collect();
            let marks = kind.marks(recording);
            let [found, right] = pair(&marks, &times, tolerance);
            let those = |wanted: bool| {
                own.iter()
                    .zip(&right)
                    .filter(|pair| *pair.1 == wanted)
                    .map(|pair| (*pair.0).clone())
                    .collect()
            };
            let missed =
                marks.iter().zip(found).filter(|(_, found)| !found).map(|(mark, _)| Annotation {
                    onset: mark.start,
                    duration: mark.end - mark.start,
                    text: kind.name.clone(),
                });
            Outcome {
                event: kind.name.clone(),
                found: those(true),
                missed: missed.collect(),
                false_alarms: those(false),
                seconds,
                tolerance,
                columns: columns.clone(),
            }
        };
        Ok(self.kinds.iter().map(outcome).collect())
    }
}

pub(super) fn check_tolerance(tolerance: Option<f64>) -> Result<Option<f64>> {
    let sound = tolerance.is_none_or(|seconds| seconds > 0.0 && seconds.is_finite());
    ensure!(sound, Parameter, "the tolerance must be a positive number of seconds");
    Ok(tolerance)
}
