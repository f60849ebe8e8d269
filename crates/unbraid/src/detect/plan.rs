//! The sizes of a detector, from the annotations.

use std::ops::Range;

use ndarray::{Array2, s};

use super::Annotated;
use super::frames::{Frontend, Layout};
use super::kinds::Kind;
use crate::dsp::{quantile, spectrum};
use crate::features::{Framing, Mel};
use crate::learn::{Activation, Architecture, Layer};

/// The frames that the network sees at once, of a waveform and of sound.
const WAVEFORM_FRAMES: f64 = 512.0;
const SOUND_FRAMES: f64 = 128.0;
/// From this rate on, a recording is treated as sound.
const SOUND_RATE: f64 = 4000.0;
/// A longer window would blur fast waves; a longer span is recognised piece by piece.
const LONGEST_WINDOW: f64 = 4.0;

/// The durations of a kind's events, and the times from each to the next.
fn timing(kind: &Kind, recordings: &[Annotated]) -> (Vec<f64>, Vec<f64>) {
    let (mut durations, mut gaps) = (Vec::new(), Vec::new());
    for marks in recordings.iter().map(|each| kind.marks(each.recording)) {
        durations.extend(marks.iter().map(|mark| mark.end - mark.start));
        gaps.extend(marks.windows(2).map(|pair| pair[1].start - pair[0].start));
    }
    (durations, gaps)
}

/// How recordings become frames, for a window in seconds or else for one that suits the events.
pub(super) fn frontend(
    kinds: &[Kind],
    recordings: &[Annotated],
    columns: &[Vec<usize>],
    window: Option<f64>,
    layout: Layout,
) -> Frontend {
    let rates = recordings.iter().filter_map(|each| each.recording.rate);
    let slowest = rates.fold(f64::INFINITY, f64::min);
    let is_sound = slowest >= SOUND_RATE;
    let suited = |kind: &Kind| {
        let (durations, gaps) = timing(kind, recordings);
        let (duration, gap) = (quantile(durations, 0.9), quantile(gaps, 0.1));
        match (is_sound, kind.lasts) {
            (true, true) => duration.map(|duration| (2.0 * duration).max(0.5)),
            (true, false) => Some(1.25),
            (false, true) => duration.map(|duration| (8.0 * duration).max(1.0)),
            // Several beats, if the events have a rhythm.
            (false, false) => gap.map(|gap| 6.0 * gap),
        }
        .map_or(LONGEST_WINDOW, |window| window.min(LONGEST_WINDOW))
    };
    let suited = kinds.iter().map(suited).fold(0.0, f64::max);
    if is_sound {
        let rate = slowest.min(16_000.0);
        let hop = (window.unwrap_or(suited) * rate / SOUND_FRAMES).round().max(1.0) as usize;
        let length = (hop.saturating_mul(5) / 2).max((0.025 * rate) as usize);
        let mel = Mel::framed(rate, Framing { length, hop, emphasis: 0.0 });
        let layout = if layout == Layout::Together { Layout::Apart } else { layout };
        return Frontend { rate, mel: Some(mel), layout };
    }
    let rate = window.map_or_else(
        || {
            let rate = WAVEFORM_FRAMES / suited;
            let needed = |kind| needed_rate(kind, recordings, columns, rate);
            kinds.iter().map(needed).fold(rate, f64::max).min(slowest)
        },
        |window| WAVEFORM_FRAMES / window,
    );
    let rounded = if rate >= 10.0 && rate != slowest { rate.round() } else { rate };
    Frontend { rate: rounded, mel: None, layout }
}

/// `rate`, or more if the events stand out mainly at frequencies that it would lose.
fn needed_rate(kind: &Kind, recordings: &[Annotated], columns: &[Vec<usize>], rate: f64) -> f64 {
    const PIECE: usize = 64;
    const EVENTS: usize = 200;
    let marked = recordings
        .iter()
        .zip(columns)
        .map(|(each, columns)| (each.recording, columns, kind.marks(each.recording)));
    let Some((recording, columns, marks)) = marked.max_by_key(|(_, _, marks)| marks.len()) else {
        return rate;
    };
    let (own, length) = (recording.rate.unwrap_or(rate), recording.data.nrows());
    if own <= rate || length < 2 * PIECE {
        return rate;
    }
    let power = |centres: Vec<usize>| {
        let of = |&centre: &usize| {
            let start = centre.saturating_sub(PIECE / 2).min(length - PIECE);
            let piece = recording.data.slice(s![start..start + PIECE, ..]);
            let power = spectrum(piece.select(ndarray::Axis(1), columns).view(), own, PIECE).power;
            power.mapv(|power| if power.is_finite() { power } else { 0.0 })
        };
        let zero = Array2::<f64>::zeros((PIECE / 2 + 1, columns.len()));
        centres.iter().map(of).fold(zero, |sum, power| sum + power) / centres.len() as f64
    };
    let centre = |mark: &Range<f64>| ((mark.start + mark.end) / 2.0 * own) as usize;
    let during =
        power(marks.iter().step_by(marks.len().div_ceil(EVENTS).max(1)).map(centre).collect());
    let excess = during / power((0..EVENTS).map(|n| n * length / EVENTS).collect());
    let hertz = |bin: usize| bin as f64 * own / PIECE as f64;
    let (mut kept, mut lost) = (1.0, (1.0, 0.0));
    for ((bin, _), &excess) in excess.indexed_iter() {
        if hertz(bin) <= 0.4 * rate {
            kept = excess.max(kept);
        } else if excess > lost.0 {
            lost = (excess, hertz(bin));
        }
    }
    if lost.0 > 3.0 * kept { 3.0 * lost.1 } else { rate }
}

/// The network for some frames, with an output for each kind.
pub(super) fn architecture(frontend: &Frontend, inputs: usize, kinds: usize) -> Architecture {
    let delay = Layer::delay;
    let mut layers = if frontend.mel.is_some() {
        vec![
            delay(48, 4, 1, 2),
            delay(48, 3, 1, 1),
            delay(48, 3, 3, 1),
            delay(64, 3, 9, 1),
            delay(64, 3, 18, 1),
        ]
    } else {
        let first = if inputs == 1 { 16 } else { 32 };
        let waves =
            [delay(first, 12, 1, 2), delay(32, 5, 1, 2), delay(32, 3, 1, 1), delay(32, 3, 3, 1)];
        [&waves[..], &[delay(32, 3, 9, 1), delay(32, 5, 24, 1), Layer::dense(32)]].concat()
    };
    layers.push(Layer::dense(kinds));
    Architecture { inputs, layers, activation: Activation::Relu, padded: false }
}

/// A kind's [`spacing`](Kind::spacing), for steps of `step` seconds.
pub(super) fn spacing(kind: &Kind, recordings: &[Annotated], step: f64) -> usize {
    let (durations, gaps) = timing(kind, recordings);
    let seconds = if kind.lasts {
        quantile(durations, 0.1).map(|duration| 0.6 * duration)
    } else {
        quantile(gaps, 0.02).map(|gap| 0.6 * gap)
    };
    let most = if kind.lasts { 64 } else { 12 };
    seconds.map_or(most, |seconds| ((seconds / step).round() as usize).clamp(1, most))
}
