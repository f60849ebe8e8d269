//! Text as a table of numbers and words.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use unbraid::kernel::parallel;
use unbraid::{Column, Table, Values};

use super::dialect::{self, bare, is_missing};
use super::layout::{Kind, Layout};
use super::lines::{Lines, batch_bytes, line_ends, pieces};
use crate::error::{bail, ensure, invalid};
use crate::source::Notes;

/// A column with more different numbers than this holds measurements, not names of categories.
const MOST_CATEGORIES: usize = 20;
/// Columns that one thread fills at a time: as many as share a cache line in a [`Piece`].
const COLUMNS_TOGETHER: usize = 8;

/// The rows that have been read.
struct Rows {
    columns: Vec<Values>,
    /// For each column of numbers, the cells in it that are none.
    strays: Vec<Option<Strays>>,
    lines: usize,
}

/// The rows that one thread parses at a time.
struct Piece {
    /// Row after row, with a place for every column.
    numbers: Vec<f64>,
    /// For each column, its words.
    texts: Vec<Vec<Option<String>>>,
    strays: Vec<Option<Strays>>,
    lines: usize,
}

#[derive(Clone)]
struct Strays {
    first: String,
    /// The lines that come before the first.
    line: usize,
    count: usize,
}

pub fn read_table(path: &Path) -> io::Result<Table> {
    // A pipe cannot be opened twice.
    match path.is_file() {
        true => parse(|| Lines::open(path)),
        false => parse_table(Lines::open(path)?.peek(usize::MAX)?),
    }
    .map(|(table, _)| table)
}

/// The table in `text`, and whether a header names its columns.
pub fn parse_table(text: &[u8]) -> io::Result<(Table, bool)> {
    parse(|| Ok(Lines::of(text.into())))
}

/// Columns that begin as numbers may turn out to be categories, and are then read again as words.
fn parse(open: impl Fn() -> io::Result<Lines>) -> io::Result<(Table, bool)> {
    let mut lines = open()?;
    let layout = Layout::of(lines.opening()?, &mut Notes::new())?;
    let mut numeric: Vec<bool> = layout.kinds.iter().map(|&kind| kind == Kind::Number).collect();
    let mut whole = Rows::read(lines, &layout, &numeric)?;
    for (column, (values, strays)) in whole.columns.iter().zip(&whole.strays).enumerate() {
        let (Values::Numbers(numbers), Some(Strays { first, line, count })) = (values, strays)
        else {
            continue;
        };
        let known = || numbers.iter().filter(|number| !number.is_nan());
        let different = || known().map(|number| number.to_bits()).collect::<HashSet<_>>().len();
        let measured = known().any(|number| number.fract() != 0.0) || different() > MOST_CATEGORIES;
        if measured && (*count == 1 || count * 10 <= known().count()) {
            bail!(
                "line {} has {first:?} in column {}, which is not a number like the others; correct it, or leave the cell empty",
                line + 1,
                layout.name(column, "")
            );
        }
        numeric[column] = false;
    }
    if whole.strays.iter().any(Option::is_some) {
        drop(whole);
        whole = Rows::read(open()?, &layout, &numeric)?;
    }
    let kept = whole
        .columns
        .into_iter()
        .enumerate()
        .filter(|&(column, _)| layout.kinds[column] != Kind::Blank);
    let columns =
        kept.map(|(column, values)| Column { name: layout.name(column, "column"), values });
    Ok((Table { columns: columns.collect() }, layout.names.is_some()))
}

/// Cuts text between rows, which is between lines and outside quotes. A last piece that ends
/// within quotes is left for later, unless the file has `ended`.
fn whole_rows(mut text: &[u8], ended: bool) -> Vec<&[u8]> {
    let (mut cut, mut length, mut quotes) = (Vec::new(), 0, 0);
    for piece in pieces(text) {
        length += piece.len();
        quotes += memchr::memchr_iter(b'"', piece).count();
        if quotes % 2 == 0 {
            cut.extend(text.split_off(..std::mem::take(&mut length)));
        }
    }
    cut.extend((ended && !text.is_empty()).then_some(text));
    cut
}

impl Rows {
    fn read(mut lines: Lines, layout: &Layout, numeric: &[bool]) -> io::Result<Self> {
        let (left, opening) = (lines.left, lines.opening()?);
        ensure!(opening.len() >= layout.body, "it changed while it was being read");
        let guess =
            1.05 * most_rows(opening, numeric.len()) as f64 * left as f64 / opening.len() as f64;
        let column = |&numeric: &bool| {
            let mut numbers = Vec::new();
            // A guess that is too large for the memory does no harm.
            let _ = numbers.try_reserve(if numeric { guess as usize } else { 0 });
            if numeric { Values::Numbers(numbers) } else { Values::Text(Vec::new()) }
        };
        let (columns, strays) = (numeric.iter().map(column).collect(), vec![None; numeric.len()]);
        let mut rows = Self { columns, strays, lines: line_ends(&opening[..layout.body]) };
        lines.consume(layout.body);
        let mut wanted = batch_bytes();
        while !lines.peek(wanted)?.is_empty() {
            let ended = lines.ended();
            let pieces = whole_rows(lines.peek(wanted)?, ended);
            rows.append(parallel::map(&pieces, |piece| Piece::parse(piece, layout, numeric)))?;
            let used = pieces.iter().map(|piece| piece.len()).sum();
            lines.consume(used);
            wanted = if used == 0 { 2 * wanted } else { batch_bytes() };
        }
        Ok(rows)
    }

    fn append(&mut self, pieces: Vec<Result<Piece, (usize, io::Error)>>) -> io::Result<()> {
        let (width, mut blocks) = (self.columns.len(), Vec::new());
        for piece in pieces {
            let piece = piece.map_err(|(line, error)| {
                invalid(format!("line {} {error}", self.lines + line + 1))
            })?;
            for (values, more) in self.columns.iter_mut().zip(piece.texts) {
                if let Values::Text(texts) = values {
                    texts.extend(more);
                }
            }
            for (strays, more) in self.strays.iter_mut().zip(piece.strays) {
                if let Some(Strays { first, line, count }) = more {
                    strays
                        .get_or_insert(Strays { first, line: self.lines + line, count: 0 })
                        .count += count;
                }
            }
            self.lines += piece.lines;
            blocks.push(piece.numbers);
        }
        let groups = (0..).step_by(COLUMNS_TOGETHER).zip(self.columns.chunks_mut(COLUMNS_TOGETHER));
        parallel::map(groups, |(first, group)| {
            for block in &blocks {
                for (column, values) in (first..).zip(group.iter_mut()) {
                    if let Values::Numbers(numbers) = values {
                        numbers.extend(block.chunks_exact(width).map(|row| row[column]));
                    }
                }
            }
        });
        Ok(())
    }
}

impl Piece {
    /// An error comes with the number of lines before its row.
    fn parse(text: &[u8], layout: &Layout, numeric: &[bool]) -> Result<Self, (usize, io::Error)> {
        let (width, leading) =
            (numeric.len(), numeric.iter().take_while(|&&numeric| numeric).count());
        let numbers = Vec::with_capacity(most_rows(text, width) * width);
        let (texts, strays) = (vec![Vec::new(); width], vec![None; width]);
        let mut piece = Self { numbers, texts, strays, lines: line_ends(text) };
        let (mut rest, mut cells, mut row) = (text, Vec::new(), vec![0.0; width]);
        while !rest.is_empty() {
            let before = &text[..text.len() - rest.len()];
            let plain = leading > 0
                && layout.dialect.plain_numbers(&mut rest, &mut row[..leading], leading == width);
            let taken = if plain { leading } else { 0 };
            if taken < width {
                layout.dialect.split(&mut rest, &mut cells);
                if !plain && layout.skips(&cells) {
                    continue;
                }
                layout.check_width(taken, &cells).map_err(|error| (line_ends(before), error))?;
                for (column, cell) in (taken..width).zip(&cells) {
                    match numeric[column] {
                        true => {
                            row[column] = layout
                                .dialect
                                .number(cell)
                                .unwrap_or_else(|| piece.stray(column, cell, before))
                        }
                        false => piece.texts[column]
                            .push(word(cell).map_err(|error| (line_ends(before), error))?),
                    }
                }
            }
            piece.numbers.extend_from_slice(&row);
        }
        Ok(piece)
    }

    /// Counts a cell that should be a number, in the row after `before`. It stands as missing.
    fn stray(&mut self, column: usize, cell: &[u8], before: &[u8]) -> f64 {
        let first = || Strays { first: dialect::text(cell), line: line_ends(before), count: 0 };
        self.strays[column].get_or_insert_with(first).count += 1;
        f64::NAN
    }
}

fn word(cell: &[u8]) -> io::Result<Option<String>> {
    ensure!(
        str::from_utf8(cell).is_ok(),
        "is not UTF-8 text; save the file as UTF-8 (in a spreadsheet, \"CSV UTF-8\")"
    );
    Ok((!is_missing(bare(cell))).then(|| dialect::text(cell)))
}

/// A row takes a line, and a byte for each cell.
fn most_rows(text: &[u8], width: usize) -> usize {
    (line_ends(text) + 1).min((text.len() + 1) / width)
}
