//! Runs the network along every view, as one convolution, and pools what the views say.

use ndarray::Array2;

use super::frames::Frontend;
use crate::kernel::parallel::{self, PerThread};
use crate::learn::{Network, Pass};

/// Steps in one job: its activations fit the cache, and its margins cost little.
const JOB: usize = 1024;

/// The scan's state within one recording. Step `n` is centred on frame `n · stride`.
pub(super) struct Scan {
    /// Each view's frames that later steps still need, compressed.
    views: Vec<Vec<f32>>,
    scratch: PerThread<(Pass, Vec<f32>)>,
}

impl Scan {
    pub fn new(frontend: &Frontend, network: &Network, views: usize) -> Self {
        Self { views: vec![margin(frontend, network); views], scratch: PerThread::new() }
    }

    /// Takes each view's next frames, and returns the logits that they complete, as (steps, kinds).
    pub fn push(
        &mut self,
        frontend: &Frontend,
        network: &Network,
        frames: &[impl AsRef<[f32]>],
        is_last: bool,
    ) -> Array2<f32> {
        let shape = network.architecture();
        let (reach, stride) = (shape.reach() * shape.inputs, shape.stride() * shape.inputs);
        for (view, frames) in self.views.iter_mut().zip(frames) {
            let start = view.len();
            view.extend_from_slice(frames.as_ref());
            frontend.compress(&mut view[start..]);
            if is_last {
                view.extend(margin(frontend, network));
            }
        }
        let steps = self.views[0].len().checked_sub(reach).map_or(0, |spare| spare / stride + 1);
        let signs: &[f32] = if frontend.ignores_sign() { &[1.0, -1.0] } else { &[1.0] };
        let readings = self.views.len() * signs.len();
        let starts = (0..steps).step_by(JOB);
        let jobs = starts.flat_map(|start| (0..readings).map(move |reading| (start, reading)));
        let logits = parallel::map(jobs, |(start, reading)| {
            let (pass, input) = &mut *self.scratch.own();
            let (view, sign) = (&self.views[reading / signs.len()], signs[reading % signs.len()]);
            let last = steps.min(start + JOB) - 1;
            input.clear();
            input.extend(view[start * stride..last * stride + reach].iter().map(|x| sign * x));
            network.scan(input, pass).iter().copied().collect::<Vec<f32>>()
        });
        for view in &mut self.views {
            view.drain(..(steps * stride).min(view.len()));
        }
        let pooled = logits.chunks(readings).flat_map(|job| {
            (0..job[0].len()).map(move |at| pool(job.iter().map(|logits| logits[at]), readings))
        });
        Array2::from_shape_vec((steps, shape.outputs()), pooled.collect())
            .expect("each step has every kind")
    }
}

/// A view that cannot see the events answers with their base rate, so it moves the mean little.
/// The share of the highest keeps an event that only one view sees from being averaged away.
fn pool(logits: impl Iterator<Item = f32>, count: usize) -> f32 {
    let (sum, highest) = logits.fold((0.0, f32::MIN), |(sum, top), x| (sum + x, top.max(x)));
    0.75 * sum / count as f32 + 0.25 * highest
}

/// The frames that stand for the time before and after a recording.
fn margin(frontend: &Frontend, network: &Network) -> Vec<f32> {
    let shape = network.architecture();
    let mut frames = vec![frontend.rest(); shape.reach() / 2 * shape.inputs];
    frontend.compress(&mut frames);
    frames
}
