//! `unbraid evaluate`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use unbraid::learn::metrics::Scores;
use unbraid_io::{Model, Outputs};

use super::events::{Events, Trial};
use super::learning::report::{self, Judged};
use super::learning::{Columns, Dataset, Options, load_classifier};
use crate::console::Console;

/// Measure how well classes or events can be learned, by cross-validation; or test a saved model
#[derive(clap::Args)]
pub struct Evaluate {
    /// Tables; a folder with a folder of clips for each class; or a table of paths and labels;
    /// or, with --event, annotated recordings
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

#[derive(serde::Serialize)]
struct Outcome<'a> {
    examples: usize,
    folds: Option<usize>,
    #[serde(flatten)]
    scores: &'a Scores,
    notes: &'a [String],
}

impl Evaluate {
    pub fn run(self, console: &Console) -> Result<()> {
        let detector = match self.model.as_deref().map(unbraid_io::load).transpose()? {
            Some(Model::Detector(detector)) => self.model.as_deref().zip(Some(detector)),
            _ => None,
        };
        if detector.is_some() || self.events.are_wanted()? {
            let (folds, report) = (self.folds.into(), self.report.as_deref());
            let trial = Trial { model: detector, folds, tolerance: self.tolerance, report };
            return self.events.evaluate(&self.data, &trial, &self.options, console);
        }
        anyhow::ensure!(
            self.tolerance.is_none(),
            "--tolerance is for events in recordings; name one (--event NAME)"
        );
        let model = self.model.as_deref().map(load_classifier).transpose()?;
        let (dataset, truth) =
            Dataset::labelled(&self.data, &self.columns, self.group.as_deref(), model.as_ref())?;
        let mut outputs = Outputs::protecting(dataset.files.iter().chain(&self.model));
        self.report.iter().try_for_each(|path| outputs.reserve(path))?;

        let (data, title, examples) = (dataset.data(), &dataset.title, truth.indices().len());
        let mut notes = dataset.notes.clone();
        let (method, prediction, history) = if let Some(model) = model {
            anyhow::ensure!(examples > 0, "{title} holds no examples");
            (
                format!("A saved model on {examples} examples"),
                model.predict(&data).context(title.clone())?,
                vec![],
            )
        } else {
            let (classifier, groups) = (self.options.classifier(), dataset.groups.as_ref());
            let found = console.watch(|progress| {
                classifier.cross_validate(&data, &truth, groups, self.folds.into(), progress)
            });
            let found = found.context(title.clone())?;
            let split =
                self.group.as_ref().map_or(String::new(), |group| format!(", split by {group}"));
            notes.extend(found.notes);
            (
                format!(
                    "{}-fold cross-validation of {examples} examples{split}",
                    found.history.len()
                ),
                found.prediction,
                found.history,
            )
        };
        let scores = Scores::new(&truth, &prediction);
        if let Some(path) = &self.report {
            let judged = Judged {
                title,
                method: &method,
                scores: &scores,
                truth: &truth,
                prediction: &prediction,
                history: &history,
                notes: &notes,
            };
            outputs.write_bytes(path, report::page(&judged).render())?;
        }
        outputs.commit()?;
        notes.iter().for_each(|note| console.note(note));
        let folds = (!history.is_empty()).then_some(history.len());
        console.result(
            report::text(&method, &scores),
            &Outcome { examples, folds, scores: &scores, notes: &notes },
        )
    }
}
