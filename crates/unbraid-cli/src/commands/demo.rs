//! `unbraid demo`.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use serde_json::json;
use unbraid::Recording;
use unbraid::detect::{Annotated, Detection, Score, signals};
use unbraid::separate::signals::{Mixture, RATE};
use unbraid::separate::{Separation, metrics};
use unbraid_io::Outputs;

use crate::console::Console;
use crate::report::events::{Judged, figures};
use crate::report::{self, Page, Subject};

const SAMPLES: usize = 24_000;
/// The made-up subjects that the detector is trained on, and the seconds of each recording.
const SUBJECTS: u64 = 3;
const SECONDS: f64 = 240.0;

/// Separate built-in signals, learn to find a rare event in others, and write a report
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
        outputs.reserve_document(&self.report)?;
        let mixture = Mixture::of_the_paper(SAMPLES, self.seed);
        let recording = &Recording::new(mixture.channels.clone(), Some(RATE));
        let started = Instant::now();
        let separated =
            &console.watch(|progress| Separation::default().run(recording, progress))?;
        let seconds = started.elapsed().as_secs_f64();
        let unmixing = separated.separator.unmixing().expect("only sound is taken for a room");
        let (before, after) =
            (metrics::cross_talk(&mixture.mixing), mixture.cross_talk(&unmixing.matrix));
        let (name, notes) = ("eight built-in signals", &unmixing.diagnostics.notes);
        let mut page =
            report::separation(&Subject { name, recording, separated, fitted_here: true, notes });
        let (score, training) = self.detect(&mut page, console)?;
        outputs.write_bytes(&self.report, page.render())?;
        outputs.commit()?;
        let report = self.report.display().to_string();
        let text = format!(
            "Separated 8 mixed signals in {:.0} ms: cross-talk error {before:.1} before, {after:.3} after (0 is perfect)\n\
             Learned a rare heartbeat from {SUBJECTS} noisy subjects in {training:.1} s: in a new one, found {} of {} with {} false alarms\n\
             Report: {report}",
            seconds * 1e3,
            score.found,
            score.found + score.missed,
            score.false_alarms
        );
        let detection = figures(&score, json!({ "training_seconds": training }));
        let json = json!({
            "cross_talk": after, "cross_talk_before": before, "seconds": seconds,
            "detection": detection, "report": report,
        });
        console.result(text, &json)
    }

    /// Trains a detector with separation, tries it on another subject, and adds that to the page.
    /// Returns its score and the seconds that training took.
    fn detect(&self, page: &mut Page, console: &Console) -> Result<(Score, f64)> {
        let subject = |n: u64| signals::heartbeats(SECONDS, self.seed.wrapping_add(n));
        let (known, new) = (Vec::from_iter((1..=SUBJECTS).map(subject)), subject(0));
        let known: Vec<_> =
            known.iter().map(|recording| Annotated { name: "known", recording }).collect();
        let events = vec![signals::RARE.into()];
        let detection =
            Detection { events, separate: true, seed: self.seed, ..Detection::default() };
        let started = Instant::now();
        let detector = console.watch(|progress| detection.fit(&known, progress))?.detector;
        let seconds = started.elapsed().as_secs_f64();
        let outcomes = [console.watch(|progress| detector.evaluate(&new, None, progress))?];

        page.heading("From separation to detection").text(format!(
            "Four leads mix a heartbeat with muscle noise, hum and drift, and about one beat in \
             fifteen is early and wide. A detector separates each recording and learns those beats \
             from {SUBJECTS} annotated subjects, as `unbraid train --event {} --separate` does.",
            signals::RARE
        ));
        let (method, recordings) =
            ("On a new subject", &[Annotated { name: "New subject", recording: &new }]);
        Judged { method, recordings, outcomes: &outcomes, notes: &[] }.add_to(page);
        Ok((outcomes[0][0].score(), seconds))
    }
}
