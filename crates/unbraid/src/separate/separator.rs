//! Separation of whole recordings: the choice of channels, the filter, and the choice of method.

use ndarray::{Array2, ArrayView1, Axis, CowArray, Ix2};
use serde::{Deserialize, Serialize};

use super::prepare::rounding_noise;
use super::{Ica, Iva, Method, RoomUnmixing, Unmixing, blinks, has_delays, most_like};
use crate::dsp::{Band, zero_phase};
use crate::error::ensure;
use crate::{Channel, Error, Progress, Recording, Result, Role};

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

impl Separation {
    /// Fits a separator to the recording, and gives its sources.
    pub fn run<'a>(&self, recording: &'a Recording, progress: Progress) -> Result<Separated<'a>> {
        let (separator, columns, mixtures) =
            self.fitted(recording, recording.is_audio(), progress)?;
        separator.separated(recording, columns, mixtures)
    }

    /// Fits a separator whose components can be removed, so never one for a room.
    pub fn fit_for_cleaning(&self, recording: &Recording, progress: Progress) -> Result<Separator> {
        ensure!(self.ica.method != Method::Iva, Parameter, "{NO_CLEANING}");
        Ok(self.fitted(recording, false, progress)?.0)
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

    fn fitted<'a>(
        &self,
        recording: &'a Recording,
        maybe_room: bool,
        progress: Progress,
    ) -> Result<(Separator, Vec<usize>, CowArray<'a, f64, Ix2>)> {
        let (columns, rate) = (self.columns(recording)?, recording.rate);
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
        let raw = picked(recording, &columns);
        // A filter hides the rounding steps, and keeps only its share of their noise.
        let rounding = self.band.zip(rate).map(|(band, rate)| {
            let share = (band.high.unwrap_or(rate / 2.0) - band.low.unwrap_or(0.0)) / (rate / 2.0);
            rounding_noise(raw.view()).iter().map(|variance| variance * share).collect::<Vec<_>>()
        });
        let mixtures = filtered(raw, self.band, recording)?;
        let (data, method) = (mixtures.view(), self.ica.method);
        let demixing = if method == Method::Iva
            || (method == Method::Auto && maybe_room && has_delays(data, rate))
        {
            Demixing::Room(Box::new(
                Iva { sources: self.ica.components, rate }.fit(data, progress)?,
            ))
        } else {
            let rounding = || rounding.clone().unwrap_or_else(|| rounding_noise(data));
            Demixing::Instantaneous(Box::new(
                Ica { rate, ..self.ica }.fit_rounded(data, &rounding, progress)?,
            ))
        };
        Ok((
            Separator { labels: Some(recording.labels(&columns)), rate, band: self.band, demixing },
            columns,
            mixtures,
        ))
    }
}

const NO_CLEANING: &str = "the sources of iva cannot be taken out of a recording; separate it and keep the talkers that you want";

/// Some columns, copied only if they are not side by side.
fn picked<'a>(recording: &'a Recording, columns: &[usize]) -> CowArray<'a, f64, Ix2> {
    if columns.windows(2).all(|pair| pair[1] == pair[0] + 1) {
        return recording
            .data
            .slice_axis(Axis(1), (columns[0]..columns[0] + columns.len()).into())
            .into();
    }
    recording.data.select(Axis(1), columns).into()
}

fn filtered<'a>(
    mut data: CowArray<'a, f64, Ix2>,
    band: Option<Band>,
    recording: &Recording,
) -> Result<CowArray<'a, f64, Ix2>> {
    if let Some(band) = band {
        zero_phase(data.view_mut(), band, recording.known_rate("a band")?)?;
    }
    Ok(data)
}

/// The columns that a model's channels are in. Where either side has no real names, order decides.
pub(super) fn matched(
    labels: Option<&[String]>,
    count: usize,
    recording: &Recording,
) -> Result<Vec<usize>> {
    let sensors = recording.sensors();
    let numbered = |labels: &[String]| {
        labels.iter().all(|label| {
            label.strip_prefix("ch").is_some_and(|number| number.parse::<u32>().is_ok())
        })
    };
    match labels.map(|labels| (recording.columns(labels), labels)) {
        Some((Ok(columns), _)) => Ok(columns),
        Some((Err(error), labels))
            if !(recording.is_audio()
                || numbered(labels)
                || numbered(&recording.labels(&sensors))) =>
        {
            Err(Error::Input(format!("the recording does not fit the model: {error}")))
        }
        _ => {
            ensure!(
                sensors.len() == count,
                Input,
                "the model takes {count} channels, but the recording has {}: {}",
                sensors.len(),
                recording.labels(&sensors).join(", ")
            );
            Ok(sensors)
        }
    }
}

/// A recording with no samples yet, for the sources of `mixtures`.
pub(super) fn sources_head(mixtures: &Recording, count: usize) -> Recording {
    let role = if mixtures.is_audio() { Role::Audio } else { Role::Sensor };
    Recording {
        data: Array2::zeros((0, count)),
        rate: mixtures.rate,
        channels: (0..count).map(|index| Channel::new(format!("IC{index}"), role)).collect(),
        annotations: mixtures.annotations.clone(),
    }
}

/// The factor that gives each source the level at which it is loudest in a channel.
pub(super) fn loudest(mixing: &Array2<f64>) -> ndarray::Array1<f64> {
    mixing.abs().fold_axis(Axis(0), 0.0, |most, &weight| weight.max(*most))
}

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

    fn separated<'a>(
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
