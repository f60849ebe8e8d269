//! Which channels of a recording a detector reads.

use super::Annotated;
use crate::error::ensure;
use crate::recording::are_numbered;
use crate::{Error, Recording, Result};

/// For each training recording, the columns to read; all have equally many.
///
/// Of `wanted`, each recording gives those that it has, so that recordings with other names for
/// their leads can be mixed. Otherwise the sensors are taken, matched by name where they can be.
pub(super) fn choose(recordings: &[Annotated], wanted: &[String]) -> Result<Vec<Vec<usize>>> {
    let has = |each: &Annotated, label: &String| each.recording.columns(&[label]).is_ok();
    let first = recordings[0].recording;
    let chosen: Vec<Vec<usize>> = if wanted.is_empty() {
        let sensors: Vec<_> = recordings.iter().map(|each| each.recording.sensors()).collect();
        let mut shared = first.labels(&sensors[0]);
        shared.retain(|label| recordings.iter().all(|each| has(each, label)));
        let alike = sensors.iter().all(|columns| columns.len() == sensors[0].len());
        if shared.is_empty() || (alike && shared.len() < sensors[0].len()) {
            sensors
        } else {
            let columns = |each: &Annotated| each.about(each.recording.columns(&shared));
            recordings.iter().map(columns).collect::<Result<_>>()?
        }
    } else {
        if let Some(unknown) =
            wanted.iter().find(|label| !recordings.iter().any(|each| has(each, label)))
        {
            recordings[0].about(first.columns(&[unknown]))?;
        }
        let columns = |each: &Annotated| {
            let present: Vec<_> = wanted.iter().filter(|label| has(each, label)).collect();
            each.about(each.recording.columns(&present))
        };
        recordings.iter().map(columns).collect::<Result<_>>()?
    };
    for (each, columns) in recordings.iter().zip(&chosen) {
        ensure!(
            !columns.is_empty(),
            Input,
            "{}: no channel to learn from; name some (--channels)",
            each.name
        );
        ensure!(
            columns.len() == chosen[0].len(),
            Input,
            "{} has the channels {} but {} has {}; name equally many of each (--channels)",
            recordings[0].name,
            first.labels(&chosen[0]).join(", "),
            each.name,
            each.recording.labels(columns).join(", ")
        );
    }
    Ok(chosen)
}

/// How freely other channels may stand in for those of training.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Freedom {
    /// Only channels that have no names.
    Unnamed,
    /// Equally many.
    Count,
    /// Any microphones.
    Sound,
}

/// The columns of `recording` for a detector trained on these sets of labels, chosen from
/// `available` sensors, and a note if they were not found by name.
pub(super) fn find(
    known: &[Vec<String>],
    available: usize,
    freedom: Freedom,
    recording: &Recording,
) -> Result<(Vec<usize>, Option<String>)> {
    let sensors = recording.sensors();
    let labels = recording.labels(&sensors);
    if freedom == Freedom::Sound && recording.is_audio() && !sensors.is_empty() {
        return Ok((sensors, None));
    }
    // A numbered channel says nothing about what it holds, so then the count must fit as well.
    let comparable = |set: &&Vec<String>| !are_numbered(set) || available == labels.len();
    if let Some(columns) =
        known.iter().filter(comparable).find_map(|set| recording.columns(set).ok())
    {
        return Ok((columns, None));
    }
    let (trained, present) = (known[0].join(", "), labels.join(", "));
    let free = freedom != Freedom::Unnamed || are_numbered(&labels) || are_numbered(&known[0]);
    if free && labels.len() == known[0].len() {
        let note =
            format!("the detector was trained on {trained}; it reads {present} in their place");
        return Ok((sensors, (!are_numbered(&labels)).then_some(note)));
    }
    Err(Error::Input(format!(
        "the detector needs {} channel(s), named {trained}, but the recording has {}: {present}",
        known[0].len(),
        labels.len()
    )))
}
