//! Finds rare events in continuous recordings.
//!
//! [`Detection`] trains a [`Detector`] on annotated recordings. `docs/methods/detection.md`
//! describes the pipeline.

mod channels;
mod crops;
mod detection;
mod detector;
mod frames;
mod kinds;
mod level;
mod peaks;
mod plan;
mod scan;
mod scoring;
pub mod signals;
mod stream;
#[cfg(test)]
mod tests;
mod training;
mod views;

pub use detection::{Annotated, Detection, Fit};
pub use detector::{Detector, Event};
pub use scoring::{Outcome, Score};
pub use stream::Stream;

/// The value that this share of `values` lies below.
fn quantile(mut values: Vec<f64>, share: f64) -> Option<f64> {
    let rank = (values.len().checked_sub(1)? as f64 * share).round() as usize;
    Some(*values.select_nth_unstable_by(rank, f64::total_cmp).1)
}
