//! The library, through its public API.

mod classifier;
mod features;
mod ica;
mod labels;
mod mixtures;
mod online;
mod validation;
