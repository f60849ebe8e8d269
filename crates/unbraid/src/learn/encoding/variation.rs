//! Spectra that sound a little different each time that they are trained on.

use rand::RngExt;

use super::sequences::Frames;
use crate::learn::Examples;
use crate::random::{Random, seeded};

/// The share of each band's mean that adaptation takes away.
const ADAPTATION: f32 = 0.5;

/// Frames of z-scores, whose bands rise in frequency.
pub(super) struct Spectra {
    pub frames: Frames,
    /// Whether the number of frames may change.
    pub stretch: bool,
    /// Whether part of each band's mean over the example is taken away. That removes much of what a
    /// microphone and a voice add to every frame, yet leaves enough to tell steady sounds apart.
    pub adapt: bool,
}

impl Examples for Spectra {
    fn width(&self) -> usize {
        self.frames.width
    }

    fn frames(&self, example: usize) -> usize {
        self.frames.frames(example)
    }

    fn append(&self, example: usize, variation: Option<u64>, out: &mut Vec<f32>) {
        let (start, width) = (out.len(), self.width());
        match variation {
            Some(seed) => self.vary(&self.frames.examples[example], seeded(seed, 0), out),
            None => self.frames.append(example, None, out),
        }
        if self.adapt {
            let share = ADAPTATION * width as f32 / (out.len() - start) as f32;
            let mut sums = vec![0.0; width];
            for frame in out[start..].chunks(width) {
                sums.iter_mut().zip(frame).for_each(|(sum, level)| *sum += level);
            }
            for frame in out[start..].chunks_mut(width) {
                frame.iter_mut().zip(&sums).for_each(|(level, sum)| *level -= share * sum);
            }
        }
    }
}

/// How one band is remade: a mixture of two bands, an offset, and a floor.
struct Band {
    below: usize,
    weights: [f32; 2],
    offset: f32,
    floor: f32,
}

impl Spectra {
    fn vary(&self, frames: &[f32], mut random: Random, out: &mut Vec<f32>) {
        let mut within = |limit: f32| limit * random.random_range(-1.0..1.0);
        let (width, length) = (self.width(), frames.len() / self.width());

        // Another pace, and ends cut a little differently.
        let mut cut = || (within(0.1).max(0.0) * length as f32) as usize;
        let frames = &frames[cut() * width..(length - cut()) * width];
        let paced = ((frames.len() / width) as f32 * within(0.3).exp()).ceil() as usize;
        let count = if self.stretch { paced } else { length };

        // Another vocal tract, microphone and level of noise, and one run of bands masked.
        let (scale, shift, contrast) = (within(0.05).exp(), within(0.01), within(0.4).exp());
        let (waves, floor, tilt) = ([0.8; 5].map(&mut within), within(1.0) - 1.2, within(0.7));
        let (middle, reach) = (within(1.0), within(0.2).abs());
        let last = (width - 1) as f32;
        let band = |band: usize| {
            let height = band as f32 / last;
            let (x, place) = (2.0 * height - 1.0, (height * scale + shift).clamp(0.0, 1.0) * last);
            // A smooth colouring from Chebyshev polynomials, by their recurrence.
            let next =
                |(sum, a, b): (f32, f32, f32), wave: &f32| (sum + wave * a, b, 2.0 * x * b - a);
            let offset = waves.iter().fold((0.0, 1.0, x), next).0;
            let gain = if (x - middle).abs() < reach { 0.0 } else { contrast };
            let below = (place as usize).min(width - 2);
            let weights =
                [1.0 - (place - below as f32), place - below as f32].map(|share| gain * share);
            Band { below, weights, offset, floor: offset + floor + tilt * x }
        };
        let bands: Vec<Band> = (0..width).map(band).collect();
        let start = out.len();
        for frame in stretched(frames, width, count).chunks(width) {
            out.extend(bands.iter().map(|&Band { below, weights, offset, floor }| {
                (weights[0] * frame[below] + weights[1] * frame[below + 1] + offset).max(floor)
            }));
        }

        // One run of frames masked.
        let masked = (within(0.15).abs() * count as f32) as usize;
        let first = (within(1.0).abs() * (count - masked) as f32) as usize;
        out[start + first * width..][..masked * width].fill(0.0);
    }
}

/// `count` frames that span the same time as these, by linear interpolation.
pub(super) fn stretched(frames: &[f32], width: usize, count: usize) -> Vec<f32> {
    let last = frames.len() / width - 1;
    let frame = |index: usize| &frames[index.min(last) * width..][..width];
    let mut out = Vec::with_capacity(count * width);
    for index in 0..count {
        let place = (index * last) as f32 / (count - 1).max(1) as f32;
        let (before, share) = (place as usize, place - (place as usize) as f32);
        out.extend(frame(before).iter().zip(frame(before + 1)).map(|(a, b)| a + (b - a) * share));
    }
    out
}
