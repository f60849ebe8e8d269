//! The comparisons beside the paper's figures, as text and as a page.

use serde::Serialize;
use unbraid::learn::Check;

use super::trial::{Outcome, STARTS};
use crate::report::text::aligned;
use crate::report::{Axis, Lines, Page, number};

const METHODS: [&str; 3] = ["standard", "1: bisector", "2: repeat"];
const HEADER: [&str; 9] = [
    "method",
    "rate",
    "epochs",
    "ms",
    "fewer epochs",
    "faster",
    "paper: faster",
    "test accuracy",
    "paper: accuracy",
];
/// The smallest speed-up in the paper's tables is 4.9.
const CLAIMED: f64 = 4.9;

/// The paper's figures for standard backpropagation and its two methods.
#[derive(Clone, Copy, Serialize)]
pub struct Published {
    pub seconds: [f64; 3],
    pub accuracy: [f64; 3],
}

/// One task. A method that never reached the target has no outcome.
#[derive(Serialize)]
pub struct Comparison {
    pub network: String,
    pub task: String,
    pub standard: Option<Outcome>,
    pub bisector: Option<Outcome>,
    pub repeat: Option<Outcome>,
    pub published: Option<Published>,
}

impl Comparison {
    fn outcomes(&self) -> [Option<&Outcome>; 3] {
        [&self.standard, &self.bisector, &self.repeat].map(Option::as_ref)
    }

    fn title(&self) -> String {
        format!("{}, {}", self.network.to_uppercase(), self.task)
    }

    /// How many times more of something standard backpropagation needed than a method.
    fn gain(&self, method: usize, cost: fn(&Outcome) -> f64) -> Option<f64> {
        Some(cost(self.standard.as_ref()?) / cost(self.outcomes()[method]?))
    }

    fn rows(&self) -> Vec<Vec<String>> {
        let times = |gain: f64| format!("{gain:.1}×");
        let percent = |share: f64| format!("{:.1}%", 100.0 * share);
        let row = |(method, outcome): (usize, Option<&Outcome>)| {
            let cells = [
                Some(METHODS[method].to_owned()),
                outcome.map(|outcome| number(outcome.learning_rate)),
                Some(outcome.map_or("never".into(), |outcome| outcome.epochs.to_string())),
                outcome.map(|outcome| number(1e3 * outcome.seconds)),
                self.gain(method, epochs).map(times),
                self.gain(method, |outcome| outcome.seconds).map(times),
                self.published.map(|paper| times(paper.seconds[0] / paper.seconds[method])),
                outcome.map(|outcome| percent(outcome.accuracy)),
                self.published.map(|paper| percent(paper.accuracy[method])),
            ];
            cells.map(|cell| cell.unwrap_or_else(|| "-".into())).to_vec()
        };
        self.outcomes().into_iter().enumerate().map(row).collect()
    }
}

fn epochs(outcome: &Outcome) -> f64 {
    outcome.epochs.max(1) as f64
}

fn degrees(check: &Check) -> Option<f64> {
    check.cosine.map(|cosine| cosine.clamp(-1.0, 1.0).acos().to_degrees())
}

fn introduction(source: &str) -> String {
    format!(
        "Data: {source}; the paper's own recordings are not public. Each method runs at its own best learning rate \
         until both classes have a mean squared error of 0.01. Epochs and times are medians of {STARTS} starts."
    )
}

/// Each of the paper's claims, and the tasks where it fails.
pub fn verdicts(comparisons: &[Comparison]) -> Vec<String> {
    let verdict = |claim: &str, holds: &dyn Fn(&Comparison) -> Option<bool>| {
        let judged: Vec<_> =
            comparisons.iter().filter_map(|task| Some((task.title(), holds(task)?))).collect();
        let failures: Vec<&str> =
            judged.iter().filter(|task| !task.1).map(|task| task.0.as_str()).collect();
        match (failures.len(), judged.len()) {
            (_, 0) => format!("{claim}: not judged, since training did not reach the target."),
            (0, _) => format!("{claim}: holds on every task."),
            (failed, all) if failed == all => format!("{claim}: does not hold on any task."),
            _ => format!("{claim}: does not hold for {}.", failures.join("; ")),
        }
    };
    let alike = |task: &Comparison| {
        let [standard, bisector, repeat] = task.outcomes().map(|outcome| Some(outcome?.accuracy));
        Some((standard? - bisector?).abs().max((standard? - repeat?).abs()) <= 0.03)
    };
    let angles = |task: &Comparison| {
        Some(task.standard.as_ref()?.history.iter().filter_map(degrees).collect::<Vec<_>>())
    };
    let faster = |task: &Comparison, method: usize, cost: fn(&Outcome) -> f64| {
        task.standard.as_ref().map(|_| task.gain(method, cost).is_some_and(|gain| gain >= CLAIMED))
    };
    vec![
        verdict("Method 1 needs about a fifth of the epochs, or fewer", &|task| {
            faster(task, 1, epochs)
        }),
        verdict("Method 2 needs about a fifth of the time, or less", &|task| {
            faster(task, 2, |outcome| outcome.seconds)
        }),
        verdict("Test accuracy is the same, within 3 points", &alike),
        verdict("The class gradients start more than 90° apart", &|task| {
            Some(*angles(task)?.first()? > 90.0)
        }),
        verdict("They stay more than 90° apart (theorem 2)", &|task| {
            Some(angles(task)?.iter().all(|&angle| angle > 90.0))
        }),
    ]
}

pub fn text(source: &str, comparisons: &[Comparison]) -> String {
    let table = |comparison: &Comparison| {
        format!("{}\n{}\n", comparison.title(), aligned(HEADER, comparison.rows()))
    };
    let tables: String = comparisons.iter().map(table).collect();
    format!(
        "{}\n\n{tables}{}",
        introduction(source).replace(". ", ".\n"),
        verdicts(comparisons).join("\n")
    )
}

pub fn page(source: &str, comparisons: &[Comparison]) -> Page {
    let mut page = Page::new("Backpropagation on classes of unequal size");
    page.text(introduction(source)).heading("The paper's claims");
    for verdict in verdicts(comparisons) {
        page.text(verdict);
    }
    for comparison in comparisons {
        let chart = |axis: Axis, value: fn(&Check) -> f64| {
            let methods = METHODS.into_iter().zip(comparison.outcomes());
            methods.fold(Lines::new(Axis::log("Epoch"), axis), |lines, (name, outcome)| {
                lines.line(name, smoothed(outcome.map_or(&[], |outcome| &outcome.history), value))
            })
        };
        let error = || Axis::log("Mean squared error").range(1e-3, 1.0);
        let angle = Axis::linear("Degrees");
        page.heading(comparison.title()).table(HEADER, comparison.rows()).grid(
            3,
            [
                ("Error of the rare class", chart(error(), |check| check.errors[1])),
                ("Error of the others", chart(error(), |check| check.errors[0])),
                (
                    "Angle between their gradients",
                    chart(angle, |check| degrees(check).unwrap_or(f64::NAN)),
                ),
            ],
        );
    }
    page.text("At their best rates the methods swing from epoch to epoch, so after the eighth each point is a mean over several, but for the last.");
    page
}

/// Means over runs of epochs that lengthen as a log axis shrinks them.
fn smoothed(mut history: &[Check], value: fn(&Check) -> f64) -> Vec<(f64, f64)> {
    let mut points = Vec::new();
    while let Some(first) = history.first() {
        let length = (first.step / 8 * 2).min(history.len() - 1).max(1);
        let (run, rest) = history.split_at(length);
        let mean = run.iter().map(value).sum::<f64>() / length as f64;
        points.push((first.step as f64 + (length + 1) as f64 / 2.0, mean));
        history = rest;
    }
    points
}
