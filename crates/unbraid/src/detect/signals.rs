//! Made-up annotated recordings, for trying a detector without data.

use std::f64::consts::TAU;

use ndarray::Array2;
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::random::seeded;
use crate::{Annotation, Channel, Recording, Role};

/// The annotation of the rare event in [`heartbeats`].
pub const RARE: &str = "ectopic";
const RATE: f64 = 250.0;
const LEADS: usize = 4;

/// A wave of a beat: its time, its width in seconds, and its height.
type Wave = (f64, f64, f64);
const NORMAL: [Wave; 5] = [
    (-0.16, 0.025, 0.12),
    (-0.025, 0.008, -0.15),
    (0.0, 0.01, 1.0),
    (0.028, 0.009, -0.3),
    (0.24, 0.045, 0.28),
];
const ECTOPIC: [Wave; 3] = [(0.0, 0.028, 1.1), (0.07, 0.028, -0.55), (0.27, 0.06, -0.35)];

/// Four leads that mix a heartbeat with muscle bursts, mains hum and slow drift, all with more power
/// than it. About one beat in fifteen is early and wide, and is annotated [`RARE`]. Each seed is
/// another subject, with its own pulse, beat shape and lead placement.
pub fn heartbeats(seconds: f64, seed: u64) -> Recording {
    let (mut random, length) = (seeded(seed, 0), (seconds * RATE) as usize);
    let mut sources = Array2::<f64>::zeros((length, LEADS));
    let (period, width) = (random.random_range(0.7..1.0), random.random_range(0.85..1.15));
    let (mut due, mut annotations) = (0.5, Vec::new());
    while due < seconds - 0.5 {
        let is_rare = due > 1.0 && random.random_bool(1.0 / 15.0);
        let time = due - if is_rare { 0.3 * period } else { 0.0 };
        let waves: &[Wave] = if is_rare { &ECTOPIC } else { &NORMAL };
        for t in ((time - 0.4) * RATE) as usize..length.min(((time + 0.5) * RATE) as usize) {
            let since = (t as f64 / RATE - time) / width;
            let wave =
                |&(at, size, height): &Wave| height * (-0.5 * ((since - at) / size).powi(2)).exp();
            sources[[t, 0]] += waves.iter().map(wave).sum::<f64>();
        }
        if is_rare {
            annotations.push(Annotation { onset: time, duration: 0.0, text: RARE.into() });
        }
        due += period * random.random_range(0.95..1.05);
    }
    let (mut effort, mut muscle) = (0.0, 0.0);
    for (t, mut row) in sources.rows_mut().into_iter().enumerate() {
        let time = t as f64 / RATE;
        if t % 100 == 0 {
            effort = if random.random_bool(0.3) { random.random_range(0.2..0.6) } else { 0.03 };
        }
        muscle = 0.5 * muscle + effort * random.sample::<f64, _>(StandardNormal);
        row[1] = muscle;
        row[2] = 0.4 * (TAU * 50.0 * time).sin();
        row[3] = (TAU * 0.27 * time).sin() + 0.4 * (TAU * 1.9 * time + (0.7 * time).sin()).sin();
    }
    let mut weight = |(source, lead)| match source == lead {
        true => 1.2,
        false => random.random_range(0.3..0.8) * if random.random() { 1.0 } else { -1.0 },
    };
    let mut data = sources.dot(&Array2::from_shape_fn((LEADS, LEADS), &mut weight));
    data.mapv_inplace(|value| value + 0.01 * random.sample::<f64, _>(StandardNormal));
    let lead = |n| Channel { unit: "mV".into(), ..Channel::new(format!("Lead {n}"), Role::Sensor) };
    Recording { data, rate: Some(RATE), channels: (1..=LEADS).map(lead).collect(), annotations }
}
