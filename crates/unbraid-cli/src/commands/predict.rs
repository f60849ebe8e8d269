//! `unbraid predict`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;
use unbraid::learn::Labels;
use unbraid::{Column, Table, Values};
use unbraid_io::Outputs;

use crate::console::Console;
use crate::data::Dataset;
use crate::models;
use crate::pipe::is_closed;
use crate::report::classes;

/// Write a label and class probabilities for each row or clip
#[derive(clap::Args)]
pub struct Predict {
    /// A classifier made by `train`
    model: PathBuf,
    /// Tables, clips, folders of clips, or a table of paths
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// The table to write: `file` for clips, `label`, and `p_CLASS` for each class [default: CSV on
    /// standard output]
    #[arg(short, long, value_name = "OUT.csv")]
    output: Option<PathBuf>,
}

impl Predict {
    pub fn run(self, console: &Console) -> Result<()> {
        models::refuse_among(&self.data, "the model comes first, then the data")?;
        let model = models::classifier(&self.model)?;
        let dataset = Dataset::unlabelled(&self.data, &model)?;
        let mut outputs = Outputs::protecting(dataset.files.iter().chain([&self.model]));
        self.output.iter().try_for_each(|path| outputs.reserve_table(path))?;
        let prediction = model.predict(&dataset.data()).context(dataset.title.clone())?;
        let labels = Labels::from_indices(model.classes().to_vec(), prediction.labels)?;

        let column = |name: String, values: Values| Column { name, values };
        let files = dataset.names.map(|names| Values::Text(names.into_iter().map(Some).collect()));
        let mut columns = Vec::from_iter(files.map(|files| column("file".into(), files)));
        columns.push(column("label".into(), labels.values()));
        for (class, shares) in model.classes().iter().zip(prediction.probabilities.columns()) {
            columns.push(column(format!("p_{class}"), Values::Numbers(shares.to_vec())));
        }
        let table = Table { columns };
        dataset.notes.iter().for_each(|note| console.note(note));
        let mut json = json!({ "examples": table.rows(), "classes": labels.names(), "counts": labels.counts() });
        let Some(path) = &self.output else {
            console.aside(&json);
            let text = unbraid_io::table_as_csv(&table, true)?;
            return is_closed(std::io::stdout().write_all(text.as_bytes())).map(drop);
        };
        outputs.write_table(path, &table)?;
        outputs.commit()?.iter().for_each(|note| console.note(note));
        let (counts, output) = (classes::counts(&labels, "predicted"), path.display().to_string());
        json["output"] = json!(output);
        console.result(format_args!("{counts}\nWrote {output}"), &json)
    }
}
