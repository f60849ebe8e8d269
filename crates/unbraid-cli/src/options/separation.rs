//! The options of `separate` and `clean`, and what both do with them.

use std::path::{Path, PathBuf};

use anyhow::Result;

use serde_json::{Value, json};
use unbraid::Recording;
use unbraid::dsp::Band;
use unbraid::separate::{Ica, Method, Separated, Separation, Separator};
use unbraid_io::{Outputs, Reader};

use super::one_of;
use crate::models;
use crate::report::text::written;
use crate::report::{self, Page, Subject};

#[derive(clap::Args)]
pub struct Options {
    /// The recording; or several mono files, as one recording
    #[arg(required = true)]
    pub input: Vec<PathBuf>,
    /// How to separate; auto suits everything, and iva is for microphones in a room
    #[arg(long, default_value = "auto", value_parser = one_of::<Method>(Method::NAMES), ignore_case = true)]
    pub method: Method,
    /// How many sources to find [default: the rank of the data, or the talkers heard]
    #[arg(long, value_name = "N", conflicts_with = "model")]
    pub components: Option<usize>,
    /// The channels to separate [default: every sensor or microphone]
    #[arg(long, value_delimiter = ',', value_name = "A,B", conflicts_with = "model")]
    pub channels: Option<Vec<String>>,
    /// Filter to this band in Hz first, such as 1:40, 1: or :40; the sources stay filtered
    #[arg(long, value_name = "LO:HI")]
    pub band: Option<Band>,
    /// The sampling rate, in place of the file's
    #[arg(long, value_name = "HZ")]
    pub rate: Option<f64>,
    /// Apply this saved model instead of fitting
    #[arg(long, value_name = "M")]
    pub model: Option<PathBuf>,
    /// Save the fit, to apply it again with --model
    #[arg(long, value_name = "M")]
    pub save_model: Option<PathBuf>,
    /// Write a page that shows the components
    #[arg(long, value_name = "R.html")]
    pub report: Option<PathBuf>,
    /// Stop a fit after this many iterations [default: 1000]
    #[arg(long, value_name = "N", conflicts_with = "model")]
    pub max_iterations: Option<usize>,
    /// Seeds the starting point
    #[arg(long, default_value_t = 0, value_name = "N")]
    pub seed: u64,
}

impl Options {
    /// Opens the input, and checks the outputs before any work is done.
    pub fn open(&self) -> Result<(Reader, Outputs)> {
        models::refuse_among(&self.input, "to apply it, give it as --model")?;
        let reader = Reader::open(&self.input, self.rate)?;
        let mut outputs = Outputs::protecting(reader.files().iter().chain(&self.model));
        for path in self.save_model.iter().chain(&self.report) {
            outputs.reserve_document(path)?;
        }
        Ok((reader, outputs))
    }

    /// The input, as messages name it.
    pub fn name(&self) -> String {
        self.input.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ")
    }

    pub fn separation(&self) -> Separation {
        let ica = Ica {
            method: self.method,
            components: self.components,
            seed: self.seed,
            max_iterations: self.max_iterations,
            ..Ica::default()
        };
        Separation { ica, channels: self.channels.clone(), band: self.band }
    }

    /// The saved model, if one was named, as a fixed separator.
    pub fn saved(&self) -> Result<Option<Separator>> {
        let Some(path) = &self.model else { return Ok(None) };
        let separator = models::separator(path)?;
        Ok(Some(Separator { band: self.band.or(separator.band), ..separator }))
    }

    /// What the user should know of the separator.
    pub fn notes(&self, separator: &Separator, recording: &Recording) -> Vec<String> {
        let mut notes = Vec::new();
        if self.model.is_some() {
            let (asked, fitted) = (self.method, separator.method());
            let other = asked != Method::Auto && asked != fitted;
            notes.extend(other.then(|| {
                format!(
                    "The model was fitted with {fitted} and is applied as it is, not with {asked}."
                )
            }));
            return notes;
        }
        let sensors = recording.sensors();
        let others = recording.channels.iter().enumerate().filter(|(column, channel)| {
            !sensors.contains(column) && channel.role != unbraid::Role::Time
        });
        let others: Vec<&str> = others.map(|(_, channel)| channel.label.as_str()).collect();
        if self.channels.is_none() && !others.is_empty() {
            notes.push(format!(
                "Not separated, being triggers, counters or signals at another rate: {}.",
                others.join(", ")
            ));
        }
        match separator.unmixing() {
            None if self.method == Method::Auto => {
                notes.push("Sound reaches the microphones with delays, so auto chose iva.".into())
            }
            None => {}
            Some(unmixing) => {
                if self.method == Method::Auto && recording.is_audio() {
                    notes.push("The sound was separated as a mixture without delays, by instantaneous ICA.".into());
                }
                notes.extend_from_slice(&unmixing.diagnostics.notes);
            }
        }
        notes
    }

    /// Stages the report, if one was asked for.
    pub fn write_report(
        &self,
        outputs: &mut Outputs,
        (recording, separated): (&Recording, &Separated),
        notes: &[String],
        page: impl FnOnce(&Subject) -> Page,
    ) -> Result<()> {
        let Some(path) = &self.report else { return Ok(()) };
        let (name, fitted_here) = (&report::title(&self.input), self.model.is_none());
        let page = page(&Subject { name, recording, separated, fitted_here, notes });
        Ok(outputs.write_bytes(path, page.render())?)
    }

    /// The lines that name the files written, and the same with the fit as JSON.
    pub fn summary(
        &self,
        output: Option<&Path>,
        separator: &Separator,
        samples: usize,
        notes: &[String],
    ) -> (String, Value) {
        let mut json = json!({ "method": separator.method(), "channels": separator.labels, "samples": samples, "notes": notes });
        let files = [
            ("Output", output),
            ("Model", self.save_model.as_deref()),
            ("Report", self.report.as_deref()),
        ];
        let text = written(&files, &mut json);
        if let Some(fit) = separator.unmixing().map(|unmixing| &unmixing.diagnostics) {
            json["rank"] = json!(fit.rank);
            json["iterations"] = json!(fit.iterations);
            json["converged"] = json!(fit.converged);
            json["variance_share"] = json!(fit.variance_share.to_vec());
            json["left_out"] = json!(fit.left_out);
            json["high_pass"] =
                json!(fit.high_pass.map(|cutoff| cutoff * separator.rate.unwrap_or(1.0)));
        }
        (text, json)
    }
}
