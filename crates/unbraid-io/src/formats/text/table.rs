//! Text as a table of numbers and words.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use unbraid::kernel::parallel;
use unbraid::{Column, Table, Values};

use super::dialect::{bare, is_missing, text};
use super::layout::{Kind, Layout};
use super::lines::{Lines, line_ends, pieces};
use crate::error::{bail, ensure, invalid};
use crate::source::Notes;

/// A column with more different numbers than this holds measurements, not names of categories.
const MOST_CATEGORIES: usize = 20;

pub fn read_table(path: &Path) -> io::Result<Table> {
    let mut lines = Lines::open(path)?;
    let layout = Layout::of(lines.opening()?, &mut Notes::new())?;
    parse(lines.peek(usize::MAX)?, &layout)
}

/// The table in `text`, and whether a header names its columns.
pub fn parse_table(text: &[u8]) -> io::Result<(Table, bool)> {
    let layout = Layout::of(text, &mut Notes::new())?;
    Ok((parse(text, &layout)?, layout.names.is_some()))
}

/// The columns in one piece of the text.
struct Part<'a> {
    columns: Vec<Values>,
    /// For each column of numbers, its first cell that is none, and how many there are.
    strays: Vec<Option<(&'a [u8], usize)>>,
}

fn parse(text: &[u8], layout: &Layout) -> io::Result<Table> {
    let line = |cell: &[u8]| line_ends(&text[..cell.as_ptr().addr() - text.as_ptr().addr()]) + 1;
    let body = &text[layout.body..];
    // A quoted cell may span lines, so such text cannot be cut at any line's end.
    let pieces =
        if memchr::memchr(b'"', body).is_some() { vec![body] } else { pieces(body).collect() };
    let parse_all = |numeric: &[bool]| {
        let parts = parallel::map(&pieces, |piece| parse_piece(piece, layout, numeric));
        let parts = parts.into_iter().collect::<Result<_, _>>();
        parts
            .map(|parts| Part::join(parts, numeric))
            .map_err(|(row, error)| invalid(format!("line {} {error}", line(row))))
    };
    let mut numeric: Vec<bool> = layout.kinds.iter().map(|&kind| kind == Kind::Number).collect();
    let mut whole = parse_all(&numeric)?;
    for (column, (values, stray)) in whole.columns.iter().zip(&whole.strays).enumerate() {
        let (Values::Numbers(numbers), &Some((cell, count))) = (values, stray) else { continue };
        let known: Vec<f64> = numbers.iter().copied().filter(|number| !number.is_nan()).collect();
        let measured = known.iter().any(|number| number.fract() != 0.0)
            || known.iter().map(|number| number.to_bits()).collect::<HashSet<_>>().len()
                > MOST_CATEGORIES;
        if measured && (count == 1 || count * 10 <= known.len()) {
            bail!(
                "line {} has {:?} in column {}, which is not a number like the others; correct it, or leave the cell empty",
                line(cell),
                super::dialect::text(cell),
                layout.name(column, "")
            );
        }
        numeric[column] = false;
    }
    if whole.strays.iter().any(Option::is_some) {
        whole = parse_all(&numeric)?;
    }
    let columns = whole
        .columns
        .into_iter()
        .enumerate()
        .filter(|&(column, _)| layout.kinds[column] != Kind::Blank);
    let table = Table {
        columns: columns
            .map(|(column, values)| Column { name: layout.name(column, "column"), values })
            .collect(),
    };
    Ok(table)
}

/// An error comes with the text from its row on.
fn parse_piece<'a>(
    mut rest: &'a [u8],
    layout: &Layout,
    numeric: &[bool],
) -> Result<Part<'a>, (&'a [u8], io::Error)> {
    let rows = (line_ends(rest) + 1).min(rest.len() / numeric.len());
    let empty = |&numeric: &bool| {
        if numeric {
            Values::Numbers(Vec::with_capacity(rows))
        } else {
            Values::Text(Vec::with_capacity(rows))
        }
    };
    let mut part =
        Part { columns: numeric.iter().map(empty).collect(), strays: vec![None; numeric.len()] };
    let (mut cells, mut leading) =
        (Vec::new(), vec![0.0; numeric.iter().take_while(|&&numeric| numeric).count()]);
    let whole = leading.len() == numeric.len();
    while !rest.is_empty() {
        let row = rest;
        let plain =
            !leading.is_empty() && layout.dialect.plain_numbers(&mut rest, &mut leading, whole);
        cells.clear();
        if !(plain && whole) {
            layout.dialect.split(&mut rest, &mut cells);
        }
        if plain || !layout.skips(&cells) {
            part.push(if plain { &leading } else { &[] }, &cells, layout)
                .map_err(|error| (row, error))?;
        }
    }
    Ok(part)
}

impl<'a> Part<'a> {
    /// Adds a row: the numbers that it starts with, then its other cells.
    fn push(&mut self, leading: &[f64], cells: &[&'a [u8]], layout: &Layout) -> io::Result<()> {
        layout.check_width(leading.len(), cells)?;
        for (values, &number) in self.columns.iter_mut().zip(leading) {
            if let Values::Numbers(numbers) = values {
                numbers.push(number);
            }
        }
        let columns = self.columns.iter_mut().zip(&mut self.strays).skip(leading.len());
        for ((values, stray), &cell) in columns.zip(cells) {
            match values {
                Values::Numbers(numbers) => {
                    numbers.push(layout.dialect.number(cell).unwrap_or_else(|| {
                        stray.get_or_insert((cell, 0)).1 += 1;
                        f64::NAN
                    }))
                }
                Values::Text(texts) => {
                    ensure!(
                        str::from_utf8(cell).is_ok(),
                        "is not UTF-8 text; save the file as UTF-8 (in a spreadsheet, \"CSV UTF-8\")"
                    );
                    texts.push((!is_missing(bare(cell))).then(|| text(cell)));
                }
            }
        }
        Ok(())
    }

    fn join(parts: Vec<Self>, numeric: &[bool]) -> Self {
        let mut strays = vec![None; numeric.len()];
        let mut pieces: Vec<Vec<Values>> = numeric.iter().map(|_| Vec::new()).collect();
        for part in parts {
            pieces.iter_mut().zip(part.columns).for_each(|(pieces, values)| pieces.push(values));
            for (stray, more) in strays.iter_mut().zip(part.strays) {
                if let Some((cell, count)) = more {
                    stray.get_or_insert((cell, 0)).1 += count;
                }
            }
        }
        let columns = parallel::map(pieces.into_iter().zip(numeric), |(pieces, &numeric)| {
            let (mut numbers, mut texts) = (Vec::new(), Vec::new());
            for piece in pieces {
                match piece {
                    Values::Numbers(piece) => numbers.push(piece),
                    Values::Text(piece) => texts.extend(piece),
                }
            }
            if numeric { Values::Numbers(numbers.concat()) } else { Values::Text(texts) }
        });
        Self { columns, strays }
    }
}
