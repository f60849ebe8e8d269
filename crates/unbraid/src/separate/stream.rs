//! A live separation with its causal filter and channel names.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::channels::{loudest, matched, sources_head};
use super::{Demixing, Online, Separator};
use crate::dsp::{Band, Filter};
use crate::error::ensure;
use crate::{Error, Recording, Result};

/// The whole state of a stream. Saved and loaded, it continues exactly.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stream {
    /// The channels that it takes, matched by name; without names, every sensor in order.
    pub labels: Option<Vec<String>>,
    /// The causal filter that comes first.
    pub filter: Option<Filter>,
    /// The separator.
    pub online: Online,
}

impl From<Online> for Stream {
    fn from(online: Online) -> Self {
        Self { labels: None, filter: None, online }
    }
}

impl From<&Stream> for Separator {
    /// The stream's current matrices, fixed.
    fn from(stream: &Stream) -> Self {
        let demixing = Demixing::Instantaneous(Box::new(stream.online.unmixing()));
        Self {
            labels: stream.labels.clone(),
            rate: None,
            band: stream.filter.as_ref().map(Filter::band),
            demixing,
        }
    }
}

impl Stream {
    /// A stream that starts from a batch fit, with a causal version of its filter.
    pub fn starting_from(separator: &Separator, rate: Option<f64>) -> Result<Self> {
        let unmixing = separator.unmixing().ok_or_else(|| {
            Error::Parameter("a model of a room cannot be run live; apply it with separate".into())
        })?;
        let stream =
            Self { labels: separator.labels.clone(), ..Online::starting_from(unmixing).into() };
        stream.filtered(separator.band, rate.or(separator.rate))
    }

    /// Puts a filter for this band in front. One that is there already keeps its state. The
    /// rate also tells a new stream [what counts as drift](Online::set_sampling_rate).
    pub fn filtered(mut self, band: Option<Band>, rate: Option<f64>) -> Result<Self> {
        if let Some(rate) = rate {
            self.online.set_sampling_rate(rate);
        }
        if let Some(band) =
            band.filter(|&band| self.filter.as_ref().is_none_or(|filter| filter.band() != band))
        {
            let rate = Recording { rate, ..Recording::default() }.known_rate("a band")?;
            self.filter = Some(Filter::new(band, rate, self.online.channels())?);
        }
        Ok(self)
    }

    /// The recording's columns that hold its channels.
    pub fn columns(&self, recording: &Recording) -> Result<Vec<usize>> {
        matched(self.labels.as_deref(), self.online.channels(), recording)
    }

    /// The rate, labels and annotations that the sources of this recording have.
    pub fn sources_head(&self, recording: &Recording) -> Recording {
        sources_head(recording, self.online.components())
    }

    /// The factor that gives each source the level at which it is now loudest in a channel.
    pub fn levels(&self) -> ndarray::Array1<f64> {
        loudest(&self.online.mixing())
    }

    /// Filters a chunk in place, learns from it and returns its sources.
    pub fn sources(&mut self, chunk: &mut Array2<f64>) -> Result<Array2<f64>> {
        self.filter(chunk)?;
        self.online.process(chunk.view())
    }

    /// Filters a chunk in place, learns from it and returns it without these components.
    pub fn clean(&mut self, chunk: &mut Array2<f64>, components: &[usize]) -> Result<Array2<f64>> {
        self.filter(chunk)?;
        self.online.clean(chunk.view(), components)
    }

    fn filter(&mut self, chunk: &mut Array2<f64>) -> Result<()> {
        super::unmixing::check_width(chunk.ncols(), self.online.channels(), "channels")?;
        if let Some(filter) = &mut self.filter {
            filter.process(chunk.view_mut());
        }
        Ok(())
    }

    /// Checks that the parts fit together, as they may not after loading.
    pub fn check(&self) -> Result<()> {
        self.online.check()?;
        let widths =
            [self.labels.as_ref().map(Vec::len), self.filter.as_ref().map(Filter::channels)];
        ensure!(
            widths.into_iter().flatten().all(|width| width == self.online.channels()),
            Input,
            "the stream's labels or filter do not fit its channels"
        );
        Ok(())
    }
}
