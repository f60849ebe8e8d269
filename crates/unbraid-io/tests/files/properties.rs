//! What holds for every format that is written.

use ndarray::{Array2, Axis, s};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use unbraid::Recording;
use unbraid_io::{Outputs, Reader};

use crate::{Folder, noise};

/// Each format's name, and its error as a share of a channel's range.
const FORMATS: [(&str, f64); 6] = [
    ("x.npy", 0.0),
    ("x.csv", 0.0),
    ("x.tsv", 0.0),
    ("x.wav", 1e-5),
    ("x.edf", 1e-5),
    ("x.bdf", 1e-7),
];

fn sensors(recording: &Recording) -> Array2<f64> {
    recording.data.select(Axis(1), &recording.sensors())
}

fn read_in_blocks(path: &std::path::Path, frames: usize) -> Array2<f64> {
    let mut reader = Reader::open(&[path], None).unwrap();
    let mut data = reader.head().data.clone();
    while let Some(block) = reader.next_block(frames).unwrap() {
        assert!(data.nrows().is_multiple_of(frames), "only the last block may be short");
        data.append(Axis(0), block.view()).unwrap();
    }
    data
}

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_is_written_is_read_back(
        (samples, channels, block) in (20..400_usize, 1..9_usize, 1..50_usize),
        (exponent, offset) in (-9..6, -50.0..50.0),
        rate in prop::sample::select(vec![1.0, 128.0, 360.0, 500.0, 44_100.0]),
        by_channel: bool,
    ) {
        let scale = 10_f64.powi(exponent);
        let mut data = if by_channel { noise(channels, samples).reversed_axes() } else { noise(samples, channels) };
        data.mapv_inplace(|value| (value + offset) * scale);
        let (folder, recording) = (Folder::new(), Recording::new(data, Some(rate)));
        for (name, tolerance) in FORMATS {
            unbraid_io::write(folder.path(name), &recording).unwrap();
            let found = unbraid_io::read(folder.path(name)).unwrap();
            prop_assert!(name == "x.npy" || (found.rate.unwrap() / rate - 1.0).abs() < 1e-12, "{} has {:?}", name, found.rate);
            // Bounds of eight characters may round a tiny range far outward.
            let slack = if name.ends_with("df") && exponent < -3 { 8.0 } else { 1.0 };
            let error = (sensors(&found) - &recording.data).fold(0.0, |most: f64, error| most.max(error.abs()));
            prop_assert!(error <= 2.0 * scale * tolerance * slack, "{} is off by {}", name, error / scale);
            prop_assert_eq!(read_in_blocks(&folder.path(name), block), found.data);
        }
    }
}

#[test]
fn blocks_and_threads_change_no_byte() {
    let (folder, recording) = (Folder::new(), Recording::new(noise(70_001, 5), Some(250.0)));
    for (name, _) in FORMATS {
        unbraid::with_threads(Some(1), || unbraid_io::write(folder.path(name), &recording))
            .unwrap();
        let (path, mut outputs) = (folder.path(&format!("blocks-{name}")), Outputs::default());
        let mut writer = outputs.writer(&path, &recording).unwrap();
        recording
            .data
            .axis_chunks_iter(Axis(0), 9973)
            .for_each(|block| writer.push(block).unwrap());
        outputs.finish(writer).unwrap();
        outputs.commit().unwrap();
        let bytes = std::fs::read(&path).unwrap();
        assert!(bytes == std::fs::read(folder.path(name)).unwrap(), "{name}");
        assert!(read_in_blocks(&path, 4099) == unbraid_io::read(&path).unwrap().data, "{name}");
        assert!(folder.rewrite(name, |_| {}).0 == bytes, "{name}");
    }
}

#[test]
fn a_file_cut_at_any_byte_gives_its_start_and_says_so() {
    let (folder, recording) = (Folder::new(), Recording::new(noise(12, 2), Some(4.0)));
    for (name, _) in FORMATS {
        unbraid_io::write(folder.path(name), &recording).unwrap();
        let (bytes, whole) = (
            std::fs::read(folder.path(name)).unwrap(),
            unbraid_io::read(folder.path(name)).unwrap(),
        );
        let mut partial_reads = 0;
        for length in 0..bytes.len() {
            let Ok(mut reader) = Reader::open(&[folder.file(name, &bytes[..length])], None) else {
                continue;
            };
            let Ok(part) = reader.read_all() else { continue };
            // Text does not state its length, and its last number may have lost digits unseen.
            let text = name.ends_with("sv");
            let rows = part.data.nrows() - usize::from(text);
            assert!(
                rows == 0 || part.data.slice(s![..rows, ..]) == whole.data.slice(s![..rows, ..]),
                "{name} at {length}"
            );
            assert!(text || reader.notes().join(" ").contains("cut short"), "{name} at {length}");
            partial_reads += 1;
        }
        assert!(partial_reads > 20, "{name}");
    }
}
