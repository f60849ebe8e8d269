//! A file that takes its name only once it is whole.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use tempfile::{Builder, NamedTempFile, TempPath};

use crate::error::{bail, ensure};

pub struct Draft {
    /// The name that the user gave.
    pub path: PathBuf,
    /// The same, absolute and with its links followed.
    pub target: PathBuf,
    /// Whether the target is a pipe or a device, which must be written to and never replaced.
    pub special: bool,
    pub file: File,
    /// Whether there is no earlier file to replace.
    is_new: bool,
    /// The name that it has meanwhile. Without one, not even a kill leaves it behind.
    temporary: Option<TempPath>,
}

impl Draft {
    pub fn new(path: &Path) -> io::Result<Self> {
        let folder_name = path.as_os_str().to_string_lossy().ends_with(std::path::is_separator);
        ensure!(!path.is_dir() && !folder_name, "it is a folder; name a file to write");
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
            let (target, file) = (path.into(), tempfile::tempfile()?);
            return Ok(Self {
                path: path.into(),
                target,
                special: true,
                file,
                is_new: false,
                temporary: None,
            });
        }
        let target = resolve(path)?;
        // Made like any other file, so that the user's umask sets its permissions.
        let create =
            |path: &Path| File::options().read(true).write(true).create_new(true).open(path);
        let (file, temporary) = match nameless::create(folder(&target)) {
            Ok(file) => (file, None),
            Err(_) => hidden(&target, create)
                .map(NamedTempFile::into_parts)
                .map(|(file, name)| (file, Some(name)))?,
        };
        if let Some(existing) = &existing {
            ensure!(!existing.permissions().readonly(), "it is read-only; choose another name");
            // Some file systems have no permissions to keep.
            let _ = file.set_permissions(existing.permissions());
        }
        Ok(Self {
            path: path.into(),
            target,
            special: false,
            file,
            is_new: existing.is_none(),
            temporary,
        })
    }

    /// Claims the disk space for at least `bytes` at once, which makes writing them faster.
    ///
    /// Not so for a replacement: ext4 sends a file's data to the disk ahead of a rename over
    /// another file, so that a power cut leaves one of the two, but only if no space was claimed.
    pub fn expect(&self, bytes: usize) {
        #[cfg(target_os = "linux")]
        if self.is_new && bytes >= 1 << 18 {
            // A full disk shows when the bytes are written.
            let _ = rustix::fs::fallocate(
                &self.file,
                rustix::fs::FallocateFlags::KEEP_SIZE,
                0,
                bytes as u64,
            );
        }
        #[cfg(not(target_os = "linux"))]
        let _ = (self.is_new, bytes);
    }

    /// Does all that can still fail, short of taking the target's place.
    pub fn prepare(&mut self) -> io::Result<()> {
        if self.special {
            self.file.rewind()?;
            io::copy(&mut self.file, &mut File::options().write(true).open(&self.target)?)?;
        } else if self.temporary.is_none() {
            self.temporary = Some(
                hidden(&self.target, |path| nameless::link(&self.file, path))?.into_temp_path(),
            );
        }
        Ok(())
    }

    /// Takes the target's place in one step, after [`prepare`](Self::prepare).
    pub fn commit(self) -> io::Result<()> {
        drop(self.file);
        self.temporary.map_or(Ok(()), |name| Ok(name.persist(&self.target)?))
    }
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

/// Calls `make` with an unused name beside `target`.
fn hidden<F>(
    target: &Path,
    make: impl FnMut(&Path) -> io::Result<F>,
) -> io::Result<NamedTempFile<F>> {
    Builder::new().prefix(".unbraid-").suffix(".part").make_in(folder(target), make)
}

/// The absolute path of a file that may not exist yet, with links followed.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    match path.canonicalize() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        resolved => return resolved,
    }
    let folder = folder(path);
    ensure!(folder.is_dir(), "the folder {} does not exist; create it first", folder.display());
    let Some(name) = path.file_name() else { bail!("it is no name for a file") };
    Ok(folder.canonicalize()?.join(name))
}

/// Linux can make a file with no name, and give it one later: see `O_TMPFILE` in open(2).
#[cfg(target_os = "linux")]
mod nameless {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, OFlags, linkat, open};

    use super::*;

    fn handle(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }

    pub fn create(folder: &Path) -> io::Result<File> {
        let file =
            open(folder, OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC, 0o666.into())?.into();
        fs::metadata(handle(&file)).map(|_| file)
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        Ok(linkat(CWD, handle(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod nameless {
    use super::*;

    pub fn create(_: &Path) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
