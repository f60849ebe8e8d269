//! From the caller's frames, in any precision and layout, to centred f32 signals along time.

use fearless_simd::prelude::*;
use ndarray::ArrayView2;

use super::Sample;
use super::aligned::LINE;
use super::simd::vectorized;

/// Converts frames by `(value − centre) · scale`, in f64 so that a large offset costs no precision.
#[derive(Debug, Clone)]
pub struct Converter {
    /// Both repeat for `LINE` frames, so that a few channels still fill a vector.
    centre: Vec<f64>,
    scale: Vec<f64>,
    /// `LINE` converted frames, and room to read a vector past their end.
    staged: Vec<f32>,
}

impl Converter {
    pub fn new(centre: &[f64], scale: &[f64]) -> Self {
        Self {
            centre: centre.repeat(LINE),
            scale: scale.repeat(LINE),
            staged: vec![0.0; (centre.len() + 1) * LINE],
        }
    }

    /// Writes channel `c` of `frames` to `signals[c * step..]`.
    pub fn convert<T: Sample>(&mut self, frames: ArrayView2<T>, signals: &mut [f32], step: usize) {
        vectorized!(simd => self.run(simd, frames, signals, step));
    }

    #[inline(always)]
    fn run<S: Simd, T: Sample>(
        &mut self,
        simd: S,
        frames: ArrayView2<T>,
        signals: &mut [f32],
        step: usize,
    ) {
        let (len, channels) = frames.dim();
        let mut done = 0;
        for group in frames.as_slice().unwrap_or_default().chunks_exact(LINE * channels) {
            for (((out, &value), centre), scale) in
                self.staged.iter_mut().zip(group).zip(&self.centre).zip(&self.scale)
            {
                *out = ((value.into() - centre) * scale) as f32;
            }
            transpose(simd, &self.staged, channels, &mut signals[done..], step);
            done += LINE;
        }
        for channel in (0..channels).filter(|_| done < len) {
            let (centre, scale, column) =
                (self.centre[channel], self.scale[channel], frames.column(channel));
            let out = &mut signals[channel * step..][done..len];
            match column.as_slice() {
                Some(values) => {
                    for (out, &value) in out.iter_mut().zip(&values[done..]) {
                        *out = ((value.into() - centre) * scale) as f32;
                    }
                }
                None => {
                    for (out, frame) in out.iter_mut().zip(done..) {
                        *out = ((column[frame].into() - centre) * scale) as f32;
                    }
                }
            }
        }
    }
}

/// Turns `LINE` frames into a stretch of each signal, a square of vectors at a time.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "plain counted loops unroll into registers")]
fn transpose<S: Simd>(simd: S, frames: &[f32], channels: usize, signals: &mut [f32], step: usize) {
    let lanes = S::f32s::LEN;
    for frame in (0..LINE).step_by(lanes) {
        for channel in (0..channels).step_by(lanes) {
            let mut square = [S::f32s::splat(simd, 0.0); LINE];
            for row in 0..lanes {
                square[row] = S::f32s::from_slice(
                    simd,
                    &frames[(frame + row) * channels + channel..][..lanes],
                );
            }
            for _ in 0..lanes.ilog2() {
                let before = square;
                for row in 0..lanes / 2 {
                    (square[2 * row], square[2 * row + 1]) =
                        before[row].interleave(before[row + lanes / 2]);
                }
            }
            for row in 0..lanes {
                if channel + row < channels {
                    square[row]
                        .store_slice(&mut signals[(channel + row) * step + frame..][..lanes]);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, ShapeBuilder, s};

    use super::*;
    use crate::kernel::simd::at_every_level;

    #[test]
    fn every_layout_converts_like_the_formula() {
        let value =
            |(frame, channel): (usize, usize)| 1e6 + (frame * 37 + channel * 11) as f64 * 0.25;
        at_every_level(|level| {
            for channels in [1, 3, 16, 19, 47] {
                let centre: Vec<f64> = (0..channels).map(|channel| 1e6 + channel as f64).collect();
                let (rows, columns) = (
                    Array2::from_shape_fn((90, channels), value),
                    Array2::from_shape_fn((45, channels).f(), value),
                );
                for frames in [rows.slice(s![..45, ..]), rows.slice(s![..;2, ..]), columns.view()] {
                    let mut signals = vec![-1.0; channels * 48];
                    Converter::new(&centre, &vec![0.5; channels]).convert(frames, &mut signals, 48);
                    for (at, &found) in signals.iter().enumerate() {
                        let (channel, frame) = (at / 48, at % 48);
                        let expected = frames
                            .get((frame, channel))
                            .map_or(-1.0, |value| (value - centre[channel]) * 0.5);
                        assert_eq!(f64::from(found), expected, "{level} {channels} at {at}");
                    }
                }
            }
        });
    }
}
