//! Filters, spectra and resampling.
