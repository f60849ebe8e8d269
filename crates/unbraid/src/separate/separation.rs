//! Fits whole recordings: the choice of channels, the filter, and the choice of method.

use ndarray::{ArrayView2, Axis, CowArray, Ix2};

use super::channels::{filtered, picked};
use super::prepare::rounding_noise;
use super::separator::NO_CLEANING;
use super::{Demixing, Ica, Iva, Method, Separated, Separator, has_delays};
use crate::dsp::Band;
use crate::error::ensure;
use crate::{Error, Progress, Recording, Result};

/// A recording needs this many samples for each component.
const SAMPLES_PER_COMPONENT: usize = 10;

/// How to separate a recording.
///
/// ```
/// use unbraid::separate::{Removal, Separation, signals::Mixture};
/// use unbraid::{Progress, Recording};
///
/// let recording = Recording::new(Mixture::of_the_paper(6_000, 0).channels, Some(12_000.0));
/// let separated = Separation::default().run(&recording, Progress::SILENT)?;
/// assert_eq!(separated.sources.channels[7].label, "IC7");
///
/// let removal = Removal { like: vec!["ch3".into()], ..Removal::default() };
/// let (cleaned, removed) = separated.separator.clean(&recording, &removal)?;
/// assert!(!removed.is_empty() && cleaned.data != recording.data);
/// # Ok::<(), unbraid::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Separation {
    /// The method and its settings. The rate is taken from the recording.
    pub ica: Ica,
    /// The channels to separate; by default every sensor or microphone.
    pub channels: Option<Vec<String>>,
    /// A zero-phase filter for the data, which the sources keep.
    pub band: Option<Band>,
}

impl Separation {
    /// Fits a separator to the recording, and gives its sources.
    pub fn run<'a>(&self, recording: &'a Recording, progress: Progress) -> Result<Separated<'a>> {
        let (columns, mixtures) = self.mixtures(recording)?;
        let demixing = if self.is_for_a_room(recording, mixtures.view()) {
            let iva = Iva { sources: self.ica.components, rate: recording.rate };
            Demixing::Room(Box::new(iva.fit(mixtures.view(), progress)?))
        } else {
            self.instantaneous(recording, &columns, mixtures.view(), progress)?
        };
        let separator = self.separator(recording, &columns, demixing);
        separator.separated(recording, columns, mixtures)
    }

    /// Fits a separator whose components can be removed, so never one for a room.
    pub fn fit_for_cleaning(&self, recording: &Recording, progress: Progress) -> Result<Separator> {
        ensure!(self.ica.method != Method::Iva, Parameter, "{NO_CLEANING}");
        let (columns, mixtures) = self.mixtures(recording)?;
        let demixing = self.instantaneous(recording, &columns, mixtures.view(), progress)?;
        Ok(self.separator(recording, &columns, demixing))
    }

    /// The columns to separate.
    pub fn columns(&self, recording: &Recording) -> Result<Vec<usize>> {
        let columns = self
            .channels
            .as_ref()
            .map_or(Ok(recording.sensors()), |labels| recording.columns(labels))?;
        ensure!(
            columns.len() > 1,
            Input,
            "separation needs at least 2 channels, and as many as there are sources, but there is {}",
            columns.first().map_or("none".into(), |&only| format!(
                "only one ({})",
                recording.channels[only].label
            ))
        );
        Ok(columns)
    }

    /// Refuses (samples, channels) that are too few to learn from.
    pub fn check_length(&self, (samples, channels): (usize, usize)) -> Result<()> {
        let components =
            self.ica.components.map_or(channels, |components| components.min(channels));
        let needed = SAMPLES_PER_COMPONENT * components;
        ensure!(
            samples >= needed,
            Input,
            "the recording is too short: {samples} samples, where {components} components need at least {needed}; use a longer recording or fewer channels"
        );
        Ok(())
    }

    /// The columns to separate, and their filtered samples.
    fn mixtures<'a>(
        &self,
        recording: &'a Recording,
    ) -> Result<(Vec<usize>, CowArray<'a, f64, Ix2>)> {
        let columns = self.columns(recording)?;
        self.check_length((recording.data.nrows(), columns.len()))?;
        let empty = |&&column: &&usize| {
            recording.data.column(column).iter().all(|value| !value.is_finite())
        };
        if let Some(&column) = columns.iter().find(empty) {
            return Err(Error::Input(format!(
                "channel {} holds no values; leave it out (--channels)",
                recording.channels[column].label
            )));
        }
        let mixtures = filtered(picked(recording, &columns), self.band, recording)?;
        Ok((columns, mixtures))
    }

    /// Whether [`run`](Self::run) would take these `mixtures` of a recording for talkers in a room.
    pub fn is_for_a_room(&self, recording: &Recording, mixtures: ArrayView2<f64>) -> bool {
        match self.ica.method {
            Method::Auto => recording.is_audio() && has_delays(mixtures, recording.rate),
            method => method == Method::Iva,
        }
    }

    fn instantaneous(
        &self,
        recording: &Recording,
        columns: &[usize],
        mixtures: ArrayView2<f64>,
        progress: Progress,
    ) -> Result<Demixing> {
        // A filter hides the rounding steps, and keeps only its share of their noise.
        let share = self.band.zip(recording.rate).map_or(1.0, |(band, rate)| {
            (band.high.unwrap_or(rate / 2.0) - band.low.unwrap_or(0.0)) / (rate / 2.0)
        });
        let rounding = || {
            let each = |&column: &usize| {
                rounding_noise(recording.data.column(column).insert_axis(Axis(1)))
            };
            columns.iter().flat_map(each).map(|variance| variance * share).collect()
        };
        let ica = Ica { rate: recording.rate, ..self.ica };
        Ok(Demixing::Instantaneous(Box::new(ica.fit_rounded(mixtures, &rounding, progress)?)))
    }

    fn separator(&self, recording: &Recording, columns: &[usize], demixing: Demixing) -> Separator {
        let labels = Some(recording.labels(columns));
        Separator { labels, rate: recording.rate, band: self.band, demixing }
    }
}
