//! Lays the frames of each window side by side, which makes a time-delay layer one matrix product
//! over a whole block of examples, whatever their lengths.

use super::aligned::LINE;
use super::product::Taps;
use super::simd::vectorized;

/// Where the windows of a layer lie among its input frames.
#[derive(Debug, Clone, Copy)]
pub struct Windows {
    /// Values in a frame.
    pub width: usize,
    /// The distance between frames in memory.
    pub step: usize,
    /// Frames in a window.
    pub taps: usize,
    pub dilation: usize,
    pub stride: usize,
    /// Whether windows are centred on the frames and see zeros beyond the ends.
    pub padded: bool,
}

impl Windows {
    /// Values in a patch.
    pub fn depth(&self) -> usize {
        self.taps * self.width
    }

    /// The distance between patches in memory.
    pub fn patch_step(&self) -> usize {
        self.depth().next_multiple_of(LINE)
    }

    /// Whether the frames are their own patches.
    pub fn are_frames(&self) -> bool {
        self.taps == 1 && self.stride == 1
    }

    /// A window as runs of adjacent values among the frames, and the length of each run.
    pub fn in_place(&self) -> (Taps, usize) {
        let count = if self.are_adjacent() { 1 } else { self.taps };
        (Taps { count, step: self.dilation * self.step }, self.depth() / count)
    }

    fn are_adjacent(&self) -> bool {
        self.dilation == 1 && self.step == self.width
    }

    fn span(&self) -> usize {
        (self.taps - 1) * self.dilation + 1
    }

    /// The number of windows in this many frames.
    pub fn count(&self, frames: usize) -> usize {
        let starts = if self.padded { frames } else { (frames + 1).saturating_sub(self.span()) };
        if self.stride == 1 { starts } else { starts.div_ceil(self.stride) }
    }

    /// Calls `visit(place in the frames, place in the patches, length)` for each run of values;
    /// the first is `None` for padding.
    #[inline(always)]
    fn runs(&self, lengths: &[usize], mut visit: impl FnMut(Option<usize>, usize, usize)) {
        let lead = if self.padded { self.span() / 2 } else { 0 };
        let adjacent = self.are_adjacent();
        let (mut first, mut patch) = (0, 0);
        for &length in lengths {
            for start in (0..self.count(length)).map(|window| window * self.stride) {
                if adjacent && start >= lead && start - lead + self.taps <= length {
                    visit(Some((first + start - lead) * self.step), patch, self.depth());
                } else {
                    for tap in 0..self.taps {
                        let frame = (start + tap * self.dilation).wrapping_sub(lead);
                        let place = (frame < length).then(|| (first + frame) * self.step);
                        visit(place, patch + tap * self.width, self.width);
                    }
                }
                patch += self.patch_step();
            }
            first += length;
        }
    }

    /// Copies the windows of examples of these `lengths` into `patches`.
    pub fn gather(&self, frames: &[f32], lengths: &[usize], patches: &mut [f32]) {
        vectorized!(_ => self.runs(lengths, #[inline(always)] |from, to, count| {
            let to = &mut patches[to..to + count];
            match from {
                Some(from) => merge(to, &frames[from..from + count], |_, value| value),
                None => to.fill(0.0),
            }
        }));
    }

    /// Sums `patches` back onto the frames that they came from.
    pub fn scatter(&self, patches: &[f32], lengths: &[usize], frames: &mut [f32]) {
        frames.fill(0.0);
        vectorized!(_ => self.runs(lengths, #[inline(always)] |to, from, count| {
            if let Some(to) = to {
                merge(&mut frames[to..to + count], &patches[from..from + count], |a, b| a + b);
            }
        }));
    }
}

/// Joins `from` into `to` a line at a time. Runs are too short to repay a call to `memcpy`.
#[inline(always)]
fn merge(to: &mut [f32], from: &[f32], join: impl Fn(f32, f32) -> f32) {
    let ((to_lines, to_rest), (from_lines, from_rest)) =
        (to.as_chunks_mut::<LINE>(), from.as_chunks::<LINE>());
    for (to, from) in to_lines.iter_mut().zip(from_lines) {
        let mut line = *to;
        for (value, &other) in line.iter_mut().zip(from) {
            *value = join(*value, other);
        }
        // Without this the compiler turns the loop back into that call, or into gathers.
        *std::hint::black_box(to) = line;
    }
    for (value, &other) in to_rest.iter_mut().zip(from_rest) {
        *value = join(*value, other);
    }
}
