//! The passes over the working copy that every solver is made of.
//!
//! A pass takes one cache-sized block at a time through product, score and product in f32, and
//! adds the blocks' sums in f64. The outputs `y = W x` are never stored whole.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayRef2};

use super::blocks::{BLOCK, Blocks, narrowed, project};
use crate::kernel::aligned::{Aligned, LINE};
use crate::kernel::gram::{self, Signals, TILE};
use crate::kernel::score::{self, BINS, Score};
use crate::kernel::{parallel, sums};

/// What a pass measures besides `cross`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Gradient,
    Slope,
    Curvature,
}

/// Means over the samples, for outputs y and their scores ψ. What was not asked for is zero.
pub struct Moments {
    /// E[ψᵢ yⱼ]
    pub cross: Array2<f64>,
    /// E[ψ′ᵢ]
    pub slope: Array1<f64>,
    /// E[ψ′ᵢ yⱼ²]
    pub curvature: Array2<f64>,
}

/// The outputs of one block, with room to work.
struct Outputs<'a> {
    y: &'a [f32],
    spare: &'a mut [Aligned; 2],
    signals: Signals,
    valid: usize,
}

/// Where one signal of a block lies.
fn row(signals: Signals, index: usize) -> Range<usize> {
    index * BLOCK..index * BLOCK + signals.len
}

fn square(count: usize) -> Vec<f32> {
    vec![0.0; count.next_multiple_of(TILE).pow(2)]
}

impl Blocks {
    /// The outputs of `matrix`, or the channels themselves, to be made a block at a time.
    pub fn through<'a>(&'a self, matrix: Option<&ArrayRef2<f64>>) -> Pass<'a> {
        Pass {
            blocks: self,
            count: matrix.map_or(self.channels, |matrix| matrix.nrows()),
            matrix: matrix.map(narrowed),
        }
    }
}

/// One pass over the outputs y of some blocks.
pub struct Pass<'a> {
    blocks: &'a Blocks,
    matrix: Option<Vec<f32>>,
    count: usize,
}

impl Pass<'_> {
    /// Shows `visit` the outputs of every block, with `spare` rows twice over to work in, and
    /// returns what each of the `jobs` gathered.
    fn sweep<R: Send>(
        &self,
        jobs: impl Iterator<Item = Range<usize>>,
        spare: [usize; 2],
        start: impl Fn() -> R + Sync,
        visit: impl Fn(&mut R, Outputs) + Sync,
    ) -> Vec<R> {
        let rows = |count: usize| Aligned::zeros(count * BLOCK);
        let scratch =
            || (rows(if self.matrix.is_some() { self.count } else { 0 }), spare.map(rows));
        parallel::map_with(jobs, scratch, |(made, spare), job| {
            let mut gathered = start();
            for (mut y, valid) in job.map(|index| self.blocks.block(index)) {
                if let Some(matrix) = &self.matrix {
                    project(matrix, y, valid, made);
                    y = made;
                }
                let signals =
                    Signals { count: self.count, len: valid.next_multiple_of(LINE), step: BLOCK };
                visit(&mut gathered, Outputs { y, spare, signals, valid });
            }
            gathered
        })
    }

    /// The mean over the samples of the jobs' square sums.
    fn mean<'a>(&self, parts: impl Iterator<Item = &'a Vec<f32>>) -> Array2<f64> {
        let (count, share) = (self.count, (self.blocks.samples as f64).recip());
        let mut total = vec![0.0; count * count];
        for part in parts {
            for (total, part) in
                total.chunks_mut(count).zip(part.chunks(count.next_multiple_of(TILE)))
            {
                total
                    .iter_mut()
                    .zip(part)
                    .for_each(|(total, &part)| *total += f64::from(part) * share);
            }
        }
        Array2::from_shape_vec((count, count), total).expect("the length fits the shape")
    }

    /// E[y yᵀ]
    pub fn covariance(&self) -> Array2<f64> {
        let parts = self.sweep(
            self.blocks.jobs(),
            [0, 0],
            || square(self.count),
            |sums, outputs| {
                gram::accumulate(sums, outputs.y, None, outputs.signals);
            },
        );
        let mut covariance = self.mean(parts.iter());
        for i in 0..self.count {
            (0..i).for_each(|j| covariance[(j, i)] = covariance[(i, j)]);
        }
        covariance
    }

    /// E[yᵢ² yⱼ²]
    pub fn joint_energy(&self) -> Array2<f64> {
        let parts = self.sweep(
            self.blocks.jobs(),
            [self.count, 0],
            || square(self.count),
            |sums, outputs| {
                let squares = &mut outputs.spare[0];
                squares.copy_from_slice(outputs.y);
                sums::update(squares, |y| y * y);
                gram::accumulate(sums, squares, Some(squares), outputs.signals);
            },
        );
        self.mean(parts.iter())
    }

    pub fn moments(&self, scores: &[Score], detail: Detail) -> Moments {
        // Unless the curvature needs them all, each row of slopes reuses the same warm memory.
        let (count, curved) =
            (self.count, if detail == Detail::Curvature { self.count } else { 0 });
        let start = || (square(count), vec![0.0; count], square(curved));
        let parts = self.sweep(
            self.blocks.jobs(),
            [count, curved.max(1)],
            start,
            |(cross, slope, curvature), outputs| {
                let Outputs { y, spare: [values, slopes], signals, valid } = outputs;
                for (index, score) in scores.iter().enumerate() {
                    let (row, slopes) =
                        (row(signals, index), &mut slopes[row(signals, index.min(curved))]);
                    score.evaluate(
                        &y[row.clone()],
                        &mut values[row],
                        (detail >= Detail::Slope).then_some(slopes),
                    );
                    if detail >= Detail::Slope {
                        slopes[valid..].fill(0.0);
                        slope[index] += sums::powers::<1>(slopes)[0];
                    }
                }
                gram::accumulate(cross, values, Some(y), signals);
                if detail == Detail::Curvature {
                    values.copy_from_slice(y);
                    sums::update(values, |y| y * y);
                    gram::accumulate(curvature, slopes, Some(values), signals);
                }
            },
        );
        let slope = |index: usize| {
            parts.iter().map(|part| part.1[index]).sum::<f64>() / self.blocks.samples as f64
        };
        Moments {
            cross: self.mean(parts.iter().map(|part| &part.0)),
            slope: (0..count).map(slope).collect(),
            curvature: self.mean(parts.iter().map(|part| &part.2)),
        }
    }

    /// The histogram of each output, as (outputs, bins).
    pub fn histograms(&self) -> Array2<f32> {
        // Counts add exactly, so here alone the jobs may follow the number of threads.
        let blocks = self.blocks.count();
        let each = blocks.div_ceil(parallel::threads()).max(self.blocks.blocks_per_job());
        let jobs = (0..blocks).step_by(each).map(|first| first..blocks.min(first + each));
        let parts = self.sweep(
            jobs,
            [0, 0],
            || vec![[0_u32; BINS]; self.count],
            |histograms, outputs| score::count(histograms, outputs.y, BLOCK, outputs.valid, 1),
        );
        let added = parts.into_iter().reduce(|mut total, part| {
            total
                .as_flattened_mut()
                .iter_mut()
                .zip(part.as_flattened())
                .for_each(|(total, count)| *total += count);
            total
        });
        let counts =
            added.unwrap_or_default().as_flattened().iter().map(|&count| count as f32).collect();
        Array2::from_shape_vec((self.count, BINS), counts).expect("there is at least one sample")
    }

    /// The means of the first `N` powers of each output.
    pub fn powers<const N: usize>(&self) -> Vec<[f64; N]> {
        let parts = self.sweep(
            self.blocks.jobs(),
            [0, 0],
            || vec![[0.0; N]; self.count],
            |totals, outputs| {
                for (index, totals) in totals.iter_mut().enumerate() {
                    let found = sums::powers::<N>(&outputs.y[row(outputs.signals, index)]);
                    totals.iter_mut().zip(found).for_each(|(total, sum)| *total += sum);
                }
            },
        );
        let mean = |index: usize, power: usize| {
            parts.iter().map(|part| part[index][power]).sum::<f64>() / self.blocks.samples as f64
        };
        (0..self.count).map(|index| std::array::from_fn(|power| mean(index, power))).collect()
    }
}
