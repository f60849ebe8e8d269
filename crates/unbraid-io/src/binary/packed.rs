//! A plain array of samples in a file: the body of WAV, `.npy` and BrainVision.

use std::fs::File;
use std::io::{self, Write};

use ndarray::{Array2, ArrayView2, Axis};
use unbraid::kernel::parallel;

use super::{Encoding, Input, Scale};
use crate::blocks::{block, frames_in_cache, frames_in_share};
use crate::source::{Notes, Source};

pub struct Packed {
    pub input: Input,
    /// Where the samples start.
    pub offset: u64,
    pub encoding: Encoding,
    pub scale: Scale,
    pub frames: usize,
    pub channels: usize,
    /// Whether the file holds one whole channel after another, rather than frame after frame.
    pub planar: bool,
}

impl Packed {
    pub fn frames(&self, start: usize, frames: usize) -> io::Result<Array2<f64>> {
        let mut data = block(frames, self.channels, self.planar)?;
        let values = data.as_slice_memory_order_mut().expect("a new block is contiguous");
        // Runs of values that lie together in the file, each with the index of its first value.
        let (run, first, stride) = match self.planar {
            true => (frames, start, self.frames),
            false => (values.len(), start * self.channels, 0),
        };
        let (total, share) = (values.len(), frames_in_share(values.len(), 1));
        let shares = values.chunks_mut(run.max(1)).enumerate().flat_map(|(index, run)| {
            (first + index * stride..).step_by(share).zip(run.chunks_mut(share))
        });
        let decode = |bytes: &mut Vec<u8>, (first, values): (usize, &mut [f64])| {
            if is_native(self.encoding, self.scale) {
                return self
                    .input
                    .read_into(self.position(first), bytemuck::cast_slice_mut(values));
            }
            let (step, width) = (frames_in_cache(1), self.encoding.width);
            for (first, values) in (first..).step_by(step).zip(values.chunks_mut(step)) {
                self.input.fill(self.position(first), values.len() * width, bytes)?;
                self.encoding.decode(bytes, self.scale, values);
            }
            Ok(())
        };
        let threads = if total <= share { 1 } else { parallel::threads() };
        let results =
            parallel::with_threads(Some(threads), || parallel::map_with(shares, Vec::new, decode));
        results.into_iter().collect::<io::Result<()>>()?;
        Ok(data)
    }

    fn position(&self, index: usize) -> u64 {
        self.offset + index as u64 * self.encoding.width as u64
    }
}

impl Source for Packed {
    fn read(&mut self, start: usize, frames: usize, _: &mut Notes) -> io::Result<Array2<f64>> {
        self.frames(start, frames)
    }

    fn rewrite(
        &self,
        data: ArrayView2<f64>,
        out: &mut File,
        notes: &mut Notes,
    ) -> io::Result<bool> {
        self.input.copy(0..self.offset, out)?;
        let (mut done, width) = (0, self.encoding.width);
        let (mut old_bytes, mut old, mut bytes) = (Vec::new(), Vec::new(), Vec::new());
        let fitted = each_run(if self.planar { data.t() } else { data.view() }, |values| {
            bytes.resize(values.len() * width, 0);
            if self.encoding.encode(values, self.scale, &mut bytes) > 0 {
                return Ok(false);
            }
            // Some encodings have two codes for one value, or more bits than f64.
            self.input.fill(self.position(done), bytes.len(), &mut old_bytes)?;
            old.resize(values.len(), 0.0);
            self.encoding.decode(&old_bytes, self.scale, &mut old);
            for at in (0..values.len()).filter(|&at| old[at].to_bits() == values[at].to_bits()) {
                bytes[at * width..][..width].copy_from_slice(&old_bytes[at * width..][..width]);
            }
            done += values.len();
            out.write_all(&bytes).map(|()| true)
        })?;
        match fitted {
            true => self.input.copy(self.position(done)..self.input.len, out)?,
            false => notes.push("the samples do not fit the input's sample format, so they are written as floating point".into()),
        }
        Ok(fitted)
    }
}

/// Whether samples are stored just as they are held in memory.
fn is_native(encoding: Encoding, scale: Scale) -> bool {
    cfg!(target_endian = "little") && encoding == Encoding::F64 && scale == Scale::NONE
}

/// Writes frame after frame, and returns how many values did not fit.
pub fn write_frames(
    data: ArrayView2<f64>,
    encoding: Encoding,
    scale: Scale,
    out: &mut impl Write,
) -> io::Result<usize> {
    if let Some(values) = data.to_slice().filter(|_| is_native(encoding, scale)) {
        return out.write_all(bytemuck::cast_slice(values)).map(|()| 0);
    }
    let (mut bytes, mut misfits) = (Vec::new(), 0);
    each_run(data, |values| {
        bytes.resize(values.len() * encoding.width, 0);
        misfits += encoding.encode(values, scale, &mut bytes);
        out.write_all(&bytes).map(|()| true)
    })?;
    Ok(misfits)
}

/// Visits the values row after row, in short runs, for as long as `visit` returns true.
fn each_run(
    data: ArrayView2<f64>,
    mut visit: impl FnMut(&[f64]) -> io::Result<bool>,
) -> io::Result<bool> {
    let mut copy = Array2::zeros((0, 0));
    for rows in data.axis_chunks_iter(Axis(0), frames_in_cache(data.ncols())) {
        for run in rows.axis_chunks_iter(Axis(1), frames_in_cache(1)) {
            if !run.is_standard_layout() {
                if copy.dim() != run.dim() {
                    copy = Array2::zeros(run.dim());
                }
                copy.assign(&run);
            }
            if !visit(run.as_slice().or(copy.as_slice()).expect("the copy is contiguous"))? {
                return Ok(false);
            }
        }
    }
    Ok(true)
}
