//! Recordings as people save them in text.

use ndarray::{Array2, Axis, array};
use unbraid::{Channel, Recording, Role};
use unbraid_io::Reader;

use crate::{Folder, assert_says, comparable, labels};

const CLEAN: &str = "time,Fp1,Fp2\n0,1.5,-1200.25\n0.25,NaN,4\n0.5,0.125,6\n0.75,7,8\n";

fn sensors(recording: &Recording) -> Array2<Option<f64>> {
    comparable(&recording.data.select(Axis(1), &recording.sensors()))
}

/// The clean file with these in place of its times.
fn timed(name: &str, times: [&str; 4]) -> String {
    let times = std::iter::once(name).chain(times);
    times
        .zip(CLEAN.lines())
        .map(|(time, line)| format!("{time},{}\n", line.split_once(',').unwrap().1))
        .collect()
}

#[test]
fn every_way_of_saving_gives_the_clean_result() {
    let each_cell = |change: &dyn Fn(&str) -> String, joint| -> String {
        CLEAN
            .lines()
            .map(|line| line.split(',').map(change).collect::<Vec<_>>().join(joint) + "\n")
            .collect()
    };
    let texts = [
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', "\t").replace('.', ","),
        CLEAN.replace(',', ";").replace('.', ",").replace("1200", "1.200"),
        CLEAN.replace("-1200.25", "\"-1,200.25\""),
        CLEAN.replace("-1200.25", "−1\u{a0}200.25"),
        CLEAN.replace("-1200.25", "(1200.25)"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " | "),
        CLEAN.replace(',', ", "),
        CLEAN.replace(',', " "),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace('\n', "\n\n,,\n"),
        CLEAN.replace("\n0.5", "\n# a pause, then more\n0.5"),
        CLEAN.replace("Fp2\n", "Fp2\ns,uV,uV\n"),
        CLEAN.replace("Fp2\n", "Fp2\n-,-,-\n"),
        CLEAN.replace("Fp2\n", "Fp2\n----,---,---\n"),
        CLEAN.replace("NaN", "NA"),
        CLEAN.replace("NaN", "?"),
        CLEAN.replace("NaN", ""),
        CLEAN.replace("NaN", "#N/A"),
        CLEAN.trim_end().into(),
        each_cell(&|cell| format!("{cell:>12}"), ""),
        each_cell(&|cell| format!("\"{cell}\""), ","),
        each_cell(&|cell| format!("\"{}\"", cell.replace('.', ",")), ","),
        format!("\u{feff}{CLEAN}"),
        format!("# {CLEAN}"),
        format!("Night 3, left side\nRate: 4 Hz\n\n{CLEAN}"),
        format!("Night 3,,\nRate,4,\n,,\n{CLEAN}"),
        format!("%OpenBCI Raw Data\n%Sample Rate = 4 Hz\n{CLEAN}"),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        CLEAN.lines().map(|line| format!(",{line}\n")).collect(),
        CLEAN
            .lines()
            .zip(["note", "a", "\"b, c\"", "d", "e"])
            .map(|(line, note)| format!("{line},{note}\n"))
            .collect(),
        timed("Time (ms)", ["0", "250", "500", "750"]),
        timed("t", ["10", "10.25", "10.5", "10.75"]),
        timed("timestamp", ["1700000000000", "1700000000250", "1700000000500", "1700000000750"]),
        timed(
            "when",
            [
                "2024-02-29T23:59:59.5Z",
                "2024-02-29T23:59:59.75Z",
                "2024-03-01T00:00:00Z",
                "2024-03-01T01:00:00.25+01:00",
            ],
        ),
        timed(
            "Datum",
            [
                "01.02.2024 23:59:59.5",
                "01.02.2024 23:59:59.75",
                "02.02.2024 00:00:00",
                "02.02.2024 00:00:00.25",
            ],
        ),
        timed(
            "Date",
            [
                "1/2/24 11:59:59.5 PM",
                "1/2/24 11:59:59.75 PM",
                "1/3/24 12:00:00 AM",
                "1/3/24 12:00:00.25 AM",
            ],
        ),
        timed("Elapsed", ["0:59.5", "0:59.75", "1:00.0", "1:00.25"]),
    ];
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(order).collect::<Vec<u8>>()
    };
    let folder = Folder::new();
    for bytes in texts
        .map(String::into_bytes)
        .into_iter()
        .chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)])
    {
        println!("{}", String::from_utf8_lossy(&bytes));
        let (recording, _) = folder.read("x.CSV", bytes);
        assert_eq!(
            sensors(&recording),
            comparable(&array![[1.5, -1200.25], [f64::NAN, 4.0], [0.125, 6.0], [7.0, 8.0]])
        );
        assert_eq!((&labels(&recording)[1..], recording.rate), (&["Fp1", "Fp2"][..], Some(4.0)));
    }
}

#[test]
fn headers_are_told_from_data() {
    let folder = Folder::new();
    for (text, expected, rows) in [
        ("1,2\n3,4\n9,7\n", ["ch1", "ch2"], 3),
        ("0,1\n0.5,0.25\n0.3,0.1\n", ["0", "1"], 2),
        ("left,2\n0.5,0.25\n0.3,0.1\n", ["left", "2"], 2),
        ("EEG Fp1   EEG Fp2\n    0.5      0.25\n   -0.3       0.1\n", ["EEG Fp1", "EEG Fp2"], 2),
        ("A long night\nx,y\n5,25\n3,1\n", ["x", "y"], 2),
        ("Subject,Ada\nx,y\n0.5,0.25\n0.3,0.1\n", ["x", "y"], 2),
    ] {
        let (recording, _) = folder.read("x.txt", text);
        assert_eq!(
            (labels(&recording), recording.data.nrows()),
            (expected.to_vec(), rows),
            "{text}"
        );
    }
    assert_eq!(
        folder.read("x.csv", "level\n1,5\n2,25\n-3,5\n").0.data,
        array![[1.5], [2.25], [-3.5]]
    );
}

#[test]
fn rounded_times_give_the_true_rate() {
    let folder = Folder::new();
    for rate in [128.0, 256.0, 360.0, 487.5] {
        let text: String =
            (0..3000).map(|row| format!("{:.3} {}\n", f64::from(row) / rate, row % 7)).collect();
        let (recording, notes) = folder.read("x.dat", text);
        assert_eq!(
            (recording.rate, labels(&recording), notes.as_str()),
            (Some(rate), vec!["time", "ch1"], "")
        );
    }
}

#[test]
fn counters_and_triggers_are_no_sensors() {
    let rows: String =
        (0..20).map(|row| format!("{row},{},0,{},{}\n", row % 3, row % 5, row % 2)).collect();
    let (recording, _) =
        Folder::new().read("x.csv", format!(",Cz,Trigger,Index finger,Transit time\n{rows}"));
    assert_eq!((recording.sensors(), recording.rate), (vec![1, 3, 4], None));
}

#[test]
fn doubtful_times_are_noted() {
    let folder = Folder::new();
    for times in [["0", "4", "8", "12"], ["45356.5", "45356.50001", "45356.50002", "45356.50003"]] {
        let (recording, notes) = folder.read("x.csv", timed("time", times));
        assert_eq!((recording.rate, recording.channels[0].role), (None, Role::Time));
        assert_says(&notes, "--rate");
    }
    let stated = Reader::open(&[folder.path("x.csv")], Some(250.0)).unwrap();
    assert_eq!((stated.head().rate, stated.notes()), (Some(250.0), &[][..]));

    let rows: String =
        (0..50).chain(80..130).map(|row| format!("{},1\n", f64::from(row) / 100.0)).collect();
    let (recording, notes) = folder.read("x.csv", format!("time,x\n{rows}"));
    assert_eq!(recording.rate, Some(100.0));
    assert_says(&notes, "jump from 0.49 to 0.8");
}

#[test]
fn faults_are_named_with_their_line() {
    let folder = Folder::new();
    let long = "1.5,2.5,3.5\r\n".repeat(100_000);
    for (text, words) in [
        (CLEAN.replace("1.5", "1.5x"), "line 2 has \"1.5x\" in column Fp1"),
        (CLEAN.replace("0.125,6", "6"), "line 4 has 2 cells"),
        (format!("{long}1,2,3,4\r\n{long}"), "line 100001 has 4 cells"),
        ("0.5,x,2.5\n1.5,2,3\n4,5,6\n".into(), "line 1 has \"x\""),
        (
            timed("time", ["0:01", "0:02", "0:03", "0:04"]) + "0:05,1,2\n0:06,1,2\nTotal,1,2\n",
            "line 8 has \"Total\"",
        ),
        ("a\tb\n1,234\t5\n2,345\t6\n".into(), "1,234, the comma could be"),
        ("a;b\n1,5;2.5\n2,5;3,5\n".into(), "line 2 has \"2.5\""),
        (format!("{}1\n", "1.5,".repeat(999)).repeat(3), "transpose"),
        ("a,b\n".into(), "no samples"),
        (String::new(), "empty"),
        ("a\0b\0".into(), "not text"),
    ] {
        assert_says(&folder.refusal("x.csv", text), words);
    }
}

#[test]
fn a_copy_changes_only_the_changed_cells() {
    let (folder, text) = (
        Folder::new(),
        "\u{feff}Title\r\nZeit;a;b;note\r\n0,00; 1,50;\"2\";x\r\n\r\n# more\r\n0,50; NA;4,00;y\r\n",
    );
    folder.file("x.csv", text);
    let (copy, _) = folder.rewrite("x.csv", |data| (data[[0, 2]], data[[1, 2]]) = (-0.25, 8.5));
    assert_eq!(
        String::from_utf8(copy).unwrap(),
        text.replace("\"2\"", "\"-0,25\"").replace("4,00", "8,5")
    );
}

#[test]
fn labels_stay_text() {
    let names = ["=1+1", "@cmd", "-x", "a,\"b\"", "<b>"];
    let mut recording = Recording::new(crate::noise(3, 5), Some(0.5));
    recording.channels = names.map(|name| Channel::new(name, Role::Sensor)).into();
    let folder = Folder::new();
    unbraid_io::write(folder.path("x.csv"), &recording).unwrap();
    let text = std::fs::read_to_string(folder.path("x.csv")).unwrap();
    assert_eq!(text.lines().next(), Some("time (s),'=1+1,'@cmd,'-x,\"a,\"\"b\"\"\",<b>"));
    let (found, _) = folder.read("y.csv", text);
    assert_eq!((&labels(&found)[1..], found.rate), (&names[..], Some(0.5)));
}

#[test]
fn a_slow_wave_or_a_sawtooth_is_no_time_column() {
    let folder = Folder::new();
    let waves: [fn(f64) -> f64; 3] =
        [|n| (n / 3000.0).sin(), |n| (n / 700.0).fract(), |n| n / 500.0];
    for (wave, rate) in waves.into_iter().zip([None, None, Some(500.0)]) {
        let data = Array2::from_shape_fn((2000, 2), |(row, column)| {
            wave(row as f64) * (1 - column) as f64
        });
        let text: String = data.column(0).iter().map(|value| format!("{value} 0\n")).collect();
        unbraid_io::write(folder.path("x.npy"), &Recording::new(data, None)).unwrap();
        for found in [folder.read("x.txt", text).0, unbraid_io::read(folder.path("x.npy")).unwrap()]
        {
            assert_eq!(
                (found.rate, found.sensors().len()),
                (rate, 2 - usize::from(rate.is_some()))
            );
        }
    }
}
