//! The library, through its public API.

mod classifier;
mod features;
