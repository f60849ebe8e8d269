//! Text as a recording: one row for each sample.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use ndarray::{Array2, ArrayView2};
use unbraid::{Channel, Role};

use super::body::Body;
use super::dialect;
use super::layout::{Kind, Layout};
use super::lines::Lines;
use super::rewrite::rewrite;
use super::rows::{Cell, Parsed};
use crate::error::{bail, ensure};
use crate::limits::{CHANNELS, is_transposed};
use crate::roles;
use crate::source::{Notes, Opened, Source};
use crate::timing::{Clock, OPENING_ROWS, find_clock};

/// The text that is parsed at once to find the rate, and then for each block.
const OPENING_BYTES: usize = 1 << 20;
const BATCH_BYTES: usize = 4 << 20;

struct Text {
    path: PathBuf,
    columns: Columns,
    body: Body,
    /// The body's rows that have been handed out.
    taken: usize,
    /// The bytes and rows of each piece so far, by which a rewrite shares out its work.
    pieces: Vec<(usize, usize)>,
    /// The time column, until a gap in it has been noted.
    clock: Option<Clock>,
    last_time: f64,
    empty_rows: usize,
}

/// A file's columns, as channels.
pub struct Columns {
    pub layout: Layout,
    /// The column of each channel.
    pub channels: Vec<usize>,
    /// For each column, whether stray text in it counts as missing.
    lenient: Vec<bool>,
}

pub fn open(path: &Path) -> io::Result<Opened> {
    let (mut lines, mut notes) = (Lines::open(path)?, Notes::new());
    let layout = Layout::of(lines.opening()?, &mut notes)?;
    let width = layout.kinds.len();
    ensure!(layout.rows_seen > 0, "it holds no samples");
    ensure!(
        width <= CHANNELS && !(lines.ended() && is_transposed(layout.rows_seen, width)),
        "it has {width} columns, so it seems to be saved as (channels, samples); transpose it, so that each row is one sample and each column one channel"
    );
    let (mut channels, mut columns, mut words) = (Vec::new(), Vec::new(), Vec::new());
    let mut lenient = vec![false; width];
    for (column, &kind) in layout.kinds.iter().enumerate() {
        let name = layout.name(column, "ch");
        let mut channel = match kind {
            Kind::Number => roles::signal(&name),
            Kind::Stamp(_) => Channel { unit: "s".into(), ..Channel::new(name, Role::Time) },
            Kind::Text | Kind::Blank => {
                words.extend((kind == Kind::Text).then_some(name));
                continue;
            }
        };
        if let (Kind::Number, Some(unit)) = (kind, layout.units.get(column)) {
            channel.unit = unit.clone();
        }
        lenient[column] = channel.role == Role::Auxiliary && !roles::names_time(&channel.label);
        columns.push(column);
        channels.push(channel);
    }
    ensure!(!channels.is_empty(), "none of its columns holds numbers");

    let named = layout.names.is_some();
    let mut text = Text {
        path: path.into(),
        body: Body::new(lines, &layout, 1, channels.len())?,
        columns: Columns { layout, channels: columns, lenient },
        taken: 0,
        pieces: Vec::new(),
        clock: None,
        last_time: f64::NAN,
        empty_rows: 0,
    };
    text.parse(OPENING_BYTES, &mut notes)?;
    let shape = (text.body.rows.min(OPENING_ROWS), channels.len());
    let opening = ArrayView2::from_shape(shape, &text.body.arrays[0]).expect("the rows are there");
    let rate;
    (text.clock, rate) = find_clock(&mut channels, named, opening, &mut notes);
    text.watch_clock(0, &mut notes);
    Ok(Opened { notes, words, ..Opened::new(channels, rate, None, text) })
}

impl Columns {
    /// The sample in a cell, or `None` if its column is no channel.
    pub fn sample(&self, column: usize, cell: &[u8]) -> io::Result<Option<f64>> {
        let layout = &self.layout;
        match layout.kinds[column] {
            Kind::Blank if layout.dialect.number(cell).is_some_and(|number| !number.is_nan()) => {
                bail!(
                    "has a number in cell {}, but that column has no name and begins empty; name it in a header to make it a channel",
                    column + 1
                )
            }
            Kind::Text | Kind::Blank => Ok(None),
            _ => match layout.value(column, cell).or(self.lenient[column].then_some(f64::NAN)) {
                None => bail!("{}", layout.misfit(column, &dialect::text(cell))),
                sample => Ok(sample),
            },
        }
    }
}

impl Text {
    /// Parses about `bytes` more, and returns false at the end of the file.
    fn parse(&mut self, bytes: usize, notes: &mut Notes) -> io::Result<bool> {
        self.body.discard(std::mem::take(&mut self.taken));
        let (first, columns) = (self.body.rows, &self.columns);
        let numeric = Vec::from_iter(columns.layout.kinds.iter().map(|&kind| kind == Kind::Number));
        let other = |_: &mut (), cell: Cell| columns.sample(cell.column, cell.text);
        let more =
            self.body.read(&columns.layout, &numeric, bytes, other, |parsed, _, length| {
                let Parsed { rows, empty_rows, cut_short } = parsed;
                self.pieces.push((length, rows));
                self.empty_rows += empty_rows;
                notes.extend(
                    cut_short.map(|(line, _)| {
                        format!("it is cut short in line {line}, which is left out")
                    }),
                );
                Ok(())
            })?;
        self.watch_clock(first, notes);
        if !more && self.empty_rows > 0 {
            notes.push(format!(
                "{} empty rows are skipped; write NaN in rows that stand for missing samples",
                std::mem::take(&mut self.empty_rows)
            ));
        }
        Ok(more)
    }

    /// Notes the first place where the times jump, from the body's row `first` on.
    fn watch_clock(&mut self, first: usize, notes: &mut Notes) {
        let Some(clock) = self.clock else { return };
        for row in first..self.body.rows {
            let time = self.body.arrays[0][row * self.columns.channels.len() + clock.column];
            let last = std::mem::replace(&mut self.last_time, time);
            if time < last || time - last > clock.longest {
                notes.push(format!("its times jump from {last} to {time}, and perhaps elsewhere; the rows are taken as evenly spaced"));
                return self.clock = None;
            }
        }
    }
}

impl Source for Text {
    fn read(&mut self, _: usize, frames: usize, notes: &mut Notes) -> io::Result<Array2<f64>> {
        let bytes = if frames == usize::MAX { usize::MAX } else { BATCH_BYTES };
        while self.body.rows - self.taken < frames && self.parse(bytes, notes)? {}
        let (rows, channels) =
            (frames.min(self.body.rows - self.taken), self.columns.channels.len());
        let values = if rows < frames {
            self.body.take_arrays().remove(0)
        } else {
            self.taken += rows;
            self.body.arrays[0][(self.taken - rows) * channels..self.taken * channels].to_vec()
        };
        Ok(Array2::from_shape_vec((rows, channels), values).expect("the sizes agree"))
    }

    fn rewrite(&self, data: ArrayView2<f64>, out: &mut File, _: &mut Notes) -> io::Result<bool> {
        // A pipe cannot be read again.
        if !self.path.is_file() {
            return Ok(false);
        }
        rewrite(&self.path, &self.columns, &self.pieces, data, out).map(|()| true)
    }
}
