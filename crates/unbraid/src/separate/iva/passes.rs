//! The two ways to fit every band: blind, and guided by an earlier estimate of the talkers.

use ndarray::Array2;

use super::align::{align, around, mean};
use super::demixer::{Demixer, Matrix, inverse};
use super::spectrogram::{Spectrogram, band_of};
use crate::kernel::aligned::LINE;
use crate::kernel::bins::{self, Bins, Reals};
use crate::kernel::parallel;
use crate::{Progress, Result};

/// The least variance, as a share of an output's mean, so that silence cannot outweigh the rest.
const FLOOR: f32 = 1e-3;

/// Independent vector analysis. A talker is first Laplacian over the whole spectrum, which ties
/// the frequencies together, then Gaussian with a variance for each part of it, which fits speech better.
pub(super) fn blind(
    microphones: &[Spectrogram],
    talkers: usize,
    progress: Progress,
) -> Result<Vec<Demixer>> {
    let bands = microphones[0].bands();
    let mut demixers =
        parallel::map(0..bands, |band| Demixer::principal(&band_of(microphones, band), talkers));
    let stages = [(None, 4 * talkers), (Some(bands / 16), 5), (Some(bands / 32), 5)];
    for (stage, (reach, iterations)) in stages.into_iter().enumerate() {
        if stage > 0 {
            align(&mut demixers);
        }
        let mut levels = parallel::map(&demixers, output_levels);
        for _ in 0..iterations {
            progress.report("separating talkers", stage, super::STEPS)?;
            let whole = mean(&levels);
            levels = parallel::map(demixers.iter_mut().enumerate(), |(band, demixer)| {
                let variance = match reach {
                    None => (&whole + FLOOR).mapv_into(f32::sqrt),
                    Some(reach) => mean(around(&levels, band, reach)) + &whole * 0.2 + FLOOR,
                };
                demixer.steer(2, |output, weights| {
                    for (weight, variance) in weights.iter_mut().zip(variance.row(output)) {
                        *weight = [1.0 / variance; LINE];
                    }
                });
                output_levels(demixer)
            });
        }
    }
    Ok(demixers)
}

/// (outputs, frames): the mean power over a band.
fn output_levels(demixer: &Demixer) -> Array2<f32> {
    let mut signal = vec![Bins::default(); demixer.frames()];
    levels(demixer.outputs(), demixer.frames(), |output, out| {
        demixer.output(output, &mut signal);
        bins::levels(&signal, [1.0; LINE], out);
    })
}

fn levels(outputs: usize, frames: usize, mut fill: impl FnMut(usize, &mut [f32])) -> Array2<f32> {
    let mut values = vec![0.0; outputs * frames];
    values.chunks_mut(frames).enumerate().for_each(|(output, out)| fill(output, out));
    Array2::from_shape_vec((outputs, frames), values).expect("the length fits the shape")
}

/// The filters of greatest likelihood if the guides' power is the talkers' variance. The guides
/// fix the order too, so this works with frames that are too long, and too few, for a blind fit.
pub(super) fn guided(microphones: &[Spectrogram], guides: &[Spectrogram]) -> Vec<Matrix> {
    let (bands, frames) = (microphones[0].bands(), microphones[0].frames);
    let (scales, local): (Vec<Vec<Reals>>, Vec<_>) = parallel::map(0..bands, |band| {
        let guides = band_of(guides, band);
        let unit = |guide: &&[Bins]| inverse(bins::correlate(guide, guide, None).re, 1e-20);
        let scales: Vec<Reals> = guides.iter().map(unit).collect();
        let local = levels(guides.len(), frames, |k, out| bins::levels(guides[k], scales[k], out));
        (scales, local)
    })
    .into_iter()
    .unzip();
    let shared = mean(&local) * 0.03 + FLOOR;
    parallel::map(0..bands, |band| {
        let guides = band_of(guides, band);
        let floors = &local[band] * 0.5 + &shared;
        let mut demixer = Demixer::following(&band_of(microphones, band), &guides);
        demixer.steer(4, |k, weights| {
            let floors = floors.row(k).to_slice().expect("the layout is standard");
            bins::precisions(guides[k], scales[band][k].map(|scale| 0.5 * scale), floors, weights);
        });
        demixer.filters()
    })
}
