//! Learns a source's score function from its histogram, as a linear spline.
//!
//! The spline is the least-squares fit to the true score (Pham and Garat 1997), which needs no
//! normalising constant: it minimises E[ψ² − 2ψ′]. Knots sit at quantiles, so they gather at
//! peaks and edges, and each source gets as many as its samples can pay for.

use std::array::from_fn;
use std::sync::LazyLock;

use ndarray::Array2;

use crate::kernel::linalg::values;
use crate::kernel::parallel;
use crate::kernel::score::{BINS, Score, bin_value};

/// The sizes of spline to choose from. Each has the quantiles of the one before among its own.
const INTERVALS: [usize; 4] = [4, 8, 16, FINEST];
const FINEST: usize = 32;
/// What a finer spline must gain, in units of its noise. Independent samples would need 2; real ones
/// are correlated in time, and the unmixing has been fitted to them as well.
const PENALTY: f64 = 5.0;
/// Samples beyond the outermost quantile knot.
const TAIL: f64 = 4.0;

/// Σ1, Σy and Σy² over the bins below each edge.
struct Cumulative([[f64; 3]; BINS + 1]);

static EDGES: LazyLock<[f64; BINS + 1]> = LazyLock::new(|| from_fn(|edge| bin_value(edge as f64)));

/// A spline's knots, as edges of bins, and its value at each.
struct Candidate {
    count: usize,
    knots: [usize; FINEST + 1],
    values: [f64; FINEST + 1],
    /// The Fisher information that it finds, and the part of that which noise would give anyway.
    information: f64,
    noise: f64,
}

impl Cumulative {
    /// Each count is spread over its neighbours, so that knots fall on both sides of a sharp peak.
    fn gather(&mut self, counts: &[f32; BINS]) {
        let edges = &*EDGES;
        let (mut sums, mut before, mut own) = ([0.0; 3], 0.0, f64::from(counts[0]));
        for bin in 0..BINS {
            let after = counts.get(bin + 1).map_or(0.0, |&count| count.into());
            let (count, middle) =
                (0.25 * (before + 2.0 * own + after), 0.5 * (edges[bin] + edges[bin + 1]));
            sums = [sums[0] + count, sums[1] + count * middle, sums[2] + count * middle * middle];
            (self.0[bin + 1], before, own) = (sums, own, after);
        }
    }

    fn total(&self) -> f64 {
        self.0[BINS][0]
    }

    /// The edges that the finest spline would have as knots, from the first sample to the last.
    fn quantiles(&self) -> [usize; FINEST + 1] {
        let total = self.total();
        let reach = (total / TAIL).ln().max(1.0);
        let mut below: [f64; FINEST + 1] = [total / 2.0; FINEST + 1];
        for step in 1..FINEST / 2 {
            let s = 1.0 - 2.0 * step as f64 / FINEST as f64;
            below[step] = total / (1.0 + (reach * (0.4 * s + 0.6 * s.powi(3))).exp());
            below[FINEST - step] = total - below[step];
        }
        (below[0], below[FINEST]) = (0.01, total - 0.01);
        // The searches go in step, so that none waits for its own last look.
        let mut edges = [0; FINEST + 1];
        for half in (0..BINS.ilog2()).rev().map(|power| 1 << power) {
            for (edge, &count) in edges.iter_mut().zip(&below) {
                *edge += half * usize::from(self.0[*edge + half][0] <= count);
            }
        }
        from_fn(|step| edges[step] + usize::from(step >= FINEST / 2))
    }

    /// The spline on some of the `quantiles`, of about this many intervals, each populous or wide.
    fn spline(&self, quantiles: &[usize], intervals: usize, populous: f64, blur: f64) -> Candidate {
        let (edges, last) = (&*EDGES, quantiles[FINEST]);
        let apart = |low: usize, high: usize| {
            let count = self.0[high][0] - self.0[low][0];
            (high > low)
                & ((count >= populous) | ((count >= 2.0 * TAIL) & (edges[high] - edges[low] > 0.5)))
        };
        let (mut knots, mut count) = ([quantiles[0]; FINEST + 1], 1);
        for &edge in quantiles[..FINEST].iter().step_by(FINEST / intervals).skip(1) {
            knots[count] = edge;
            count += usize::from(apart(knots[count - 1], edge) & apart(edge, last));
        }
        knots[count] = last;
        self.solve(knots, count + 1, blur)
    }

    /// The least-squares values at the first `count` knots.
    fn solve(&self, knots: [usize; FINEST + 1], count: usize, blur: f64) -> Candidate {
        let (edges, share) = (&*EDGES, self.total().recip());
        let [mut diagonal, mut beside, mut right] = [1e-12, 0.0, 0.0].map(|x| [x; FINEST + 1]);
        let mut noise = 0.0;
        for (k, pair) in knots[..count].windows(2).enumerate() {
            let [mass, first, second] =
                from_fn(|power| (self.0[pair[1]][power] - self.0[pair[0]][power]) * share);
            let (low, width) = (edges[pair[0]], edges[pair[1]] - edges[pair[0]]);
            // Moments of u, the position within the interval from 0 to 1.
            let steep = width.recip();
            let u = (first - low * mass) * steep;
            let uu = (second - 2.0 * low * first + low * low * mass) * steep * steep;
            let stiffness = mass * (blur * steep).powi(2);
            diagonal[k] += mass - 2.0 * u + uu + stiffness;
            diagonal[k + 1] += uu + stiffness;
            beside[k] = u - uu - stiffness;
            right[k] -= mass * steep;
            right[k + 1] += mass * steep;
            noise += 4.4 * share / (width * width + 4.4 * blur * blur);
        }
        // Elimination leaves in `beside` each row's share of the next, and in `values` its own.
        let (mut values, mut carried) = ([0.0; FINEST + 1], (0.0, 0.0));
        for k in 0..count {
            let pivot = (diagonal[k] - carried.0).recip();
            values[k] = (right[k] - carried.1) * pivot;
            carried = (beside[k] * beside[k] * pivot, beside[k] * values[k]);
            beside[k] *= pivot;
        }
        for k in (1..count).rev() {
            values[k - 1] -= beside[k - 1] * values[k];
        }
        let information =
            values[..count].iter().zip(right).map(|(value, right)| value * right).sum();
        Candidate { count, knots, values, information, noise }
    }

    fn fit(&self, sources: usize, blur: f64) -> (Score, f64) {
        if self.total() < 1.0 {
            return (Score::Heavy, 1.0);
        }
        // An unmixing row can put one sample for each source wherever it likes; a knot must not notice.
        let (populous, quantiles) =
            ((4.0 * sources as f64).max(self.total().sqrt()), self.quantiles());
        let candidates =
            INTERVALS.map(|intervals| self.spline(&quantiles, intervals, populous, blur));
        let worth = |candidate: &Candidate| candidate.information - PENALTY * candidate.noise;
        let Candidate { count, knots, values, information, .. } = candidates
            .iter()
            .fold(&candidates[0], |best, next| if worth(next) > worth(best) { next } else { best });
        (through(&knots.map(|edge| EDGES[edge])[..*count], values), information.max(1.0))
    }
}

/// The score, and its mean slope E[ψ′], for the histogram of each unit-variance source.
/// `blur` is the width below which detail is ignored.
pub fn fit_all(histograms: &Array2<f32>, blur: f64) -> Vec<(Score, f64)> {
    let histograms = values(histograms).as_chunks::<BINS>().0;
    let fit_some = |some: &[[f32; BINS]]| {
        let mut cumulative = Cumulative([[0.0; 3]; BINS + 1]);
        let fit = |counts| {
            cumulative.gather(counts);
            cumulative.fit(histograms.len(), blur)
        };
        some.iter().map(fit).collect::<Vec<_>>()
    };
    parallel::map(histograms.chunks(32), fit_some).into_iter().flatten().collect()
}

/// The spline through these points.
fn through(places: &[f64], values: &[f64]) -> Score {
    let rise = |(y, score): (&[f64], &[f64])| (score[1] - score[0]) / (y[1] - y[0]);
    let mut slopes: Vec<f64> = places.windows(2).zip(values.windows(2)).map(rise).collect();
    // Beyond the samples the score never turns back, or the density would rise again.
    slopes.insert(0, slopes[0].max(0.0));
    slopes.push(slopes[slopes.len() - 1].max(0.0));
    let bends = places
        .iter()
        .zip(slopes.windows(2))
        .map(|(&place, slope)| (place as f32, (slope[1] - slope[0]) as f32));
    let bends: Vec<(f32, f32)> = bends.filter(|(_, bend)| *bend != 0.0).collect();
    let at_first = slopes[0] * places[0]
        + bends.iter().map(|&(knot, bend)| f64::from(knot) * f64::from(bend)).sum::<f64>();
    Score::Spline { offset: (values[0] - at_first) as f32, slope: slopes[0] as f32, bends }
}
