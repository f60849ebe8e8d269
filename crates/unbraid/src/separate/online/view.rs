//! The hop under way, as one track sees it. It follows from the track and the hop's frames, so it is
//! never saved, and it keeps its memory from one hop to the next.

use ndarray::{Array1, Array2, ArrayView2, Axis};

use crate::kernel::aligned::{Aligned, LINE};
use crate::kernel::frames::{Converter, interleave};
use crate::kernel::gram::{self, Signals, TILE};
use crate::kernel::linalg::{values, values_mut};
use crate::kernel::product::{Shape, Store, Strided, multiply};
use crate::kernel::score::Score;
use crate::kernel::{Sample, sums};
use crate::separate::blocks::{BLOCK, narrowed, project};

#[derive(Debug, Clone, Default)]
pub struct View {
    converter: Converter,
    matrix: Vec<f32>,
    /// The scaled channels, the outputs and their scores, each signal [`BLOCK`] after the last.
    inputs: Aligned,
    outputs: Aligned,
    scores: Aligned,
    /// The frames at the start of the hop that have been unmixed.
    known: usize,
    sums: Vec<f32>,
    /// Where the output of each slot starts, and room to turn outputs into frames.
    starts: Vec<usize>,
    staged: Aligned,
    /// The means of the first four powers of each output.
    pub powers: Vec<[f64; 4]>,
    /// The latest square matrix that was measured.
    pub square: Array2<f64>,
    /// The track's mixing matrix, once it has been needed in this hop.
    pub mixing: Option<Array2<f64>>,
}

/// Tracks are equal whatever their views hold.
impl PartialEq for View {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl View {
    /// Whether it has to be told the track's [`estimate`](Self::estimate) first.
    pub fn is_blank(&self) -> bool {
        self.known == 0
    }

    /// The outputs are to be `matrix · ((x − mean) · scale)`.
    pub fn estimate(&mut self, matrix: &Array2<f64>, mean: &Array1<f64>, scale: &Array1<f64>) {
        let (count, channels) = matrix.dim();
        if self.inputs.is_empty() {
            self.inputs = Aligned::zeros(channels * BLOCK);
            // One more output stays silent, for the slots that have no source.
            self.outputs = Aligned::zeros((count + 1) * BLOCK + LINE);
            self.scores = Aligned::zeros(count * BLOCK);
            self.sums = vec![0.0; count.next_multiple_of(TILE).pow(2)];
            self.square = Array2::zeros((count, count));
        }
        self.converter.set(values(mean), values(scale));
        self.matrix = narrowed(matrix);
    }

    /// Unmixes the first `len` frames of `hop`, as far as it has not yet.
    pub fn extend(&mut self, hop: ArrayView2<f64>, len: usize) {
        if len > self.known {
            // Whole lines are quickest, and no frame's outputs depend on its neighbours.
            let (start, end) = (self.known / LINE * LINE, len.next_multiple_of(LINE));
            let frames = hop.slice_axis(Axis(0), (start..end.min(hop.nrows())).into());
            self.converter.convert(frames, &mut self.inputs[start..], BLOCK);
            let depth = hop.ncols();
            multiply(
                &mut self.outputs[start..],
                BLOCK,
                Store::Replace,
                Strided::rows(&self.matrix, depth),
                Strided::rows(&self.inputs[start..], BLOCK),
                Shape { rows: self.square.nrows(), depth, columns: end - start },
            );
            self.known = len;
        }
    }

    /// Forgets all but the first `len` frames.
    pub fn truncate(&mut self, len: usize) {
        self.known = self.known.min(len);
    }

    /// Forgets the hop.
    pub fn clear(&mut self) {
        (self.known, self.mixing) = (0, None);
    }

    /// The frames in view.
    pub fn len(&self) -> usize {
        self.known
    }

    /// The outputs, each [`BLOCK`] after the last.
    pub fn outputs(&self) -> &[f32] {
        &self.outputs[..self.square.nrows() * BLOCK]
    }

    /// Writes the outputs from frame `first` on to `frames` of this `width`, each in its slot.
    pub fn write<T: Sample>(
        &mut self,
        first: usize,
        slots: &[usize],
        width: usize,
        frames: &mut [T],
    ) {
        if self.starts.is_empty() {
            self.starts = vec![slots.len() * BLOCK; width];
            (0..).step_by(BLOCK).zip(slots).for_each(|(start, &slot)| self.starts[slot] = start);
            self.staged = Aligned::zeros((width + 1) * LINE);
        }
        interleave(&self.outputs[first..], &self.starts, &mut self.staged, frames);
    }

    fn signals(&self) -> Signals {
        Signals { count: self.square.nrows(), len: self.known.next_multiple_of(LINE), step: BLOCK }
    }

    /// Ends the hop: measures the `powers`, and the outputs' covariance as the `square`.
    pub fn measure(&mut self) {
        let (signals, share) = (self.signals(), (self.known as f64).recip());
        if self.known < signals.len {
            let all = self.inputs.chunks_mut(BLOCK).chain(self.outputs.chunks_exact_mut(BLOCK));
            all.for_each(|signal| signal[self.known..signals.len].fill(0.0));
        }
        let powers = |y: &[f32]| sums::powers(&y[..signals.len]).map(|sum| sum * share);
        self.powers.clear();
        self.powers.extend(self.outputs.chunks(BLOCK).take(signals.count).map(powers));
        self.sums.fill(0.0);
        gram::accumulate(&mut self.sums, &self.outputs, None, signals);
        let (count, side) = (signals.count, signals.count.next_multiple_of(TILE));
        let square = values_mut(&mut self.square);
        for (i, [mean, ..]) in self.powers.iter().enumerate() {
            for (j, [other, ..]) in self.powers[..=i].iter().enumerate() {
                let covariance = f64::from(self.sums[i * side + j]) * share - mean * other;
                (square[i * count + j], square[j * count + i]) = (covariance, covariance);
            }
        }
    }

    /// Measures E[ψᵢ yⱼ] as the `square`.
    pub fn measure_gradient(&mut self, scores: &[Score]) {
        let (signals, share) = (self.signals(), (self.known as f64).recip());
        let pairs = self.outputs.chunks(BLOCK).zip(self.scores.chunks_mut(BLOCK));
        for (score, (y, out)) in scores.iter().zip(pairs) {
            score.evaluate(&y[..signals.len], out, None);
        }
        self.sums.fill(0.0);
        gram::accumulate(&mut self.sums, &self.scores, Some(&self.outputs), signals);
        let sums = self.sums.chunks(signals.count.next_multiple_of(TILE));
        for (row, sums) in values_mut(&mut self.square).chunks_mut(signals.count).zip(sums) {
            row.iter_mut().zip(sums).for_each(|(mean, &sum)| *mean = f64::from(sum) * share);
        }
    }

    /// The mean of each scaled channel.
    pub fn offsets(&self) -> impl Iterator<Item = f64> {
        let (len, share) = (self.signals().len, (self.known as f64).recip());
        self.inputs.chunks(BLOCK).map(move |input| sums::powers::<1>(&input[..len])[0] * share)
    }

    /// The mean square of what the square `matrix` makes of the scaled channels.
    pub fn power_through(&self, matrix: &Array2<f64>) -> f64 {
        let (len, mut made) = (self.signals().len, Aligned::zeros(self.inputs.len()));
        project(&narrowed(matrix), &self.inputs, self.known, &mut made);
        let energy = made.chunks(BLOCK).map(|signal| sums::powers::<2>(&signal[..len])[1]);
        energy.sum::<f64>() / (self.known * matrix.nrows()) as f64
    }
}
