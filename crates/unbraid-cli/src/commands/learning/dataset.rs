//! Examples from files: tables, folders of clips, or tables that list clips.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use unbraid::learn::{Clip, Data, Labels, Predictor};
use unbraid::{Table, Values};

use super::clips;

/// Columns that are taken for the labels when none is named.
const USUAL_LABELS: [&str; 3] = ["label", "class", "target"];

/// The columns that are not features.
#[derive(clap::Args, Default)]
#[group(skip)]
pub struct Columns {
    /// The table's column of classes [default: label, class or target]
    #[arg(long, value_name = "COLUMN")]
    pub label: Option<String>,
    /// Columns not to learn from
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    pub ignore: Vec<String>,
}

enum Content {
    Table(Table),
    Clips(Vec<Clip>),
}

pub struct Dataset {
    content: Content,
    /// The name of each clip, as it was given.
    pub names: Option<Vec<String>>,
    pub groups: Option<Labels>,
    /// Every file that was read.
    pub files: Vec<PathBuf>,
    pub notes: Vec<String>,
    /// What to call the data in messages.
    pub title: String,
}

impl Dataset {
    /// Examples and their labels. With a `model`, they are of its kind and numbered by its classes.
    pub fn labelled(
        paths: &[PathBuf],
        columns: &Columns,
        group: Option<&str>,
        model: Option<&Predictor>,
    ) -> Result<(Self, Labels)> {
        let (title, mut notes) = (title(paths), Vec::new());
        let (mut dataset, labels) = if are_clips(paths)? {
            let named = columns.label.is_some() || group.is_some() || !columns.ignore.is_empty();
            ensure!(
                !named,
                "--label, --group and --ignore name columns, and {title} is no table; list the clips in one, with a column of paths"
            );
            let found = clips::find(paths, &mut notes)?;
            let classes =
                clips::classes(&found, model.map_or(&[], Predictor::classes), &mut notes)?;
            let files = found.into_iter().map(|file| file.path).collect();
            (Self::of_clips(files, None, title.clone())?, Labels::new(&Values::Text(classes))?)
        } else {
            let (mut table, folders) = read_tables(paths)?;
            let usual = || USUAL_LABELS.into_iter().find(|name| place(&table, name).is_some());
            let Some(label) = columns.label.as_deref().or_else(usual) else {
                bail!(
                    "{title}: say which column holds the classes with --label; the columns are {}",
                    names(&table)
                );
            };
            ensure!(group != Some(label), "{label} cannot be both the label and the group");
            let mut labels_in = |name: &str| {
                let values = take(&mut table, name)?;
                Labels::new(&values).with_context(|| format!("column {name}"))
            };
            let labels = labels_in(label).context(title.clone())?;
            let groups = group.map(labels_in).transpose().context(title.clone())?;
            for name in &columns.ignore {
                take(&mut table, name).context(title.clone())?;
            }
            ensure!(!table.columns.is_empty(), "{title} has no column to learn from");
            (Self { groups, ..Self::of_table(table, &folders, paths, model)? }, labels)
        };
        dataset.notes.extend(notes);
        let labels = match model {
            Some(model) => labels.among(model.classes()).context(title)?,
            None => labels,
        };
        Ok((dataset, labels))
    }

    /// Examples for a model to classify.
    pub fn unlabelled(paths: &[PathBuf], model: &Predictor) -> Result<Self> {
        if !are_clips(paths)? {
            let (table, folders) = read_tables(paths)?;
            return Self::of_table(table, &folders, paths, Some(model));
        }
        let mut notes = Vec::new();
        let files = clips::find(paths, &mut notes)?.into_iter().map(|file| file.path).collect();
        let mut dataset = Self::of_clips(files, None, title(paths))?;
        dataset.notes.extend(notes);
        Ok(dataset)
    }

    pub fn data(&self) -> Data<'_> {
        match &self.content {
            Content::Table(table) => Data::Table(table),
            Content::Clips(clips) => Data::Clips(clips),
        }
    }

    fn of_clips(files: Vec<PathBuf>, names: Option<Vec<String>>, title: String) -> Result<Self> {
        let mut notes = Vec::new();
        let content = Content::Clips(clips::read(&files, &mut notes)?);
        let names =
            names.or_else(|| Some(files.iter().map(|file| file.display().to_string()).collect()));
        Ok(Self { content, names, groups: None, files, notes, title })
    }

    /// The table's rows, or the clips that it lists. `folders` holds each row's own folder.
    fn of_table(
        table: Table,
        folders: &[&Path],
        paths: &[PathBuf],
        model: Option<&Predictor>,
    ) -> Result<Self> {
        let title = title(paths);
        let listing = table.columns.iter().find_map(|column| match &column.values {
            Values::Text(texts) if texts.iter().flatten().next().is_some_and(clips::is_sound) => {
                Some((&column.name, texts))
            }
            _ => None,
        });
        let mut notes = Vec::new();
        if let Some((column, texts)) = listing {
            let locate = |(text, folder): (&Option<String>, &&Path)| {
                let (beside, as_given) =
                    (folder.join(text.as_ref()?), PathBuf::from(text.as_ref()?));
                Some(if !beside.exists() && as_given.exists() { as_given } else { beside })
            };
            let files: Vec<Option<PathBuf>> = texts.iter().zip(folders).map(locate).collect();
            // A table of measurements may name the sounds that they came from.
            let measured =
                table.columns.iter().any(|column| matches!(column.values, Values::Numbers(_)));
            let absent = files.iter().flatten().all(|file| !file.exists());
            if model.map_or(!(measured && absent), Predictor::takes_clips) {
                if let Some(row) = files.iter().position(Option::is_none) {
                    bail!("{title}: row {} has no path in column {column}", row + 1);
                }
                let names = texts.iter().flatten().cloned().collect();
                let mut dataset =
                    Self::of_clips(files.into_iter().flatten().collect(), Some(names), title)?;
                dataset.files.extend_from_slice(paths);
                if measured && model.is_none() {
                    dataset.notes.push(format!("learning from the clips in column {column}; to learn from the other columns, add --ignore {column}"));
                }
                return Ok(dataset);
            }
            notes.extend(model.is_none().then(|| format!("the clips in column {column} were not found, so the other columns are learned from")));
        }
        Ok(Self {
            content: Content::Table(table),
            names: None,
            groups: None,
            files: paths.to_vec(),
            notes,
            title,
        })
    }
}

fn title(paths: &[PathBuf]) -> String {
    match paths {
        [first, _, ..] => format!("{} and {} more", first.display(), paths.len() - 1),
        _ => paths.iter().map(|path| path.display().to_string()).collect(),
    }
}

fn are_clips(paths: &[PathBuf]) -> Result<bool> {
    let (sounds, tables): (Vec<_>, Vec<_>) =
        paths.iter().partition(|path| path.is_dir() || clips::is_sound(path));
    if let (Some(sound), Some(table)) = (sounds.first(), tables.first()) {
        bail!(
            "{} is sound and {} is not; give clips or tables, not both",
            sound.display(),
            table.display()
        );
    }
    Ok(tables.is_empty())
}

fn names(table: &Table) -> String {
    let names: Vec<&str> = table.columns.iter().map(|column| column.name.as_str()).collect();
    match &names[..] {
        [first @ .., last] if first.len() > 40 => format!("{}, …, {last}", first[..20].join(", ")),
        _ => names.join(", "),
    }
}

/// The column with this name, or failing that with this name in another letter case.
fn place(table: &Table, name: &str) -> Option<usize> {
    let find =
        |same: &dyn Fn(&str) -> bool| table.columns.iter().position(|column| same(&column.name));
    find(&|other| other == name)
        .or_else(|| find(&|other| other.to_lowercase() == name.trim().to_lowercase()))
}

fn take(table: &mut Table, name: &str) -> Result<Values> {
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
fn read_tables(paths: &[PathBuf]) -> Result<(Table, Vec<&Path>)> {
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
                        Values::Text(as_text(values).into_iter().chain(as_text(more)).collect())
                    }
                };
        }
        ensure!(table.columns.is_empty(), "{}, but it also has {}", differs(), names(&table));
    }
    Ok((all, folders))
}

fn as_text(values: Values) -> Vec<Option<String>> {
    match values {
        Values::Text(texts) => texts,
        Values::Numbers(numbers) => {
            numbers.iter().map(|number| (!number.is_nan()).then(|| number.to_string())).collect()
        }
    }
}
