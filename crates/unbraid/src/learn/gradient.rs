//! The gradient of a batch, computed in shards that threads can share.

use ndarray::Array2;

use super::balance::Draw;
use super::loss::Loss;
use super::network::{Examples, Network};
use super::pass::Pass;
use crate::kernel::aligned::Aligned;
use crate::kernel::parallel::PerThread;
use crate::kernel::product::Store;
use crate::kernel::{descent, parallel};

/// A shard repays its own copy of the gradient only with this many multiplications and frames.
const SHARD_WORK: usize = 1 << 22;
const SHARD_FRAMES: usize = 96;
const MOST_SHARDS: usize = 16;

/// The gradient of the latest batch, as a sum of shards.
pub(super) struct Gradient<'a> {
    loss: Loss<'a>,
    classes: usize,
    buffers: Vec<Aligned>,
    /// The first class in each shard, which is its only one when classes are kept apart.
    owners: Vec<usize>,
    /// Each thread's scratch space, and the last batch for which it transposed the weights.
    passes: PerThread<(Pass, usize)>,
    batches: usize,
}

impl<'a> Gradient<'a> {
    pub fn new(loss: Loss<'a>, classes: usize) -> Self {
        Self {
            loss,
            classes,
            buffers: vec![],
            owners: vec![],
            passes: PerThread::new(),
            batches: 0,
        }
    }

    /// Computes the gradient summed over `batch`, which is in class order, and returns each class's
    /// total error. With `apart`, no shard mixes classes.
    pub fn compute(
        &mut self,
        network: &Network,
        examples: &dyn Examples,
        batch: &[Draw],
        apart: bool,
    ) -> Vec<f64> {
        let frames: usize = batch.iter().map(|draw| examples.frames(draw.example)).sum();
        let work = network.work(frames.div_ceil(batch.len())) * batch.len();
        let count = work.div_ceil(SHARD_WORK).min(frames / SHARD_FRAMES).clamp(1, MOST_SHARDS);
        let size = batch.len().div_ceil(1 << count.ilog2());
        let runs = batch.chunk_by(|a, b| !apart || a.class == b.class);
        let shards: Vec<&[Draw]> = runs.flat_map(|run| run.chunks(size)).collect();
        self.owners.clear();
        self.owners.extend(shards.iter().map(|shard| shard[0].class));
        while self.buffers.len() < shards.len() {
            self.buffers.push(Aligned::zeros(network.numbers.len()));
        }
        self.batches += 1;

        let units = network.architecture().outputs();
        let run = |(mut draws, gradient): (&[Draw], &mut Aligned)| {
            let (pass, mirrored) = &mut *self.passes.own();
            if std::mem::replace(mirrored, self.batches) != self.batches {
                pass.mirror(network);
            }
            let (mut errors, mut store) = (vec![0.0; self.classes], Store::Replace);
            while !draws.is_empty() {
                let taken =
                    pass.fill(examples, draws.iter().map(|draw| (draw.example, draw.variation)));
                self.loss.slopes(pass.forward(network), units, &draws[..taken], &mut errors);
                pass.backward(network, gradient, store);
                (draws, store) = (&draws[taken..], Store::Add);
            }

            errors
        };
        let jobs = shards.into_iter().zip(&mut self.buffers);
        let errors = if count > 1 { parallel::map(jobs, run) } else { jobs.map(run).collect() };
        (0..self.classes).map(|class| errors.iter().map(|errors| errors[class]).sum()).collect()
    }

    /// Each shard's class and gradient.
    pub fn shards(&self) -> impl Iterator<Item = (usize, &[f32])> {
        self.owners.iter().zip(&self.buffers).map(|(&class, buffer)| (class, &**buffer))
    }

    /// The dot products of the class gradients, which must have been kept apart.
    pub fn products(&mut self) -> Array2<f64> {
        // Shards of one class are merged first, which leaves one buffer for each class.
        let mut kept = 0;
        for shard in 1..self.owners.len() {
            if self.owners[shard] == self.owners[kept] {
                let (front, back) = self.buffers.split_at_mut(shard);
                descent::add(&mut front[kept], &[(1.0, &back[0])]);
            } else {
                kept += 1;
                self.buffers.swap(kept, shard);
                self.owners[kept] = self.owners[shard];
            }
        }
        self.owners.truncate(kept + 1);
        let mut products = Array2::zeros((self.classes, self.classes));
        for (i, a) in self.shards() {
            for (j, b) in self.shards().take_while(|&(j, _)| j <= i) {
                products[(i, j)] = descent::dot(a, b);
                products[(j, i)] = products[(i, j)];
            }
        }
        products
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Axis, s};
    use rand::RngExt;

    use super::*;
    use crate::kernel::aligned::LINE;
    use crate::kernel::simd::at_every_level;
    use crate::learn::balance::full_batch;
    use crate::learn::{Activation, Architecture, Layer, Pooling};
    use crate::random::seeded;

    struct Clips(Vec<Array2<f32>>);

    impl Examples for Clips {
        fn width(&self) -> usize {
            self.0[0].ncols()
        }
        fn frames(&self, example: usize) -> usize {
            self.0[example].nrows()
        }
        fn append(&self, example: usize, _: Option<u64>, out: &mut Vec<f32>) {
            out.extend(&self.0[example]);
        }
    }

    /// The network in plain f64.
    fn forward(shape: &Architecture, weights: &[Array2<f64>], clip: &Array2<f32>) -> Array2<f64> {
        let (mut x, mut weights) = (clip.mapv(f64::from), weights.iter());
        for (index, layer) in shape.layers.iter().enumerate() {
            x = match *layer {
                Layer::Pool(Pooling::Max) => {
                    x.fold_axis(Axis(0), f64::MIN, |a, b| a.max(*b)).insert_axis(Axis(0))
                }
                Layer::Pool(Pooling::Mean) => x.mean_axis(Axis(0)).unwrap().insert_axis(Axis(0)),
                Layer::Delay(delay) => {
                    let (w, span) = (weights.next().unwrap(), (delay.window - 1) * delay.dilation);
                    let (lead, starts) = if shape.padded {
                        (span.div_ceil(2), x.nrows())
                    } else {
                        (0, x.nrows() - span)
                    };
                    Array2::from_shape_fn(
                        (starts.div_ceil(delay.stride), delay.units),
                        |(t, unit)| {
                            let term = |k: usize| {
                                let frame = (t * delay.stride + k / x.ncols() * delay.dilation)
                                    .wrapping_sub(lead);
                                x.get((frame, k % x.ncols()))
                                    .map_or(0.0, |value| value * w[(k, unit)])
                            };
                            let sum = (0..w.nrows() - 1).map(term).sum::<f64>()
                                + w[(w.nrows() - 1, unit)];
                            match shape.activation {
                                _ if index + 1 == shape.layers.len() => sum,
                                Activation::Relu => sum.max(0.0),
                                Activation::Sigmoid => 1.0 / (1.0 + (-sum).exp()),
                            }
                        },
                    )
                }
            };
        }
        x
    }

    fn compare(shape: Architecture, lengths: std::ops::Range<usize>, count: usize, squared: bool) {
        let mut random = seeded(5, 0);
        let clip = |_| {
            let frames = random.random_range(lengths.clone());
            Array2::from_shape_fn((frames, shape.inputs), |_| random.random_range(-1.0..1.0))
        };
        let (clips, units) = (Clips((0..count).map(clip).collect()), shape.outputs());
        let kinds = units.max(2);
        let classes: Vec<Vec<usize>> =
            (0..kinds).map(|k| (k..count).step_by(kinds).collect()).collect();
        let batch = full_batch(&classes, false);
        let mut weights = Network::new(shape.clone(), 1).unwrap().weights();
        for layer in &mut weights {
            layer.slice_mut(s![-1, ..]).mapv_inplace(|_| random.random_range(-0.3..0.3));
        }
        let network = Network::from_weights(shape.clone(), &weights).unwrap();
        let mut exact: Vec<Array2<f64>> = weights.iter().map(|w| w.mapv(f64::from)).collect();
        let total = |weights: &[Array2<f64>]| -> f64 {
            let loss = |draw: &Draw| {
                let z = forward(&shape, weights, &clips.0[draw.example]).remove_axis(Axis(0));
                let target =
                    |unit: usize| f64::from(if units == 1 { 1 } else { unit } == draw.class);
                let miss =
                    |unit: usize| (1.0 / (1.0 + (-z[unit]).exp()) - target(unit)).powi(2) / 2.0;
                let offset = |unit: usize| z[unit] + unit as f64 / 10.0;
                let entropy = || {
                    (0..units).map(|unit| offset(unit).exp()).sum::<f64>().ln() - offset(draw.class)
                };
                if squared { (0..units).map(miss).sum() } else { entropy() }
            };
            batch.iter().map(loss).sum()
        };
        let mut probes = Vec::new();
        for layer in (0..exact.len()).cycle().take(8 * exact.len()) {
            let (rows, columns) = exact[layer].dim();
            let row =
                if probes.len() < exact.len() { rows - 1 } else { random.random_range(0..rows) };
            let at = (row, random.random_range(0..columns));
            let [above, below, _] = [1e-7, -2e-7, 1e-7].map(|nudge| {
                exact[layer][at] += nudge;
                total(&exact)
            });
            probes.push((layer, at, (above - below) / 2e-7));
        }

        at_every_level(|level| {
            let offset = |unit: usize| if unit < units { unit as f32 / 10.0 } else { -1e30 };
            let offsets = (0..units.next_multiple_of(LINE)).map(offset).collect();
            let loss = if squared { Loss::Squared } else { Loss::Entropy(offsets) };
            let (mut gradient, mut sum) = (Gradient::new(loss, kinds), network.clone());
            gradient.compute(&network, &clips, &batch, squared);
            sum.numbers.fill(0.0);
            gradient
                .shards()
                .for_each(|(_, shard)| descent::add(&mut sum.numbers, &[(1.0, shard)]));
            let found = sum.weights();
            assert!(
                Network::from_weights(shape.clone(), &found).unwrap() == sum,
                "padding moved at {level}"
            );
            for &(layer, at, slope) in &probes {
                let gap = (f64::from(found[layer][at]) - slope).abs();
                assert!(
                    gap < 1e-4 * (1.0 + slope.abs()),
                    "{level}: layer {layer} at {at:?} is {gap} from {slope}"
                );
            }
        });
    }

    #[test]
    fn gradients_match_finite_differences() {
        use Activation::{Relu, Sigmoid};
        let (dense, delay) = (Layer::dense, Layer::delay);
        let (max, mean) = (Layer::Pool(Pooling::Max), Layer::Pool(Pooling::Mean));
        let shape = |inputs, layers: &[Layer], activation, padded| Architecture {
            inputs,
            layers: layers.to_vec(),
            activation,
            padded,
        };
        compare(shape(9, &[dense(21), dense(7), dense(1)], Sigmoid, false), 1..2, 300, true);
        compare(shape(5, &[dense(17), dense(19)], Relu, false), 1..2, 150, false);
        compare(
            shape(16, &[delay(8, 3, 1, 1), delay(3, 5, 1, 1), mean, dense(3)], Sigmoid, false),
            7..16,
            6,
            true,
        );
        let layers =
            [delay(16, 4, 1, 2), delay(18, 3, 1, 1), delay(5, 3, 2, 2), max, dense(6), dense(3)];
        compare(shape(3, &layers, Relu, true), 1..25, 9, false);
        compare(shape(3, &layers, Relu, false), 16..30, 6, false);
        // More examples than one block holds.
        compare(shape(2, &[delay(4, 2, 1, 1), max, dense(2)], Relu, false), 2..6, 140, false);
    }

    #[test]
    fn a_scan_matches_f64_with_and_without_strides() {
        let layers =
            vec![Layer::delay(16, 5, 1, 2), Layer::delay(7, 3, 2, 3), Layer::delay(2, 2, 1, 1)];
        let shape = Architecture { inputs: 2, layers, activation: Activation::Relu, padded: false };
        let network = Network::new(shape.clone(), 2).unwrap();
        let signal = Array2::from_shape_fn((200, 2), |(t, c)| ((t * t + c) as f32).sin());
        let weights: Vec<_> = network.weights().iter().map(|w| w.mapv(f64::from)).collect();
        let (frames, pass) = (signal.as_slice().unwrap(), &mut Pass::default());
        let found = network.scan(frames, pass).to_owned();
        assert!(
            (forward(&shape, &weights, &signal) - found.mapv(f64::from))
                .iter()
                .all(|gap| gap.abs() < 1e-5)
        );
        let dense = network.unstrided().scan(frames, pass).to_owned();
        assert_eq!(dense.nrows(), 201 - shape.reach());
        assert_eq!(dense.slice(s![..;shape.stride(), ..]), found);
        assert_eq!(network.scan(&frames[..10], pass).nrows(), 0);
    }
}
