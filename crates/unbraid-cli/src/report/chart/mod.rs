//! Charts as inline SVG. Their size depends on their pixels, not on how much data they show.

mod axis;
mod colour;
mod heat_map;
mod lines;
mod path;
mod scalp;
mod traces;

pub use axis::{Axis, number};
pub use heat_map::HeatMap;
pub use lines::Lines;
pub(super) use scalp::{Scalp, ScalpMap};
pub use traces::Traces;

use super::html::{Html, html};

/// Any chart, ready to be drawn at the width that its place on the page allows.
pub struct Chart(Box<dyn FnOnce(f64) -> Html>);

pub(super) trait Draw: 'static {
    fn draw(&self, width: f64) -> Html;
}

impl<D: Draw> From<D> for Chart {
    fn from(chart: D) -> Self {
        Self(Box::new(move |width| chart.draw(width)))
    }
}

impl Chart {
    pub(super) fn draw(self, width: f64) -> Html {
        self.0(width)
    }
}

/// A generous mean width of a character, in pixels.
const LETTER: f64 = 7.6;
/// The most characters that a label beside a chart shows.
const LONGEST_LABEL: usize = 22;

fn svg(width: f64, height: f64, content: Html) -> Html {
    html!(
        "<svg viewBox='0 0 {0:.0} {1:.0}' width={0:.0} role=img>{2}</svg>",
        width,
        height,
        content
    )
}

/// Text that is vertically centred on `y`; `anchor` is `start`, `middle` or `end`.
fn text(x: f64, y: f64, anchor: &str, text: &str) -> Html {
    html!("<text x={:.0} y={:.0} class={}>{}</text>", x, y + 4.0, anchor, text)
}

/// Like [`text`], reading upwards.
fn upright(x: f64, y: f64, anchor: &str, content: &str) -> Html {
    let content = text(0.0, 0.0, anchor, content);
    html!("<g transform='translate({:.0} {:.0})rotate(-90)'>{}</g>", x, y, content)
}

/// Labels cut to a length that leaves room for the chart.
fn shortened(labels: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    let shorten = |label: String| match label.chars().count() {
        0..=LONGEST_LABEL => label,
        // Names in a series tend to differ at their ends.
        length => {
            let kept = LONGEST_LABEL / 2;
            let (head, tail) = (label.chars().take(kept - 1), label.chars().skip(length - kept));
            head.chain(['…']).chain(tail).collect()
        }
    };
    labels.into_iter().map(|label| shorten(label.to_string())).collect()
}

/// The room that the longest of some labels needs.
fn room<'a>(labels: impl IntoIterator<Item = &'a String>) -> f64 {
    labels.into_iter().map(|label| label.chars().count()).max().unwrap_or(0) as f64 * LETTER
}

/// The key to a chart: each name beside a 22 × 10 sample of how it is drawn.
fn legend<'a>(entries: impl IntoIterator<Item = (&'a String, Html)>) -> Html {
    let named = entries.into_iter().filter(|(name, _)| !name.is_empty());
    let entry = |(name, sample)| html!("<span>{}{}</span>", svg(22.0, 10.0, sample), name);
    html!("<div class=legend>{}</div>", named.map(entry).collect::<Html>())
}

/// The least and greatest of the finite values, if there are any.
fn extent(values: impl IntoIterator<Item = f64>) -> Option<(f64, f64)> {
    let finite = values.into_iter().filter(|value| value.is_finite());
    finite.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}
