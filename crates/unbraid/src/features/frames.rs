//! Cutting a signal into overlapping, pre-emphasised, windowed frames.

use ndarray::{Array2, ArrayView1, s};
use serde::{Deserialize, Serialize};

use crate::error::ensure;
use crate::kernel::{parallel, spectra};
use crate::{Error, Result, Sample};

pub(super) const LONGEST_FRAME: usize = 1 << 16;
/// Samples in the frames of one parallel job.
const JOB_SAMPLES: usize = 1 << 17;

/// Where frames lie in a signal. Frame `k` starts at sample `k · hop`; only whole frames count.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Framing {
    /// Samples in a frame.
    pub length: usize,
    /// Samples between the starts of frames.
    pub hop: usize,
    /// The `a` of the pre-emphasis `x[n] − a·x[n−1]`; 0 for none.
    pub emphasis: f64,
}

impl Framing {
    /// Frames of 25 ms, every 10 ms.
    pub fn new(rate: f64, emphasis: f64) -> Self {
        let samples = |seconds: f64| (rate * seconds).round() as usize;
        Self { length: samples(0.025).max(2), hop: samples(0.01).max(1), emphasis }
    }

    /// The number of frames in this many samples.
    pub fn count(&self, samples: usize) -> usize {
        samples.checked_sub(self.length).map_or(0, |spare| spare / self.hop.max(1) + 1)
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self { length, hop, emphasis } = *self;
        ensure!(
            (2..=LONGEST_FRAME).contains(&length) && (1..=LONGEST_FRAME).contains(&hop),
            Parameter,
            "a frame has 2 to {LONGEST_FRAME} samples and a hop 1 to {LONGEST_FRAME}, not {length} and {hop}"
        );
        ensure!(
            (0.0..=1.0).contains(&emphasis),
            Parameter,
            "pre-emphasis lies between 0 and 1, not at {emphasis}"
        );
        Ok(())
    }

    /// Fails unless this many samples hold a frame.
    pub(super) fn check_length(&self, samples: usize) -> Result<()> {
        let length = self.length;
        ensure!(
            samples >= length,
            Input,
            "the signal has {samples} samples, fewer than one frame of {length}"
        );
        Ok(())
    }

    /// Calls `fill(scratch, samples, out)` on runs of frames, in parallel. `samples` is
    /// pre-emphasised and starts at the run's first frame; `out` has `width` values for each frame.
    pub(super) fn map<T: Sample, W>(
        &self,
        signal: ArrayView1<T>,
        width: usize,
        scratch: impl Fn() -> W + Sync,
        fill: impl Fn(&mut W, &[f32], &mut [f32]) + Sync,
    ) -> Result<Array2<f32>> {
        let (count, job) =
            (self.count(signal.len()), JOB_SAMPLES.div_ceil(self.length.max(self.hop)));
        let mut out = vec![0.0; count * width];
        let jobs = out.chunks_mut(job * width).enumerate();
        let usable = parallel::map_with(
            jobs,
            || (scratch(), Vec::new()),
            |(scratch, samples), (index, out)| {
                let start = index * job * self.hop;
                let span = signal
                    .slice(s![start..start + (out.len() / width - 1) * self.hop + self.length]);
                samples.clear();
                samples
                    .push(start.checked_sub(1).map_or(0.0, |before| signal[before].into() as f32));
                match span.as_slice() {
                    Some(span) => samples.extend(span.iter().map(|&sample| sample.into() as f32)),
                    None => samples.extend(span.iter().map(|&sample| sample.into() as f32)),
                }
                let usable = spectra::emphasise(samples, self.emphasis as f32);
                fill(scratch, samples, out);
                usable
            },
        );
        if usable.contains(&false) {
            let bad = |&sample: &T| !spectra::is_usable(sample.into() as f32);
            let at = signal.iter().position(bad).unwrap_or(0);
            let sample = signal[at];
            return Err(Error::Input(format!(
                "sample {} is {sample:e}; fill or cut out missing and overflowing samples",
                at + 1
            )));
        }
        Ok(Array2::from_shape_vec((count, width), out).expect("the length fits the shape"))
    }
}
