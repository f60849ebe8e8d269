//! What `train`, `evaluate` and `predict` read: tables, clips and annotated recordings.

mod clips;
mod examples;
mod folders;
mod recordings;
mod tables;

pub use examples::{Columns, Dataset};
pub use recordings::Recordings;
