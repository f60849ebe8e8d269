//! A text file as whole lines of UTF-8.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::ensure;
use crate::limits::HEADER_BYTES;

/// The least text that the layout is learned from.
const OPENING_BYTES: usize = 1 << 18;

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
    /// The bytes not yet consumed. UTF-16 makes it a guess, and a pipe does not tell.
    left: Option<usize>,
}

impl Lines {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let left = Some(file.metadata()?).filter(Metadata::is_file).map(|file| file.len() as usize);
        Ok(Self { source: Box::new(decoded(file)), ended: false, left, ..Self::of(Vec::new()) })
    }

    pub fn of(text: Vec<u8>) -> Self {
        let (source, end) = (Box::new(io::empty()), text.len());
        Self { source, buffer: text, start: 0, end, ended: true, left: Some(end) }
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
        let mut wanted = OPENING_BYTES;
        while memchr::memchr2_iter(b'\n', b'\r', self.peek(wanted)?).count() < 128
            && !self.ended
            && wanted < HEADER_BYTES
        {
            wanted *= 2;
        }
        self.peek(wanted)
    }

    /// The whole rows in about the next `bytes`. A row ends between lines, and outside quotes.
    pub fn piece(&mut self, bytes: usize) -> io::Result<&[u8]> {
        let mut wanted = bytes;
        let length = loop {
            let held = self.peek(wanted)?.len();
            let (text, ended) = (&self.buffer[self.start..][..held], self.ended);
            if ended && held <= wanted {
                break held;
            }
            let within = &text[..held.min(wanted)];
            let whole = if held <= wanted { Some(held) } else { last_line_end(within) };
            match whole.and_then(|whole| last_row_end(&text[..whole])) {
                Some(length) => break length,
                // A quote that stays open for so long is an ordinary character.
                None if wanted >= HEADER_BYTES => break whole.unwrap_or(held),
                None => wanted *= 2,
            }
        };
        Ok(&self.buffer[self.start..][..length])
    }

    pub fn consume(&mut self, bytes: usize) {
        self.start += bytes;
        self.left = self.left.map(|left| left.saturating_sub(bytes));
    }

    /// Consumes `bytes`, and makes `text` of them. Most often the buffers just change places.
    pub fn take(&mut self, bytes: usize, text: &mut Vec<u8>) {
        let start = self.start;
        self.consume(bytes);
        if start > 0 || self.end > 2 * bytes {
            return self.buffer[start..self.start].clone_into(text);
        }
        std::mem::swap(&mut self.buffer, text);
        (self.start, self.end) = (0, self.end - bytes);
        self.buffer.resize(self.buffer.len().max(self.end), 0);
        self.buffer[..self.end].copy_from_slice(&text[bytes..][..self.end]);
        text.truncate(bytes);
    }

    pub fn left(&self) -> Option<usize> {
        self.left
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
                let likely = self.left.map_or(1 << 16, |left| left + 1);
                self.buffer.resize(wanted.min(likely.max(2 * self.end)), 0);
            }
            let room = self.end..self.buffer.len().min(wanted);
            let count = self.source.read(&mut self.buffer[room])?;
            (self.end, self.ended) = (self.end + count, count == 0);
        }
        Ok(())
    }
}

/// Where the last whole line ends. A final CR may be half of a CRLF, so it does not count.
fn last_line_end(text: &[u8]) -> Option<usize> {
    memchr::memrchr2(b'\n', b'\r', text.strip_suffix(b"\r").unwrap_or(text)).map(|at| at + 1)
}

/// Where the last of these whole lines ends that leaves no quote open.
fn last_row_end(mut text: &[u8]) -> Option<usize> {
    let mut quotes = memchr::memchr_iter(b'"', text).count();
    while quotes % 2 == 1 {
        let end = last_line_end(&text[..memchr::memrchr(b'"', text)? + 1])?;
        quotes -= memchr::memchr_iter(b'"', &text[end..]).count();
        text = &text[..end];
    }
    Some(text.len())
}

/// The number of line ends: LF, CRLF or a lone CR.
pub fn line_ends(text: &[u8]) -> usize {
    let lone = memchr::memchr_iter(b'\r', text).filter(|&at| text.get(at + 1) != Some(&b'\n'));
    memchr::memchr_iter(b'\n', text).count() + lone.count()
}
