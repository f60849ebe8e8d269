//! Examples from files: tables, folders of clips, or tables that list clips.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use unbraid::learn::{Clip, Data, Labels, Predictor};
use unbraid::{Table, Values};

use super::clips;
use super::recordings::is_biosignal;
use super::tables::{names, place, read_tables, take};

/// Columns that are taken for the labels when none is named.
const USUAL_LABELS: [&str; 3] = ["label", "class", "target"];

/// The columns that are not features.
#[derive(clap::Args)]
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
        if let (Some(recording), None) = (paths.iter().find(|path| is_biosignal(path)), model) {
            bail!(
                "{} is a recording, so name the annotation to detect in it (--event NAME); `unbraid info` lists them",
                recording.display()
            );
        }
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
            (
                Self::of_clips(files, None, title.clone())?,
                Labels::new(&Values::Text(classes.into()))?,
            )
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
            let locate = |(text, folder): (Option<&str>, &&Path)| {
                let (beside, as_given) = (folder.join(text?), PathBuf::from(text?));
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
                let names = texts.iter().flatten().map(String::from).collect();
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
