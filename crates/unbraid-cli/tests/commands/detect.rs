//! Training on annotated recordings, `detect`, and their evaluation.

use std::fs::File;
use std::process::Command;

use ndarray::Array2;
use unbraid::Recording;
use unbraid::detect::signals::heartbeats;

use super::{Folder, real_data};

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Writes the samples that `detector.model` was trained on: noise, and a spike in every 300.
fn spikes(folder: &Folder) -> Array2<f64> {
    let spike = |t: usize| (-(((t % 300) as f64 - 150.0) / 3.0).powi(2)).exp();
    let data = Array2::from_shape_fn((128 * 120, 1), |(t, _)| {
        f64::from((0.2 * ((t * t) as f64).sin() + spike(t)) as f32)
    });
    unbraid_io::write(folder.path("spikes.npy"), &Recording::new(data.clone(), None)).unwrap();
    folder.file("detector.model", fixture("detector.model"));
    data
}

#[test]
fn a_detector_is_trained_saved_run_and_judged() {
    let folder = Folder::new();
    for seed in 1..=3 {
        unbraid_io::write(folder.path(&format!("{seed}.edf")), &heartbeats(200.0, seed)).unwrap();
    }
    folder.json("train 1.edf 2.edf --event ectopic --separate -o m");
    let judged = folder.json("evaluate 3.edf --model m --report r.html");
    assert!(judged["f1"].as_f64().unwrap() > 0.9, "{judged}");
    assert!(folder.text("r.html").contains("False alarms"));

    folder.json("detect m 3.edf -o events.csv");
    let events = folder.text("events.csv");
    let count = |name: &str| judged[name].as_u64().unwrap() as usize;
    assert!(events.starts_with("time,event,score\n"));
    assert_eq!(events.lines().count(), 1 + count("found") + count("false_alarms"));

    spikes(&folder);
    folder.refuses("detect m spikes.npy --rate 128 -o out.csv", "needs 4 channel(s)");
    folder.refuses("detect m spikes.npy -o out.csv", "--rate");
    folder.refuses("detect m 3.edf --threshold 1 -o out.csv", "between 0 and 1");
    folder.refuses("detect 3.edf m", "the model comes first");
    folder.refuses("predict m 3.edf", "`unbraid detect` applies it");
    folder.refuses("evaluate 3.edf --model m --label x", "are for tables");
    folder.refuses("train 1.edf -o new", "--event NAME");
    assert_eq!(folder.json("evaluate . --model m")["recordings"][2]["f1"], judged["f1"]);
    folder.refuses("train 1.edf --event V -o new", "the annotations are ectopic");
    folder.refuses("train 1.edf --event ectopic -o 1.edf", "1.edf");
    folder.refuses("evaluate 1.edf --event ectopic", "two or more");
    folder.refuses("evaluate 1.edf ./1.edf --event ectopic", "same recording");
}

#[test]
fn a_live_stream_gives_the_rows_of_a_file() {
    let folder = Folder::new();
    let bytes: Vec<u8> = spikes(&folder).iter().flat_map(|&x| (x as f32).to_le_bytes()).collect();
    folder.file("frames", bytes);
    let live = Command::new(env!("CARGO_BIN_EXE_unbraid"))
        .args(["detect", "detector.model", "-", "--rate", "128"])
        .current_dir(folder.path(""))
        .stdin(File::open(folder.path("frames")).unwrap())
        .output()
        .unwrap();
    folder.json("detect detector.model spikes.npy --rate 128 -o events.csv");
    assert_eq!(String::from_utf8(live.stdout).unwrap(), folder.text("events.csv"));
}

#[test]
fn a_saved_detector_keeps_its_results() {
    let folder = Folder::new();
    spikes(&folder);
    let found = folder.json("detect detector.model spikes.npy --rate 128");
    assert_eq!(found["counts"]["spike"], 51);
    for (n, (time, score)) in
        [(1.1663, 0.9969), (3.5193, 0.9938), (5.8625, 0.9922)].iter().enumerate()
    {
        let event = |name: &str| found["events"][n][name].as_f64().unwrap();
        assert!((event("time") - time).abs() < 2e-4 && (event("score") - score).abs() < 2e-4);
    }
    let labels = (0..51).map(|n| format!("{0}\t{0}\tspike\n", f64::from(150 + 300 * n) / 128.0));
    folder.file("spikes.txt", labels.collect::<String>());
    assert_eq!(folder.json("evaluate spikes.npy --rate 128 --model detector.model")["f1"], 1.0);
}

#[test]
fn a_saved_room_keeps_its_results() {
    let folder = Folder::new();
    let talker = |k: usize, t: usize| {
        (t as f64 / (300 + 170 * k) as f64).sin().powi(4) * ((t * t * (k + 1)) as f64).sin()
    };
    let room = Array2::from_shape_fn((8000, 2), |(t, m)| talker(m, t + 3) + talker(1 - m, t));
    unbraid_io::write(folder.path("room.npy"), &Recording::new(room, None)).unwrap();
    folder.file("room.model", fixture("room.model"));
    folder.json("separate room.npy --rate 2000 --model room.model -o talkers.npy");
    let talkers = unbraid_io::read(folder.path("talkers.npy")).unwrap().data;
    let expected: [[f64; 2]; 3] = [[-0.63237, 0.01099], [0.25313, 0.34303], [0.80042, 0.06943]];
    for (t, expected) in [500, 4000, 7000].into_iter().zip(expected) {
        assert!((0..2).all(|k| (talkers[[t, k]] - expected[k]).abs() < 1e-4), "at {t}");
    }
}

#[test]
fn foetal_beats_are_found_in_recordings_from_another_hospital() {
    if real_data("fecg").is_none() {
        return;
    }
    let judged = Folder::new().json(
        "evaluate DATA/fecg/adfecgdb/r04.edf DATA/fecg/challenge2013/a04.hea --event beat=QRS,N \
         --channels Abdomen_1,Abdomen_2,Abdomen_3,Abdomen_4,AECG1,AECG2,AECG3,AECG4 --tolerance 0.05",
    );
    assert!(judged["f1"].as_f64().unwrap() > 0.85, "{judged}");
}

#[test]
fn ectopic_beats_are_found_in_another_patient() {
    if real_data("mitdb").is_none() {
        return;
    }
    let folder = Folder::new();
    folder.json("train DATA/mitdb/200.hea DATA/mitdb/119.hea --event V --steps 800 -o m");
    let judged = folder.json("evaluate DATA/mitdb/106.hea --model m --tolerance 0.15");
    assert!(judged["f1"].as_f64().unwrap() > 0.88, "{judged}");
}
