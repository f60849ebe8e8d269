use serde::{Deserialize, Serialize};

use crate::choice::choice;

choice! {
    /// A way to separate.
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    Method {
        /// Maximum likelihood with a density learned for each source. On a recording of sound with
        /// delays between the microphones, [`Iva`](Self::Iva).
        #[default]
        Auto = "auto",
        /// Symmetric FastICA with the log-cosh contrast.
        FastIca = "fastica",
        /// Extended Picard, with no orthogonality constraint.
        Picard = "picard",
        /// One pass of the adaptive online rule.
        Online = "online",
        /// One pass of the kurtosis-adaptive rule of Sun et al., exactly as published.
        Kurtosis = "kurtosis",
        /// The same rule at a fixed rate.
        Fixed = "fixed",
        /// Independent vector analysis, for microphones in a room.
        Iva = "iva",
    }
}
