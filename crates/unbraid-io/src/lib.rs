//! Recordings, tables and saved models, in the formats that people have.
