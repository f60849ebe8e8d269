//! Results for people: text for the terminal, and self-contained HTML pages.
//!
//! All text is escaped on its way into a page, and a page fetches nothing.

mod chart;
pub(crate) mod classes;
pub(crate) mod events;
pub(crate) mod hearts;
mod html;
mod page;
mod sources;
pub(crate) mod text;

use std::path::PathBuf;

pub(crate) use chart::{Axis, Chart, HeatMap, Lines, Traces, number};
pub use page::Page;
pub(crate) use sources::cleaning;
pub use sources::{Subject, separation};

/// What to call some files on a page, which may be passed on and so shows no folders.
pub(crate) fn title(paths: &[PathBuf]) -> String {
    let name = |path: &PathBuf| path.file_name().unwrap_or(path.as_os_str()).display().to_string();
    match paths {
        [first, _, _, _, ..] => format!("{} and {} more", name(first), paths.len() - 1),
        _ => paths.iter().map(name).collect::<Vec<_>>().join(", "),
    }
}
