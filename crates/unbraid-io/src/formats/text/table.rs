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

/// Some rows of a table.
struct Part {
    columns: Vec<Values>,
    /// For each column of numbers, the cells in it that are none.
    strays: Vec<Option<Strays>>,
    lines: usize,
}

#[derive(Clone)]
struct Strays {
    first: String,
    /// The lines of the part that come before the first.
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
    let mut whole = Part::read(lines, &layout, &numeric)?;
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
        whole = Part::read(open()?, &layout, &numeric)?;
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

impl Part {
    /// No rows yet, but room for so many if the memory is there; the number is only a guess.
    fn new(numeric: &[bool], rows: usize) -> Self {
        let column = |&numeric: &bool| match numeric {
            true => {
                let mut numbers = Vec::new();
                let _ = numbers.try_reserve(rows);
                Values::Numbers(numbers)
            }
            false => Values::Text(Vec::new()),
        };
        Self {
            columns: numeric.iter().map(column).collect(),
            strays: vec![None; numeric.len()],
            lines: 0,
        }
    }

    fn read(mut lines: Lines, layout: &Layout, numeric: &[bool]) -> io::Result<Self> {
        let (left, opening) = (lines.left, lines.opening()?);
        ensure!(opening.len() >= layout.body, "it changed while it was being read");
        let rows =
            1.05 * most_rows(opening, numeric.len()) as f64 * left as f64 / opening.len() as f64;
        let mut whole =
            Self { lines: line_ends(&opening[..layout.body]), ..Self::new(numeric, rows as usize) };
        lines.consume(layout.body);
        let mut wanted = batch_bytes();
        while !lines.peek(wanted)?.is_empty() {
            let ended = lines.ended();
            let pieces = whole_rows(lines.peek(wanted)?, ended);
            whole.append(parallel::map(&pieces, |piece| Self::parse(piece, layout, numeric)))?;
            let used = pieces.iter().map(|piece| piece.len()).sum();
            lines.consume(used);
            wanted = if used == 0 { 2 * wanted } else { batch_bytes() };
        }
        Ok(whole)
    }

    /// An error comes with the number of lines before its row.
    fn parse(text: &[u8], layout: &Layout, numeric: &[bool]) -> Result<Self, (usize, io::Error)> {
        let mut part =
            Self { lines: line_ends(text), ..Self::new(numeric, most_rows(text, numeric.len())) };
        let mut leading = vec![0.0; numeric.iter().take_while(|&&numeric| numeric).count()];
        let (mut rest, mut cells, whole) = (text, Vec::new(), leading.len() == numeric.len());
        while !rest.is_empty() {
            let before = &text[..text.len() - rest.len()];
            let plain =
                !leading.is_empty() && layout.dialect.plain_numbers(&mut rest, &mut leading, whole);
            cells.clear();
            if !(plain && whole) {
                layout.dialect.split(&mut rest, &mut cells);
            }
            if plain || !layout.skips(&cells) {
                let leading = if plain { &leading[..] } else { &[] };
                part.push(leading, &cells, layout, before)
                    .map_err(|error| (line_ends(before), error))?;
            }
        }
        Ok(part)
    }

    /// Adds the row that follows `before`: the numbers that it starts with, then its other cells.
    fn push(
        &mut self,
        leading: &[f64],
        cells: &[&[u8]],
        layout: &Layout,
        before: &[u8],
    ) -> io::Result<()> {
        layout.check_width(leading.len(), cells)?;
        for (values, &number) in self.columns.iter_mut().zip(leading) {
            if let Values::Numbers(numbers) = values {
                numbers.push(number);
            }
        }
        let columns = self.columns.iter_mut().zip(&mut self.strays).skip(leading.len());
        for ((values, strays), &cell) in columns.zip(cells) {
            match values {
                Values::Numbers(numbers) => {
                    numbers.push(layout.dialect.number(cell).unwrap_or_else(|| {
                        let first = || Strays {
                            first: dialect::text(cell),
                            line: line_ends(before),
                            count: 0,
                        };
                        strays.get_or_insert_with(first).count += 1;
                        f64::NAN
                    }))
                }
                Values::Text(texts) => {
                    ensure!(
                        str::from_utf8(cell).is_ok(),
                        "is not UTF-8 text; save the file as UTF-8 (in a spreadsheet, \"CSV UTF-8\")"
                    );
                    texts.push((!is_missing(bare(cell))).then(|| dialect::text(cell)));
                }
            }
        }
        Ok(())
    }

    fn append(&mut self, parts: Vec<Result<Self, (usize, io::Error)>>) -> io::Result<()> {
        let mut pieces: Vec<Vec<Values>> = self.columns.iter().map(|_| Vec::new()).collect();
        for part in parts {
            let part = part.map_err(|(line, error)| {
                invalid(format!("line {} {error}", self.lines + line + 1))
            })?;
            pieces.iter_mut().zip(part.columns).for_each(|(pieces, values)| pieces.push(values));
            for (strays, more) in self.strays.iter_mut().zip(part.strays) {
                if let Some(Strays { first, line, count }) = more {
                    strays
                        .get_or_insert(Strays { first, line: self.lines + line, count: 0 })
                        .count += count;
                }
            }
            self.lines += part.lines;
        }
        parallel::map(self.columns.iter_mut().zip(pieces), |(values, pieces)| {
            for piece in pieces {
                match (&mut *values, piece) {
                    (Values::Numbers(values), Values::Numbers(more)) => values.extend(more),
                    (Values::Text(values), Values::Text(more)) => values.extend(more),
                    _ => unreachable!("every part has the same kinds of column"),
                }
            }
        });
        Ok(())
    }
}

/// A row takes a line, and a byte for each cell.
fn most_rows(text: &[u8], width: usize) -> usize {
    (line_ends(text) + 1).min((text.len() + 1) / width)
}
