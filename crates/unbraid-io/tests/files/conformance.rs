//! Other projects' test files, against what their reference readers give. Run with `--nocapture`
//! for the counts.

use std::path::Path;

use ndarray::{Array1, ArrayView1};
use serde_json::Value;
use unbraid::Recording;
use unbraid_io::{Outputs, Reader};

use crate::{Folder, comparable, real_data};

/// Checks each file of a format. `reference` picks the result that the file must give, or none if
/// it must be refused.
fn check(
    format: &str,
    reference: impl Fn(&Value) -> Option<&Value>,
    compare: impl Fn(&str, &Recording, &Value),
) {
    let Some(folder) = real_data(&format!("formats/{format}")) else { return };
    let expected: Value =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    let (mut equal, mut refused) = (0, 0);
    for (name, results) in expected["files"].as_object().unwrap() {
        match (unbraid_io::read(folder.join(name)), reference(results)) {
            (Ok(recording), Some(reference)) => {
                compare(name, &recording, reference);
                check_blocks_and_copy(&folder.join(name), &recording);
                equal += 1;
            }
            (Err(error), None) => {
                println!("  {error}");
                assert!(error.to_string().contains(name));
                refused += 1;
            }
            (Ok(_), None) => panic!("{name} should be refused"),
            (Err(error), Some(_)) => panic!("{error}"),
        }
    }
    assert!(equal > 0);
    println!("{format}: {equal} files give the reference values, {refused} are refused");
}

fn check_blocks_and_copy(path: &Path, whole: &Recording) {
    let (mut reader, mut start) = (Reader::open(&[path], None).unwrap(), 0);
    while let Some(block) = reader.next_block(whole.data.nrows() / 7 + 1).unwrap() {
        let rows = whole.data.slice(ndarray::s![start..start + block.nrows(), ..]).to_owned();
        assert!(comparable(&block) == comparable(&rows), "{path:?} differs in blocks");
        start += block.nrows();
    }
    assert_eq!(start, whole.data.nrows());
    if ["edf", "bdf", "wav", "npy"].map(Some).contains(&path.extension().unwrap().to_str()) {
        let (folder, mut outputs) = (Folder::new(), Outputs::default());
        let copy = folder.path(path.file_name().unwrap().to_str().unwrap());
        outputs.write_like(&copy, whole, &reader).unwrap();
        outputs.commit().unwrap();
        assert!(
            std::fs::read(copy).unwrap() == std::fs::read(path).unwrap(),
            "the copy of {path:?} differs"
        );
    }
}

fn accepted(result: &Value) -> Option<&Value> {
    result.get("error").is_none().then_some(result)
}

/// Checks a channel's first values and its sum, after both are multiplied by `factor`.
fn compare_channel(name: &str, values: ArrayView1<f64>, factor: f64, first: &Value, sum: &Value) {
    let known = || values.iter().filter(|value| !value.is_nan()).map(|value| value * factor);
    let (total, size) = (known().sum::<f64>(), known().map(f64::abs).sum::<f64>());
    assert!(
        (total - sum.as_f64().unwrap()).abs() <= 1e-10 * size,
        "{name}: the sum is {total}, not {sum}"
    );
    for (value, expected) in values.iter().zip(first.as_array().into_iter().flatten()) {
        let expected = expected.as_f64().unwrap();
        assert!(
            (value * factor - expected).abs()
                <= 1e-10 * (expected.abs() + size / values.len() as f64),
            "{name}: {value} is not {expected}"
        );
    }
}

fn compare_array(
    name: &str,
    recording: &Recording,
    expected: &Value,
    factor: impl Fn(usize) -> f64,
) {
    let (samples, channels) = recording.data.dim();
    assert_eq!(
        expected["shape_channels_samples"],
        serde_json::json!([channels, samples]),
        "{name}"
    );
    assert_eq!(recording.rate, expected["rate"].as_f64(), "{name}");
    assert_eq!(
        expected["nan"],
        recording.data.iter().filter(|value| value.is_nan()).count(),
        "{name}"
    );
    for (index, column) in recording.data.columns().into_iter().enumerate() {
        compare_channel(
            name,
            column,
            factor(index),
            &expected["first"][index],
            &expected["channel_sums"][index],
        );
        if let Some(label) = expected["labels"][index].as_str() {
            assert_eq!(recording.channels[index].label, label, "{name}");
        }
    }
}

#[test]
fn edf_agrees_with_edfio() {
    fn with_signals(results: &Value) -> Option<&Value> {
        accepted(&results["edfio"]).filter(|result| !result["signals"][0].is_null())
    }
    check("edf", with_signals, |name, recording, expected| {
        assert_eq!(expected["annotations"], recording.annotations.len(), "{name}");
        let signals = expected["signals"].as_array().unwrap();
        assert_eq!(signals.len(), recording.channels.len(), "{name}");
        for ((signal, channel), held) in
            signals.iter().zip(&recording.channels).zip(recording.data.columns())
        {
            assert_eq!(signal["label"], channel.label, "{name}");
            assert_eq!(
                signal["unit"],
                channel.unit.replace(|c: char| !c.is_ascii(), "\u{fffd}"),
                "{name}"
            );
            assert_eq!(signal["rate"].as_f64(), channel.rate.or(recording.rate), "{name}");
            let count = signal["n"].as_u64().unwrap() as usize;
            let own =
                Array1::from_shape_fn(count, |sample| held[(sample * held.len()).div_ceil(count)]);
            compare_channel(name, own.view(), 1.0, &signal["first"], &signal["sum"]);
        }
    });
}

#[test]
fn a_hypnogram_gives_its_annotations() {
    let Some(folder) = real_data("formats/edf") else { return };
    let stages =
        unbraid_io::read_labels(folder.join("edfio_SC4001EC-Hypnogram.edf"), None).unwrap();
    assert_eq!(stages.len(), 154);
    assert!(stages.windows(2).all(|pair| pair[0].onset + pair[0].duration == pair[1].onset));
}

#[test]
fn wav_agrees_with_scipy_or_soundfile() {
    // Where the two disagree, on 24 bits in four bytes, SciPy follows the block alignment.
    fn reference(results: &Value) -> Option<&Value> {
        accepted(&results["scipy"])
            .filter(|result| result["dtype"] != "uint8")
            .or(accepted(&results["soundfile"]))
    }
    check("wav", reference, |name, recording, expected| {
        let bits = match expected["dtype"].as_str().unwrap() {
            "int16" => 15,
            "int32" | ">i4" => 31,
            "int64" => 63,
            _ => 0,
        };
        compare_array(name, recording, expected, |_| 2_f64.powi(bits));
    });
}

#[test]
fn npy_agrees_with_numpy() {
    fn recording(results: &Value) -> Option<&Value> {
        accepted(&results["numpy"])
            .filter(|result| result["shape"][0] != 0 && result["shape"][2].is_null())
    }
    check("npy", recording, |name, recording, expected| {
        let shape = (
            expected["shape"][0].as_u64().unwrap() as usize,
            expected["shape"][1].as_u64().unwrap_or(1) as usize,
        );
        assert_eq!(recording.data.dim(), shape, "{name}");
        let flat = Array1::from_iter(recording.data.iter().copied());
        compare_channel(name, flat.view(), 1.0, &expected["first_c_order"], &expected["sum"]);
    });
}

#[test]
fn wfdb_agrees_with_wfdb_python() {
    check(
        "wfdb",
        |results| accepted(&results["wfdb"]),
        |name, recording, expected| {
            compare_array(name, recording, expected, |_| 1.0);
            assert_eq!(
                expected["units"],
                Value::from_iter(recording.channels.iter().map(|channel| channel.unit.clone()))
            );
        },
    );
}

#[test]
fn brainvision_agrees_with_mne() {
    check(
        "brainvision",
        |results| accepted(&results["mne"]),
        |name, recording, expected| {
            // MNE scales these units to their base, and drops markers past the end.
            compare_array(name, recording, expected, |channel| {
                match recording.channels[channel].unit.as_str() {
                    "µV" | "uV" | "µS" | "uS" => 1e-6,
                    "mV" => 1e-3,
                    "nV" => 1e-9,
                    _ => 1.0,
                }
            });
            let end = recording.data.nrows() as f64 / recording.rate.unwrap();
            assert_eq!(
                expected["annotations"],
                recording.annotations.iter().filter(|marker| marker.onset < end).count(),
                "{name}"
            );
        },
    );
}

#[test]
fn wfdb_annotations_equal_their_published_lists() {
    let Some(data) = real_data("") else { return };
    for record in ["105", "106", "116", "119", "200", "233"] {
        let reader = Reader::open(&[data.join(format!("mitdb/{record}.hea"))], None).unwrap();
        let listed =
            unbraid_io::read_labels(data.join(format!("mitdb/{record}.ann.csv")), Some(360.0))
                .unwrap();
        assert!(reader.head().annotations == listed, "{record}");
    }
    let reader = Reader::open(&[data.join("fecg/challenge2013/a01")], None).unwrap();
    let beats = std::fs::read_to_string(data.join("fecg/challenge2013/a01.beats.txt")).unwrap();
    let found =
        reader.head().annotations.iter().map(|beat| (beat.onset * 1000.0).round().to_string());
    assert!(found.eq(beats.split_whitespace()));
}
