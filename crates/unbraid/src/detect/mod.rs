//! Finds rare events in continuous recordings.
