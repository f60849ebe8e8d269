use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

/// A way to separate.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// Maximum likelihood with a density learned for each source. On a recording of sound with
    /// delays between the microphones, [`Iva`](Self::Iva).
    #[default]
    Auto,
    /// Symmetric FastICA with the log-cosh contrast.
    FastIca,
    /// Extended Picard, with no orthogonality constraint.
    Picard,
    /// One pass of the adaptive online rule.
    Online,
    /// One pass of the kurtosis-adaptive rule of Sun et al., exactly as published.
    Kurtosis,
    /// The same rule at a fixed rate.
    Fixed,
    /// Independent vector analysis, for microphones in a room.
    Iva,
}

impl Method {
    /// Every method with its name.
    pub const NAMED: [(&str, Self); 7] = [
        ("auto", Self::Auto),
        ("fastica", Self::FastIca),
        ("picard", Self::Picard),
        ("online", Self::Online),
        ("kurtosis", Self::Kurtosis),
        ("fixed", Self::Fixed),
        ("iva", Self::Iva),
    ];
}

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(Self::NAMED[*self as usize].0)
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::NAMED.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let names = || Self::NAMED.map(|(name, _)| name).join(", ");
        found.map(|&(_, method)| method).ok_or_else(|| {
            Error::Parameter(format!("there is no method {name:?}; the methods are {}", names()))
        })
    }
}
