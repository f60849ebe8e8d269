//! What the binary formats share.

mod encoding;
mod extent;
mod input;
mod packed;

pub use encoding::{Encoding, Kind, Scale, nearest};
pub use extent::{extent, extents};
pub use input::{Input, read_limited};
pub use packed::{Packed, write_frames};
