//! From examples as users hold them to a network's inputs, by statistics of the training set alone.

mod columns;
mod rules;
mod screening;
mod sequences;
mod sounds;
mod variation;

use serde::{Deserialize, Serialize};

use super::{Data, Examples, Kind, Recipe};
use crate::{Error, Result};
use columns::Columns;
use sequences::Scaling;
use sounds::Hearing;

/// How a model reads its examples.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Encoding {
    Columns(Columns),
    Sequences(Scaling),
    Clips(Hearing),
}

/// The examples of a training set, numbered in the order of its `rows`.
pub(super) struct Learned {
    pub encoding: Encoding,
    pub examples: Box<dyn Examples>,
    /// Whether the examples vary at random in training.
    pub varied: bool,
    /// Columns that a model might be better without.
    pub unrelated: Vec<usize>,
    pub notes: Vec<String>,
}

/// What an encoding is learned from, and for.
#[derive(Clone, Copy)]
pub(super) struct Purpose<'a> {
    /// The training examples.
    pub rows: &'a [usize],
    /// Each class's places in `rows`.
    pub classes: &'a [Vec<usize>],
    pub network: Kind,
    pub recipe: Recipe,
    /// Columns to leave out, in order.
    pub without: &'a [usize],
}

impl Encoding {
    pub fn learn(data: &Data, purpose: Purpose) -> Result<Learned> {
        match data {
            Data::Matrix(_) | Data::Table(_) => Columns::learn(data, purpose),
            Data::Sequences(sequences) => Scaling::learn(sequences, purpose),
            Data::Clips(clips) => Hearing::learn(clips, purpose),
        }
    }

    /// The examples in these `rows`.
    pub fn encode(&self, data: &Data, rows: &[usize]) -> Result<Box<dyn Examples>> {
        Ok(match (self, data) {
            (Self::Columns(columns), Data::Matrix(_) | Data::Table(_)) => {
                Box::new(columns.encode(data, rows)?)
            }
            (Self::Sequences(scaling), Data::Sequences(sequences)) => {
                Box::new(scaling.encode(sequences, rows)?)
            }
            (Self::Clips(hearing), Data::Clips(clips)) => hearing.encode(clips, rows)?,
            _ => {
                return Err(Error::Input(format!(
                    "this model classifies {}; give it the same kind of data",
                    self.takes()
                )));
            }
        })
    }

    /// Whether the data's values allow so few combinations that examples must recur, in new data too.
    pub fn must_repeat(&self, data: &Data) -> bool {
        matches!(self, Self::Columns(columns) if columns.must_repeat(data))
    }

    /// What the model takes, in words.
    pub fn takes(&self) -> &'static str {
        match self {
            Self::Columns(_) => "rows of a table",
            Self::Sequences(_) => "sequences of frames",
            Self::Clips(_) => "sound clips",
        }
    }

    /// Checks a loaded encoding. Returns the width of its frames, and the fewest and most in an example.
    pub fn check(&self) -> Result<(usize, [usize; 2])> {
        match self {
            Self::Columns(columns) => Ok((columns.check()?, [1, 1])),
            Self::Sequences(scaling) => scaling.check(),
            Self::Clips(hearing) => hearing.check(),
        }
    }

    /// The names of the table's columns, if it had any.
    pub fn columns(&self) -> Option<&[String]> {
        match self {
            Self::Columns(columns) => columns.names.as_deref(),
            _ => None,
        }
    }
}
