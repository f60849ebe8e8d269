//! `separate`, `clean`, `beats` and `reproduce separation`.

use ndarray::{Array1, Array2, ArrayView1, Axis, concatenate, s};
use unbraid::dsp::{Band, beat_rate, zero_phase};
use unbraid::separate::metrics::{correlation, si_sdr};
use unbraid::separate::signals::Mixture;
use unbraid::{Annotation, Recording, Role};

use crate::{Folder, real_data};

fn text(header: &str, data: &Array2<f64>) -> String {
    let line = |frame: ArrayView1<f64>| {
        frame.iter().map(f64::to_string).collect::<Vec<_>>().join(",") + "\n"
    };
    format!("{header}\n{}", data.outer_iter().map(line).collect::<String>())
}

/// `in.csv`: a time column that starts at 100 s, eight mixtures and a trigger.
fn with_input() -> (Folder, Array2<f64>) {
    let (folder, mixtures) = (Folder::new(), Mixture::of_the_paper(3_000, 0).channels);
    let column = |value: fn(usize) -> f64| Array2::from_shape_fn((3_000, 1), |(t, _)| value(t));
    let data = concatenate![
        Axis(1),
        column(|t| 100.0 + t as f64 / 250.0),
        mixtures,
        column(|t| f64::from(t % 500 == 0))
    ];
    folder.file("in.csv", text("time,a,b,c,d,e,f,g,h,Trigger", &data));
    (folder, data)
}

fn read(folder: &Folder, name: &str) -> Recording {
    unbraid_io::read(folder.path(name)).unwrap()
}

#[test]
fn times_and_triggers_are_never_mixed_in() {
    let (folder, data) = with_input();
    for method in ["auto", "online"] {
        let result =
            folder.json(&format!("separate in.csv -o out.csv --method {method} --report r.html"));
        assert_eq!(
            (&result["components"], result["rate"].as_f64().map(f64::round)),
            (&8.into(), Some(250.0))
        );
        let out = read(&folder, "out.csv");
        assert_eq!(
            (out.data.column(0), out.channels[0].role, out.data.ncols()),
            (data.column(0), Role::Time, 9)
        );
        let sine =
            Array1::from_shape_fn(3_000, |t| (std::f64::consts::TAU * t as f64 / 12.0).sin());
        assert!(
            out.data.columns().into_iter().any(|source| correlation(&source, &sine).abs() > 0.999),
            "{method}"
        );
        assert!(folder.text("r.html").contains("Component 7"));
    }
    assert_eq!(
        folder.json("clean in.csv -o clean.csv --remove 0,IC3")["removed"],
        serde_json::json!([0, 3])
    );
    let cleaned = read(&folder, "clean.csv").data;
    assert_eq!(cleaned.slice(s![.., ..;9]), data.slice(s![.., ..;9]));
    assert_ne!(cleaned.column(1), data.column(1));
}

#[test]
fn sources_go_to_one_file_to_a_file_each_or_to_none() {
    let (folder, data) = with_input();
    for method in ["auto", "online"] {
        let line = format!("separate in.csv --method {method}");
        folder.json(&format!("{line} -o all.csv"));
        assert_eq!(folder.json(&format!("{line} -o one.csv --split"))["outputs"][7], "one-IC7.csv");
        let (all, one) = (read(&folder, "all.csv").data, read(&folder, "one-IC7.csv").data);
        assert!(one == all.slice(s![.., ..;8]) && !folder.path("one.csv").exists(), "{method}");
        assert!(folder.json(&format!("{line} --save-model m"))["output"].is_null());
    }
    assert_eq!(folder.run("separate in.csv").status, Some(2));
    folder.refuses("separate one-IC0.csv one-IC1.csv -o one.csv --split", "overwrite the input");
    let notes = &folder.json("separate in.csv -o out.csv --model m --method picard")["notes"];
    assert!(notes[0].as_str().unwrap().contains("applied as it is"));
    folder.refuses("separate m in.csv -o out.csv", "give it as --model");

    let annotations = vec![Annotation { onset: 1.0, duration: 0.0, text: "mark".into() }];
    let marked = Recording::new(data.slice(s![.., 1..9]).to_owned(), Some(250.0));
    unbraid_io::write(folder.path("in.edf"), &Recording { annotations, ..marked }).unwrap();
    assert_eq!(folder.run("separate in.edf -o out.npy").err, "");
    folder.json("separate in.edf -o out.edf");
    assert_eq!(read(&folder, "out.edf").annotations.len(), 1);
}

#[test]
fn a_model_finds_its_channels_by_name() {
    let (folder, data) = with_input();
    folder.json("separate in.csv -o first.npy --band 1:100 --save-model m");
    folder.file("turned.csv", text("H,G,F,E,D,C,B,A,time", &data.slice(s![.., ..9;-1]).to_owned()));
    folder.json("separate turned.csv -o again.npy --model m");
    assert!(
        (read(&folder, "again.npy").data - read(&folder, "first.npy").data)
            .abs()
            .iter()
            .all(|&difference| difference < 1e-9)
    );
    folder.file("few.csv", text("time,a,b,c,d,e,f,x,y", &data.slice(s![.., ..9]).to_owned()));
    folder.refuses("separate few.csv -o out.npy --model m", "g, h");
}

#[test]
fn bad_input_is_refused_and_leaves_nothing() {
    let (folder, data) = with_input();
    folder.file("empty.csv", "");
    folder.file("broken.edf", "0       not a header");
    folder.file("one.csv", text("a", &data.slice(s![.., 1..2]).to_owned()));
    folder.file("short.csv", text("a,b,c,d", &data.slice(s![..12, 1..5]).to_owned()));
    folder.file("loud.csv", text("a,b,c,d", &(&data.slice(s![.., 1..5]) * 1_000.0)));
    for (arguments, words) in [
        ("absent.csv", "absent.csv"),
        ("empty.csv", "empty.csv"),
        ("broken.edf", "broken.edf"),
        ("one.csv", "at least 2 channels"),
        ("short.csv", "too short"),
        ("short.csv --method online", "too short"),
        ("in.csv --channels a,Cz", "no channel is named Cz"),
        ("in.csv --band 10:200", "125"),
        ("in.csv --components 9", "rank 8"),
        ("loud.csv --band 1:40", "--rate"),
        ("loud.csv --method kurtosis", "use the method online"),
    ] {
        folder.refuses(
            &format!("separate {arguments} -o out.csv --save-model m --report r.html"),
            words,
        );
    }
    folder.refuses("separate in.csv -o in.csv", "in.csv");
    folder.refuses("clean in.csv -o out.csv --remove 8", "0 to 7");
    folder.refuses("clean in.csv -o out.csv --like EOG", "no channel is named EOG");
    assert_eq!(folder.run("clean in.csv -o out.csv").status, Some(2));
}

#[test]
fn the_papers_figures_are_reproduced() {
    let result = Folder::new().json("reproduce separation --mixtures 15");
    let figure = |rule: usize, name: &str| result["rules"][rule][name].as_f64().unwrap();
    for (rule, published) in [6.3, 1.4, 0.86].into_iter().enumerate() {
        assert!((figure(rule, "steady_error") / published - 1.0).abs() < 0.1, "{result}");
    }
    assert!(figure(2, "samples_to_10") < 1.5 * figure(0, "samples_to_10"));
    assert!((result["published"]["error"].as_f64().unwrap() - 0.844).abs() < 1e-3);
}

/// The beats of each periodic source.
fn beats(sources: &Recording) -> Vec<Vec<usize>> {
    let rate = sources.rate.unwrap();
    sources
        .sensors()
        .into_iter()
        .filter_map(|column| beat_rate(sources.data.column(column), rate))
        .map(|beats| beats.positions)
        .collect()
}

/// The samples that are largest within `reach` either side, and not small for a peak.
fn peaks(source: ArrayView1<f64>, reach: usize) -> Vec<usize> {
    let sizes = source.abs().to_vec();
    let mut sorted = sizes.clone();
    let tall = 0.4 * *sorted.select_nth_unstable_by(sizes.len() * 995 / 1_000, f64::total_cmp).1;
    let near = |at: usize| &sizes[at.saturating_sub(reach)..sizes.len().min(at + reach)];
    (0..sizes.len())
        .filter(|&at| sizes[at] > tall && near(at).iter().all(|&other| other <= sizes[at]))
        .collect()
}

#[test]
fn foetal_beats_come_apart_from_the_mothers() {
    let Some(reference) = real_data("fecg/adfecgdb/r01.beats.txt") else { return };
    let folder = Folder::new();
    folder.json("separate DATA/fecg/daisy/foetal_ecg.dat -o daisy.csv");
    let counts: Vec<usize> = beats(&read(&folder, "daisy.csv")).iter().map(Vec::len).collect();
    assert!(counts.contains(&22) && counts.contains(&14), "{counts:?}");

    folder.json("separate DATA/fecg/adfecgdb/r01.edf -o r01.edf --band 10:45 --channels Abdomen_1,Abdomen_2,Abdomen_3,Abdomen_4");
    let truth: Vec<usize> = std::fs::read_to_string(reference)
        .unwrap()
        .split_whitespace()
        .filter_map(|word| word.parse().ok())
        .collect();
    let f1 = |found: &Vec<usize>| {
        let hits = truth
            .iter()
            .filter(|&&beat| found.iter().any(|&near| near.abs_diff(beat) <= 50))
            .count();
        2.0 * hits as f64 / (truth.len() + found.len()) as f64
    };
    let sources = read(&folder, "r01.edf").data;
    let best =
        sources.columns().into_iter().map(|source| f1(&peaks(source, 300))).fold(0.0, f64::max);
    println!("foetal beat F1 {best:.3}");
    assert!(best >= 0.98);
}

#[test]
fn a_foetus_is_found_in_every_abdominal_recording() {
    let Some(records) = real_data("fecg") else { return };
    let (folder, abdomen) =
        (Folder::new(), "edf --channels Abdomen_1,Abdomen_2,Abdomen_3,Abdomen_4");
    for (record, rest) in [
        ("adfecgdb/r01", abdomen),
        ("adfecgdb/r04", abdomen),
        ("challenge2013/a01", "hea"),
        ("challenge2013/a04", "hea"),
    ] {
        let found = folder.json(&format!("beats DATA/fecg/{record}.{rest}"));
        assert_eq!(found["hearts"][1]["heart"], "foetal");
        let times = found["hearts"][1]["times"].as_array().unwrap();
        let truth = std::fs::read_to_string(records.join(format!("{record}.beats.txt"))).unwrap();
        let truth: Vec<f64> =
            truth.lines().map(|line| line.parse::<f64>().unwrap() / 1e3).collect();
        let is_found =
            |beat: &&f64| times.iter().any(|at| (at.as_f64().unwrap() - *beat).abs() <= 0.05);
        let f1 =
            2.0 * truth.iter().filter(is_found).count() as f64 / (truth.len() + times.len()) as f64;
        println!("{record}: foetal beat F1 {f1:.3}");
        assert!(f1 >= 0.97, "{record}");
    }
    assert_eq!(folder.json("beats DATA/mitdb/105.hea")["hearts"].as_array().unwrap().len(), 1);
}

#[test]
fn beats_are_written_with_their_heart_and_rate() {
    let pulses = |t: usize, period: usize, width: f64| {
        (-(((t % period) as f64 - 60.0) / width).powi(2)).exp()
    };
    let lead = |(t, _)| pulses(t, 400, 9.0) + 0.2 * pulses(t, 214, 4.0);
    let folder = Folder::new();
    folder.file("in.csv", text("<lead>", &Array2::from_shape_fn((10_000, 1), lead)));
    folder.json("beats in.csv --rate 500 -o out.csv --report r.html");
    let rows = folder.text("out.csv");
    assert!(rows.starts_with("time,heart,per_minute\n") && rows.contains("\n0.92,maternal,75\n"));
    assert!(rows.contains("\n0.976,foetal,140.2\n"), "{rows}");
    assert!(folder.text("r.html").contains("The foetal heart"));
    folder.refuses("beats in.csv -o new.csv", "--rate");
    folder.refuses("beats in.csv --rate 50 -o new.csv", "100 Hz or more");
}

#[test]
fn sound_goes_to_the_method_that_suits_it() {
    let Some(speech) = real_data("speech") else { return };
    let talker = |name: &str| {
        unbraid_io::read(speech.join(format!("cmu_arctic_us_{name}.wav")))
            .unwrap()
            .data
            .slice_move(s![..44_000, ..])
    };
    let (folder, talkers) =
        (Folder::new(), concatenate![Axis(1), talker("aew_a0001"), talker("axb_a0004")]);
    for (name, weights) in [("left.wav", [[0.6], [0.4]]), ("right.wav", [[0.35], [0.7]])] {
        unbraid_io::write(
            folder.path(name),
            &Recording::new(talkers.dot(&ndarray::arr2(&weights)), Some(16_000.0)),
        )
        .unwrap();
    }
    assert_eq!(folder.json("separate left.wav right.wav -o out.wav")["method"], "auto");
    let out = read(&folder, "out.wav").data;
    assert!(out.iter().all(|value| value.abs() < 1.0));
    for talker in talkers.columns() {
        let best =
            out.columns().into_iter().map(|source| si_sdr(&source, &talker)).fold(0.0, f64::max);
        println!("SI-SDR {best:.1} dB");
        assert!(best > 50.0);
    }
    assert_eq!(folder.json("separate DATA/room/mix.wav -o room.wav")["method"], "iva");
    folder.refuses("clean DATA/room/mix.wav -o less.wav --remove 0", "separate --split");
    folder.json("clean left.wav right.wav -o less.wav --remove 0");
}

#[test]
fn blinks_go_and_the_rest_of_the_file_stays() {
    let Some(path) = real_data("eeg/S001R03.edf") else { return };
    let folder = Folder::new();
    assert!(
        !folder.json("clean DATA/eeg/S001R03.edf -o clean.edf --blinks")["removed"]
            .as_array()
            .unwrap()
            .is_empty()
    );
    let (before, after) = (unbraid_io::read(&path).unwrap(), read(&folder, "clean.edf"));
    assert_eq!((&after.annotations, after.data.dim()), (&before.annotations, before.data.dim()));
    let spread = |recording: &Recording, label: &str, band: Band| {
        let mut channel = recording.data.select(Axis(1), &recording.columns(&[label]).unwrap());
        zero_phase(channel.view_mut(), band, 160.0).unwrap();
        channel.std(0.0)
    };
    let kept = |label: &str, band: Band| spread(&after, label, band) / spread(&before, label, band);
    assert!(
        kept("Fpz", Band::between(1.0, 10.0)) < 0.45
            && kept("Oz", Band::between(8.0, 12.0)).powi(2) > 0.99
    );

    assert_eq!(
        folder.json("clean clean.edf -o twice.edf --blinks")["removed"],
        serde_json::json!([])
    );
    assert!(
        std::fs::read(folder.path("twice.edf")).unwrap()
            == std::fs::read(folder.path("clean.edf")).unwrap()
    );
}
