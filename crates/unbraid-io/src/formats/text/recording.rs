//! Text as a recording: one row for each sample, parsed on all threads.

use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use ndarray::{Array2, ArrayView2, Axis};
use unbraid::kernel::parallel;
use unbraid::{Channel, Role};

use super::dialect;
use super::layout::{Kind, Layout};
use super::lines::{Lines, PIECE_BYTES, batch_bytes, decoded, line_ends, pieces};
use super::write::spell;
use crate::error::{bail, ensure, invalid};
use crate::limits::{CHANNELS, is_transposed};
use crate::roles;
use crate::source::{Notes, Opened, Source, write_in_order, zeros};
use crate::timing::{Clock, OPENING_ROWS, find_clock};

struct Text {
    path: PathBuf,
    lines: Lines,
    parser: Parser,
    /// Lines consumed so far.
    line: usize,
    /// Parsed values; those in `ready` have not been handed out.
    values: Vec<f64>,
    ready: Range<usize>,
    /// The bytes and rows of each piece so far, by which a rewrite shares out its work.
    pieces: Vec<(usize, usize)>,
    /// The time column, until a gap in it has been noted.
    clock: Option<Clock>,
    last_time: f64,
    empty_rows: usize,
}

struct Parser {
    layout: Layout,
    /// For each channel, its column and whether stray text in it counts as missing.
    columns: Vec<(usize, bool)>,
}

#[derive(Default)]
struct Parsed {
    rows: usize,
    /// Rows of nothing but delimiters.
    empty_rows: usize,
    cut_short: bool,
}

pub fn open(path: &Path) -> io::Result<Opened> {
    let (mut lines, mut notes) = (Lines::open(path)?, Notes::new());
    let opening = lines.opening()?;
    let layout = Layout::of(opening, &mut notes)?;
    let line = line_ends(&opening[..layout.body]);
    lines.consume(layout.body);
    let width = layout.kinds.len();
    ensure!(layout.rows_seen > 0, "it holds no samples");
    ensure!(
        width <= CHANNELS && !(lines.ended() && is_transposed(layout.rows_seen, width)),
        "it has {width} columns, so it seems to be saved as (channels, samples); transpose it, so that each row is one sample and each column one channel"
    );
    let (mut channels, mut columns, mut words) = (Vec::new(), Vec::new(), Vec::new());
    for (column, &kind) in layout.kinds.iter().enumerate() {
        let name = layout.name(column, "ch");
        let mut channel = match kind {
            Kind::Number => roles::signal(&name),
            Kind::Stamp(_) => Channel { unit: "s".into(), ..Channel::new(name, Role::Time) },
            Kind::Text | Kind::Blank => {
                words.extend((kind == Kind::Text).then_some(name));
                continue;
            }
        };
        if let (Kind::Number, Some(unit)) = (kind, layout.units.get(column)) {
            channel.unit = unit.clone();
        }
        columns
            .push((column, channel.role == Role::Auxiliary && !roles::names_time(&channel.label)));
        channels.push(channel);
    }
    ensure!(!channels.is_empty(), "none of its columns holds numbers");

    let named = layout.names.is_some();
    let parser = Parser { layout, columns };
    let (values, pieces) = (Vec::new(), Vec::new());
    let mut text = Text {
        path: path.into(),
        lines,
        parser,
        line,
        values,
        ready: 0..0,
        pieces,
        clock: None,
        last_time: f64::NAN,
        empty_rows: 0,
    };
    text.parse_batch(8 * PIECE_BYTES, false, &mut notes)?;
    let rows = text.ready.len() / channels.len();
    let opening = ArrayView2::from_shape((rows.min(OPENING_ROWS), channels.len()), &text.values)
        .expect("the rows were parsed");
    let rate;
    (text.clock, rate) = find_clock(&mut channels, named, opening, &mut notes);
    text.watch_clock(text.ready.clone(), &mut notes);
    Ok(Opened { notes, words, ..Opened::new(channels, rate, None, text) })
}

impl Parser {
    /// Parses whole lines into `out`. An error comes with the offset of its row.
    fn parse(&self, text: &[u8], out: &mut [f64]) -> Result<Parsed, (usize, io::Error)> {
        let layout = &self.layout;
        let plain = layout.kinds.iter().all(|&kind| kind == Kind::Number);
        let (mut rest, mut cells, mut parsed) = (text, Vec::new(), Parsed::default());
        while !rest.is_empty() {
            let offset = text.len() - rest.len();
            // There is room for every line that is long enough to be a row.
            let row = out[parsed.rows * self.columns.len()..]
                .get_mut(..self.columns.len())
                .unwrap_or_default();
            if !(plain && !row.is_empty() && layout.dialect.plain_numbers(&mut rest, row, true)) {
                layout.dialect.split(&mut rest, &mut cells);
                if layout.skips(&cells) {
                    parsed.empty_rows +=
                        usize::from(cells.len() > 1 && cells.iter().all(|cell| cell.is_empty()));
                    continue;
                }
                // Only the file's last line can lack an ending.
                if rest.is_empty()
                    && !matches!(text.last(), Some(b'\n' | b'\r'))
                    && cells.len() < layout.kinds.len()
                {
                    parsed.cut_short = true;
                    break;
                }
                self.parse_cells(&cells, row).map_err(|error| (offset, error))?;
            }
            parsed.rows += 1;
        }
        Ok(parsed)
    }

    fn parse_cells(&self, cells: &[&[u8]], row: &mut [f64]) -> io::Result<()> {
        self.layout.check_width(0, cells)?;
        for (value, &(column, lenient)) in row.iter_mut().zip(&self.columns) {
            let Some(number) =
                self.layout.value(column, cells[column]).or(lenient.then_some(f64::NAN))
            else {
                let expected =
                    if self.layout.kinds[column] == Kind::Number { "number" } else { "time" };
                bail!(
                    "has {:?} in column {}, which is not a {expected} like the others; correct it, or leave the cell empty",
                    dialect::text(cells[column]),
                    self.layout.name(column, "")
                );
            };
            *value = number;
        }
        Ok(())
    }

    /// The lines of `text`, with each cell whose value differs in `data` spelled anew.
    fn respell(&self, text: &[u8], data: ArrayView2<f64>) -> io::Result<Vec<u8>> {
        let (mut rest, mut cells, mut copied) = (text, Vec::new(), 0);
        let (mut out, mut old) = (Vec::with_capacity(2 * text.len()), vec![0.0; data.ncols()]);
        for row in data.rows() {
            loop {
                ensure!(!rest.is_empty(), "the input changed while it was in use");
                self.layout.dialect.split(&mut rest, &mut cells);
                if !self.layout.skips(&cells) {
                    break;
                }
            }
            self.parse_cells(&cells, &mut old)?;
            for ((&new, old), &(column, _)) in row.iter().zip(&old).zip(&self.columns) {
                if new != *old && !(new.is_nan() && old.is_nan()) {
                    let cell = dialect::bare(cells[column]);
                    let at = cell.as_ptr().addr() - text.as_ptr().addr();
                    out.extend_from_slice(&text[copied..at]);
                    copied = at + cell.len();
                    // Between commas, a decimal comma stands only within quotes.
                    let dialect::Dialect { decimal, delimiter, .. } = self.layout.dialect;
                    let quote = (delimiter == dialect::Delimiter::Byte(decimal)
                        && cell.len() == cells[column].len())
                    .then_some(b'"');
                    out.extend(quote);
                    let start = out.len();
                    spell(new, &mut out);
                    out[start..]
                        .iter_mut()
                        .filter(|byte| **byte == b'.')
                        .for_each(|byte| *byte = decimal);
                    out.extend(quote);
                }
            }
        }
        out.extend_from_slice(&text[copied..]);
        Ok(out)
    }
}

impl Text {
    /// Parses about `bytes` more, and returns false at the end of the file. `all` says that the
    /// rest will follow, so that room for it is made at once.
    fn parse_batch(&mut self, bytes: usize, all: bool, notes: &mut Notes) -> io::Result<bool> {
        let (channels, width, left) =
            (self.parser.columns.len(), self.parser.layout.kinds.len(), self.lines.left);
        let text = self.lines.peek(bytes)?;
        let pieces: Vec<&[u8]> = pieces(text).collect();
        let ends = parallel::map(&pieces, |piece| line_ends(piece));
        // A row takes a line, and a byte for each cell. A last line may lack its ending.
        let rooms = pieces.iter().zip(&ends).map(|(piece, &ends)| {
            let lines = ends + usize::from(!matches!(piece.last(), Some(b'\n' | b'\r')));
            lines.min((piece.len() + 1) / width) * channels
        });
        let rooms: Vec<usize> = rooms.collect();
        let needed: usize = rooms.iter().sum();
        if self.ready.end + needed > self.values.len() {
            let batches =
                if all { (1.05 * left as f64 / text.len() as f64).clamp(1.0, 1e6) } else { 1.0 };
            let least = self.ready.len() + (needed as f64 * batches) as usize;
            if least > self.values.len() {
                let mut larger = zeros(least + self.ready.len() / 2)?;
                larger[..self.ready.len()].copy_from_slice(&self.values[self.ready.clone()]);
                self.values = larger;
            } else {
                self.values.copy_within(self.ready.clone(), 0);
            }
            self.ready = 0..self.ready.len();
        }
        let (first, mut free) = (self.ready.end, &mut self.values[self.ready.end..]);
        let jobs = pieces
            .iter()
            .zip(&rooms)
            .map(|(&piece, &room)| (piece, free.split_off_mut(..room).expect("room was made")));
        let results = parallel::map(jobs, |(piece, out)| self.parser.parse(piece, out));
        let mut from = first;
        for (((piece, result), ends), room) in pieces.iter().zip(results).zip(ends).zip(rooms) {
            let parsed = result.map_err(|(offset, error)| {
                invalid(format!("line {} {error}", self.line + line_ends(&piece[..offset]) + 1))
            })?;
            if from > self.ready.end {
                self.values.copy_within(from..from + parsed.rows * channels, self.ready.end);
            }
            (from, self.ready.end) = (from + room, self.ready.end + parsed.rows * channels);
            (self.line, self.empty_rows) = (self.line + ends, self.empty_rows + parsed.empty_rows);
            self.pieces.push((piece.len(), parsed.rows));
            notes.extend(
                parsed.cut_short.then(|| {
                    format!("it is cut short in line {}, which is left out", self.line + 1)
                }),
            );
        }
        let consumed = text.len();
        self.lines.consume(consumed);
        self.watch_clock(first..self.ready.end, notes);
        if consumed == 0 && self.empty_rows > 0 {
            notes.push(format!(
                "{} empty rows are skipped; write NaN in rows that stand for missing samples",
                std::mem::take(&mut self.empty_rows)
            ));
        }
        Ok(consumed > 0)
    }

    /// Notes the first place where the times jump.
    fn watch_clock(&mut self, values: Range<usize>, notes: &mut Notes) {
        let Some(clock) = self.clock else { return };
        for &time in
            self.values[values].iter().skip(clock.column).step_by(self.parser.columns.len())
        {
            let last = std::mem::replace(&mut self.last_time, time);
            if time < last || time - last > clock.longest {
                notes.push(format!("its times jump from {last} to {time}, and perhaps elsewhere; the rows are taken as evenly spaced"));
                return self.clock = None;
            }
        }
    }
}

impl Source for Text {
    fn read(&mut self, _: usize, frames: usize, notes: &mut Notes) -> io::Result<Array2<f64>> {
        let (channels, batch) = (self.parser.columns.len(), batch_bytes());
        while self.ready.len() / channels < frames
            && self.parse_batch(batch, frames == usize::MAX, notes)?
        {}
        let rows = frames.min(self.ready.len() / channels);
        let taken = self.ready.start..self.ready.start + rows * channels;
        self.ready.start = taken.end;
        let values = if rows < frames && taken.start == 0 {
            self.ready = 0..0;
            self.values.truncate(taken.end);
            std::mem::take(&mut self.values)
        } else {
            self.values[taken].to_vec()
        };
        Ok(Array2::from_shape_vec((rows, channels), values).expect("the sizes agree"))
    }

    fn rewrite(
        &self,
        mut data: ArrayView2<f64>,
        out: &mut File,
        _: &mut Notes,
    ) -> io::Result<bool> {
        // A pipe cannot be read again.
        if !self.path.is_file() {
            return Ok(false);
        }
        let mut opening = Vec::new();
        File::open(&self.path)?.take(3).read_to_end(&mut opening)?;
        if encoding_rs::Encoding::for_bom(&opening).is_some() {
            out.write_all("\u{feff}".as_bytes())?;
        }
        let mut input = decoded(File::open(&self.path)?);
        io::copy(&mut input.by_ref().take(self.parser.layout.body as u64), out)?;
        let parts = self.pieces.iter().map(|&(bytes, rows)| {
            let (mut text, part) = (vec![0; bytes], data.split_at(Axis(0), rows));
            data = part.1;
            input.read_exact(&mut text).map(|()| (text, part.0))
        });
        write_in_order(
            parts,
            |part| part.and_then(|(text, data)| self.parser.respell(&text, data)),
            out,
        )
        .map(|()| true)
    }
}
