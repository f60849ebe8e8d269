//! The columns of text in a piece of a table. A short cell that recurs is read only once.

use std::io;

use unbraid::Texts;

use super::dialect::{bare, is_missing, unquoted};
use super::rows::Cell;
use crate::error::bail;

/// The places for recent cells, as a power of two.
const PLACE_BITS: u32 = 11;

#[derive(Default)]
pub struct Words {
    /// One for each column of the table, as far as its last with text.
    columns: Vec<Texts>,
    recent: Vec<Recent>,
}

/// A cell's [packed](Cell::packed) bytes, and where it stood.
#[derive(Clone, Copy, Default)]
struct Recent {
    bytes: [u64; 2],
    column: u32,
    row: u32,
}

impl Words {
    #[inline]
    pub fn push(&mut self, cell: &Cell) -> io::Result<()> {
        if self.columns.len() <= cell.column {
            self.columns.resize(cell.column + 1, Texts::default());
            self.recent.resize(1 << PLACE_BITS, Recent::default());
        }
        let (texts, column) = (&mut self.columns[cell.column], cell.column as u32);
        let Some(bytes) = cell.packed() else { return read(cell.text, texts) };
        let mix = |sum: u64, part: u64| (sum ^ part).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let hash = mix(mix(column.into(), bytes[0]).rotate_left(32), bytes[1]);
        let recent = &mut self.recent[(hash >> (64 - PLACE_BITS)) as usize];
        if (recent.bytes, recent.column) == (bytes, column) {
            texts.repeat(recent.row as usize);
            return Ok(());
        }
        *recent = Recent { bytes, column, row: texts.rows() as u32 };
        read(cell.text, texts)
    }

    /// Moves every cell to the end of its column.
    pub fn hand_over(&mut self, columns: &mut [Texts]) {
        columns.iter_mut().zip(&mut self.columns).for_each(|(all, more)| all.append(more));
        self.recent.fill(Recent::default());
    }
}

#[inline(never)]
fn read(cell: &[u8], texts: &mut Texts) -> io::Result<()> {
    let Ok(text) = str::from_utf8(cell) else {
        bail!("is not UTF-8 text; save the file as UTF-8 (in a spreadsheet, \"CSV UTF-8\")")
    };
    texts.push((!is_missing(bare(cell))).then(|| unquoted(text)).as_deref());
    Ok(())
}
