//! Known sources for the tests of separation.

use ndarray::{Array2, ArrayRef2};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use unbraid::separate::metrics::correlation;
use unbraid::separate::signals::Mixture;

pub type Draw = fn(&mut Xoshiro256PlusPlus) -> f64;

pub const UNIFORM: Draw = |random| random.random_range(-1.0..1.0);
pub const SKEWED: Draw = |random| -(1.0 - random.random::<f64>()).ln() - 1.0;
pub const LAPLACE: Draw = |random| SKEWED(random) - SKEWED(random);
pub const GAUSSIAN: Draw = |random| random.sample(rand_distr::StandardNormal);
/// Three modes with the skewness and kurtosis of a Gaussian.
pub const MODES: Draw =
    |random| [-1.0, 0.0, 0.0, 0.0, 0.0, 1.0][random.random_range(0..6)] + 0.1 * GAUSSIAN(random);

/// Independent columns that take turns among `kinds`.
pub fn drawn(kinds: &[Draw], shape: (usize, usize), seed: u64) -> Array2<f64> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed + 1_000);
    Array2::from_shape_fn(shape, |(_, column)| kinds[column % kinds.len()](&mut random))
}

pub fn mixed(kinds: &[Draw], shape: (usize, usize), seed: u64) -> Mixture {
    Mixture::of(drawn(kinds, shape, seed), seed)
}

pub fn amari(mixture: &Mixture, unmixing: &ArrayRef2<f64>) -> f64 {
    let count = mixture.sources.ncols();
    mixture.cross_talk(unmixing) / (2 * count * (count - 1)) as f64
}

/// How well the worst source is found: its best correlation with any output.
pub fn worst_match(sources: &ArrayRef2<f64>, outputs: &ArrayRef2<f64>) -> f64 {
    let best = |source: ndarray::ArrayView1<f64>| {
        outputs
            .columns()
            .into_iter()
            .map(|output| correlation(&source, &output).abs())
            .fold(0.0, f64::max)
    };
    sources.columns().into_iter().map(best).fold(1.0, f64::min)
}

pub fn largest_difference(a: &ArrayRef2<f64>, b: &ArrayRef2<f64>) -> f64 {
    assert_eq!(a.dim(), b.dim());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap()
}
