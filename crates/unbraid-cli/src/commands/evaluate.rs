//! `unbraid evaluate`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use unbraid::detect::{Annotated, Detector};
use unbraid::learn::Predictor;
use unbraid::learn::metrics::Scores;
use unbraid_io::{Model, Outputs};

use crate::console::Console;
use crate::data::{Columns, Dataset, Recordings};
use crate::models;
use crate::options::events::Events;
use crate::options::learning::Options;
use crate::report::text::written;
use crate::report::{self, Page, classes, events};

/// Measure how well classes or events can be learned, by cross-validation; or test a saved model
#[derive(clap::Args)]
pub struct Evaluate {
    /// Tables; folders of clips, or a table of their paths and labels; or, with --event, annotated
    /// recordings or their folder
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Test this model on the data, and train nothing
    #[arg(long, value_name = "MODEL", conflicts_with_all = ["group", "folds", "Options", "event"])]
    model: Option<PathBuf>,
    #[command(flatten)]
    columns: Columns,
    /// Keep rows with the same value in this column, such as a patient, in one fold
    #[arg(long, value_name = "COLUMN", conflicts_with = "event")]
    group: Option<String>,
    /// The number of folds, if there are that many groups or recordings
    #[arg(long, default_value_t = 5, value_name = "N", value_parser = clap::value_parser!(u16).range(2..))]
    folds: u16,
    /// Write a page with the learning, precision-recall and calibration curves, or with a
    /// detector's misses and false alarms
    #[arg(long, value_name = "R.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    events: Events,
    /// How far a detection may lie from its annotation [default: from the window]
    #[arg(long, value_name = "SECONDS")]
    tolerance: Option<f64>,
}

impl Evaluate {
    pub fn run(self, console: &Console) -> Result<()> {
        models::refuse_among(&self.data, "to test it, give it as --model")?;
        match &self.model {
            None if self.events.are_wanted()? => self.detector(None, console),
            None => self.classifier(None, console),
            Some(path) => match unbraid_io::load(path)? {
                Model::Detector(detector) => self.detector(Some(detector), console),
                Model::Classifier(predictor) => self.classifier(Some(predictor), console),
                other => Err(models::not_a("classifier or detector", path, &other)),
            },
        }
    }

    fn classifier(&self, model: Option<Predictor>, console: &Console) -> Result<()> {
        ensure!(
            !self.events.are_wanted()? && self.tolerance.is_none(),
            "--tolerance is for events in recordings; name one (--event NAME)"
        );
        let (dataset, truth) =
            Dataset::labelled(&self.data, &self.columns, self.group.as_deref(), model.as_ref())?;
        let outputs = self.outputs(&dataset.files)?;
        let (data, title, examples) = (dataset.data(), &dataset.title, truth.indices().len());
        let mut notes = dataset.notes.clone();
        let (method, prediction, history) = if let Some(model) = model {
            ensure!(examples > 0, "{title} holds no examples");
            let prediction = model.predict(&data).context(title.clone())?;
            (format!("A saved model on {examples} examples"), prediction, vec![])
        } else {
            let (classifier, groups) = (self.options.classifier(), dataset.groups.as_ref());
            let found = console.watch(|progress| {
                classifier.cross_validate(&data, &truth, groups, self.folds.into(), progress)
            });
            let found = found.context(title.clone())?;
            notes.extend(found.notes);
            let folds = found.history.len();
            let mut method = format!("{folds}-fold cross-validation of {examples} examples");
            method.extend(self.group.iter().map(|group| format!(", split by {group}")));
            (method, found.prediction, found.history)
        };
        let scores = Scores::new(&truth, &prediction);
        let judged = classes::Judged {
            title: &report::title(&self.data),
            method: &method,
            scores: &scores,
            truth: &truth,
            prediction: &prediction,
            history: &history,
            notes: &notes,
        };
        let mut json = json!(scores);
        json["examples"] = json!(examples);
        json["folds"] = json!((!history.is_empty()).then_some(history.len()));
        let result = (classes::text(&method, &scores), json);
        self.finish(outputs, || classes::page(&judged), result, &notes, console)
    }

    fn detector(&self, model: Option<Detector>, console: &Console) -> Result<()> {
        ensure!(
            self.columns.label.is_none() && self.columns.ignore.is_empty(),
            "--label and --ignore are for tables, and a detector is tested on annotated recordings"
        );
        let read = Recordings::read(&self.data, self.events.rate)?;
        let (outputs, tolerance) = (self.outputs(&read.files)?, self.tolerance);
        let (recordings, mut notes) = (read.annotated(), read.notes.clone());
        let bare = recordings.iter().filter(|each| each.recording.annotations.is_empty());
        notes.extend(bare.map(|each| {
            format!("{} has no annotations, so all of it counts as background", each.name)
        }));
        let (method, outcomes) = if let Some(detector) = model {
            let mut outcomes = Vec::new();
            for Annotated { name, recording } in &recordings {
                let stream = detector.stream(recording).with_context(|| name.to_string())?;
                notes.extend(stream.note().map(|note| format!("{name}: {note}")));
                outcomes.push(
                    console.watch(|progress| detector.evaluate(recording, tolerance, progress))?,
                );
            }
            ("A saved detector".to_owned(), outcomes)
        } else {
            let detection = self.events.detection(&self.options)?;
            let folds = recordings.len().min(self.folds.into());
            let outcomes = console.watch(|progress| {
                detection.cross_validate(&recordings, folds, tolerance, progress)
            })?;
            (format!("{folds}-fold cross-validation, split by recording"), outcomes)
        };
        let (method, recordings, outcomes, notes) = (&method, &recordings, &outcomes, &notes);
        let judged = events::Judged { method, recordings, outcomes, notes };
        self.finish(outputs, || judged.page(), (judged.text(), judged.json()), notes, console)
    }

    fn outputs(&self, inputs: &[PathBuf]) -> Result<Outputs> {
        let mut outputs = Outputs::protecting(inputs.iter().chain(&self.model));
        self.report.iter().try_for_each(|path| outputs.reserve_document(path))?;
        Ok(outputs)
    }

    /// Writes the page, if one was asked for, and prints the result.
    fn finish(
        &self,
        mut outputs: Outputs,
        page: impl FnOnce() -> Page,
        (text, mut json): (String, Value),
        notes: &[String],
        console: &Console,
    ) -> Result<()> {
        if let Some(path) = &self.report {
            outputs.write_bytes(path, page().render())?;
        }
        outputs.commit()?;
        notes.iter().for_each(|note| console.note(note));
        json["notes"] = json!(notes);
        let files = written(&[("Report", self.report.as_deref())], &mut json);
        console.result(format_args!("{text}\n{files}"), &json)
    }
}
