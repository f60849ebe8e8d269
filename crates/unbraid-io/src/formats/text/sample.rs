//! The first rows of a file, cut by the delimiter that suits them best.

use std::collections::BTreeMap;

use unbraid::kernel::parallel;

use super::dialect::{Delimiter, Dialect, bare};

/// Rows that the layout is learned from.
const SAMPLE_ROWS: usize = 400;
/// With this much text, other threads will be needed anyway.
const SHARED_BYTES: usize = 1 << 17;

/// In order of precedence: one that comes earlier is less likely to be there by chance.
const DELIMITERS: [Delimiter; 6] = [
    Delimiter::Byte(b'\t'),
    Delimiter::Byte(b';'),
    Delimiter::Byte(b'|'),
    Delimiter::Byte(b','),
    Delimiter::Blanks(1),
    Delimiter::Blanks(2),
];

/// What a line that rules off the header is made of.
const RULE: &[u8] = b"-=+:|` ";

pub struct Row<'a> {
    pub cells: Vec<&'a [u8]>,
    /// Where it begins and ends in the text.
    pub start: usize,
    pub end: usize,
}

/// Whether a row has nothing in it, or only rules off the header.
pub fn is_blank(cells: &[&[u8]]) -> bool {
    let is_rule = |cell: &&[u8]| cell.iter().all(|byte| RULE.contains(byte));
    cells.iter().all(|cell| bare(cell).is_empty())
        || (cells.iter().all(is_rule) && cells.iter().any(|cell| cell.len() > 2))
}

pub fn is_comment(cells: &[&[u8]]) -> bool {
    let first = bare(cells[0]);
    matches!(first, [b'#' | b'%', ..] | [b'/', b'/', ..])
        && Dialect::new(Delimiter::Blanks(1)).number(first).is_none()
}

/// Whether a row that starts with this cell could be blank or a comment.
pub fn may_be_skipped(first: &[u8]) -> bool {
    bare(first).first().is_none_or(|byte| b"#%/".contains(byte) || RULE.contains(byte))
}

pub struct Sample<'a> {
    pub dialect: Dialect,
    /// The rows that are neither blank nor comments.
    pub rows: Vec<Row<'a>>,
    pub comments: Vec<Row<'a>>,
    /// The commonest number of cells in a row.
    pub width: usize,
}

impl<'a> Sample<'a> {
    pub fn best(text: &'a [u8]) -> Self {
        let occurs = |delimiter: &Delimiter| match delimiter {
            Delimiter::Byte(byte) => memchr::memchr(*byte, text).is_some(),
            Delimiter::Blanks(_) => memchr::memchr2(b' ', b'\t', text).is_some(),
        };
        // The last resort divides nothing, for a file of one column.
        let candidates = DELIMITERS.into_iter().filter(occurs).chain([Delimiter::Byte(0)]);
        let tried = |delimiter: Delimiter| {
            let sample = Self::of(text, Dialect::new(delimiter));
            (sample.merit(), sample)
        };
        let merits = match text.len() < SHARED_BYTES {
            true => candidates.map(tried).collect(),
            false => parallel::map(candidates, tried),
        };
        let best =
            merits.into_iter().reduce(|best, next| if next.0 > best.0 { next } else { best });
        best.expect("there is a last resort").1
    }

    /// The rows of the usual width.
    pub fn usual(&self) -> Vec<&Row<'a>> {
        self.rows.iter().filter(|row| row.cells.len() == self.width).collect()
    }

    fn of(text: &'a [u8], dialect: Dialect) -> Self {
        let (mut end, mut all, mut cells, mut comments) = (0, Vec::new(), Vec::new(), 0);
        while end < text.len() && all.len() < SAMPLE_ROWS + comments.min(16 * SAMPLE_ROWS) {
            let start = end;
            end += dialect.split(&text[start..], &mut cells);
            if !is_blank(&cells) {
                comments += usize::from(is_comment(&cells));
                all.push(Row { cells: cells.clone(), start, end });
            }
        }
        // If most look like comments, they are data such as "#1".
        let are_data =
            all.len() <= comments + 1 && all.iter().rev().take(3).all(|row| is_comment(&row.cells));
        let (rows, comments): (Vec<_>, _) =
            all.into_iter().partition(|row| are_data || !is_comment(&row.cells));
        // Later rows count for more, as titles come first.
        let mut weights = BTreeMap::<usize, usize>::new();
        for (index, row) in rows.iter().enumerate() {
            *weights.entry(row.cells.len()).or_default() += index + 1;
        }
        let width =
            weights.into_iter().max_by_key(|&(_, weight)| weight).map_or(0, |(width, _)| width);
        Self { dialect, rows, comments, width }
    }

    /// How well the delimiter cuts the text into equal rows of numbers.
    fn merit(&self) -> f64 {
        let (dialect, usual) = (self.dialect, self.usual());
        let cells: Vec<&[u8]> = usual
            .iter()
            .rev()
            .take(16)
            .flat_map(|row| row.cells.iter().copied().take(64))
            .collect();
        let numeric = cells.iter().filter(|cell| dialect.could_be_number(cell)).count() as f64
            / cells.len().max(1) as f64;
        let even = usual.len() as f64 / self.rows.len().max(1) as f64;
        // Any text at all is one even column, so that wins only as numbers below at most a name, as
        // with decimal commas, and never in a tie.
        let is_number = |row: &&Row| dialect.could_be_number(row.cells[0]);
        let is_name = |row: &&Row| !row.cells[0].contains(&b',');
        match self.width {
            0 => 0.0,
            1 if usual.len() > 1 && is_name(&usual[0]) && usual[1..].iter().all(is_number) => {
                even * 1.9999
            }
            1 => even * 0.3,
            _ => even * (1.0 + numeric),
        }
    }
}
