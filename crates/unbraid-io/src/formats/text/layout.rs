//! Learning from a file's first lines what divides the cells, where the header and the data
//! begin, and what each column holds.

use std::collections::BTreeMap;
use std::io;

use super::dialect::{self, Delimiter, Dialect, bare, is_missing};
use super::stamp::Stamp;
use crate::error::{bail, ensure};
use crate::limits::COLUMNS;
use crate::source::Notes;

/// Rows that the layout is learned from.
const SAMPLE_ROWS: usize = 400;

/// In order of precedence: one that comes earlier is less likely to be there by chance.
const DELIMITERS: [Delimiter; 6] = [
    Delimiter::Byte(b'\t'),
    Delimiter::Byte(b';'),
    Delimiter::Byte(b'|'),
    Delimiter::Byte(b','),
    Delimiter::Blanks(1),
    Delimiter::Blanks(2),
];

const UNITS: &[&str] = &[
    "s", "sec", "seconds", "ms", "v", "mv", "uv", "µv", "μv", "nv", "volt", "volts", "g", "mg",
    "pa", "mmhg", "hz", "%", "au", "a.u.", "",
];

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

struct Row<'a> {
    cells: Vec<&'a [u8]>,
    /// Where it begins and ends in the text.
    start: usize,
    end: usize,
}

/// Whether a row has nothing in it, or only rules off the header.
fn is_blank(cells: &[&[u8]]) -> bool {
    let is_rule = |cell: &&[u8]| cell.iter().all(|byte| b"-=+:|` ".contains(byte));
    cells.iter().all(|cell| bare(cell).is_empty())
        || (cells.iter().all(is_rule) && cells.iter().any(|cell| cell.len() > 2))
}

fn is_comment(cells: &[&[u8]]) -> bool {
    let first = bare(cells[0]);
    matches!(first, [b'#' | b'%', ..] | [b'/', b'/', ..])
        && Dialect::new(Delimiter::Blanks(1)).number(first).is_none()
}

fn rows(text: &[u8], dialect: Dialect) -> Vec<Row<'_>> {
    let (mut rest, mut rows, mut cells, mut comments) = (text, Vec::new(), Vec::new(), 0);
    while !rest.is_empty() && rows.len() < SAMPLE_ROWS + comments {
        let start = text.len() - rest.len();
        dialect.split(&mut rest, &mut cells);
        if !is_blank(&cells) {
            comments += usize::from(is_comment(&cells) && comments < 16 * SAMPLE_ROWS);
            rows.push(Row { cells: cells.clone(), start, end: text.len() - rest.len() });
        }
    }
    rows
}

/// The rows that are no comments. If most look like comments, they are data such as "#1".
fn uncommented<'a, 'b>(rows: &'b [Row<'a>]) -> Vec<&'b Row<'a>> {
    let plain: Vec<&Row> = rows.iter().filter(|row| !is_comment(&row.cells)).collect();
    let ends_in_comments = rows.iter().rev().take(3).all(|row| is_comment(&row.cells));
    if plain.len() <= 1 && ends_in_comments { rows.iter().collect() } else { plain }
}

/// The commonest number of cells in a row. Later rows count for more, as titles come first.
fn usual_width(rows: &[&Row]) -> usize {
    let mut weights = BTreeMap::<usize, usize>::new();
    for (index, row) in rows.iter().enumerate() {
        *weights.entry(row.cells.len()).or_default() += index + 1;
    }
    weights.into_iter().max_by_key(|&(_, weight)| weight).map_or(0, |(width, _)| width)
}

/// How well a delimiter cuts the text into equal rows of numbers.
fn merit(text: &[u8], delimiter: Delimiter) -> f64 {
    let dialect = Dialect::new(delimiter);
    let rows = rows(text, dialect);
    let rows = uncommented(&rows);
    let width = usual_width(&rows);
    let usual: Vec<&Row> = rows.iter().copied().filter(|row| row.cells.len() == width).collect();
    let cells: Vec<&[u8]> =
        usual.iter().rev().take(16).flat_map(|row| row.cells.iter().copied().take(64)).collect();
    let numeric = cells.iter().filter(|cell| dialect.could_be_number(cell)).count() as f64
        / cells.len().max(1) as f64;
    let even = usual.len() as f64 / rows.len().max(1) as f64;
    // Any text at all is one even column, so that wins only as numbers below at most a name, as
    // with decimal commas, and never in a tie.
    let is_number = |row: &&Row| dialect.could_be_number(row.cells[0]);
    let is_name = |row: &&Row| !row.cells[0].contains(&b',');
    match width {
        0 => 0.0,
        1 if usual.len() > 1 && is_name(&usual[0]) && usual[1..].iter().all(is_number) => {
            even * 1.9999
        }
        1 => even * 0.3,
        _ => even * (1.0 + numeric),
    }
}

fn best_delimiter(text: &[u8]) -> Delimiter {
    let occurs = |delimiter: &Delimiter| match delimiter {
        Delimiter::Byte(byte) => memchr::memchr(*byte, text).is_some(),
        Delimiter::Blanks(_) => memchr::memchr2(b' ', b'\t', text).is_some(),
    };
    // The last resort divides nothing, for a file of one column.
    let candidates = DELIMITERS.into_iter().filter(occurs).chain([Delimiter::Byte(0)]);
    let merits = candidates.map(|delimiter| (delimiter, merit(text, delimiter)));
    merits
        .reduce(|best, next| if next.1 > best.1 { next } else { best })
        .expect("there is a last resort")
        .0
}

/// What most of a column's cells hold.
fn kind(cells: &[&[u8]], dialect: Dialect) -> Kind {
    // The first may be the header.
    let below = cells.iter().copied().skip(usize::from(cells.len() > 1));
    let present: Vec<&[u8]> = below.filter(|cell| !is_missing(bare(cell))).collect();
    if 2 * present.iter().filter(|cell| dialect.number(cell).is_some()).count() >= present.len() {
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
        let mut dialect = Dialect::new(best_delimiter(text));
        let all = rows(text, dialect);
        let rows = uncommented(&all);
        let width = usual_width(&rows);
        ensure!(width > 0, "it holds no rows");
        ensure!(
            width <= COLUMNS,
            "it has {width} columns, and the limit is {COLUMNS}; each row must be one sample, and each column one channel"
        );
        let usual: Vec<&Row> =
            rows.iter().copied().filter(|row| row.cells.len() == width).collect();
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

        let first = rows.iter().position(|row| layout.is_data(&row.cells));
        let filled = |row: &Row| row.cells.iter().filter(|cell| !bare(cell).is_empty()).count();
        let above = first.map_or(&rows[..], |first| &rows[..first]);
        let headers: Vec<(usize, Vec<String>)> = above
            .iter()
            .enumerate()
            .filter_map(|(at, row)| Some((at, layout.header(text, row)?)))
            .collect();
        let header = match first {
            Some(_) => layout.choose_header(&headers, above),
            // Where all is text, the header is the first row that is more than a title.
            None => headers
                .iter()
                .find(|(at, _)| {
                    filled(rows[*at]) + 1 >= filled(usual[usual.len() - 1]).max(width.min(2) + 1)
                })
                .or(headers.first())
                .map(|(at, names)| (*at, names.clone(), Vec::new())),
        };
        let top = rows[header.as_ref().map_or(first.unwrap_or(0), |header| header.0)];
        layout.body = top.start;
        if let Some((at, names, units)) = header {
            layout.body = rows[at + usize::from(!units.is_empty())].end;
            (layout.names, layout.units) = (Some(names), units);
        } else if let Some(names) = layout.commented_header(text, &all, top) {
            layout.names = Some(names);
        } else if layout.numbers_the_columns(&usual) {
            notes.push("its first row numbers the columns, so it is taken as the header".into());
            (layout.names, layout.body) = (layout.header(text, usual[0]), usual[0].end);
        }
        if let skipped @ 1.. = rows.iter().filter(|row| row.start < top.start).count() {
            notes.push(format!(
                "{skipped} {} above the table skipped",
                if skipped == 1 { "line is" } else { "lines are" }
            ));
        }
        let data: Vec<&Row> = usual.into_iter().filter(|row| row.start >= layout.body).collect();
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

    /// The header's name for a column, or else its number after `prefix`.
    pub fn name(&self, column: usize, prefix: &str) -> String {
        let name =
            self.names.as_ref().map(|names| names[column].clone()).filter(|name| !name.is_empty());
        name.unwrap_or_else(|| {
            format!("{prefix}{}", column + 1 - self.blanks.partition_point(|&blank| blank < column))
        })
    }

    /// What is in each cell that should hold a value and is not empty.
    fn values<'a>(&'a self, cells: &'a [&[u8]]) -> impl Iterator<Item = Option<f64>> + 'a {
        let cells = cells.iter().zip(&self.kinds).enumerate();
        let valued = cells
            .filter(|(_, (cell, kind))| **kind != Kind::Text && !matches!(bare(cell), b"" | b"-"));
        valued.map(|(column, (cell, _))| self.value(column, cell))
    }

    fn is_data(&self, cells: &[&[u8]]) -> bool {
        let (count, values) =
            (self.values(cells).count(), Vec::from_iter(self.values(cells).flatten()));
        // A header may number its columns, but fractions mean a row of data with a slip in it.
        let slipped =
            2 * values.len() > count && values.iter().any(|value| value.fract().abs() > 0.0);
        // A padded title such as "Rate,250,,," fills too few of the columns.
        let expected = self.kinds.iter().filter(|&&kind| kind != Kind::Text).count();
        let filled = count > 1 || (count == 1 && expected < 4);
        self.check_width(0, cells).is_ok() && filled && (values.len() == count || slipped)
    }

    /// The names in a row that has the shape of a header.
    fn header(&self, text: &[u8], row: &Row) -> Option<Vec<String>> {
        let (width, mut cells) = (self.kinds.len(), row.cells.clone());
        if cells.len() != width && self.dialect.delimiter == Delimiter::Blanks(1) {
            // Aligned names may have single spaces in them.
            let mut aligned = Vec::new();
            Dialect::new(Delimiter::Blanks(2)).split(&mut &text[row.start..row.end], &mut aligned);
            cells = if aligned.len() == width { aligned } else { cells };
        }
        if cells.len() + 1 == width && width > 2 {
            // Either the rows end with a delimiter, or R left the column of row names unnamed.
            let mut next = Vec::new();
            self.dialect.split(&mut &text[row.end..], &mut next);
            let trailing = next.last().is_some_and(|cell| cell.is_empty());
            let row_names = next[0].starts_with(b"\"") || matches!(next[0], b"0" | b"1");
            (trailing || row_names)
                .then(|| cells.insert(if trailing { width - 1 } else { 0 }, b""));
        }
        self.check_width(0, &cells)
            .is_ok()
            .then(|| cells[..width].iter().map(|cell| dialect::text(cell)).collect())
    }

    /// The header among the rows above the data: its place, its names and the units below it.
    fn choose_header(
        &self,
        headers: &[(usize, Vec<String>)],
        rows: &[&Row],
    ) -> Option<(usize, Vec<String>, Vec<String>)> {
        let filled = |names: &[String]| names.iter().filter(|name| !name.is_empty()).count();
        let fullest = headers.iter().map(|(_, names)| filled(names)).max()?;
        let unit = |name: &String| name.trim_matches(['(', ')', '[', ']', '\'', '-']).to_string();
        let is_unit = |name: &String| {
            name.starts_with(['(', '[']) || UNITS.contains(&unit(name).to_lowercase().as_str())
        };
        // A row of data with a slip in it is no header, if there is a better one.
        let has_values = |at: usize| self.values(&rows[at].cells).any(|value| value.is_some());
        let rank = |(at, names): &&(usize, Vec<String>)| {
            (filled(names) + 1 >= fullest, !names.iter().all(is_unit), !has_values(*at), *at)
        };
        let (at, names) = headers.iter().max_by_key(rank)?;
        // A padded title fills one cell.
        if filled(names) == 1 && self.kinds.len() > 2 {
            return None;
        }
        let units =
            headers.iter().find(|(next, names)| *next == at + 1 && names.iter().all(is_unit));
        Some((
            *at,
            names.clone(),
            units.map_or(Vec::new(), |(_, units)| units.iter().map(unit).collect()),
        ))
    }

    /// The names in the comment just above the data, where NumPy writes them.
    fn commented_header(&self, text: &[u8], rows: &[Row], first: &Row) -> Option<Vec<String>> {
        let row = rows
            .iter()
            .take_while(|row| row.start < first.start)
            .last()
            .filter(|row| is_comment(&row.cells))?;
        let start = row.start
            + text[row.start..row.end].iter().take_while(|byte| b"#%/ ".contains(byte)).count();
        let mut cells = Vec::new();
        self.dialect.split(&mut &text[start..row.end], &mut cells);
        let names = self.header(text, &Row { cells, start, end: row.end })?;
        (names.len() > 1 && names.iter().filter(|name| name.is_empty()).count() <= 1)
            .then_some(names)
    }

    /// Whether the first row is 0, 1, 2, …, as pandas writes it above columns without names, and
    /// is unlike the rows below.
    fn numbers_the_columns(&self, rows: &[&Row]) -> bool {
        let whole = |cell: &&[u8]| str::from_utf8(bare(cell)).ok()?.parse::<i64>().ok();
        let numeric = |row: &Row| -> Vec<Option<i64>> {
            let cells = row
                .cells
                .iter()
                .zip(&self.kinds)
                .filter(|(cell, kind)| **kind == Kind::Number && !bare(cell).is_empty());
            cells.map(|(cell, _)| whole(cell)).collect()
        };
        let [first, second, ..] = rows else { return false };
        let numbers = numeric(first);
        let counts = [0, 1]
            .iter()
            .any(|&from| numbers.iter().copied().eq((from..).map(Some).take(numbers.len())));
        let unlike = numeric(second).iter().all(Option::is_none)
            || first.cells[0].is_empty()
            || numbers.len() >= 5;
        counts && numbers.len() >= 2 && unlike
    }
}
