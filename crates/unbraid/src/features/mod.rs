//! Short-time features of sound: Mel bands and LPC cepstra, as (frames, values).

mod frames;
mod lpcc;
mod mel;

pub use frames::Framing;
pub use lpcc::Lpcc;
pub use mel::{Mel, MelScale, MelStream};
