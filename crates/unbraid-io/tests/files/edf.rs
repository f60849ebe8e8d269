//! EDF files built by hand from the specification.

use ndarray::array;
use unbraid::{Annotation, Recording, Role};

use crate::{Folder, assert_says, comparable, events, labels, noise};

/// A signal's label, unit, physical and digital range, and samples in a record.
type Signal = (&'static str, &'static str, [i32; 4], usize);

const SIGNALS: [Signal; 5] = [
    ("Fp1", "µV", [-100, 100, -1000, 1000], 4),
    ("Fp2", "µV", [50, -50, -100, 100], 4),
    ("Resp", "", [0, 10, 0, 10], 2),
    ("Status", "", [0, 255, 0, 255], 4),
    ("EDF Annotations", "", [-1, 1, -32768, 32767], 16),
];

pub fn header(variant: &str, records: i64, signals: &[Signal]) -> Vec<u8> {
    let (count, length) = (signals.len(), 256 * (signals.len() + 1));
    let mut text = format!(
        "{:8}{:80}{:80}02.03.2410.20.30{length:<8}{variant:44}{records:<8}{:8}{count:<4}",
        "0", "P-17 F X Ada", "Startdate 02-MAR-2024 X X X", "1"
    );
    let mut field = |value: &dyn Fn(&Signal) -> String| text.extend(signals.iter().map(value));
    field(&|signal| format!("{:16}", signal.0));
    field(&|_| format!("{:80}", "electrode"));
    field(&|signal| format!("{:8}", signal.1));
    (0..4).for_each(|bound| field(&|signal| format!("{:<8}", signal.2[bound])));
    field(&|_| format!("{:80}", "HP:0.1Hz"));
    field(&|signal| format!("{:<8}", signal.3));
    field(&|_| " ".repeat(32));
    text.chars().map(|latin1| latin1 as u8).collect()
}

/// A file with a record for each annotation list. The samples count up from 1.
fn file(variant: &str, records: i64, lists: &[&str]) -> Vec<u8> {
    let mut bytes = header(variant, records, &SIGNALS);
    for (record, list) in (0..).zip(lists) {
        for samples in [4, 4, 2, 4_i16] {
            bytes
                .extend((1..=samples).flat_map(|sample| (record * samples + sample).to_le_bytes()));
        }
        bytes.extend(list.bytes().chain(std::iter::repeat(0)).take(32));
    }
    bytes
}

fn continuous(records: i64) -> Vec<u8> {
    file("EDF+C", records, &["+0.5\x14\x14\0+0.75\x150.5\x14a\x14ü\x14\0", "+1.5\x14\x14\0"])
}

#[test]
fn reads_scales_rates_roles_and_annotations() {
    let (recording, notes) = Folder::new().read("x.EDF", continuous(2));
    assert_eq!(
        (labels(&recording), recording.rate),
        (vec!["Fp1", "Fp2", "Resp", "Status"], Some(4.0))
    );
    let row = recording.data.row(5).mapv(|value| (value * 1e9).round() / 1e9);
    assert_eq!(row, array![0.6, -3.0, 3.0, 6.0]);
    assert_eq!(recording.data.column(2), array![1.0, 1.0, 2.0, 2.0, 3.0, 3.0, 4.0, 4.0]);
    let [first, second, slow, status] = &recording.channels[..] else { panic!() };
    assert_eq!(
        (first.unit.as_str(), first.resolution, second.resolution),
        ("µV", Some(0.1), Some(0.5))
    );
    assert_eq!((slow.role, slow.rate, status.role), (Role::Auxiliary, Some(2.0), Role::Auxiliary));
    assert_eq!(events(&recording), [(0.25, 0.5, "a"), (0.25, 0.5, "ü")]);
    assert_says(&notes, "Resp");
}

#[test]
fn the_file_decides_how_many_records_there_are() {
    let folder = Folder::new();
    for (claimed, note) in
        [(-1, ""), (1, "2 are there"), (99_999_999, "cut short: 2 of 99999999 records")]
    {
        let (recording, notes) = folder.read("x.edf", [continuous(claimed), vec![7; 9]].concat());
        assert_eq!(recording.data.nrows(), 8);
        assert_says(&notes, note);
    }
}

#[test]
fn annotations_stay_on_their_samples_across_gaps() {
    let lists =
        ["+0\x14\x14\0", "+10\x14\x14\0+10.5\x14late\x14\0", "+11\x14\x14\0+5\x14in gap\x14\0"];
    let (recording, notes) = Folder::new().read("x.edf", file("EDF+D", 3, &lists));
    assert_eq!(
        events(&recording),
        [(1.0, 0.0, "in gap"), (1.0, 0.0, "BAD_gap"), (1.5, 0.0, "late")]
    );
    assert_says(&notes, "BAD_gap");
}

#[test]
fn a_copy_differs_only_in_the_changed_samples() {
    let (folder, original) =
        (Folder::new(), file("EDF+D", 2, &["+0\x14\x14\0", "+9\x14\x14\0+9\x14x\x14\0"]));
    folder.file("x.edf", &original);
    let (copy, notes) = folder.rewrite("x.edf", |data| data[[5, 1]] = 10.2);
    let mut expected = original;
    expected[256 * 6 + 60 + 8 + 2..][..2].copy_from_slice(&(-20_i16).to_le_bytes());
    assert_eq!((copy, notes.as_str()), (expected, ""));
}

#[test]
fn a_copy_widens_a_range_rather_than_clip() {
    let folder = Folder::new();
    let (mut expected, _) = folder.read("x.edf", continuous(2));
    expected.data[[2, 0]] = 1234.5;
    let (copy, notes) = folder.rewrite("x.edf", |data| data[[2, 0]] = 1234.5);
    assert_says(&notes, "Fp1");
    assert_eq!(copy[..256], continuous(2)[..256]);
    let (found, _) = folder.read("y.edf", copy);
    assert!((&found.data - &expected.data).iter().all(|error| error.abs() < 1e-9));
    assert_eq!(found.annotations, expected.annotations);
}

#[test]
fn writing_keeps_length_gaps_offsets_and_triggers() {
    let mut data = noise(1009, 4);
    data.column_mut(0).mapv_inplace(|value| 1e4 + value);
    data.column_mut(1).mapv_inplace(|value| 1e-13 * value);
    data.column_mut(2).mapv_inplace(|value| (value.abs() * 255.0).round());
    data[[500, 3]] = f64::NAN;
    for (name, rate, steps) in
        [("x.edf", 256.0, 6e4), ("x.bdf", 1000.0 / 3.0, 1.5e7), ("y.edf", 0.5, 6e4)]
    {
        let mut recording = Recording::new(data.clone(), Some(rate));
        recording.annotations.push(Annotation {
            onset: 1.25,
            duration: 0.5,
            text: "Übung, 2".into(),
        });
        let folder = Folder::new();
        unbraid_io::write(folder.path(name), &recording).unwrap();
        let found = unbraid_io::read(folder.path(name)).unwrap();
        assert!((found.rate.unwrap() / rate - 1.0).abs() < 1e-12);
        assert_eq!((found.data.dim(), &found.annotations), (data.dim(), &recording.annotations));
        assert_eq!(
            comparable(&found.data).mapv(|value| value.is_some()),
            data.mapv(|value| !value.is_nan())
        );
        let errors = (&found.data - &data)
            .fold_axis(ndarray::Axis(0), 0.0, |most: &f64, error| most.max(error.abs()));
        assert!(
            errors
                .iter()
                .zip([1.0 / steps, 1e-13 / steps, 0.0, 1.0 / steps])
                .all(|(error, most)| *error <= most),
            "{errors}"
        );
    }
}

#[test]
fn a_rate_comes_back_exactly_for_any_length() {
    let folder = Folder::new();
    for samples in [120_210, 8_001, 30_011] {
        unbraid_io::write(folder.path("x.edf"), &Recording::new(noise(samples, 1), Some(8000.0)))
            .unwrap();
        let found = unbraid_io::read(folder.path("x.edf")).unwrap();
        assert_eq!((found.data.nrows(), found.rate), (samples, Some(8000.0)));
    }
}

#[test]
fn what_the_format_cannot_hold_is_noted() {
    let mut recording = Recording::new(noise(100, 2), Some(100.0));
    recording.data[[3, 0]] = 1e7;
    recording.channels[1].label = "a label of well over sixteen characters".into();
    let notes = unbraid_io::write(Folder::new().path("x.edf"), &recording).unwrap().join("\n");
    assert_says(&notes, "\"a label of well\"");
    assert_says(&notes, "detail in ch1;");
}
