//! Pulls mixtures apart into their sources.

mod artefacts;
mod blocks;
mod channels;
mod hearts;
mod ica;
mod iva;
mod method;
pub mod metrics;
mod notes;
mod online;
pub(crate) mod pairing;
mod pass;
mod prepare;
mod separation;
mod separator;
pub mod signals;
mod solve;
mod stream;
mod unmixing;

pub use artefacts::{blinks, most_like};
pub use hearts::{Heart, hearts};
pub use ica::{Ica, MAX_CHANNELS};
pub use iva::{Iva, RoomUnmixing, has_delays};
pub use method::Method;
pub use online::{Online, OnlineSettings, Rule};
pub use separation::Separation;
pub use separator::{Demixing, Removal, Separated, Separator};
pub use stream::Stream;
pub use unmixing::{Diagnostics, LeftOut, Reason, Unmixing};
