/// Why a job could not be done. Each message names the cause and, where there is one, the remedy.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The data cannot be used as it is.
    #[error("{0}")]
    Input(String),
    /// A setting is out of range, or does not suit the data.
    #[error("{0}")]
    Parameter(String),
    /// The computation diverged or froze.
    #[error("{0}")]
    Diverged(String),
    /// The [`Progress`](crate::Progress) observer asked to stop.
    #[error("interrupted")]
    Interrupted,
}

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Returns `Error::$kind` with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::$kind(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
