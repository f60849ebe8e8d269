//! The side of `train` and `evaluate` that takes annotated recordings.

pub mod report;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use unbraid::Recording;
use unbraid::detect::{Annotated, Detection, Detector};
use unbraid_io::{Model, Outputs, Reader};

use super::learning::Options;
use super::learning::report::aligned;
use crate::console::Console;
use report::Judged;

/// The options that only tables and clips take.
const OF_CLASSES: [&str; 7] =
    ["label", "ignore", "recipe", "hidden", "learning_rate", "target_error", "max_epochs"];

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Events in recordings")]
pub struct Events {
    /// The annotation to detect; repeat it for several kinds, or join spellings as NAME=A,B
    #[arg(long, value_name = "NAME", conflicts_with_all = OF_CLASSES)]
    event: Vec<String>,
    /// Separate each recording into its sources first
    #[arg(long, requires = "event")]
    separate: bool,
    /// The channels to read, of which each recording gives those it has [default: all sensors]
    #[arg(long, value_delimiter = ',', value_name = "A,B", requires = "event")]
    channels: Vec<String>,
    /// How much the network sees at once [default: from the annotations]
    #[arg(long, value_name = "SECONDS", requires = "event")]
    window: Option<f64>,
    /// Training steps [default: from the length of the recordings]
    #[arg(long, value_name = "N", requires = "event")]
    steps: Option<usize>,
    /// Samples per second, for recordings that do not give it
    #[arg(long, value_name = "HZ")]
    rate: Option<f64>,
}

/// Recordings with their annotations.
struct Loaded {
    names: Vec<String>,
    recordings: Vec<Recording>,
    files: Vec<PathBuf>,
    notes: Vec<String>,
}

impl Loaded {
    fn annotated(&self) -> Vec<Annotated<'_>> {
        let pairs = self.names.iter().zip(&self.recordings);
        pairs.map(|(name, recording)| Annotated { name, recording }).collect()
    }
}

/// How `evaluate` is to judge.
pub struct Trial<'a> {
    pub model: Option<(&'a Path, Detector)>,
    pub folds: usize,
    pub tolerance: Option<f64>,
    pub report: Option<&'a Path>,
}

impl Events {
    /// Whether the data are recordings. If not, no option for recordings may be given.
    pub fn are_wanted(&self) -> Result<bool> {
        ensure!(
            !self.event.is_empty() || self.rate.is_none(),
            "--rate is for annotated recordings; name the event to detect in them (--event NAME)"
        );
        Ok(!self.event.is_empty())
    }

    fn detection(&self, options: &Options) -> Result<Detection> {
        ensure!(
            options.classifier().network != Some(unbraid::learn::Kind::Mlp),
            "a detector is always a time-delay network; leave out --network"
        );
        Ok(Detection {
            events: self.event.clone(),
            channels: self.channels.clone(),
            separate: self.separate,
            window: self.window,
            balance: options.balance,
            steps: self.steps,
            seed: options.seed,
        })
    }

    fn load(&self, paths: &[PathBuf]) -> Result<Loaded> {
        let mut loaded = Loaded { names: vec![], recordings: vec![], files: vec![], notes: vec![] };
        for path in paths {
            let mut reader = Reader::open(&[path], self.rate)?;
            reader.add_label_files()?;
            loaded.recordings.push(reader.read_all()?);
            let is_unique =
                paths.iter().filter(|other| other.file_name() == path.file_name()).count() == 1;
            let name = path.file_name().filter(|_| is_unique).map_or(path.as_path(), Path::new);
            loaded.names.push(name.display().to_string());
            loaded.files.extend_from_slice(reader.files());
            loaded.notes.extend_from_slice(reader.notes());
        }
        Ok(loaded)
    }

    pub fn train(
        &self,
        paths: &[PathBuf],
        output: &Path,
        options: &Options,
        console: &Console,
    ) -> Result<()> {
        let (detection, loaded) = (self.detection(options)?, self.load(paths)?);
        let mut outputs = Outputs::protecting(&loaded.files);
        outputs.reserve(output)?;
        let fit = console.watch(|progress| detection.fit(&loaded.annotated(), progress))?;
        let (detector, notes) = (fit.detector, [loaded.notes, fit.notes].concat());
        notes.iter().for_each(|note| console.note(note));

        let scores = || detector.events().into_iter().zip(&fit.scores);
        let rows = scores().map(|(event, score)| report::row(&[event], score));
        let text = format!(
            "On the stretches that set the threshold:\n{}\nTrained a detector that sees {:.2} s of {} ({}) at {} Hz, and saved {}",
            aligned(&[report::header(&["event"])].into_iter().chain(rows).collect::<Vec<_>>()),
            detector.window(),
            detector.input(),
            detector.channels().join(", "),
            detector.rate(),
            output.display()
        );
        let json = json!({
            "model": output.display().to_string(), "recordings": paths.len(),
            "channels": detector.channels(), "rate": detector.rate(), "window": detector.window(),
            "events": scores().map(|(event, score)| report::figures(score, json!({ "event": event }))).collect::<Vec<_>>(),
            "notes": notes,
        });
        outputs.save(output, &Model::Detector(detector))?;
        outputs.commit()?;
        console.result(text, &json)
    }

    pub fn evaluate(
        &self,
        paths: &[PathBuf],
        trial: &Trial,
        options: &Options,
        console: &Console,
    ) -> Result<()> {
        let loaded = self.load(paths)?;
        let mut outputs = Outputs::protecting(&loaded.files);
        trial.model.iter().for_each(|(path, _)| outputs.protect(path));
        trial.report.iter().try_for_each(|path| outputs.reserve(path))?;
        let (recordings, mut notes) = (loaded.annotated(), loaded.notes.clone());
        let bare = recordings.iter().filter(|each| each.recording.annotations.is_empty());
        notes.extend(bare.map(|each| {
            format!("{} has no annotations, so all of it counts as background", each.name)
        }));

        let (method, outcomes) =
            if let Some((_, detector)) = &trial.model {
                let mut outcomes = Vec::new();
                for Annotated { name, recording } in &recordings {
                    let stream = detector.stream(recording).with_context(|| name.to_string())?;
                    notes.extend(stream.note().map(|note| format!("{name}: {note}")));
                    outcomes.push(console.watch(|progress| {
                        detector.evaluate(recording, trial.tolerance, progress)
                    })?);
                }
                ("A saved detector".to_owned(), outcomes)
            } else {
                let (detection, folds) = (self.detection(options)?, trial.folds.min(paths.len()));
                let outcomes = console.watch(|progress| {
                    detection.cross_validate(&recordings, folds, trial.tolerance, progress)
                })?;
                (format!("{folds}-fold cross-validation, split by recording"), outcomes)
            };
        let judged =
            Judged { method: &method, recordings: &recordings, outcomes: &outcomes, notes: &notes };
        if let Some(path) = trial.report {
            outputs.write_bytes(path, judged.page().render())?;
        }
        outputs.commit()?;
        notes.iter().for_each(|note| console.note(note));
        console.result(judged.text(), &judged.json())
    }
}
