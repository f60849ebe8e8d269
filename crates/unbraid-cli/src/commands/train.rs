//! `unbraid train`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;
use unbraid_io::{Model, Outputs};

use super::events::Events;
use super::learning::report::class_counts;
use super::learning::{Columns, Dataset, Options};
use crate::console::Console;

/// Learn classes from a table or from sound clips, or events from annotated recordings
#[derive(clap::Args)]
pub struct Train {
    /// Tables; a folder with a folder of clips for each class; or a table of paths and labels;
    /// or, with --event, annotated recordings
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
        if self.events.are_wanted()? {
            return self.events.train(&self.data, &self.output, &self.options, console);
        }
        let (dataset, labels) = Dataset::labelled(&self.data, &self.columns, None, None)?;
        let mut outputs = Outputs::protecting(&dataset.files);
        outputs.reserve(&self.output)?;
        dataset.notes.iter().for_each(|note| console.note(note));
        let fit = console
            .watch(|progress| self.options.classifier().fit(&dataset.data(), &labels, progress));
        let fit = fit.context(dataset.title.clone())?;
        fit.notes.iter().for_each(|note| console.note(note));

        let (examples, counts, output) =
            (labels.indices().len(), labels.counts(), self.output.display());
        let text = format!(
            "{}\nTrained {} in {} epochs, and saved {output}",
            class_counts(labels.names(), &counts, "examples"),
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
}
