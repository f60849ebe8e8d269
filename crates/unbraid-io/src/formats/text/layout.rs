//! How a file is laid out, as learned from its first lines: what divides the cells, where the data
//! begins, and what each column holds.

use std::io;

use super::dialect::{Dialect, bare, is_missing};
use super::sample::{Sample, is_blank, is_comment};
use super::stamp::Stamp;
use crate::error::{bail, ensure};
use crate::limits::COLUMNS;
use crate::source::Notes;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Number,
    Stamp(Stamp),
    Text,
    /// No name and no values: a spreadsheet's margin, or what follows a trailing delimiter.
    Blank,
}

pub struct Layout {
    pub dialect: Dialect,
    pub kinds: Vec<Kind>,
    /// The header's cells, if there is a header.
    pub names: Option<Vec<String>>,
    /// The cells of a second header row; empty without one.
    pub units: Vec<String>,
    /// Where the data begins.
    pub body: usize,
    /// The rows of data among those looked at.
    pub rows_seen: usize,
    /// The blank columns, which are not counted when columns are numbered.
    blanks: Vec<usize>,
}

/// What most of a column's cells hold.
fn kind(cells: &[&[u8]], dialect: Dialect) -> Kind {
    // The first may be the header.
    let below = cells.iter().copied().skip(usize::from(cells.len() > 1));
    let present: Vec<&[u8]> = below.filter(|cell| !is_missing(bare(cell))).collect();
    let (numbers, half) =
        (present.iter().filter(|cell| dialect.number(cell).is_some()), present.len().div_ceil(2));
    if numbers.take(half).count() == half {
        return Kind::Number;
    }
    let later = &present[(present.len() / 2).min(8)..];
    // A stray word, such as "Total", is reported when its row is read.
    let moments =
        Vec::from_iter(later.iter().copied().filter(|cell| cell.iter().any(u8::is_ascii_digit)));
    Stamp::of(&moments).filter(|_| 2 * moments.len() > later.len()).map_or(Kind::Text, Kind::Stamp)
}

impl Layout {
    pub fn of(text: &[u8], notes: &mut Notes) -> io::Result<Self> {
        ensure!(
            !text[..text.len().min(4096)].contains(&0),
            "it is not text, or is UTF-16 without a byte-order mark; if it is text, save it as UTF-8"
        );
        let sample = Sample::best(text);
        let (mut dialect, width) = (sample.dialect, sample.width);
        ensure!(width > 0, "it holds no rows");
        ensure!(
            width <= COLUMNS,
            "it has {width} columns, and the limit is {COLUMNS}; each row must be one sample, and each column one channel"
        );
        let usual = sample.usual();
        dialect.learn_marks(usual.iter().flat_map(|row| row.cells.iter().copied()))?;
        let column = |column: usize| Vec::from_iter(usual.iter().map(|row| row.cells[column]));
        let kinds = (0..width).map(|index| kind(&column(index), dialect)).collect();
        let mut layout = Self {
            dialect,
            kinds,
            names: None,
            units: Vec::new(),
            body: 0,
            rows_seen: 0,
            blanks: Vec::new(),
        };

        layout.find_header(text, &sample, notes);
        let data: Vec<_> = usual.into_iter().filter(|row| row.start >= layout.body).collect();
        for (column, kind) in layout.kinds.iter_mut().enumerate() {
            let unnamed = layout.names.as_ref().is_none_or(|names| names[column].is_empty());
            if unnamed && data.iter().all(|row| row.cells[column].is_empty()) {
                *kind = Kind::Blank;
                layout.blanks.push(column);
            }
        }
        while layout.kinds.len() > 1 && layout.kinds.pop_if(|kind| *kind == Kind::Blank).is_some() {
        }
        layout.rows_seen = data.len();
        Ok(layout)
    }

    /// The value in a cell of a column of numbers or of moments.
    pub fn value(&self, column: usize, cell: &[u8]) -> Option<f64> {
        match self.kinds[column] {
            Kind::Stamp(stamp) => {
                stamp.seconds(cell).or(is_missing(bare(cell)).then_some(f64::NAN))
            }
            _ => self.dialect.number(cell),
        }
    }

    /// Whether a row below the header is to be passed over.
    pub fn skips(&self, cells: &[&[u8]]) -> bool {
        is_blank(cells)
            || (is_comment(cells)
                && (self.kinds[0] != Kind::Text || cells.len() != self.kinds.len()))
    }

    /// Checks that a row has a cell for each column after those `taken`, and no more but empty ones.
    pub fn check_width(&self, taken: usize, cells: &[&[u8]]) -> io::Result<()> {
        let (width, count) = (self.kinds.len(), taken + cells.len());
        if cells
            .get(width - taken..)
            .is_none_or(|extra| extra.iter().any(|cell| !bare(cell).is_empty()))
        {
            bail!(
                "has {count} {}, but the other rows have {width}; correct or remove it",
                if count == 1 { "cell" } else { "cells" }
            );
        }
        Ok(())
    }

    /// The complaint about a `cell` that is unlike the others in its column.
    pub fn misfit(&self, column: usize, cell: &str) -> String {
        let expected = if self.kinds[column] == Kind::Number { "number" } else { "time" };
        format!(
            "has {cell:?} in column {}, which is not a {expected} like the others; correct it, or leave the cell empty",
            self.name(column, "")
        )
    }

    /// Makes a column that began blank one of numbers.
    pub fn fill(&mut self, column: usize) {
        self.kinds[column] = Kind::Number;
        self.blanks.retain(|&blank| blank != column);
    }

    /// The header's name for a column, or else its number after `prefix`.
    pub fn name(&self, column: usize, prefix: &str) -> String {
        let name =
            self.names.as_ref().map(|names| names[column].clone()).filter(|name| !name.is_empty());
        name.unwrap_or_else(|| {
            format!("{prefix}{}", column + 1 - self.blanks.partition_point(|&blank| blank < column))
        })
    }
}
