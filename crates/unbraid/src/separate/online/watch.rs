//! Judges how separated a track's outputs are, against their own recent level.

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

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
pub struct Evidence {
    /// Of the outputs, about the hop's own mean.
    pub covariance: Array2<f64>,
    /// E[y²]² / E[y⁴] of each output: the kurtosis, in a form that one spike cannot blow up.
    pub flatness: Array1<f64>,
    /// The mean square of the outputs.
    pub power: f64,
    /// The share of the channels' power that no output explains.
    pub unexplained: f64,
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

    pub fn judge(&mut self, evidence: &Evidence) -> Verdict {
        let variance = evidence.covariance.diag().mean().unwrap_or(0.0);
        let quiet = variance < QUIET && evidence.unexplained < QUIET;
        self.quiet_hops = if quiet { self.quiet_hops.saturating_add(1) } else { 0 };
        self.loud_hops = if evidence.power > LOUD { self.loud_hops.saturating_add(1) } else { 0 };
        if self.quiet_hops > LONG_QUIET
            || self.loud_hops > LONG_LOUD
            || !evidence.flatness.sum().is_finite()
        {
            return Verdict::Odd;
        }
        if quiet {
            return Verdict::Silent;
        }
        let count = evidence.flatness.len();
        if (self.covariance.dim(), self.flatness.len(), self.usual_flatness.len())
            != ((count, count), count, count)
        {
            self.covariance = Array2::zeros((count, count));
            (self.flatness, self.usual_flatness) =
                (evidence.flatness.clone(), evidence.flatness.clone());
            self.ordinary_hops = self.ordinary_hops.min(LEARNING / 2);
        }
        // Loud hops count no more than usual ones, so that a single one soon fades.
        let weight = RECENT / variance.max(1.0);
        self.covariance.zip_mut_with(&evidence.covariance, |recent, new| {
            *recent = (1.0 - RECENT) * *recent + weight * new
        });
        self.flatness
            .zip_mut_with(&evidence.flatness, |recent, new| *recent += RECENT * (new - *recent));
        // Mixing moves an output towards a Gaussian; no other change of shape is a sign of it.
        let lost = |(&recent, &usual): (&f64, &f64)| {
            (recent.clamp(usual.min(GAUSSIAN), usual.max(GAUSSIAN)) - usual).powi(2)
        };
        let reshaped =
            self.flatness.iter().zip(&self.usual_flatness).map(lost).sum::<f64>() / count as f64;
        // Kurtosis that swings either way by itself, as that of speech does, says little.
        let swing = (&self.flatness - &self.usual_flatness).pow2().sum() / count as f64;
        let signs = [
            dependence(&self.covariance),
            reshaped,
            evidence.unexplained / evidence.power.max(1.0),
        ];
        if evidence.power > LOUD {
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

        self.usual_signs
            .iter_mut()
            .zip([signs[0], 0.7 * swing, signs[2]])
            .for_each(|(usual, sign)| *usual += weight * (sign - *usual));
        self.usual_flatness
            .zip_mut_with(&evidence.flatness, |usual, new| *usual += weight * (new - *usual));
        Verdict::Ordinary
    }
}

/// The mean squared correlation between outputs. An output that is nearly silent holds only leakage
/// from the others, which is no sign of trouble, so variances are floored.
fn dependence(covariance: &Array2<f64>) -> f64 {
    let count = covariance.nrows();
    let floor = 0.02 * covariance.diag().sum() / count as f64 + 1e-30;
    let inverse = covariance.diag().mapv(|variance| (variance + floor).recip());
    let own: f64 = covariance
        .diag()
        .iter()
        .zip(&inverse)
        .map(|(variance, inverse)| (variance * inverse).powi(2))
        .sum();
    (inverse.dot(&covariance.pow2().dot(&inverse)) - own) / (count * (count - 1)).max(1) as f64
}
