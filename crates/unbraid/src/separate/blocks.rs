//! The working copy of the data, in cache-sized blocks.

use std::ops::Range;

use ndarray::ArrayRef2;
use rand::RngExt;

use crate::kernel::aligned::{Aligned, LINE};
use crate::kernel::product::{Shape, Store, Strided, multiply};
use crate::kernel::{parallel, sums};
use crate::random::Random;

/// Samples in a block. It is no power of two, so that a block's rows spread over the cache's sets.
pub const BLOCK: usize = 320;

/// Signals in f32, stored block after block and, within a block, channel after channel.
/// The last block is padded with zeros.
#[derive(Debug, Clone, Default)]
pub struct Blocks {
    values: Aligned,
    pub channels: usize,
    pub samples: usize,
}

/// Writes `matrix` times the first `valid` samples of a block to `y`.
pub fn project(matrix: &[f32], block: &[f32], valid: usize, y: &mut [f32]) {
    let depth = block.len() / BLOCK;
    let shape = Shape { rows: matrix.len() / depth, depth, columns: valid.next_multiple_of(LINE) };
    multiply(
        y,
        BLOCK,
        Store::Replace,
        Strided::rows(matrix, depth),
        Strided::rows(block, BLOCK),
        shape,
    );
}

impl Blocks {
    pub fn zeros(channels: usize, samples: usize) -> Self {
        Self {
            values: Aligned::zeros(samples.next_multiple_of(BLOCK) * channels),
            channels,
            samples,
        }
    }

    pub fn count(&self) -> usize {
        self.samples.div_ceil(BLOCK)
    }

    /// A block's values, and how many of its samples are real.
    pub fn block(&self, index: usize) -> (&[f32], usize) {
        let size = self.channels * BLOCK;
        (&self.values[index * size..][..size], (self.samples - index * BLOCK).min(BLOCK))
    }

    /// Enough blocks to be worth a thread's waking, and few enough jobs that adding them is cheap.
    pub fn blocks_per_job(&self) -> usize {
        let least = 3_000 / (self.channels * (self.channels + 24) / 8) + 3;
        least.max(self.count().div_ceil(64)).min(1_024)
    }

    /// The blocks of each job.
    pub fn jobs(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (count, each) = (self.count(), self.blocks_per_job());
        (0..count).step_by(each).map(move |first| first..count.min(first + each))
    }

    /// The samples of each job, with their storage.
    pub fn parts_mut(&mut self) -> impl Iterator<Item = (Range<usize>, &mut [f32])> {
        let (samples, size) = (self.samples, self.blocks_per_job() * self.channels * BLOCK);
        let ranges = self.jobs().map(move |job| job.start * BLOCK..samples.min(job.end * BLOCK));
        ranges.zip(self.values.chunks_mut(size))
    }

    /// Subtracts a value from each channel.
    pub fn subtract(&mut self, offsets: &[f32]) {
        parallel::map(self.parts_mut(), |(samples, values)| {
            for (start, block) in
                samples.clone().step_by(BLOCK).zip(values.chunks_mut(offsets.len() * BLOCK))
            {
                for (signal, &offset) in block.chunks_mut(BLOCK).zip(offsets) {
                    sums::update(&mut signal[..BLOCK.min(samples.end - start)], |value| {
                        value - offset
                    });
                }
            }
        });
    }

    /// About one sample in `factor`, in short runs from all over the recording.
    pub fn thinned(&self, factor: usize, random: &mut Random) -> Self {
        let runs = self.samples / LINE / factor;
        let starts: Vec<usize> =
            (0..runs).map(|run| (run * factor + random.random_range(0..factor)) * LINE).collect();
        let mut thinned = Self::zeros(self.channels, runs * LINE);
        parallel::map(thinned.parts_mut(), |(samples, values)| {
            let starts = starts[samples.start / LINE..samples.end / LINE].chunks(BLOCK / LINE);
            for (block, starts) in values.chunks_mut(self.channels * BLOCK).zip(starts) {
                for (run, start) in starts.iter().enumerate() {
                    for (to, from) in
                        block.chunks_mut(BLOCK).zip(self.block(start / BLOCK).0.chunks(BLOCK))
                    {
                        to[run * LINE..][..LINE].copy_from_slice(&from[start % BLOCK..][..LINE]);
                    }
                }
            }
        });
        thinned
    }
}

/// A matrix in f32, row after row.
pub fn narrowed(matrix: &ArrayRef2<f64>) -> Vec<f32> {
    let standard = matrix.as_standard_layout();
    standard.as_slice().expect("the layout is standard").iter().map(|&value| value as f32).collect()
}
