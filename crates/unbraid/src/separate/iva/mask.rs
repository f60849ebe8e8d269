//! Moves what linear filters leave of one talker in another's signal back to its owner.

use super::spectrogram::{Spectrogram, Transform};
use crate::kernel::bins::{self, Bins};
use crate::kernel::parallel;

/// The signals after [`bins::reassign`].
pub(super) fn mask(
    transform: &Transform,
    mut talkers: Vec<Spectrogram>,
    leak: f32,
    length: usize,
) -> Vec<Vec<f32>> {
    let mut pieces: Vec<_> =
        talkers.iter_mut().map(|talker| talker.cells.chunks_mut(1024)).collect();
    let together = || pieces.iter_mut().map(Iterator::next).collect::<Option<Vec<&mut [Bins]>>>();
    parallel::map(std::iter::from_fn(together), |mut cells| bins::reassign(&mut cells, leak));
    parallel::map(&talkers, |talker| transform.synthesise(talker, length))
}

/// The share of a talker's power that reaches the other signals. Speech is sparse, so where one
/// talker dominates most, the rest is mainly its leak; the mean leak is well above that low quantile.
pub(super) fn leak(talkers: &[Spectrogram]) -> f32 {
    const SAMPLES: usize = 4096;
    let count = talkers[0].cells.len();
    let mut ratios: Vec<(f32, f32)> = Vec::new();
    for cell in (0..count).step_by((count / SAMPLES) | 1) {
        let powers = talkers.iter().map(|talker| talker.cells[cell].power()[cell % 16]);
        let total: f32 = powers.clone().sum();
        ratios.extend(powers.map(|own| ((total - own) / (own + 1e-20), own.sqrt())));
    }
    let mut left = 0.25 * ratios.iter().map(|(_, weight)| weight).sum::<f32>();
    ratios.retain(|(ratio, _)| *ratio < 0.05);
    ratios.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let quartile = ratios.into_iter().find(|(_, weight)| {
        left -= weight;
        left <= 0.0
    });
    quartile.map_or(1.0, |(ratio, _)| 20.0 * ratio)
}
