//! A fitted separation of recordings, by channel name.

use ndarray::{ArrayView1, Axis, CowArray, Ix2};
use serde::{Deserialize, Serialize};

use super::channels::{filtered, loudest, matched, picked, sources_head};
use super::{Method, RoomUnmixing, Unmixing, blinks, most_like};
use crate::dsp::Band;
use crate::error::ensure;
use crate::{Error, Recording, Result};

/// A fitted separation that can be saved, and applied to other recordings.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Separator {
    /// The channels that it takes, matched by name; without names, every sensor in order.
    pub labels: Option<Vec<String>>,
    /// The rate that it was fitted at.
    pub rate: Option<f64>,
    /// The filter that comes first.
    pub band: Option<Band>,
    /// From channels to sources.
    pub demixing: Demixing,
}

/// The two kinds of mixture.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Demixing {
    /// Each sensor sees every source at once.
    Instantaneous(Box<Unmixing>),
    /// Sources arrive with delays and echoes.
    Room(Box<RoomUnmixing>),
}

/// A recording pulled apart.
#[derive(Debug, Clone)]
pub struct Separated<'a> {
    /// What did it.
    pub separator: Separator,
    /// The recording's columns that were separated.
    pub columns: Vec<usize>,
    /// Those columns, filtered.
    pub mixtures: CowArray<'a, f64, Ix2>,
    /// Labelled `IC0`, `IC1`, …. Sound has the level at which a microphone heard it, and
    /// anything else unit variance.
    pub sources: Recording,
}

/// Which components to take out of a recording: all that any of the fields names.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Removal {
    /// By number, from zero.
    pub components: Vec<usize>,
    /// Those most like each of these channels.
    pub like: Vec<String>,
    /// Eye blinks, if there are any.
    pub blinks: bool,
}

pub(super) const NO_CLEANING: &str = "the sources of iva cannot be taken out of a recording; separate it and keep the talkers that you want";

impl Separator {
    /// A separator that takes its channels in order, unfiltered.
    pub fn unnamed(demixing: Demixing) -> Self {
        Self { labels: None, rate: None, band: None, demixing }
    }

    /// The matrices, unless this is for a room.
    pub fn unmixing(&self) -> Option<&Unmixing> {
        match &self.demixing {
            Demixing::Instantaneous(unmixing) => Some(unmixing),
            Demixing::Room(_) => None,
        }
    }

    /// The method that made it.
    pub fn method(&self) -> Method {
        self.unmixing().map_or(Method::Iva, |unmixing| unmixing.diagnostics.method)
    }

    /// The number of channels that it takes.
    pub fn channels(&self) -> usize {
        match &self.demixing {
            Demixing::Instantaneous(unmixing) => unmixing.channels(),
            Demixing::Room(room) => room.microphones(),
        }
    }

    /// The recording's columns that hold its channels.
    pub fn columns(&self, recording: &Recording) -> Result<Vec<usize>> {
        matched(self.labels.as_deref(), self.channels(), recording)
    }

    /// The sources of a recording.
    pub fn apply<'a>(&self, recording: &'a Recording) -> Result<Separated<'a>> {
        if let (Demixing::Room(_), Some(fitted), Some(rate)) =
            (&self.demixing, self.rate, recording.rate)
        {
            ensure!(
                fitted == rate,
                Input,
                "the model's filters are for {fitted} Hz, but the recording is at {rate} Hz; resample it, or fit anew"
            );
        }
        let columns = self.columns(recording)?;
        let mixtures = filtered(picked(recording, &columns), self.band, recording)?;
        self.clone().separated(recording, columns, mixtures)
    }

    pub(super) fn separated<'a>(
        self,
        recording: &Recording,
        columns: Vec<usize>,
        mixtures: CowArray<'a, f64, Ix2>,
    ) -> Result<Separated<'a>> {
        let data = match &self.demixing {
            Demixing::Room(room) => room.sources(mixtures.view())?,
            Demixing::Instantaneous(unmixing) if recording.is_audio() => {
                unmixing.sources(mixtures.view())? * loudest(&unmixing.mixing)
            }
            Demixing::Instantaneous(unmixing) => unmixing.sources(mixtures.view())?,
        };
        let head = sources_head(recording, data.ncols());
        Ok(Separated { separator: self, columns, mixtures, sources: Recording { data, ..head } })
    }

    /// The recording without some components, and their numbers. It is not filtered, and the
    /// channels that the separator does not take stay as they are.
    pub fn clean(
        &self,
        recording: &Recording,
        removal: &Removal,
    ) -> Result<(Recording, Vec<usize>)> {
        let mut unmixing =
            self.unmixing().ok_or_else(|| Error::Parameter(NO_CLEANING.into()))?.clone();
        let columns = self.columns(recording)?;
        let data = picked(recording, &columns);
        if self.band.is_some() {
            // The fit's mean is that of filtered data, and offsets belong to no component.
            unmixing.mean = data.map_axis(Axis(0), finite_mean);
        }
        let mut components = removal.components.clone();
        for reference in recording.columns(&removal.like)? {
            components.extend(most_like(&unmixing, data.view(), recording.data.column(reference))?);
        }
        if removal.blinks {
            components.extend(blinks(
                &unmixing,
                data.view(),
                recording.known_rate("finding blinks")?,
                &recording.labels(&columns),
            )?);
        }
        let components = super::unmixing::distinct(&components, unmixing.components())?;
        let (mut cleaned, rest) = (recording.clone(), unmixing.remove(data.view(), &components)?);
        for (mut to, from) in
            cleaned.data.axis_chunks_iter_mut(Axis(0), 256).zip(rest.axis_chunks_iter(Axis(0), 256))
        {
            columns
                .iter()
                .zip(from.columns())
                .for_each(|(&column, from)| to.column_mut(column).assign(&from));
        }
        Ok((cleaned, components))
    }

    /// Checks that the parts fit together, as they may not after loading.
    pub fn check(&self) -> Result<()> {
        match &self.demixing {
            Demixing::Instantaneous(unmixing) => unmixing.check()?,
            Demixing::Room(room) => room.check()?,
        }
        ensure!(
            self.labels.as_ref().is_none_or(|labels| labels.len() == self.channels()),
            Input,
            "the model's labels do not fit its channels"
        );
        self.rate.map_or(Ok(()), crate::dsp::check_rate)
    }
}

fn finite_mean(channel: ArrayView1<f64>) -> f64 {
    let (sum, count) = channel.fold((0.0, 0.0), |(sum, count), &value| {
        if value.is_finite() { (sum + value, count + 1.0) } else { (sum, count) }
    });
    sum / f64::max(count, 1.0)
}
