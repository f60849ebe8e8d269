//! `unbraid train`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;
use unbraid_io::{Model, Outputs};

use crate::console::Console;
use crate::data::{Columns, Dataset, Recordings};
use crate::options::events::Events;
use crate::options::learning::Options;
use crate::report::{classes, events};

/// Learn classes from a table or from sound clips, or events from annotated recordings
#[derive(clap::Args)]
pub struct Train {
    /// Tables; folders of clips, or a table of their paths and labels; or, with --event, annotated
    /// recordings or their folder
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// The model to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    events: Events,
}

impl Train {
    pub fn run(self, console: &Console) -> Result<()> {
        if self.events.are_wanted()? { self.detector(console) } else { self.classifier(console) }
    }

    fn classifier(&self, console: &Console) -> Result<()> {
        let (dataset, labels) = Dataset::labelled(&self.data, &self.columns, None, None)?;
        let mut outputs = Outputs::protecting(&dataset.files);
        outputs.reserve_document(&self.output)?;
        dataset.notes.iter().for_each(|note| console.note(note));
        let fit = console
            .watch(|progress| self.options.classifier().fit(&dataset.data(), &labels, progress));
        let fit = fit.context(dataset.title.clone())?;
        fit.notes.iter().for_each(|note| console.note(note));

        let (examples, counts, output) =
            (labels.indices().len(), labels.counts(), self.output.display());
        let text = format!(
            "{}\nTrained {} in {} epochs, and saved {output}",
            classes::counts(&labels, "examples"),
            fit.model,
            fit.epochs
        );
        let json = json!({
            "model": output.to_string(), "examples": examples, "classes": labels.names(), "counts": counts,
            "epochs": fit.epochs, "converged": fit.converged, "notes": ([dataset.notes, fit.notes].concat()),
        });
        outputs.save(&self.output, &Model::Classifier(fit.model))?;
        outputs.commit()?;
        console.result(text, &json)
    }

    fn detector(&self, console: &Console) -> Result<()> {
        let detection = self.events.detection(&self.options)?;
        let read = Recordings::read(&self.data, self.events.rate)?;
        let mut outputs = Outputs::protecting(&read.files);
        outputs.reserve_document(&self.output)?;
        let recordings = read.annotated();
        let fit = console.watch(|progress| detection.fit(&recordings, progress))?;
        let (detector, notes) = (fit.detector, [&read.notes[..], &fit.notes].concat());
        notes.iter().for_each(|note| console.note(note));

        let (scores, output) =
            (|| detector.events().into_iter().zip(&fit.scores), self.output.display());
        let text = format!(
            "On held-out stretches of the training recordings; `evaluate` tests on others:\n{}\n\
             Trained a detector that sees {:.2} s of {} ({}) at {} Hz, and saved {output}",
            events::scores(scores()),
            detector.window(),
            detector.input(),
            detector.channels().join(", "),
            detector.rate(),
        );
        let figures = |(event, score)| events::figures(score, json!({ "event": event }));
        let json = json!({
            "model": output.to_string(), "recordings": recordings.len(),
            "channels": detector.channels(), "rate": detector.rate(), "window": detector.window(),
            "events": scores().map(figures).collect::<Vec<_>>(), "notes": notes,
        });
        outputs.save(&self.output, &Model::Detector(detector))?;
        outputs.commit()?;
        console.result(text, &json)
    }
}
