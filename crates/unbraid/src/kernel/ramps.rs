//! Turns a row of a table into a network's inputs.

use fearless_simd::prelude::*;

use super::aligned::LINE;
use super::simd::{load, store, vectorized};

/// Input `i` is `clamp(value · slope[i] + offset[i], ±limit[i])`, or `missing[i]` for a NaN.
pub struct Ramps {
    /// Slopes, offsets, limits and stand-ins, each with a spare line at the end.
    lanes: [Vec<f32>; 4],
    runs: Vec<Run>,
    width: usize,
}

/// Adjacent inputs that are made alike.
#[derive(Clone, Copy)]
enum Run {
    /// This many numbers, with one input each.
    Singles(usize),
    /// One number with this many inputs.
    Number(usize),
    /// One of this many categories, given by its number.
    Category(usize),
}

impl Ramps {
    /// `columns` gives each column's number of inputs, and whether it holds categories.
    pub fn new(mut lanes: [Vec<f32>; 4], columns: Vec<(usize, bool)>) -> Self {
        let width = columns.iter().map(|column| column.0).sum();
        lanes.iter_mut().for_each(|lane| lane.resize(width + LINE, 0.0));
        let mut runs = Vec::new();
        for column in columns {
            match (column, runs.last_mut()) {
                ((count, true), _) => runs.push(Run::Category(count)),
                ((1, _), Some(Run::Singles(count))) => *count += 1,
                ((1, _), _) => runs.push(Run::Singles(1)),
                ((count, _), _) => runs.push(Run::Number(count)),
            }
        }
        Self { lanes, runs, width }
    }

    /// The number of inputs.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Appends the inputs for one row, which must have a spare line after it. A category sets its
    /// own input to 1, and NaN sets none.
    pub fn append(&self, row: &[f32], out: &mut Vec<f32>) {
        let start = out.len();
        out.resize(start + self.width + LINE, 0.0);
        vectorized!(simd => self.run(simd, row, &mut out[start..]));
        out.truncate(start + self.width);
    }

    /// Each run writes whole vectors, and the next writes over what spilled.
    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, row: &[f32], out: &mut [f32]) {
        let [slopes, offsets, limits, missing] =
            self.lanes.each_ref().map(|lane| &lane[..out.len()]);
        let (mut column, mut start) = (0, 0);
        for &run in &self.runs {
            let (Run::Singles(count) | Run::Number(count) | Run::Category(count)) = run;
            let mut at = start;
            while at < start + count {
                let values = match run {
                    Run::Singles(_) => load(simd, row, column + at - start),
                    Run::Number(_) => S::f32s::splat(simd, row[column]),
                    Run::Category(_) => S::f32s::splat(simd, f32::NAN),
                };
                let limit = load(simd, limits, at);
                let line = load(simd, slopes, at).mul_add(values, load(simd, offsets, at));
                store::<S>(
                    values.is_nan().select(load(simd, missing, at), line.max(-limit).min(limit)),
                    out,
                    at,
                );
                at += S::f32s::LEN;
            }
            if matches!(run, Run::Category(_)) && !row[column].is_nan() {
                out[start + row[column] as usize] = 1.0;
            }
            column += if matches!(run, Run::Singles(_)) { count } else { 1 };
            start += count;
        }
    }
}

/// Adds noise, uniform within ±`size`, that depends only on the seed and each value's place.
pub fn jitter(values: &mut [f32], seed: u64, size: f32) {
    let scale = size / i32::MAX as f32;
    vectorized!(_ => {
        for (place, value) in values.iter_mut().enumerate() {
            let mixed = (seed as u32).wrapping_add(place as u32).wrapping_mul(0x9E37_79B1);
            *value += (mixed ^ (mixed >> 15)).wrapping_mul(0x85EB_CA6B) as i32 as f32 * scale;
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::simd::at_every_level;

    #[test]
    fn jitter_is_uniform_and_uncorrelated() {
        at_every_level(|level| {
            let mut noise = vec![0.0; 50_001];
            jitter(&mut noise, 7, 3.0);
            let moment =
                |lag: usize| noise.iter().zip(&noise[lag..]).map(|(a, b)| a * b).sum::<f32>() / 5e4;
            assert!(
                (moment(0) - 3.0).abs() < 0.05 && (1..5).all(|lag| moment(lag).abs() < 0.05),
                "{level}"
            );
        });
    }

    #[test]
    fn numbers_categories_and_gaps_fill_their_own_inputs() {
        let offsets = (0..23).map(|k| -(k as f32)).collect();
        let missing = (0..23).map(|k| if k < 20 { 7.0 } else { 0.0 }).collect();
        let ramps = Ramps::new(
            [vec![2.0; 23], offsets, vec![1.5; 23], missing],
            vec![(18, false), (1, false), (1, false), (3, true)],
        );
        let mut expected: Vec<f32> = (0..18).map(|k| (16.0 - k as f32).clamp(-1.5, 1.5)).collect();
        expected.extend([1.0, 7.0, 0.0, 1.0, 0.0]);
        at_every_level(|level| {
            let mut out = vec![9.0];
            ramps.append(&[&[8.0, 9.5, f32::NAN, 1.0][..], &[0.0; LINE]].concat(), &mut out);
            assert_eq!((out[0], &out[1..]), (9.0, &expected[..]), "{level}");
        });
    }
}
