//! PhysioNet's WFDB records, after the manual pages header(5), signal(5) and annot(5).

mod annotations;
mod header;
mod signals;

use std::io;
use std::path::Path;

use unbraid::Channel;

use super::beside;
use crate::binary::read_limited;
use crate::error::{bail, invalid};
use crate::limits::{ANNOTATION_BYTES, HEADER_BYTES};
use crate::roles;
use crate::source::{Notes, Opened, cut_short};
use header::Header;
use signals::{Group, Signals};

/// Extensions of annotation files, reference labels first. A record may have several that mark
/// the same beats, so only the first is read.
const ANNOTATORS: &[&str] = &[
    "atr", "fqrs", "ari", "man", "ref", "qrsc", "apn", "st", "ann", "anno", "ecg", "qrs", "mqrs",
    "wqrs", "gqrs", "sqrs", "q1c", "pwave", "seizures", "arousal", "trigger",
];

pub fn open(path: &Path) -> io::Result<Opened> {
    let header =
        Header::parse(&String::from_utf8_lossy(&super::text::read_text(path, HEADER_BYTES)?))?;
    let (mut groups, mut companions, mut notes) = (Vec::new(), Vec::new(), Notes::new());
    for signals in header.signals.chunk_by(|a, b| a.file == b.file) {
        let file = path.with_file_name(Path::new(&signals[0].file).file_name().unwrap_or_default());
        if !file.is_file() {
            bail!("its signal file {} is not beside it", signals[0].file);
        }
        if companions.contains(&file) {
            bail!("the signals in {} are not listed together", signals[0].file);
        }
        groups.push(Group::open(&file, signals)?);
        companions.push(file);
    }
    let present = groups.iter().map(Group::frames).min().unwrap_or(0);
    let frames = header.frames.map_or(present, |claimed| claimed.min(present));
    notes.extend(
        header
            .frames
            .filter(|&claimed| claimed > present)
            .map(|claimed| cut_short(present, claimed as u64, "samples")),
    );
    let oversampled: Vec<&str> = header
        .signals
        .iter()
        .filter(|signal| signal.per_frame > 1)
        .map(|signal| signal.label.as_str())
        .collect();
    if !oversampled.is_empty() {
        notes.push(format!(
            "these signals have several samples in a frame, which are averaged: {}",
            oversampled.join(", ")
        ));
    }
    let channels = header.signals.iter().map(|signal| Channel {
        unit: signal.unit.clone(),
        resolution: Some(1.0 / signal.gain.abs()),
        ..roles::signal(&signal.label)
    });
    let mut opened = Opened::new(
        channels.collect(),
        Some(header.rate),
        Some(frames),
        Signals { groups, frames },
    );
    let files: Vec<_> = ANNOTATORS
        .iter()
        .filter_map(|annotator| beside(path, annotator))
        .filter(|file| !companions.contains(file))
        .collect();
    if let Some(file) = files.first() {
        let parsed = read_limited(file, ANNOTATION_BYTES)
            .and_then(|bytes| annotations::parse(&bytes, header.rate));
        opened.head.annotations =
            parsed.map_err(|error| invalid(format!("in {}, {error}", file.display())))?;
        notes.extend(
            (files.len() > 1).then(|| {
                format!("it has several annotation files, and {} is read", file.display())
            }),
        );
    }
    companions.extend(files);
    Ok(Opened { notes, companions, ..opened })
}
