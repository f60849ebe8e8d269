//! What a user should be told about a fit.

use super::blocks::Blocks;
use super::{Diagnostics, Method, Reason};
use ndarray::Array2;

pub const CROWDED: &str = "Some components rise and fall together, as the parts of one source do, so there are more sources than channels; FastICA was used, which bears that better than learned densities.";

/// Spans named one by one before the rest are only counted.
const LISTED: usize = 5;

/// The sentences for a fit of `samples` × `channels`.
pub fn describe(
    fit: &Diagnostics,
    (samples, channels): (usize, usize),
    rate: Option<f64>,
    gaussian: &[usize],
) -> Vec<String> {
    let (mut notes, components) = (Vec::new(), fit.variance_share.len());
    if !fit.converged && matches!(fit.method, Method::Kurtosis | Method::Fixed) {
        notes.push("The published rule did not converge: its outputs are still mixed. It suits only a few light-tailed sources of about unit scale and no offset; use the method auto or online.".into());
    } else if !fit.converged {
        notes.push(format!("The fit stopped at its limit of {} iterations before it converged; allow more iterations, or fit fewer components.", fit.iterations));
    }
    if fit.rank < channels {
        notes.push(format!(
            "The {channels} channels have rank {}, as happens with an average reference or with a flat, copied or interpolated channel; {components} components were fitted.",
            fit.rank
        ));
    }
    if let Some(cutoff) = fit.high_pass {
        let cutoff = rate.map_or(format!("1 cycle in {:.0} samples", cutoff.recip()), |rate| {
            format!("{} Hz", (cutoff * rate) as f32)
        });
        notes.push(format!("The channels drift, so the fit saw a copy high-passed at {cutoff}; the unmixing applies to the data as given."));
    }
    let spans = |reason: Reason| {
        fit.left_out.iter().filter(move |span| span.reason == reason).map(|span| &span.samples)
    };
    let missing: usize = spans(Reason::Missing).map(ExactSizeIterator::len).sum();
    if missing > 0 {
        notes.push(format!("Missing samples ({missing} of {samples}) were left out of the fit, and are missing in the output."));
    }
    let silent: usize = spans(Reason::Silence).map(ExactSizeIterator::len).sum();
    if silent > 0 {
        notes.push(format!("Samples in which no channel changes ({silent} of {samples}), as in padding or a dropout, were left out of the fit."));
    }
    let mut bursts: Vec<String> = spans(Reason::Burst)
        .map(|span| match rate {
            Some(rate) => {
                format!("{:.2}-{:.2} s", span.start as f64 / rate, span.end as f64 / rate)
            }
            None => format!("samples {}-{}", span.start, span.end - 1),
        })
        .collect();
    if bursts.len() > LISTED {
        let rest = bursts.drain(LISTED..).count();
        bursts.push(format!("and {rest} more"));
    }
    if !bursts.is_empty() {
        notes.push(format!(
            "Bursts far beyond the usual amplitude were left out of the fit: {}.",
            bursts.join(", ")
        ));
    }
    let used = samples - missing - silent;
    if used < (components * components).max(20 * components) {
        notes.push(format!("{used} samples are few for {components} components, which may fit noise; use a longer recording or fewer components."));
    }
    if gaussian.len() > 1 {
        let numbers: Vec<String> = gaussian.iter().map(usize::to_string).collect();
        notes.push(format!("Components {} look Gaussian, so they cannot be told apart: any blend of them fits as well.", numbers.join(", ")));
    }
    notes
}

/// The outputs whose skewness and kurtosis are no more than a search among Gaussians would find.
pub fn gaussian_outputs(blocks: &Blocks, matrix: &Array2<f64>) -> Vec<usize> {
    let statistic = |[_, second, third, fourth]: [f64; 4]| {
        let (skewness, kurtosis) = (third / second.powf(1.5), fourth / (second * second) - 3.0);
        blocks.samples as f64 * (skewness.powi(2) / 6.0 + kurtosis.powi(2) / 24.0)
    };
    // Jarque and Bera's statistic is χ² with two degrees of freedom, and a search among several
    // Gaussian directions raises it in proportion to their number.
    let statistics: Vec<f64> =
        blocks.through(Some(matrix)).powers().into_iter().map(statistic).collect();
    let mut suspects: Vec<usize> = (0..statistics.len()).collect();
    loop {
        let count = suspects.len();
        suspects.retain(|&index| statistics[index] < 16.0 + 4.0 * count as f64);
        if suspects.len() == count {
            return suspects;
        }
    }
}
