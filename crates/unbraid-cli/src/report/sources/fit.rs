//! How a fit went: what it saw, what it found, and how it converged.

use ndarray::Axis as Dimension;
use unbraid::separate::{Method, Reason, Unmixing};

use super::Parts;
use super::excerpt::Clock;
use crate::report::{Axis, Chart, HeatMap, Lines, Page};

/// Up to this many components, the mixing matrix shares a row with the convergence.
const NARROW: usize = 10;

pub(super) fn describe(page: &mut Page, parts: &Parts, unmixing: &Unmixing) {
    let (fit, mixtures) = (&unmixing.diagnostics, parts.mixtures);
    page.heading("The fit");
    page.facts([
        ("Rank", fit.rank.to_string()),
        ("Iterations", fit.iterations.to_string()),
        ("Converged", if fit.converged { "yes" } else { "no" }.into()),
    ]);

    // Channels in different units would otherwise hide each other.
    let sizes =
        unmixing.mixing.map_axis(Dimension(1), |row| row.dot(&row).sqrt().max(f64::MIN_POSITIVE));
    let weights = &unmixing.mixing / &sizes.insert_axis(Dimension(1));
    let matrix = HeatMap::signed(weights.view())
        .rows("Channel", mixtures.labels(parts.columns))
        .columns("Component", 0..unmixing.components());
    let measure =
        if fit.method == Method::FastIca { "Largest turn" } else { "Log-likelihood to gain" };
    let history = fit.history.iter().enumerate().map(|(n, &left)| (n as f64 + 1.0, left));
    let convergence = Lines::new(Axis::linear("Iteration"), Axis::log(measure)).line("", history);
    let mut figures =
        vec![("Mixing matrix, with each channel's row scaled to length 1", matrix.into())];
    if !fit.history.is_empty() {
        figures.insert(0, ("Convergence", Chart::from(convergence.height(280.0))));
    }
    page.grid(if unmixing.components() <= NARROW { 2 } else { 1 }, figures);

    let left_out =
        |reason| parts.left_out(reason).into_iter().map(|span| Clock::of(mixtures).span(&span));
    let whole = parts.channels(mixtures, 0..mixtures.data.nrows());
    let whole = whole
        .spans("left out: burst", left_out(Reason::Burst))
        .spans("left out: silence", left_out(Reason::Silence))
        .spans("left out: missing", left_out(Reason::Missing));
    page.figure("The whole recording", whole);
}
