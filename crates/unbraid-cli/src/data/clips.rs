//! Finding sound files, reading them, and telling their classes from their places.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use unbraid::kernel::parallel;
use unbraid::learn::Clip;
use unbraid_io::{Format, Reader};

use super::folders::files_in;

pub fn is_sound(path: impl AsRef<Path>) -> bool {
    matches!(Format::of(path), Some(Format::Wav | Format::Flac))
}

/// A sound file, and the folder that names its class.
pub struct Found {
    pub path: PathBuf,
    folder: String,
    /// The folder that was given, if the file lies directly in it beside folders of other clips.
    astray: Option<PathBuf>,
}

fn name_of(folder: &Path) -> Result<String> {
    let folder = std::path::absolute(folder.join("."))?;
    Ok(folder.file_name().unwrap_or_default().to_string_lossy().into_owned())
}

/// The sound files among `paths` and inside them, in order of name.
pub fn find(paths: &[PathBuf], notes: &mut Vec<String>) -> Result<Vec<Found>> {
    let mut found = Vec::new();
    for path in paths {
        if !path.is_dir() {
            let folder = name_of(path.parent().unwrap_or(path))?;
            found.push(Found { path: path.clone(), folder, astray: None });
            continue;
        }
        let (sounds, others): (Vec<_>, Vec<_>) =
            files_in(path)?.into_iter().partition(|(file, _)| is_sound(file));
        ensure!(
            !sounds.is_empty(),
            "{} holds no WAV or FLAC clips; name each table, or for annotated recordings the event (--event NAME)",
            path.display()
        );
        if let Some((first, _)) = others.first() {
            notes.push(format!(
                "skipped {} file(s) that are not WAV or FLAC, such as {}",
                others.len(),
                first.display()
            ));
        }
        let (nested, own) = (sounds.iter().any(|(_, depth)| *depth > 0), name_of(path)?);
        for (file, depth) in sounds {
            let top = file.ancestors().nth(depth).and_then(Path::file_name).filter(|_| depth > 0);
            let folder = top.map_or(own.clone(), |top| top.to_string_lossy().into_owned());
            found.push(Found {
                path: file,
                folder,
                astray: (nested && depth == 0).then(|| path.clone()),
            });
        }
    }
    Ok(found)
}

/// Each file's class: its folder, or if all share one, its name up to the first `_`.
/// `known` are a model's classes, of which a test set may hold just one.
pub fn classes(
    found: &[Found],
    known: &[String],
    notes: &mut Vec<String>,
) -> Result<Vec<Option<String>>> {
    if let Some((file, folder)) =
        found.iter().find_map(|file| Some((&file.path, file.astray.as_ref()?)))
    {
        anyhow::bail!(
            "{} has no class; move it into one of the folders in {}",
            file.display(),
            folder.display()
        );
    }
    let prefix =
        |file: &Found| Some(file.path.file_name()?.to_str()?.split_once('_')?.0.to_owned());
    let prefixes: Vec<Option<String>> = found.iter().map(prefix).collect();
    let flat =
        found.iter().all(|file| file.folder == found[0].folder && !known.contains(&file.folder));
    if flat && prefixes.iter().all(Option::is_some) {
        notes.push(
            "all the clips are in one folder, so each one's class is its name up to the first _"
                .into(),
        );
        return Ok(prefixes);
    }
    Ok(found.iter().map(|file| Some(file.folder.clone())).collect())
}

pub fn read(paths: &[PathBuf], notes: &mut Vec<String>) -> Result<Vec<Clip>> {
    let read = parallel::map(paths, |path| -> Result<_> {
        let mut reader = Reader::open(&[path], None)?;
        let clip = Clip::new(&reader.read_all()?).and_then(|clip| clip.check().map(|()| clip));
        Ok((clip.with_context(|| path.display().to_string())?, reader.notes().to_vec()))
    });
    let (clips, about): (Vec<Clip>, Vec<Vec<String>>) = read.into_iter().collect::<Result<_>>()?;
    notes.extend(about.into_iter().flatten().take(10));
    Ok(clips)
}
