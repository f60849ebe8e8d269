//! Networks that learn from classes of very unequal size.
//!
//! [`Classifier`] goes from raw tables, sequences or clips to a [`Predictor`]. Below it,
//! [`Training`] fits any [`Network`] to any [`Examples`].

mod architecture;
mod balance;
mod calibration;

mod classifier;
mod data;
mod encoding;
mod ensemble;
mod gradient;
mod labels;
mod loss;
pub mod metrics;
mod network;
mod optimiser;
mod pass;
mod plan;
mod predictor;
mod training;
mod validation;

pub use crate::kernel::layers::{Activation, Pooling};
pub use architecture::{Architecture, Delay, Layer};
pub use balance::Balance;
pub use classifier::{Classifier, Fit, Kind};
pub use data::{Clip, Data, Matrix};
pub use labels::Labels;
pub use loss::FrameLoss;
pub use network::{Examples, Network};
pub use pass::Pass;
pub use predictor::{Prediction, Predictor};
pub use training::{Check, Recipe, Trained, Training};
pub use validation::Validation;
