//! Cutting lines into cells, and reading the numbers in them.

use std::borrow::Cow;
use std::io;

use crate::error::bail;

/// Characters that make a spreadsheet take a cell for a formula.
pub const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

const MISSING: &[&str] = &["", "na", "n/a", "nan", "-nan", "?", "null", "#n/a", "#na", "<na>"];
/// These could be categories, so they mean "missing" only among numbers.
const MISSING_NUMBER: &[&str] =
    &["-", "--", ".", "none", "nat", "missing", "n.a.", "#div/0!", "#value!", "#num!", "–", "—"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delimiter {
    Byte(u8),
    /// A tab, or at least this many spaces.
    Blanks(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Dialect {
    pub delimiter: Delimiter,
    /// The decimal mark: a point or a comma.
    pub decimal: u8,
    /// Whether the other mark may group the thousands.
    pub grouped: bool,
}

fn is_among(cell: &[u8], words: &[&str]) -> bool {
    words.iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
}

/// Whether a cell's contents say that there is no value.
pub fn is_missing(cell: &[u8]) -> bool {
    !cell.last().is_some_and(u8::is_ascii_digit) && is_among(cell, MISSING)
}

/// A cell without its quotes and the blanks within them.
pub fn bare(cell: &[u8]) -> &[u8] {
    match cell {
        [b'"', inner @ .., b'"'] => inner.trim_ascii(),
        _ => cell,
    }
}

/// The text in a cell. An apostrophe that only keeps it from being a formula is dropped.
pub fn text(cell: &[u8]) -> String {
    unquoted(&String::from_utf8_lossy(cell)).into_owned()
}

/// [`text`] for a cell that is known to be UTF-8.
pub fn unquoted(cell: &str) -> Cow<'_, str> {
    fn unguarded(text: &str) -> &str {
        text.strip_prefix('\'')
            .filter(|rest| rest.starts_with(FORMULA_STARTS))
            .unwrap_or(text)
            .trim()
    }
    let inner = cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let text = inner.map_or(cell, str::trim_ascii);
    if cell.starts_with('"') && text.contains('"') {
        return unguarded(&text.replace("\"\"", "\"")).to_owned().into();
    }
    unguarded(text).into()
}

impl Dialect {
    pub const fn new(delimiter: Delimiter) -> Self {
        Self { delimiter, decimal: b'.', grouped: false }
    }

    /// The dialect of a live stream, which must be known from its first line.
    pub fn of_line(line: &[u8]) -> Self {
        match b"\t;,".iter().find(|byte| line.contains(byte)) {
            Some(&byte) => Self::new(Delimiter::Byte(byte)),
            None => Self::new(Delimiter::Blanks(1)),
        }
    }

    /// Makes `cells` those of the first row of `text`, and returns that row's length.
    pub fn split<'a>(&self, text: &'a [u8], cells: &mut Vec<&'a [u8]>) -> usize {
        cells.clear();
        let mut at = 0;
        loop {
            cells.push(self.cell(text, &mut at));
            if self.ends_row(text, &mut at) {
                return at;
            }
        }
    }

    /// Moves over the cell that starts `at`, and returns it, trimmed but still quoted.
    #[inline]
    pub fn cell<'a>(&self, text: &'a [u8], at: &mut usize) -> &'a [u8] {
        self.skip_blanks(text, at);
        let rest = &text[*at..];
        let length = self.quoted_length(rest).unwrap_or_else(|| self.length(rest));
        *at += length;
        rest[..length].trim_ascii_end()
    }

    /// Moves from the end of a cell to the start of the next, and returns whether the row ended.
    #[inline(always)]
    pub fn ends_row(&self, text: &[u8], at: &mut usize) -> bool {
        let delimits = |byte: &u8| self.delimiter == Delimiter::Byte(*byte);
        if text.get(*at).is_some_and(delimits) {
            *at += 1;
            return false;
        }
        self.skip_blanks(text, at);
        let (length, ended) = match &text[*at..] {
            [] => (0, true),
            [b'\r', b'\n', ..] => (2, true),
            [b'\r' | b'\n', ..] => (1, true),
            [byte, ..] => (usize::from(delimits(byte)), false),
        };
        *at += length;
        ended
    }

    #[inline(always)]
    pub fn skip_blanks(&self, text: &[u8], at: &mut usize) {
        while let Some(&blank @ (b' ' | b'\t')) = text.get(*at)
            && self.delimiter != Delimiter::Byte(blank)
        {
            *at += 1;
        }
    }

    /// The length of the unquoted cell that `text` starts with.
    #[inline]
    fn length(&self, text: &[u8]) -> usize {
        let end = match self.delimiter {
            Delimiter::Byte(byte) => memchr::memchr3(byte, b'\n', b'\r', text),
            Delimiter::Blanks(spaces) => (0..text.len()).find(|&at| match text[at] {
                b' ' => spaces == 1 || text.get(at + 1) == Some(&b' '),
                byte => matches!(byte, b'\t' | b'\n' | b'\r'),
            }),
        };
        end.unwrap_or(text.len())
    }

    /// The length of the quoted cell that `text` starts with. Quotes that do not enclose a whole
    /// cell are ordinary characters.
    fn quoted_length(&self, text: &[u8]) -> Option<usize> {
        let mut rest = text.strip_prefix(b"\"")?;
        loop {
            rest = &rest[memchr::memchr(b'"', rest)? + 1..];
            match rest.strip_prefix(b"\"") {
                Some(after_pair) => rest = after_pair,
                None => {
                    return rest[..self.length(rest)]
                        .trim_ascii()
                        .is_empty()
                        .then_some(text.len() - rest.len());
                }
            }
        }
    }

    /// The number in a cell: NaN if it is missing, and `None` if the cell holds something else.
    pub fn number(&self, cell: &[u8]) -> Option<f64> {
        let cell = bare(cell);
        if cell.is_empty() {
            return Some(f64::NAN);
        }
        if self.decimal == b'.'
            && let Ok(number) = fast_float2::parse(cell)
        {
            return Some(number);
        }
        let spelled = match cell {
            // Spreadsheets have these two ways to show a negative number.
            [b'(', size @ .., b')'] | [size @ .., b'-']
                if size.first().is_some_and(u8::is_ascii_digit) =>
            {
                self.spelled_number(size).map(|size| -size)
            }
            _ => self.spelled_number(cell),
        };
        spelled.or_else(|| (is_missing(cell) || is_among(cell, MISSING_NUMBER)).then_some(f64::NAN))
    }

    /// The same where there are no later rows to learn the decimal mark from.
    pub fn number_with_either_mark(&self, cell: &[u8]) -> Option<f64> {
        self.number(cell).or_else(|| Self { decimal: b',', ..*self }.number(cell))
    }

    /// A number with a decimal comma, grouped thousands or a typographic minus.
    fn spelled_number(&self, cell: &[u8]) -> Option<f64> {
        let (mut plain, mut length) = ([0; 64], 0);
        // Digits since the start or the last group mark, and whether there was such a mark.
        let (mut digits, mut groups, mut in_whole) = (0, false, true);
        for character in str::from_utf8(cell).ok()?.trim().chars() {
            let is_mark = matches!(character, '.' | ',');
            let byte = match character {
                _ if character == char::from(self.decimal) => b'.',
                '−' | '–' => b'-',
                '.' | ',' | ' ' | '\u{a0}' | '\u{202f}' | '\'' | '’' => {
                    let opens = !groups && (1..3).contains(&digits) || digits == 3;
                    let leading_zero = !groups && plain[length - digits] == b'0';
                    (in_whole && opens && !leading_zero && (self.grouped || !is_mark))
                        .then_some(())?;
                    (digits, groups) = (0, true);
                    continue;
                }
                _ => u8::try_from(character).ok()?,
            };
            if byte.is_ascii_digit() {
                digits += 1;
            } else if length > 0 || byte == b'.' {
                (!in_whole || !groups || digits == 3).then_some(())?;
                in_whole = false;
            }
            (length < plain.len() - 1).then_some(())?;
            (plain[length], length) = (byte, length + 1);
        }
        (!in_whole || !groups || digits == 3).then_some(())?;
        fast_float2::parse(&plain[..length]).ok()
    }

    /// Whether the cell is a number, or missing, under any decimal mark.
    pub fn could_be_number(&self, cell: &[u8]) -> bool {
        !cell.ends_with(b",")
            && b".,"
                .iter()
                .any(|&decimal| Self { decimal, grouped: true, ..*self }.number(cell).is_some())
    }

    /// Learns the decimal mark and the grouping from cells that show them.
    pub fn learn_marks<'a>(
        &mut self,
        cells: impl Iterator<Item = &'a [u8]> + Clone,
    ) -> io::Result<()> {
        let is_plain = |cell: &[u8]| {
            let mut marks = memchr::memchr2_iter(b'.', b',', cell);
            marks.next().is_none_or(|at| cell[at] == b'.' && marks.next().is_none())
        };
        if cells.clone().all(is_plain) {
            return Ok(());
        }
        let read =
            |cell, decimal, grouped| Self { decimal, grouped, ..*self }.number(cell).is_some();
        // For a point and for a comma as the decimal mark: cells that allow only it, and whether
        // any would then be grouped.
        let (mut votes, mut grouped, mut doubtful) = ([0, 0], [false, false], None);
        for cell in cells.filter(|cell| memchr::memchr2(b'.', b',', cell).is_some()) {
            let allowed = b".,".map(|decimal| read(cell, decimal, true));
            for (mark, decimal) in b".,".iter().enumerate() {
                votes[mark] += usize::from(allowed[mark] && !allowed[1 - mark]);
                grouped[mark] |= allowed[mark] && !read(cell, *decimal, false);
            }
            doubtful =
                doubtful.or((allowed == [true, true] && cell.contains(&b',')).then_some(cell));
        }
        let comma = match (votes, doubtful) {
            // Semicolons delimit where the comma is taken.
            ([0, 0], Some(_)) if self.delimiter == Delimiter::Byte(b';') => true,
            ([0, 0], Some(cell)) => bail!(
                "in {}, the comma could be a decimal mark or group the thousands; save the file with decimal points and no grouping",
                text(cell)
            ),
            ([points, commas], _) => commas > points,
        };
        // Numbers with both decimal marks in one file are a mistake, which grouping must not hide.
        (self.decimal, self.grouped) = (
            b".,"[usize::from(comma)],
            grouped[usize::from(comma)] && votes[usize::from(!comma)] == 0,
        );
        Ok(())
    }
}
