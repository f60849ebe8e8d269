//! What must hold for any bytes. An error is fine; a panic, a hang or a huge allocation is not.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use ndarray::{Array2, Axis};
use tempfile::TempDir;
use unbraid::learn::{Clip, Data};
use unbraid::{Column, Progress, Recording, Table, Values};
use unbraid_io::{FrameFormat, FrameReader, Model, Outputs, Reader};

/// Divides the input among the files of one recording.
const SEPARATOR: &[u8] = b"\n~~~~\n";

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());

fn file(name: &str, bytes: &[u8]) -> PathBuf {
    let path = FOLDER.path().join(name);
    fs::write(&path, bytes).unwrap();
    path
}

fn find(bytes: &[u8], part: &[u8]) -> Option<usize> {
    bytes.windows(part.len()).position(|window| window == part)
}

fn same<'a>(a: impl IntoIterator<Item = &'a f64>, b: impl IntoIterator<Item = &'a f64>) -> bool {
    let value = |value: &f64| (!value.is_nan()).then_some(*value);
    a.into_iter().map(value).eq(b.into_iter().map(value))
}

/// Blocks equal the whole, and a copy with no sample changed reads the same.
pub fn recording(names: &[&str], mut bytes: &[u8]) {
    for name in names {
        let end = find(bytes, SEPARATOR).filter(|_| names.len() > 1).unwrap_or(bytes.len());
        file(name, &bytes[..end]);
        bytes = bytes.get(end + SEPARATOR.len()..).unwrap_or_default();
    }
    let path = FOLDER.path().join(names[0]);
    let Ok(mut reader) = Reader::open(&[&path], None) else { return };
    let Ok(whole) = reader.read_all() else { return };
    assert_eq!(whole.data.ncols(), whole.channels.len());

    let (mut again, mut blocks) = (Reader::open(&[&path], None).unwrap(), Vec::new());
    while let Some(block) = again.next_block(whole.data.nrows() / 3 + 1).unwrap() {
        blocks.extend(block.iter());
    }
    assert!(same(&blocks, &whole.data));

    let (copy, mut outputs) =
        (FOLDER.path().join(format!("copy-{}", names[0])), Outputs::default());
    if names.len() == 1 && outputs.write_like(&copy, &whole, &reader).is_ok() {
        outputs.commit().unwrap();
        assert!(same(&unbraid_io::read(&copy).unwrap().data, &whole.data));
    }
    // Odd rates, labels and values must not upset the writer with the most to decide.
    let converted = FOLDER.path().join("converted.bdf");
    if whole.data.len() < 256 && unbraid_io::write(&converted, &whole).is_ok() {
        assert_eq!(unbraid_io::read(&converted).unwrap().data.nrows(), whole.data.nrows());
    }
}

pub fn table(bytes: &[u8]) {
    if let Ok(table) = unbraid_io::read_table(file("x.csv", bytes)) {
        // Writing checks that the columns are equally long.
        unbraid_io::write_table(FOLDER.path().join("copy.csv"), &table).unwrap();
    }
}

pub fn labels(bytes: &[u8]) {
    for annotation in unbraid_io::read_labels(file("x.txt", bytes), Some(100.0)).unwrap_or_default()
    {
        assert!(annotation.onset.is_finite() && annotation.duration >= 0.0);
    }
}

/// The frames do not depend on how the bytes arrive.
pub fn stream(bytes: &[u8]) {
    let [format, cut, bytes @ ..] = bytes else { return };
    let channels = usize::from(format / 4 % 4) + 1;
    let format = [FrameFormat::F32le, FrameFormat::S16le, FrameFormat::Csv, FrameFormat::Csv]
        [usize::from(format % 4)];
    let values = |cut: usize| {
        let (first, second) = bytes.split_at(cut.min(bytes.len()));
        let mut reader =
            FrameReader::new(std::io::Read::chain(first, second), format, channels).unwrap();
        std::iter::from_fn(|| reader.read().ok()?).flatten().collect::<Vec<f64>>()
    };
    assert!(same(&values(0), &values(usize::from(*cut))));
}

/// The input is a model's JSON header, a zero byte and its tensors. The length and the checksum
/// are put right, or no change would get past them.
pub fn model(bytes: &[u8]) {
    let _ = Model::from_bytes(bytes);
    let Some(length) = find(bytes, b"\0") else { return };
    let mut file =
        [&(length as u64).to_le_bytes(), &bytes[..length], &bytes[length + 1..]].concat();
    let key = br#"checksum\":\""#;
    let Some(at) = find(&file, key).map(|at| at + key.len()).filter(|at| at + 16 <= file.len())
    else {
        return;
    };
    file[at..at + 16].fill(b'0');
    let checksum = format!("{:016x}", twox_hash::XxHash64::oneshot(0, &file));
    file[at..at + 16].copy_from_slice(checksum.as_bytes());
    if let Ok(model) = Model::from_bytes(&file) {
        Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
        apply(model);
    }
}

/// A model that loads may refuse its input, but must not panic on it.
fn apply(model: Model) {
    let signal = |frames, channels| {
        Array2::from_shape_fn((frames, channels), |(row, column)| {
            ((row * row + 7 * column) as f64).sin()
        })
    };
    match model {
        Model::Separation(separator) => {
            let mut recording = Recording::new(signal(300, separator.channels()), separator.rate);
            name(&mut recording, separator.labels.iter().flatten());
            let _ = separator.apply(&recording);
        }
        Model::Online(mut stream) => {
            let _ = stream.sources(&mut signal(300, stream.online.channels()));
            let _ = stream.clean(&mut signal(30, stream.online.channels()), &[0]);
        }
        Model::Detector(detector) => {
            let mut recording =
                Recording::new(signal(300, detector.channels().len()), Some(detector.rate()));
            name(&mut recording, detector.channels().iter());
            let _ = detector.detect(&recording, Progress::SILENT);
        }
        Model::Classifier(predictor) => {
            let column = |name: &String| Column {
                name: name.clone(),
                values: Values::Numbers(vec![1.0, f64::NAN]),
            };
            let table = Table {
                columns: predictor.columns().unwrap_or_default().iter().map(column).collect(),
            };
            let clip = Clip {
                samples: signal(800, 1).iter().map(|&value| value as f32).collect(),
                rate: 8000.0,
            };
            let _ = predictor.predict(&Data::Table(&table));
            let _ = predictor.predict(&Data::Clips(&[clip]));
            for width in 1..=4 {
                let values = signal(12, width);
                let _ = predictor.predict(&Data::from(values.view()));
                let _ = predictor.predict(&Data::from(values.view().insert_axis(Axis(0))));
            }
        }
    }
}

fn name<'a>(recording: &mut Recording, labels: impl Iterator<Item = &'a String>) {
    recording
        .channels
        .iter_mut()
        .zip(labels)
        .for_each(|(channel, label)| channel.label = label.clone());
}
