//! Sizes past which a file is refused at once. All lie well above real use.

use std::io;

use crate::error::ensure;

/// Channels in a recording.
pub const CHANNELS: usize = 4096;
/// Columns in a table.
pub const COLUMNS: usize = 100_000;
/// Bytes in a header file or in one line of text.
pub const HEADER_BYTES: usize = 16 << 20;
/// Bytes in a file of annotations.
pub const ANNOTATION_BYTES: usize = 256 << 20;
/// Bytes in a saved model.
pub const MODEL_BYTES: usize = 128 << 20;
/// Values in memory for each one in the file, when slow signals are held to the fastest rate.
pub const HELD_RATIO: usize = 256;

pub(crate) fn check_channels(channels: usize) -> io::Result<()> {
    ensure!(channels > 0, "it has no channels");
    ensure!(channels <= CHANNELS, "it has {channels} channels, and the limit is {CHANNELS}");
    Ok(())
}

pub(crate) fn check_rate(rate: f64) -> io::Result<f64> {
    ensure!((1e-9..=1e12).contains(&rate), "a sampling rate of {rate} Hz is not possible");
    Ok(rate)
}

/// Whether an array of this shape was saved as (channels, samples).
pub(crate) fn is_transposed(rows: usize, columns: usize) -> bool {
    columns > rows && columns > 64
}
