//! Networks that learn from imbalanced classes.
