use unbraid::{Column, Table, Values};

use crate::{Folder, assert_says, real_data};

fn words(texts: &[&str]) -> Values {
    Values::Text(texts.iter().map(|&text| (!text.is_empty()).then_some(text)).collect())
}

fn table(columns: impl IntoIterator<Item = (&'static str, Values)>) -> Table {
    Table {
        columns: columns
            .into_iter()
            .map(|(name, values)| Column { name: name.into(), values })
            .collect(),
    }
}

/// The table in this text, in a form in which NaN equals NaN.
fn read(text: impl AsRef<[u8]>) -> Result<String, String> {
    let table = unbraid_io::read_table(Folder::new().file("x.csv", text));
    table.map(|table| format!("{table:?}")).map_err(|error| error.to_string())
}

#[test]
fn columns_are_numbers_or_words() {
    let expected = table([
        ("age", Values::Numbers(vec![72.5, f64::NAN, 3.0])),
        ("site", words(&["New York", "", "None"])),
        ("grade", words(&["1", "2", "other"])),
    ]);
    for text in [
        "age,site,grade\n72.5,New York,1\n?,?,2\n3,None,other\n",
        "Patients;;\r\n\r\nage;site;grade\r\n72,5; New York ;1\r\n;;2\r\n3;\"None\";other",
        "age   site       grade\n72.5  New York   1\nNA    NA         2\n3     None       other\n",
    ] {
        assert_eq!(read(text).unwrap(), format!("{expected:?}"), "{text}");
    }
}

#[test]
fn words_that_recur_or_nearly_do_stay_apart_through_a_long_table() {
    // Words of every length share their starts, and each column has some of the others'.
    let word = |row: usize, column: usize| match (row * row + column * row / 3) % 9_001 {
        pick @ ..7_000 => "aé b_cdefghijklmnop".chars().take(pick % 19).collect::<String>(),
        pick => format!("w{pick}"),
    };
    let cells = [0, 1, 2].map(|column| Vec::from_iter((0..40_000).map(|row| word(row, column))));
    let mut text = "n,a,b,c\n".to_owned();
    for (row, first) in cells[0].iter().enumerate() {
        text += &format!("{row},{first},\"{}\", {}\n", cells[1][row], cells[2][row]);
    }
    let table = unbraid_io::read_table(Folder::new().file("x.csv", text)).unwrap();
    assert_eq!(table.columns.len(), 4);
    for (column, cells) in table.columns[1..].iter().zip(&cells) {
        assert!(column.values == words(&Vec::from_iter(cells.iter().map(|cell| cell.trim()))));
    }
}

#[test]
fn a_table_may_be_all_words_or_have_no_header() {
    let clips = table([("path", words(&["a b.wav", "#2.wav"])), ("label", words(&["yes", "no"]))]);
    for title in ["", "My clips\n", "My clips,\n"] {
        assert_eq!(
            read(format!("{title}path,label\na b.wav,yes\n#2.wav,no\n")).unwrap(),
            format!("{clips:?}"),
            "{title}"
        );
    }
    let bare =
        table([("column1", Values::Numbers(vec![5.1, 4.9])), ("column2", words(&["a", "b"]))]);
    assert_eq!(read("5.1,a\n4.9,b\n").unwrap(), format!("{bare:?}"));
}

#[test]
fn a_slip_among_measurements_is_not_a_category() {
    assert_says(
        &read("x,y\n0.5,a\n1.5,b\n2..5,c\n").unwrap_err(),
        "line 4 has \"2..5\" in column x",
    );
    assert_says(&read(b"x,y\n1,a\n2,K\xf6ln\n").unwrap_err(), "line 3 is not UTF-8");
}

#[test]
fn what_is_written_is_read_back() {
    let written = table([
        ("=name", words(&["=SUM(A1)", "+", "two\nlines", "a;b", "", "say \"x\""])),
        ("value", Values::Numbers(vec![0.1 + 0.2, -0.0, f64::NAN, 1e300, 5e-324, 3.0])),
    ]);
    let folder = Folder::new();
    for name in ["x.csv", "x.tsv"] {
        unbraid_io::write_table(folder.path(name), &written).unwrap();
        let text = std::fs::read_to_string(folder.path(name)).unwrap();
        assert!(!text.starts_with('=') && !text.contains("\n="));
        assert_eq!(read(text).unwrap(), format!("{written:?}"));
    }
}

#[test]
fn a_published_table_keeps_its_gaps() {
    let Some(path) = real_data("formats/hypothyroid_raw.csv") else { return };
    let missing = |column: &Column| match &column.values {
        Values::Numbers(numbers) => numbers.iter().filter(|number| number.is_nan()).count(),
        Values::Text(texts) => texts.iter().filter(|text| text.is_none()).count(),
    };
    let (table, text) =
        (unbraid_io::read_table(&path).unwrap(), std::fs::read_to_string(&path).unwrap());
    assert_eq!(table.rows(), text.lines().count() - 1);
    assert_eq!(table.columns.iter().map(missing).sum::<usize>(), text.matches('?').count());
    assert_eq!(
        table.columns.iter().filter(|column| matches!(column.values, Values::Numbers(_))).count(),
        7
    );
}

#[test]
fn a_long_table_is_not_cut_within_quotes() {
    let rows = 300_000;
    let text = format!("grade,note\n{}other,end\n", "1,\"a\nb\nc\nd\ne\nf\ng\"\n".repeat(rows));
    let table = unbraid_io::read_table(Folder::new().file("x.csv", text)).unwrap();
    let column = |usual, last| words(&[vec![usual; rows], vec![last]].concat());
    assert!(
        table
            == self::table([
                ("grade", column("1", "other")),
                ("note", column("a\nb\nc\nd\ne\nf\ng", "end"))
            ])
    );
}

#[test]
fn a_column_that_begins_blank_keeps_its_later_numbers() {
    let (folder, text) = (Folder::new(), "0.5,,2.5\n".repeat(500) + "1.5,7,3.5\n");
    let table = unbraid_io::read_table(folder.file("x.csv", &text)).unwrap();
    let last = table.columns.iter().map(|column| match &column.values {
        Values::Numbers(numbers) => (column.name.as_str(), numbers[500]),
        Values::Text(_) => panic!("{} holds numbers", column.name),
    });
    assert_eq!(Vec::from_iter(last), [("column1", 1.5), ("column2", 7.0), ("column3", 3.5)]);
    assert_says(&folder.refusal("x.csv", text), "line 501 has a number in cell 2");
}

/// The rows get shorter, so the room that is guessed from the first ones runs out.
#[test]
fn a_long_file_reads_the_same_however_its_cells_are_spelled() {
    let (folder, data) = (Folder::new(), crate::noise(24_000, 3) * 300.0);
    for (delimiter, decimal, end) in [(",", ".", "\n"), (";", ",", "\r\n"), ("  ", ".", "\r")] {
        let (mut text, mut expected) = (["a", "b", "note", "c"].join(delimiter) + end, Vec::new());
        for (row, values) in data.rows().into_iter().enumerate() {
            let cells = values.map(|value| match row / 7 % if row < 9_000 { 7 } else { 3 } {
                0 => format!("{value:.2}"),
                1 => format!("{value:.0}"),
                2 => format!("\"{value:.1}\""),
                3 => format!("{value:.12}e-11"),
                4 => format!(" {value:e} "),
                5 => format!("{value:.30}"),
                _ => format!("{value}"),
            });
            expected
                .extend(cells.map(|cell| cell.trim_matches(['"', ' ']).parse::<f64>().unwrap()));
            let note = format!("\"x{end}{end}y\"");
            let line = [&cells[0], &cells[1], &note, &cells[2]].map(String::as_str).join(delimiter);
            text += &(line.replace('.', decimal) + end + if row % 1_000 == 999 { end } else { "" });
        }
        let (recording, _) = folder.read("x.csv", &text);
        assert!(recording.data.iter().eq(&expected), "{delimiter:?}");
        let table = unbraid_io::read_table(folder.path("x.csv")).unwrap();
        assert!(table.columns[3].values == Values::Numbers(recording.data.column(2).to_vec()));
        assert!(table.columns[2].values == words(&[format!("x{end}{end}y").as_str(); 24_000]));

        let faulty = text + &["1", "slip", "z", "3"].join(delimiter) + end;
        assert_says(&folder.refusal("x.csv", faulty), "line 72026 has \"slip\" in column b");
    }
}
