//! The only home of SIMD, threads and `unsafe`.
//!
//! Each kernel is written once, generic over the instruction set, and the best set is chosen at
//! run time. Each is tested against a plain f64 version at every level that the machine has.

pub(crate) mod aligned;
pub(crate) mod bins;
pub(crate) mod biquad;
pub(crate) mod descent;
pub(crate) mod dot;
pub(crate) mod frames;
pub(crate) mod gram;
pub(crate) mod layers;
pub(crate) mod linalg;
pub(crate) mod math;
pub mod memory;
pub(crate) mod natural_gradient;
pub mod parallel;
pub(crate) mod patches;
pub(crate) mod product;
pub(crate) mod ramps;
mod sample;
pub(crate) mod score;
pub(crate) mod simd;
pub(crate) mod sparse;
pub(crate) mod spectra;
pub(crate) mod sums;
pub(crate) mod transpose;

pub use parallel::with_threads;
pub use sample::Sample;
pub use simd::instruction_set;
