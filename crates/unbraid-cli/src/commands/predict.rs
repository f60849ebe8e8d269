//! `unbraid predict`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;
use unbraid::learn::Labels;
use unbraid::{Column, Table, Values};
use unbraid_io::Outputs;

use super::learning::report::class_counts;
use super::learning::{Dataset, load_classifier};
use crate::console::Console;

/// Write a label and class probabilities for each row or clip
#[derive(clap::Args)]
pub struct Predict {
    /// A model from `unbraid train`
    model: PathBuf,
    /// Tables, clips, folders of clips, or a table of paths
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// The table to write: `label`, then `p_CLASS` for each class; for clips, `file` comes first
    #[arg(short, long, value_name = "OUT.csv")]
    output: PathBuf,
}

impl Predict {
    pub fn run(self, console: &Console) -> Result<()> {
        let model = load_classifier(&self.model)?;
        let dataset = Dataset::unlabelled(&self.data, &model)?;
        let mut outputs = Outputs::protecting(dataset.files.iter().chain([&self.model]));
        outputs.reserve_table(&self.output)?;
        let prediction = model.predict(&dataset.data()).context(dataset.title.clone())?;
        let labels = Labels::from_indices(model.classes().to_vec(), prediction.labels)?;

        let column = |name: String, values: Values| Column { name, values };
        let files = dataset.names.map(|names| Values::Text(names.into_iter().map(Some).collect()));
        let mut columns = Vec::from_iter(files.map(|files| column("file".into(), files)));
        columns.push(column("label".into(), labels.values()));
        let shares = model.classes().iter().zip(prediction.probabilities.columns());
        columns.extend(
            shares.map(|(class, shares)| {
                column(format!("p_{class}"), Values::Numbers(shares.to_vec()))
            }),
        );
        outputs.write_table(&self.output, &Table { columns })?;
        dataset.notes.into_iter().chain(outputs.commit()?).for_each(|note| console.note(note));

        let (examples, counts, output) =
            (labels.indices().len(), labels.counts(), self.output.display());
        let json = json!({ "output": output.to_string(), "examples": examples, "classes": labels.names(), "counts": counts });
        console.result(
            format!("{}\nWrote {output}", class_counts(labels.names(), &counts, "predicted")),
            &json,
        )
    }
}
