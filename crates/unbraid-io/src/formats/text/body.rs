//! The rows below the header, read in pieces that all threads parse straight into place.

use std::io;

use unbraid::kernel::parallel;

use super::layout::Layout;
use super::lines::{Lines, line_ends};
use super::rows::{Cell, Parsed, Rows};
use crate::blocks::{frames_in_cache, zeros};
use crate::error::ensure;
use crate::pipeline;

/// The text that one thread parses at a time, unless the rows are very long.
const PIECE_BYTES: usize = 1 << 17;
/// Room is made at once for the numbers in this much text, so that a short file's are never moved.
const ROOM_BYTES: usize = 8 << 20;

pub struct Body {
    lines: Lines,
    /// Lines consumed so far.
    line: usize,
    /// The numbers, in one array for all columns or in one for each. Past `rows` they are room.
    pub arrays: Vec<Vec<f64>>,
    /// The numbers that a row has in each array.
    per_row: usize,
    pub rows: usize,
}

#[derive(Default)]
struct Buffers<Found> {
    found: Found,
    text: Vec<u8>,
    numbers: Vec<f64>,
}

impl Body {
    /// Starts below the header of `lines`, which must be at the file's start.
    pub fn new(
        mut lines: Lines,
        layout: &Layout,
        arrays: usize,
        per_row: usize,
    ) -> io::Result<Self> {
        let opening = lines.opening()?;
        ensure!(opening.len() >= layout.body, "it changed while it was being read");
        let line = line_ends(&opening[..layout.body]);
        lines.consume(layout.body);
        Ok(Self { lines, line, arrays: vec![Vec::new(); arrays], per_row, rows: 0 })
    }

    /// Adds the rows in about the next `bytes`, and returns false if there was no more text.
    ///
    /// `other` is that of [`Rows::parse`], with a place for each piece to keep what it finds.
    /// `done` gets those in order, each with its piece's length, and must leave them empty.
    pub fn read<Found: Default + Send>(
        &mut self,
        layout: &Layout,
        numeric: &[bool],
        bytes: usize,
        other: impl Fn(&mut Found, Cell) -> io::Result<Option<f64>> + Sync,
        mut done: impl FnMut(Parsed, &mut Found, usize) -> io::Result<()> + Send,
    ) -> io::Result<bool> {
        let (width, per_row) = (numeric.len(), self.per_row);
        let (piece_bytes, mut consumed) = (PIECE_BYTES.max(256 * width), 0);
        // Another round is needed only if the room was guessed too small.
        while consumed < bytes && !self.lines.piece(piece_bytes)?.is_empty() {
            let ahead = self.lines.left().unwrap_or(usize::MAX).min(bytes - consumed);
            let mut room = self.make_room(piece_bytes, width, bytes.max(ROOM_BYTES))?;
            let Self { lines, line, arrays, rows, .. } = self;
            let mut free = Vec::from_iter(arrays.iter_mut().map(|all| &mut all[*rows * per_row..]));
            let next = |buffers: &mut Buffers<Found>| {
                let text = if consumed < bytes { lines.piece(piece_bytes)? } else { &[] };
                let (length, (ends, most)) = (text.len(), count(text, width));
                if length == 0 || most > room {
                    return Ok(None);
                }
                lines.take(length, &mut buffers.text);
                (consumed, room, *line) = (consumed + length, room - most, *line + ends);
                let places = free.iter_mut().flat_map(|free| free.split_off_mut(..most * per_row));
                Ok(Some((Vec::from_iter(places), most, *line - ends)))
            };
            let work = |job: (Vec<&mut [f64]>, usize, usize), buffers: &mut Buffers<Found>| {
                let (mut places, most, lines_before) = job;
                let rows = Rows::new(layout, numeric, &buffers.text, lines_before);
                let out = match &mut places[..] {
                    [all] => all,
                    columns => {
                        buffers.numbers.resize(most * columns.len(), 0.0);
                        &mut buffers.numbers[..]
                    }
                };
                let parsed = rows.parse(out, |cell| other(&mut buffers.found, cell))?;
                if places.len() > 1 {
                    deal(&buffers.numbers, &mut places);
                }
                Ok((parsed, most))
            };
            let mut filled = Vec::new();
            pipeline::run(ahead.div_ceil(piece_bytes), next, work, |(parsed, most), used| {
                filled.push((parsed.rows, most));
                done(parsed, &mut used.found, used.text.len())
            })?;
            self.close_up(&filled);
        }
        Ok(consumed > 0)
    }

    /// Drops the first `rows`.
    pub fn discard(&mut self, rows: usize) {
        self.move_rows(rows..self.rows, 0);
        self.rows -= rows;
    }

    /// Hands over the arrays, without their room.
    pub fn take_arrays(&mut self) -> Vec<Vec<f64>> {
        let length = std::mem::take(&mut self.rows) * self.per_row;
        self.arrays.iter_mut().for_each(|array| array.truncate(length));
        self.arrays.iter_mut().map(std::mem::take).collect()
    }

    /// Returns the rows that there is room for. If the next piece would not fit, makes room for it
    /// and for up to `bytes` of rows like its own.
    fn make_room(&mut self, piece_bytes: usize, width: usize, bytes: usize) -> io::Result<usize> {
        let (held, per_row) = (self.rows, self.per_row);
        let room = self.arrays.first().map_or(usize::MAX, |array| array.len() / per_row - held);
        let ahead = self.lines.left().unwrap_or(ROOM_BYTES).min(bytes);
        let text = self.lines.piece(piece_bytes)?;
        let most = count(text, width).1;
        if most <= room {
            return Ok(room);
        }
        let guess = 1.05 * most as f64 * ahead as f64 / text.len() as f64;
        let room = most.max(guess as usize) + held / 2;
        // Short arrays are cleared when they are made, and first touching memory is slow.
        let length = (held + room).saturating_mul(per_row);
        let groups = self.arrays.chunks_mut(frames_in_cache(length));
        let grown = parallel::map(groups, |group| {
            group.iter_mut().try_for_each(|array| {
                let old = std::mem::replace(array, zeros(length)?);
                array[..held * per_row].copy_from_slice(&old[..held * per_row]);
                Ok(())
            })
        });
        grown.into_iter().collect::<io::Result<()>>()?;
        Ok(room)
    }

    /// Takes in pieces, each of some rows in room for more, as lines may have been skipped.
    fn close_up(&mut self, pieces: &[(usize, usize)]) {
        let mut start = self.rows;
        for &(rows, room) in pieces {
            self.move_rows(start..start + rows, self.rows);
            (start, self.rows) = (start + room, self.rows + rows);
        }
    }

    fn move_rows(&mut self, rows: std::ops::Range<usize>, to: usize) {
        let values = rows.start * self.per_row..rows.end * self.per_row;
        for array in self.arrays.iter_mut().filter(|_| rows.start > to) {
            array.copy_within(values.clone(), to * self.per_row);
        }
    }
}

/// The line ends in `text`, and the most rows that it can hold: each takes a line, and a byte for
/// each cell. A last line may lack its ending.
fn count(text: &[u8], width: usize) -> (usize, usize) {
    let ends = line_ends(text);
    let lines = ends + usize::from(!matches!(text.last(), Some(b'\n' | b'\r')));
    (ends, lines.min((text.len() + 1) / width))
}

/// Deals rows of numbers out to their columns.
fn deal(numbers: &[f64], columns: &mut [&mut [f64]]) {
    let width = columns.len();
    for (column, places) in columns.iter_mut().enumerate() {
        places.iter_mut().zip(numbers.chunks_exact(width)).for_each(|(to, row)| *to = row[column]);
    }
}
