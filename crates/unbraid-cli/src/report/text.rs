//! Pieces of the text that commands print.

use std::path::Path;

use serde_json::{Value, json};

/// A table as lines, the first column flush left and the others flush right.
pub fn aligned(
    header: impl IntoIterator<Item = impl ToString>,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let header: Vec<String> = header.into_iter().map(|cell| cell.to_string()).collect();
    let rows: Vec<_> = [header].into_iter().chain(rows).collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let rest = row.iter().zip(&widths).skip(1);
        let rest: String = rest.map(|(cell, &width)| format!("  {cell:>width$}")).collect();
        format!("{:<1$}{rest}\n", row[0], widths[0])
    };
    rows.iter().map(line).collect()
}

/// A row of a table: its name, then its other cells.
pub fn row(name: impl ToString, cells: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    [name.to_string()].into_iter().chain(cells.into_iter().map(|cell| cell.to_string())).collect()
}

/// A measure from 0 to 1, which is NaN where there was nothing to count.
pub fn share(value: f64) -> String {
    if value.is_nan() { "-".into() } else { format!("{value:.3}") }
}

/// A line such as `Report: r.html` for each file that was written. `json` gets a field for each.
pub fn written(files: &[(&str, Option<&Path>)], json: &mut Value) -> String {
    let mut text = String::new();
    for (what, path) in files {
        json[what.to_lowercase()] = json!(path.map(|path| path.display().to_string()));
        text.extend(path.map(|path| format!("{what}: {}\n", path.display())));
    }
    text
}
