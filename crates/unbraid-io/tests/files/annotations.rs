//! Annotations in files of their own, and the formats that come as several files.

use ndarray::array;
use unbraid_io::{Outputs, Reader};

use crate::{Folder, assert_says, comparable, events, labels, wav};

fn beside(name: &str, text: &str) -> Vec<(f64, f64, String)> {
    let folder = Folder::new();
    folder.file(name, text);
    let mut reader =
        Reader::open(&[folder.file("take.1.wav", wav::pcm(1, &[0; 8], None))], None).unwrap();
    reader.add_label_files().unwrap();
    events(reader.head())
        .into_iter()
        .map(|(onset, duration, text)| (onset, duration, text.into()))
        .collect()
}

#[test]
fn label_files_are_found_and_read() {
    for (name, text) in [
        ("take.1.txt", "0.500000\t0.750000\tdry cough\n\\\t100.0\t900.0\n2.000000\t2.000000\t7\n"),
        ("take.1.csv", "onset,duration,description\n2,,7\n0.5,0.25,dry cough\n"),
        ("take.1_events.tsv", "onset\tduration\ttrial_type\n0.5\t0.25\tdry cough\n2\tn/a\t7\n"),
        ("take.1.labels.csv", "Label;Start (ms);End\ndry cough;500;750\n7;2000;2000\n"),
        ("take.1.ann.csv", "sample,length,symbol\n4000,2000,dry cough\n16000,0,7\n"),
        ("take.1.events.CSV", "start time,end time,event\n0:00.5,0:00.75,dry cough\n0:02,0:02,7\n"),
    ] {
        assert_eq!(
            beside(name, text),
            [(0.5, 0.25, "dry cough".into()), (2.0, 0.0, "7".into())],
            "{name}"
        );
    }
    assert_eq!(beside("take.1.txt", "1.5\t1.5\tclick\n"), [(1.5, 0.0, "click".into())]);
}

#[test]
fn other_files_of_the_same_name_are_no_labels() {
    for text in ["time,ch1\n0,0.5\n0.1,0.7\n", "time,event,score\n1,V,0.9\n", "Recorded at home.\n"]
    {
        assert_eq!(beside("take.1.csv", text), []);
    }
}

#[test]
fn a_wfdb_record_has_its_gaps_and_symbols() {
    let folder = Folder::new();
    // Format 212 packs 0x123 and -2048, then -1 and 0x010.
    let data = folder.file("x.dat", [0x23, 0x81, 0x00, 0xFF, 0x0F, 0x10]);
    let words: [u16; 9] =
        [5 << 10 | 25, 61 << 10 | 1, 59 << 10, 1, 0, 22 << 10 | 39, 63 << 10 | 2, 0x6968, 0];
    folder.file("x.atr", words.map(u16::to_le_bytes).as_flattened());
    let (recording, notes) = folder.read(
        "x.hea",
        "# note\nx 2 100 3\nx.dat 212 2(1)/uV 12 0 0 0 0 lead I\nx.dat 212 4 12 8\n",
    );
    assert_eq!(comparable(&recording.data), comparable(&array![[145.0, f64::NAN], [-1.0, 2.0]]));
    assert_eq!(labels(&recording), ["lead I", "ch2"]);
    assert_eq!(events(&recording), [(0.25, 0.0, "V"), (656.0, 0.0, "hi")]);
    assert_says(&notes, "cut short: 2 of 3");

    let reader = Reader::open(&[&data], Some(50.0)).unwrap();
    assert_eq!(events(reader.head())[0], (0.5, 0.0, "V"));
    for name in ["x.hea", "x.dat", "x.atr"] {
        assert!(Outputs::protecting(reader.files()).reserve(folder.path(name)).is_err());
    }
}

#[test]
fn a_renamed_brainvision_set_still_opens() {
    let folder = Folder::new();
    folder.file("new.eeg", [1_i16, 2, 3, -4].map(i16::to_le_bytes).as_flattened());
    folder.file("new.vmrk", "[Marker Infos]\nMk1=New Segment,,1,1,0\nMk2=Stimulus,S\\1 1,2,5,0\n");
    let header = b"[Common Infos]\nDataFile=old.eeg\nMarkerFile=old.vmrk\nDataFormat=BINARY\nDataOrientation=VECTORIZED\n\
        NumberOfChannels=2\nSamplingInterval=4000\n[Binary Infos]\nBinaryFormat=INT_16\n[Channel Infos]\nCh1=Fp1,,0.5,\xb5V\nCh2=Fp2,,\n";
    let (recording, notes) = folder.read("new.vhdr", header);
    assert_eq!(
        (&recording.data, recording.channels[0].unit.as_str()),
        (&array![[0.5, 3.0], [1.0, -4.0]], "µV")
    );
    assert_eq!(events(&recording), [(0.004, 0.02, "Stimulus/S, 1")]);
    assert_says(&notes, "old.eeg");
}

#[test]
fn brainvision_samples_may_be_text() {
    let folder = Folder::new();
    for (order, skipped, text) in [
        ("MULTIPLEXED", "Lines", "Fp1 Fp2\r\n1,5 3\r\n2 -4\r\n"),
        ("VECTORIZED", "Columns", "Fp1  1,5 2\nFp2  3 -4\n"),
    ] {
        folder.file("x.dat", text);
        let header = format!(
            "[Common Infos]\nDataFile=x.dat\nDataFormat=ASCII\nDataOrientation={order}\nNumberOfChannels=2\n\
             SamplingInterval=4000\n[ASCII Infos]\nDecimalSymbol=,\nSkip{skipped}=1\n[Channel Infos]\nCh1=Fp1,,2\n"
        );
        let (recording, _) = folder.read("x.vhdr", header);
        assert_eq!(recording.data, array![[3.0, 3.0], [4.0, -4.0]]);
        assert_eq!(unbraid_io::read(folder.path("x.dat")).unwrap(), recording);
    }
}
