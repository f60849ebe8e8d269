//! Headerless frames on pipes and sockets.

use std::fmt::{self, Display};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::str::FromStr;

use ndarray::{Array2, ArrayView2};

use crate::Result;
use crate::binary::{Encoding, Scale, write_frames};
use crate::error::{At, ensure};
use crate::formats::text::{FrameLines, spell_rows};
use crate::limits::{HEADER_BYTES, check_channels};

/// The most that one read takes in. Its frames should stay in the cache until they are written.
const READ_BYTES: usize = 1 << 18;
const NAME: &str = "the stream";

/// How a stream spells its frames.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum FrameFormat {
    /// Little-endian 32-bit floats.
    #[default]
    F32le,
    /// Little-endian 16-bit whole numbers, which stand for ±1.
    S16le,
    /// A line of numbers for each frame, after an optional header.
    Csv,
}

impl FrameFormat {
    fn binary(self) -> Option<(Encoding, Scale)> {
        match self {
            Self::F32le => Some((Encoding::F32, Scale::NONE)),
            Self::S16le => Some((Encoding::I16, Scale::by(1.0 / 32768.0))),
            Self::Csv => None,
        }
    }
}

impl Display for FrameFormat {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for FrameFormat {
    type Err = &'static str;

    fn from_str(name: &str) -> std::result::Result<Self, Self::Err> {
        let named = |format: &Self| format.to_string().eq_ignore_ascii_case(name);
        [Self::F32le, Self::S16le, Self::Csv]
            .into_iter()
            .find(named)
            .ok_or("the formats are f32le, s16le and csv")
    }
}

/// Reads frames as they arrive.
///
/// ```
/// use unbraid_io::{FrameFormat, FrameReader};
///
/// let mut frames = FrameReader::new("left,right\n1,2\n3,4\n".as_bytes(), FrameFormat::Csv, 2)?;
/// assert_eq!(frames.read()?, Some(ndarray::array![[1.0, 2.0], [3.0, 4.0]]));
/// assert_eq!(frames.read()?, None);
/// # Ok::<(), unbraid_io::Error>(())
/// ```
pub struct FrameReader<R> {
    input: R,
    format: FrameFormat,
    channels: usize,
    buffer: Vec<u8>,
    /// Bytes in the buffer that make no whole frame yet.
    held: usize,
    ended: bool,
    text: FrameLines,
}

impl<R: Read> FrameReader<R> {
    /// Reads frames of `channels` values from `input`.
    pub fn new(input: R, format: FrameFormat, channels: usize) -> Result<Self> {
        check_channels(channels).at(Path::new(NAME))?;
        let text = FrameLines::new(channels);
        Ok(Self { input, format, channels, buffer: Vec::new(), held: 0, ended: false, text })
    }

    /// The whole frames that have arrived, as (samples, channels). It waits only while there is
    /// none, and gives `None` at the end. A signal that interrupts the wait gives no rows.
    pub fn read(&mut self) -> Result<Option<Array2<f64>>> {
        let values = self.values().at(Path::new(NAME))?;
        Ok(values.map(|values| {
            Array2::from_shape_vec((values.len() / self.channels, self.channels), values)
                .expect("the frames are whole")
        }))
    }

    /// Bytes that make no whole frame. Any at the end mean a wrong channel count or format, or a
    /// stream that was cut off.
    pub fn leftover(&self) -> usize {
        self.held
    }

    fn values(&mut self) -> io::Result<Option<Vec<f64>>> {
        let mut values = Vec::new();
        while values.is_empty() {
            let mut used = self.take(&mut values)?;
            if used == 0 && self.ended {
                return Ok(None);
            }
            if used == 0 {
                ensure!(
                    self.held < HEADER_BYTES,
                    "line {} is over the limit of {} MiB",
                    self.text.line(),
                    HEADER_BYTES >> 20
                );
                self.buffer.resize(self.buffer.len().max(self.held + READ_BYTES), 0);
                match self.input.read(&mut self.buffer[self.held..][..READ_BYTES]) {
                    Ok(count) => (self.held, self.ended) = (self.held + count, count == 0),
                    Err(error) if error.kind() == ErrorKind::Interrupted => break,
                    Err(error) => return Err(error),
                }
                used = self.take(&mut values)?;
            }
            self.buffer.copy_within(used..self.held, 0);
            self.held -= used;
        }
        Ok(Some(values))
    }

    /// Adds the whole frames in the buffer to `values`, and returns the bytes that they took.
    fn take(&mut self, values: &mut Vec<f64>) -> io::Result<usize> {
        let held = &self.buffer[..self.held];
        if let Some((encoding, scale)) = self.format.binary() {
            *values = vec![0.0; held.len() / encoding.width / self.channels * self.channels];
            encoding.decode(held, scale, values);
            return Ok(values.len() * encoding.width);
        }
        self.text.take(held, self.ended, values)
    }
}

/// Writes frames, and sends each block on at once.
///
/// ```
/// use unbraid_io::{FrameFormat, FrameWriter};
///
/// let mut bytes = Vec::new();
/// let mut frames = FrameWriter::new(&mut bytes, FrameFormat::S16le);
/// frames.write(ndarray::array![[0.5, 2.0]].view())?;
/// assert_eq!(frames.clipped(), 1);
/// assert_eq!(bytes, [0x00, 0x40, 0xFF, 0x7F]);
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct FrameWriter<W> {
    output: W,
    format: FrameFormat,
    clipped: usize,
}

impl<W: Write> FrameWriter<W> {
    /// Writes to `output`.
    pub fn new(output: W, format: FrameFormat) -> Self {
        Self { output, format, clipped: 0 }
    }

    /// Writes (samples, channels) and flushes.
    pub fn write(&mut self, frames: ArrayView2<f64>) -> io::Result<()> {
        match self.format.binary() {
            Some((encoding, scale)) => {
                self.clipped += write_frames(frames, encoding, scale, &mut self.output)?
            }
            None => {
                let mut text = Vec::new();
                spell_rows(frames, None, b',', &mut text);
                self.output.write_all(&text)?
            }
        }
        self.output.flush()
    }

    /// How many values so far did not fit the format, and were clipped.
    pub fn clipped(&self) -> usize {
        self.clipped
    }
}
