//! Tells a mixture with delays or echoes from an instantaneous one.

use ndarray::{Array2, ArrayView2};

use super::model::Levels;
use super::spectrogram::Transform;
use super::{excerpts, mask_frame};
use crate::Sample;
use crate::kernel::aligned::LINE;
use crate::kernel::bins::{Bins, correlate};
use crate::kernel::linalg::eigen;

/// The principal components that are compared.
const COMPONENTS: usize = 4;
/// Frames that make one piece of evidence, since neighbours overlap.
const RUN: usize = 4;
/// The least mean size and certainty of a [`Lead`] that count as a delay. Chance gives 0 and 1.
const SIZE: f32 = 0.001;
const CERTAINTY: f32 = 1.6;
/// The least mean agreement that counts as one. Chance gives 0, and the most is 1.
const AGREEMENT: f32 = 0.3;

/// Whether sources reach the channels of (samples, channels) with delays or echoes, as in a room.
/// If so they need [`Iva`](super::Iva), and instantaneous ICA does harm.
///
/// An instantaneous mixture has real cross-spectra. Chance gives them an imaginary part too, but
/// not the same one in different stretches of the recording and at many frequencies.
pub fn has_delays<T: Sample>(data: ArrayView2<T>, rate: Option<f64>) -> bool {
    let (levels, frame) = (Levels::of(data), mask_frame(rate));
    if levels.live.len() < 2 || data.nrows() < 4 * frame {
        return false;
    }
    let signals = levels.signals(data, &excerpts(data, &levels, 8 * frame, 16));
    let spectra = Transform::new(frame).analyse(&components(&signals));
    let mut pairs = (0..spectra.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
    pairs.any(|(a, b)| {
        let bands = 0..spectra[0].bands();
        let leads: Vec<Lead> =
            bands.flat_map(|band| leads(spectra[a].band(band), spectra[b].band(band))).collect();
        // Louder frequencies count for more, but a hum or a tone cannot decide alone.
        let mut amplitudes: Vec<f32> = leads.iter().map(|lead| lead.amplitude).collect();
        let cap = *amplitudes.select_nth_unstable_by(leads.len() * 9 / 10, f32::total_cmp).1;
        let sum = |term: fn(&Lead) -> f32| -> f32 {
            leads.iter().map(|lead| lead.amplitude.min(cap) * term(lead)).sum()
        };
        let weight = sum(|_| 1.0);
        let steady = sum(|lead| lead.size) > SIZE * weight
            && sum(|lead| lead.certainty) > CERTAINTY * weight;
        steady || sum(|lead| lead.agreement) > AGREEMENT * weight
    })
}

/// How steadily one signal's phase leads another's at one frequency.
struct Lead {
    amplitude: f32,
    /// The squared mean of the sine of the phase difference, less what chance adds to it.
    size: f32,
    /// The same square against its value under chance, held low so that a few tones cannot decide.
    certainty: f32,
    /// How the lead correlates with that half a band away. Like talkers on opposite sides lead by
    /// turns, which cancels over time, but they do so at all frequencies together.
    agreement: f32,
}

fn leads(first: &[Bins], second: &[Bins]) -> [Lead; LINE] {
    let power = (correlate(first, first, None) + correlate(second, second, None)).re;
    let (mut sum, mut squares, mut swing) = ([0.0; LINE], [0.0; LINE], [0.0; LINE]);
    let mut together = [0.0; LINE];
    for (x, y) in first.chunks(RUN).zip(second.chunks(RUN)) {
        let (cross, both) = (correlate(x, y, None), correlate(x, x, None) + correlate(y, y, None));
        let mut sines = [0.0; LINE];
        for n in 0..LINE {
            swing[n] += (both.re[n] - power[n]).abs();
            let sine = 2.0 * cross.im[n] / (both.re[n] + 0.01 * power[n] + 1e-20);
            (sum[n], squares[n]) = (sum[n] + sine, squares[n] + sine * sine);
            sines[n] = sine;
        }
        (0..LINE).for_each(|n| together[n] += sines[n] * sines[n ^ (LINE / 2)]);
    }
    // A steady tone is no evidence: two sources at its frequency look just like one with a delay.
    let runs = first.len().div_ceil(RUN) as f32;
    let varies = |n: usize| f32::from(swing[n] > 0.15 * runs * power[n]);
    std::array::from_fn(|n| Lead {
        amplitude: power[n].sqrt(),
        size: (sum[n] * sum[n] - squares[n]) / (runs * runs),
        certainty: varies(n) * (sum[n] * sum[n] / (squares[n] + 1e-20)).min(5.0),
        agreement: varies(n) * varies(n ^ (LINE / 2)) * together[n]
            / (squares[n].max(squares[n ^ (LINE / 2)]) + 1e-3 * runs),
    })
}

/// The strongest principal components at unit power. A short delay between close microphones
/// shows in their small difference, which this brings out.
fn components(signals: &[Vec<f32>]) -> Vec<Vec<f32>> {
    let length = signals[0].len();
    let product = |(a, b): (usize, usize)| {
        let terms = signals[a].iter().zip(&signals[b]).step_by(1 + length / 8192);
        terms.map(|(&x, &y)| f64::from(x) * f64::from(y)).sum::<f64>()
    };
    let (powers, directions) = eigen(&Array2::from_shape_fn([signals.len(); 2], product));
    let strong =
        (0..signals.len().min(COMPONENTS)).filter(|&k| k == 0 || powers[k] > 1e-7 * powers[0]);
    let component = |k: usize| {
        let mut sum = vec![0.0; length];
        for (signal, weight) in signals.iter().zip(directions.column(k)) {
            let weight = (weight * (powers[0] / powers[k]).sqrt()) as f32;
            sum.iter_mut().zip(signal).for_each(|(sum, x)| *sum += weight * x);
        }
        sum
    };
    strong.map(component).collect()
}
