//! The choice of instruction set, made once, and what every kernel needs of it.

use std::sync::LazyLock;

use fearless_simd::{Level, prelude::*};

/// The instruction sets of this machine, best first.
fn available() -> Vec<(&'static str, Level)> {
    let best = Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let levels = [
        best.as_avx512().map(|token| ("avx512", Level::Avx512(token))),
        best.as_avx2().map(|token| ("avx2", Level::Avx2(token))),
        best.as_sse4_2().map(|token| ("sse4.2", Level::Sse4_2(token))),
        Some(("baseline", Level::baseline())),
    ];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    let levels = [Some((if cfg!(target_arch = "aarch64") { "neon" } else { "baseline" }, best))];
    levels.into_iter().flatten().collect()
}

static CHOSEN: LazyLock<(&'static str, Level)> = LazyLock::new(|| {
    let (levels, wanted) = (available(), std::env::var("UNBRAID_SIMD").unwrap_or_default());
    *levels.iter().find(|(name, _)| name.eq_ignore_ascii_case(&wanted)).unwrap_or(&levels[0])
});

/// The instruction set in use: the machine's best, unless `UNBRAID_SIMD` names another that it has.
pub fn instruction_set() -> &'static str {
    CHOSEN.0
}

#[inline]
pub fn level() -> Level {
    #[cfg(test)]
    if let Some(level) = FORCED.get() {
        return level;
    }
    CHOSEN.1
}

/// Runs `$body`, compiled for the chosen instruction set, with its token as `$simd`.
/// Whatever it calls must be `#[inline(always)]` to be compiled for that set too.
macro_rules! vectorized {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!($crate::kernel::simd::level(), $simd => $body)
    };
}
pub(crate) use vectorized;

/// The vector that starts at `at`.
#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32], at: usize) -> S::f32s {
    S::f32s::from_slice(simd, &values[at..at + S::f32s::LEN])
}

/// Writes a vector from `at` on.
#[inline(always)]
pub fn store<S: Simd>(vector: S::f32s, values: &mut [f32], at: usize) {
    vector.store_slice(&mut values[at..at + S::f32s::LEN]);
}

/// Replaces each value by `function` of it, a vector at a time.
#[inline(always)]
pub fn apply<S: Simd>(simd: S, values: &mut [f32], function: impl Fn(S::f32s) -> S::f32s) {
    let mut vectors = values.chunks_exact_mut(S::f32s::LEN);
    for vector in &mut vectors {
        function(S::f32s::from_slice(simd, vector)).store_slice(vector);
    }
    let rest = vectors.into_remainder();
    if !rest.is_empty() {
        let mut padded = S::f32s::splat(simd, 0.0);
        padded.as_mut_slice()[..rest.len()].copy_from_slice(rest);
        rest.copy_from_slice(&function(padded).as_slice()[..rest.len()]);
    }
}

#[cfg(test)]
thread_local!(static FORCED: std::cell::Cell<Option<Level>> = const { std::cell::Cell::new(None) });

/// Runs `check` on this thread alone, once for each instruction set of the machine.
#[cfg(test)]
pub fn at_every_level(mut check: impl FnMut(&str)) {
    for (name, level) in available() {
        FORCED.set(Some(level));
        super::with_threads(Some(1), || check(name));
    }
    FORCED.set(None);
}
