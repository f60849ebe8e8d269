//! Headers that claim too much, and arrays of the wrong shape.

use crate::{Folder, assert_says, edf, noise, wav};

fn npy(dictionary: &str, values: impl IntoIterator<Item = f64>) -> Vec<u8> {
    let header = [
        b"\x93NUMPY\x01\0",
        &(dictionary.len() as u16 + 1).to_le_bytes()[..],
        dictionary.as_bytes(),
        b"\n",
    ];
    header.concat().into_iter().chain(values.into_iter().flat_map(f64::to_le_bytes)).collect()
}

fn shaped(shape: &str, values: impl IntoIterator<Item = f64>) -> Vec<u8> {
    npy(&format!("{{'descr': '<f8', 'fortran_order': False, 'shape': {shape}}}"), values)
}

#[test]
fn headers_past_the_limits_are_refused() {
    let folder = Folder::new();
    let signal = |samples| ("x", "", [0, 1, 0, 1], samples);
    let lopsided: Vec<_> = std::iter::once(signal(1_000_000)).chain([signal(1); 999]).collect();
    for (name, contents, words) in [
        ("x.edf", edf::header("", 1, &vec![signal(1); 9999]), "limit is 4096"),
        ("x.edf", edf::header("", 1, &lopsided), "limit"),
        ("x.edf", edf::header("", 1, &[signal(99_999_999)]), "cut short"),
        ("x.wav", wav::pcm(30_000, &[], None), "limit is 4096"),
        ("x.hea", b"x 1000000000 250\n".into(), "limit is 4096"),
        ("x.vhdr", b"[Common Infos]\nNumberOfChannels=1000000000\n".into(), "limit is 4096"),
        ("x.npy", shaped("(100000, 100000)", []), "limit is 4096"),
        ("x.npy", shaped("(2, 2, 2)", [0.0; 8]), "(samples, channels)"),
        ("x.npy", shaped(&format!("{}{}", "(".repeat(200), ")".repeat(200)), []), "plain array"),
        (
            "x.npy",
            npy("{'descr': '<c16', 'fortran_order': False, 'shape': (1, 1)}", [0.0; 2]),
            "not real numbers",
        ),
        ("x.xlsx", b"PK\x03\x04".into(), "save the sheet as CSV"),
    ] {
        assert_says(&folder.refusal(name, contents), words);
    }
}

#[test]
fn an_overstated_length_costs_nothing() {
    let folder = Folder::new();
    for (name, contents) in [
        ("x.npy", shaped("(1000000000000000, 2)", [5.0, 1.0, 2.0, 3.0, 4.0])),
        ("x.wav", wav::pcm(2, &[5, 1, 2, 3, 4], Some(4_000_000_000))),
    ] {
        let (recording, notes) = folder.read(name, contents);
        assert_eq!(recording.data.dim(), (2, 2));
        assert_says(&notes, "cut short");
    }
}

#[test]
fn channels_saved_as_rows_are_recognised() {
    let (folder, data) = (Folder::new(), noise(100_000, 3));
    let (recording, notes) = folder.read("x.npy", shaped("(3, 100000)", data.t().iter().copied()));
    assert_eq!(recording.data, data);
    assert_says(&notes, "(channels, samples)");
    let (copy, _) = folder.rewrite("x.npy", |data| *data *= 2.0);
    assert!(copy == shaped("(3, 100000)", data.t().iter().map(|value| 2.0 * value)));
}
