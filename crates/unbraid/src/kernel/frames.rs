//! From the caller's frames, in any precision and layout, to centred f32 signals along time, and back.

use fearless_simd::prelude::*;
use ndarray::ArrayView2;

use super::Sample;
use super::aligned::LINE;
use super::simd::vectorized;
use super::transpose::turn;

/// Converts frames by `(value − centre) · scale`, in f64 so that a large offset costs no precision.
#[derive(Debug, Clone, Default)]
pub struct Converter {
    /// Both repeat for `LINE` frames, so that a few channels still fill a vector.
    centre: Vec<f64>,
    scale: Vec<f64>,
    /// `LINE` converted frames, and room to read a vector past their end.
    staged: Vec<f32>,
}

impl Converter {
    pub fn new(centre: &[f64], scale: &[f64]) -> Self {
        let mut converter = Self::default();
        converter.set(centre, scale);
        converter
    }

    pub fn set(&mut self, centre: &[f64], scale: &[f64]) {
        for (repeated, values) in [(&mut self.centre, centre), (&mut self.scale, scale)] {
            if !repeated.starts_with(values) || repeated.len() != LINE * values.len() {
                repeated.clear();
                repeated.extend_from_slice(values);
                (0..LINE.ilog2()).for_each(|_| repeated.extend_from_within(..));
            }
        }
        self.staged.resize((centre.len() + 1) * LINE, 0.0);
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
            turn(
                simd,
                &self.staged,
                |frame| frame * channels,
                (LINE, channels),
                &mut signals[done..],
                step,
            );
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

/// Copies frames to `out`, one after the other, and tells whether every value is finite.
pub fn widen<T: Sample>(frames: ArrayView2<T>, out: &mut [f64]) -> bool {
    let frames = frames.as_standard_layout();
    let values = frames.as_slice().expect("the layout is standard");
    super::memory::prefetch_after(values);
    vectorized!(_ => {
        let mut finite = true;
        for (out, &value) in out.iter_mut().zip(values) {
            *out = value.into();
            finite &= value.is_finite();
        }
        finite
    })
}

/// Writes a value from each of the signals at `starts` to each of the `frames` in turn. Signals
/// need a spare line at their end, and `staged` room for a line of frames and one more line.
pub fn interleave<T: Sample>(
    signals: &[f32],
    starts: &[usize],
    staged: &mut [f32],
    frames: &mut [T],
) {
    let width = starts.len();
    vectorized!(simd => for (group, frames) in frames.chunks_mut(LINE * width).enumerate() {
        turn(simd, &signals[group * LINE..], |signal| starts[signal], (width, LINE), staged, width);
        for (out, &value) in frames.iter_mut().zip(&*staged) {
            *out = T::from_f64(value.into());
        }
    });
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
