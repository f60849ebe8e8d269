//! The report on a cleaning: what was removed, and the channels before and after.

use std::borrow::Cow;
use std::ops::Range;

use ndarray::s;
use unbraid::Recording;
use unbraid::dsp::spectrum;
use unbraid::kernel::parallel;
use unbraid::separate::Reason;

use super::excerpt::Clock;
use super::{Parts, Subject, picked, sound, variance};
use crate::report::{Axis, Lines, Page};

/// The most channels whose spectra are shown.
const MOST_SPECTRA: usize = 3;

/// `cleaned` is the subject's recording, less the `removed` components.
pub fn cleaning(subject: &Subject, cleaned: &Recording, removed: &[usize]) -> Page {
    page(&subject.parts(), cleaned, removed)
}

pub(super) fn page(parts: &Parts, cleaned: &Recording, removed: &[usize]) -> Page {
    let Parts { mixtures, sources, .. } = *parts;
    let (clock, mut page) = (Clock::of(mixtures), parts.opening("Cleaning of"));
    let numbers: Vec<String> = removed.iter().map(usize::to_string).collect();
    page.text(match removed {
        [] => "No component was removed, so the recording is unchanged.".into(),
        [only] => format!("Component {only} was removed."),
        _ => format!("Components {} were removed.", numbers.join(", ")),
    });
    let scalp = parts.scalp();
    let components = parts.components().into_iter().enumerate();
    let (gone, kept): (Vec<_>, Vec<_>) = components.partition(|(n, _)| removed.contains(n));
    if let Some(&first) = removed.first() {
        page.heading("Removed components");
        parts.cards(&mut page, scalp.as_ref(), gone);
        page.heading("Before and after");
        let bursts = parts.left_out(Reason::Burst);
        if !bursts.is_empty() {
            page.text("These charts leave out the bursts that the fit left out.");
        }
        let (mixtures, cleaned) = (&*blanked(mixtures, &bursts), &*blanked(cleaned, &bursts));
        let detail = clock.detail(sources.column(first));
        comparison(&mut page, &Parts { mixtures, ..*parts }, cleaned, detail);
    }
    page.heading("Kept components");
    parts.cards(&mut page, scalp.as_ref(), kept);
    page
}

/// A recording with gaps for its bursts, which would swamp every chart.
fn blanked<'a>(recording: &'a Recording, bursts: &[Range<usize>]) -> Cow<'a, Recording> {
    let mut recording = Cow::Borrowed(recording);
    for burst in bursts {
        recording.to_mut().data.slice_mut(s![burst.clone(), ..]).fill(f64::NAN);
    }
    recording
}

/// The channels before and after cleaning: the most changed ones whole, and all in `detail`.
fn comparison(page: &mut Page, parts: &Parts, cleaned: &Recording, detail: Range<usize>) {
    let (mixtures, clock) = (parts.mixtures, Clock::of(parts.mixtures));
    let mut changes = parallel::map(parts.columns, |&column| {
        let (before, after) = (mixtures.data.column(column), cleaned.data.column(column));
        (
            variance(before.iter().zip(after).map(|(a, b)| a - b))
                / variance(before.iter().copied()),
            column,
        )
    });
    changes.retain(|change| change.0.is_finite());
    changes.sort_by(|a, b| b.0.total_cmp(&a.0));
    let most: Vec<usize> = changes.iter().take(MOST_SPECTRA).map(|change| change.1).collect();
    let overlay = |columns: &[usize], samples: Range<usize>| {
        let before = picked(mixtures, columns, samples.clone());
        Parts { columns, ..*parts }
            .channels(cleaned, samples)
            .over(before.view(), ["before", "after"])
    };
    let spectra = most.iter().map(|&column| {
        let power = |recording: &Recording| {
            let channel = recording.data.slice(s![.., column..=column]);
            let density = spectrum(channel, clock.rate.unwrap_or(1.0), clock.segment());
            density.frequencies.into_iter().zip(density.power).skip(1)
        };
        let chart = Lines::new(clock.frequency_axis(), Axis::log("Power"));
        let chart = chart.line("after", power(cleaned)).line("before", power(mixtures));
        (format!("Spectrum of {}", mixtures.channels[column].label), chart)
    });
    page.figure("The channels that changed most", overlay(&most, 0..mixtures.data.nrows()));
    page.grid(MOST_SPECTRA, spectra);
    page.figure("Every channel, in detail", overlay(parts.columns, detail));
    if let (Some(rate), true, Some(&column)) = (clock.rate, clock.audio, most.first()) {
        let (before, after) = (mixtures.data.column(column), cleaned.data.column(column));
        sound::listen(page, &[("Before".into(), before), ("After".into(), after)], rate);
    }
}
