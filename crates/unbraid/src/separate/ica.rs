//! Independent component analysis of an array.

use ndarray::{Array1, Array2, ArrayView2, Axis};

use super::prepare::{Prepared, column, rounding_noise};
use super::solve::{Density, Problem, Solution, Solver, normalize_rows};
use super::{Diagnostics, Method, Online, OnlineSettings, Rule, Unmixing, notes};
use crate::error::ensure;
use crate::kernel::Sample;
use crate::kernel::linalg::{eigen, inverse, multiply};
use crate::random::seeded;
use crate::{Error, Progress, Result};

/// The most channels that can be separated at once.
pub const MAX_CHANNELS: usize = 1_024;

/// Up to this many components, sources may well outnumber them.
const FEW: usize = 8;

/// The settings of a fit. The defaults need no tuning.
///
/// ```
/// use unbraid::Progress;
/// use unbraid::separate::{Ica, metrics, signals};
///
/// let mixture = signals::Mixture::of_the_paper(6_000, 0);
/// let unmixing = Ica::default().fit(mixture.channels.view(), Progress::SILENT)?;
/// let sources = unmixing.sources(mixture.channels.view())?;
/// assert_eq!(sources.dim(), (6_000, 8));
/// assert!(metrics::amari_index(&unmixing.matrix.dot(&mixture.mixing)) < 0.01);
/// # Ok::<(), unbraid::Error>(())
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Ica {
    /// How to separate; anything but [`Method::Iva`].
    pub method: Method,
    /// How many sources to find; the rank of the data by default.
    pub components: Option<usize>,
    /// Decides the starting point.
    pub seed: u64,
    /// Samples per second, if known. It tells what counts as drift.
    pub rate: Option<f64>,
    /// 1,000 by default.
    pub max_iterations: Option<usize>,
    /// When to stop; each method has its own measure and default.
    pub tolerance: Option<f64>,
}

impl Ica {
    /// Fits `data`, which is (samples, channels).
    pub fn fit<T: Sample>(&self, data: ArrayView2<T>, progress: Progress) -> Result<Unmixing> {
        self.fit_rounded(data, &|| rounding_noise(data), progress)
    }

    /// Fits data whose `rounding` noise can no longer be read from its values.
    pub(super) fn fit_rounded<T: Sample>(
        &self,
        data: ArrayView2<T>,
        rounding: &dyn Fn() -> Vec<f64>,
        progress: Progress,
    ) -> Result<Unmixing> {
        self.check(data.dim())?;
        let mut prepared = Prepared::new(data, self.rate, rounding)?;
        let rank = prepared.whitening.rank();
        ensure!(rank > 0, Input, "every channel is flat, so there is nothing to separate");
        let components = self.components.unwrap_or(rank);
        ensure!(
            components <= rank,
            Parameter,
            "{components} components were asked for, but the data has rank {rank}; ask for {rank} or fewer"
        );
        prepared.whitening = prepared.whitening.truncated(components);
        let problem = Problem { blocks: &prepared.blocks, whitening: &prepared.whitening.matrix };
        let start = || prepared.whitening.start(self.seed);
        let (method, solution) = match self.method {
            Method::Iva => {
                return Err(Error::Parameter("iva has no unmixing matrix; use IVA for it".into()));
            }
            Method::Auto if components <= FEW => self.solve_few(problem, start(), progress)?,
            method @ (Method::Auto | Method::Picard | Method::FastIca) => {
                (method, self.solver(method, progress).solve(problem, start())?)
            }
            online => {
                let w = self.one_pass(online.try_into()?, data, &prepared, progress)?;
                let converged = online == Method::Online || has_separated(problem, &w)?;
                (online, Solution { w, history: Vec::new(), converged })
            }
        };
        let mut unmixing = Self { method, ..*self }.finish(prepared, solution, rank, data.dim())?;
        unmixing.diagnostics.notes.extend((method != self.method).then(|| notes::CROWDED.into()));
        Ok(unmixing)
    }

    fn solver<'a>(&self, method: Method, progress: Progress<'a>) -> Solver<'a> {
        let (density, tolerance) = match method {
            Method::FastIca => (None, 1e-4),
            Method::Picard => (Some(Density::Extended), 5e-4),
            _ => (Some(Density::Learned), 2e-4),
        };
        Solver {
            density,
            max_iterations: self.max_iterations.unwrap_or(1_000),
            tolerance: self.tolerance.unwrap_or(tolerance),
            seed: self.seed,
            progress,
        }
    }

    /// With too few channels, a learned density gains by lumping sparse sources into one output with
    /// a quiet baseline: a foetal heart with part of the mother's. Then FastICA's result is kept.
    fn solve_few(
        &self,
        problem: Problem,
        start: Array2<f64>,
        progress: Progress,
    ) -> Result<(Method, Solution)> {
        let fastica = self.solver(Method::FastIca, progress);
        let plain = Solver { max_iterations: fastica.max_iterations.min(100), ..fastica }
            .solve(problem, start)?;
        let mut learned = self.solver(Method::Auto, progress).solve(problem, plain.w.clone())?;
        normalize_rows(&mut learned.w);
        let crowded =
            plain.converged && problem.is_crowded(&plain.w) && problem.is_crowded(&learned.w);
        Ok(if crowded { (Method::FastIca, plain) } else { (Method::Auto, learned) })
    }

    /// The matrix that an online rule ends at, as it acts on the whitened components.
    fn one_pass<T: Sample>(
        &self,
        rule: Rule,
        data: ArrayView2<T>,
        prepared: &Prepared,
        progress: Progress,
    ) -> Result<Array2<f64>> {
        let count = prepared.whitening.rank();
        let mut online = Online::new(
            rule,
            data.ncols(),
            OnlineSettings { components: Some(count), learning_rate: None, seed: self.seed },
        )?;
        if let Some(rate) = self.rate {
            online.set_sampling_rate(rate);
        }
        for chunk in data.axis_chunks_iter(Axis(0), 16_384) {
            online.process(chunk)?;
            progress.report("learning", online.samples_seen() as usize, data.nrows())?;
        }
        let mut w = multiply(&online.matrix(), &prepared.in_channels(&Array2::eye(count)).1);
        // An output that found no source takes a direction that the others leave out.
        let unused = eigen(&multiply(&w.t(), &w)).1;
        let idle = w.rows_mut().into_iter().filter(|row| row.iter().all(|&weight| weight == 0.0));
        idle.zip((0..count).rev()).for_each(|(mut row, index)| row.assign(&unused.column(index)));
        normalize_rows(&mut w);
        Ok(w)
    }

    fn check(&self, (samples, channels): (usize, usize)) -> Result<()> {
        ensure!(
            samples > 0 && channels > 0,
            Input,
            "the data is empty: {samples} samples of {channels} channels"
        );
        ensure!(
            channels > 1,
            Input,
            "there is only 1 channel; separation needs at least 2, and as many as there are sources"
        );
        ensure!(
            samples > channels,
            Input,
            "{samples} samples are too few for {channels} channels; use a longer recording or, if the data is (channels, samples), transpose it"
        );
        ensure!(
            channels <= MAX_CHANNELS,
            Input,
            "{channels} channels are more than the limit of {MAX_CHANNELS}; choose some of them"
        );
        ensure!(
            self.components != Some(0),
            Parameter,
            "the number of components must be at least 1"
        );
        ensure!(
            self.max_iterations != Some(0),
            Parameter,
            "the iteration limit must be at least 1"
        );
        ensure!(
            self.tolerance.is_none_or(|tolerance| tolerance > 0.0),
            Parameter,
            "the tolerance must be above 0"
        );
        self.rate.map_or(Ok(()), crate::dsp::check_rate)
    }

    /// Puts the components in their defined scale, order and sign, and describes the fit.
    fn finish(
        &self,
        prepared: Prepared,
        solution: Solution,
        rank: usize,
        shape: (usize, usize),
    ) -> Result<Unmixing> {
        let Solution { mut w, history, converged } = solution;
        normalize_rows(&mut w);
        let spread = prepared.whitening.spread.mapv(|spread| spread.max(f64::MIN_POSITIVE));
        let patterns = multiply(&prepared.whitening.inverse, &inverse(&w)) / column(&spread);
        ensure!(
            patterns.iter().all(|weight| weight.is_finite()),
            Diverged,
            "the fit diverged; try the method fastica, or fewer components"
        );
        let (w, variance_share) = arranged(w, &patterns);
        let gaussian = gaussian_components(&prepared, &w);
        let (matrix, mixing) = prepared.in_channels(&w);
        let mut diagnostics = Diagnostics {
            method: self.method,
            rank,
            iterations: history.len().max(1),
            converged,
            history: history.into(),
            variance_share,
            left_out: prepared.left_out,
            high_pass: prepared.high_pass,
            notes: Vec::new(),
        };
        diagnostics.notes = notes::describe(&diagnostics, shape, self.rate, &gaussian);
        Ok(Unmixing { matrix, mixing, mean: prepared.mean, diagnostics })
    }
}

/// The published rules can fail without a sign. They have not if their outputs are uncorrelated,
/// and a step of FastICA would hardly turn them.
fn has_separated(problem: Problem, w: &Array2<f64>) -> Result<bool> {
    let correlations = multiply(w, &w.t()) - Array2::<f64>::eye(w.nrows());
    let step = Solver {
        density: None,
        max_iterations: 1,
        tolerance: 0.02,
        seed: 0,
        progress: Progress::SILENT,
    };
    Ok(correlations.iter().all(|r| r.abs() < 0.15) && step.solve(problem, w.clone())?.converged)
}

/// The rows of `w`, strongest first and signed by their largest weight, with their shares of
/// variance. `patterns` is the mixing matrix for channels of unit variance.
fn arranged(w: Array2<f64>, patterns: &Array2<f64>) -> (Array2<f64>, Array1<f64>) {
    let shares = patterns.pow2().sum_axis(Axis(0)) / patterns.nrows() as f64;
    let largest = |a: f64, &b: &f64| if b.abs() > a.abs() { b } else { a };
    let signs = patterns.map_axis(Axis(0), |pattern| pattern.fold(0.0, largest).signum());
    let mut order: Vec<usize> = (0..w.nrows()).collect();
    order.sort_by(|&a, &b| shares[b].total_cmp(&shares[a]));
    ((w * column(&signs)).select(Axis(0), &order), shares.select(Axis(0), &order))
}

/// A sample clears most components of being Gaussian; only the rest need the whole recording.
fn gaussian_components(prepared: &Prepared, w: &Array2<f64>) -> Vec<usize> {
    let (blocks, matrix) = (&prepared.blocks, multiply(w, &prepared.whitening.matrix));
    let factor = blocks.samples / (256 * w.nrows()).max(2_048);
    if factor >= 8
        && notes::gaussian_outputs(&blocks.thinned(factor, &mut seeded(0, 0)), &matrix).len() < 2
    {
        return Vec::new();
    }
    notes::gaussian_outputs(blocks, &matrix)
}
