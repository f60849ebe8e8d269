//! `unbraid reproduce separation`: the experiment of Sun, Zheng, Wu and Zhao (2005).

mod findings;
mod published;
mod trial;

use std::path::PathBuf;

use anyhow::{Context, Result};
use unbraid::kernel::parallel;
use unbraid::separate::signals::Mixture;
use unbraid_io::Outputs;

use crate::console::Console;
use crate::report::text::written;
use findings::{Example, Findings};
use trial::{ADAPTIVE, RULES, SAMPLES, Trial};

/// The kurtosis-adaptive learning rate against fixed rates, and against unbraid's own rule
#[derive(clap::Args)]
pub struct Separation {
    /// How many random mixtures to take the medians over
    #[arg(long, default_value_t = 60, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1000))]
    mixtures: u64,
    /// Where to write the page with the five figures
    #[arg(long, default_value = "unbraid-separation.html", value_name = "R.html")]
    report: PathBuf,
    /// Seeds the mixtures
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
}

impl Separation {
    pub fn run(self, console: &Console) -> Result<()> {
        let mut outputs = Outputs::default();
        outputs.reserve_document(&self.report)?;
        let mixture =
            |index: u64| Mixture::of_the_paper(SAMPLES, self.seed.rotate_left(32) ^ index);
        let runs = parallel::map(0..self.mixtures, |index| {
            let mixture = mixture(index);
            RULES.map(|(_, rule, rate)| Trial::run(rule, rate, &mixture))
        });
        let example = runs
            .iter()
            .position(|run| run[ADAPTIVE].is_some())
            .and_then(|index| Example::of(mixture(index as u64)));
        let example =
            example.context("the paper's rule failed on every mixture; ask for more --mixtures")?;
        let mut trials: [Vec<Trial>; 4] = Default::default();
        runs.into_iter().for_each(|run| {
            trials.iter_mut().zip(run).for_each(|(trials, trial)| trials.extend(trial))
        });

        let findings = Findings { mixtures: self.mixtures as usize, trials, example };
        outputs.write_bytes(&self.report, findings.page().render())?;
        outputs.commit()?;
        let mut json = findings.json();
        let files = written(&[("Report", Some(&self.report))], &mut json);
        console.result(format_args!("{}\n{files}", findings.text()), &json)
    }
}
