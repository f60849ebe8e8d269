//! A detector's outcomes as text, as JSON, and as a page that shows its errors on the signal.

use std::ops::Range;

use ndarray::{Axis, s};
use serde_json::{Value, json};
use unbraid::detect::{Annotated, Event, Outcome, Score};

use super::text::{aligned, share};
use super::{Page, Traces};

/// The most misses, and the most false alarms, that a page draws.
const MOST_DRAWN: usize = 8;
const MOST_CHANNELS: usize = 6;

/// Recordings, with each kind's outcome in each.
pub struct Judged<'a> {
    /// How the detector was made and tested, in a few words.
    pub method: &'a str,
    pub recordings: &'a [Annotated<'a>],
    pub outcomes: &'a [Vec<Outcome>],
    pub notes: &'a [String],
}

/// A recording and one of its outcomes.
type Case<'a> = (&'a Annotated<'a>, &'a Outcome);

const MEASURES: [&str; 7] =
    ["found", "missed", "false alarms", "sensitivity", "precision", "F1", "false alarms/h"];

fn header<'a>(names: &'a [&str]) -> impl Iterator<Item = &'a str> {
    names.iter().copied().chain(MEASURES)
}

fn row(names: &[&str], score: &Score) -> Vec<String> {
    let counts = [score.found, score.missed, score.false_alarms].map(|count| count.to_string());
    let shares = [score.sensitivity(), score.precision(), score.f1()].map(share);
    let hourly = format!("{:.1}", score.false_alarms_per_hour());
    names.iter().map(|&name| name.to_owned()).chain(counts).chain(shares).chain([hourly]).collect()
}

/// A line for each kind of event with its score.
pub fn scores<'a>(kinds: impl Iterator<Item = (&'a str, &'a Score)>) -> String {
    aligned(header(&["event"]), kinds.map(|(event, score)| row(&[event], score)))
}

/// `object` with a score's counts and measures added.
pub fn figures(score: &Score, mut object: Value) -> Value {
    let figures = json!({
        "found": score.found, "missed": score.missed, "false_alarms": score.false_alarms,
        "seconds": score.seconds, "sensitivity": score.sensitivity(), "precision": score.precision(),
        "f1": score.f1(), "false_alarms_per_hour": score.false_alarms_per_hour(),
    });
    figures
        .as_object()
        .into_iter()
        .flatten()
        .for_each(|(name, value)| object[name] = value.clone());
    object
}

impl Judged<'_> {
    fn cases(&self) -> impl Iterator<Item = Case<'_>> {
        let pairs = self.recordings.iter().zip(self.outcomes);
        pairs.flat_map(|(recording, outcomes)| {
            outcomes.iter().map(move |outcome| (recording, outcome))
        })
    }

    /// Each kind's score over all recordings.
    fn kinds(&self) -> impl Iterator<Item = (&str, Score)> {
        let total = |kind: usize| self.outcomes.iter().map(|outcomes| outcomes[kind].score()).sum();
        self.outcomes[0].iter().enumerate().map(move |(kind, first)| (&*first.event, total(kind)))
    }

    /// The score of all kinds together.
    fn total(&self) -> Score {
        let seconds = self.outcomes.iter().map(|outcomes| outcomes[0].seconds).sum();
        Score { seconds, ..self.kinds().map(|(_, score)| score).sum() }
    }

    fn tolerance(&self) -> f64 {
        self.cases().map(|(_, outcome)| outcome.tolerance).fold(0.0, f64::max)
    }

    fn title(&self) -> String {
        format!(
            "{}; a detection counts within {:.3} s of an annotation",
            self.method,
            self.tolerance()
        )
    }

    fn rows(&self) -> Vec<Vec<String>> {
        let each =
            self.cases().map(|(each, outcome)| row(&[each.name, &outcome.event], &outcome.score()));
        let totals = self.kinds().map(|(event, score)| row(&["all", event], &score));
        each.chain(totals.filter(|_| self.recordings.len() > 1)).collect()
    }

    pub fn text(&self) -> String {
        format!("{}\n\n{}", self.title(), aligned(header(&["recording", "event"]), self.rows()))
    }

    pub fn json(&self) -> Value {
        let case = |(each, outcome): Case| {
            let missed: Vec<f64> = outcome.missed.iter().map(|mark| mark.onset).collect();
            let false_alarms: Vec<f64> =
                outcome.false_alarms.iter().map(|event| event.time).collect();
            let mut case = figures(
                &outcome.score(),
                json!({ "recording": each.name, "event": outcome.event }),
            );
            (case["missed_at"], case["false_alarms_at"]) = (json!(missed), json!(false_alarms));
            case
        };
        let mut all = figures(&self.total(), json!({ "tolerance": self.tolerance() }));
        all["events"] =
            self.kinds().map(|(event, score)| figures(&score, json!({ "event": event }))).collect();
        all["recordings"] = self.cases().map(case).collect();
        all
    }

    pub fn page(&self) -> Page {
        let events: Vec<&str> = self.kinds().map(|(event, _)| event).collect();
        let mut page = Page::new(format!("Detection of {}", events.join(", ")));
        self.add_to(&mut page);
        page
    }

    /// Adds the figures, a typical stretch, and the misses and false alarms.
    pub fn add_to(&self, page: &mut Page) {
        let total = self.total();
        page.text(format!("{}.", self.title())).facts([
            ("Sensitivity", share(total.sensitivity())),
            ("Precision", share(total.precision())),
            ("F1", share(total.f1())),
            ("False alarms an hour", format!("{:.1}", total.false_alarms_per_hour())),
        ]);
        for note in self.notes {
            page.note(note);
        }
        page.table(header(&["recording", "event"]), self.rows());
        let typical =
            self.cases().find_map(|case| Some((case, case.1.found.get(case.1.found.len() / 2)?)));
        if let Some((case, event)) = typical {
            let caption = format!("{}: {} found at {:.2} s", case.0.name, event.event, event.time);
            page.heading("A typical detection").figure(caption, excerpt(case, extent(event), 2.0));
        }

        // The recordings take turns, so that one bad recording does not hide the others' errors.
        let missed = self.cases().flat_map(|case| {
            let step = case.1.missed.len().div_ceil(MOST_DRAWN).max(1);
            let marks = case.1.missed.iter().step_by(step);
            marks.enumerate().map(move |(turn, mark)| {
                (turn, case, mark.onset..mark.onset + mark.duration, String::new())
            })
        });
        errors(page, "Misses", total.missed, missed.collect());
        let false_alarms = self.cases().flat_map(|case| {
            let mut events: Vec<&Event> = case.1.false_alarms.iter().collect();
            events.sort_by(|a, b| b.score.total_cmp(&a.score));
            let events = events.into_iter().take(MOST_DRAWN).enumerate();
            events.map(move |(turn, event)| {
                (turn, case, extent(event), format!(", score {:.2}", event.score))
            })
        });
        errors(page, "False alarms", total.false_alarms, false_alarms.collect());
    }
}

fn extent(event: &Event) -> Range<f64> {
    event.time..event.time + event.duration
}

fn errors(
    page: &mut Page,
    heading: &str,
    count: usize,
    mut errors: Vec<(usize, Case, Range<f64>, String)>,
) {
    page.heading(heading);
    errors.sort_by_key(|error| error.0);
    errors.truncate(MOST_DRAWN);
    if count == 0 {
        page.text("There are none.");
        return;
    }
    if count > errors.len() {
        page.text(format!(
            "{} of the {count} are drawn; --json lists the times of all.",
            errors.len()
        ));
    }
    let chart = |(_, case, times, remark): (usize, Case, Range<f64>, String)| {
        let caption = format!("{}: {} at {:.2} s{remark}", case.0.name, case.1.event, times.start);
        (caption, excerpt(case, times, 1.0))
    };
    page.grid(2, errors.into_iter().map(chart));
}

/// The signal around some times, with every outcome in view marked.
fn excerpt((each, outcome): Case, times: Range<f64>, zoom_out: f64) -> Traces {
    let (recording, length) = (each.recording, each.recording.data.nrows());
    let rate = length as f64 / outcome.seconds;
    let margin = zoom_out * (2.0_f64.max(100.0 / rate)).max(times.end - times.start);
    let sample = |seconds: f64| ((seconds * rate) as usize).min(length);
    let rows = sample(times.start - margin)..sample(times.end + margin);
    let columns = &outcome.columns[..outcome.columns.len().min(MOST_CHANNELS)];
    let data = recording.data.slice(s![rows.clone(), ..]).select(Axis(1), columns);
    let shown = rows.start as f64 / rate..rows.end as f64 / rate;
    let mut traces = Traces::new(data.view(), recording.labels(columns), Some(rate))
        .starting_at(shown.start)
        .units(columns.iter().map(|&column| &recording.channels[column].unit));

    let marks: [(&str, Vec<Range<f64>>); 3] = [
        (
            "missed",
            outcome.missed.iter().map(|mark| mark.onset..mark.onset + mark.duration).collect(),
        ),
        ("found", outcome.found.iter().map(extent).collect()),
        ("false alarm", outcome.false_alarms.iter().map(extent).collect()),
    ];
    for (name, marks) in marks {
        let visible =
            marks.into_iter().filter(|mark| mark.end >= shown.start && mark.start <= shown.end);
        traces = match times.is_empty() {
            true => traces.marks(name, visible.map(|mark| mark.start)),
            false => traces.spans(name, visible),
        };
    }
    traces
}
