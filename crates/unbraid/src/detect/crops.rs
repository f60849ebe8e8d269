//! Training examples: stretches of one view, varied at random, with a target at every step.

use std::ops::Range;

use ndarray::{ArrayView2, ArrayViewMut2};
use rand::RngExt;

use super::Detector;
use super::frames::Layout;
use crate::learn::Examples;
use crate::random::{Random, seeded};

/// The width of a moment's target, in steps.
const BLUR: f64 = 1.0;

/// One recording as training sees it. Times are in the network's steps.
pub(super) struct Prepared {
    pub views: Vec<Vec<f32>>,
    /// For each kind, its events in order.
    pub marks: Vec<Vec<Range<f64>>>,
    /// For each step, whether it is kept from training to set the threshold.
    pub held_out: Vec<bool>,
}

impl Prepared {
    pub fn is_held_out(&self, step: f64) -> bool {
        self.held_out.get(step as usize).or(self.held_out.last()).is_some_and(|&held| held)
    }
}

/// Crops around chosen places.
pub(super) struct Crops<'a> {
    detector: &'a Detector,
    recordings: &'a [Prepared],
    /// A recording and a step in it, for each example.
    pub anchors: Vec<(usize, f64)>,
    /// The steps in a crop that have a target.
    pub steps: usize,
    /// White noise, and the same smoothed more and more, each of unit power.
    noises: Vec<Vec<f32>>,
}

/// Where a crop lies: its step `n` is step `first + n · stretch` of the recording.
struct Place {
    first: f64,
    stretch: f64,
}

impl<'a> Crops<'a> {
    pub fn new(detector: &'a Detector, recordings: &'a [Prepared], seed: u64) -> Self {
        let mut random = seeded(seed, 2);
        let noise = |memory: f32| {
            let gain = (3.0 * (1.0 - memory * memory)).sqrt();
            let next = |last: &mut f32, _| {
                *last = memory * *last + gain * random.random_range(-1.0..1.0);
                Some(*last)
            };
            (0..1 << 16).scan(0.0, next).collect()
        };
        let noises = [0.0, 0.6, 0.9, 0.98].map(noise).into();
        let steps = if detector.frontend.mel.is_some() { 40 } else { 128 };
        Self { detector, recordings, anchors: Vec::new(), steps, noises }
    }

    fn place(&self, example: usize, variation: Option<u64>) -> (Place, Random) {
        let mut random = seeded(variation.unwrap_or(0), 0);
        let most: f64 = match self.detector.frontend.mel {
            Some(_) => 0.3,
            // A new subject's rhythm may be far quicker or slower. Most crops keep near their own
            // pace, so that kinds which differ only in frequency can still be told apart.
            None if random.random_bool(0.33) => 0.7,
            None => 0.2,
        };
        let stretch = random.random_range(-most..most).exp();
        let before = random.random_range(0.1..0.9) * self.steps as f64 * stretch;
        (Place { first: self.anchors[example].1 - before, stretch }, random)
    }

    /// Writes a view's frames at a crop's times, between which it is interpolated.
    fn read(&self, view: &[f32], place: &Place, out: &mut [f32]) {
        let shape = self.detector.network.architecture();
        let (width, rest) = (shape.inputs, self.detector.frontend.rest());
        let start =
            place.first * shape.stride() as f64 - (shape.reach() / 2) as f64 * place.stretch;
        let frames = (view.len() / width) as isize;
        for (frame, out) in out.chunks_exact_mut(width).enumerate() {
            let at = start + frame as f64 * place.stretch;
            let (whole, part) = (at as isize, (at - at as isize as f64) as f32);
            if at < 0.0 || whole + 1 >= frames {
                out.fill(rest);
            } else {
                let (now, next) = view[whole as usize * width..][..2 * width].split_at(width);
                out.iter_mut()
                    .zip(now.iter().zip(next))
                    .for_each(|(out, (a, b))| *out = a + part * (b - a));
            }
        }
    }

    fn noise(&self, length: usize, random: &mut Random) -> impl Iterator<Item = &f32> {
        let noise = &self.noises[random.random_range(0..self.noises.len())];
        noise[random.random_range(0..noise.len())..].iter().chain(noise.iter().cycle()).take(length)
    }

    /// Another lead placement, sign, gain and noise.
    fn vary_waveform(
        &self,
        views: &[Vec<f32>],
        place: &Place,
        random: &mut Random,
        out: &mut [f32],
    ) {
        let size =
            |values: &[f32]| (ndarray::aview1(values).dot(&ndarray::aview1(values)) + 1e-6).sqrt();
        let mut gain = random.random_range(-0.6..0.6_f32).exp();
        if self.detector.frontend.layout != Layout::Together {
            if views.len() > 1 && random.random_bool(0.6) {
                let (mut other, before) = (vec![0.0; out.len()], size(out));
                self.read(&views[random.random_range(0..views.len())], place, &mut other);
                let share = random.random_range(-0.8..0.8);
                out.iter_mut().zip(other).for_each(|(x, y)| *x += share * y);
                gain *= before / size(out);
            }
            gain *= if random.random() { 1.0 } else { -1.0 };
        }
        let noise = 0.4 * random.random::<f32>().powi(3);
        let length = out.len();
        out.iter_mut()
            .zip(self.noise(length, random))
            .for_each(|(x, n)| *x = gain * (*x + noise * n));
        if self.width() == 1 {
            self.disturb(random, out);
            // Other electrodes and filters: more or less of the slow and of the fast waves.
            let (rate, share) = (random.random_range(0.05..0.6), random.random_range(-0.42..0.42));
            let mut slow = 0.0;
            for x in out {
                slow += rate * (*x - slow);
                *x += share * (2.0 * slow - *x);
            }
        }
    }

    /// What new recordings often have and the training ones may lack: a hum, and a burst of movement.
    fn disturb(&self, random: &mut Random, out: &mut [f32]) {
        if random.random_bool(0.2) {
            let (angle, size) = (random.random_range(1.0..3.0_f32), random.random::<f32>().powi(2));
            let (turn, mut before, mut now) = (2.0 * angle.cos(), 0.0, size * angle.sin());
            for x in out.iter_mut() {
                *x += now;
                (before, now) = (now, turn * now - before);
            }
        }
        if random.random_bool(0.25) {
            let length = random.random_range(out.len() / 32..out.len() / 3);
            let (start, size) =
                (random.random_range(0..out.len() - length), random.random_range(0.0..1.5));
            for (t, (x, noise)) in
                out[start..].iter_mut().zip(self.noise(length, random)).enumerate()
            {
                let along = t as f32 / length as f32;
                *x += size * 4.0 * along * (1.0 - along) * noise;
            }
        }
    }

    /// Another voice, microphone, room, loudness and background.
    fn vary_sound(&self, random: &mut Random, out: &mut [f32]) {
        let bands = self.width();
        let warp = random.random_range(-0.1..0.1_f32).exp();
        let gain = random.random_range(-12.0..12.0);
        let curve: [f32; 8] = std::array::from_fn(|_| random.random_range(-3.0..3.0));
        let colour = |band: usize| -> f32 {
            let angle = std::f32::consts::PI * band as f32 / bands as f32;
            (1_u8..).zip(curve).map(|(k, size)| size * (f32::from(k) * angle).cos()).sum()
        };
        let sources: Vec<(usize, f32, f32)> = (0..bands)
            .map(|band| {
                let at = (band as f32 * warp).min(bands as f32 - 1.001);
                (at as usize, at.fract(), gain + colour(band))
            })
            .collect();
        let (floor, slope) =
            (gain + random.random_range(-80.0..-25.0), random.random_range(-0.4..0.1));
        let hidden = random.random_range(0..bands);
        let hidden = hidden..bands.min(hidden + random.random_range(0..=bands * 3 / 10));
        // Decibels that an echo loses in each frame.
        let fading = if random.random() { random.random_range(1.0..6.0) } else { f32::INFINITY };
        let mut echoes = vec![f32::NEG_INFINITY; bands];
        let (mut frame, white) = (vec![0.0; bands], &self.noises[0]);
        let hiss = &white[random.random_range(0..white.len() / 2)..];
        for (out, hiss) in out.chunks_exact_mut(bands).zip(hiss.chunks_exact(bands)) {
            for ((level, &own), echo) in frame.iter_mut().zip(&*out).zip(&mut echoes) {
                *echo -= fading;
                (*level, *echo) = (own.max(*echo), echo.max(own - 8.0));
            }
            for (band, (out, &(from, part, gain))) in out.iter_mut().zip(&sources).enumerate() {
                let level = frame[from] + part * (frame[from + 1] - frame[from]) + gain;
                *out = level.max(floor + slope * band as f32 + 3.0 * hiss[band]);
            }
            let edge = out[hidden.start];
            out[hidden.clone()].fill(edge);
        }
    }

    /// The cross-entropy of a crop's logits, as a mean over its steps, and its slopes.
    pub fn loss(
        &self,
        example: usize,
        variation: Option<u64>,
        logits: ArrayView2<f32>,
        mut slopes: ArrayViewMut2<f32>,
    ) -> f64 {
        let (recording, place) =
            (&self.recordings[self.anchors[example].0], self.place(example, variation).0);
        let (share, mut loss) = (1.0 / logits.nrows() as f32, 0.0);
        for (kind, marks) in recording.marks.iter().enumerate() {
            let lasts = self.detector.kinds[kind].lasts;
            for step in 0..logits.nrows() {
                let at = place.first + step as f64 * place.stretch;
                if at < 0.0 || at >= recording.held_out.len() as f64 || recording.is_held_out(at) {
                    continue;
                }
                let (target, chance) =
                    (target(marks, at, lasts), 1.0 / (1.0 + (-logits[[step, kind]]).exp()));
                slopes[[step, kind]] = share * (chance - target);
                loss -= share
                    * (target * (chance + 1e-7).ln() + (1.0 - target) * (1.0 - chance + 1e-7).ln());
            }
        }
        loss.into()
    }
}

/// 1 within a span or at a moment, falling off smoothly outside.
fn target(marks: &[Range<f64>], at: f64, lasts: bool) -> f32 {
    let next = marks.partition_point(|mark| mark.start <= at);
    let near = &marks[next.saturating_sub(2)..marks.len().min(next + 1)];
    let outside =
        |mark: &Range<f64>| (mark.start - at).max(at - if lasts { mark.end } else { mark.start });
    let distance = near.iter().map(outside).fold(f64::INFINITY, f64::min).max(0.0) / BLUR;
    if distance < 4.0 { (-0.5 * distance * distance).exp() as f32 } else { 0.0 }
}

impl Examples for Crops<'_> {
    fn width(&self) -> usize {
        self.detector.network.architecture().inputs
    }

    fn frames(&self, _: usize) -> usize {
        let shape = self.detector.network.architecture();
        shape.reach() + (self.steps - 1) * shape.stride()
    }

    fn append(&self, example: usize, variation: Option<u64>, out: &mut Vec<f32>) {
        let (place, mut random) = self.place(example, variation);
        let (views, start) = (&self.recordings[self.anchors[example].0].views, out.len());
        out.resize(start + self.frames(example) * self.width(), 0.0);
        let out = &mut out[start..];
        self.read(&views[random.random_range(0..views.len())], &place, out);
        if self.detector.frontend.mel.is_some() {
            self.vary_sound(&mut random, out);
        } else {
            self.vary_waveform(views, &place, &mut random, out);
        }
        self.detector.frontend.compress(out);
    }
}
