//! Tables: joining several, and finding their columns by name.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use unbraid::{Table, Texts, Values};

/// The names of the columns, for a message.
pub fn names(table: &Table) -> String {
    let names: Vec<&str> = table.columns.iter().map(|column| column.name.as_str()).collect();
    match &names[..] {
        [first @ .., last] if first.len() > 40 => format!("{}, …, {last}", first[..20].join(", ")),
        _ => names.join(", "),
    }
}

/// The column with this name, or failing that with this name in another letter case.
pub fn place(table: &Table, name: &str) -> Option<usize> {
    let find =
        |same: &dyn Fn(&str) -> bool| table.columns.iter().position(|column| same(&column.name));
    find(&|other| other == name)
        .or_else(|| find(&|other| other.to_lowercase() == name.trim().to_lowercase()))
}

pub fn take(table: &mut Table, name: &str) -> Result<Values> {
    let column = place(table, name)
        .with_context(|| format!("no column is named {name}; the columns are {}", names(table)))?;
    let column = table.columns.remove(column);
    ensure!(
        table.columns.iter().all(|other| other.name != column.name),
        "two columns are named {name}; rename one"
    );
    Ok(column.values)
}

/// The rows of all the tables, and the folder of each row's table.
pub fn read_tables(paths: &[PathBuf]) -> Result<(Table, Vec<&Path>)> {
    let (mut all, mut folders) = (Table::default(), Vec::new());
    for (index, path) in paths.iter().enumerate() {
        let mut table = unbraid_io::read_table(path)?;
        folders.extend(std::iter::repeat_n(path.parent().unwrap_or(path), table.rows()));
        if index == 0 {
            all = table;
            continue;
        }
        let differs =
            || format!("{} must have the same columns as {}", path.display(), paths[0].display());
        for column in &mut all.columns {
            let more = take(&mut table, &column.name).with_context(differs)?;
            column.values =
                match (std::mem::replace(&mut column.values, Values::Numbers(vec![])), more) {
                    (Values::Numbers(mut numbers), Values::Numbers(more)) => {
                        numbers.extend(more);
                        Values::Numbers(numbers)
                    }
                    (values, more) => {
                        let mut texts = as_text(values);
                        texts.append(&mut as_text(more));
                        Values::Text(texts)
                    }
                };
        }
        ensure!(table.columns.is_empty(), "{}, but it also has {}", differs(), names(&table));
    }
    Ok((all, folders))
}

fn as_text(values: Values) -> Texts {
    match values {
        Values::Text(texts) => texts,
        Values::Numbers(numbers) => {
            numbers.iter().map(|number| (!number.is_nan()).then(|| number.to_string())).collect()
        }
    }
}
