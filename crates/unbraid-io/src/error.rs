use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// Why a file could not be read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The system refused: the file is missing, the disk is full, and so on.
    #[error("cannot use {}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// The contents or the name do not suit. The message names the file, the place and the remedy.
    #[error("{0}")]
    Format(String),
    /// The core refused.
    #[error(transparent)]
    Core(#[from] unbraid::Error),
}

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// A complaint about a file's contents. Formats return these; [`At`] adds the file's name.
pub(crate) fn invalid(message: impl ToString) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, message.to_string())
}

pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| match source.kind() {
            ErrorKind::InvalidData => Error::Format(format!("{}: {source}", path.display())),
            _ => Error::Io { path: path.into(), source },
        })
    }
}

/// Returns [`invalid`] with a formatted message.
macro_rules! bail {
    ($($message:tt)+) => {
        return Err($crate::error::invalid(format!($($message)+)))
    };
}

/// Returns [`invalid`] with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            $crate::error::bail!($($message)+);
        }
    };
}
pub(crate) use {bail, ensure};
