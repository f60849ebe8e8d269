//! The separation of one band, each of its sixteen frequencies with a matrix of its own.

use std::array::from_fn;

use crate::kernel::aligned::LINE;
use crate::kernel::bins::{Bins, Reals, combine, correlate};

/// Rows of complex values.
pub(super) type Matrix = Vec<Vec<Bins>>;

/// A direction with less than this share of the power is rounding error, and is not scaled up.
const NEGLIGIBLE: f32 = 1e-9;
/// Added to the diagonal of each weighted covariance, as a share of its trace.
const RIDGE: f32 = 1e-6;

/// The outputs are `unmixing · white`, and `white` is `basis · microphones`.
pub(super) struct Demixer {
    basis: Matrix,
    white: Vec<Vec<Bins>>,
    /// Its rows have unit length, so the outputs have unit power.
    unmixing: Matrix,
    /// How each output reaches the first microphone.
    heard: Vec<Bins>,
}

impl Demixer {
    /// Starts from the strongest directions.
    pub fn principal(microphones: &[&[Bins]], outputs: usize) -> Self {
        let count = microphones.len();
        let covariance = covariance(microphones, None);
        let total = inverse(trace(&covariance), 1e-20);
        // Subspace iteration, from cosines so that no single microphone is relied on.
        let cosine = |k: usize, m: usize| {
            let angle = std::f32::consts::PI * k as f32 * (m as f32 + 0.5) / count as f32;
            Bins::real([angle.cos(); LINE])
        };
        let mut rows: Matrix =
            (0..outputs).map(|k| (0..count).map(|m| cosine(k, m)).collect()).collect();
        for _ in 0..3 {
            for k in 0..outputs {
                let mut row = times(&rows[k], &covariance);
                scale(&mut row, total);
                for earlier in &rows[..k] {
                    let along = inner(&row, earlier);
                    subtract(&mut row, along, earlier);
                }
                normalise(&mut row);
                rows[k] = row;
            }
        }
        Self::spanning(microphones, rows)
    }

    /// Starts from the least-squares filters that come nearest to the guides.
    pub fn following(microphones: &[&[Bins]], guides: &[&[Bins]]) -> Self {
        let (basis, white) = whiten(microphones, identity(microphones.len()));
        let rows = guides.iter().map(|guide| {
            let mut weights: Vec<Bins> = white.iter().map(|z| correlate(guide, z, None)).collect();
            normalise(&mut weights);
            times(&weights, &basis)
        });
        Self::spanning(microphones, rows.collect())
    }

    fn spanning(microphones: &[&[Bins]], rows: Matrix) -> Self {
        let (basis, white) = whiten(microphones, rows);
        let heard = white.iter().map(|z| correlate(microphones[0], z, None)).collect();
        Self { unmixing: identity(basis.len()), basis, white, heard }
    }

    pub fn outputs(&self) -> usize {
        self.white.len()
    }

    pub fn frames(&self) -> usize {
        self.white[0].len()
    }

    /// Writes one output, at unit power.
    pub fn output(&self, output: usize, out: &mut [Bins]) {
        combine(out, &self.unmixing[output], &self.white);
    }

    /// The power of an output at the first microphone.
    pub fn power(&self, output: usize) -> Reals {
        self.heard[output].power()
    }

    /// For each output, the weights on the microphones that give it as the first one hears it.
    pub fn filters(&self) -> Matrix {
        let filter = |(row, &heard): (&Vec<Bins>, &Bins)| {
            times(row, &self.basis).into_iter().map(|weight| weight * heard).collect()
        };
        self.unmixing.iter().zip(&self.heard).map(filter).collect()
    }

    /// Exchanges two outputs at one frequency.
    pub fn swap(&mut self, lane: usize, first: usize, second: usize) {
        let exchange = |a: &mut Bins, b: &mut Bins| {
            std::mem::swap(&mut a.re[lane], &mut b.re[lane]);
            std::mem::swap(&mut a.im[lane], &mut b.im[lane]);
        };
        let [a, b] = self.unmixing.get_disjoint_mut([first, second]).expect("they differ");
        a.iter_mut().zip(b).for_each(|(a, b)| exchange(a, b));
        let [a, b] = self.heard.get_disjoint_mut([first, second]).expect("they differ");
        exchange(a, b);
    }

    /// Raises the likelihood of Gaussian outputs by iterative source steering. `precision` writes
    /// an output's inverse variance in each frame.
    pub fn steer(&mut self, sweeps: usize, mut precision: impl FnMut(usize, &mut [Reals])) {
        let mut weights = vec![[0.0; LINE]; self.frames()];
        let weighted = |output| {
            precision(output, &mut weights);
            let mut covariance = covariance(&self.white, Some(&weights));
            let ridge = Bins::real(trace(&covariance).map(|trace| RIDGE * (trace + 1.0)));
            covariance.iter_mut().enumerate().for_each(|(k, row)| row[k] = row[k] + ridge);
            covariance
        };
        let covariances: Vec<Matrix> = (0..self.outputs()).map(weighted).collect();
        for source in (0..sweeps * self.outputs()).map(|step| step % covariances.len()) {
            let mut steering = self.unmixing[source].clone();
            let length = normalise(&mut steering);
            let mut heard = self.heard[source] * length;
            for other in (0..self.outputs()).filter(|&other| other != source) {
                let weighted = times(&steering, &covariances[other]);
                let power = inner(&steering, &weighted).re;
                let leaked = inner(&self.unmixing[other], &weighted) * inverse(power, 1e-20);
                subtract(&mut self.unmixing[other], leaked, &steering);
                heard = heard + self.heard[other] * leaked;
            }
            (self.unmixing[source], self.heard[source]) = (steering, heard);
        }
        for (row, heard) in self.unmixing.iter_mut().zip(&mut self.heard) {
            *heard = *heard * normalise(row);
        }
    }
}

/// Makes `rows · signals` uncorrelated and of unit power, by Gram-Schmidt on the signals
/// themselves: close microphones at low frequencies leave too few digits in an f32 covariance.
fn whiten(signals: &[&[Bins]], mut rows: Matrix) -> (Matrix, Vec<Vec<Bins>>) {
    let frames = signals[0].len();
    let total = signals.iter().map(|x| correlate(x, x, None)).sum::<Bins>().re;
    let (mut white, mut raw) = (Vec::<Vec<Bins>>::new(), vec![Bins::default(); frames]);
    for k in 0..rows.len() {
        combine(&mut raw, &rows[k], signals);
        let (earlier, rest) = rows.split_at_mut(k);
        let row = &mut rest[0];
        let floor = Bins::real(total) * inner(row, row).re;
        for (basis, z) in earlier.iter().zip(&white) {
            subtract(row, correlate(&raw, z, None), basis);
        }
        combine(&mut raw, row, signals);
        let power = correlate(&raw, &raw, None).re;
        scale(row, from_fn(|n| 1.0 / (power[n] + NEGLIGIBLE * floor.re[n] + 1e-20).sqrt()));
        combine(&mut raw, row, signals);
        white.push(raw.clone());
    }
    (rows, white)
}

fn covariance(signals: &[impl AsRef<[Bins]>], weights: Option<&[Reals]>) -> Matrix {
    let mut matrix = vec![vec![Bins::default(); signals.len()]; signals.len()];
    for (i, j) in (0..signals.len()).flat_map(|i| (0..=i).map(move |j| (i, j))) {
        matrix[i][j] = correlate(signals[i].as_ref(), signals[j].as_ref(), weights);
        matrix[j][i] = matrix[i][j].conj();
    }
    matrix
}

fn identity(size: usize) -> Matrix {
    let entry = |i: usize, j: usize| Bins::real([f32::from(i == j); LINE]);
    (0..size).map(|i| (0..size).map(|j| entry(i, j)).collect()).collect()
}

fn trace(matrix: &Matrix) -> Reals {
    matrix.iter().enumerate().map(|(k, row)| row[k]).sum::<Bins>().re
}

pub(super) fn inverse(values: Reals, floor: f32) -> Reals {
    from_fn(|n| 1.0 / values[n].max(floor))
}

/// `row · matrix`
fn times(row: &[Bins], matrix: &Matrix) -> Vec<Bins> {
    let mut product = vec![Bins::default(); matrix[0].len()];
    combine(&mut product, row, matrix);
    product
}

/// `a · bᴴ`
fn inner(a: &[Bins], b: &[Bins]) -> Bins {
    correlate(a, b, None) * [a.len() as f32; LINE]
}

fn subtract(row: &mut [Bins], factor: Bins, other: &[Bins]) {
    row.iter_mut().zip(other).for_each(|(value, &other)| *value = *value - factor * other);
}

fn scale(row: &mut [Bins], factor: Reals) {
    row.iter_mut().for_each(|value| *value = *value * factor);
}

/// Gives a row unit length, and returns the length that it had.
fn normalise(row: &mut [Bins]) -> Reals {
    let squared = inner(row, row).re;
    let length: Reals = from_fn(|n| squared[n].max(1e-30).sqrt());
    scale(row, inverse(length, 0.0));
    length
}
