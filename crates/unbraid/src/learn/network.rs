//! A network's weights, and what can be asked of them.

use ndarray::{Array2, ArrayView2, ArrayViewMut2, ShapeBuilder};
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::architecture::{Architecture, Layer, Stage};
use super::pass::Pass;
use crate::error::ensure;
use crate::kernel::aligned::Aligned;
use crate::kernel::layers::Activation;
use crate::kernel::{descent, parallel};
use crate::random::seeded;
use crate::{Error, Result};

/// Examples that a network draws by number, so that none is copied before it is needed.
pub trait Examples: Sync {
    /// Values in each frame.
    fn width(&self) -> usize;

    /// The number of frames in an example, before any variation.
    fn frames(&self, example: usize) -> usize;

    /// Appends an example's frames to `out`. In training, `variation` is a fresh seed from which
    /// the example may be varied at random.
    fn append(&self, example: usize, variation: Option<u64>, out: &mut Vec<f32>);
}

/// A time-delay network or an MLP.
///
/// ```
/// use unbraid::learn::{Activation, Architecture, Layer, Network, Pass};
///
/// let layers = vec![Layer::delay(8, 3, 1, 1), Layer::delay(2, 5, 2, 1)];
/// let shape = Architecture { inputs: 4, layers, activation: Activation::Relu, padded: false };
/// assert_eq!(shape.reach(), 11);
/// let network = Network::new(shape, 0)?;
/// assert_eq!(network.scan(&[0.5; 4 * 100], &mut Pass::default()).dim(), (90, 2));
/// # Ok::<(), unbraid::Error>(())
/// ```
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(into = "Saved", try_from = "Saved")]
pub struct Network {
    architecture: Architecture,
    pub(super) stages: Vec<Stage>,
    pub(super) numbers: Aligned,
}

/// The saved form, which does not depend on the layout in memory.
#[derive(PartialEq, Serialize, Deserialize)]
struct Saved {
    architecture: Architecture,
    weights: Vec<Array2<f32>>,
}

impl Network {
    /// A network with uniform random weights: within ±1/√inputs for sigmoids; for ReLU scaled as by
    /// He, and in the last layer as by Glorot.
    pub fn new(architecture: Architecture, seed: u64) -> Result<Self> {
        let mut network = Self::zeros(architecture)?;
        let mut random = seeded(seed, 0);
        for stage in network.stages.iter().filter(|stage| stage.pooling.is_none()) {
            let depth = stage.windows.depth();
            let gain = match network.architecture.activation {
                Activation::Relu if stage.activation.is_some() => 6.0,
                Activation::Relu => 6.0 * depth as f32 / (depth + stage.units) as f32,
                Activation::Sigmoid => 1.0,
            };
            let limit = (gain / depth as f32).sqrt();
            for row in network.numbers[stage.weights()].chunks_mut(stage.step()).take(depth) {
                row[..stage.units].fill_with(|| limit * (2.0 * random.random::<f32>() - 1.0));
            }
        }
        Ok(network)
    }

    fn zeros(architecture: Architecture) -> Result<Self> {
        let stages = architecture.stages()?;
        let numbers = Aligned::zeros(stages.last().map_or(0, |stage| stage.biases().end));
        Ok(Self { architecture, stages, numbers })
    }

    /// A network with the given [`weights`](Self::weights).
    pub fn from_weights(architecture: Architecture, weights: &[Array2<f32>]) -> Result<Self> {
        let mut stages = architecture.stages()?;
        stages.retain(|stage| stage.pooling.is_none());
        let shapes = stages.iter().map(|stage| (stage.windows.depth() + 1, stage.units));
        ensure!(
            shapes.eq(weights.iter().map(Array2::dim)),
            Input,
            "the weights do not fit the layers"
        );
        let mut network = Self::zeros(architecture)?;
        for (stage, weights) in stages.iter().zip(weights) {
            for (start, row) in row_starts(stage).zip(weights.rows()) {
                network.numbers[start..].iter_mut().zip(row).for_each(|(to, from)| *to = *from);
            }
        }
        ensure!(network.is_finite(), Input, "some weights are not finite");
        Ok(network)
    }

    /// For each layer but pooling: a column for each unit, with a row for each value of its window,
    /// frame by frame, and a last row of biases.
    pub fn weights(&self) -> Vec<Array2<f32>> {
        let of = |stage: &Stage| {
            let starts: Vec<usize> = row_starts(stage).collect();
            let shape = (starts.len(), stage.units);
            Array2::from_shape_fn(shape, |(row, unit)| self.numbers[starts[row] + unit])
        };
        self.stages.iter().filter(|stage| stage.pooling.is_none()).map(of).collect()
    }

    /// The layers.
    pub fn architecture(&self) -> &Architecture {
        &self.architecture
    }

    pub(super) fn is_finite(&self) -> bool {
        self.numbers.iter().fold(true, |finite, number| finite & number.is_finite())
    }

    /// The same unpadded network with its strides turned into dilations, so that it answers at every frame.
    pub fn unstrided(&self) -> Self {
        let (mut architecture, mut spacing) = (self.architecture.clone(), 1);
        for layer in &mut architecture.layers {
            if let Layer::Delay(delay) = layer {
                delay.dilation = if delay.window == 1 { 1 } else { delay.dilation * spacing };
                spacing *= std::mem::replace(&mut delay.stride, 1);
            }
        }
        let stages = architecture.stages().expect("the reach and the weights are unchanged");
        Self { architecture, stages, numbers: self.numbers.clone() }
    }

    /// Multiplications in a forward pass over one example of this many frames.
    pub(super) fn work(&self, mut frames: usize) -> usize {
        let mut work = 0;
        for stage in &self.stages {
            frames = if stage.pooling.is_some() { 1 } else { stage.windows.count(frames) };
            work += frames * stage.weights().len();
        }
        work
    }

    /// The outputs, (examples, outputs), for the `chosen` examples.
    ///
    /// # Panics
    /// If the examples' width is not the network's, or an example does not end as one frame.
    pub fn outputs(&self, examples: &dyn Examples, chosen: &[usize]) -> Array2<f32> {
        let mut outputs = Array2::zeros((chosen.len(), self.architecture.outputs()));
        let copy = |mean: &mut [f32], out: &mut [f32]| out.copy_from_slice(mean);
        Self::average(std::slice::from_ref(self), examples, chosen, outputs.view_mut(), copy);
        outputs
    }

    /// Gives `finish` the mean outputs of some like `networks` for each `chosen` example, with its
    /// row of `out`. Each block of examples is read once for all the networks.
    pub(super) fn average<T: Send>(
        networks: &[Self],
        examples: &dyn Examples,
        chosen: &[usize],
        out: ArrayViewMut2<T>,
        finish: impl Fn(&mut [f32], &mut [T]) + Sync,
    ) {
        const JOB_WORK: usize = 1 << 23;
        let (units, width) = (networks[0].architecture.outputs(), out.ncols());
        let work = chosen.first().map_or(1, |&first| networks[0].work(examples.frames(first)));
        let job = JOB_WORK.div_ceil(work.max(1) * networks.len()).next_multiple_of(6);
        let out = out.into_slice().expect("the layout is standard");
        let jobs = chosen.chunks(job).zip(out.chunks_mut(job * width));
        let scratch = || (Pass::default(), Vec::new());
        parallel::map_with(jobs, scratch, |(pass, means), (mut chosen, out)| {
            let mut out = out.chunks_mut(width);
            while !chosen.is_empty() {
                let taken = pass.fill(examples, chosen.iter().map(|&example| (example, None)));
                means.clear();
                for network in networks {
                    let (rows, lengths, _) = pass.forward(network);
                    assert!(
                        lengths.iter().all(|&rows| rows == 1),
                        "an example must end as one frame"
                    );
                    means.resize(rows.len(), 0.0);
                    descent::add(means, &[((networks.len() as f32).recip(), rows)]);
                }
                let step = means.len() / taken;
                means
                    .chunks_mut(step)
                    .zip(&mut out)
                    .for_each(|(mean, out)| finish(&mut mean[..units], out));
                chosen = &chosen[taken..];
            }
        });
    }

    /// Runs the layers along `frames`, leaving out any pooling, and returns (windows, outputs).
    /// Unpadded, a window's outputs do not depend on how a signal is cut into blocks.
    pub fn scan<'a>(&self, frames: &[f32], pass: &'a mut Pass) -> ArrayView2<'a, f32> {
        let (last, values) = (self.stages[self.stages.len() - 1], pass.scan(self, frames));
        let (rows, units) = (values.len() / last.step(), last.units);
        let strides = if rows == 0 { (0, 0) } else { (last.step(), 1) };
        ArrayView2::from_shape((rows, units).strides(strides), values).expect("the rows fit")
    }
}

/// Where each row of a stage's weights starts, the biases last.
fn row_starts(stage: &Stage) -> impl Iterator<Item = usize> {
    let weights = stage.weights().step_by(stage.step()).take(stage.windows.depth());
    weights.chain([stage.biases().start])
}

impl PartialEq for Network {
    fn eq(&self, other: &Self) -> bool {
        self.architecture == other.architecture && *self.numbers == *other.numbers
    }
}

impl From<Network> for Saved {
    fn from(network: Network) -> Self {
        Self { weights: network.weights(), architecture: network.architecture }
    }
}

impl TryFrom<Saved> for Network {
    type Error = Error;

    fn try_from(saved: Saved) -> Result<Self> {
        Self::from_weights(saved.architecture, &saved.weights)
    }
}
