//! A coarse look at the working copy: its means, drift and bursts.

use std::ops::Range;

use ndarray::ArrayView2;

use crate::kernel::{Sample, parallel, sums};
use crate::separate::blocks::{BLOCK, Blocks};

/// Samples summed together.
const WINDOW: usize = 32;
/// The recording is judged in this many segments. What reaches `RECURRING` of them is a source,
/// as blinks and heartbeats are, and sets a channel's ordinary peak.
const SEGMENTS: usize = 64;
const RECURRING: usize = 10;
/// A burst stands this many times above the ordinary peak, and either does so for `LASTING` seconds,
/// or holds `OUTWEIGHS` times the energy of the rest, or reaches `EXTREME` times that peak.
const STANDS_OUT: f32 = 3.5;
const LASTING: f64 = 1.0;
const OUTWEIGHS: f32 = 5.0;
const EXTREME: f32 = 30.0;
/// The width of a blink at half its height, and the least time that it takes to rise, in seconds.
pub const BLINK_WIDTH: Range<f64> = 0.06..0.5;
const BLINK_RISE: f64 = 0.025;
/// The cut-off for drift, in Hz, and the lowest sampling rate that it suits.
const DRIFT_CUTOFF: f64 = 0.5;
pub const LOWEST_RATE: f64 = 50.0;

/// The sum and the sum of squares of every window of every channel.
pub struct Survey {
    channels: Vec<Vec<[f32; 2]>>,
    samples: usize,
}

fn ranked<T: Copy + PartialOrd>(values: &mut [T], rank: usize) -> T {
    *values
        .select_nth_unstable_by(rank, |a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal))
        .1
}

impl Survey {
    pub fn of(blocks: &Blocks) -> Self {
        let per_block = BLOCK / WINDOW;
        let mut channels =
            vec![vec![[0.0; 2]; blocks.samples.div_ceil(BLOCK) * per_block]; blocks.channels];
        let mut rest: Vec<&mut [[f32; 2]]> = channels.iter_mut().map(Vec::as_mut_slice).collect();
        let jobs = blocks.jobs().map(|job| {
            let parts =
                rest.iter_mut().filter_map(|rest| rest.split_off_mut(..job.len() * per_block));
            (parts.collect::<Vec<_>>(), job)
        });
        parallel::map(jobs, |(mut parts, job)| {
            for (offset, index) in job.enumerate() {
                for (signal, part) in blocks.block(index).0.chunks(BLOCK).zip(&mut parts) {
                    sums::windowed(signal, WINDOW, &mut part[offset * per_block..]);
                }
            }
        });
        channels.iter_mut().for_each(|windows| windows.truncate(blocks.samples.div_ceil(WINDOW)));
        Self { channels, samples: blocks.samples }
    }

    /// Each channel's mean; not finite if a sample is missing.
    pub fn means(&self) -> Vec<f64> {
        let total =
            |windows: &Vec<[f32; 2]>| windows.iter().map(|sums| f64::from(sums[0])).sum::<f64>();
        self.channels.iter().map(|windows| total(windows) / self.samples as f64).collect()
    }

    /// The cut-off, in cycles per sample, that would remove the drift, if there is any.
    ///
    /// Drift is a baseline that wanders between stretches by a good part of the spread within
    /// them. Without a rate to say what is slow, only a dominant and very slow baseline counts.
    pub fn drift(&self, rate: Option<f64>) -> Option<f64> {
        let (stretch, cycles, share) = match rate.filter(|&rate| rate >= LOWEST_RATE) {
            Some(rate) => (rate / DRIFT_CUTOFF, 1.0, 0.2),
            None => ((self.samples as f64 / 32.0).max(512.0), 2.0, 1.0),
        };
        let windows = (stretch / WINDOW as f64).round() as usize;
        let count = self.samples / WINDOW / windows;
        let drifts = |channel: &Vec<[f32; 2]>| {
            let describe = |stretch: &[[f32; 2]]| {
                let mean = |power: usize| {
                    stretch.iter().map(|sums| f64::from(sums[power])).sum::<f64>()
                        / (windows * WINDOW) as f64
                };
                (mean(0), mean(1) - mean(0).powi(2))
            };
            let (mut means, mut variances): (Vec<f64>, Vec<f64>) =
                channel.chunks(windows).take(count).map(describe).unzip();
            // Quartiles, so that a burst does not pass for drift.
            let wander =
                (ranked(&mut means, count * 3 / 4) - ranked(&mut means, count / 4)) / 1.349;
            wander.powi(2) > share * ranked(&mut variances, count / 2).max(1e-12)
        };
        (count >= 10 && self.channels.iter().any(drifts)).then_some(cycles / stretch)
    }

    /// The ranges of samples that belong to bursts, in order.
    pub fn bursts(&self, rate: Option<f64>) -> Vec<Range<usize>> {
        let count = self.samples.div_ceil(WINDOW);
        if count < SEGMENTS {
            return Vec::new();
        }
        let lasting = rate
            .map_or(usize::MAX, |rate| (rate * LASTING / WINDOW as f64).ceil().max(4.0) as usize);
        let mut found: Vec<Range<usize>> =
            self.channels.iter().flat_map(|channel| bursts_of(channel, lasting)).collect();
        found.sort_by_key(|windows| windows.start);
        let mut bursts: Vec<Range<usize>> = Vec::new();
        for windows in found {
            // The windows on either side hold the burst's edges.
            let range = windows.start.saturating_sub(1) * WINDOW
                ..self.samples.min((windows.end + 1) * WINDOW);
            match bursts.last_mut() {
                Some(last) if last.end >= range.start => last.end = last.end.max(range.end),
                _ => bursts.push(range),
            }
        }
        bursts
    }
}

/// The runs of windows in which a channel stands out in a way that no source does. A rare blink
/// stands out too, but it is brief and does not outweigh the rest of the recording.
fn bursts_of(channel: &[[f32; 2]], lasting: usize) -> Vec<Range<usize>> {
    let peak = |windows: &[[f32; 2]]| windows.iter().map(|sums| sums[1]).fold(0.0, f32::max);
    let segment = |index: usize| {
        &channel[index * channel.len() / SEGMENTS..(index + 1) * channel.len() / SEGMENTS]
    };
    let mut peaks: Vec<f32> = (0..SEGMENTS).map(|index| peak(segment(index))).collect();
    let ordinary = ranked(&mut peaks, SEGMENTS - RECURRING);
    let high = STANDS_OUT.powi(2) * ordinary;
    if ordinary == 0.0 || peaks.iter().all(|&peak| peak <= high) {
        return Vec::new();
    }
    let energy =
        |windows: &[[f32; 2]], most: f32| windows.iter().map(|sums| sums[1].min(most)).sum::<f32>();
    let (rest, mut start, mut bursts) = (energy(channel, ordinary), 0, Vec::new());
    for run in channel.chunk_by(|a, b| (a[1] > ordinary) == (b[1] > ordinary)) {
        let high_windows = run.iter().filter(|sums| sums[1] > high).count();
        let outweighs = high_windows > 0 && energy(run, f32::INFINITY) > OUTWEIGHS * rest;
        if high_windows >= lasting || outweighs || peak(run) > EXTREME.powi(2) * ordinary {
            bursts.push(start..start + run.len());
        }
        start += run.len();
    }
    bursts
}

/// Whether the channel that moves most in these frames, at its `scale`, makes one smooth pulse of a
/// blink's width. That is a source however large it is, unlike the sharp edges of a fault.
pub fn is_smooth_pulse<T: Sample>(frames: ArrayView2<T>, scale: &[f64], rate: f64) -> bool {
    let departure = |at: usize, channel: usize| {
        (frames[(at, channel)] - frames[(0, channel)]).into() * scale[channel]
    };
    let cells = ndarray::indices(frames.dim()).into_iter();
    let peak = cells.max_by(|a, b| departure(a.0, a.1).abs().total_cmp(&departure(b.0, b.1).abs()));
    let Some((top, channel)) = peak else { return false };
    let pulse: Vec<f64> =
        (0..frames.nrows()).map(|at| departure(at, channel) / departure(top, channel)).collect();
    let wide = pulse.iter().filter(|share| share.abs() > 0.5).count();
    let steepest = pulse.windows(2).map(|pair| (pair[1] - pair[0]).abs()).fold(0.0, f64::max);
    BLINK_WIDTH.contains(&(wide as f64 / rate)) && steepest * rate * BLINK_RISE < 1.0
}
