//! Finds the components that a user wants gone.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};

use super::metrics::correlation;
use super::prepare::{BLINK_WIDTH, Prepared, column};
use super::{Reason, Unmixing};
use crate::dsp::{Band, beat_rate, quantile, zero_phase};
use crate::error::ensure;
use crate::kernel::{Sample, parallel};
use crate::recording::plain;
use crate::{Result, electrodes};

/// The best match counts from the first of these correlations, and any other from the second.
const LIKE: [f64; 2] = [0.2, 0.5];

/// A burst gives most components this variance, of their usual 1; a source at its largest does not.
const SHAKEN: f64 = 4.0;
/// A channel this many times larger or smaller than most is taken to be in another unit.
const OTHER_UNIT: f64 = 30.0;

/// Blinks are judged in this band, in Hz.
const BLINK_BAND: Band = Band::between(1.0, 10.0);
/// A blink's peak, in robust standard deviations of its component and of the channel that sees it best.
const PEAK_IN_COMPONENT: f64 = 5.0;
const PEAK_IN_CHANNEL: f64 = 4.0;

/// The components most like a `reference` signal, such as an EOG or ECG channel, best first.
/// There are none if no component follows it.
pub fn most_like<T: Sample>(
    unmixing: &Unmixing,
    data: ArrayView2<T>,
    reference: ArrayView1<T>,
) -> Result<Vec<usize>> {
    ensure!(
        reference.len() == data.nrows(),
        Input,
        "the reference has {} samples, but the data has {}",
        reference.len(),
        data.nrows()
    );
    let mut sources = calm_sources(unmixing, data, None)?;
    let mut reference = reference.mapv(Into::into);
    // Drift makes everything look alike.
    if let Some(cutoff) = unmixing.diagnostics.high_pass {
        zero_phase(sources.view_mut(), Band::above(cutoff), 1.0)?;
        zero_phase(reference.view_mut().insert_axis(Axis(1)), Band::above(cutoff), 1.0)?;
    }
    let likeness = parallel::map(sources.columns(), |source| {
        correlation(&source.to_owned(), &reference).abs()
    });
    let mut order: Vec<usize> = (0..likeness.len()).collect();
    order.sort_by(|&a, &b| likeness[b].total_cmp(&likeness[a]));
    Ok(order
        .into_iter()
        .enumerate()
        .filter(|&(rank, index)| likeness[index] >= LIKE[rank.min(1)])
        .map(|(_, index)| index)
        .collect())
}

/// The components that hold eye blinks; none if there are no blinks. No EOG channel is needed.
///
/// A blink component is made of one-sided pulses of a blink's width that are not a heartbeat and that
/// tower over a channel's background. Where `labels` are scalp positions, that channel is at the front.
pub fn blinks<T: Sample>(
    unmixing: &Unmixing,
    data: ArrayView2<T>,
    rate: f64,
    labels: &[String],
) -> Result<Vec<usize>> {
    ensure!(
        rate >= 25.0,
        Parameter,
        "finding blinks needs a sampling rate of at least 25 Hz, not {rate}"
    );
    // Ectopic beats can have a blink's shape, and no rhythm to give them away.
    if !labels.is_empty() && labels.iter().all(|label| is_heart_lead(label)) {
        return Ok(Vec::new());
    }
    let mut sources = calm_sources(unmixing, data, Some(rate))?;
    zero_phase(sources.view_mut(), BLINK_BAND, rate)?;
    // What is left lies below 10 Hz, so about 60 samples a second show all of it.
    let step = (rate / 60.0).max(1.0) as usize;
    let sources = sources
        .slice(s![..;step as isize, ..])
        .t()
        .as_standard_layout()
        .mapv(|value| if value.is_finite() { value } else { 0.0 });
    let view = Blinks {
        mixing: &in_one_unit(&unmixing.mixing),
        sources: &sources,
        rate: rate / step as f64,
        front: front(labels),
    };
    let found = parallel::map(0..sources.nrows(), |component| view.pulses(component));
    let Some(main) = found.iter().flatten().max_by(|a, b| a.prominence.total_cmp(&b.prominence))
    else {
        return Ok(Vec::new());
    };
    Ok((0..sources.nrows())
        .filter(|&component| component == main.component || view.follows(component, main))
        .collect())
}

/// The sources, missing wherever the data is silent or has a burst, which would outweigh all else.
fn calm_sources<T: Sample>(
    unmixing: &Unmixing,
    data: ArrayView2<T>,
    rate: Option<f64>,
) -> Result<Array2<f64>> {
    let mut sources = unmixing.sources(data)?.mapv_into_any(Into::<f64>::into);
    // Data that is too short or too patchy to be fitted has nothing to judge a burst by.
    let prepared = Prepared::new(data, rate, &|| vec![0.0; data.ncols()]);
    for span in prepared.map(|prepared| prepared.left_out).unwrap_or_default() {
        let mut burst = sources.slice_axis_mut(Axis(0), span.samples.into());
        let variance = quantile(burst.var_axis(Axis(0), 0.0), 0.5);
        if span.reason == Reason::Silence || variance.is_some_and(|variance| variance > SHAKEN) {
            burst.fill(f64::NAN);
        }
    }
    Ok(sources)
}

/// The weights, with any channel that must be in another unit brought to the size of the rest.
fn in_one_unit(mixing: &Array2<f64>) -> Array2<f64> {
    let sizes = mixing.pow2().sum_axis(Axis(1)).sqrt();
    let usual = quantile(sizes.iter().copied().filter(|&size| size > 0.0), 0.5).unwrap_or(1.0);
    let unit = |size: f64| {
        if size > 0.0 && (size / usual).max(usual / size) > OTHER_UNIT { size / usual } else { 1.0 }
    };
    mixing / &column(&sizes.mapv(unit))
}

struct Blinks<'a> {
    mixing: &'a Array2<f64>,
    /// (components, samples)
    sources: &'a Array2<f64>,
    rate: f64,
    /// Which channels are near the eyes, where the labels tell.
    front: Option<Vec<bool>>,
}

/// The blink-like pulses of a component.
struct Pulses {
    component: usize,
    times: Vec<usize>,
    /// The channel that shows them best, and their share of its variance.
    channel: usize,
    prominence: f64,
}

/// Zeros stand for missing samples.
fn robust_spread(signal: ArrayView1<f64>) -> f64 {
    let sizes = signal.iter().map(|value| value.abs()).filter(|&size| size > 0.0);
    quantile(sizes, 0.5).unwrap_or(0.0) / 0.6745
}

impl Blinks<'_> {
    /// The channel that a component reaches most strongly, unless it is known to be far from the eyes.
    fn home(&self, component: usize) -> Option<usize> {
        let weights = self.mixing.column(component).abs();
        let channel = (0..weights.len()).max_by(|&a, &b| weights[a].total_cmp(&weights[b]))?;
        self.front.as_ref().is_none_or(|front| front[channel]).then_some(channel)
    }

    fn pulses(&self, component: usize) -> Option<Pulses> {
        let (channel, source) = (self.home(component)?, self.sources.row(component));
        let (variance, third) = (source.pow2().mean()?, source.powi(3).mean()?);
        if third.abs() < variance.powf(1.5) {
            return None;
        }
        let (source, weight) = (&source * third.signum(), self.mixing[(channel, component)].abs());
        let seen = self.mixing.row(channel).dot(self.sources);
        let height = (PEAK_IN_COMPONENT * robust_spread(source.view()))
            .max(PEAK_IN_CHANNEL * robust_spread(seen.view()) / weight);
        let (mut times, mut all, mut start) = (Vec::new(), 0, 0);
        for run in source.as_slice()?.chunk_by(|a, b| (*a > height) == (*b > height)) {
            if run[0] > height {
                let top = start + (0..run.len()).max_by(|&a, &b| run[a].total_cmp(&run[b]))?;
                let above = |at: &usize| source[*at] > source[top] / 2.0;
                let width = (top..source.len()).take_while(above).count()
                    + (0..top).rev().take_while(above).count();
                times.extend(BLINK_WIDTH.contains(&(width as f64 / self.rate)).then_some(top));
                all += 1;
            }
            start += run.len();
        }
        let heartbeat =
            || beat_rate(source.view(), self.rate).is_some_and(|beats| beats.per_minute > 40.0);
        // Without positions, a pulse at one electrode alone is taken for a bad contact.
        let spread_out = || {
            self.mixing.column(component).iter().filter(|other| other.abs() > 0.25 * weight).count()
                > 1
        };
        let enough =
            if self.front.is_some() { !times.is_empty() } else { times.len() > 1 && spread_out() };
        let prominence = weight * weight * variance / seen.pow2().mean()?;
        (enough && 2 * times.len() > all && !heartbeat()).then_some(Pulses {
            component,
            times,
            channel,
            prominence,
        })
    }

    /// Whether a component is another part of the same blinks: near the eyes, with much of its
    /// activity locked to them, and a real share of their size.
    fn follows(&self, component: usize, main: &Pulses) -> bool {
        let reach = (0.4 * self.rate) as usize;
        let whole: Vec<usize> = main
            .times
            .iter()
            .copied()
            .filter(|&time| time >= reach && time + reach < self.sources.ncols())
            .collect();
        let around = |component: usize, time: usize| {
            self.sources.slice(s![component, time - reach..=time + reach])
        };
        let average = |component: usize| {
            whole.iter().fold(Array1::<f64>::zeros(2 * reach + 1), |sum, &time| {
                sum + around(component, time)
            }) / whole.len() as f64
        };
        let size = |component: usize| {
            average(component).pow2().sum().sqrt() * self.mixing[(main.channel, component)].abs()
        };
        let energy = whole.iter().map(|&time| around(component, time).pow2().sum()).sum::<f64>()
            / whole.len() as f64;
        let locked = average(component).pow2().sum() / energy - (whole.len() as f64).recip();
        // A few blinks lock to anything by chance.
        self.home(component).is_some()
            && locked > f64::max(0.12, 1.2 / whole.len() as f64)
            && size(component) > 0.01 * size(main.component)
    }
}

fn is_heart_lead(label: &str) -> bool {
    let label = plain(label);
    let lead = label.trim_start_matches("ml").trim_end_matches(|c: char| c.is_ascii_digit());
    ["i", "ii", "iii", "avr", "avl", "avf", "v"].contains(&lead)
        || label.contains("ecg")
        || label.contains("ekg")
}

/// Which channels lie near the eyes: EOG leads, and the foremost rows of the cap if it reaches
/// the forehead. `None` unless the labels are scalp positions.
fn front(labels: &[String]) -> Option<Vec<bool>> {
    let located = electrodes::locate(labels)?;
    let foremost = located.iter().map(|(_, (_, forwards))| *forwards).fold(0.0, f64::max);
    let mut front: Vec<bool> =
        labels.iter().map(|label| label.to_lowercase().contains("eog")).collect();
    for (channel, (_, forwards)) in located {
        front[channel] = forwards > (foremost - 0.3).max(0.4);
    }
    Some(front)
}
