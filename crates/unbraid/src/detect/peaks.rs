//! From one kind's logits, step by step, to its events.

use std::collections::VecDeque;

/// An event, in steps.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Peak {
    pub start: f64,
    pub end: f64,
    pub logit: f32,
}

/// A span reaches as far as its logit stays within this much of the threshold.
const HYSTERESIS: f32 = 1.0;

/// Picks moments, which are the highest logit within `spacing` steps, or spans, where the mean
/// logit over `spacing` steps is high.
pub(super) struct Picker {
    lasts: bool,
    spacing: usize,
    threshold: f32,
    /// The latest logits, and the number of the step at their centre.
    recent: VecDeque<f32>,
    centre: i64,
    open: Option<Peak>,
}

impl Picker {
    pub fn new(lasts: bool, spacing: usize, threshold: f32) -> Self {
        let reach = if lasts { spacing / 2 } else { spacing };
        let recent = vec![f32::NEG_INFINITY; 2 * reach + 1].into();
        Self { lasts, spacing: reach, threshold, recent, centre: -(reach as i64) - 1, open: None }
    }

    /// No later event starts before this step.
    pub fn settled(&self) -> f64 {
        self.open.map_or(self.centre as f64, |open| open.start)
    }

    pub fn push(&mut self, logit: f32) -> Option<Peak> {
        self.recent.pop_front();
        self.recent.push_back(logit);
        self.centre += 1;
        if self.lasts { self.span() } else { self.moment() }
    }

    /// The events that only the end of the recording decides.
    pub fn finish(&mut self) -> Vec<Peak> {
        (0..=self.spacing).filter_map(|_| self.push(f32::NEG_INFINITY)).collect()
    }

    fn moment(&self) -> Option<Peak> {
        let (logit, at) = (self.recent[self.spacing], self.spacing);
        let is_highest = || {
            self.recent.range(..at).all(|&x| x < logit)
                && self.recent.range(at..).all(|&x| x <= logit)
        };
        (logit >= self.threshold && is_highest()).then(|| {
            // The top of the parabola through the three logits.
            let (before, after) = (self.recent[at - 1], self.recent[at + 1]);
            let shift = 0.5 * (before - after) / (before + after - 2.0 * logit);
            let time = self.centre as f64 + if shift.is_finite() { f64::from(shift) } else { 0.0 };
            Peak { start: time, end: time, logit }
        })
    }

    fn span(&mut self) -> Option<Peak> {
        let known = self.recent.iter().filter(|x| x.is_finite());
        let (sum, count) = known.fold((0.0, 0.0), |(sum, count), x| (sum + x, count + 1.0));
        let (mean, step) = (sum / count, self.centre as f64);
        if self.recent[self.spacing].is_finite() && mean >= self.threshold - HYSTERESIS {
            let open = self.open.get_or_insert(Peak { start: step - 0.5, end: step, logit: mean });
            (open.end, open.logit) = (step + 0.5, open.logit.max(mean));
            None
        } else {
            self.open.take().filter(|span| span.logit >= self.threshold)
        }
    }

    /// All events among the logits of a whole recording.
    pub fn all(mut self, logits: impl IntoIterator<Item = f32>) -> Vec<Peak> {
        let mut peaks: Vec<Peak> =
            logits.into_iter().filter_map(|logit| self.push(logit)).collect();
        peaks.extend(self.finish());
        peaks
    }
}
