//! Delimited and aligned text, as spreadsheets, instruments and people save it.
//!
//! A `sample` of the first rows gives the `layout`: its `dialect`, `header` and kinds of column.
//! The `body` is then cut into pieces of whole `lines`, whose `rows` are parsed on all threads, to
//! make a `recording` or a `table`.

mod body;
mod dialect;
mod digits;
mod frames;
mod header;
mod layout;
mod lines;
mod plain;
mod recording;
mod rewrite;
mod rows;
mod sample;
mod stamp;
mod table;
mod words;
mod write;

pub use dialect::{Dialect, is_missing};
pub use frames::FrameLines;
pub use lines::{is_text, read_text};
pub use recording::open;
pub use stamp::clock_seconds;
pub use table::{parse_table, read_table};
pub use write::{Writer, spell_rows, write_table};
