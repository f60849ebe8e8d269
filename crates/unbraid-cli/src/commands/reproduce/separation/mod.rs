//! `unbraid reproduce separation`: the experiment of Sun, Zheng, Wu and Zhao (2005).

mod published;
mod trial;

use std::path::PathBuf;

use anyhow::{Context, Result};
use ndarray::{Array2, ArrayView2, arr2, s};
use serde_json::json;
use unbraid::kernel::parallel;
use unbraid::separate::metrics::{cross_talk, kurtosis};
use unbraid::separate::signals::{Mixture, NAMES, RATE};
use unbraid_io::Outputs;

use crate::commands::learning::report::aligned;
use crate::console::Console;
use crate::report::{Axis, Lines, Page, Traces, number};
use trial::{ADAPTIVE, RULES, SAMPLES, STRIDE, Trial, median};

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

/// A caption, and rows of which the first is the header.
type Table = (String, Vec<Vec<String>>);

/// The paper's rule on a single mixture, which is what the paper shows.
struct Example {
    mixture: Mixture,
    trial: Trial,
    /// W·A, and the outputs under the final W, both in the order of the sources.
    product: Array2<f64>,
    outputs: Array2<f64>,
}

impl Separation {
    pub fn run(self, console: &Console) -> Result<()> {
        let mut outputs = Outputs::default();
        outputs.reserve(&self.report)?;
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

        let figures = |trials: &[Trial]| {
            [
                median(trials, |trial| trial.samples_to(10.0)),
                median(trials, |trial| trial.samples_to(2.0)),
                median(trials, Trial::steady_error),
                median(trials, |trial| trial.rates[trial.rates.len() - 1]),
                (self.mixtures as usize - trials.len()) as f64,
            ]
        };
        let shown = |value: f64| if value.is_finite() { number(value) } else { "never".into() };
        let mut rules = vec![Vec::from(
            ["Rule", "Samples to E < 10", "Samples to E < 2", "Steady E", "Last rate", "Failed"]
                .map(String::from),
        )];
        rules.extend(
            RULES
                .iter()
                .zip(&trials)
                .map(|((name, ..), trials)| row(name, figures(trials).map(shown))),
        );
        let printed = arr2(&published::PRODUCT);
        let tables = [
            (format!("Medians over {} random mixtures of {SAMPLES} samples", self.mixtures), rules),
            example.kurtosis_table(),
            product_table(
                "W·A of the kurtosis-adaptive rule on one mixture",
                example.product.view(),
            ),
            product_table("W·A as published", in_source_order(&printed, &printed).view()),
        ];
        outputs.write_bytes(&self.report, page(&tables, &trials, &example).render())?;
        outputs.commit()?;

        let text: Vec<String> = tables
            .iter()
            .map(|(caption, rows)| format!("{caption}\n{}", aligned(rows).trim_end()))
            .collect();
        let rules = RULES.iter().zip(&trials).map(|((name, ..), trials)| {
            let [to_10, to_2, steady, rate, failed] = figures(trials);
            json!({ "rule": name, "samples_to_10": to_10, "samples_to_2": to_2, "steady_error": steady, "last_rate": rate, "failed": failed as usize })
        });
        let [sources, mixtures, separated] = example.kurtosis();
        let json = json!({
            "mixtures": self.mixtures,
            "rules": rules.collect::<Vec<_>>(),
            "kurtosis": { "sources": sources, "mixtures": mixtures, "outputs": separated },
            "product": example.product.outer_iter().map(|row| row.to_vec()).collect::<Vec<_>>(),
            "published": { "error": cross_talk(&printed), "sources": published::SOURCES, "mixtures": published::MIXTURES, "outputs": published::OUTPUTS },
            "report": self.report.display().to_string(),
        });
        console.result(
            format_args!("{}\n\nReport: {}", text.join("\n\n"), self.report.display()),
            &json,
        )
    }
}

fn row(name: impl ToString, cells: impl IntoIterator<Item = String>) -> Vec<String> {
    [name.to_string()].into_iter().chain(cells).collect()
}

/// The rows of `matrix`, ordered by the source that dominates the same row of W·A.
fn in_source_order(matrix: &Array2<f64>, product: &Array2<f64>) -> Array2<f64> {
    let mut order = Vec::from_iter(0..8);
    order.sort_by_key(|&output| {
        (0..8).max_by(|&a, &b| product[(output, a)].abs().total_cmp(&product[(output, b)].abs()))
    });
    matrix.select(ndarray::Axis(0), &order)
}

fn product_table(caption: &str, product: ArrayView2<f64>) -> Table {
    let mut rows = vec![row("", (1..=8).map(|source| format!("s{source}")))];
    rows.extend(product.outer_iter().zip(1..).map(|(line, output)| {
        row(format!("y{output}"), line.iter().map(|value| format!("{value:.4}")))
    }));
    (
        format!(
            "{caption}, with the outputs in the order of their sources: E = {:.3}",
            cross_talk(&product)
        ),
        rows,
    )
}

impl Example {
    fn of(mixture: Mixture) -> Option<Self> {
        let trial = Trial::run(RULES[ADAPTIVE].1, None, &mixture)?;
        let matrix = in_source_order(&trial.matrix, &trial.matrix.dot(&mixture.mixing));
        Some(Self {
            product: matrix.dot(&mixture.mixing),
            outputs: mixture.channels.dot(&matrix.t()),
            mixture,
            trial,
        })
    }

    /// Of the sources, the mixtures and the outputs.
    fn kurtosis(&self) -> [Vec<f64>; 3] {
        [&self.mixture.sources, &self.mixture.channels, &self.outputs]
            .map(|signals| signals.columns().into_iter().map(|signal| kurtosis(&signal)).collect())
    }

    fn kurtosis_table(&self) -> Table {
        let mut rows = vec![row("", (1..=8).map(|index| index.to_string()))];
        let printed = [
            ("Sources", published::SOURCES),
            ("Mixtures", published::MIXTURES),
            ("Outputs", published::OUTPUTS),
        ];
        for (found, (name, printed)) in self.kurtosis().iter().zip(printed) {
            rows.push(row(name, found.iter().map(|value| format!("{value:.4}"))));
            rows.push(row(
                format!("{name}, published"),
                printed.map(|value| format!("{value:.4}")),
            ));
        }
        (
            "Table 1: kurtosis. That of the mixtures depends on A, which the paper does not give"
                .into(),
            rows,
        )
    }
}

/// Points for a value at each look.
fn curve(values: impl Iterator<Item = f64>) -> impl Iterator<Item = (f64, f64)> {
    values.zip(1..).map(|(value, look)| ((look * STRIDE) as f64, value))
}

fn page(tables: &[Table], trials: &[Vec<Trial>; 4], example: &Example) -> Page {
    let mut page = Page::new("Blind source separation with a kurtosis-adaptive learning rate");
    page.text("The experiment of Sun, Zheng, Wu and Zhao (2005): eight light-tailed sources at 12 kHz, mixed by a random matrix A. E is the cross-talk error of W·A, zero when the outputs are separated.");
    let samples = || Axis::linear("Samples");
    let medians = |trials: &[Trial], series: fn(&Trial) -> &[f64]| {
        curve((0..SAMPLES / STRIDE).map(|look| median(trials, |trial| series(trial)[look])))
            .collect::<Vec<_>>()
    };
    let errors = RULES.iter().zip(trials).fold(
        Lines::new(samples(), Axis::log("Cross-talk error E")),
        |lines, ((name, ..), trials)| lines.line(name, medians(trials, |trial| &trial.errors)),
    );
    let printed = cross_talk(&arr2(&published::PRODUCT));
    page.figure(
        "Figure 1: median error of each rule",
        errors.guide("published W·A", [(0.0, printed), (SAMPLES as f64, printed)]),
    );
    for (caption, rows) in tables {
        page.text(format_args!("{caption}.")).table(&rows[0], &rows[1..]);
    }
    let first = SAMPLES - 500;
    let traces = |signals: &Array2<f64>, labels: Vec<String>| {
        Traces::new(signals.slice(s![first.., ..]), labels, Some(RATE))
            .starting_at(first as f64 / RATE)
    };
    page.grid(
        2,
        [
            (
                "Figure 2: the mixtures",
                traces(
                    &example.mixture.channels,
                    (1..=8).map(|channel| format!("x{channel}")).collect(),
                ),
            ),
            ("Figure 3: the outputs", traces(&example.outputs, NAMES.map(String::from).to_vec())),
        ],
    );
    let running = (0..8).fold(
        Lines::new(samples(), Axis::linear("Running kurtosis (eq. 17)")),
        |lines, output| {
            lines.line("", curve(example.trial.kurtosis.iter().map(|kurtosis| kurtosis[output])))
        },
    );
    let rates = Lines::new(samples(), Axis::log("Learning rate"))
        .line("this mixture", curve(example.trial.rates.iter().copied()))
        .line("median", medians(&trials[ADAPTIVE], |trial| &trial.rates));
    page.grid(
        2,
        [
            ("Figure 4: each output's running kurtosis", running),
            ("Figure 5: the kurtosis-adaptive learning rate", rates),
        ],
    );
    page
}
