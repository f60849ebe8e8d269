//! Judges how separated a track's outputs are, against their own recent level.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

/// Mean output power, of a usual 1, below which a hop is silence and above which it is a burst.
const QUIET: f64 = 0.01;
const LOUD: f64 = 30.0;
/// Hops of silence after which the signal is taken to have become that faint.
const LONG_SILENCE: u32 = 512;
/// The weight of the newest hop in the outputs' recent covariance.
const RECENT: f64 = 0.4;
/// A sign of trouble is odd above its floor plus this many times its usual level.
const JUMP: f64 = 4.0;
const FLOORS: [f64; 3] = [0.03, 0.03, 1e-4];
/// Hops that a usual level needs before it is trusted, and over which it is then averaged.
const LEARNING: u32 = 4;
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
    /// The mean square of the outputs.
    pub power: f64,
    /// How badly the learned densities fit the outputs.
    pub misfit: f64,
    /// The share of the channels' power that no output explains.
    pub unexplained: f64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Watch {
    recent: Array2<f64>,
    /// The usual dependence, misfit and unexplained power.
    usual: [f64; 3],
    ordinary_hops: u32,
    silent_hops: u32,
}

impl Watch {
    /// Forgets the recent outputs, but not what is usual.
    pub fn forget_recent(&mut self) {
        self.recent = Array2::default((0, 0));
    }

    pub fn judge(&mut self, evidence: &Evidence) -> Verdict {
        let variance = evidence.covariance.diag().mean().unwrap_or(0.0);
        if variance < QUIET && evidence.unexplained < QUIET {
            self.silent_hops = self.silent_hops.saturating_add(1);
            return if self.silent_hops > LONG_SILENCE { Verdict::Odd } else { Verdict::Silent };
        }
        self.silent_hops = 0;
        if evidence.power.is_nan() || evidence.power > LOUD {
            return Verdict::Odd;
        }
        if self.recent.dim() != evidence.covariance.dim() {
            self.recent = Array2::zeros(evidence.covariance.dim());
        }
        // Loud hops count no more than usual ones, so that a single one soon fades.
        let weight = RECENT / variance.max(1.0);
        self.recent.zip_mut_with(&evidence.covariance, |recent, new| {
            *recent = (1.0 - RECENT) * *recent + weight * new
        });
        let signs = [dependence(&self.recent), evidence.misfit, evidence.unexplained];
        let jumped = (0..3).any(|k| signs[k] > FLOORS[k] + JUMP * self.usual[k]);
        if jumped && self.ordinary_hops >= LEARNING {
            return Verdict::Odd;
        }
        self.ordinary_hops = self.ordinary_hops.saturating_add(1).min(USUAL);
        for (usual, sign) in self.usual.iter_mut().zip(signs) {
            *usual += (sign - *usual) * 2.0 / f64::from(self.ordinary_hops + 1);
        }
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
