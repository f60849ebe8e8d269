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
