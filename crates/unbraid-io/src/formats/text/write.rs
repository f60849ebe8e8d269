//! Writing delimited text. Numbers get the fewest digits that read back exactly.

use std::fs::File;
use std::io::{self, Write};

use ndarray::{ArrayView2, Axis};
use unbraid::{Column, Recording, Role, Table, Values};

use super::dialect::FORMULA_STARTS;
use crate::error::ensure;
use crate::pipeline::write_in_order;
use crate::source::Sink;

/// Cells that one thread spells at a time.
const PART_CELLS: usize = 1 << 13;

/// Numbers that are spelled before any is copied. A copy of digits that were just stored one by
/// one would have to wait for them.
const TOGETHER: usize = 16;

/// A number's digits, without the `.0` that a whole one gets.
#[inline(always)]
pub fn shortest(digits: &str) -> &[u8] {
    digits.strip_suffix(".0").unwrap_or(digits).as_bytes()
}

/// Spells the numbers, each followed by the delimiter.
#[inline(always)]
fn spell_numbers(mut numbers: impl Iterator<Item = f64>, delimiter: u8, out: &mut Vec<u8>) {
    let (mut buffers, mut count) = ([(); TOGETHER].map(|()| zmij::Buffer::new()), TOGETHER);
    while count == TOGETHER {
        let mut cells: [&str; TOGETHER] = Default::default();
        count = 0;
        for (buffer, number) in buffers.iter_mut().zip(&mut numbers) {
            (cells[count], count) = (buffer.format(number), count + 1);
        }
        for cell in &cells[..count] {
            out.extend_from_slice(shortest(cell));
            out.push(delimiter);
        }
    }
}

/// Turns the delimiter after a row's last cell into the line's end.
fn end_line(out: &mut Vec<u8>) {
    out.pop();
    out.push(b'\n');
}

/// Spells each row as a line, after its time if `times` gives the first row's index and the rate.
pub fn spell_rows(
    rows: ArrayView2<f64>,
    times: Option<(usize, f64)>,
    delimiter: u8,
    out: &mut Vec<u8>,
) {
    out.reserve(20 * rows.nrows() * (rows.ncols() + 1));
    for (index, row) in rows.rows().into_iter().enumerate() {
        let time = times.map(|(first, rate)| (first + index) as f64 / rate);
        spell_numbers(time.into_iter().chain((0..row.len()).map(|at| row[at])), delimiter, out);
        end_line(out);
    }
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
    end_line(&mut out);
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
        let length = column.values.rows();
        ensure!(length == rows, "column {} has {length} rows, not {rows}", column.name);
    }
    if with_header {
        out.write_all(&header(table.columns.iter().map(|column| column.name.as_str()), delimiter))?;
    }
    let step = (PART_CELLS / table.columns.len().max(1)).max(1);
    fn numbers(column: &Column) -> Option<&[f64]> {
        if let Values::Numbers(numbers) = &column.values { Some(numbers) } else { None }
    }
    // Each run is a column of text, or columns of numbers that stand side by side.
    let runs = Vec::from_iter(table.columns.chunk_by(|a, b| numbers(a).and(numbers(b)).is_some()));
    let spell_part = |first: usize, out: &mut Vec<u8>| {
        for row in first..rows.min(first + step) {
            for run in &runs {
                if let Values::Text(texts) = &run[0].values {
                    spell_text(texts.cell(row).unwrap_or("NA"), out);
                    out.push(delimiter);
                } else {
                    spell_numbers(
                        run.iter().filter_map(numbers).map(|all| all[row]),
                        delimiter,
                        out,
                    );
                }
            }
            end_line(out);
        }
        Ok(())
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
        let spell_part = |(first, rows), out: &mut Vec<u8>| {
            spell_rows(rows, self.rate.map(|rate| (first, rate)), self.delimiter, out);
            Ok(())
        };
        write_in_order(parts, spell_part, out)
    }
}
