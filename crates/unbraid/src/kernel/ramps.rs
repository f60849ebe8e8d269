//! Turns a row of a table into a network's inputs.

use fearless_simd::prelude::*;

use super::aligned::LINE;
use super::layers::{load, store};
use super::simd::vectorized;

/// Input `i` is `clamp(value · slope[i] + offset[i], ±limit[i])`, or `missing[i]` for a NaN.
pub struct Ramps {
    /// Slopes, offsets, limits and stand-ins, each with a spare line at the end.
    lanes: [Vec<f32>; 4],
    /// For each column: its number of inputs, and whether its value is the number of a category.
    columns: Vec<(usize, bool)>,
    width: usize,
}

impl Ramps {
    pub fn new(mut lanes: [Vec<f32>; 4], columns: Vec<(usize, bool)>) -> Self {
        let width = columns.iter().map(|column| column.0).sum();
        lanes.iter_mut().for_each(|lane| lane.resize(width + LINE, 0.0));
        Self { lanes, columns, width }
    }

    /// The number of inputs.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Appends the inputs for one row. A category sets its own input to 1, and NaN sets none.
    pub fn append(&self, row: &[f32], out: &mut Vec<f32>) {
        let start = out.len();
        out.resize(start + self.width + LINE, 0.0);
        vectorized!(simd => self.run(simd, row, &mut out[start..]));
        out.truncate(start + self.width);
    }

    /// Each column writes whole vectors, and the next writes over what spilled.
    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, row: &[f32], out: &mut [f32]) {
        let [slopes, offsets, limits, missing] =
            self.lanes.each_ref().map(|lane| &lane[..out.len()]);
        let mut start = 0;
        for (&value, &(count, category)) in row.iter().zip(&self.columns) {
            let mut at = start;
            while at < start + count {
                let inputs = if category || value.is_nan() {
                    load(simd, missing, at)
                } else {
                    let limit = load(simd, limits, at);
                    load(simd, slopes, at)
                        .mul_add(value, load(simd, offsets, at))
                        .max(-limit)
                        .min(limit)
                };
                store::<S>(inputs, out, at);
                at += S::f32s::LEN;
            }
            if category && !value.is_nan() {
                out[start + value as usize] = 1.0;
            }
            start += count;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::simd::at_every_level;

    #[test]
    fn numbers_categories_and_gaps_fill_their_own_inputs() {
        let offsets = (0..23).map(|k| -(k as f32)).collect();
        let missing = (0..23).map(|k| if k < 20 { 7.0 } else { 0.0 }).collect();
        let ramps = Ramps::new(
            [vec![2.0; 23], offsets, vec![1.5; 23], missing],
            vec![(18, false), (2, false), (3, true)],
        );
        let mut expected: Vec<f32> = (0..18).map(|k| (16.0 - k as f32).clamp(-1.5, 1.5)).collect();
        expected.extend([7.0, 7.0, 0.0, 1.0, 0.0]);
        at_every_level(|level| {
            let mut out = vec![9.0];
            ramps.append(&[8.0, f32::NAN, 1.0], &mut out);
            assert_eq!((out[0], &out[1..]), (9.0, &expected[..]), "{level}");
        });
    }
}
