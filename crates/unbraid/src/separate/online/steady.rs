//! What a track does with each hop: it judges it and, once grown up, takes one Newton step at a
//! rate of one over its memory. The memory grows while the steps cancel out, and shrinks when they
//! agree.

use ndarray::{Array2, ArrayView2};

use super::track::{Track, shortest_memory};
use super::view::View;
use super::watch::{Evidence, LOUD, Verdict};
use crate::kernel::aligned::LINE;
use crate::kernel::linalg::{multiply, values, values_mut};
use crate::kernel::score;
use crate::separate::blocks::BLOCK;
use crate::separate::solve::newton::precondition;

/// The memory gains this share of each hop: less than all, so that the rough start is forgotten.
const GROWTH: f64 = 0.8;
/// The longest memory, in samples.
const LONGEST_MEMORY: f64 = 2e6;
/// The weight of the newest hop in the trend of the gradient.
const TREND: f64 = 1.0 / 16.0;

impl Track {
    /// The outputs for the first `len` frames of a hop.
    pub fn see(&mut self, hop: ArrayView2<f64>, len: usize) -> &mut View {
        if self.view.is_blank() {
            self.view.estimate(&self.matrix, &self.mean, &self.scale);
        }
        self.view.extend(hop, len);
        &mut self.view
    }

    /// Judges whether this track still separates a whole hop.
    pub fn judge(&mut self, hop: ArrayView2<f64>) -> Verdict {
        self.see(hop, hop.nrows()).measure();
        let (count, channels) = self.matrix.dim();
        let rest = || Array2::eye(channels) - multiply(&self.patterns(), &self.matrix);
        let unexplained = if count < channels { self.view.power_through(&rest()) } else { 0.0 };
        let View { powers, square, .. } = &self.view;
        self.watch.judge(&Evidence { covariance: values(square), powers, unexplained })
    }

    /// One stochastic Newton step on the likelihood of the hop that was judged last.
    pub(super) fn step(&mut self) {
        let (count, samples) = (self.matrix.nrows(), self.view.len() as f64);
        self.view.measure_gradient(&self.scores);
        values_mut(&mut self.view.square).iter_mut().step_by(count + 1).for_each(|own| *own = 0.0);
        self.memory = if self.is_trending() {
            (0.8 * self.memory).max(shortest_memory(count))
        } else {
            (self.memory + GROWTH * samples).clamp(4.0 * samples, LONGEST_MEMORY)
        };
        let rate = (samples / self.memory).min(0.5);
        let View { powers, square: step, .. } = &mut self.view;
        // A burst that looks separated still counts for no more than a loud hop.
        let muted =
            (LOUD * count as f64 / powers.iter().map(|[_, power, ..]| power).sum::<f64>()).min(1.0);
        let variance = |source: usize| 1.0 + rate * (muted * powers[source][1] - 1.0);
        let (coupling, slopes) = (values(&self.coupling), values(&self.slopes));
        precondition(step, 0.1, |i, j| coupling[i * count + j] * slopes[i] * variance(j));
        for (source, row) in values_mut(step).chunks_mut(count).enumerate() {
            // No hop may turn a source far, whatever it holds.
            let factor = (rate * muted).min(0.2 / squared_length(row).sqrt());
            row.iter_mut().for_each(|turn| *turn *= -factor);
            row[source] = variance(source).sqrt().recip();
        }
        let moved = multiply(step, &self.matrix);
        if moved.sum().is_finite() {
            self.matrix = moved;
        }
        let channels = values_mut(&mut self.mean).iter_mut().zip(values(&self.scale));
        for ((mean, scale), offset) in channels.zip(self.view.offsets()) {
            *mean += rate * offset / scale;
        }
        self.follow_densities();
    }

    /// Whether recent gradients agree with each other more than noise would.
    fn is_trending(&mut self) -> bool {
        let count = self.slopes.len();
        let rows = || values(&self.view.square).chunks(count).zip(values(&self.slopes));
        let total: f64 = rows().map(|(row, slope)| squared_length(row) / slope).sum();
        for (trend, (row, slope)) in values_mut(&mut self.trend).chunks_mut(count).zip(rows()) {
            let unit = (slope * total.max(1e-30)).sqrt().recip();
            trend.iter_mut().zip(row).for_each(|(old, new)| *old += TREND * (new * unit - *old));
        }
        let (by_chance, pairs) = (TREND / (2.0 - TREND), (count * (count - 1)).max(1) as f64);
        squared_length(values(&self.trend)) > by_chance * (2.0 + 10.0 / pairs.sqrt())
    }

    fn follow_densities(&mut self) {
        // Densities sharpen as the separation improves, so they are remembered for less long.
        let remembered =
            (self.memory / 4.0).clamp(2.0 * shortest_memory(self.slopes.len()), 131_072.0);
        // A long memory fills the bins well with one quarter of each hop, taken in turn.
        let len = self.view.len();
        let parts = if remembered >= 32_768.0 && len.is_multiple_of(4 * LINE) { 4 } else { 1 };
        let y = &self.view.outputs()[self.unfitted / len % parts * len / parts..];
        let histograms = values_mut(&mut self.histograms).as_chunks_mut().0;
        score::count(histograms, y, BLOCK, len / parts, parts as f32);
        self.unfitted += len;
        if self.unfitted as f64 >= remembered / 2.0 {
            self.fit_scores();
            let kept = (remembered as f32 / 2.0 / self.histograms.row(0).sum()).min(1.0);
            self.histograms.mapv_inplace(|count| if count > 0.01 { count * kept } else { 0.0 });
        }
    }
}

fn squared_length(vector: &[f64]) -> f64 {
    let vector = ndarray::aview1(vector);
    vector.dot(&vector)
}
