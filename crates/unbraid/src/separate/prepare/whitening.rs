//! Whitening, onto the directions that hold more than rounding noise.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::selection::probe;
use crate::kernel::Sample;
use crate::kernel::linalg::{eigen, multiply};
use crate::random::seeded;
use crate::separate::blocks::Blocks;
use crate::separate::solve::normalize_rows;

/// Below this eigenvalue, a correlation matrix summed in f32 needs a second look.
const TRUSTED: f64 = 3e-3;
/// The share of a channel's variance that storing it in f32 may amount to.
const STORAGE_NOISE: f64 = 3e-13;
/// A direction is real if it holds this many times the rounding noise along it.
const ABOVE_NOISE: f64 = 3.0;

/// The fewest channels whose sum is not faint by chance.
const MANY: usize = 6;

/// Principal components of the working copy, strongest first, scaled to unit variance.
#[derive(Debug, Clone)]
pub struct Whitening {
    /// (rank, channels)
    pub matrix: Array2<f64>,
    /// (channels, rank): the way back.
    pub inverse: Array2<f64>,
    /// Each channel's standard deviation in the working copy.
    pub spread: Array1<f64>,
}

impl Whitening {
    /// `scale` is what each channel was multiplied by. `rounding` gives each channel's rounding
    /// noise as a variance before that, and is only asked when some direction is faint.
    pub fn of(blocks: &Blocks, scale: &[f64], rounding: impl FnOnce() -> Vec<f64>) -> Self {
        let covariance = blocks.through(None).covariance();
        let spread = covariance.diag().mapv(f64::sqrt);
        // Correlations, so that a channel's unit does not matter.
        let weight = spread.mapv(|spread| if spread > 1e-10 { spread.recip() } else { 0.0 });
        let (mut values, mut vectors) = eigen(&(covariance * &weight * column(&weight)));
        let physical =
            |(spread, &scale): (&f64, &f64)| if scale > 0.0 { spread / scale } else { 0.0 };
        let physical: Array1<f64> = spread.iter().zip(scale).map(physical).collect();
        // The sum of the channels, in the basis of the eigenvectors.
        let sum = |vectors: &Array2<f64>| physical.dot(vectors) / physical.dot(&physical).sqrt();
        let mut noise = Array1::from_elem(scale.len(), STORAGE_NOISE);
        if values[scale.len() - 1] < TRUSTED || sum(&vectors).pow2().dot(&values) < 0.1 {
            // Roughly whitened, the faint directions are as strong as the rest and f32 can see them.
            let root = values.mapv(|value| value.max(1e-6).sqrt());
            let rough = &vectors.t() * &weight / column(&root);
            let mut closer = blocks.through(Some(&rough)).covariance() * &root * column(&root);
            let (rounding, sum) = (Array1::from(rounding()), sum(&vectors));
            // An average reference saved on its original grid has the same rounding error in
            // every channel, which adds up in their sum.
            let coherent = rounding.sqrt().sum().powi(2) / physical.dot(&physical);
            if scale.len() >= MANY && sum.dot(&closer.dot(&sum)) < 1.5 * coherent {
                let without = Array2::eye(scale.len()) - &column(&sum) * &sum;
                closer = multiply(&multiply(&without, &closer), &without);
            }
            let (refined, rotation) = eigen(&closer);
            (values, vectors) = (refined, multiply(&vectors, &rotation));
            noise += &(rounding * (&weight * &ArrayView1::from(scale)).pow2());
        }
        let real = |&k: &usize| {
            let vector = vectors.column(k);
            let faint = k > 0 && values[k] < 1e-3_f64.min(0.1 * values[k - 1]);
            values[k] > ABOVE_NOISE * vector.pow2().dot(&noise)
                && !(faint && is_average(vector, &physical))
        };
        let kept: Vec<usize> = (0..scale.len()).filter(real).collect();
        let (root, vectors) =
            (values.select(Axis(0), &kept).sqrt(), vectors.select(Axis(1), &kept));
        Self {
            matrix: &vectors.t() * &weight / column(&root),
            inverse: &vectors * &root * column(&spread),
            spread,
        }
    }

    /// A random start for a solver. It is drawn among the channels and not among the principal
    /// components, whose order and signs change with the slightest change of the data.
    pub fn start(&self, seed: u64) -> Array2<f64> {
        let mut directions =
            &self.inverse.t() / &self.spread.mapv(|spread| spread.max(f64::MIN_POSITIVE));
        normalize_rows(&mut directions);
        let mut random = seeded(seed, 1);
        // Real data in many channels has many optima, and starting near the channels themselves leads
        // to much the same one every time. A few channels can be mixed so evenly that this is a saddle.
        let near = if self.rank() > 8 { 100.0 } else { 0.0 };
        let drawn = Array2::from_shape_fn(directions.dim(), |(i, j)| {
            random.sample::<f64, _>(StandardNormal) + if i == j { near } else { 0.0 }
        });
        multiply(&drawn, &directions.t())
    }

    pub fn rank(&self) -> usize {
        self.matrix.nrows()
    }

    /// Only the strongest components.
    pub fn truncated(&self, count: usize) -> Self {
        Self {
            matrix: self.matrix.slice(s![..count, ..]).to_owned(),
            inverse: self.inverse.slice(s![.., ..count]).to_owned(),
            spread: self.spread.clone(),
        }
    }
}

/// A vector as a one-column matrix, to scale rows by.
pub fn column(vector: &Array1<f64>) -> ArrayView2<'_, f64> {
    vector.view().insert_axis(Axis(1))
}

/// Whether a direction is the mean of many channels, which an average reference empties. Filtering
/// after rounding hides the rounding step, but not this.
fn is_average(direction: ArrayView1<f64>, spread: &Array1<f64>) -> bool {
    direction.len() >= MANY && direction.dot(spread).abs() > 0.95 * spread.dot(spread).sqrt()
}

/// The variance that rounding to whole steps has added to each channel: zero where the values
/// lie on no grid.
pub fn rounding_noise<T: Sample>(data: ArrayView2<T>) -> Vec<f64> {
    let variance = |channel: ArrayView1<T>| {
        let values = probe(channel, 512);
        let mut gaps: Vec<f64> =
            values.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 0.0).collect();
        // A few levels are a digital signal, not a rounded one.
        if gaps.len() < 24 {
            return 0.0;
        }
        let closest = gaps.select_nth_unstable_by(20, f64::total_cmp).0;
        let step = closest.iter().copied().fold(f64::INFINITY, f64::min);
        // On a fine grid even the closest two values may be a few steps apart.
        let on_grid =
            |step: &f64| closest.iter().all(|gap| (gap / step - (gap / step).round()).abs() < 0.1);
        (1..=4)
            .map(|parts| step / f64::from(parts))
            .find(on_grid)
            .map_or(0.0, |step| step * step / 12.0)
    };
    data.axis_iter(Axis(1)).map(variance).collect()
}
