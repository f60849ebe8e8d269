//! The reports on a separation and on a cleaning, from which a person can decide what to remove.

mod cleaning;
mod component;
mod excerpt;
mod fit;
mod sound;

use std::ops::Range;

use ndarray::{ArrayView2, Axis, CowArray, Ix2, s};
use unbraid::Recording;
use unbraid::kernel::parallel;
use unbraid::separate::{Method, Reason, Separated, Unmixing};

use super::chart::Scalp;
use super::html::{Html, html};
use super::{Chart, Page, Traces, number};
use component::{Component, percent};
use excerpt::Clock;

pub use cleaning::cleaning;

/// A recording and what it was separated into.
pub struct Subject<'a, 'r> {
    /// What to call the recording, such as its file's name.
    pub name: &'a str,
    /// The recording as it was given.
    pub recording: &'a Recording,
    /// Its sources, and what found them.
    pub separated: &'a Separated<'r>,
    /// Whether the fit was to this very recording, so that what it left out can be shown on it.
    pub fitted_here: bool,
    /// Everything that the user was told.
    pub notes: &'a [String],
}

/// What the pages draw of a [`Subject`].
struct Parts<'a> {
    name: &'a str,
    method: Method,
    mixtures: &'a Recording,
    /// The columns of `mixtures` that were separated, in the unmixing's order.
    columns: &'a [usize],
    /// (samples, components).
    sources: ArrayView2<'a, f64>,
    /// Frequency-domain separation has none.
    unmixing: Option<&'a Unmixing>,
    fitted_here: bool,
    notes: &'a [String],
}

impl<'a> Subject<'a, '_> {
    fn parts(&self) -> Parts<'a> {
        let Self { name, recording, separated, fitted_here, notes } = *self;
        Parts {
            name,
            method: separated.separator.method(),
            mixtures: recording,
            columns: &separated.columns,
            sources: separated.sources.data.view(),
            unmixing: separated.separator.unmixing(),
            fitted_here,
            notes,
        }
    }
}

/// The page on a separation. It shows the channels as the fit saw them, after any filter.
pub fn separation(subject: &Subject) -> Page {
    let Subject { recording, separated, .. } = *subject;
    if separated.separator.band.is_none() {
        return page(&subject.parts());
    }
    let channels = separated.columns.iter().map(|&column| recording.channels[column].clone());
    let mixtures = &Recording {
        data: separated.mixtures.to_owned(),
        rate: recording.rate,
        channels: channels.collect(),
        annotations: Vec::new(),
    };
    page(&Parts { mixtures, columns: &Vec::from_iter(0..mixtures.data.ncols()), ..subject.parts() })
}

fn page(parts: &Parts) -> Page {
    let Parts { mixtures, columns, sources, .. } = *parts;
    let (clock, mut page) = (Clock::of(mixtures), parts.opening("Sources of"));
    let scalp = parts.scalp();
    let components = parts.components();
    parts.overview(&mut page, scalp.as_ref(), &components);
    if let Some(rate) = clock.rate.filter(|_| clock.audio) {
        let first = (
            format!("Mixture ({})", mixtures.channels[columns[0]].label),
            mixtures.data.column(columns[0]),
        );
        let each = sources.columns().into_iter().enumerate();
        let mut signals: Vec<_> =
            each.map(|(n, source)| (format!("Component {n}"), source)).collect();
        signals.insert(0, first);
        sound::listen(&mut page, &signals, rate);
    }

    let detail = if clock.audio { 0..sources.nrows() } else { clock.detail(sources.column(0)) };
    let before = parts.channels(mixtures, detail.clone());
    let after = clock.traces(sources, 0..sources.ncols(), detail);
    page.heading("Mixtures and sources")
        .text("Each trace fills its lane; a number on the right gives that height.");
    page.grid(2, [("Mixtures", before), ("Sources", after)]);

    page.heading("Components");
    if !parts.left_out(Reason::Burst).is_empty() {
        page.text("These traces, spectra and figures leave out the bursts that the fit left out.");
    }
    parts.cards(&mut page, scalp.as_ref(), components.into_iter().enumerate());
    if let Some(unmixing) = parts.unmixing {
        fit::describe(&mut page, parts, unmixing);
    }
    page
}

impl Parts<'_> {
    fn opening(&self, title: &str) -> Page {
        let samples = self.sources.nrows();
        let mut facts = vec![
            ("Method", self.method.to_string()),
            ("Channels", self.columns.len().to_string()),
            ("Components", self.sources.ncols().to_string()),
            ("Samples", samples.to_string()),
        ];
        if let Some(rate) = self.mixtures.rate {
            facts.push(("Rate", format!("{} Hz", number(rate))));
            facts.push(("Length", format!("{} s", number(samples as f64 / rate))));
        }
        let mut page = Page::new(format!("{title} {}", self.name));
        page.facts(facts);
        for note in self.notes {
            page.note(note);
        }
        page
    }

    fn components(&self) -> Vec<Component> {
        let (clock, bursts) = (Clock::of(self.mixtures), self.left_out(Reason::Burst));
        parallel::map(self.sources.columns(), |source| Component::new(source, clock, &bursts))
    }

    /// The samples of these mixtures that the fit left out for this reason.
    fn left_out(&self, reason: Reason) -> Vec<Range<usize>> {
        let fit = self.unmixing.filter(|_| self.fitted_here);
        let spans = fit.iter().flat_map(|fit| &fit.diagnostics.left_out);
        let wanted = spans.filter(|span| span.reason == reason).map(|span| span.samples.clone());
        wanted.filter(|span| span.start < span.end && span.end <= self.sources.nrows()).collect()
    }

    fn scalp(&self) -> Option<Scalp> {
        Scalp::new(&self.mixtures.labels(self.columns))
    }

    fn shares(&self) -> Vec<f64> {
        if let Some(unmixing) = self.unmixing {
            return unmixing.diagnostics.variance_share.to_vec();
        }
        let variances = self.sources.map_axis(Axis(0), |source| variance(source.iter().copied()));
        (&variances / variances.sum()).to_vec()
    }

    /// All scalp maps at a glance or, without them, a table; either leads to the cards.
    fn overview(&self, page: &mut Page, scalp: Option<&Scalp>, components: &[Component]) {
        let shares = self.shares();
        let Some((scalp, unmixing)) = scalp.zip(self.unmixing) else {
            // The beat rate comes last, and is left out unless some component has one.
            let facts: Vec<_> = components
                .iter()
                .zip(shares)
                .map(|(component, share)| component.facts(share))
                .collect();
            let shown = if facts.iter().any(|[.., beats]| beats.1.is_some()) { 4 } else { 3 };
            let rows = facts.iter().enumerate().map(|(n, facts)| {
                let values = facts[..shown].iter().map(|fact| fact.1.clone().unwrap_or("–".into()));
                [n.to_string()].into_iter().chain(values)
            });
            page.table(
                ["Component"].into_iter().chain(facts[0][..shown].iter().map(|fact| fact.0)),
                rows,
            );
            return;
        };
        let link = |(n, share)| {
            let map = Chart::from(scalp.map(unmixing.mixing.column(n))).draw(82.0);
            html!("<a href='#c{0}'>{1}<b>{0}</b> · {2}</a>", n, map, percent(share))
        };
        page.heading("Scalp maps").text("Where each component is felt, with its share of the variance. The nose is at the top; click a map for details.");
        page.push(html!(
            "<nav class=maps>{}</nav>",
            shares.into_iter().enumerate().map(link).collect::<Html>()
        ));
    }

    fn cards(
        &self,
        page: &mut Page,
        scalp: Option<&Scalp>,
        components: impl IntoIterator<Item = (usize, Component)>,
    ) {
        let shares = self.shares();
        for (n, component) in components {
            let map = scalp.zip(self.unmixing).map(|(scalp, fit)| scalp.map(fit.mixing.column(n)));
            page.push(component.card(n, shares[n], map));
        }
    }

    /// Some samples of the separated channels of `recording`.
    fn channels(&self, recording: &Recording, samples: Range<usize>) -> Traces {
        let start = Clock::of(recording).span(&samples).start;
        let units = self.columns.iter().map(|&column| &recording.channels[column].unit);
        let data = picked(recording, self.columns, samples);
        Traces::new(data.view(), recording.labels(self.columns), recording.rate)
            .starting_at(start)
            .units(units)
    }
}

/// Some samples of some columns, copied only if the columns are scattered.
fn picked<'a>(
    recording: &'a Recording,
    columns: &[usize],
    samples: Range<usize>,
) -> CowArray<'a, f64, Ix2> {
    let rows = recording.data.slice(s![samples, ..]);
    match columns {
        [first, ..] if columns.windows(2).all(|pair| pair[1] == pair[0] + 1) => {
            rows.slice_move(s![.., *first..first + columns.len()]).into()
        }
        _ => rows.select(Axis(1), columns).into(),
    }
}

/// The variance of the values that are not missing.
fn variance(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let present = values.filter(|value| value.is_finite());
    let (count, sum) = present.clone().fold((0.0, 0.0), |(n, sum), value| (n + 1.0, sum + value));
    present.map(|value| (value - sum / count).powi(2)).sum::<f64>() / count
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;
    use unbraid::separate::{Diagnostics, LeftOut};

    use super::*;

    /// Both reports on four channels that are their own sources: pulses at 75 a minute, a tone at
    /// a tenth of the rate, a flat line, and nothing at all. One burst hits them all.
    fn pages(samples: usize, rate: Option<f64>, role: unbraid::Role) -> [String; 2] {
        let value = |(t, channel): (usize, usize)| {
            let tone = (t as f64 * 0.2 * std::f64::consts::PI).sin();
            [f64::from(t % 128 == 50), tone, 3.0, f64::NAN][channel]
        };
        let mut mixtures = Recording::new(Array2::from_shape_fn((samples, 4), value), rate);
        mixtures.channels =
            ["Fp1", "Cz", "O2", "T3"].map(|name| unbraid::Channel::new(name, role)).into();
        let variance_share = ndarray::array![0.4, 0.6, 0.0, 0.0];
        let burst = LeftOut { samples: 1000..1010, reason: Reason::Burst };
        mixtures.data.rows_mut().into_iter().skip(1000).take(10).for_each(|mut row| row.fill(1e4));
        let diagnostics =
            Diagnostics { variance_share, left_out: vec![burst], ..Diagnostics::default() };
        let (matrix, mean) = (Array2::eye(4), ndarray::Array1::zeros(4));
        let unmixing = Unmixing { mixing: matrix.clone(), matrix, mean, diagnostics };
        let parts = Parts {
            name: "test",
            method: Method::Auto,
            mixtures: &mixtures,
            columns: &[0, 1, 2, 3],
            sources: mixtures.data.view(),
            unmixing: rate.map(|_| &unmixing),
            fitted_here: true,
            notes: &[],
        };
        [page(&parts).render(), cleaning::page(&parts, &mixtures, &[1]).render()]
    }

    #[test]
    fn an_hour_is_described_in_a_small_page() {
        for page in pages(160 * 3600, Some(160.0), unbraid::Role::Sensor) {
            for fact in ["minute <b>75.0<", "at <b>15.9 Hz<", "kurtosis <b>−1.5<", "<b>60.0%<"] {
                assert!(page.contains(fact), "{fact}");
            }
            assert!(page.contains("Mixtures") || page.contains("class=start>1.9 </text>"));
            assert!(page.contains("class=head") && !page.contains("<audio"));
            assert!(page.len() < 200_000, "{}", page.len());
        }
    }

    #[test]
    fn any_length_and_rate_gives_a_page_with_only_numbers_for_coordinates() {
        for samples in [0, 1, 2, 3, 500] {
            for rate in [None, Some(0.01), Some(100.0), Some(96_000.0)] {
                for page in pages(samples, rate, unbraid::Role::Audio) {
                    assert!(!page.contains("=NaN") && !page.contains("MNaN"), "{samples} {rate:?}");
                }
            }
        }
    }
}
