//! The hearts in a recording, as text and as a page.

use ndarray::{Axis as Dimension, s};
use unbraid::Recording;
use unbraid::separate::Heart;

use super::text::{aligned, row};
use super::{Axis, Lines, Page, Traces};

const HEADER: [&str; 3] = ["heart", "beats", "per minute"];
/// The seconds that are shown in detail.
const DETAIL: f64 = 8.0;

fn verdict(hearts: &[Heart]) -> &'static str {
    match hearts.len() {
        0 => "Found no steady heartbeat; for an irregular one, train a detector",
        1 => "Found one steady heartbeat, and no second one under it",
        _ => "Found two hearts; the foetal one has the narrower beats",
    }
}

fn rows(hearts: &[Heart]) -> impl Iterator<Item = Vec<String>> {
    let cells = |heart: &Heart| [heart.times.len().to_string(), format!("{:.1}", heart.per_minute)];
    hearts.iter().map(move |heart| row(heart.name, cells(heart)))
}

/// The time of each beat but the first, and the beats a minute since the one before.
pub fn rates(heart: &Heart) -> impl Iterator<Item = (f64, f64)> {
    heart.times.windows(2).map(|pair| (pair[1], 60.0 / (pair[1] - pair[0])))
}

pub fn text(hearts: &[Heart]) -> String {
    let table = if hearts.is_empty() { String::new() } else { aligned(HEADER, rows(hearts)) };
    format!("{}\n{table}", verdict(hearts)).trim_end().into()
}

/// `leads` are the recording's columns that the hearts were looked for in.
pub fn page(name: &str, recording: &Recording, leads: &[usize], hearts: &[Heart]) -> Page {
    let mut page = Page::new(format!("Heartbeats in {name}"));
    page.text(format_args!("{}.", verdict(hearts)));
    if !hearts.is_empty() {
        let chart = Lines::new(Axis::linear("Time (s)"), Axis::linear("Beats a minute"));
        let chart = hearts.iter().fold(chart, |chart, heart| chart.line(heart.name, rates(heart)));
        page.table(HEADER, rows(hearts)).heading("Rate");
        page.figure("From beat to beat; a lone spike is a missed, false or early beat", chart);
    }

    let (rate, length) = (recording.rate.unwrap_or(1.0), recording.data.nrows());
    let shown = length.min((DETAIL * rate) as usize);
    let middle = (length - shown) / 2..(length + shown) / 2;
    let start = middle.start as f64 / rate;
    let data = recording.data.slice(s![middle.clone(), ..]).select(Dimension(1), leads);
    let units = leads.iter().map(|&lead| &recording.channels[lead].unit);
    let traces = Traces::new(data.view(), recording.labels(leads), recording.rate);
    page.heading("The middle of the recording");
    for heart in hearts {
        let signal = heart.signal.slice(s![middle.clone()]).insert_axis(Dimension(1));
        let traces = Traces::new(signal, [""], recording.rate).starting_at(start);
        let caption = match hearts.len() {
            1 => "The heart, with its beats marked".into(),
            _ => format!("The {} heart, with its beats marked", heart.name),
        };
        page.figure(caption, traces.marks("", heart.times.iter().copied()));
    }
    page.figure("The leads as recorded", traces.starting_at(start).units(units));
    page
}
