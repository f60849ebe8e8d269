//! What a person needs to know of one source to decide what it is.

use std::ops::Range;

use ndarray::{ArrayView1, Axis as Dimension, s};
use unbraid::dsp::{beat_rate, spectrum};
use unbraid::separate::metrics::kurtosis;

use super::excerpt::Clock;
use crate::report::chart::ScalpMap;
use crate::report::html::{Html, html};
use crate::report::page::WIDTH;
use crate::report::{Axis, Chart, Lines, Traces, number};

/// Beats are looked for in at most this many samples.
const BEAT_SAMPLES: usize = 200_000;
/// How far below its peak a spectrum is shown, in decibels.
const DEPTH: f64 = 70.0;
/// The widths of a card's scalp map and spectrum, and the space beside each, in pixels.
const MAP: f64 = 150.0;
const SPECTRUM: f64 = 270.0;
const GAP: f64 = 12.0;

pub(super) struct Component {
    /// Excess kurtosis.
    kurtosis: f64,
    beats_per_minute: Option<f64>,
    /// The frequency with the most power.
    peak: String,
    whole: Traces,
    detail: Traces,
    spectrum: Lines,
}

impl Component {
    /// `bursts` are left out, as they would swamp every figure.
    pub fn new(source: ArrayView1<f64>, clock: Clock, bursts: &[Range<usize>]) -> Self {
        let mut source = source.as_standard_layout();
        for burst in bursts {
            source.slice_mut(s![burst.clone()]).fill(f64::NAN);
        }
        let column = source.view().insert_axis(Dimension(1));
        let middle = source.len().saturating_sub(BEAT_SAMPLES) / 2;
        let middle = source.slice(s![middle..source.len() - middle]);
        let beats = clock.rate.filter(|_| !clock.audio).and_then(|rate| beat_rate(middle, rate));

        let density = spectrum(column, clock.rate.unwrap_or(1.0), clock.segment());
        let power = || density.frequencies.iter().copied().zip(&density.power).skip(1);
        let (peak, &most) = power().max_by(|a, b| a.1.total_cmp(b.1)).unwrap_or((f64::NAN, &1.0));
        let decibels = power().map(|(at, power)| (at, (10.0 * (power / most).log10()).max(-DEPTH)));
        let lower = if density.frequencies.get(1) == Some(&peak) { " or less" } else { "" };
        let axis = clock.frequency_axis();

        let detail = clock.detail(source.view());
        Self {
            kurtosis: kurtosis(&source),
            beats_per_minute: beats.map(|beats| beats.per_minute),
            peak: format!("{} {}{lower}", number(peak), clock.frequency_unit()),
            whole: clock.traces(column, ["All"], 0..source.len()).spans("", [clock.span(&detail)]),
            detail: clock.traces(column, ["Zoom"], detail),
            spectrum: Lines::new(axis, Axis::linear("Power (dB)")).line("", decibels).height(170.0),
        }
    }

    pub fn facts(&self, share: f64) -> [(&'static str, Option<String>); 4] {
        [
            ("Share of variance", Some(percent(share))),
            ("Excess kurtosis", Some(number(self.kurtosis))),
            ("Most power at", Some(self.peak.clone())),
            ("Beats a minute", self.beats_per_minute.map(|beats| format!("{beats:.1}"))),
        ]
    }

    /// A panel with the source's figures, traces and spectrum.
    pub fn card(self, index: usize, share: f64, map: Option<ScalpMap>) -> Html {
        let traces = WIDTH - SPECTRUM - GAP - map.as_ref().map_or(0.0, |_| MAP + GAP);
        let lane = |chart: Traces, height| Chart::from(chart.lane_height(height)).draw(traces);
        let fact =
            |(name, value): (_, Option<_>)| Some(html!("<span>{} <b>{}</b></span>", name, value?));
        let facts: Html = self.facts(share).into_iter().filter_map(fact).collect();
        html!(
            "<section id=c{0}><header><h3>Component {0}</h3>{1}</header>\
             <div class=panels>{2}<div>{3}{4}</div><div>{5}</div></div></section>",
            index,
            facts,
            map.map(|map| Chart::from(map).draw(MAP)).unwrap_or_default(),
            lane(self.whole.untitled(), 40.0),
            lane(self.detail, 64.0),
            Chart::from(self.spectrum).draw(SPECTRUM),
        )
    }
}

/// A share as a percentage, with enough digits to tell small ones apart.
pub(super) fn percent(share: f64) -> String {
    let digits = if share < 0.001 {
        3
    } else if share < 0.01 {
        2
    } else {
        1
    };
    format!("{:.digits$}%", 100.0 * share)
}
