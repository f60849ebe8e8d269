//! Which samples a fit sees, and through what filter.

use std::ops::Range;

use ndarray::{ArrayView1, ArrayView2, Axis, s};

use crate::Result;
use crate::dsp::{Band, zero_phase};
use crate::kernel::frames::Converter;
use crate::kernel::{Sample, parallel};
use crate::separate::blocks::{BLOCK, Blocks};

/// Periods of the cut-off after which the high-pass has forgotten where a stretch was cut.
const SETTLING: f64 = 6.0;

#[derive(Debug, Clone)]
pub struct Selection {
    /// The samples in the fit, as ordered spans.
    pub kept: Vec<Range<usize>>,
    /// A cut-off, in cycles per sample.
    pub high_pass: Option<f64>,
    /// A rough centre and inverse spread of each channel, which bring it within reach of f32.
    pub centre: Vec<f64>,
    pub scale: Vec<f64>,
}

/// Up to `count` places below `len`, in golden-ratio steps, which no periodic signal can keep.
pub fn scattered(len: usize, count: usize) -> impl Iterator<Item = usize> {
    let share = |k: u64| k.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (0..count.min(len) as u64).map(move |k| ((u128::from(share(k)) * len as u128) >> 64) as usize)
}

/// Up to `count` finite values from all over a channel, sorted.
pub fn probe<T: Sample>(channel: ArrayView1<T>, count: usize) -> Vec<f64> {
    let picked = scattered(channel.len(), count).map(|at| channel[at].into());
    let mut values: Vec<f64> = picked.filter(|value: &f64| value.is_finite()).collect();
    values.sort_unstable_by(f64::total_cmp);
    values
}

/// The spans of samples at which some channel is not finite.
pub fn missing_spans<T: Sample>(data: ArrayView2<T>) -> Vec<Range<usize>> {
    let mut spans: Vec<Range<usize>> = Vec::new();
    for (sample, frame) in data.outer_iter().enumerate() {
        match spans.last_mut() {
            _ if frame.iter().all(|value| value.is_finite()) => {}
            Some(span) if span.end == sample => span.end += 1,
            _ => spans.push(sample..sample + 1),
        }
    }
    spans
}

/// The parts of `within` that ordered `spans` leave uncovered.
pub fn gaps(spans: &[Range<usize>], within: Range<usize>) -> Vec<Range<usize>> {
    let first = spans.partition_point(|span| span.end <= within.start);
    let inside = &spans[first..spans.partition_point(|span| span.start < within.end).max(first)];
    let starts = [within.start].into_iter().chain(inside.iter().map(|span| span.end));
    let ends = inside.iter().map(|span| span.start).chain([within.end]);
    starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty()).collect()
}

impl Selection {
    pub fn whole<T: Sample>(data: ArrayView2<T>) -> Self {
        let locate = |channel: ArrayView1<T>| {
            let probed = probe(channel, 33);
            let centre = probed.get(probed.len() / 2).copied().unwrap_or(0.0);
            let farthest = |far: f64, value: f64| {
                if value.is_finite() { far.max((value - centre).abs()) } else { far }
            };
            let mut spread = probed.iter().copied().fold(0.0, farthest);
            if spread == 0.0 {
                spread = channel.iter().map(|&value| value.into()).fold(0.0, farthest);
            }
            (centre, if spread.is_normal() { spread.recip() } else { 0.0 })
        };
        let (centre, scale) = data.axis_iter(Axis(1)).map(locate).unzip();
        Self { kept: gaps(&[], 0..data.nrows()), high_pass: None, centre, scale }
    }

    pub fn samples(&self) -> usize {
        self.kept.iter().map(Range::len).sum()
    }

    /// Maps ordered ranges of kept samples, counted without the gaps, back to spans of the recording.
    pub fn spans(&self, ranges: impl Iterator<Item = Range<usize>>) -> Vec<Vec<Range<usize>>> {
        let (mut index, mut before) = (0, 0);
        let spans = ranges.map(|mut range| {
            let mut pieces = Vec::new();
            while !range.is_empty() {
                let span = &self.kept[index];
                let end = range.end.min(before + span.len());
                if range.start < end {
                    pieces.push(span.start + range.start - before..span.start + end - before);
                    range.start = end;
                } else {
                    (index, before) = (index + 1, before + span.len());
                }
            }
            pieces
        });
        spans.collect()
    }

    /// The working copy of the selected samples.
    pub fn gather<T: Sample>(&self, data: ArrayView2<T>) -> Result<Blocks> {
        let mut blocks = Blocks::zeros(data.ncols(), self.samples());
        let spans = self.spans(blocks.parts_mut().map(|(samples, _)| samples));
        let gathered = parallel::map(blocks.parts_mut().zip(spans), |((_, values), spans)| {
            let Some(cutoff) = self.high_pass else {
                fill(values, data, 0, &spans, Converter::new(&self.centre, &self.scale));
                return Ok(());
            };
            let margin = (SETTLING / cutoff) as usize;
            let around = spans[0].start.saturating_sub(margin)
                ..data.nrows().min(spans[spans.len() - 1].end + margin);
            let mut stretch = data.slice(s![around.clone(), ..]).mapv(Into::into);
            for gap in gaps(&self.kept, around.clone()) {
                stretch
                    .slice_mut(s![gap.start - around.start..gap.end - around.start, ..])
                    .fill(f64::NAN);
            }
            zero_phase(stretch.view_mut(), Band::above(cutoff), 1.0)?;
            fill(
                values,
                stretch.view(),
                around.start,
                &spans,
                Converter::new(&vec![0.0; data.ncols()], &self.scale),
            );
            Ok(())
        });
        gathered.into_iter().collect::<Result<()>>()?;
        Ok(blocks)
    }
}

/// Lays `spans` end to end in consecutive blocks; `data` starts at sample `origin`.
fn fill<T: Sample>(
    blocks: &mut [f32],
    data: ArrayView2<T>,
    origin: usize,
    spans: &[Range<usize>],
    mut converter: Converter,
) {
    let mut filled = 0;
    for mut span in spans.iter().cloned() {
        while !span.is_empty() {
            let len = span.len().min(BLOCK - filled % BLOCK);
            let at = filled / BLOCK * BLOCK * data.ncols() + filled % BLOCK;
            converter.convert(
                data.slice_axis(Axis(0), (span.start - origin..span.start - origin + len).into()),
                &mut blocks[at..],
                BLOCK,
            );
            (filled, span.start) = (filled + len, span.start + len);
        }
    }
}
