//! The default online rule. Frames are unmixed at once with the matrix in force, and gathered into
//! hops of fixed length to learn from, so chunk boundaries leave no trace.
//!
//! When the outputs stop looking separated, a new track starts from the frames since then. The one
//! that it replaces is kept, and comes back if the trouble turns out to have been a passing one.

use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, Axis, ShapeBuilder, s};
use serde::{Deserialize, Serialize};

use super::track::Track;
use super::watch::Verdict;
use crate::kernel::Sample;
use crate::kernel::aligned::Aligned;
use crate::kernel::frames::Converter;
use crate::separate::Unmixing;
use crate::separate::blocks::{BLOCK, narrowed, project};
use crate::separate::prepare::column;

/// Odd frames in a row that mean a change: at first the least of these, and more on a signal whose
/// odd spells have been passing by themselves.
const PATIENCE: [f64; 2] = [768.0, 4_096.0];
/// Ordinary hops in a row that bring the former track back.
const RECOGNISED: usize = 2;
/// Equal frames in a row that mean digital silence.
const HELD: u32 = 32;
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
    #[serde(skip)]
    cache: Cache,
}

/// What follows from the current track, kept between chunks so that tiny ones are cheap.
#[derive(Debug, Clone, Default)]
struct Cache {
    unmixing: Option<(Converter, Vec<f32>)>,
    mixing: Option<Array2<f64>>,
    block: Aligned,
    y: Aligned,
}

impl PartialEq for Cache {
    fn eq(&self, _: &Self) -> bool {
        true
    }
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
            cache: Cache::default(),
        }
    }

    pub fn starting_from(unmixing: &Unmixing) -> Self {
        Self {
            current: Some(Track::starting_from(unmixing)),
            ..Self::new(unmixing.channels(), unmixing.components(), 0)
        }
    }

    /// `sources` must be zeroed.
    pub fn process<T: Sample>(&mut self, mut chunk: ArrayView2<T>, mut sources: ArrayViewMut2<T>) {
        while chunk.nrows() > 0 {
            let len = self.room().min(chunk.nrows());
            let (now, out);
            (now, chunk) = chunk.split_at(Axis(0), len);
            (out, sources) = sources.split_at(Axis(0), len);
            self.take(now, out);
        }
    }

    pub fn clean<T: Sample>(&mut self, chunk: ArrayView2<T>, components: &[usize]) -> Array2<T> {
        let (mut cleaned, mut start) = (chunk.to_owned(), 0);
        while start < chunk.nrows() {
            let end = chunk.nrows().min(start + self.room());
            // Taking the frames may end a hop and move the matrix, so its inverse is fetched first.
            if self.cache.mixing.is_none() {
                self.cache.mixing = Some(self.mixing());
            }
            let patterns = self
                .cache
                .mixing
                .iter()
                .flat_map(|mixing| {
                    components.iter().map(|&component| mixing.column(component).to_owned())
                })
                .collect::<Vec<_>>();
            let mut sources = Array2::zeros((end - start, self.outputs).f());
            self.take(chunk.slice(s![start..end, ..]), sources.view_mut());
            for (pattern, &component) in patterns.iter().zip(components) {
                for (mut frame, &source) in cleaned
                    .slice_mut(s![start..end, ..])
                    .outer_iter_mut()
                    .zip(sources.column(component))
                {
                    frame.zip_mut_with(pattern, |value, weight| {
                        *value = T::from_f64((*value).into() - weight * source.into())
                    });
                }
            }
            start = end;
        }
        cleaned
    }

    /// The frames that the hop still needs. The first hops are short, for an early first fit.
    fn room(&self) -> usize {
        let known = self.current.as_ref().map_or(0, |track| track.memory as usize);
        known.max(4 * self.channels()).min(self.hop.nrows()).saturating_sub(self.gathered).max(1)
    }

    /// Unmixes frames that fit into the hop, and learns if they complete it.
    fn take<T: Sample>(&mut self, frames: ArrayView2<T>, mut sources: ArrayViewMut2<T>) {
        let (room, start, len) = (self.room(), self.gathered, frames.nrows());
        let mut staged = self.hop.slice_mut(s![start..start + len, ..]);
        staged.zip_mut_with(&frames, |to, &from| *to = from.into());
        let complete = staged.sum().is_finite();
        if complete {
            self.missing.fill(0);
        } else {
            self.revive(start..start + len);
        }
        self.unmix(start..start + len, sources.view_mut());
        if !complete {
            let frames = self.hop.slice(s![start..start + len, ..]);
            let incomplete = frames
                .outer_iter()
                .zip(sources.outer_iter_mut())
                .filter(|(frame, _)| !frame.sum().is_finite());
            incomplete.for_each(|(_, mut sources)| sources.fill(T::nan()));
        }
        self.admit(start..start + len, complete);
        if self.gathered - start == room {
            let hop = std::mem::take(&mut self.hop);
            self.learn(hop.slice(s![..self.gathered, ..]));
            (self.hop, self.gathered) = (hop, 0);
            (self.cache.unmixing, self.cache.mixing) = (None, None);
        }
    }

    /// Makes dead channels flat, so that they no longer spoil every frame.
    fn revive(&mut self, rows: std::ops::Range<usize>) {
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

    fn unmix<T: Sample>(&mut self, rows: std::ops::Range<usize>, mut sources: ArrayViewMut2<T>) {
        let frames = self.hop.slice(s![rows, ..]);
        if let Some(track) = &self.current {
            let Cache { unmixing, block, y, .. } = &mut self.cache;
            if block.is_empty() {
                (*block, *y) =
                    (Aligned::zeros(frames.ncols() * BLOCK), Aligned::zeros(self.outputs * BLOCK));
            }
            let (converter, matrix) =
                unmixing.get_or_insert_with(|| (track.converter(), narrowed(&track.matrix)));
            converter.convert(frames, block, BLOCK);
            project(matrix, block, frames.nrows(), y);
            for (&slot, y) in track.slots.iter().zip(y.chunks(BLOCK)) {
                let y = ndarray::aview1(&y[..frames.nrows()]);
                sources.column_mut(slot).zip_mut_with(&y, |out, &y| *out = T::from_f64(y.into()));
            }
        }
    }

    /// Keeps the staged frames that are worth learning from: the complete ones, outside silence.
    fn admit(&mut self, rows: std::ops::Range<usize>, complete: bool) {
        let channels = self.channels();
        let (Some(hop), Some(last)) = (self.hop.as_slice_mut(), self.last.as_slice_mut()) else {
            return;
        };
        // A frame that moves back leaves its old place as it was, for the next to be compared with.
        for row in rows.clone() {
            let (before, frame) = hop[..(row + 1) * channels].split_at(row * channels);
            let before = if row == rows.start { &*last } else { &before[(row - 1) * channels..] };
            self.held = if frame == before { self.held.saturating_add(1) } else { 0 };
            if self.held < HELD && (complete || frame.iter().all(|value| value.is_finite())) {
                if row > self.gathered {
                    hop.copy_within(row * channels..(row + 1) * channels, self.gathered * channels);
                }
                self.gathered += 1;
            }
        }
        last.copy_from_slice(&hop[(rows.end - 1) * channels..][..channels]);
    }

    fn learn(&mut self, hop: ArrayView2<f64>) {
        let Some(current) = &mut self.current else {
            self.current = Track::fit(hop.to_owned(), self.outputs, None, self.seed);
            return;
        };
        let sighting = current.sight(hop);
        let doubtful = current.is_young() || sighting.verdict == Verdict::Odd;
        match self.former.as_mut().filter(|_| doubtful).map(|former| former.sight(hop).verdict) {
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
        match sighting.verdict {
            Verdict::Silent => {}
            Verdict::Ordinary => {
                current.learn(hop, sighting, self.outputs, self.seed);
                let passed = 2.0 * self.suspects.nrows() as f64;
                self.patience = (0.997 * self.patience).max(passed).clamp(PATIENCE[0], PATIENCE[1]);
                self.suspects = Array2::zeros((0, hop.ncols()));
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
        self.slotted(|track| (track.patterns() / column(&track.scale)).reversed_axes())
            .reversed_axes()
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
            && (PATIENCE[0]..=PATIENCE[1]).contains(&self.patience)
            && (self.suspects.ncols(), self.missing.len()) == (channels, channels)
            && self
                .current
                .iter()
                .chain(&self.former)
                .all(|track| track.is_sound(channels, self.outputs))
    }
}
