//! `features`, `train`, `evaluate`, `predict` and `reproduce imbalance`.

use std::fmt::Write;

use ndarray::Array2;
use serde_json::{Value, json};
use unbraid::Recording;
use unbraid::features::{Framing, Lpcc};

use crate::{Folder, real_data};

/// 200 visits by 40 patients. One in ten is `<sick>`, and has a high level.
fn visits(folder: &Folder) {
    let mut text = "id,patient,level,ward,label\n".to_owned();
    for row in 0..200 {
        let sick = row % 10 == 3;
        let level = f64::from(row * row).sin() + if sick { 6.0 } else { 0.0 };
        let (ward, label) =
            (["north", "south", "?"][row as usize % 3], if sick { "<sick>" } else { "well" });
        writeln!(text, "{row},p{},{level:.4},{ward},{label}", row % 40).unwrap();
    }
    folder.file("visits.csv", text);
}

fn tone(folder: &Folder, name: &str, hertz: f64, rate: f64, channels: usize) {
    let sample = |(n, _)| 0.4 * (std::f64::consts::TAU * hertz * n as f64 / rate).sin();
    let data = Array2::from_shape_fn(((0.2 * rate) as usize, channels), sample);
    std::fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
    unbraid_io::write(folder.path(name), &Recording::new(data, Some(rate))).unwrap();
}

fn column(folder: &Folder, name: &str, place: usize) -> Vec<String> {
    folder.text(name).lines().map(|line| line.split(',').nth(place).unwrap().to_owned()).collect()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn a_table_is_learned_tested_and_predicted() {
    let folder = Folder::new();
    visits(&folder);
    let trained = folder.json("train visits.csv --ignore patient -o model");
    assert_eq!(
        (&trained["classes"], &trained["counts"]),
        (&json!(["<sick>", "well"]), &json!([20, 180]))
    );
    assert_eq!(trained["notes"], json!(["columns left out as identifiers: id"]));
    assert_eq!(
        folder.json("evaluate visits.csv visits.csv --model model")["confusion"],
        json!([[40, 0], [0, 360]])
    );

    folder.file("new.csv", "Ward;level\neast;6,2\nnorth;-0,3\n");
    folder.json("predict model new.csv -o out.csv");
    assert_eq!(column(&folder, "out.csv", 0), ["label", "<sick>", "well"]);
    assert_eq!(folder.run("predict model new.csv").out, folder.text("out.csv"));
    let shares = column(&folder, "out.csv", 1);
    assert!(shares[0] == "p_<sick>" && shares[1].parse::<f64>().unwrap() > 0.9);
}

#[test]
fn cross_validation_by_group_writes_a_report_in_which_text_stays_text() {
    let folder = Folder::new();
    visits(&folder);
    let found = folder.json("evaluate visits.csv --group patient --folds 4 --report r.html");
    assert_eq!((&found["folds"], &found["confusion"]), (&json!(4), &json!([[20, 0], [0, 180]])));
    let page = folder.text("r.html");
    assert!(!page.contains("<sick>") && page.matches("<svg").count() >= 4);
}

#[test]
fn bad_input_is_named_and_nothing_is_written() {
    let folder = Folder::new();
    visits(&folder);
    folder.json("train visits.csv -o model");
    let model = std::fs::read(folder.path("model")).unwrap();
    folder.file("cut", &model[..model.len() / 2]);
    folder.file("one.csv", "x,label\n1,a\n2,a\n");
    folder.file("gap.csv", "x,label\n1,a\n2,\n3,b\n");
    folder.file("bare.csv", "x,y\n1,a\n2,b\n");
    folder.file("other.csv", "patient,level,ward,label\np1,1,north,cured\n");
    tone(&folder, "a.wav", 440.0, 8e3, 1);
    for (line, words) in [
        ("train one.csv -o m", "one.csv: there is only one class, a"),
        ("train one.csv --ignore x -o m", "no column to learn from"),
        ("train gap.csv -o m", "gap.csv: column label: row 2 has no value"),
        ("train bare.csv -o m", "--label; the columns are x, y"),
        ("train visits.csv --label outcome -o m", "no column is named outcome"),
        ("train visits.csv --label level -o m", "look like measurements"),
        ("train visits.csv one.csv -o m", "one.csv must have the same columns"),
        ("train visits.csv -o visits.csv", "overwrite the input"),
        ("train -o one.csv visits.csv", "must not replace"),
        ("evaluate --report one.csv visits.csv", "must not replace"),
        ("train visits.csv --learning-rate 1e9 -o m", "diverged"),
        ("evaluate visits.csv --group label", "both the label and the group"),
        ("evaluate other.csv --model model", "knows no class \"cured\""),
        ("predict model one.csv -o p.csv", "lacks: patient, level, ward"),
        ("predict visits.csv model", "the model comes first"),
        ("evaluate model visits.csv", "give it as --model"),
        ("detect model a.wav", "`unbraid predict` applies it"),
        ("predict cut visits.csv -o p.csv", "cut"),
        ("predict model a.wav -o p.csv", "classifies rows of a table"),
        ("features a.wav --frame 9000 -o f.npy", "fewer than one frame"),
    ] {
        folder.refuses(line, words);
    }
    assert_eq!(folder.run("train visits.csv --balance smote -o m").status, Some(2));
    assert_eq!(folder.run("evaluate visits.csv --model model --balance none").status, Some(2));
}

#[test]
fn clips_come_in_folders_by_name_or_in_a_list() {
    let (folder, mut list) = (Folder::new(), "label,file\n".to_owned());
    for (class, hertz) in [("high", 1_500.0), ("low", 400.0)] {
        for take in 0..6 {
            for name in [format!("clips/{class}/{take}.wav"), format!("flat/{class}_{take}.wav")] {
                tone(&folder, &name, hertz + 11.0 * f64::from(take), 8e3, 1);
            }
            writeln!(list, "{class},{class}/{take}.wav").unwrap();
        }
    }
    folder.file("clips/list.csv", list);
    folder.file("clips/high/._0.wav", "what macOS leaves behind");
    let models = ["clips", "flat", "clips/list.csv"].map(|data| {
        folder.json(&format!("train {data} -o model"));
        std::fs::read(folder.path("model")).unwrap()
    });
    assert!(models[1] == models[0] && models[2] == models[0]);

    tone(&folder, "new/a.wav", 420.0, 44_100.0, 2);
    tone(&folder, "new/b.wav", 1_520.0, 16e3, 1);
    folder.json("predict model new -o out.csv");
    assert_eq!(column(&folder, "out.csv", 0), ["file", "new/a.wav", "new/b.wav"]);
    assert_eq!(column(&folder, "out.csv", 1), ["label", "low", "high"]);
    assert_eq!(
        folder.json("evaluate clips/low --model model")["confusion"],
        json!([[0, 0], [0, 6]])
    );
    tone(&folder, "clips/astray.wav", 420.0, 8e3, 1);
    folder.refuses("train clips -o m", "astray.wav has no class");
}

#[test]
fn features_put_a_tone_in_its_band() {
    let folder = Folder::new();
    tone(&folder, "a.wav", 1_000.0, 16e3, 2);
    folder.json("features a.wav --normalise -o mel.npy");
    let bands = unbraid_io::read(folder.path("mel.npy")).unwrap().data;
    // 1 kHz is 15 of the 45.2 mels up to 8 kHz, so it lies 13.6 of the 41 steps up: in band 14.
    assert_eq!(bands.dim(), (18, 40));
    assert!(bands.column(13).iter().all(|&level| level > 0.99) && bands[(5, 39)] == 0.0);
    folder.json("features a.wav --kind lpcc --order 2 -o c.csv");
    assert!(folder.text("c.csv").starts_with("time,lpcc1,lpcc2\n"));
}

#[test]
fn features_of_a_long_sound_have_no_seams() {
    let folder = Folder::new();
    let sound = Array2::from_shape_fn((1_100_000, 1), |(t, _)| ((t * t % 9_973) as f64).sin());
    unbraid_io::write(folder.path("a.npy"), &Recording::new(sound.clone(), None)).unwrap();
    for (length, hop, normalise) in [(200, 150, ""), (64, 999, "--normalise")] {
        folder.json(&format!(
            "features a.npy --rate 8000 --kind lpcc --frame {length} --hop {hop} {normalise} -o c.npy"
        ));
        let lpcc = Lpcc { framing: Framing { length, hop, emphasis: 0.97 }, order: 12 };
        let mut whole = lpcc.apply(sound.column(0)).unwrap();
        if !normalise.is_empty() {
            Lpcc::normalise_range(&mut whole);
        }
        assert!(unbraid_io::read(folder.path("c.npy")).unwrap().data == whole.mapv(f64::from));
    }
}

fn assert_five_times_fewer_epochs(task: &Value) {
    let [standard, bisector] = [&task["standard"], &task["bisector"]];
    assert!(number(&standard["epochs"]) >= 5.0 * number(&bisector["epochs"]), "{task}");
    assert!((number(&standard["accuracy"]) - number(&bisector["accuracy"])).abs() < 0.05, "{task}");
}

#[test]
fn the_paper_is_reproduced_on_synthetic_syllables() {
    let folder = Folder::new();
    let found = folder.json("reproduce imbalance --report r.html");
    assert_eq!(
        (&found["synthetic"], found["comparisons"].as_array().unwrap().len()),
        (&json!(true), 5)
    );
    assert_five_times_fewer_epochs(&found["comparisons"][0]);
    assert!(folder.text("r.html").contains("synthetic syllables"));
}

#[test]
fn the_bisector_wins_on_spoken_letters() {
    if real_data("isolet").is_some() {
        let found = Folder::new().json("reproduce imbalance --data DATA/isolet/isolet_eset.csv");
        assert_eq!(found["comparisons"][1]["task"], "B against D, G, P, T, K");
        assert_five_times_fewer_epochs(&found["comparisons"][1]);
    }
}

#[test]
fn spoken_digits_are_learned_when_half_are_rare() {
    let Some(digits) = real_data("fsdd") else { return };
    let mut names: Vec<_> =
        std::fs::read_dir(&digits).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    let [mut train, mut test] = ["path,label\n"; 2].map(String::from);
    for name in names.iter().filter_map(|name| name.to_str()?.strip_suffix(".wav")) {
        let (digit, take) = (&name[..1], name.rsplit('_').next().unwrap().parse::<u8>().unwrap());
        if take < 7 || digit < "5" {
            let list = if take < 5 { &mut test } else { &mut train };
            writeln!(list, "{}.wav,{digit}", digits.join(name).display()).unwrap();
        }
    }
    let folder = Folder::new();
    folder.file("train.csv", train);
    folder.file("test.csv", test);
    folder.json("train train.csv -o model");
    assert!(number(&folder.json("evaluate test.csv --model model")["accuracy"]) >= 0.95);
}
