//! Pulls mixtures apart into their sources.

mod blocks;
mod ica;
mod iva;
mod method;
pub mod metrics;
mod notes;
mod prepare;
pub mod signals;
mod solve;
mod unmixing;

pub use ica::{Ica, MAX_CHANNELS};
pub use iva::{Iva, RoomUnmixing, has_delays};
pub use method::Method;
pub use unmixing::{Diagnostics, LeftOut, Reason, Unmixing};
