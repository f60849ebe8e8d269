//! Measures of separation.

use ndarray::{Array2, ArrayRef1, ArrayRef2, ArrayView1};

use crate::kernel::linalg::log_determinant;
use crate::kernel::{Sample, parallel};

/// The cross-talk error E of `P = W A` (Sun et al., eq. 8): zero for a scaled permutation.
pub fn cross_talk(p: &ArrayRef2<f64>) -> f64 {
    let spill = |line: ArrayView1<f64>| {
        line.abs().sum() / line.fold(0.0, |most: f64, value| most.max(value.abs())) - 1.0
    };
    p.rows().into_iter().chain(p.columns()).map(spill).sum()
}

/// The cross-talk error scaled to 0-1, so that channel counts can be compared.
pub fn amari_index(p: &ArrayRef2<f64>) -> f64 {
    let (rows, columns) = p.dim();
    cross_talk(p) / (2 * rows * columns).saturating_sub(rows + columns).max(1) as f64
}

/// `P = W A` as it would be if sources and outputs had unit variance, given the sources' standard
/// deviations. Cross-talk of different methods is comparable only in this form.
pub fn standardized(
    unmixing: &ArrayRef2<f64>,
    mixing: &ArrayRef2<f64>,
    spreads: &ArrayRef1<f64>,
) -> Array2<f64> {
    let mut p = unmixing.dot(mixing) * spreads;
    super::solve::normalize_rows(&mut p);
    p
}

/// The pairs at which both signals have a value, centred.
fn centred_pairs<'a, T: Sample>(
    a: &'a ArrayRef1<T>,
    b: &'a ArrayRef1<T>,
) -> impl Iterator<Item = (f64, f64)> + 'a {
    let pairs = || {
        a.iter()
            .zip(b)
            .map(|(&a, &b)| (a.into(), b.into()))
            .filter(|(a, b): &(f64, f64)| (a + b).is_finite())
    };
    let [count, sum_a, sum_b] =
        pairs().fold([0.0; 3], |sums, (a, b)| [sums[0] + 1.0, sums[1] + a, sums[2] + b]);
    pairs().map(move |(a, b)| (a - sum_a / count, b - sum_b / count))
}

/// The excess kurtosis of a signal, passing over missing samples: zero for a Gaussian.
pub fn kurtosis<T: Sample>(signal: &ArrayRef1<T>) -> f64 {
    let add = |sums: [f64; 3], (value, _): (f64, f64)| {
        [sums[0] + 1.0, sums[1] + value.powi(2), sums[2] + value.powi(4)]
    };
    let [count, second, fourth] = centred_pairs(signal, signal).fold([0.0; 3], add);
    count * fourth / (second * second) - 3.0
}

/// Pearson's correlation, passing over missing samples; zero if either signal is flat.
pub fn correlation<T: Sample>(a: &ArrayRef1<T>, b: &ArrayRef1<T>) -> f64 {
    let [aa, ab, bb] = centred_pairs(a, b)
        .fold([0.0; 3], |sums, (a, b)| [sums[0] + a * a, sums[1] + a * b, sums[2] + b * b]);
    if aa > 0.0 && bb > 0.0 { ab / aa.sqrt() / bb.sqrt() } else { 0.0 }
}

/// The scale-invariant signal-to-distortion ratio of an estimate, in dB, with means removed.
pub fn si_sdr<T: Sample>(estimate: &ArrayRef1<T>, reference: &ArrayRef1<T>) -> f64 {
    let shared = correlation(estimate, reference).powi(2).min(1.0);
    10.0 * (shared / (1.0 - shared)).log10()
}

/// `log₂|det W| − Σ h(yᵢ)` in bits a sample, for a square W and its outputs. It rises by exactly the
/// mutual information that W removes, so its difference between two matrices compares them.
/// Entropies are Vasicek's estimates, with a window of √samples.
pub fn independence(unmixing: &ArrayRef2<f64>, outputs: &ArrayRef2<f64>) -> f64 {
    let entropy = |output: ArrayView1<f64>| {
        let mut sorted = output.to_vec();
        sorted.sort_unstable_by(f64::total_cmp);
        let (count, window) = (sorted.len(), (sorted.len() as f64).sqrt().round() as usize);
        let spacing =
            |at: usize| sorted[(at + window).min(count - 1)] - sorted[at.saturating_sub(window)];
        (0..count).map(|at| (spacing(at) * count as f64 / (2 * window) as f64).log2()).sum::<f64>()
            / count as f64
    };
    log_determinant(unmixing) / std::f64::consts::LN_2
        - parallel::map(outputs.columns(), entropy).into_iter().sum::<f64>()
}
