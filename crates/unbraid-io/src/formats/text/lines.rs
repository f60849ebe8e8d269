//! A text file as whole lines of UTF-8.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::ensure;
use crate::limits::HEADER_BYTES;

/// The text that one thread parses at a time.
pub const PIECE_BYTES: usize = 1 << 17;

/// The text that all threads parse together.
pub fn batch_bytes() -> usize {
    16 * PIECE_BYTES * unbraid::kernel::parallel::threads()
}

/// Reads UTF-8, or UTF-16 where a byte-order mark says so.
pub fn decoded<R: Read>(bytes: R) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// All the text of a file of at most `limit` bytes.
pub fn read_text(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    decoded(&crate::binary::read_limited(path, limit)?[..]).read_to_end(&mut text)?;
    Ok(text)
}

/// Whether the file starts as text does.
pub fn is_text(path: &Path) -> bool {
    let mut opening = Vec::new();
    let read = File::open(path).and_then(|file| decoded(file).take(4096).read_to_end(&mut opening));
    read.is_ok() && !opening.iter().any(|&byte| byte < 8)
}

pub struct Lines {
    source: Box<dyn Read + Send + Sync>,
    buffer: Vec<u8>,
    /// The part of the buffer that holds text not yet consumed.
    start: usize,
    end: usize,
    ended: bool,
    /// A guess at the bytes not yet consumed.
    pub left: usize,
}

impl Lines {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let left = file.metadata()?.len() as usize;
        Ok(Self {
            source: Box::new(decoded(file)),
            buffer: Vec::new(),
            start: 0,
            end: 0,
            ended: false,
            left,
        })
    }

    pub fn of(text: Vec<u8>) -> Self {
        let end = text.len();
        Self { source: Box::new(io::empty()), buffer: text, start: 0, end, ended: true, left: end }
    }

    /// The whole lines in about the next `wanted` bytes, or all that is left. Empty at the end.
    pub fn peek(&mut self, mut wanted: usize) -> io::Result<&[u8]> {
        loop {
            self.fill(wanted)?;
            let text = &self.buffer[self.start..self.end];
            let whole = if self.ended { Some(text.len()) } else { last_line_end(text) };
            if let Some(whole) = whole {
                return Ok(&self.buffer[self.start..][..whole]);
            }
            ensure!(
                text.len() < HEADER_BYTES,
                "a line is over the limit of {} MiB; each row must be one sample, and each column one channel",
                HEADER_BYTES >> 20
            );
            wanted = 2 * text.len().max(1);
        }
    }

    /// Enough of the start to learn the layout from.
    pub fn opening(&mut self) -> io::Result<&[u8]> {
        let mut wanted = 2 * PIECE_BYTES;
        while memchr::memchr2_iter(b'\n', b'\r', self.peek(wanted)?).count() < 128
            && !self.ended
            && wanted < HEADER_BYTES
        {
            wanted *= 2;
        }
        self.peek(wanted)
    }

    pub fn consume(&mut self, bytes: usize) {
        self.start += bytes;
        self.left = self.left.saturating_sub(bytes);
    }

    /// Whether [`peek`](Self::peek) has reached the end of the file.
    pub fn ended(&self) -> bool {
        self.ended
    }

    fn fill(&mut self, wanted: usize) -> io::Result<()> {
        if self.ended || self.end - self.start >= wanted {
            return Ok(());
        }
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        while !self.ended && self.end < wanted {
            if self.end == self.buffer.len() {
                self.buffer.resize(wanted.min((2 * self.end).max(self.left + 1).max(4096)), 0);
            }
            let count = self.source.read(&mut self.buffer[self.end..])?;
            (self.end, self.ended) = (self.end + count, count == 0);
        }
        Ok(())
    }
}

/// Where the last whole line ends. A final CR may be half of a CRLF, so it does not count.
fn last_line_end(text: &[u8]) -> Option<usize> {
    memchr::memrchr2(b'\n', b'\r', text.strip_suffix(b"\r").unwrap_or(text)).map(|at| at + 1)
}

/// Cuts whole lines into pieces for the threads.
pub fn pieces(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let beyond = text.get(PIECE_BYTES..).unwrap_or_default();
        let mut end =
            memchr::memchr2(b'\n', b'\r', beyond).map_or(text.len(), |at| PIECE_BYTES + at + 1);
        end += usize::from(text.get(end) == Some(&b'\n'));
        text.split_off(..end).filter(|piece| !piece.is_empty())
    })
}

/// The number of line ends: LF, CRLF or a lone CR.
pub fn line_ends(text: &[u8]) -> usize {
    let lone = memchr::memchr_iter(b'\r', text).filter(|&at| text.get(at + 1) != Some(&b'\n'));
    memchr::memchr_iter(b'\n', text).count() + lone.count()
}
