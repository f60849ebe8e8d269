//! Views of a recording: weighted sums of its channels, which the network reads one at a time.

use ndarray::{Array2, ArrayView2, Axis, s};

use crate::Progress;
use crate::dsp::{Band, zero_phase};
use crate::kernel::linalg::multiply;
use crate::separate::{Ica, Method, pairing};

/// With more channels than this, their differences are too many to be views.
const FEW_CHANNELS: usize = 4;
const MOST_COMPONENTS: usize = 16;
/// The samples in each fit of the separation, for a waveform and for sound.
const WAVEFORM_FIT: usize = 6_000;
const SOUND_FIT: usize = 80_000;

/// The channels, and for a few waveforms their differences, which cancel what they share.
pub(super) fn fixed(channels: usize, differences: bool) -> Vec<(usize, Option<usize>)> {
    let mut views: Vec<_> = (0..channels).map(|channel| (channel, None)).collect();
    if differences && channels <= FEW_CHANNELS {
        views.extend((0..channels).flat_map(|a| (0..a).map(move |b| (a, Some(b)))));
    }
    views
}

/// Separates a stream anew at fixed intervals, so that the result does not depend on its chunks.
///
/// The first interval is held back until its own fit is known. Each later one is unmixed as it
/// arrives, by the fit to the interval before.
#[derive(Debug, Clone)]
pub(super) struct Separation {
    interval: usize,
    /// The current interval so far.
    samples: Array2<f64>,
    /// (components, channels), once there has been a fit.
    unmixing: Option<Array2<f64>>,
}

impl Separation {
    pub fn new(channels: usize, is_sound: bool) -> Self {
        let interval = if is_sound { SOUND_FIT } else { WAVEFORM_FIT.max(4 * channels * channels) };
        Self { interval, samples: Array2::zeros((0, channels)), unmixing: None }
    }

    pub fn components(channels: usize) -> usize {
        channels.min(MOST_COMPONENTS)
    }

    /// Takes finite (samples, channels), and returns (samples, components) as far as they are known.
    pub fn push(&mut self, mut chunk: ArrayView2<f64>, is_last: bool) -> Array2<f64> {
        let components = Self::components(chunk.ncols());
        let mut values = Vec::new();
        let mut unmix = |unmixing: &Array2<f64>, samples: ArrayView2<f64>| {
            // Plain sums in a fixed order give the same bits whatever the number of rows.
            for row in samples.rows() {
                let sum = |weights: ndarray::ArrayView1<f64>| {
                    weights.iter().zip(&row).map(|(w, x)| w * x).sum::<f64>()
                };
                values.extend(unmixing.rows().into_iter().map(sum));
            }
        };
        loop {
            let room = (self.interval - self.samples.nrows()).min(chunk.nrows());
            let (now, later) = chunk.split_at(Axis(0), room);
            self.samples.append(Axis(0), now).expect("the channels are the same");
            if let Some(unmixing) = &self.unmixing {
                unmix(unmixing, now);
            }
            let is_first = self.unmixing.is_none();
            if self.samples.nrows() < self.interval && !(is_last && is_first) {
                break;
            }
            let samples = std::mem::replace(&mut self.samples, Array2::zeros((0, chunk.ncols())));
            let earlier = self.unmixing.take();
            let fitted = fit(&samples, components, earlier.as_ref()).or(earlier);
            let unmixing = fitted
                .unwrap_or_else(|| Array2::eye(chunk.ncols()).slice_move(s![..components, ..]));
            if is_first {
                unmix(&unmixing, samples.view());
            }
            (self.unmixing, chunk) = (Some(unmixing), later);
        }
        Array2::from_shape_vec((values.len() / components, components), values)
            .expect("rows are whole")
    }
}

/// An unmixing whose components continue the `earlier` ones in order and sign. `None` if the
/// samples are too few or too flat to be separated.
fn fit(
    samples: &Array2<f64>,
    components: usize,
    earlier: Option<&Array2<f64>>,
) -> Option<Array2<f64>> {
    // Slow waves are large but tell little about where sharp events come from.
    let mut sharp = samples.as_standard_layout().into_owned();
    zero_phase(sharp.view_mut(), Band::above(0.05), 1.0).ok()?;
    let ica = Ica { method: Method::Picard, max_iterations: Some(100), ..Ica::default() };
    let found = ica.fit(sharp.view(), Progress::SILENT).ok()?;
    // Where there are too many components, the most peaked are kept; too few are repeated.
    let sources = multiply(&sharp, &found.matrix.t());
    let peakedness = sources.powi(4).sum_axis(Axis(0));
    let mut order: Vec<usize> = (0..sources.ncols()).collect();
    order.sort_by(|&a, &b| peakedness[b].total_cmp(&peakedness[a]));
    let order: Vec<usize> = order.into_iter().cycle().take(components).collect();
    let fresh = found.matrix.select(Axis(0), &order);
    let Some(earlier) = earlier else { return Some(fresh) };

    let likeness = multiply(&multiply(&sharp, &earlier.t()).t(), &sources.select(Axis(1), &order));
    let mut matched = fresh.clone();
    for (old, new, sign) in pairing::most_alike(&likeness) {
        matched.row_mut(old).assign(&(&fresh.row(new) * sign));
    }
    Some(matched)
}
