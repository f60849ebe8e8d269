//! One estimate of the unmixing, from its first rough fit to its steady refinement.
//!
//! While young, a track keeps every frame and fits them all again each time their number doubles.
//! Once it has enough, it drops them and takes one Newton step for each hop, at a rate of one over
//! its memory. The memory grows while the steps cancel out, and shrinks when they agree.

use ndarray::{Array1, Array2, ArrayView2, Axis, Zip};
use serde::{Deserialize, Serialize};

use super::watch::{Evidence, LOUD, Verdict, Watch};
use crate::Progress;
use crate::kernel::frames::Converter;
use crate::kernel::linalg::{inverse, multiply};
use crate::kernel::score::{self, BINS, Score};
use crate::separate::Unmixing;
use crate::separate::blocks::{BLOCK, Blocks, Detail, narrowed};
use crate::separate::prepare::{Prepared, column, rounding_noise};

use crate::separate::solve::newton::Preconditioner;
use crate::separate::solve::{Density, Problem, Solver, normalize_rows, spline};

/// The iterations of each fit while young, which bound the delay that it causes.
const ITERATIONS: usize = 32;
/// The finest detail of a density, in standard deviations. The running mean blurs anything finer.
const BLUR: f64 = 0.03;
/// The memory gains this share of each hop: less than all, so that the rough start is forgotten.
const GROWTH: f64 = 0.8;
/// The longest memory, in samples.
const LONGEST_MEMORY: f64 = 2e6;
/// The weight of the newest hop in the trend of the gradient.
const TREND: f64 = 1.0 / 16.0;

/// The fewest samples that give a useful estimate for this many sources.
fn shortest_memory(sources: usize) -> f64 {
    (32 * sources).max(1_024) as f64
}

/// The frames at which a track is grown up. A few sources are so cheap to fit that they can wait
/// until even speech has shown its range.
fn maturity(sources: usize) -> usize {
    (128 * sources).max(65_536 / sources.max(2))
}

/// The frames at which a track is grown up even if its outputs are still blurred.
fn longest_youth(sources: usize) -> usize {
    (4 * maturity(sources)).min((1 << 23) / sources).max(maturity(sources))
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Track {
    /// The sources are `matrix · ((x − mean) · scale)`.
    pub matrix: Array2<f64>,
    pub mean: Array1<f64>,
    pub scale: Array1<f64>,
    /// Columns that span the scaled channels' directions with a source in them.
    span: Array2<f64>,
    /// The output at which each source appears.
    pub slots: Vec<usize>,
    /// The number of samples that the estimate stands on.
    pub memory: f64,
    /// Every frame so far, while young.
    frames: Option<Array2<f64>>,
    histograms: Array2<f32>,
    scores: Vec<Score>,
    /// E[ψ′] of each score.
    slopes: Array1<f64>,
    /// E[ψ′ᵢ yⱼ²] / E[ψ′ᵢ]: 1 for independent sources, and less for those that pause together.
    coupling: Array2<f64>,
    /// Samples counted into the histograms since the scores were fitted to them.
    unfitted: usize,
    /// The running mean of the gradient's direction.
    trend: Array2<f64>,
    watch: Watch,
}

/// A hop as one track sees it.
pub struct Sighting {
    pub verdict: Verdict,
    /// The scaled channels, and the outputs.
    inputs: Blocks,
    outputs: Blocks,

    powers: Array1<f64>,
    cross: Array2<f64>,
}

impl Track {
    fn new(
        matrix: Array2<f64>,
        mean: Array1<f64>,
        scale: Array1<f64>,
        span: Array2<f64>,
        frames: Array2<f64>,
    ) -> Self {
        let count = matrix.nrows();
        Self {
            matrix,
            mean,
            scale,
            span,
            slots: (0..count).collect(),
            memory: frames.nrows() as f64,
            frames: Some(frames),
            histograms: Array2::zeros((count, BINS)),
            scores: vec![Score::Heavy; count],
            slopes: Array1::ones(count),
            coupling: Array2::ones((count, count)),
            unfitted: 0,
            trend: Array2::zeros((count, count)),
            watch: Watch::default(),
        }
    }

    /// A track that trusts a batch fit until it has seen enough to do better.
    pub fn starting_from(unmixing: &Unmixing) -> Self {
        let scale = usable(
            unmixing.mixing.pow2().sum_axis(Axis(1)).mapv(|variance| variance.sqrt().recip()),
        );
        let (matrix, span) = (&unmixing.matrix / &scale, &unmixing.mixing * &column(&scale));
        let track = Self::new(
            matrix,
            unmixing.mean.clone(),
            scale,
            span,
            Array2::zeros((0, unmixing.channels())),
        );
        Self { memory: 4.0 * shortest_memory(unmixing.components()), ..track }
    }

    /// Fits `frames`, with the sources in the slots and signs of the `previous` outputs most like
    /// them. `None` if the frames hold nothing to separate.
    pub fn fit(
        frames: Array2<f64>,
        outputs: usize,
        previous: Option<&Self>,
        seed: u64,
    ) -> Option<Self> {
        let mut prepared =
            Prepared::new(frames.view(), None, &|| rounding_noise(frames.view())).ok()?;
        let count = prepared.whitening.rank().min(outputs);
        prepared.whitening = (count > 0).then(|| prepared.whitening.truncated(count))?;
        let scale = usable(prepared.scale.clone());
        let span = prepared.whitening.inverse.clone();
        // The previous outputs, as unit combinations of the new whitened components.
        let earlier = previous.map(|previous| {
            let mut earlier = multiply(&(&previous.matrix * &previous.scale / &scale), &span);
            normalize_rows(&mut earlier);
            earlier
        });
        let earlier = earlier.filter(|earlier| earlier.iter().all(|value| value.is_finite()));
        let solver = Solver {
            density: Some(Density::Learned),
            max_iterations: ITERATIONS,
            tolerance: 0.01,
            seed,
            progress: Progress::SILENT,
        };
        let problem = Problem { blocks: &prepared.blocks, whitening: &prepared.whitening.matrix };
        // An estimate may sit at a false optimum, which a fresh start by FastICA leads out of. That
        // is dropped once it is dear and the estimate is well founded.
        let dear = count > 16 || frames.nrows() > 8_192;
        let founded = 2.0 * shortest_memory(count)..frames.nrows() as f64;
        let established =
            dear && previous.is_some_and(|previous| founded.contains(&previous.memory));
        let start = earlier.clone().filter(|earlier| earlier.nrows() == count);
        let solved = match start {
            Some(start) if problem.is_blurred(&start) => {
                Solver { max_iterations: 3 * ITERATIONS, ..solver }.solve(problem, start)
            }
            Some(start) if established => solver.polish(problem, start),
            start => solver.solve(problem, start.unwrap_or_else(|| prepared.whitening.start(seed))),
        };
        let mut w = solved.ok()?.w;
        normalize_rows(&mut w);
        let slots = match earlier.zip(previous) {
            Some((earlier, previous)) => line_up(&mut w, &earlier, &previous.slots),
            None => (0..count).collect(),
        };
        let grown = frames.nrows() >= maturity(count)
            && (frames.nrows() >= longest_youth(count) || !problem.is_blurred(&w));
        let matrix = multiply(&w, &prepared.whitening.matrix);
        let mut track = Self { slots, ..Self::new(matrix, prepared.mean, scale, span, frames) };
        let pass = prepared.blocks.through(Some(&track.matrix));
        track.histograms = pass.histograms();
        track.fit_scores();
        let curvature = pass.moments(&track.scores, Detail::Curvature).curvature;
        track.coupling = (curvature / column(&track.slopes)).clamp(0.1, 2.0);
        track.frames.take_if(|_| grown);
        track.is_sound(track.mean.len(), outputs).then_some(track)
    }

    fn fit_scores(&mut self) {
        let (scores, slopes): (Vec<Score>, Vec<f64>) =
            spline::fit_all(&self.histograms, BLUR).into_iter().unzip();
        (self.scores, self.slopes, self.unfitted) = (scores, slopes.into(), 0);
    }

    pub fn is_young(&self) -> bool {
        self.frames.is_some()
    }

    pub fn converter(&self) -> Converter {
        Converter::new(&self.mean.to_vec(), &self.scale.to_vec())
    }

    /// How each source reaches the scaled channels.
    pub fn patterns(&self) -> Array2<f64> {
        multiply(&self.span, &inverse(&multiply(&self.matrix, &self.span)))
    }

    /// Whether it has seen enough to recognise its mixture again.
    pub fn is_worth_keeping(&self) -> bool {
        self.watch.is_trusted() && self.memory >= shortest_memory(self.slots.len())
    }

    /// Looks at a hop, and judges whether this track still separates it.
    pub fn sight(&mut self, hop: ArrayView2<f64>) -> Sighting {
        let (count, channels) = self.matrix.dim();
        let mut blocks = Blocks::zeros(channels, hop.nrows());
        blocks.parts_mut().for_each(|(_, block)| self.converter().convert(hop, block, BLOCK));
        let outputs = blocks.outputs(&narrowed(&self.matrix));
        let pass = outputs.through(None);
        let cross = pass.moments(&self.scores, Detail::Gradient).cross;
        let mut covariance = pass.covariance();
        let powers = covariance.diag().to_owned();
        let moments = pass.powers::<4>();
        let means: Array1<f64> = moments.iter().map(|moments| moments[0]).collect();
        let flatness = moments
            .iter()
            .map(|[_, second, _, fourth]| second * second / (fourth + 1e-30))
            .collect();
        for (mut row, &mean) in covariance.outer_iter_mut().zip(&means) {
            row.scaled_add(-mean, &means);
        }
        let mut unexplained = 0.0;
        if count < channels {
            let rest = Array2::eye(channels) - multiply(&self.patterns(), &self.matrix);
            unexplained =
                blocks.through(Some(&rest)).powers().iter().map(|[_, power]| power).sum::<f64>()
                    / channels as f64;
        }

        let verdict = self.watch.judge(&Evidence {
            covariance,
            power: powers.sum() / count as f64,
            flatness,
            unexplained,
        });
        Sighting { verdict, inputs: blocks, outputs, powers, cross }
    }

    /// Learns from an ordinary hop.
    pub fn learn(&mut self, hop: ArrayView2<f64>, sighting: Sighting, outputs: usize, seed: u64) {
        let Some(frames) = &mut self.frames else {
            return self.step(sighting);
        };
        frames.append(Axis(0), hop).expect("the widths are equal");
        let count = self.matrix.nrows();
        let milestone = if self.memory < maturity(count) as f64 {
            maturity(count)
        } else {
            longest_youth(count)
        };
        if frames.nrows() >= ((2.0 * self.memory) as usize).min(milestone) {
            let frames = std::mem::replace(frames, Array2::zeros((0, hop.ncols())));
            if let Some(better) = Self::fit(frames, outputs, Some(self), seed) {
                *self = Self { watch: std::mem::take(&mut self.watch), ..better };
                self.watch.restart();
            }
        }
    }

    /// One stochastic Newton step on the likelihood.
    fn step(&mut self, sighting: Sighting) {
        let Sighting { inputs, outputs, powers, cross: mut gradient, .. } = sighting;
        let (count, samples) = (self.matrix.nrows(), outputs.samples as f64);
        gradient.diag_mut().fill(0.0);
        self.memory = if self.is_trending(&gradient) {
            (0.8 * self.memory).max(shortest_memory(count))
        } else {
            (self.memory + GROWTH * samples).clamp(4.0 * samples, LONGEST_MEMORY)
        };
        let rate = (samples / self.memory).min(0.5);
        // A burst that looks separated still counts for no more than a loud hop.
        let muted = (LOUD * count as f64 / powers.sum()).min(1.0);
        let variances = powers.mapv(|power| 1.0 + rate * (muted * power - 1.0));
        let mut step =
            Preconditioner::new(&(&self.coupling * &column(&self.slopes) * &variances), 0.1)
                .solve(&gradient)
                * (-rate * muted);
        for ((index, mut row), variance) in step.outer_iter_mut().enumerate().zip(&variances) {
            // No hop may turn a source far, whatever it holds.
            row *= (0.2 / row.dot(&row).sqrt()).min(1.0);
            row[index] = variance.sqrt().recip();
        }
        let moved = multiply(&step, &self.matrix);
        if moved.sum().is_finite() {
            self.matrix = moved;
        }
        for ((mean, scale), [offset]) in
            self.mean.iter_mut().zip(&self.scale).zip(inputs.through(None).powers())
        {
            *mean += rate * offset / scale;
        }
        self.follow_densities(&outputs);
    }

    /// Whether recent gradients agree with each other more than noise would.
    fn is_trending(&mut self, gradient: &Array2<f64>) -> bool {
        let count = self.slopes.len() as f64;
        let normalised = gradient / &column(&self.slopes.sqrt());
        let length = normalised.pow2().sum().max(1e-30).sqrt();
        self.trend
            .zip_mut_with(&normalised, |trend, new| *trend += TREND * (new / length - *trend));
        let by_chance = TREND / (2.0 - TREND);
        self.trend.pow2().sum() > by_chance * (2.0 + 10.0 / (count * (count - 1.0)).max(1.0).sqrt())
    }

    fn follow_densities(&mut self, outputs: &Blocks) {
        let (block, valid) = outputs.block(0);
        for (mut counts, y) in self.histograms.outer_iter_mut().zip(block.chunks(BLOCK)) {
            score::count(y, valid, |bin| counts[bin] += 1.0);
        }
        self.unfitted += valid;
        // Densities sharpen as the separation improves, so they are remembered for less long.
        let remembered =
            (self.memory / 4.0).clamp(2.0 * shortest_memory(self.slopes.len()), 131_072.0);
        if self.unfitted as f64 >= remembered / 2.0 {
            self.fit_scores();
            let total = self.histograms.row(0).sum();
            let kept = (remembered as f32 / 2.0 / total).min(1.0);
            Zip::from(&mut self.histograms)
                .for_each(|count| *count = if *count > 0.01 { *count * kept } else { 0.0 });
        }
    }

    pub fn is_sound(&self, channels: usize, outputs: usize) -> bool {
        let count = self.slots.len();
        let finite = self
            .matrix
            .iter()
            .chain(&self.mean)
            .chain(&self.scale)
            .chain(&self.span)
            .all(|value| value.is_finite());
        finite
            && (1..=outputs).contains(&count)
            && self.slots.iter().all(|&slot| slot < outputs)
            && (self.matrix.dim(), self.span.dim()) == ((count, channels), (channels, count))
            && (self.mean.len(), self.scale.len()) == (channels, channels)
            && (self.scores.len(), self.slopes.len()) == (count, count)
            && (self.histograms.dim(), self.trend.dim()) == ((count, BINS), (count, count))
            && self.histograms.iter().all(|count| (0.0..1e9).contains(count))
            && self.coupling.dim() == (count, count)
            && self.unfitted < 1 << 30
            && self.frames.as_ref().is_none_or(|frames| frames.ncols() == channels)
    }
}

/// Gives a flat channel the scale of the others, so that its coming alive can be seen.
fn usable(scale: Array1<f64>) -> Array1<f64> {
    let typical =
        scale.iter().copied().filter(|scale| scale.is_normal()).reduce(f64::min).unwrap_or(1.0);
    scale.mapv(|scale| if scale.is_normal() { scale } else { typical })
}

/// Pairs the rows of `w` with the `earlier` rows, most alike first, and matches their signs.
/// Returns each row's slot: its partner's, or else the first that is free.
fn line_up(w: &mut Array2<f64>, earlier: &Array2<f64>, earlier_slots: &[usize]) -> Vec<usize> {
    let likeness = multiply(w, &earlier.t());
    let mut pairs: Vec<((usize, usize), f64)> =
        likeness.indexed_iter().map(|(pair, &value)| (pair, value)).collect();
    pairs.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    let (mut slots, mut taken) = (vec![None; w.nrows()], vec![false; earlier.nrows()]);
    for ((row, partner), value) in pairs {
        if slots[row].is_none() && !taken[partner] {
            (slots[row], taken[partner]) = (Some(earlier_slots[partner]), true);
            w.row_mut(row).mapv_inplace(|weight| weight * value.signum());
        }
    }
    let mut free = (0..).filter(|slot| !earlier_slots.contains(slot));
    slots.into_iter().filter_map(|slot| slot.or_else(|| free.next())).collect()
}
