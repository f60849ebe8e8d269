//! BrainVision: a header, a data file of binary or written numbers, and a file of markers.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use encoding_rs::{UTF_8, WINDOWS_1252};
use ndarray::Array2;
use unbraid::{Annotation, Channel};

use super::beside;
use super::text::Dialect;
use crate::binary::{Encoding, Input, Kind, Packed, Scale, read_limited};
use crate::error::{bail, ensure};
use crate::limits::{ANNOTATION_BYTES, HEADER_BYTES, check_channels, check_rate};
use crate::roles;
use crate::source::{Notes, Opened, Source, cut_short};

const COMMON: &str = "common infos";
const BINARY: &str = "binary infos";
const ASCII: &str = "ascii infos";

/// The entries of a header or marker file, by section and key in lower case.
struct Entries(HashMap<(String, String), String>);

impl Entries {
    fn read(path: &Path, limit: usize) -> io::Result<Self> {
        let bytes = read_limited(path, limit)?;
        // The format's own rule: a file is in the Windows code page unless it says otherwise.
        let says_utf8 =
            memchr::memmem::find(&bytes.to_ascii_lowercase(), b"codepage=utf-8").is_some();
        let (text, ..) = if says_utf8 { UTF_8 } else { WINDOWS_1252 }.decode(&bytes);
        let (mut section, mut entries) = (String::new(), HashMap::new());
        for line in text.lines().map(str::trim).filter(|line| !line.starts_with(';')) {
            if let Some(name) = line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
                section = name.chars().take(32).collect::<String>().to_lowercase();
            } else if let Some((key, value)) = line.split_once('=') {
                entries
                    .insert((section.clone(), key.trim().to_lowercase()), value.trim().to_string());
            }
        }
        Ok(Self(entries))
    }

    fn get(&self, section: &str, key: &str) -> Option<&str> {
        self.0.get(&(section.into(), key.to_lowercase())).map(String::as_str)
    }

    fn common(&self, key: &str) -> Option<&str> {
        self.get(COMMON, key)
    }

    fn is(&self, section: &str, key: &str, value: &str) -> bool {
        self.get(section, key).is_some_and(|own| own.eq_ignore_ascii_case(value))
    }

    /// An optional count, which is zero by default.
    fn count(&self, section: &str, key: &str) -> usize {
        self.get(section, key).and_then(|count| count.parse().ok()).unwrap_or(0)
    }

    fn number<T: std::str::FromStr>(&self, key: &str) -> io::Result<T> {
        match self.common(key).map(str::parse) {
            Some(Ok(number)) => Ok(number),
            _ => bail!("its header has no valid {key} under [Common Infos]"),
        }
    }
}

/// An entry's comma-separated fields, in which `\1` stands for a comma.
fn fields(entry: &str) -> Vec<String> {
    entry.split(',').map(|field| field.trim().replace("\\1", ",")).collect()
}

/// The file that the header names. People rename the three files without editing the header, so
/// the header's own name is tried next.
fn companion(header: &Path, name: &str, notes: &mut Notes) -> Option<PathBuf> {
    let stem = header.file_stem()?.to_string_lossy();
    let name = name.rsplit(['/', '\\']).next()?.replace("$b", &stem);
    let named = header.with_file_name(&name);
    if named.is_file() {
        return Some(named);
    }
    let renamed = beside(
        header,
        &name.rsplit_once('.').filter(|(_, extension)| !extension.is_empty())?.1.to_lowercase(),
    )?;
    notes.push(format!("it names {name}, which is not there, so {} is read", renamed.display()));
    Some(renamed)
}

pub fn open(path: &Path) -> io::Result<Opened> {
    let (header, mut notes) = (Entries::read(path, HEADER_BYTES)?, Notes::new());
    let count: usize = header.number("NumberOfChannels")?;
    check_channels(count)?;
    let rate = check_rate(1e6 / header.number::<f64>("SamplingInterval")?)?;
    let in_time =
        header.common("DataType").is_none() || header.is(COMMON, "DataType", "TIMEDOMAIN");
    ensure!(in_time, "it holds spectra or complex numbers, not a recording");
    let name = header.common("DataFile").unwrap_or("");
    let Some(data) = companion(path, name, &mut notes) else {
        bail!("its data file {name:?} is not beside it")
    };
    let planar = header.is(COMMON, "DataOrientation", "VECTORIZED");
    let (frames, whole_numbers, samples): (_, _, Box<dyn Source>) =
        if header.is(COMMON, "DataFormat", "BINARY") {
            let packed = binary(&header, &data, count, planar, &mut notes)?;
            (packed.frames, packed.encoding.kind != Kind::Float, Box::new(packed))
        } else {
            let values = ascii(&header, &data, count, planar)?;
            (values.nrows(), false, Box::new(values))
        };

    let (mut channels, mut gains) = (Vec::new(), Vec::new());
    for number in 1..=count {
        let fields = fields(header.get("channel infos", &format!("ch{number}")).unwrap_or(""));
        let field =
            |index: usize| fields.get(index).map(String::as_str).filter(|field| !field.is_empty());
        let Some(gain) = field(2).unwrap_or("1").parse().ok().filter(|gain: &f64| gain.is_finite())
        else {
            bail!("the resolution of Ch{number} is not a number");
        };
        let label = field(0).map_or_else(|| format!("ch{number}"), String::from);
        let resolution = whole_numbers.then_some(f64::abs(gain));
        channels.push(Channel {
            unit: field(3).unwrap_or("µV").into(),
            resolution,
            ..roles::signal(&label)
        });
        gains.push(gain);
    }

    let mut opened = Opened::new(channels, Some(rate), Some(frames), Scaled { samples, gains });
    opened.companions.push(data);
    if let Some(name) = header.common("MarkerFile").filter(|name| !name.is_empty()) {
        match companion(path, name, &mut notes) {
            Some(markers) => {
                opened.head.annotations =
                    annotations(&Entries::read(&markers, ANNOTATION_BYTES)?, rate)?;
                opened.companions.push(markers);
            }
            None => notes
                .push(format!("its marker file {name} is not beside it, so it has no annotations")),
        }
    }
    Ok(Opened { notes, ..opened })
}

fn binary(
    header: &Entries,
    data: &Path,
    channels: usize,
    planar: bool,
    notes: &mut Notes,
) -> io::Result<Packed> {
    let (kind, width) =
        match header.get(BINARY, "BinaryFormat").unwrap_or("INT_16").to_uppercase().as_str() {
            "INT_16" => (Kind::Signed, 2),
            "UINT_16" => (Kind::Unsigned, 2),
            "INT_32" => (Kind::Signed, 4),
            "IEEE_FLOAT_32" => (Kind::Float, 4),
            other => bail!("its BinaryFormat {other} is not known"),
        };
    let big_endian = kind != Kind::Float && header.is(BINARY, "UseBigEndianOrder", "YES");
    let (input, offset) = (Input::open(data)?, header.count(BINARY, "DataOffset") as u64);
    let bytes =
        input.len.saturating_sub(offset).saturating_sub(header.count(BINARY, "TrailerSize") as u64);
    let frame_bytes = (width * channels) as u64;
    let present = (bytes / frame_bytes) as usize;
    let claimed = header
        .number("DataPoints")
        .ok()
        .filter(|&points| points > 0)
        .unwrap_or(bytes.div_ceil(frame_bytes));
    if claimed > present as u64 {
        ensure!(
            !planar,
            "its data file {} is cut short, and whole channels are missing",
            data.display()
        );
        notes.push(cut_short(present, claimed, "samples"));
    }
    let (frames, encoding) =
        (if planar { claimed as usize } else { present }, Encoding { kind, width, big_endian });
    Ok(Packed { input, offset, encoding, scale: Scale::NONE, frames, channels, planar })
}

/// Numbers between blanks, with a line for each frame, or for each channel if `planar`.
fn ascii(header: &Entries, data: &Path, channels: usize, planar: bool) -> io::Result<Array2<f64>> {
    let (text, mut dialect) = (read_limited(data, isize::MAX as usize)?, Dialect::of_line(b""));
    dialect.decimal = if header.is(ASCII, "DecimalSymbol", ",") { b',' } else { b'.' };
    let (mut values, mut rows, mut width) = (Vec::new(), 0, (!planar).then_some(channels));
    for (line, number) in
        text.split(|&byte| byte == b'\n').zip(1..).skip(header.count(ASCII, "SkipLines"))
    {
        let cells = line.split(u8::is_ascii_whitespace).filter(|cell| !cell.is_empty());
        let row: Option<Vec<f64>> = cells
            .skip(header.count(ASCII, "SkipColumns"))
            .map(|cell| dialect.number(cell))
            .collect();
        match row {
            Some(row) if row.is_empty() => {}
            Some(row) if row.len() == *width.get_or_insert(row.len()) => {
                values.extend(row);
                rows += 1;
            }
            _ => bail!("line {number} of {} is not a full row of numbers", data.display()),
        }
    }
    let values =
        Array2::from_shape_vec((rows, width.unwrap_or(0)), values).expect("the rows are full");
    ensure!(
        !planar || rows == channels,
        "{} has {rows} of its {channels} channels",
        data.display()
    );
    Ok(if planar { values.reversed_axes() } else { values })
}

/// Markers are named `type/description`, as in MNE. Their positions count from 1.
fn annotations(markers: &Entries, rate: f64) -> io::Result<Vec<Annotation>> {
    let mut entries: Vec<(&String, &String)> = markers
        .0
        .iter()
        .filter(|((section, _), _)| section == "marker infos")
        .map(|((_, key), entry)| (key, entry))
        .collect();
    entries.sort_by_key(|&(key, _)| (key.len(), key));
    let mut annotations = Vec::new();
    for (key, entry) in entries {
        let fields = fields(entry);
        let number = |index: usize| fields.get(index).and_then(|field| field.parse::<u64>().ok());
        let Some(position) = number(2) else { bail!("marker {key} has no position") };
        if fields[0] != "New Segment" || position > 1 {
            let points = number(3).filter(|&points| points > 1).unwrap_or(0);
            let text = format!("{}/{}", fields[0], fields[1]).trim_matches('/').into();
            annotations.push(Annotation {
                onset: position.saturating_sub(1) as f64 / rate,
                duration: points as f64 / rate,
                text,
            });
        }
    }
    Ok(annotations)
}

/// Samples with a resolution for each channel.
struct Scaled {
    samples: Box<dyn Source>,
    gains: Vec<f64>,
}

impl Source for Scaled {
    fn read(&mut self, start: usize, frames: usize, notes: &mut Notes) -> io::Result<Array2<f64>> {
        let mut data = self.samples.read(start, frames, notes)?;
        data *= &ndarray::aview1(&self.gains);
        Ok(data)
    }
}
