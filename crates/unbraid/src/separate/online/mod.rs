//! Separation of a stream, sample by sample as it arrives.

mod adaptive;
mod drift;
mod paper;
mod steady;
mod track;
mod view;
mod watch;

use ndarray::{Array1, Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use super::prepare::column;
use super::unmixing::{check_width, distinct};
use super::{Diagnostics, MAX_CHANNELS, Method, Unmixing};
use crate::error::ensure;
use crate::kernel::Sample;
use crate::{Error, Result};
use adaptive::Adaptive;
use paper::Paper;

/// How an [`Online`] separator learns.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rule {
    /// Newton steps with learned densities, at a rate governed by how separated the outputs are.
    #[default]
    Auto,
    /// The kurtosis-adaptive rule of Sun et al., exactly as published.
    Kurtosis,
    /// The same rule at a fixed rate.
    Fixed,
}

impl From<Rule> for Method {
    fn from(rule: Rule) -> Self {
        match rule {
            Rule::Auto => Self::Online,
            Rule::Kurtosis => Self::Kurtosis,
            Rule::Fixed => Self::Fixed,
        }
    }
}

impl TryFrom<Method> for Rule {
    type Error = Error;

    fn try_from(method: Method) -> Result<Self> {
        match method {
            Method::Auto | Method::Online => Ok(Self::Auto),
            Method::Kurtosis => Ok(Self::Kurtosis),
            Method::Fixed => Ok(Self::Fixed),
            _ => Err(Error::Parameter(format!(
                "{method} needs the whole recording; the online rules are auto, kurtosis and fixed"
            ))),
        }
    }
}

impl std::str::FromStr for Rule {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let rule = name.parse::<Method>().ok().and_then(|method| method.try_into().ok());
        rule.ok_or_else(|| {
            Error::Parameter(format!(
                "there is no online rule {name:?}; the rules are auto, kurtosis and fixed"
            ))
        })
    }
}

/// The optional settings of an [`Online`] separator.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct OnlineSettings {
    /// The number of outputs, for [`Rule::Auto`]; one for each channel by default.
    pub components: Option<usize>,
    /// η₀ of the published rules: 0.01 for [`Rule::Kurtosis`] and 0.001 for [`Rule::Fixed`] by default.
    pub learning_rate: Option<f64>,
    /// Decides the starting point of [`Rule::Auto`].
    pub seed: u64,
}

/// A separator that learns as it goes. Each output depends only on the samples up to it, and not on
/// how they were cut into chunks. Saved and loaded, it continues exactly.
///
/// ```
/// use ndarray::Axis;
/// use unbraid::separate::{Online, OnlineSettings, Rule, signals::Mixture};
///
/// let mixture = Mixture::of_the_paper(6_000, 0);
/// let mut online = Online::new(Rule::Auto, 8, OnlineSettings::default())?;
/// for chunk in mixture.channels.axis_chunks_iter(Axis(0), 100) {
///     let sources = online.process(chunk)?;
///     assert_eq!(sources.dim(), (100, 8));
/// }
/// assert!(mixture.cross_talk(&online.matrix()) < 1.0);
/// # Ok::<(), unbraid::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Online {
    learner: Learner,
    samples_seen: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Learner {
    Adaptive(Box<Adaptive>),
    Paper(Paper),
}

impl Online {
    /// A separator that has seen nothing yet.
    pub fn new(rule: Rule, channels: usize, settings: OnlineSettings) -> Result<Self> {
        let OnlineSettings { components, learning_rate, seed } = settings;
        ensure!(
            (2..=MAX_CHANNELS).contains(&channels),
            Input,
            "separation needs 2 to {MAX_CHANNELS} channels, not {channels}; arrays are (samples, channels)"
        );
        let outputs = components.unwrap_or(channels);
        ensure!(
            (1..=channels).contains(&outputs),
            Parameter,
            "{channels} channels give 1 to {channels} components, not {outputs}"
        );
        let learner = if rule == Rule::Auto {
            ensure!(
                learning_rate.is_none(),
                Parameter,
                "the rule auto sets its own learning rate; give one only with kurtosis or fixed"
            );
            Learner::Adaptive(Box::new(Adaptive::new(channels, outputs, seed)))
        } else {
            ensure!(
                outputs == channels,
                Parameter,
                "the published rule has one output for each channel; for fewer, use the method online"
            );
            Learner::Paper(Paper::new(channels, rule == Rule::Kurtosis, learning_rate)?)
        };
        Ok(Self { learner, samples_seen: 0 })
    }

    /// The rule [`Rule::Auto`], starting from a batch fit and keeping its order and signs.
    pub fn starting_from(unmixing: &Unmixing) -> Self {
        Self {
            learner: Learner::Adaptive(Box::new(Adaptive::starting_from(unmixing))),
            samples_seen: 0,
        }
    }

    /// Gives the samples per second, which tell [`Rule::Auto`] what counts as drift. If the first
    /// 24 s have any, it is passed over in learning. This has no effect once samples have been seen.
    pub fn set_sampling_rate(&mut self, rate: f64) {
        if let (Learner::Adaptive(adaptive), 0) = (&mut self.learner, self.samples_seen) {
            adaptive.look_for_drift(rate);
        }
    }

    /// Learns from a chunk of (samples, channels) and returns its sources.
    /// A sample with a missing value is not learned from, and is missing in the output.
    pub fn process<T: Sample>(&mut self, chunk: ArrayView2<T>) -> Result<Array2<T>> {
        check_width(chunk.ncols(), self.channels(), "channels")?;
        let sources = match &mut self.learner {
            Learner::Adaptive(adaptive) => adaptive.process(chunk),
            Learner::Paper(paper) => paper.process(chunk)?,
        };
        self.samples_seen += chunk.nrows() as u64;
        Ok(sources)
    }

    /// Learns from a chunk and returns its channels, less what these components add to them.
    pub fn clean<T: Sample>(
        &mut self,
        chunk: ArrayView2<T>,
        components: &[usize],
    ) -> Result<Array2<T>> {
        check_width(chunk.ncols(), self.channels(), "channels")?;
        let components = distinct(components, self.components())?;
        let Learner::Adaptive(adaptive) = &mut self.learner else {
            return Err(Error::Parameter(
                "the published rules only give sources; to remove components, use the rule auto"
                    .into(),
            ));
        };
        self.samples_seen += chunk.nrows() as u64;
        Ok(adaptive.clean(chunk, &components))
    }

    /// The rule in use.
    pub fn rule(&self) -> Rule {
        match &self.learner {
            Learner::Adaptive(_) => Rule::Auto,
            Learner::Paper(paper) if paper.adapts() => Rule::Kurtosis,
            Learner::Paper(_) => Rule::Fixed,
        }
    }

    /// The number of channels.
    pub fn channels(&self) -> usize {
        match &self.learner {
            Learner::Adaptive(adaptive) => adaptive.channels(),
            Learner::Paper(paper) => paper.channels(),
        }
    }

    /// The number of outputs.
    pub fn components(&self) -> usize {
        match &self.learner {
            Learner::Adaptive(adaptive) => adaptive.outputs(),
            Learner::Paper(paper) => paper.channels(),
        }
    }

    /// The whole current unmixing matrix, (components, channels): the sources are
    /// `matrix · (x − mean)`. An output for which no source has been found has a row of zeros.
    pub fn matrix(&self) -> Array2<f64> {
        match &self.learner {
            Learner::Adaptive(adaptive) => adaptive.matrix(),
            Learner::Paper(paper) => paper.matrix(),
        }
    }

    /// How each output reaches the channels, (channels, components).
    pub fn mixing(&self) -> Array2<f64> {
        match &self.learner {
            Learner::Adaptive(adaptive) => adaptive.mixing(),
            Learner::Paper(paper) => crate::kernel::linalg::inverse(&paper.matrix()),
        }
    }

    /// The current mean of each channel; zero for the published rules, which take none away.
    pub fn mean(&self) -> Array1<f64> {
        match &self.learner {
            Learner::Adaptive(adaptive) => adaptive.mean(),
            Learner::Paper(paper) => Array1::zeros(paper.channels()),
        }
    }

    /// The current matrices, fixed, with the outputs in their present order and sign.
    pub fn unmixing(&self) -> Unmixing {
        let (matrix, mixing) = (self.matrix(), self.mixing());
        let powers = mixing.pow2();
        let totals = powers
            .sum_axis(Axis(1))
            .mapv(|total| total.max(f64::MIN_POSITIVE) * self.channels() as f64);
        let diagnostics = Diagnostics {
            method: self.rule().into(),
            rank: matrix.outer_iter().filter(|row| row.iter().any(|&weight| weight != 0.0)).count(),
            iterations: 1,
            converged: true,
            variance_share: (powers / column(&totals)).sum_axis(Axis(0)),
            ..Diagnostics::default()
        };
        Unmixing { matrix, mixing, mean: self.mean(), diagnostics }
    }

    /// The current learning rate: the weight of one new sample.
    pub fn rate(&self) -> f64 {
        match &self.learner {
            Learner::Adaptive(adaptive) => adaptive.rate(),
            Learner::Paper(paper) => paper.rate(),
        }
    }

    /// The running kurtosis of each output, which the published rules keep.
    pub fn running_kurtosis(&self) -> Option<&[f64]> {
        match &self.learner {
            Learner::Adaptive(_) => None,
            Learner::Paper(paper) => Some(paper.kurtosis()),
        }
    }

    /// The samples processed so far.
    pub fn samples_seen(&self) -> u64 {
        self.samples_seen
    }

    /// Checks that the parts fit together, as they may not after loading.
    pub fn check(&self) -> Result<()> {
        let sound = match &self.learner {
            Learner::Adaptive(adaptive) => adaptive.is_sound(),
            Learner::Paper(paper) => paper.is_sound(),
        };
        ensure!(
            sound && (2..=MAX_CHANNELS).contains(&self.channels()) && self.samples_seen < 1 << 62,
            Input,
            "the parts of the stream's state do not fit together"
        );
        Ok(())
    }
}
