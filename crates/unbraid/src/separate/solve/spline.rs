//! Learns a source's score function from its histogram, as a linear spline.
//!
//! The spline is the least-squares fit to the true score (Pham and Garat 1997), which needs no
//! normalising constant: it minimises E[ψ² − 2ψ′]. Knots sit at quantiles, so they gather at
//! peaks and edges, and each source gets as many as its samples can pay for.

use ndarray::{Array2, ArrayView1, ArrayView2, Axis};

use crate::kernel::parallel;
use crate::kernel::score::{BINS, Score, bin_value};

/// The sizes of spline to choose from.
const INTERVALS: [usize; 4] = [4, 8, 16, 32];
/// What a finer spline must gain, in units of its noise. Independent samples would need 2; real ones
/// are correlated in time, and the unmixing has been fitted to them as well.
const PENALTY: f64 = 5.0;
/// Samples beyond the outermost quantile knot.
const TAIL: f64 = 4.0;

/// Σ1, Σy and Σy² over the bins below each edge.
struct Cumulative(Vec<[f64; 3]>);

static EDGES: std::sync::LazyLock<Vec<f64>> =
    std::sync::LazyLock::new(|| (0..=BINS).map(|edge| bin_value(edge as f64)).collect());

impl Cumulative {
    fn new(counts: &[f64; BINS]) -> Self {
        let mut sums = [0.0; 3];
        let running = counts.iter().zip(EDGES.windows(2)).map(|(count, edges)| {
            let middle = 0.5 * (edges[0] + edges[1]);
            sums = [sums[0] + count, sums[1] + count * middle, sums[2] + count * middle * middle];
            sums
        });
        Self([[0.0; 3]].into_iter().chain(running).collect())
    }

    fn total(&self) -> f64 {
        self.0[BINS][0]
    }

    /// The first edge with more than `count` samples below it.
    fn edge_above(&self, count: f64) -> usize {
        self.0.partition_point(|sums| sums[0] <= count).min(BINS)
    }

    /// Edges for a spline of about this many intervals, each either populous or wide.
    fn knots(&self, intervals: usize, populous: f64) -> Vec<usize> {
        let total = self.total();
        let reach = (total / TAIL).ln().max(1.0);
        let (first, last) = (self.edge_above(0.01) - 1, self.edge_above(total - 0.01));
        let apart = |low: usize, high: usize| {
            let count = self.0[high][0] - self.0[low][0];
            high > low
                && (count >= populous || (count >= 2.0 * TAIL && EDGES[high] - EDGES[low] > 0.5))
        };
        let mut knots = vec![first];
        for step in 1..intervals {
            let s = 2.0 * step as f64 / intervals as f64 - 1.0;
            let below = total / (1.0 + (-reach * (0.4 * s + 0.6 * s.powi(3))).exp());
            let edge = self.edge_above(below) - usize::from(s < 0.0);
            if apart(knots[knots.len() - 1], edge) && apart(edge, last) {
                knots.push(edge);
            }
        }
        knots.push(last);
        knots
    }

    /// The score at each knot, the Fisher information that the spline finds, and the part of that
    /// which sampling noise would give anyway.
    fn solve(&self, knots: &[usize], blur: f64) -> (Vec<f64>, f64, f64) {
        let (total, count) = (self.total(), knots.len());
        let (mut diagonal, mut beside, mut right) =
            (vec![1e-12; count], vec![0.0; count], vec![0.0; count]);
        let mut noise = 0.0;
        for (k, pair) in knots.windows(2).enumerate() {
            let [mass, first, second] =
                [0, 1, 2].map(|power| (self.0[pair[1]][power] - self.0[pair[0]][power]) / total);
            let (low, width) = (EDGES[pair[0]], EDGES[pair[1]] - EDGES[pair[0]]);
            // Moments of u, the position within the interval from 0 to 1.
            let u = (first - low * mass) / width;
            let uu = (second - 2.0 * low * first + low * low * mass) / (width * width);
            let stiffness = mass * (blur / width).powi(2);
            diagonal[k] += mass - 2.0 * u + uu + stiffness;
            diagonal[k + 1] += uu + stiffness;
            beside[k] = u - uu - stiffness;
            right[k] -= mass / width;
            right[k + 1] += mass / width;
            noise += 4.4 / (total * (width * width + 4.4 * blur * blur));
        }
        let mut values = right.clone();
        for k in 1..count {
            let share = beside[k - 1] / diagonal[k - 1];
            diagonal[k] -= share * beside[k - 1];
            values[k] -= share * values[k - 1];
        }
        for k in (0..count).rev() {
            values[k] = (values[k] - beside[k] * values.get(k + 1).unwrap_or(&0.0)) / diagonal[k];
        }
        let information = values.iter().zip(right).map(|(value, right)| value * right).sum();
        (values, information, noise)
    }
}

/// Spreads each count over its neighbours, so that knots fall on both sides of a sharp peak.
fn smoothed(counts: ArrayView1<f32>) -> [f64; BINS] {
    let mut padded = [0.0; BINS + 2];
    padded[1..].iter_mut().zip(counts).for_each(|(to, &count)| *to = f64::from(count));
    std::array::from_fn(|bin| 0.25 * (padded[bin] + 2.0 * padded[bin + 1] + padded[bin + 2]))
}

/// The score, and its mean slope E[ψ′], for the histogram of each unit-variance source.
/// `blur` is the width below which detail is ignored.
pub fn fit_all(histograms: &Array2<f32>, blur: f64) -> Vec<(Score, f64)> {
    let sources = histograms.nrows();
    let fit_some = |some: ArrayView2<f32>| {
        some.outer_iter().map(|counts| fit(counts, sources, blur)).collect::<Vec<_>>()
    };
    parallel::map(histograms.axis_chunks_iter(Axis(0), 16), fit_some)
        .into_iter()
        .flatten()
        .collect()
}

fn fit(counts: ArrayView1<f32>, sources: usize, blur: f64) -> (Score, f64) {
    let cumulative = Cumulative::new(&smoothed(counts));
    if cumulative.total() < 1.0 {
        return (Score::Heavy, 1.0);
    }
    // An unmixing row can put one sample for each source wherever it likes; a knot must not notice.
    let populous = (4.0 * sources as f64).max(cumulative.total().sqrt());
    let candidate = |intervals: usize| {
        let knots = cumulative.knots(intervals, populous);
        let (values, information, noise) = cumulative.solve(&knots, blur);
        (information - PENALTY * noise, information, knots, values)
    };
    let finer = INTERVALS[1..].iter().copied().map(candidate);
    let (_, information, knots, values) =
        finer.fold(candidate(INTERVALS[0]), |best, next| if next.0 > best.0 { next } else { best });
    let places: Vec<f64> = knots.iter().map(|&edge| EDGES[edge]).collect();
    (through(&places, &values), information.max(1.0))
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
