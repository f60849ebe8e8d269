//! Recordings, tables and saved models, in the formats that people have.
//!
//! The format follows the file's extension. [`read`] and [`write`] move whole recordings;
//! [`Reader`] and [`Outputs`] add blocks, notes and jobs with several files.
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! let path = folder.path().join("pair.wav");
//! let data = ndarray::array![[0.5, -0.25], [0.125, 1.5], [0.0, -3.0]];
//! unbraid_io::write(&path, &unbraid::Recording::new(data.clone(), Some(8000.0)))?;
//!
//! let recording = unbraid_io::read(&path)?;
//! assert_eq!((recording.data, recording.rate), (data, Some(8000.0)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod binary;
mod blocks;
mod draft;
mod error;
mod formats;
mod joined;
mod labels;
pub mod limits;
mod model;
mod outputs;
mod pipeline;
mod reader;
mod roles;
mod source;
mod stream;
mod timing;

use std::path::Path;

use unbraid::{Recording, Table};

pub use error::{Error, Result};
pub use formats::Format;
pub use labels::read_labels;
pub use model::{Model, load};
pub use outputs::{Outputs, Writer};
pub use reader::Reader;
pub use roles::channel;
pub use stream::{FrameFormat, FrameReader, FrameWriter};

use error::At;

/// Reads a whole recording. A [`Reader`] also gives the notes on it, such as that it is cut short.
pub fn read(path: impl AsRef<Path>) -> Result<Recording> {
    Reader::open(&[path], None)?.read_all()
}

/// Reads a table from delimited text, Parquet or `.npy`.
///
/// ```
/// use unbraid::{Texts, Values};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("patients.csv");
/// std::fs::write(&path, "weight;ward\n61,5;east\n80;NA\n")?;
/// let table = unbraid_io::read_table(&path)?;
/// assert_eq!(table.columns[0].values, Values::Numbers(vec![61.5, 80.0]));
/// assert_eq!(table.columns[1].values, Values::Text(Texts::from_iter([Some("east"), None])));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn read_table(path: impl AsRef<Path>) -> Result<Table> {
    formats::reading::read_table(path.as_ref()).at(path.as_ref())
}

/// Writes a recording, and returns notes on what the format could not hold. The file appears
/// whole or not at all.
pub fn write(path: impl AsRef<Path>, recording: &Recording) -> Result<Vec<String>> {
    let mut outputs = Outputs::default();
    outputs.write(path, recording)?;
    outputs.commit()
}

/// Writes a table as delimited text or `.npy`. The file appears whole or not at all.
pub fn write_table(path: impl AsRef<Path>, table: &Table) -> Result<()> {
    let mut outputs = Outputs::default();
    outputs.write_table(path, table)?;
    outputs.commit().map(drop)
}

/// The text that [`write_table`] would put in a `.csv` file, for rows that are printed as they come.
pub fn table_as_csv(table: &Table, with_header: bool) -> Result<String> {
    let mut text = Vec::new();
    formats::text::write_table(table, b',', with_header, &mut text).at(Path::new("the table"))?;
    Ok(String::from_utf8(text).expect("numbers and strings are UTF-8"))
}

/// Saves a model. The file appears whole or not at all.
pub fn save(path: impl AsRef<Path>, model: &Model) -> Result<()> {
    let mut outputs = Outputs::default();
    outputs.save(path, model)?;
    outputs.commit().map(drop)
}
