//! The library, through its public API.

mod classifier;
mod features;
mod ica;
mod mixtures;
mod online;
