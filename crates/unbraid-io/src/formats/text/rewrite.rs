//! A copy of a file with other samples, in which every cell that did not change stays as it is.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use ndarray::{ArrayView2, Axis};

use super::dialect::{Delimiter, Dialect, bare};
use super::lines::decoded;
use super::recording::Columns;
use super::write::shortest;
use crate::error::ensure;
use crate::pipeline::write_in_order;

/// `pieces` has the bytes and the rows of each part of the file below its header.
pub fn rewrite(
    path: &Path,
    columns: &Columns,
    pieces: &[(usize, usize)],
    mut data: ArrayView2<f64>,
    out: &mut File,
) -> io::Result<()> {
    let mut opening = Vec::new();
    File::open(path)?.take(3).read_to_end(&mut opening)?;
    if encoding_rs::Encoding::for_bom(&opening).is_some() {
        out.write_all("\u{feff}".as_bytes())?;
    }
    let mut input = decoded(File::open(path)?);
    io::copy(&mut input.by_ref().take(columns.layout.body as u64), out)?;
    let parts = pieces.iter().map(|&(bytes, rows)| {
        let (mut text, part) = (vec![0; bytes], data.split_at(Axis(0), rows));
        data = part.1;
        input.read_exact(&mut text).map(|()| (text, part.0))
    });
    write_in_order(
        parts,
        |part, out| part.and_then(|(text, data)| respell(columns, &text, data, out)),
        out,
    )
}

/// Copies the rows in `text`, with each cell whose value differs in `data` spelled anew.
fn respell(
    columns: &Columns,
    text: &[u8],
    data: ArrayView2<f64>,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    let (layout, Dialect { decimal, delimiter, .. }) = (&columns.layout, columns.layout.dialect);
    let (mut read, mut copied, mut cells) = (0, 0, Vec::new());
    for row in data.rows() {
        loop {
            ensure!(read < text.len(), "the input changed while it was in use");
            read += layout.dialect.split(&text[read..], &mut cells);
            if !layout.skips(&cells) {
                break;
            }
        }
        layout.check_width(0, &cells)?;
        for (&new, &column) in row.iter().zip(&columns.channels) {
            let old = columns.sample(column, cells[column])?;
            if old.is_some_and(|old| new == old || (new.is_nan() && old.is_nan())) {
                continue;
            }
            let cell = bare(cells[column]);
            let at = cell.as_ptr().addr() - text.as_ptr().addr();
            out.extend_from_slice(&text[copied..at]);
            copied = at + cell.len();
            // Between commas, a decimal comma stands only within quotes.
            let unquoted = cell.len() == cells[column].len();
            let quote = (unquoted && delimiter == Delimiter::Byte(decimal)).then_some(b'"');
            out.extend(quote);
            let mut digits = zmij::Buffer::new();
            let marked = |&byte: &u8| if byte == b'.' { decimal } else { byte };
            out.extend(shortest(digits.format(new)).iter().map(marked).chain(quote));
        }
    }
    out.extend_from_slice(&text[copied..]);
    Ok(())
}
