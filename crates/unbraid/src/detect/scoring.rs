//! Compares detected events with annotated ones.

use std::iter::Sum;
use std::ops::Range;

use serde::Serialize;

use super::Event;
use crate::Annotation;

/// Counts of one kind of event over some time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Score {
    /// Annotated events that were detected.
    pub found: usize,
    /// Annotated events that were not.
    pub missed: usize,
    /// Detections that match no annotated event.
    pub false_alarms: usize,
    /// The length of the recordings.
    pub seconds: f64,
}

impl Score {
    /// The share of the annotated events that was found; NaN if there were none.
    pub fn sensitivity(&self) -> f64 {
        self.found as f64 / (self.found + self.missed) as f64
    }

    /// The share of the detections that was right; NaN if there were none.
    pub fn precision(&self) -> f64 {
        self.found as f64 / (self.found + self.false_alarms) as f64
    }

    /// The harmonic mean of sensitivity and precision; NaN with no events and no detections.
    pub fn f1(&self) -> f64 {
        2.0 * self.found as f64 / (2 * self.found + self.missed + self.false_alarms) as f64
    }

    /// False alarms in an hour.
    pub fn false_alarms_per_hour(&self) -> f64 {
        3600.0 * self.false_alarms as f64 / self.seconds
    }
}

impl Sum for Score {
    fn sum<I: Iterator<Item = Self>>(scores: I) -> Self {
        scores.fold(Self::default(), |a, b| Self {
            found: a.found + b.found,
            missed: a.missed + b.missed,
            false_alarms: a.false_alarms + b.false_alarms,
            seconds: a.seconds + b.seconds,
        })
    }
}

/// How a detector did on one kind of event in one recording.
#[derive(Debug, Clone, PartialEq)]
pub struct Outcome {
    /// The kind's name.
    pub event: String,
    /// The detections that match an annotation.
    pub found: Vec<Event>,
    /// The annotations that no detection matches.
    pub missed: Vec<Annotation>,
    /// The other detections.
    pub false_alarms: Vec<Event>,
    /// The recording's length.
    pub seconds: f64,
    /// The most seconds between a detection and the annotation that it matches.
    pub tolerance: f64,
    /// The recording's columns that the detector read.
    pub columns: Vec<usize>,
}

impl Outcome {
    /// The counts.
    pub fn score(&self) -> Score {
        let (found, missed) = (self.found.len(), self.missed.len());
        Score { found, missed, false_alarms: self.false_alarms.len(), seconds: self.seconds }
    }
}

/// Pairs marks and detections, both in order, that come within `tolerance` of each other, each at
/// most once. Returns whether each mark, and each detection, has a partner.
pub(super) fn pair(
    marks: &[Range<f64>],
    detections: &[Range<f64>],
    tolerance: f64,
) -> [Vec<bool>; 2] {
    let (mut found, mut right) = (vec![false; marks.len()], vec![false; detections.len()]);
    let (mut mark, mut detection) = (0, 0);
    while mark < marks.len() && detection < detections.len() {
        if detections[detection].end < marks[mark].start - tolerance {
            detection += 1;
        } else if marks[mark].end + tolerance < detections[detection].start {
            mark += 1;
        } else {
            (found[mark], right[detection]) = (true, true);
            (mark, detection) = (mark + 1, detection + 1);
        }
    }
    [found, right]
}
