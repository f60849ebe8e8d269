//! Writing delimited text. Numbers get the fewest digits that read back exactly.

use std::fs::File;
use std::io::{self, Write};

use ndarray::{ArrayView2, Axis};
use unbraid::{Recording, Role, Table, Values};

use super::dialect::FORMULA_STARTS;
use crate::error::ensure;
use crate::source::{Sink, write_in_order};

/// Cells that one thread spells at a time.
const PART_CELLS: usize = 1 << 14;

#[inline(always)]
pub fn spell(number: f64, out: &mut Vec<u8>) {
    let mut buffer = zmij::Buffer::new();
    let digits = buffer.format(number).as_bytes();
    out.extend_from_slice(digits.strip_suffix(b".0").unwrap_or(digits));
}

/// Spells each row as a line, after its time if `times` gives the first row's index and the rate.
pub fn spell_rows(rows: ArrayView2<f64>, times: Option<(usize, f64)>, delimiter: u8) -> Vec<u8> {
    let mut out = Vec::with_capacity(22 * rows.nrows() * (rows.ncols() + 1));
    for (index, row) in rows.rows().into_iter().enumerate() {
        let time = times.map(|(first, rate)| (first + index) as f64 / rate);
        for number in time.into_iter().chain((0..row.len()).map(|column| row[column])) {
            spell(number, &mut out);
            out.push(delimiter);
        }
        out.pop();
        out.push(b'\n');
    }
    out
}

/// Spells text so that it stays text: quoted where needed, and never a spreadsheet's formula.
fn spell_text(text: &str, out: &mut Vec<u8>) {
    let formula = text.starts_with(FORMULA_STARTS)
        && text.len() > 1
        && !text.parse().is_ok_and(f64::is_finite);
    let guard = if formula { "'" } else { "" };
    match text.contains(['"', ',', ';', '\t', '|', '\n', '\r']) {
        true => out.extend(format!("\"{guard}{}\"", text.replace('"', "\"\"")).bytes()),
        false => out.extend(guard.bytes().chain(text.bytes())),
    }
}

fn header<'a>(names: impl Iterator<Item = &'a str>, delimiter: u8) -> Vec<u8> {
    let mut out = Vec::new();
    for name in names {
        spell_text(name, &mut out);
        out.push(delimiter);
    }
    out.pop();
    out.push(b'\n');
    out
}

pub fn write_table(
    table: &Table,
    delimiter: u8,
    with_header: bool,
    out: &mut (impl Write + Send),
) -> io::Result<()> {
    let rows = table.rows();
    for column in &table.columns {
        let length = match &column.values {
            Values::Numbers(numbers) => numbers.len(),
            Values::Text(texts) => texts.len(),
        };
        ensure!(length == rows, "column {} has {length} rows, not {rows}", column.name);
    }
    if with_header {
        out.write_all(&header(table.columns.iter().map(|column| column.name.as_str()), delimiter))?;
    }
    let step = (PART_CELLS / table.columns.len().max(1)).max(1);
    let spell_part = |first: usize| {
        let mut out = Vec::new();
        for row in first..rows.min(first + step) {
            for column in &table.columns {
                match &column.values {
                    Values::Numbers(numbers) => spell(numbers[row], &mut out),
                    Values::Text(texts) => {
                        spell_text(texts[row].as_deref().unwrap_or("NA"), &mut out)
                    }
                }
                out.push(delimiter);
            }
            out.pop();
            out.push(b'\n');
        }
        Ok(out)
    };
    write_in_order((0..rows).step_by(step), spell_part, out)
}

pub struct Writer {
    delimiter: u8,
    /// The rate, if a time column is added to keep it.
    rate: Option<f64>,
    rows: usize,
}

impl Writer {
    pub fn new(head: &Recording, delimiter: u8, out: &mut File) -> io::Result<Self> {
        let rate =
            head.rate.filter(|_| head.channels.iter().all(|channel| channel.role != Role::Time));
        // A step of a second or more would leave the unit in doubt.
        let time = rate.map(|rate| if rate > 1.01 { "time" } else { "time (s)" });
        let labels = head.channels.iter().map(|channel| channel.label.as_str());
        out.write_all(&header(time.into_iter().chain(labels), delimiter))?;
        Ok(Self { delimiter, rate, rows: 0 })
    }
}

impl Sink for Writer {
    fn push(&mut self, block: ArrayView2<f64>, out: &mut File) -> io::Result<()> {
        let step = (PART_CELLS / block.ncols()).max(1);
        let parts = (self.rows..).step_by(step).zip(block.axis_chunks_iter(Axis(0), step));
        self.rows += block.nrows();
        write_in_order(
            parts,
            |(first, rows)| {
                Ok(spell_rows(rows, self.rate.map(|rate| (first, rate)), self.delimiter))
            },
            out,
        )
    }
}
