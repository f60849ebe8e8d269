//! Text as a table of numbers and words.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::Path;

use unbraid::{Column, Table, Texts, Values};

use super::body::Body;
use super::dialect;
use super::layout::{Kind, Layout};
use super::lines::Lines;
use super::rows::Cell;
use super::words::Words;
use crate::error::ensure;
use crate::source::Notes;

/// A column with more different numbers than this holds measurements, not names of categories.
const MOST_CATEGORIES: usize = 20;

/// What some rows hold besides numbers.
#[derive(Default)]
struct Found {
    words: Words,
    strays: BTreeMap<usize, Strays>,
}

/// The cells that are no numbers in a column of numbers. They stand as missing.
struct Strays {
    first: String,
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
    let mut layout = Layout::of(lines.opening()?, &mut Notes::new())?;
    let mut numeric =
        Vec::from_iter(layout.kinds.iter().map(|kind| matches!(kind, Kind::Number | Kind::Blank)));
    let (mut columns, mut strays) = read(lines, &layout, &numeric)?;
    for (column, values) in columns.iter().enumerate() {
        let Values::Numbers(numbers) = values else { continue };
        let known = || numbers.iter().filter(|number| !number.is_nan());
        if layout.kinds[column] == Kind::Blank {
            match known().next() {
                Some(_) => layout.fill(column),
                None => drop(strays.remove(&column)),
            }
        }
        let Some(Strays { first, line, count }) = strays.get(&column) else { continue };
        let different = || known().map(|number| number.to_bits()).collect::<HashSet<_>>().len();
        let measured = known().any(|number| number.fract() != 0.0) || different() > MOST_CATEGORIES;
        let is_slip = measured && (*count == 1 || count * 10 <= known().count());
        ensure!(!is_slip, "line {line} {}", layout.misfit(column, first));
        numeric[column] = false;
    }
    if !strays.is_empty() {
        drop(columns);
        (columns, _) = read(open()?, &layout, &numeric)?;
    }
    let kept = columns.into_iter().enumerate().filter(|&(at, _)| layout.kinds[at] != Kind::Blank);
    let columns = kept.map(|(at, values)| Column { name: layout.name(at, "column"), values });
    Ok((Table { columns: columns.collect() }, layout.names.is_some()))
}

fn read(
    lines: Lines,
    layout: &Layout,
    numeric: &[bool],
) -> io::Result<(Vec<Values>, BTreeMap<usize, Strays>)> {
    let arrays = numeric.iter().filter(|&&numeric| numeric).count();
    let (mut texts, mut strays) = (vec![Texts::default(); numeric.len()], BTreeMap::new());
    let other = |found: &mut Found, cell: Cell| {
        if !numeric[cell.column] {
            return found.words.push(&cell).map(|()| None);
        }
        Ok(layout.dialect.number(cell.text).or_else(|| {
            let first = || Strays { first: dialect::text(cell.text), line: cell.line(), count: 0 };
            found.strays.entry(cell.column).or_insert_with(first).count += 1;
            Some(f64::NAN)
        }))
    };
    let mut body = Body::new(lines, layout, arrays, 1)?;
    body.read(layout, numeric, usize::MAX, other, |parsed, found, _| {
        if let Some((_, error)) = parsed.cut_short {
            return Err(error);
        }
        found.words.hand_over(&mut texts);
        for (column, more) in std::mem::take(&mut found.strays) {
            strays.entry(column).or_insert(Strays { count: 0, ..more }).count += more.count;
        }
        Ok(())
    })?;
    let mut numbers = body.take_arrays().into_iter();
    let columns = numeric.iter().zip(texts).flat_map(|(numeric, texts)| match numeric {
        true => numbers.next().map(Values::Numbers),
        false => Some(Values::Text(texts)),
    });
    Ok((columns.collect(), strays))
}
