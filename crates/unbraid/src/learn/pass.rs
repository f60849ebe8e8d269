//! The forward and backward passes over a block of examples small enough to stay in the cache.

use super::architecture::Stage;
use super::network::{Examples, Network};
use crate::kernel::aligned::Aligned;
use crate::kernel::layers;
use crate::kernel::product::{Shape, Store, Strided, multiply};

/// A block is full once it has this many examples, or both this many frames and this many values.
const BLOCK_EXAMPLES: usize = 128;
const BLOCK_FRAMES: usize = 192;
const BLOCK_VALUES: usize = 4096;

/// Scratch space for running a [`Network`]. Keeping one between calls saves allocations.
#[derive(Debug, Default, Clone)]
pub struct Pass {
    inputs: Vec<f32>,
    /// The number of frames in each example.
    lengths: Vec<usize>,
    traces: Vec<Trace>,
    /// The loss's slopes at the current stage's outputs, at its patches and at its inputs.
    slopes: [Aligned; 3],
}

/// What a stage computed.
#[derive(Debug, Default, Clone)]
struct Trace {
    lengths: Vec<usize>,
    rows: usize,
    patches: Aligned,
    outputs: Aligned,
}

/// The first `len` values of a buffer that grows as needed, forgetting its contents when it does.
fn room(buffer: &mut Aligned, len: usize) -> &mut [f32] {
    if buffer.len() < len {
        *buffer = Aligned::zeros(len.max(buffer.len() * 3 / 2));
    }
    &mut buffer[..len]
}

/// A stage's patches, as the left side of a product.
fn patches<'a>(stage: &Stage, inputs: &'a [f32], gathered: &'a [f32]) -> Strided<'a> {
    if stage.windows.are_frames() {
        Strided::rows(inputs, stage.windows.step)
    } else {
        Strided::rows(gathered, stage.windows.patch_step())
    }
}

impl Pass {
    /// Loads a block from the front of `wanted`, and returns the number of examples taken.
    pub(super) fn fill(
        &mut self,
        examples: &dyn Examples,
        wanted: impl Iterator<Item = (usize, Option<u64>)>,
    ) -> usize {
        let width = examples.width();
        self.inputs.clear();
        self.lengths.clear();
        for (example, variation) in wanted.take(BLOCK_EXAMPLES) {
            let before = self.inputs.len();
            examples.append(example, variation, &mut self.inputs);
            self.lengths.push((self.inputs.len() - before) / width);
            if self.inputs.len() >= BLOCK_VALUES.max(BLOCK_FRAMES * width) {
                break;
            }
        }
        self.lengths.len()
    }

    /// Runs the block. Returns the padded rows of outputs, each example's number of them, and room
    /// for the loss's slopes at them.
    pub(super) fn forward(&mut self, network: &Network) -> (&[f32], &[usize], &mut [f32]) {
        let frames: usize = self.lengths.iter().sum();
        assert_eq!(self.inputs.len(), frames * network.architecture().inputs, "the width must fit");
        run(network, &self.inputs, &self.lengths, &mut self.traces, true);
        let last = network.stages.len() - 1;
        let trace = &self.traces[last];
        let len = trace.rows * network.stages[last].step();
        (&trace.outputs[..len], &trace.lengths, room(&mut self.slopes[0], len))
    }

    pub(super) fn scan(&mut self, network: &Network, frames: &[f32]) -> &[f32] {
        let length = frames.len() / network.architecture().inputs;
        run(network, frames, &[length], &mut self.traces, false);
        let last = network.stages.len() - 1;
        &self.traces[last].outputs[..self.traces[last].rows * network.stages[last].step()]
    }

    /// Carries the slopes back, and stores the block's gradient. `mirror` holds the transposes of
    /// the weights, from [`mirror`].
    pub(super) fn backward(
        &mut self,
        network: &Network,
        mirror: &[f32],
        gradient: &mut [f32],
        store: Store,
    ) {
        let [above, at_patches, below] = &mut self.slopes;
        for (index, stage) in network.stages.iter().enumerate().rev() {
            let (trace, step, windows) = (&self.traces[index], stage.step(), stage.windows);
            let before = index.checked_sub(1).map(|before| &self.traces[before]);
            let inputs = before.map_or(&self.inputs[..], |before| &before.outputs);
            let (rows, slopes) = (trace.rows, &mut above[..trace.rows * step]);
            if stage.pooling.is_none() {
                let biases = &mut gradient[stage.biases()];
                if store == Store::Replace {
                    biases.fill(0.0);
                }
                layers::deactivate(slopes, &trace.outputs, stage.activation, biases);
                let patches = patches(stage, inputs, &trace.patches).transposed();
                let shape = Shape { rows: windows.depth(), depth: rows, columns: step };
                let weights = &mut gradient[stage.weights()];
                multiply(weights, step, store, patches, Strided::rows(slopes, step), shape);
            }
            let Some(before) = before else { return };
            let out = room(below, before.rows * windows.step);
            if let Some(pooling) = stage.pooling {
                let pooled = trace.outputs.chunks(step).zip(slopes.chunks(step));
                for (frames, (pooled, slope)) in spans(&before.lengths, step).zip(pooled) {
                    layers::unpool(
                        pooling,
                        &inputs[frames.clone()],
                        pooled,
                        slope,
                        &mut out[frames],
                    );
                }
            } else {
                let columns = windows.patch_step();
                let shape = Shape { rows, depth: stage.units, columns };
                let slopes = Strided::rows(slopes, step);
                let weights = Strided::rows(&mirror[stage.weights()], columns);
                if windows.are_frames() {
                    multiply(out, columns, Store::Replace, slopes, weights, shape);
                } else {
                    let spread = room(at_patches, rows * columns);
                    multiply(spread, columns, Store::Replace, slopes, weights, shape);
                    windows.scatter(spread, &before.lengths, out);
                }
            }
            std::mem::swap(above, below);
        }
    }
}

/// Writes the transposed weights that [`Pass::backward`] needs. The first layer needs none.
pub(super) fn mirror(network: &Network, out: &mut [f32]) {
    for stage in &network.stages[1..] {
        let weights = &network.numbers[stage.weights()];
        layers::transpose(weights, stage.step(), &mut out[stage.weights()]);
    }
}

/// Where each example's frames lie.
pub(super) fn spans(
    lengths: &[usize],
    step: usize,
) -> impl Iterator<Item = std::ops::Range<usize>> {
    lengths.iter().scan(0, move |end, length| {
        let start = std::mem::replace(end, *end + length * step);
        Some(start..*end)
    })
}

fn run(network: &Network, inputs: &[f32], lengths: &[usize], traces: &mut Vec<Trace>, pool: bool) {
    traces.resize_with(network.stages.len(), Trace::default);
    let (mut inputs, mut lengths) = (inputs, lengths);
    for (stage, trace) in network.stages.iter().zip(traces) {
        let (step, windows) = (stage.step(), stage.windows);
        if stage.pooling.is_some() && !pool {
            continue;
        }
        let count = |&frames: &usize| stage.pooling.map_or(windows.count(frames), |_| 1);
        trace.lengths.clear();
        trace.lengths.extend(lengths.iter().map(count));
        trace.rows = trace.lengths.iter().sum();
        let outputs = room(&mut trace.outputs, trace.rows * step);
        if let Some(pooling) = stage.pooling {
            for (frames, out) in spans(lengths, step).zip(outputs.chunks_mut(step)) {
                layers::pool(pooling, &inputs[frames], out);
            }
        } else {
            if !windows.are_frames() {
                let room = room(&mut trace.patches, trace.rows * windows.patch_step());
                windows.gather(inputs, lengths, room);
            }
            let patches = patches(stage, inputs, &trace.patches);
            let weights = Strided::rows(&network.numbers[stage.weights()], step);
            let shape = Shape { rows: trace.rows, depth: windows.depth(), columns: step };
            multiply(outputs, step, Store::Replace, patches, weights, shape);
            layers::activate(outputs, &network.numbers[stage.biases()], stage.activation);
        }
        (inputs, lengths) = (&trace.outputs, &trace.lengths);
    }
}
