//! The default online rule. Frames are unmixed at once with the matrix in force, and gathered into
//! hops of fixed length to learn from, so chunk boundaries leave no trace.
//!
//! When the outputs stop looking separated, a new track starts from the frames since then. The one
//! that it replaces is kept, and comes back if the trouble turns out to have been a passing one.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use serde::{Deserialize, Serialize};

use super::drift::{Drift, Lesson};
use super::track::Track;
use super::watch::Verdict;
use crate::kernel::frames::widen;
use crate::kernel::linalg::{values, values_mut};
use crate::kernel::{Sample, memory};
use crate::separate::Unmixing;
use crate::separate::blocks::BLOCK;
use crate::separate::prepare::HELD;

/// Odd frames in a row that mean a change: at first the least of these, and more on a signal whose
/// odd spells have been passing by themselves.
const PATIENCE: [f64; 2] = [768.0, 4_096.0];
/// Ordinary hops in a row that bring the former track back.
const RECOGNISED: usize = 2;
/// Missing values in a row that mean a dead channel, which then counts as flat.
const DEAD: u32 = 512;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Adaptive {
    outputs: usize,
    seed: u64,
    current: Option<Track>,
    former: Option<Track>,
    /// The frames of the hop that is being gathered.
    hop: Array2<f64>,
    gathered: usize,
    /// The odd hops since the last ordinary one.
    suspects: Array2<f64>,
    patience: f64,
    /// Hops in a row that the former track found ordinary.
    former_streak: usize,
    /// The last frame, how often it has repeated, and how long each channel has been missing.
    last: Array1<f64>,
    held: u32,
    missing: Array1<u32>,
    drift: Option<Drift>,
}

fn hop_length(channels: usize) -> usize {
    if channels <= 16 { 128 } else { BLOCK }
}

impl Adaptive {
    pub fn new(channels: usize, outputs: usize, seed: u64) -> Self {
        Self {
            outputs,
            seed,
            current: None,
            former: None,
            hop: Array2::zeros((hop_length(channels), channels)),
            gathered: 0,
            suspects: Array2::zeros((0, channels)),
            patience: PATIENCE[0],
            former_streak: 0,
            last: Array1::zeros(channels),
            held: 0,
            missing: Array1::zeros(channels),
            drift: None,
        }
    }

    pub fn starting_from(unmixing: &Unmixing) -> Self {
        let drift = |cutoff| Drift::known(cutoff, unmixing.mean.view());
        Self {
            current: Some(Track::starting_from(unmixing)),
            drift: unmixing.diagnostics.high_pass.map(drift),
            ..Self::new(unmixing.channels(), unmixing.components(), 0)
        }
    }

    pub fn look_for_drift(&mut self, rate: f64) {
        self.drift = Drift::at_rate(self.drift.take(), self.channels(), rate);
    }

    pub fn process<T: Sample>(&mut self, chunk: ArrayView2<T>) -> Array2<T> {
        let mut sources = memory::array((chunk.nrows(), self.outputs));
        let (mut chunk, mut rest) = (chunk, values_mut(&mut sources));
        while chunk.nrows() > 0 {
            let (now, out);
            let len = self.room().min(chunk.nrows());
            (now, chunk) = chunk.split_at(Axis(0), len);
            (out, rest) = rest.split_at_mut(len * self.outputs);
            self.take(now, out);
        }
        sources
    }

    pub fn clean<T: Sample>(&mut self, chunk: ArrayView2<T>, components: &[usize]) -> Array2<T> {
        let (mut cleaned, mut start) = (chunk.as_standard_layout().into_owned(), 0);
        while start < chunk.nrows() {
            let end = chunk.nrows().min(start + self.room());
            // Taking the frames may end a hop and move the matrix, so its inverse is fetched first.
            let patterns = self.patterns_of(components);
            let sources = self.process(chunk.slice_axis(Axis(0), (start..end).into()));
            let frames = values_mut(&mut cleaned).chunks_mut(chunk.ncols()).skip(start);
            for (frame, sources) in frames.zip(values(&sources).chunks(self.outputs)) {
                for (pattern, &component) in patterns.chunks(frame.len()).zip(components) {
                    for (value, weight) in frame.iter_mut().zip(pattern) {
                        *value = T::from_f64((*value).into() - weight * sources[component].into());
                    }
                }
            }
            start = end;
        }
        cleaned
    }

    /// How each of these outputs reaches the channels, one after the other.
    fn patterns_of(&mut self, components: &[usize]) -> Vec<f64> {
        let mut patterns = vec![0.0; components.len() * self.channels()];
        let Some(track) = &mut self.current else { return patterns };
        let mixing = track.view.mixing.take().unwrap_or_else(|| track.mixing());
        for (pattern, slot) in patterns.chunks_mut(mixing.nrows()).zip(components) {
            if let Some(source) = track.slots.iter().position(|taken| taken == slot) {
                pattern.iter_mut().zip(mixing.column(source)).for_each(|(to, from)| *to = *from);
            }
        }
        track.view.mixing = Some(mixing);
        patterns
    }

    /// The frames that the hop still needs. The first hops are short, for an early first fit.
    fn room(&self) -> usize {
        let known = self.current.as_ref().map_or(0, |track| track.memory as usize);
        known.max(4 * self.channels()).min(self.hop.nrows()).saturating_sub(self.gathered).max(1)
    }

    /// Unmixes frames that fit into the hop, and learns if they complete it. `sources` must be zeroed.
    fn take<T: Sample>(&mut self, frames: ArrayView2<T>, sources: &mut [T]) {
        let (room, channels) = (self.room(), self.channels());
        let rows = self.gathered..self.gathered + frames.nrows();
        let staged = rows.start * channels..rows.end * channels;
        let complete = widen(frames, &mut values_mut(&mut self.hop)[staged.clone()]);
        if complete {
            values_mut(&mut self.missing).fill(0);
        } else {
            self.revive(rows.clone());
        }
        if let Some(track) = &mut self.current {
            track.see(self.hop.view(), rows.end);
            track.view.write(rows.start, &track.slots, self.outputs, sources);
        }
        if !complete {
            let frames = values(&self.hop)[staged].chunks(channels);
            for (frame, sources) in frames.zip(sources.chunks_mut(self.outputs)) {
                if !is_complete(frame) {
                    sources.fill(T::nan());
                }
            }
        }
        self.admit(rows.clone(), complete);
        if self.gathered - rows.start == room {
            self.end_hop();
        }
    }

    fn end_hop(&mut self) {
        let hop = std::mem::take(&mut self.hop);
        let frames = hop.slice_axis(Axis(0), (..self.gathered).into());
        match self.drift.as_mut().map_or(Lesson::Raw, |drift| drift.take(frames, hop.nrows())) {
            Lesson::Raw => self.learn(frames),
            Lesson::NoDrift => {
                self.drift = None;
                self.learn(frames);
            }
            Lesson::Restart(frames) => {
                let fresh = Track::fit(frames, self.outputs, self.current.as_ref(), self.seed);
                (self.current, self.former) = (fresh.or(self.current.take()), None);
                self.clear_suspects();
            }
            Lesson::Steady(Some(frames)) => {
                self.clear_views();
                self.learn(frames.view());
            }
            Lesson::Steady(None) => {}
        }
        (self.hop, self.gathered) = (hop, 0);
        self.clear_views();
    }

    fn clear_views(&mut self) {
        self.current.iter_mut().chain(&mut self.former).for_each(|track| track.view.clear());
    }

    /// Makes dead channels flat, so that they no longer spoil every frame.
    fn revive(&mut self, rows: Range<usize>) {
        let mut frames = self.hop.slice_mut(s![rows, ..]);
        for mut frame in
            frames.outer_iter_mut().filter(|frame| frame.iter().any(|value| value.is_finite()))
        {
            for (value, missing) in frame.iter_mut().zip(&mut self.missing) {
                *missing = if value.is_finite() { 0 } else { missing.saturating_add(1) };
                if *missing > DEAD {
                    *value = 0.0;
                }
            }
        }
    }

    /// Keeps the staged frames that are worth learning from: the complete ones, outside silence.
    fn admit(&mut self, rows: Range<usize>, complete: bool) {
        let channels = self.channels();
        let (hop, last) = (values_mut(&mut self.hop), values_mut(&mut self.last));
        let place = |row: usize| row * channels..(row + 1) * channels;
        let repeats = |hop: &[f64], row: usize| {
            hop[place(row)] == *if row == rows.start { &*last } else { &hop[place(row - 1)] }
        };
        // Silence would have to touch one of these frames.
        if complete && !rows.clone().step_by(HELD).any(|row| repeats(hop, row)) {
            self.held = rows.clone().rev().take_while(|&row| repeats(hop, row)).count() as u32;
            self.gathered = rows.end;
        }
        // A frame that moves back leaves its old place as it was, for the next to be compared with.
        for row in self.gathered..rows.end {
            self.held = if repeats(hop, row) { self.held.saturating_add(1) } else { 0 };
            if (self.held as usize) < HELD && (complete || is_complete(&hop[place(row)])) {
                hop.copy_within(place(row), self.gathered * channels);
                self.gathered += 1;
            }
        }
        last.copy_from_slice(&hop[place(rows.end - 1)]);
        if let Some(track) = self.current.as_mut().filter(|_| self.gathered < rows.end) {
            track.view.truncate(rows.start);
        }
    }

    fn learn(&mut self, hop: ArrayView2<f64>) {
        let Some(current) = &mut self.current else {
            self.current = Track::fit(hop.to_owned(), self.outputs, None, self.seed);
            return;
        };
        let verdict = current.judge(hop);
        let doubtful = current.is_young() || verdict == Verdict::Odd;
        match self.former.as_mut().filter(|_| doubtful).map(|former| former.judge(hop)) {
            Some(Verdict::Ordinary) => self.former_streak += 1,
            Some(Verdict::Silent) => {}
            _ => self.former_streak = 0,
        }
        if let Some(former) = self.former.take_if(|_| self.former_streak >= RECOGNISED) {
            // If the track that leaves is still young, the change was a false alarm.
            let false_alarm = current.is_young();
            let left = self.current.replace(former);
            if false_alarm {
                self.patience = PATIENCE[1].min(2.0 * self.patience);
            } else {
                self.former = left;
            }
            return self.clear_suspects();
        }
        match verdict {
            Verdict::Silent => {}
            Verdict::Ordinary => {
                current.learn(hop, self.outputs, self.seed);
                let passed = 2.0 * self.suspects.nrows() as f64;
                self.patience = (0.997 * self.patience).max(passed).clamp(PATIENCE[0], PATIENCE[1]);
                if passed > 0.0 {
                    self.suspects = Array2::zeros((0, hop.ncols()));
                }
            }
            Verdict::Odd => {
                self.suspects.append(Axis(0), hop).expect("the widths are equal");
                if self.suspects.nrows() as f64 >= self.patience {
                    // The first odd hop may straddle the change.
                    let frames = self.suspects.slice(s![hop.nrows().., ..]).to_owned();
                    if let Some(fresh) = Track::fit(frames, self.outputs, Some(current), self.seed)
                    {
                        let left = std::mem::replace(current, fresh);
                        if left.is_worth_keeping() && (!left.is_young() || self.former.is_none()) {
                            self.former = Some(left);
                        }
                    }
                    self.clear_suspects();
                }
            }
        }
    }

    fn clear_suspects(&mut self) {
        (self.suspects, self.former_streak) = (Array2::zeros((0, self.channels())), 0);
    }

    pub fn channels(&self) -> usize {
        self.last.len()
    }

    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// The current track's rows, each in its slot.
    fn slotted(&self, rows: impl Fn(&Track) -> Array2<f64>) -> Array2<f64> {
        let mut slotted = Array2::zeros((self.outputs, self.channels()));
        if let Some(track) = &self.current {
            track
                .slots
                .iter()
                .zip(rows(track).outer_iter())
                .for_each(|(&slot, row)| slotted.row_mut(slot).assign(&row));
        }
        slotted
    }

    pub fn matrix(&self) -> Array2<f64> {
        self.slotted(|track| &track.matrix * &track.scale)
    }

    pub fn mixing(&self) -> Array2<f64> {
        self.slotted(|track| track.mixing().reversed_axes()).reversed_axes()
    }

    pub fn mean(&self) -> Array1<f64> {
        self.current
            .as_ref()
            .map_or_else(|| Array1::zeros(self.channels()), |track| track.mean.clone())
    }

    pub fn rate(&self) -> f64 {
        self.current.as_ref().map_or(1.0, |track| track.memory.recip())
    }

    pub fn is_sound(&self) -> bool {
        let channels = self.channels();
        (1..=channels).contains(&self.outputs)
            && self.hop.dim() == (hop_length(channels), channels)
            && self.hop.is_standard_layout()
            && self.gathered < self.hop.nrows()
            && self.former_streak <= RECOGNISED
            && self.drift.as_ref().is_none_or(|drift| drift.is_sound(channels))
            && (PATIENCE[0]..=PATIENCE[1]).contains(&self.patience)
            && (self.suspects.ncols(), self.missing.len()) == (channels, channels)
            && self
                .current
                .iter()
                .chain(&self.former)
                .all(|track| track.is_sound(channels, self.outputs))
    }
}

fn is_complete(frame: &[f64]) -> bool {
    frame.iter().all(|value| value.is_finite())
}
