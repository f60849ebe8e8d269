//! Blind source separation and rare-event learning for multichannel recordings.
//!
//! This crate is the mathematics: it touches no file and prints nothing. Arrays are
//! (samples, channels), in any memory order.

#![warn(missing_docs)]

pub mod detect;
pub mod dsp;
pub mod electrodes;
pub mod features;
/// Threads and large buffers, shared with the other unbraid crates. It is no part of the API.
#[doc(hidden)]
pub mod kernel;
pub mod learn;
pub mod separate;

mod choice;
mod error;
mod progress;
mod random;
mod recording;
mod table;

pub use error::{Error, Result};
pub use kernel::{Sample, with_threads};
pub use progress::{Progress, Step};
pub use recording::{Annotation, Channel, Recording, Role};
pub use table::{Column, Table, Texts, Values};
