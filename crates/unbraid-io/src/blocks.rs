//! Room for samples, and the sizes in which they are worked on.

use std::io;

use ndarray::{Array2, ShapeBuilder};
use unbraid::kernel::{memory, parallel};

/// `len` zeros, or an error where the memory is not there.
pub fn zeros(len: usize) -> io::Result<Vec<f64>> {
    memory::zeros(len).ok_or_else(|| {
        let message = format!("its samples need {:.1} GB of memory", len as f64 * 8e-9);
        io::Error::new(io::ErrorKind::OutOfMemory, message)
    })
}

/// Room for samples, with each channel contiguous if `planar` and each frame otherwise.
pub fn block(frames: usize, channels: usize, planar: bool) -> io::Result<Array2<f64>> {
    let values = zeros(frames.saturating_mul(channels))?;
    Ok(Array2::from_shape_vec((frames, channels).set_f(planar), values).expect("the sizes agree"))
}

/// How many frames of `channels` values stay in the cache while they are converted.
pub fn frames_in_cache(channels: usize) -> usize {
    ((1 << 16) / channels.max(1)).max(1)
}

/// How many of `frames` go to one thread at a time. The shares are long, so that two threads
/// seldom fault on the same huge page.
pub fn frames_in_share(frames: usize, channels: usize) -> usize {
    frames.div_ceil(2 * parallel::threads()).max(2 * frames_in_cache(channels))
}
