//! The forward and backward passes over a block of examples small enough to stay in the cache.

use super::architecture::Stage;
use super::network::{Examples, Network};
use crate::kernel::aligned::Aligned;
use crate::kernel::descent;
use crate::kernel::layers::{self, Activation, Pooling};
use crate::kernel::product::{Shape, Store, Strided, multiply, multiply_taps};
use crate::kernel::sparse::{self, Entry};
use crate::kernel::transpose::transpose;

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
    /// The loss's slopes at the current stage's outputs, at its inputs, and room for two more.
    slopes: [Aligned; 4],
    entries: Vec<Entry>,
    mirror: Aligned,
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
        let last = run(network, &self.inputs, &self.lengths, &mut self.traces, false);
        let trace = &self.traces[last];
        let len = trace.rows * network.stages[last].step();
        (&trace.outputs[..len], &trace.lengths, room(&mut self.slopes[0], len))
    }

    pub(super) fn scan(&mut self, network: &Network, frames: &[f32]) -> &[f32] {
        let length = frames.len() / network.architecture().inputs;
        let last = run(network, frames, &[length], &mut self.traces, true);
        let Trace { outputs, rows, .. } = &self.traces[last];
        &outputs[..rows * network.stages[network.stages.len() - 1].step()]
    }

    /// Transposes the weights for [`backward`](Self::backward). The first layer's are not needed.
    pub(super) fn mirror(&mut self, network: &Network) {
        let mirror = room(&mut self.mirror, network.numbers.len());
        for stage in &network.stages[1..] {
            transpose(
                &network.numbers[stage.weights()],
                stage.step(),
                &mut mirror[stage.weights()],
            );
        }
    }

    /// Carries the slopes back, and stores the block's gradient.
    pub(super) fn backward(&mut self, network: &Network, gradient: &mut [f32], store: Store) {
        let [above, below, spare, turned] = &mut self.slopes;
        for (index, stage) in network.stages.iter().enumerate().rev() {
            let (trace, step, windows) = (&self.traces[index], stage.step(), stage.windows);
            let before = index.checked_sub(1).map(|before| &self.traces[before]);
            let inputs = before.map_or(&self.inputs[..], |before| &before.outputs);
            let (rows, columns) = (trace.rows, windows.patch_step());
            let slopes = &mut above[..rows * step];
            // Behind a maximum, each unit has a slope at one frame of each example.
            let sparse = !windows.are_frames()
                && network
                    .stages
                    .get(index + 1)
                    .is_some_and(|next| next.pooling == Some(Pooling::Max));
            if stage.pooling.is_none() {
                let biases = &mut gradient[stage.biases()];
                if store == Store::Replace {
                    biases.fill(0.0);
                }
                layers::deactivate(slopes, &trace.outputs, stage.activation, biases);
                let weights = &mut gradient[stage.weights()];
                if sparse {
                    sparse::find(slopes, step, &mut self.entries);
                    let by_unit = self.entries.iter().map(|&(row, unit, slope)| (unit, row, slope));
                    let (spare, turned) = (room(spare, weights.len()), room(turned, weights.len()));
                    sparse::multiply(turned, by_unit, &trace.patches, columns);
                    if store == Store::Replace {
                        transpose(turned, columns, weights);
                    } else {
                        transpose(turned, columns, spare);
                        descent::add(weights, &[(1.0, spare)]);
                    }
                } else {
                    let patches = patches(stage, inputs, &trace.patches).transposed();
                    let shape = Shape { rows: windows.depth(), depth: rows, columns: step };
                    multiply(weights, step, store, patches, Strided::rows(slopes, step), shape);
                }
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
                let spread =
                    if windows.are_frames() { &mut *out } else { room(spare, rows * columns) };
                let weights = &self.mirror[stage.weights()];
                if sparse {
                    sparse::multiply(spread, self.entries.iter().copied(), weights, columns);
                } else {
                    let (slopes, weights) =
                        (Strided::rows(slopes, step), Strided::rows(weights, columns));
                    let shape = Shape { rows, depth: stage.units, columns };
                    multiply(spread, columns, Store::Replace, slopes, weights, shape);
                }
                if !windows.are_frames() {
                    windows.scatter(spare, &before.lengths, out);
                }
            }
            std::mem::swap(above, below);
        }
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

/// Fills the `traces`, and returns the place of the last. A `scan` leaves out pooling, and keeps
/// nothing for a backward pass.
fn run(
    network: &Network,
    inputs: &[f32],
    lengths: &[usize],
    traces: &mut Vec<Trace>,
    scan: bool,
) -> usize {
    traces.resize_with(network.stages.len(), Trace::default);
    let mut latest: Option<usize> = None;
    for (index, stage) in network.stages.iter().enumerate() {
        let (step, windows) = (stage.step(), stage.windows);
        if stage.pooling.is_some() && scan {
            continue;
        }
        // A scan needs only the stage before, so two traces take turns and stay in the cache.
        let place = if scan { latest.map_or(0, |latest| 1 - latest) } else { index };
        let (trace, inputs, lengths) = match latest.replace(place) {
            Some(before) => {
                let [before, trace] =
                    traces.get_disjoint_mut([before, place]).expect("they differ");
                (trace, &before.outputs[..], &before.lengths[..])
            }
            None => (&mut traces[place], inputs, lengths),
        };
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
            let relu = stage.activation == Some(Activation::Relu);
            let store = Store::Biased(&network.numbers[stage.biases()], relu);
            let weights = Strided::rows(&network.numbers[stage.weights()], step);
            let shape = Shape { rows: trace.rows, depth: windows.depth(), columns: step };
            if scan && !windows.padded {
                // The windows of one unpadded example are read where they lie.
                let (taps, depth) = windows.in_place();
                let frames = Strided::rows(inputs, windows.stride * windows.step);
                multiply_taps(
                    outputs,
                    step,
                    store,
                    frames,
                    weights,
                    Shape { depth, ..shape },
                    taps,
                );
            } else {
                if !windows.are_frames() {
                    let room = room(&mut trace.patches, trace.rows * windows.patch_step());
                    windows.gather(inputs, lengths, room);
                }
                multiply(
                    outputs,
                    step,
                    store,
                    patches(stage, inputs, &trace.patches),
                    weights,
                    shape,
                );
            }
            if stage.activation == Some(Activation::Sigmoid) {
                layers::squash(outputs);
            }
        }
    }
    latest.unwrap_or(0)
}
