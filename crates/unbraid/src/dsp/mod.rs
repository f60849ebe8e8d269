//! Filters, spectra and resampling.
//!
//! NaN marks a missing sample. Everything here keeps it missing and leaves its neighbours finite.

mod band;
mod beats;
mod butterworth;
mod filter;
mod resample;
mod sinc;
mod spectrum;
mod stft;
mod zero_phase;

pub use band::Band;
pub use beats::{Beats, beat_rate};
pub use filter::Filter;
pub use resample::{Resampler, resample};
pub use spectrum::{Spectrum, spectrum};
pub use stft::{Complex32, Stft};
pub use zero_phase::zero_phase;

use crate::Result;
use crate::error::ensure;

/// Refuses a sampling rate that is not a positive number.
pub(crate) fn check_rate(rate: f64) -> Result<()> {
    ensure!(
        rate.is_finite() && rate > 0.0,
        Parameter,
        "the sampling rate must be a positive number of hertz, not {rate}"
    );
    Ok(())
}

/// The periodic Hann window, whose shifted copies sum to a constant.
pub(crate) fn hann(size: usize) -> impl Iterator<Item = f64> {
    (0..size).map(move |n| 0.5 - 0.5 * (std::f64::consts::TAU * n as f64 / size as f64).cos())
}

/// The value that this share of `values` lies below.
pub(crate) fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    let rank = (values.len().checked_sub(1)? as f64 * share).round() as usize;
    Some(*values.select_nth_unstable_by(rank, f64::total_cmp).1)
}
