//! Padding and dropouts. There every source stops at once, which a fit would take for their shape.

use std::ops::Range;

use ndarray::{Array1, ArrayView2};

use super::selection::scattered;
use crate::kernel::Sample;

/// Frames in a row, none of which moves, that mean silence.
pub const HELD: usize = 32;
/// A frame moves if a channel changes by this share of a large step. A filter leaves less in padding.
const MOVES: f64 = 1e-3;
/// Samples for each channel that are enough to fit without the silence between them.
const ENOUGH: usize = 100;
/// The places at which a recording is sampled to judge it.
const PROBES: usize = 48;

/// The silent spans that a fit is better without.
pub fn silent_spans<T: Sample>(data: ArrayView2<T>) -> Vec<Range<usize>> {
    let (samples, channels) = data.dim();
    if samples < 2 * HELD {
        return Vec::new();
    }
    let step = |at: usize, channel: usize| (data[(at, channel)] - data[(at - 1, channel)]).into();
    let large = |channel: usize| {
        let steps = scattered(samples - 1, PROBES).map(|at| step(at + 1, channel).abs());
        steps.filter(|step| step.is_finite()).fold(0.0, f64::max)
    };
    let large: Vec<f64> = (0..channels).map(large).collect();
    let is_still = |&at: &usize| (0..channels).all(|c| step(at, c).abs() <= MOVES * large[c]);
    let (mut spans, mut at) = (Vec::new(), 1);
    while at < samples {
        if is_still(&at) {
            let start = (1..at).rev().take_while(is_still).last().unwrap_or(at) - 1;
            at += (at..samples).take_while(is_still).count();
            spans.extend((at - start >= HELD).then_some(start..at));
        }
        // No span can lie between two looks.
        at += HELD - 1;
    }

    let sound = samples - spans.iter().map(Range::len).sum::<usize>();
    if spans.is_empty() || sound <= (ENOUGH * channels).min(samples / 2).max(channels) {
        return Vec::new();
    }
    // The pauses of sources that take turns, or step from level to level, are their own. Only
    // sources that are active together move frame after frame in ever new directions.
    let direction = |at: usize| {
        let unit = |c: usize| if large[c] > 0.0 { step(at, c) / large[c] } else { 0.0 };
        let direction = Array1::from_shape_fn(channels, unit);
        &direction / direction.dot(&direction).sqrt()
    };
    let places = scattered(samples - 2, samples).map(|at| [at + 1, at + 2]);
    let moving = places.filter(|pair| !pair.iter().any(is_still)).take(PROBES);
    let together = moving.filter(|&[a, b]| direction(a).dot(&direction(b)).abs() < 0.9999).count();
    if 3 * together > 2 * PROBES { spans } else { Vec::new() }
}
