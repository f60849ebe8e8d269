//! Judges how separated a track's outputs are, against their own recent level.

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use crate::kernel::linalg::{values, values_mut};

/// Mean output variance, of a usual 1, below which a hop is silence and above which it is loud.
const QUIET: f64 = 0.01;
pub const LOUD: f64 = 30.0;
/// Quiet or loud hops in a row after which the signal is taken to have changed its level.
const LONG_QUIET: u32 = 512;
const LONG_LOUD: u32 = 24;
/// The weight of the newest hop in what is recent.
const RECENT: f64 = 0.4;
/// A sign of trouble is odd above its floor plus this many times its usual level. The signs are
/// dependence between the outputs, a loss of their kurtosis, and power that none explains.
const JUMP: f64 = 4.0;
const FLOORS: [f64; 3] = [0.03, 0.0005, 1e-4];
/// How correlated one pair can be by chance, as two voices are that hold the same pitch.
const CHANCE_PAIR: f64 = 0.4;
/// The flatness of a Gaussian.
const GAUSSIAN: f64 = 1.0 / 3.0;
/// Hops that a usual level needs before it is trusted, and over which it is then averaged.
const LEARNING: u32 = 6;
const USUAL: u32 = 128;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Silent,
    Ordinary,
    Odd,
}

/// What one hop shows of a track.
pub struct Evidence<'a> {
    /// Of the outputs about the hop's own mean, row after row.
    pub covariance: &'a [f64],
    /// The means of the first four powers of each output.
    pub powers: &'a [[f64; 4]],
    /// The share of the channels' power that no output explains.
    pub unexplained: f64,
}

impl Evidence<'_> {
    /// E[y²]² / E[y⁴] of each output: the kurtosis, in a form that one spike cannot blow up.
    fn flatness(&self) -> impl Iterator<Item = f64> {
        self.powers.iter().map(|[_, second, _, fourth]| second * second / (fourth + 1e-30))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Watch {
    covariance: Array2<f64>,
    flatness: Array1<f64>,
    usual_flatness: Array1<f64>,
    usual_signs: [f64; 3],
    ordinary_hops: u32,
    quiet_hops: u32,
    loud_hops: u32,
}

impl Watch {
    /// Whether it knows what is usual.
    pub fn is_trusted(&self) -> bool {
        self.ordinary_hops >= LEARNING
    }

    /// Forgets the outputs, which have been fitted anew, but not how separated they were.
    pub fn restart(&mut self) {
        self.covariance = Array2::default((0, 0));
    }

    pub fn is_sound(&self) -> bool {
        self.covariance.is_standard_layout()
    }

    pub fn judge(&mut self, evidence: &Evidence) -> Verdict {
        let count = evidence.powers.len();
        let variance = diagonal(evidence.covariance, count).sum::<f64>() / count as f64;
        let power = evidence.powers.iter().map(|[_, power, ..]| power).sum::<f64>() / count as f64;
        let quiet = variance < QUIET && evidence.unexplained < QUIET;
        self.quiet_hops = if quiet { self.quiet_hops.saturating_add(1) } else { 0 };
        self.loud_hops = if power > LOUD { self.loud_hops.saturating_add(1) } else { 0 };
        if self.quiet_hops > LONG_QUIET
            || self.loud_hops > LONG_LOUD
            || !evidence.flatness().sum::<f64>().is_finite()
        {
            return Verdict::Odd;
        }
        if quiet {
            return Verdict::Silent;
        }
        // Loud hops count no more than usual ones, so that a single one soon fades.
        self.take_in(evidence, RECENT / variance.max(1.0));
        let (reshaped, swing) = self.changes_of_shape();
        let dependence = dependence(values(&self.covariance), count);
        let signs = [dependence, reshaped, evidence.unexplained / power.max(1.0)];
        if power > LOUD {
            // A burst leaves no trace, so that the end of it is seen at once.
            self.covariance.fill(0.0);
            self.flatness.assign(&self.usual_flatness);
        }
        let by_chance = [2.0 * CHANCE_PAIR / (count * (count - 1)).max(1) as f64, 0.0, 0.0];
        if self.is_trusted()
            && (0..3).any(|k| signs[k] > FLOORS[k] + by_chance[k] + JUMP * self.usual_signs[k])
        {
            return Verdict::Odd;
        }
        self.ordinary_hops = self.ordinary_hops.saturating_add(1).min(USUAL);
        let weight = 2.0 / f64::from(self.ordinary_hops + 1);
        // Kurtosis that swings either way by itself, as that of speech does, says little.
        approach(&mut self.usual_signs, [signs[0], 0.7 * swing, signs[2]], weight);
        approach(values_mut(&mut self.usual_flatness), evidence.flatness(), weight);
        Verdict::Ordinary
    }

    /// Adds a hop to what is recent, its covariance with this `weight`.
    fn take_in(&mut self, evidence: &Evidence, weight: f64) {
        let count = evidence.powers.len();
        if (self.covariance.dim(), self.flatness.len(), self.usual_flatness.len())
            != ((count, count), count, count)
        {
            self.covariance = Array2::zeros((count, count));
            self.flatness = evidence.flatness().collect();
            self.usual_flatness = self.flatness.clone();
            self.ordinary_hops = self.ordinary_hops.min(LEARNING / 2);
        }
        for (recent, new) in values_mut(&mut self.covariance).iter_mut().zip(evidence.covariance) {
            *recent = (1.0 - RECENT) * *recent + weight * new;
        }
        approach(values_mut(&mut self.flatness), evidence.flatness(), RECENT);
    }

    /// The mean squared change of flatness: towards a Gaussian's, as mixing moves it, and in all.
    fn changes_of_shape(&self) -> (f64, f64) {
        let (mut lost, mut swing, count) = (0.0, 0.0, self.flatness.len() as f64);
        for (recent, &usual) in values(&self.flatness).iter().zip(values(&self.usual_flatness)) {
            lost += (recent.max(usual.min(GAUSSIAN)).min(usual.max(GAUSSIAN)) - usual).powi(2);
            swing += (recent - usual).powi(2);
        }
        (lost / count, swing / count)
    }
}

/// Moves each value this share of the way to its target.
fn approach(values: &mut [f64], targets: impl IntoIterator<Item = f64>, share: f64) {
    values.iter_mut().zip(targets).for_each(|(value, target)| *value += share * (target - *value));
}

fn diagonal(square: &[f64], count: usize) -> impl Iterator<Item = &f64> {
    square.iter().step_by(count + 1)
}

/// The mean squared correlation between outputs. An output that is nearly silent holds only leakage
/// from the others, which is no sign of trouble, so variances are floored.
fn dependence(covariance: &[f64], count: usize) -> f64 {
    let floor = 0.02 * diagonal(covariance, count).sum::<f64>() / count as f64 + 1e-30;
    let inverse: Vec<f64> =
        diagonal(covariance, count).map(|variance| (variance + floor).recip()).collect();
    let below = |(i, row): (usize, &[f64])| {
        let terms =
            row[..i].iter().zip(&inverse).map(|(shared, inverse)| shared * shared * inverse);
        inverse[i] * terms.sum::<f64>()
    };
    let total: f64 = covariance.chunks(count).enumerate().map(below).sum();
    2.0 * total / (count * (count - 1)).max(1) as f64
}
