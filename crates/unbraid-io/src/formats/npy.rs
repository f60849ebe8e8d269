//! NumPy's `.npy`, in any version, byte order, memory order and real number type.

use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;

use ndarray::{Array2, ArrayView2};
use ndarray_npy::npy::header::{Header, Layout};
use unbraid::{Column, Role, Table, Values};

use crate::binary::{Encoding, Input, Kind, Packed, Scale, write_frames};
use crate::error::{bail, ensure, invalid};
use crate::limits::{COLUMNS, check_channels, is_transposed};
use crate::roles::numbered;
use crate::source::{Notes, Opened, Sink, cut_short};
use crate::timing::{OPENING_ROWS, find_clock};

/// NumPy's own limit.
const HEADER_BYTES: usize = 10_000;
/// Rows that show whether the first column could be the time.
const GLANCE_ROWS: usize = 16;

/// The array as its header describes it. The file may hold less.
fn array(path: &Path) -> io::Result<Packed> {
    let input = Input::open(path)?;
    let opening = input.bytes(0, HEADER_BYTES + 12)?;
    let (offset, dictionary) = match opening.strip_prefix(b"\x93NUMPY") {
        Some(&[1, _, a, b, ref rest @ ..]) => (10, rest.get(..u16::from_le_bytes([a, b]).into())),
        Some(&[_, _, a, b, c, d, ref rest @ ..]) => {
            (12, rest.get(..u32::from_le_bytes([a, b, c, d]) as usize))
        }
        _ => bail!("it does not start as a NumPy file does; check its extension"),
    };
    let Some(dictionary) = dictionary else {
        bail!("its header is cut short, or over the limit of {HEADER_BYTES} bytes")
    };
    // A plain array has one dictionary and one tuple. Parsing deeper nests takes exponential time.
    let brackets = dictionary.iter().filter(|byte| b"{[(".contains(byte)).count();
    ensure!(
        brackets <= 2,
        "it holds records with named fields; save a plain array of (samples, channels)"
    );
    let header =
        Header::from_reader(&mut &opening[..]).map_err(|_| invalid("its header is damaged"))?;
    let description = header.type_descriptor.as_string().map_or("", String::as_str);
    let (kind, width) = match *description.as_bytes() {
        [_, b'f', width @ (b'2' | b'4' | b'8')] => (Kind::Float, width),
        [_, b'i', width @ (b'1' | b'2' | b'4' | b'8')] => (Kind::Signed, width),
        [_, b'u' | b'b', width @ (b'1' | b'2' | b'4' | b'8')] => (Kind::Unsigned, width),
        _ => bail!(
            "it holds values of type {description:?}, not real numbers; save it with .astype(float)"
        ),
    };
    let (frames, channels) = match header.shape[..] {
        [frames] => (frames, 1),
        [frames, channels] => (frames, channels),
        ref shape => bail!("its shape is {shape:?}; save an array of (samples, channels)"),
    };
    ensure!(frames > 0 && channels > 0, "it holds no samples: its shape is ({frames}, {channels})");
    let encoding =
        Encoding { kind, width: (width - b'0').into(), big_endian: description.starts_with('>') };
    let (offset, planar) = (offset + dictionary.len() as u64, header.layout.is_fortran());
    Ok(Packed { input, offset, encoding, scale: Scale::NONE, frames, channels, planar })
}

/// How many whole frames the file has room for.
fn frames_present(array: &Packed) -> usize {
    ((array.input.len - array.offset) / array.encoding.width as u64 / array.channels as u64)
        as usize
}

pub fn open(path: &Path) -> io::Result<Opened> {
    let (mut array, mut notes) = (array(path)?, Notes::new());
    if is_transposed(array.frames, array.channels) {
        (array.frames, array.channels, array.planar) =
            (array.channels, array.frames, !array.planar);
        notes.push(format!(
            "its shape is ({}, {}), so it is read as (channels, samples)",
            array.channels, array.frames
        ));
    }
    check_channels(array.channels)?;
    let present = frames_present(&array);
    let intact = present >= array.frames;
    if !intact {
        ensure!(
            !array.planar || array.channels == 1,
            "it is cut short, and whole channels are missing"
        );
        notes.push(cut_short(present, array.frames as u64, "samples"));
        array.frames = present;
    }
    let resolution = (array.encoding.kind != Kind::Float).then_some(1.0);
    let mut channels = numbered(array.channels, Role::Sensor, resolution);
    let mut opening = array.frames(0, array.frames.min(GLANCE_ROWS))?;
    if opening.column(0).iter().is_sorted_by(|earlier, later| earlier < later) {
        opening = array.frames(0, array.frames.min(OPENING_ROWS))?;
    }
    let (_, rate) = find_clock(&mut channels, false, opening.view(), &mut notes);
    Ok(Opened { notes, copyable: intact, ..Opened::new(channels, rate, Some(array.frames), array) })
}

pub fn read_table(path: &Path) -> io::Result<Table> {
    let array = array(path)?;
    ensure!(
        array.channels <= COLUMNS,
        "it has {} columns, and the limit is {COLUMNS}",
        array.channels
    );
    ensure!(frames_present(&array) >= array.frames, "it is cut short");
    let data = array.frames(0, array.frames)?;
    let columns = data.columns().into_iter().zip(1..);
    let columns = columns.map(|(values, n)| Column {
        name: format!("column{n}"),
        values: Values::Numbers(values.to_vec()),
    });
    Ok(Table { columns: columns.collect() })
}

pub fn write_table(table: &Table, out: &mut File) -> io::Result<()> {
    let mut data = Array2::zeros((table.rows(), table.columns.len()));
    for (column, mut place) in table.columns.iter().zip(data.columns_mut()) {
        match &column.values {
            Values::Numbers(numbers) => {
                place.iter_mut().zip(numbers).for_each(|(to, from)| *to = *from)
            }
            Values::Text(_) => {
                bail!("column {} holds text, which .npy cannot; write .csv", column.name)
            }
        }
    }
    let mut writer = Writer::new(data.ncols(), out)?;
    writer.push(data.view(), out)?;
    writer.finish(out, &mut Notes::new())
}

pub struct Writer {
    header: Header,
}

impl Writer {
    pub fn new(channels: usize, out: &mut File) -> io::Result<Self> {
        let type_descriptor = "'<f8'".parse().expect("this is a Python string");
        let header = Header { type_descriptor, layout: Layout::Standard, shape: vec![0, channels] };
        let mut writer = Self { header };
        writer.finish(out, &mut Notes::new())?;
        Ok(writer)
    }
}

impl Sink for Writer {
    fn push(&mut self, block: ArrayView2<f64>, out: &mut File) -> io::Result<()> {
        self.header.shape[0] += block.nrows();
        write_frames(block, Encoding::F64, Scale::NONE, out).map(drop)
    }

    /// The header is padded to 128 bytes for any length, so it can be written over.
    fn finish(&mut self, out: &mut File, _: &mut Notes) -> io::Result<()> {
        out.rewind()?;
        io::Write::write_all(out, &self.header.to_bytes().map_err(invalid)?)
    }
}
