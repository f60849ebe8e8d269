//! One estimate of the unmixing, and its youth: until it has enough frames it keeps them all, and
//! fits them again each time their number doubles.

use ndarray::{Array1, Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use super::view::View;
use super::watch::Watch;
use crate::Progress;
use crate::kernel::linalg::{inverse, multiply};
use crate::kernel::score::{BINS, Score};
use crate::separate::pass::Detail;
use crate::separate::prepare::{Prepared, column, rounding_noise};
use crate::separate::solve::{Density, Problem, Solver, normalize_rows, spline};
use crate::separate::{Unmixing, pairing};

/// The iterations of each fit while young, which bound the delay that it causes.
const ITERATIONS: usize = 32;
/// The finest detail of a density, in standard deviations. The running mean blurs anything finer.
const BLUR: f64 = 0.03;

/// The fewest samples that give a useful estimate for this many sources.
pub fn shortest_memory(sources: usize) -> f64 {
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
    pub histograms: Array2<f32>,
    pub scores: Vec<Score>,
    /// E[ψ′] of each score.
    pub slopes: Array1<f64>,
    /// E[ψ′ᵢ yⱼ²] / E[ψ′ᵢ]: 1 for independent sources, and less for those that pause together.
    pub coupling: Array2<f64>,
    /// Samples counted into the histograms since the scores were fitted to them.
    pub unfitted: usize,
    /// The running mean of the gradient's direction.
    pub trend: Array2<f64>,
    pub watch: Watch,
    #[serde(skip)]
    pub view: View,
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
            matrix: matrix.as_standard_layout().into_owned(),
            mean: mean.as_standard_layout().into_owned(),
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
            view: View::default(),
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

    pub fn fit_scores(&mut self) {
        let (scores, slopes): (Vec<Score>, Vec<f64>) =
            spline::fit_all(&self.histograms, BLUR).into_iter().unzip();
        (self.scores, self.slopes, self.unfitted) = (scores, slopes.into(), 0);
    }

    pub fn is_young(&self) -> bool {
        self.frames.is_some()
    }

    /// How each source reaches the scaled channels.
    pub fn patterns(&self) -> Array2<f64> {
        multiply(&self.span, &inverse(&multiply(&self.matrix, &self.span)))
    }

    /// How each source reaches the channels.
    pub fn mixing(&self) -> Array2<f64> {
        self.patterns() / column(&self.scale)
    }

    /// Whether it has seen enough to recognise its mixture again.
    pub fn is_worth_keeping(&self) -> bool {
        self.watch.is_trusted() && self.memory >= shortest_memory(self.slots.len())
    }

    /// Learns from the hop that it has just found ordinary.
    pub fn learn(&mut self, hop: ArrayView2<f64>, outputs: usize, seed: u64) {
        let Some(frames) = &mut self.frames else {
            return self.step();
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
            && [&self.matrix, &self.coupling, &self.trend]
                .iter()
                .all(|part| part.is_standard_layout())
            && self.histograms.is_standard_layout()
            && self.watch.is_sound()
            && self.frames.as_ref().is_none_or(|frames| frames.ncols() == channels)
    }
}

/// Gives a flat channel the scale of the others, so that its coming alive can be seen.
fn usable(scale: Array1<f64>) -> Array1<f64> {
    let typical =
        scale.iter().copied().filter(|scale| scale.is_normal()).reduce(f64::min).unwrap_or(1.0);
    scale.mapv(|scale| if scale.is_normal() { scale } else { typical })
}

/// Gives the rows of `w` the signs of the `earlier` rows most like them. Returns each row's slot:
/// its partner's, or else the first that is free.
fn line_up(w: &mut Array2<f64>, earlier: &Array2<f64>, earlier_slots: &[usize]) -> Vec<usize> {
    let mut slots = vec![None; w.nrows()];
    for (row, partner, sign) in pairing::most_alike(&multiply(w, &earlier.t())) {
        slots[row] = Some(earlier_slots[partner]);
        w.row_mut(row).mapv_inplace(|weight| weight * sign);
    }
    let mut free = (0..).filter(|slot| !earlier_slots.contains(slot));
    slots.into_iter().filter_map(|slot| slot.or_else(|| free.next())).collect()
}
