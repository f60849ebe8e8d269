//! Reading and writing files, through the public API.

mod annotations;
mod classifiers;
mod conformance;
mod edf;
mod limits;
mod outputs;
mod properties;
mod streams;
mod tables;
mod text;
mod wav;

use std::path::PathBuf;

use ndarray::Array2;
use unbraid::Recording;
use unbraid_io::{Outputs, Reader};

/// A folder that is removed after the test.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<String> =
            entries.map(|entry| entry.unwrap().file_name().display().to_string()).collect();
        names.sort();
        names
    }

    /// The recording in a file with these contents, and the notes on it.
    fn read(&self, name: &str, contents: impl AsRef<[u8]>) -> (Recording, String) {
        let mut reader = Reader::open(&[self.file(name, contents)], None).unwrap();
        (reader.read_all().unwrap(), reader.notes().join("\n"))
    }

    /// Why a file with these contents is refused. The message must name the file.
    fn refusal(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let message = unbraid_io::read(self.file(name, contents)).unwrap_err().to_string();
        assert!(message.contains(name), "{message}");
        message
    }

    /// The bytes of a copy of `name` whose samples `change` has altered, and the notes on it.
    fn rewrite(&self, name: &str, change: impl FnOnce(&mut Array2<f64>)) -> (Vec<u8>, String) {
        let mut reader = Reader::open(&[self.path(name)], None).unwrap();
        let mut recording = reader.read_all().unwrap();
        change(&mut recording.data);
        let (copy, mut outputs) =
            (self.path(&format!("copy-{name}")), Outputs::protecting(reader.files()));
        outputs.write_like(&copy, &recording, &reader).unwrap();
        let notes = outputs.commit().unwrap().join("\n");
        (std::fs::read(copy).unwrap(), notes)
    }
}

/// A folder of real data, or `None` after saying that the test is skipped.
fn real_data(name: &str) -> Option<PathBuf> {
    let folder = std::env::var_os("UNBRAID_DATA").map(|folder| PathBuf::from(folder).join(name));
    if folder.is_none() {
        eprintln!("skipped: UNBRAID_DATA is not set");
    }
    folder
}

/// Irregular values between -1 and 1.
fn noise(samples: usize, channels: usize) -> Array2<f64> {
    Array2::from_shape_fn((samples, channels), |(row, column)| {
        ((row * row + 31 * column + 1) as f64 * 12.9898).sin()
    })
}

/// The values, in a form in which NaN equals NaN.
fn comparable(data: &Array2<f64>) -> Array2<Option<f64>> {
    data.mapv(|value| (!value.is_nan()).then_some(value))
}

fn labels(recording: &Recording) -> Vec<&str> {
    recording.channels.iter().map(|channel| channel.label.as_str()).collect()
}

fn events(recording: &Recording) -> Vec<(f64, f64, &str)> {
    recording
        .annotations
        .iter()
        .map(|event| (event.onset, event.duration, event.text.as_str()))
        .collect()
}

#[track_caller]
fn assert_says(message: &str, words: &str) {
    assert!(message.contains(words), "{message:?} does not say {words:?}");
}
