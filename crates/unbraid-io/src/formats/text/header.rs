//! Telling the header and its row of units from the titles above and the data below.

use super::dialect::{self, Delimiter, Dialect, bare};
use super::layout::{Kind, Layout};
use super::sample::{Row, Sample};
use crate::source::Notes;

const UNITS: &[&str] = &[
    "s", "sec", "seconds", "ms", "v", "mv", "uv", "µv", "μv", "nv", "volt", "volts", "g", "mg",
    "pa", "mmhg", "hz", "%", "au", "a.u.", "",
];

impl Layout {
    /// Sets the names, the units and where the data begins, once the columns' kinds are known.
    pub fn find_header(&mut self, text: &[u8], sample: &Sample, notes: &mut Notes) {
        let (rows, usual, width) = (&sample.rows, sample.usual(), sample.width);
        let first = rows.iter().position(|row| self.is_data(&row.cells));
        let filled = |row: &Row| row.cells.iter().filter(|cell| !bare(cell).is_empty()).count();
        let above = first.map_or(&rows[..], |first| &rows[..first]);
        let headers: Vec<(usize, Vec<String>)> = above
            .iter()
            .enumerate()
            .filter_map(|(at, row)| Some((at, self.header(text, row)?)))
            .collect();
        let header = match first {
            Some(_) => self.choose_header(&headers, above),
            // Where all is text, the header is the first row that is more than a title.
            None => headers
                .iter()
                .find(|(at, _)| {
                    filled(&rows[*at]) + 1 >= filled(usual[usual.len() - 1]).max(width.min(2) + 1)
                })
                .or(headers.first())
                .map(|(at, names)| (*at, names.clone(), Vec::new())),
        };
        let top = &rows[header.as_ref().map_or(first.unwrap_or(0), |header| header.0)];
        self.body = top.start;
        if let Some((at, names, units)) = header {
            self.body = rows[at + usize::from(!units.is_empty())].end;
            (self.names, self.units) = (Some(names), units);
        } else if let Some(names) = self.commented_header(text, sample, top) {
            self.names = Some(names);
        } else if self.numbers_the_columns(&usual) {
            notes.push("its first row numbers the columns, so it is taken as the header".into());
            (self.names, self.body) = (self.header(text, usual[0]), usual[0].end);
        }
        if let skipped @ 1.. = rows.iter().filter(|row| row.start < top.start).count() {
            notes.push(format!(
                "{skipped} {} above the table skipped",
                if skipped == 1 { "line is" } else { "lines are" }
            ));
        }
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
            Dialect::new(Delimiter::Blanks(2)).split(&text[row.start..row.end], &mut aligned);
            cells = if aligned.len() == width { aligned } else { cells };
        }
        if cells.len() + 1 == width && width > 2 {
            // Either the rows end with a delimiter, or R left the column of row names unnamed.
            let mut next = Vec::new();
            self.dialect.split(&text[row.end..], &mut next);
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
        rows: &[Row],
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
    fn commented_header(&self, text: &[u8], sample: &Sample, first: &Row) -> Option<Vec<String>> {
        let above = |row: &&Row| row.start < first.start;
        let title = sample.rows.iter().rfind(above).map(|row| row.start);
        let row = sample.comments.iter().rfind(above).filter(|row| Some(row.start) > title)?;
        let start = row.start
            + text[row.start..row.end].iter().take_while(|byte| b"#%/ ".contains(byte)).count();
        let mut cells = Vec::new();
        self.dialect.split(&text[start..row.end], &mut cells);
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
