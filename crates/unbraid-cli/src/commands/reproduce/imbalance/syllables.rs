//! A source-filter synthesiser for the syllables /ba da ga pa ta ka/.

use std::f64::consts::{PI, TAU};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use unbraid::learn::Clip;

pub const NAMES: [&str; 6] = ["b", "d", "g", "p", "t", "k"];
const RATE: f64 = 10_000.0;
const SECONDS: f64 = 0.25;

/// The vowel's formants and their bandwidths, in hertz.
const VOWEL: [f64; 3] = [730.0, 1_200.0, 2_500.0];
const BANDWIDTHS: [f64; 3] = [80.0, 100.0, 150.0];
/// For the lips, the gums and the palate: where the formants start, the burst's resonance, and the
/// seconds that the place adds before the voice starts.
const PLACES: [([f64; 3], f64, f64); 3] = [
    ([300.0, 900.0, 2_200.0], 900.0, 0.0),
    ([300.0, 1_700.0, 2_700.0], 3_400.0, 0.005),
    ([300.0, 1_900.0, 2_200.0], 1_900.0, 0.012),
];

/// Two poles, with a gain of 1 at 0 Hz.
#[derive(Default, Clone, Copy)]
struct Resonator([f64; 2]);

impl Resonator {
    fn step(&mut self, input: f64, frequency: f64, bandwidth: f64) -> f64 {
        let radius = (-PI * bandwidth / RATE).exp();
        let (a, b) = (2.0 * radius * (TAU * frequency / RATE).cos(), -radius * radius);
        self.0 = [(1.0 - a - b) * input + a * self.0[0] + b * self.0[1], self.0[0]];
        self.0[0]
    }
}

/// One utterance of `NAMES[syllable]`. Each seed has its own pitch, vocal tract, timing and noise.
pub fn utter(syllable: usize, seed: u64) -> Clip {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut about =
        |value: f64, spread: f64| value * (1.0 + spread * random.random_range(-1.0..1.0));
    let (loci, burst, delay) = PLACES[syllable % 3];
    let (tract, pitch, glide) = (about(1.0, 0.06), about(125.0, 0.2), about(0.025, 0.3));
    let (loci, vowel) =
        (loci.map(|f| about(f * tract, 0.08)), VOWEL.map(|f| about(f * tract, 0.06)));
    let (burst, force) = (about(burst * tract, 0.15), about(0.5, 0.5));
    let onset = about(delay + if syllable < 3 { 0.008 } else { 0.05 }, 0.4);

    let (mut formants, mut release, mut glottis) =
        ([Resonator::default(); 3], Resonator::default(), 0.0);
    let mut phase: f64 = 1.0;
    let sample = |n: usize| {
        let time = n as f64 / RATE;
        let mut noise = || random.random_range(-1.0..1.0);
        let mut source = 0.08 * noise();
        if time >= onset {
            glottis = 0.9 * glottis + phase.floor();
            phase = phase.fract() + pitch * (1.0 - 0.5 * time) / RATE;
            source = 0.1 * source + glottis - 10.0 * pitch / RATE;
        }
        let opened = 1.0 - (-time / glide).exp();
        let voice = (0..3).fold(source, |sound, k| {
            formants[k].step(sound, loci[k] + (vowel[k] - loci[k]) * opened, BANDWIDTHS[k])
        });
        let click = release.step(force * noise() * (-time / 0.006).exp(), burst, 700.0);
        (voice * ((SECONDS - time) / 0.04).min(1.0) + click + 0.01 * noise()) as f32
    };
    Clip { samples: (0..(SECONDS * RATE) as usize).map(sample).collect(), rate: RATE }
}
