//! Parsing whole rows of a known layout.

use std::io;

use super::layout::Layout;
use super::lines::line_ends;
use super::plain::PlainCells;
use super::sample::may_be_skipped;
use crate::error::invalid;

/// Some whole rows of a file.
pub struct Rows<'a> {
    layout: &'a Layout,
    /// For each column, whether a plain number in it is taken as it stands.
    numeric: &'a [bool],
    text: &'a [u8],
    /// How far the lines have been counted, and how many of the file's come before that place.
    counted: std::cell::Cell<(usize, usize)>,
}

/// A cell that holds something other than a plain number.
pub struct Cell<'a> {
    pub text: &'a [u8],
    pub column: usize,
    rows: &'a Rows<'a>,
    row_start: usize,
}

impl Cell<'_> {
    /// The line on which its row starts.
    pub fn line(&self) -> usize {
        self.rows.line_at(self.row_start)
    }

    /// Its bytes followed by a one and zeros, unless it is too long for that or too near the end.
    #[inline]
    pub fn packed(&self) -> Option<[u64; 2]> {
        let start = self.text.as_ptr().addr() - self.rows.text.as_ptr().addr();
        let bytes = u128::from_le_bytes(*self.rows.text[start..].first_chunk()?);
        let mark = (self.text.len() < 16).then(|| 1 << (8 * self.text.len()))?;
        let packed = bytes & (mark - 1) | mark;
        Some([packed as u64, (packed >> 64) as u64])
    }
}

#[derive(Default)]
pub struct Parsed {
    pub rows: usize,
    /// Rows of nothing but delimiters.
    pub empty_rows: usize,
    /// The file's last line, if it stops before the last column, and the error for it.
    pub cut_short: Option<(usize, io::Error)>,
}

impl<'a> Rows<'a> {
    pub fn new(
        layout: &'a Layout,
        numeric: &'a [bool],
        text: &'a [u8],
        lines_before: usize,
    ) -> Self {
        Self { layout, numeric, text, counted: (0, lines_before).into() }
    }

    /// Puts the values in `out`, row after row. `other` gives that of each cell which is no plain
    /// number, or `None` throughout a column that has no place in `out`.
    pub fn parse(
        &self,
        out: &mut [f64],
        mut other: impl FnMut(Cell) -> io::Result<Option<f64>>,
    ) -> io::Result<Parsed> {
        let Self { layout, numeric, text, .. } = *self;
        let (dialect, mut plain) = (layout.dialect, PlainCells::new(text, layout.dialect));
        let (mut at, mut filled, mut cells) = (0, 0, Vec::new());
        let mut parsed = Parsed::default();
        // From each column on, how many side by side are numeric.
        let mut runs = vec![0; numeric.len() + 1];
        for column in (0..numeric.len()).rev().filter(|&column| numeric[column]) {
            runs[column] = runs[column + 1] + 1;
        }
        'rows: while at < text.len() {
            let (row_start, mut column, mut ended) = (at, 0, false);
            while column < numeric.len() {
                // A row that is too short may have no room.
                let room = (out.len() - filled).min(runs[column]);
                if room > 0 && !ended {
                    let taken;
                    (taken, ended) = plain.take(&mut at, &mut out[filled..][..room]);
                    (column, filled) = (column + taken, filled + taken);
                }
                if column == numeric.len() {
                    break;
                } else if ended {
                    return self.fail(row_start, invalid("is cut short"), parsed);
                }
                let cell = plain.word(&mut at).unwrap_or_else(|| dialect.cell(text, &mut at));
                if column == 0 && may_be_skipped(cell) {
                    let end = row_start + dialect.split(&text[row_start..], &mut cells);
                    if layout.skips(&cells) {
                        let empty = cells.len() > 1 && cells.iter().all(|cell| cell.is_empty());
                        (at, parsed.empty_rows) = (end, parsed.empty_rows + usize::from(empty));
                        continue 'rows;
                    }
                }
                match other(Cell { text: cell, column, rows: self, row_start }) {
                    Ok(Some(value)) if filled < out.len() => {
                        (out[filled], filled) = (value, filled + 1)
                    }
                    Ok(_) => {}
                    Err(error) => return self.fail(row_start, error, parsed),
                }
                (column, ended) = (column + 1, dialect.ends_row(text, &mut at));
            }
            if !ended {
                at += dialect.split(&text[at..], &mut cells);
                if let Err(error) = layout.check_width(column, &cells) {
                    return self.fail(row_start, error, parsed);
                }
            }
            parsed.rows += 1;
        }
        Ok(parsed)
    }

    /// Ends at a faulty row. A wrong number of cells explains any other `error` in it.
    #[cold]
    fn fail(&self, row_start: usize, error: io::Error, parsed: Parsed) -> io::Result<Parsed> {
        let (row, line, mut cells) = (&self.text[row_start..], self.line_at(row_start), Vec::new());
        let length = self.layout.dialect.split(row, &mut cells);
        let error = self.layout.check_width(0, &cells).err().unwrap_or(error);
        let error = invalid(format!("line {line} {error}"));
        // Only the file's last line can lack an ending.
        if matches!(row[length - 1], b'\n' | b'\r') || cells.len() >= self.numeric.len() {
            return Err(error);
        }
        Ok(Parsed { cut_short: Some((line, error)), ..parsed })
    }

    fn line_at(&self, offset: usize) -> usize {
        let (start, before) = self.counted.get();
        let before = before + line_ends(&self.text[start..offset]);
        self.counted.set((offset, before));
        before + 1
    }
}
