//! `unbraid demo`.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use serde_json::json;
use unbraid::Recording;
use unbraid::separate::signals::{Mixture, RATE};
use unbraid::separate::{Ica, metrics};
use unbraid_io::Outputs;

use crate::console::Console;
use crate::report;

const SAMPLES: usize = 24_000;

/// Separate built-in signals, and write a report
#[derive(clap::Args)]
pub struct Demo {
    /// Where to write the report
    #[arg(long, default_value = "unbraid-demo.html", value_name = "R.html")]
    report: PathBuf,
    /// Seeds the signals and their mixing
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
}

impl Demo {
    pub fn run(self, console: &Console) -> Result<()> {
        let mut outputs = Outputs::default();
        outputs.reserve(&self.report)?;
        let mixture = Mixture::of_the_paper(SAMPLES, self.seed);
        let started = Instant::now();
        let unmixing =
            console.watch(|progress| Ica::default().fit(mixture.channels.view(), progress))?;
        let seconds = started.elapsed().as_secs_f64();
        let (before, after) =
            (metrics::cross_talk(&mixture.mixing), mixture.cross_talk(&unmixing.matrix));
        let page = report::separation(&report::Separated {
            name: "eight built-in signals",
            method: "auto",
            sources: unmixing.sources(mixture.channels.view())?.view(),
            mixtures: &Recording::new(mixture.channels, Some(RATE)),
            columns: &Vec::from_iter(0..8),
            unmixing: Some(&unmixing),
            fitted_here: true,
            notes: &unmixing.diagnostics.notes,
        });
        outputs.write_bytes(&self.report, page.render())?;
        outputs.commit()?;
        let report = self.report.display().to_string();
        console.result(
            format_args!("Separated 8 mixed signals in {:.0} ms: cross-talk error {before:.1} before, {after:.3} after (0 is perfect)\nReport: {report}", seconds * 1e3),
            &json!({ "cross_talk": after, "cross_talk_before": before, "seconds": seconds, "report": report }),
        )
    }
}
