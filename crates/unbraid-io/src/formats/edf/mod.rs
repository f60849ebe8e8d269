//! EDF and EDF+ (Kemp et al. 1992; Kemp and Olivan 2003), and BioSemi's 24-bit BDF and BDF+.

mod annotations;
mod calibration;
mod header;
mod read;
mod rewrite;
mod survey;
mod write;

pub use read::{open, read_annotations};
pub use write::{Writer, write};

// EDF has no way to say that a sample is missing, or that the last record is not full, so
// annotations say it. MNE leaves spans whose names start with `BAD` out of its analyses.

/// Marks frames with missing samples, which are stored as the code just below the digital range.
const MISSING: &str = "BAD_missing";
/// Marks the frames that only fill up the last record.
const PADDING: &str = "BAD_padding";
/// Marks where a discontinuous recording resumes.
const GAP: &str = "BAD_gap";
