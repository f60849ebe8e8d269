use std::io;
use std::path::Path;

use ndarray::{Array2, ArrayViewMut2, Axis, s};
use unbraid::kernel::parallel;

use super::header::Signal;
use crate::binary::{Encoding, Input, Kind, Scale};
use crate::blocks::{block, frames_in_cache, frames_in_share};
use crate::error::{bail, ensure};
use crate::source::{Notes, Source};

pub struct Signals {
    pub groups: Vec<Group>,
    pub frames: usize,
}

/// The signals that share one file.
pub struct Group {
    input: Input,
    signals: Vec<Signal>,
    packing: Packing,
    /// The stored value that marks a missing sample.
    missing: f64,
    /// Samples in a frame, of all signals together.
    per_frame: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Packing {
    /// Whole bytes, and what to add to each value.
    Plain(Encoding, f64),
    /// Format 8: one byte for the change from the last sample.
    Differences,
    /// Format 212: two 12-bit samples in three bytes.
    Pairs,
    /// Format 310: three 10-bit samples in two 16-bit words.
    SplitTriples,
    /// Format 311: three 10-bit samples in one 32-bit word.
    Triples,
}

impl Packing {
    /// The smallest whole unit: its bytes and its samples.
    fn unit(self) -> (usize, usize) {
        match self {
            Self::Plain(encoding, _) => (encoding.width, 1),
            Self::Differences => (1, 1),
            Self::Pairs => (3, 2),
            Self::SplitTriples | Self::Triples => (4, 3),
        }
    }

    fn unpack(self, bytes: &[u8], out: &mut [f64]) {
        let signed =
            |bits: u32, width: u32| f64::from((bits << (32 - width)) as i32 >> (32 - width));
        match self {
            Self::Plain(encoding, offset) => {
                encoding.decode(bytes, Scale { gain: 1.0, offset }, out)
            }
            Self::Differences => Encoding::little(Kind::Signed, 1).decode(bytes, Scale::NONE, out),
            Self::Pairs => {
                for (pair, bytes) in out.as_chunks_mut().0.iter_mut().zip(bytes.as_chunks::<3>().0)
                {
                    let [first, high, second] = bytes.map(u32::from);
                    *pair =
                        [first | high << 8, second | high >> 4 << 8].map(|bits| signed(bits, 12));
                }
            }
            Self::SplitTriples | Self::Triples => {
                for (triple, &bytes) in out.as_chunks_mut().0.iter_mut().zip(bytes.as_chunks().0) {
                    let word = u32::from_le_bytes(bytes);
                    let split = [word >> 1, word >> 17, word >> 11 & 31 | word >> 27 << 5];
                    *triple =
                        if self == Self::Triples { [word, word >> 10, word >> 20] } else { split }
                            .map(|bits| signed(bits, 10));
                }
            }
        }
    }
}

impl Group {
    pub fn open(path: &Path, signals: &[Signal]) -> io::Result<Self> {
        let plain = |kind, width, big_endian, offset| {
            Packing::Plain(Encoding { kind, width, big_endian }, offset)
        };
        let (packing, bits) = match signals[0].format {
            8 => (Packing::Differences, 64),
            16 => (plain(Kind::Signed, 2, false, 0.0), 16),
            24 => (plain(Kind::Signed, 3, false, 0.0), 24),
            32 => (plain(Kind::Signed, 4, false, 0.0), 32),
            61 => (plain(Kind::Signed, 2, true, 0.0), 16),
            80 => (plain(Kind::Unsigned, 1, false, -128.0), 8),
            160 => (plain(Kind::Unsigned, 2, false, -32768.0), 16),
            212 => (Packing::Pairs, 12),
            310 => (Packing::SplitTriples, 10),
            311 => (Packing::Triples, 10),
            format => bail!(
                "signal format {format} is not supported; convert the record to format 16, for example with xform"
            ),
        };
        ensure!(
            signals.iter().all(|signal| signal.format == signals[0].format),
            "the signals in {} differ in format",
            signals[0].file
        );
        let irregular = signals.iter().any(|signal| signal.skew > 0 || signal.per_frame > 1);
        ensure!(
            packing != Packing::Differences || !irregular,
            "format 8 with skew or several samples in a frame is not supported"
        );
        let per_frame = signals.iter().map(|signal| signal.per_frame).sum();
        Ok(Self {
            input: Input::open(path)?,
            signals: signals.to_vec(),
            packing,
            missing: -(2_f64.powi(bits - 1)),
            per_frame,
        })
    }

    /// The whole frames in the file.
    pub fn frames(&self) -> usize {
        let (bytes, (unit_bytes, unit_samples)) =
            (self.input.len.saturating_sub(self.signals[0].offset) as usize, self.packing.unit());
        // The last unit may be partly there. In format 310 the second sample needs all four bytes.
        let partial = (bytes % unit_bytes * unit_samples / unit_bytes)
            .min(if self.packing == Packing::SplitTriples { 1 } else { 2 });
        (bytes / unit_bytes * unit_samples + partial) / self.per_frame
    }

    /// Fills `out` with the frames from `start`, of a record that ends at `end`.
    fn decode(&self, start: usize, end: usize, mut out: ArrayViewMut2<f64>) -> io::Result<()> {
        let ((unit_bytes, unit_samples), step) =
            (self.packing.unit(), frames_in_cache(self.per_frame));
        let mut stored = Vec::new();
        for (start, mut out) in (start..).step_by(step).zip(out.axis_chunks_iter_mut(Axis(0), step))
        {
            let (mut loaded, mut place) = (None, 0);
            for (signal, mut column) in self.signals.iter().zip(out.columns_mut()) {
                let first = (start + signal.skew).min(end);
                let frames = column.len().min(end - first);
                let skipped = first * self.per_frame % unit_samples;
                if loaded.replace(first) != Some(first) {
                    let units = (skipped + frames * self.per_frame).div_ceil(unit_samples);
                    let offset = self.signals[0].offset
                        + (first * self.per_frame / unit_samples * unit_bytes) as u64;
                    let mut bytes = self.input.bytes(offset, units * unit_bytes)?;
                    bytes.resize(units * unit_bytes, 0);
                    stored.resize(units * unit_samples, 0.0);
                    self.packing.unpack(&bytes, &mut stored);
                }
                let column = column.as_slice_mut().expect("each channel is contiguous");
                column[frames..].fill(f64::NAN);
                for (value, frame) in column
                    .iter_mut()
                    .zip(stored[skipped..].chunks_exact(self.per_frame).take(frames))
                {
                    *value = self.physical(signal, &frame[place..place + signal.per_frame]);
                }
                place += signal.per_frame;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn physical(&self, signal: &Signal, samples: &[f64]) -> f64 {
        let stored = match samples {
            // Differences are summed and scaled later, in order.
            &[change] if self.packing == Packing::Differences => return change,
            _ if samples.contains(&self.missing) => f64::NAN,
            &[stored] => stored,
            // PhysioNet's reader gives the mean as a whole number, with halves rounded up.
            several => (several.iter().sum::<f64>() / several.len() as f64 + 0.5).floor(),
        };
        (stored - signal.baseline) / signal.gain
    }
}

impl Source for Signals {
    fn read(&mut self, start: usize, frames: usize, _: &mut Notes) -> io::Result<Array2<f64>> {
        let mut data =
            block(frames, self.groups.iter().map(|group| group.signals.len()).sum(), true)?;
        let mut first = 0;
        for group in &mut self.groups {
            let mut out = data.slice_mut(s![.., first..first + group.signals.len()]);
            first += group.signals.len();
            let share = frames_in_share(frames, group.per_frame);
            let shares = (start..).step_by(share).zip(out.axis_chunks_iter_mut(Axis(0), share));
            parallel::map(shares, |(start, out)| group.decode(start, self.frames, out))
                .into_iter()
                .collect::<io::Result<()>>()?;
            if group.packing == Packing::Differences {
                for (signal, column) in group.signals.iter_mut().zip(out.columns_mut()) {
                    for value in column {
                        signal.initial += *value;
                        *value = (signal.initial - signal.baseline) / signal.gain;
                    }
                }
            }
        }
        Ok(data)
    }
}
