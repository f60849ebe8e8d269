//! A first pass over the samples, which finds what the header must say before they are written.

use std::io;
use std::ops::Range;

use ndarray::{ArrayView1, ArrayView2, CowArray, Ix2};
use unbraid::Channel;
use unbraid::kernel::parallel;

use super::calibration::Calibration;
use crate::binary::{Encoding, Scale, extents, nearest};
use crate::blocks::frames_in_cache;
use crate::source::Notes;

/// Fetches some frames.
pub type Fetch<'a> = dyn Fn(Range<usize>) -> io::Result<CowArray<'a, f64, Ix2>> + Sync + 'a;

/// Changes in each block that are enough to tell their usual size.
const SAMPLED_CHANGES: usize = 64;

pub struct Survey {
    signals: Vec<Signal>,
    /// The runs of frames with a missing sample.
    pub missing: Vec<Range<usize>>,
}

#[derive(Clone, Copy)]
struct Signal {
    extent: (f64, f64),
    /// Evenly spaced values that hold all of its samples, if there are such.
    grid: Option<Scale>,
    /// The changes from one sample to the next: their count, and the sum of their binary exponents.
    changes: (u64, u64),
}

impl Signal {
    fn of(values: ArrayView1<f64>, extent: (f64, f64), grid: Option<Scale>) -> Self {
        let is_off = |code: f64| (code - nearest(code) as f64).abs() > 1e-6;
        let grid = grid.filter(|grid| !values.iter().any(|&value| is_off(grid.stored(value))));
        let mut last = f64::NAN;
        let changes = values.iter().take(SAMPLED_CHANGES).fold((0, 0), |(count, sum), &value| {
            let change = (value - std::mem::replace(&mut last, value)).abs();
            if change > 0.0 { (count + 1, sum + (change.to_bits() >> 52)) } else { (count, sum) }
        });
        Self { extent, grid, changes }
    }

    fn and(self, more: Self) -> Self {
        Self {
            extent: (self.extent.0.min(more.extent.0), self.extent.1.max(more.extent.1)),
            grid: self.grid.and(more.grid),
            changes: (self.changes.0 + more.changes.0, self.changes.1 + more.changes.1),
        }
    }

    /// The geometric mean of the changes, which a burst hardly moves.
    fn usual_change(&self) -> Option<f64> {
        let (count, sum) = self.changes;
        (count > 0).then(|| (sum as f64 / count as f64 - 1023.0).exp2())
    }
}

impl Survey {
    pub fn of(channels: &[Channel], frames: usize, fetch: &Fetch) -> io::Result<Self> {
        // Whole numbers, such as triggers, lie on a grid even where no resolution is known.
        let grid = |(channel, &first): (&Channel, &f64)| {
            let gain = channel.resolution.filter(|&step| step > 0.0).unwrap_or(1.0);
            let offset = first - (first / gain).round() * gain;
            Scale { gain, offset: if offset.abs() > 1e-6 * gain { offset } else { 0.0 } }
        };
        let grids: Vec<Scale> = channels.iter().zip(&fetch(0..1)?).map(grid).collect();
        let step = frames_in_cache(channels.len()).max(1024);
        let parts = parallel::map((0..frames).step_by(step), |start| {
            fetch(start..frames.min(start + step))
                .map(|block| Self::of_block(start, block.view(), &grids))
        });
        parts.into_iter().reduce(|whole, part| Ok(whole?.and(part?))).expect("there are frames")
    }

    fn of_block(start: usize, block: ArrayView2<f64>, grids: &[Scale]) -> Self {
        let signals = block.columns().into_iter().zip(extents(block)).zip(grids);
        let signals =
            signals.map(|((values, extent), &grid)| Signal::of(values, extent, Some(grid)));
        let mut survey = Self { signals: signals.collect(), missing: Vec::new() };
        if !block.sum().is_finite() {
            let gaps = (start..)
                .zip(block.rows())
                .filter(|(_, row)| row.iter().any(|value| value.is_nan()));
            gaps.for_each(|(frame, _)| survey.add_missing(frame..frame + 1));
        }
        survey
    }

    fn and(mut self, next: Self) -> Self {
        self.signals
            .iter_mut()
            .zip(next.signals)
            .for_each(|(signal, more)| *signal = signal.and(more));
        next.missing.into_iter().for_each(|run| self.add_missing(run));
        self
    }

    fn add_missing(&mut self, frames: Range<usize>) {
        match self.missing.last_mut() {
            Some(last) if last.end == frames.start => last.end = frames.end,
            _ => self.missing.push(frames),
        }
    }

    pub fn calibrations(
        &self,
        channels: &[Channel],
        encoding: Encoding,
        notes: &mut Notes,
    ) -> io::Result<Vec<Calibration>> {
        let (mut calibrations, mut coarse) = (Vec::new(), Vec::new());
        for (signal, channel) in self.signals.iter().zip(channels) {
            // Values far smaller than a grid's step all lie near one of its points, in vain.
            let (least, greatest) = signal.extent;
            let constant = least == greatest && (least == 0.0 || least.abs() >= 1.0);
            let grid = signal.grid.filter(|grid| constant || greatest - least > 0.5 * grid.gain);
            let calibration = Calibration::covering(&channel.label, signal.extent, grid, encoding)?;
            let step = calibration.scale().map_or(0.0, |scale| scale.gain);
            if signal
                .usual_change()
                .is_some_and(|change| step > grid.map_or(change / 2.0, |grid| 1.001 * grid.gain))
            {
                coarse.push(channel.label.as_str());
            }
            calibrations.push(calibration);
        }
        if !coarse.is_empty() {
            let finer = if encoding == Encoding::I24 { ".npy" } else { ".bdf or .npy" };
            notes.push(format!(
                "{} bits lose some of the detail in {}; {finer} would keep it",
                8 * encoding.width,
                coarse.join(", ")
            ));
        }
        Ok(calibrations)
    }
}
