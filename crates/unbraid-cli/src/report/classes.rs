//! A classifier's scores, as text and as a page.

use std::cmp::Reverse;

use ndarray::Array2;
use unbraid::learn::metrics::{ClassScores, Scores, precision_recall, reliability};
use unbraid::learn::{Check, Labels, Prediction};

use super::text::{aligned, row, share};
use super::{Axis, HeatMap, Lines, Page};

/// Beyond these many classes, a confusion matrix is too wide for a terminal, and curves too many to tell apart.
const MOST_COLUMNS: usize = 16;
const MOST_CURVES: usize = 8;
const HEADER: [&str; 5] = ["class", "examples", "recall", "precision", "average precision"];

fn cells(class: &ClassScores) -> Vec<String> {
    let [recall, precision, average] =
        [class.recall, class.precision, class.average_precision].map(share);
    row(&class.name, [class.examples.to_string(), recall, precision, average])
}

/// A line for each class with its count, under this heading.
pub fn counts(labels: &Labels, heading: &str) -> String {
    let classes = labels.names().iter().zip(labels.counts());
    aligned(["class", heading], classes.map(|(name, count)| row(name, [count])))
}

pub fn text(method: &str, scores: &Scores) -> String {
    let (balanced, precision) = (share(scores.balanced_accuracy), share(scores.average_precision));
    let mut text = format!(
        "{method}\nbalanced accuracy {balanced}, average precision {precision}\n\n{}",
        aligned(HEADER, scores.classes.iter().map(cells))
    );
    if scores.classes.len() <= MOST_COLUMNS {
        let names = || scores.classes.iter().map(|class| &class.name);
        let rows = names().zip(&scores.confusion).map(|(name, counts)| row(name, counts));
        text += &format!("\n{}", aligned(row("true \\ predicted", names()), rows));
    }
    text
}

/// What a report is about.
pub struct Judged<'a> {
    pub title: &'a str,
    pub method: &'a str,
    pub scores: &'a Scores,
    pub truth: &'a Labels,
    pub prediction: &'a Prediction,
    /// One learning curve for each fold; none for a saved model.
    pub history: &'a [Vec<Check>],
    pub notes: &'a [String],
}

pub fn page(judged: &Judged) -> Page {
    let Judged { scores, truth, prediction, .. } = *judged;
    let mut page = Page::new(format!("Evaluation of {}", judged.title));
    page.text(format_args!("{}.", judged.method)).facts([
        ("Balanced accuracy", share(scores.balanced_accuracy)),
        ("Average precision", share(scores.average_precision)),
        ("Plain accuracy", share(scores.accuracy)),
        ("Classes", scores.classes.len().to_string()),
    ]);
    for note in judged.notes {
        page.note(note);
    }
    let count = scores.classes.len();
    let confusion = Array2::from_shape_fn((count, count), |(is, said)| scores.confusion[is][said]);
    page.heading("Classes").table(HEADER, scores.classes.iter().map(cells));
    page.figure(
        "Where the examples of each class went",
        HeatMap::confusion(confusion.view(), truth.names()),
    );

    // The rarest classes are the ones at stake; of two, the common one only mirrors the other.
    let mut shown: Vec<usize> =
        (0..count).filter(|&class| scores.classes[class].examples > 0).collect();
    shown.sort_by_key(|&class| (scores.classes[class].examples, Reverse(class)));
    let present = shown.len();
    shown.truncate(if count == 2 { 1 } else { MOST_CURVES });
    shown.sort_unstable();
    let unit = |name: &str| Axis::linear(name).range(0.0, 1.0);
    let mut ranking = Lines::new(unit("Recall"), unit("Precision"));
    let mut honesty = Lines::new(unit("Predicted probability"), unit("Observed frequency"))
        .guide("", [(0.0, 0.0), (1.0, 1.0)]);
    for &class in &shown {
        let (members, shares) = (truth.members(class), prediction.probabilities.column(class));
        let (name, curve) = (&truth.names()[class], precision_recall(&members, shares));
        let start = curve.first().map(|&(_, precision)| (0.0, precision));
        ranking = ranking.line(name, start.into_iter().chain(curve));
        honesty = honesty.line(
            name,
            reliability(&members, shares, (scores.classes[class].examples / 15).clamp(3, 10)),
        );
    }
    page.heading("Probabilities");
    if shown.len() < present {
        page.text(match shown.len() {
            1 => "For the rarer class.".into(),
            some => format!("For the {some} rarest classes."),
        });
    }
    page.grid(
        2,
        [("Precision against recall", ranking), ("Calibration: the diagonal is exact", honesty)],
    );
    if !judged.history.is_empty() {
        let caption = "Mean error of the classes, for one network of each fold; dashed on examples that it held out";
        page.heading("Learning").figure(caption, learning_curves(judged.history));
    }
    page
}

fn learning_curves(history: &[Vec<Check>]) -> Lines {
    let mut lines = Lines::new(Axis::linear("Step"), Axis::log("Error"));
    for (fold, checks) in history.iter().enumerate().take(MOST_CURVES) {
        let mean = |check: &Check| {
            (check.step as f64, check.errors.iter().sum::<f64>() / check.errors.len() as f64)
        };
        let held_out = checks.iter().filter_map(|check| Some((check.step as f64, check.held_out?)));
        lines =
            lines.line(format!("fold {}", fold + 1), checks.iter().map(mean)).dashed("", held_out);
    }
    lines
}
