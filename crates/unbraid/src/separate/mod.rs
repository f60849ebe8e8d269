//! Pulls mixtures apart into their sources.
