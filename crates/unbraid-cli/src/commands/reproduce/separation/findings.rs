//! The trials beside the paper's figures, as text, as JSON and as a page.

use ndarray::{Array2, ArrayView2, arr2, s};
use serde_json::{Value, json};
use unbraid::separate::metrics::{cross_talk, kurtosis};
use unbraid::separate::signals::{Mixture, NAMES, RATE};

use super::published;
use super::trial::{ADAPTIVE, RULES, SAMPLES, STRIDE, Trial, median};
use crate::report::text::{aligned, row};
use crate::report::{Axis, Lines, Page, Traces, number};

/// A caption, and rows of which the first is the header.
type Table = (String, Vec<Vec<String>>);

/// The paper's rule on a single mixture, which is what the paper shows.
pub struct Example {
    mixture: Mixture,
    trial: Trial,
    /// W·A, and the outputs under the final W, both in the order of the sources.
    product: Array2<f64>,
    outputs: Array2<f64>,
}

pub struct Findings {
    pub mixtures: usize,
    /// For each of [`RULES`], its trials that did not fail.
    pub trials: [Vec<Trial>; 4],
    pub example: Example,
}

impl Findings {
    /// Each rule's samples to E < 10 and to E < 2, steady error, last rate and failures.
    fn rules(&self) -> impl Iterator<Item = (&str, [f64; 5])> {
        RULES.iter().zip(&self.trials).map(|(rule, trials)| {
            let figures = [
                median(trials, |trial| trial.samples_to(10.0)),
                median(trials, |trial| trial.samples_to(2.0)),
                median(trials, Trial::steady_error),
                median(trials, |trial| trial.rates[trial.rates.len() - 1]),
                (self.mixtures - trials.len()) as f64,
            ];
            (rule.0, figures)
        })
    }

    fn tables(&self) -> [Table; 4] {
        let shown = |value: f64| if value.is_finite() { number(value) } else { "never".into() };
        let header = ["Samples to E < 10", "Samples to E < 2", "Steady E", "Last rate", "Failed"];
        let mut rules = vec![row("Rule", header)];
        rules.extend(self.rules().map(|(name, figures)| row(name, figures.map(shown))));
        let (ours, printed) = (self.example.product.view(), arr2(&published::PRODUCT));
        [
            (format!("Medians over {} random mixtures of {SAMPLES} samples", self.mixtures), rules),
            self.example.kurtosis_table(),
            product_table("W·A of the kurtosis-adaptive rule on one mixture", ours),
            product_table("W·A as published", in_source_order(&printed, &printed).view()),
        ]
    }

    pub fn text(&self) -> String {
        let table =
            |(caption, mut rows): Table| format!("{caption}\n{}", aligned(rows.remove(0), rows));
        self.tables().map(table).join("\n")
    }

    pub fn json(&self) -> Value {
        let rules = self.rules().map(|(name, [to_10, to_2, steady, rate, failed])| {
            json!({ "rule": name, "samples_to_10": to_10, "samples_to_2": to_2, "steady_error": steady, "last_rate": rate, "failed": failed as usize })
        });
        let [sources, mixtures, outputs] = self.example.kurtosis();
        let error = cross_talk(&arr2(&published::PRODUCT));
        json!({
            "mixtures": self.mixtures,
            "rules": rules.collect::<Vec<_>>(),
            "kurtosis": { "sources": sources, "mixtures": mixtures, "outputs": outputs },
            "product": self.example.product.outer_iter().map(|row| row.to_vec()).collect::<Vec<_>>(),
            "published": { "error": error, "sources": published::SOURCES, "mixtures": published::MIXTURES, "outputs": published::OUTPUTS },
        })
    }

    pub fn page(&self) -> Page {
        page(&self.tables(), &self.trials, &self.example)
    }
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
    pub fn of(mixture: Mixture) -> Option<Self> {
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
        let mut rows = vec![row("", 1..=8)];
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
