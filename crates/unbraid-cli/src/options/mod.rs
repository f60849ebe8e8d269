//! The groups of options that several commands take.

pub mod events;
pub mod learning;
pub mod separation;
