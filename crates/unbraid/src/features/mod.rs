//! Speech features: frames, LPC cepstra and Mel bands.
