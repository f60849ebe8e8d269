//! Cells that hold just a number or a word, as nearly all do.

use super::dialect::{Delimiter, Dialect};
use super::digits::{LONGEST, Window, long_number, short_number};

/// The cells' ends are found first. A number then need not wait for the length of the one before,
/// so the processor works on several at once.
pub struct PlainCells<'a> {
    text: &'a [u8],
    dialect: Dialect,
    /// A bit for each byte of text, which is set where a cell may end.
    ends: Vec<u8>,
    /// Whether a number so far was not short. A choice for each would often be guessed wrongly.
    long: bool,
}

impl<'a> PlainCells<'a> {
    pub fn new(text: &'a [u8], dialect: Dialect) -> Self {
        let [first, second] = match dialect.delimiter {
            Delimiter::Byte(byte) => [byte; 2],
            Delimiter::Blanks(1) => *b" \t",
            Delimiter::Blanks(_) => [b'\t'; 2],
        };
        let is_end = |byte| (byte == first) | (byte == second) | (byte == b'\n') | (byte == b'\r');
        let mut ends = vec![0; text.len() / 8 + 8];
        for (block, bits) in text.as_chunks::<64>().0.iter().zip(ends.as_chunks_mut::<8>().0) {
            let flags: [u8; 64] = std::array::from_fn(|at| is_end(block[at]).into());
            for (bits, &flags) in bits.iter_mut().zip(flags.as_chunks().0) {
                // The product gathers the lowest bit of each byte in its highest byte.
                *bits = (u64::from_le_bytes(flags).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
            }
        }
        Self { text, dialect, ends, long: false }
    }

    /// Fills `out` from the cells `at`, for as long as they are plain and in one row. Returns how
    /// many it took, and whether the row ended.
    pub fn take(&mut self, at: &mut usize, out: &mut [f64]) -> (usize, bool) {
        let (decimal, mut taken, mut ended) = (self.dialect.decimal, 0, false);
        if !self.long {
            (taken, ended) = self.take_with(at, out, |text, sign, end| {
                short_number(text, sign, end.wrapping_sub(sign), decimal)
            });
        }
        if !ended && taken < out.len() {
            let more;
            (more, ended) = self.take_with(at, &mut out[taken..], |text, sign, end| {
                long_number(text, sign, end, decimal)
            });
            (taken, self.long) = (taken + more, self.long || more > 0);
        }
        (taken, ended)
    }

    /// Moves over the cell `at` and returns it, if it is short, with no blanks around it and no
    /// quotes within.
    #[inline(always)]
    pub fn word(&self, at: &mut usize) -> Option<&'a [u8]> {
        let (text, mut length) = self.cell(*at)?;
        if text[0] == b'"' {
            length = 2 + text[1..].iter().position(|&byte| byte == b'"')?;
            self.cell(*at + length).filter(|&(_, more)| more == 0)?;
        }
        let word = &text[..length];
        let is_trim = *word.first()? > b' ' && *word.last()? > b' ';
        (is_trim && matches!(self.dialect.delimiter, Delimiter::Byte(_))).then(|| {
            *at += length;
            word
        })
    }

    #[inline(never)]
    fn take_with(
        &self,
        at: &mut usize,
        out: &mut [f64],
        number: impl Fn(&Window, usize, usize) -> Option<f64>,
    ) -> (usize, bool) {
        let (delimiter, mut next) = (self.dialect.delimiter, *at);
        for (taken, place) in out.iter_mut().enumerate() {
            let cell = match self.cell(next) {
                Some((text, length)) if text[0] > b'"' => Some((text, length, next + length)),
                _ => self.wrapped_cell(next),
            };
            let found = cell.and_then(|(text, length, end)| {
                Some((number(text, usize::from(text[0] == b'-'), length)?, end))
            });
            let Some((found, mut end)) = found else {
                *at = next;
                return (taken, false);
            };
            (*place, next) = (found, end + 1);
            if Delimiter::Byte(self.text[end]) != delimiter {
                if self.dialect.ends_row(self.text, &mut end) {
                    *at = end;
                    return (taken + 1, true);
                }
                next = end;
            }
        }
        *at = next;
        (out.len(), false)
    }

    /// The text from `start` and the length of the cell there, unless that is too long for a
    /// number or too near the end.
    #[inline(always)]
    fn cell(&self, start: usize) -> Option<(&'a Window, usize)> {
        let text = self.text.get(start..)?.first_chunk()?;
        let ends = u64::from_le_bytes(*self.ends[start / 8..].first_chunk()?) >> (start % 8);
        let length = (ends | 1 << 63).trailing_zeros() as usize;
        (length <= LONGEST).then_some((text, length))
    }

    /// The same within blanks or quotes, with where the cell ends.
    #[inline(always)]
    fn wrapped_cell(&self, mut start: usize) -> Option<(&'a Window, usize, usize)> {
        self.dialect.skip_blanks(self.text, &mut start);
        let quotes = usize::from(*self.text.get(start)? == b'"');
        let (text, length) = self.cell(start + quotes)?;
        let inner = length.checked_sub(quotes)?;
        (quotes == 0 || text[inner] == b'"').then_some((text, inner, start + quotes + length))
    }
}
