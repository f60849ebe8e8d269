//! Delimited and aligned text, as spreadsheets, instruments and people save it.

mod dialect;
mod digits;
mod layout;
mod lines;
mod recording;
mod stamp;
mod table;
mod write;

pub use dialect::{Dialect, is_missing};
pub use lines::{is_text, read_text};
pub use recording::open;
pub use stamp::clock_seconds;
pub use table::{parse_table, read_table};
pub use write::{Writer, spell_rows, write_table};
