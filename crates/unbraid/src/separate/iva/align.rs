//! Puts the outputs of every frequency in the same order, by when each has the upper hand.

use std::array::from_fn;

use ndarray::{Array2, Axis};

use super::demixer::{Demixer, inverse};
use crate::kernel::aligned::LINE;
use crate::kernel::bins::{Bins, Reals};
use crate::kernel::parallel;

/// A band with the activity of its outputs: `[output][frame]`, each output's share of the power,
/// centred over time and of unit length.
struct Band<'a> {
    demixer: &'a mut Demixer,
    activity: Vec<Vec<Reals>>,
}

pub(super) fn align(demixers: &mut [Demixer]) {
    let mut bands = parallel::map(demixers, Band::new);
    // Neighbouring runs of bands are matched, then runs twice as long: a whole stretch of
    // frequencies often comes out exchanged, and no single frequency can tell.
    let mut runs: Vec<Array2<f32>> = bands.iter().map(Band::profile).collect();
    let mut width = 1;
    while width < bands.len() {
        for start in (width..bands.len()).step_by(2 * width) {
            let (lower, upper) = runs.split_at_mut(start);
            let (lower, upper) = (&mut lower[start - width], &mut upper[0]);
            let likeness = |a: usize, b: usize| upper.row(a).dot(&lower.row(b));
            for (a, b) in exchanges(lower.nrows(), likeness) {
                (0..upper.ncols()).for_each(|frame| upper.swap([a, frame], [b, frame]));
                for band in bands.iter_mut().skip(start).take(width) {
                    (0..LINE).for_each(|lane| band.swap(lane, a, b));
                }
            }
            *lower += &*upper;
        }
        width *= 2;
    }
    // Then each frequency follows the whole spectrum and its own neighbourhood.
    for reach in [bands.len() / 16, bands.len() / 64] {
        let profiles: Vec<Array2<f32>> = bands.iter().map(Band::profile).collect();
        let whole = mean(&profiles);
        parallel::map(bands.iter_mut().enumerate(), |(index, band)| {
            band.follow(&(mean(around(&profiles, index, reach)) + &whole));
        });
    }
}

/// The items within `reach` of one.
pub(super) fn around<T>(items: &[T], index: usize, reach: usize) -> &[T] {
    &items[index.saturating_sub(reach)..items.len().min(index + reach + 1)]
}

pub(super) fn mean(arrays: &[Array2<f32>]) -> Array2<f32> {
    arrays[1..].iter().fold(arrays[0].clone(), |sum, array| sum + array) / arrays.len() as f32
}

/// The exchanges that put items in the places that they are most like, found pair by pair.
fn exchanges(count: usize, likeness: impl Fn(usize, usize) -> f32) -> Vec<(usize, usize)> {
    let (mut order, mut made): (Vec<usize>, _) = ((0..count).collect(), Vec::new());
    for _ in 0..count * count {
        let gain = |(a, b): (usize, usize)| {
            (likeness(order[a], b) + likeness(order[b], a))
                - (likeness(order[a], a) + likeness(order[b], b))
        };
        let pairs = (0..count).flat_map(|a| (0..a).map(move |b| (a, b)));
        match pairs.map(|pair| (gain(pair), pair)).max_by(|x, y| x.0.total_cmp(&y.0)) {
            Some((gain, (a, b))) if gain > 0.0 => {
                order.swap(a, b);
                made.push((a, b));
            }
            _ => break,
        }
    }
    made
}

/// Each lane's sum of a term over the frames.
fn over_frames(frames: usize, term: impl Fn(usize, usize) -> f32) -> Reals {
    (0..frames).fold([0.0; LINE], |sum, frame| from_fn(|lane| sum[lane] + term(frame, lane)))
}

impl<'a> Band<'a> {
    fn new(demixer: &'a mut Demixer) -> Self {
        let (outputs, frames) = (demixer.outputs(), demixer.frames());
        let mut signal = vec![Bins::default(); frames];
        let typical = over_frames(outputs, |output, lane| demixer.power(output)[lane]);
        let mut totals = vec![typical.map(|power| 1e-3 * power); frames];
        let mut activity: Vec<Vec<Reals>> = Vec::new();
        for output in 0..outputs {
            demixer.output(output, &mut signal);
            let gain = demixer.power(output).map(f32::sqrt);
            activity.push(signal.iter().map(|&value| (value * gain).power()).collect());
            for (total, power) in totals.iter_mut().zip(&activity[output]) {
                *total = from_fn(|n| total[n] + power[n]);
            }
        }
        for shares in &mut activity {
            for (share, total) in shares.iter_mut().zip(&totals) {
                // Silence counts as an even share, so that it says nothing about the order.
                let quiet = |n: usize| 1e-3 * typical[n] / outputs as f32;
                *share = from_fn(|n| (share[n] + quiet(n)) / (total[n] + 1e-30));
            }
            let centre = over_frames(frames, |t, n| shares[t][n]).map(|sum| sum / frames as f32);
            let spread = over_frames(frames, |t, n| (shares[t][n] - centre[n]).powi(2));
            let scale = inverse(spread.map(f32::sqrt), 1e-3);
            shares
                .iter_mut()
                .for_each(|share| *share = from_fn(|n| (share[n] - centre[n]) * scale[n]));
        }
        Self { demixer, activity }
    }

    /// (outputs, frames): the activity summed over the band.
    fn profile(&self) -> Array2<f32> {
        let sum = |lanes: &Reals| {
            (0..4).map(|n| lanes[n] + lanes[n + 4] + lanes[n + 8] + lanes[n + 12]).sum()
        };
        let shape = (self.activity.len(), self.activity[0].len());
        Array2::from_shape_fn(shape, |(output, frame)| sum(&self.activity[output][frame]))
    }

    fn swap(&mut self, lane: usize, first: usize, second: usize) {
        self.demixer.swap(lane, first, second);
        let [a, b] = self.activity.get_disjoint_mut([first, second]).expect("they differ");
        a.iter_mut().zip(b).for_each(|(a, b)| std::mem::swap(&mut a[lane], &mut b[lane]));
    }

    fn follow(&mut self, profile: &Array2<f32>) {
        let against = |shares: &Vec<Reals>| -> Vec<Reals> {
            let rows = profile.axis_iter(Axis(0));
            rows.map(|row| over_frames(shares.len(), |t, n| shares[t][n] * row[t])).collect()
        };
        let likeness: Vec<Vec<Reals>> = self.activity.iter().map(against).collect();
        for lane in 0..LINE {
            for (a, b) in exchanges(likeness.len(), |a, b| likeness[a][b][lane]) {
                self.swap(lane, a, b);
            }
        }
    }
}
