//! Tells talkers from the outputs that only hold their echoes, or noise.

use ndarray::{Array2, Axis};

use super::demixer::Demixer;
use crate::kernel::bins::{self, Bins};
use crate::kernel::parallel;

/// An output leads a band in a frame when it has this share of the power.
const LEAD: f32 = 0.75;
/// The least share of a talker's amplitude that comes while it leads.
const LEAST: f32 = 0.07;

/// Whether every output of a blind fit is a talker of its own. Even a quiet talker has some bands
/// and moments to itself; an echo is loud only when its talker is louder.
pub(super) fn all_are_talkers(demixers: &[Demixer]) -> bool {
    let (outputs, frames) = (demixers[0].outputs(), demixers[0].frames());
    let bands = parallel::map(demixers, |demixer| {
        let (mut signal, mut power) =
            (vec![Bins::default(); frames], Array2::zeros((outputs, frames)));
        for (output, row) in power.outer_iter_mut().enumerate() {
            demixer.output(output, &mut signal);
            bins::levels(&signal, demixer.power(output), row.into_slice().expect("rows are whole"));
        }
        power
    });
    (0..outputs).all(|output| {
        let (mut leading, mut all) = (0.0, 0.0);
        for band in &bands {
            for (own, total) in band.row(output).iter().zip(band.sum_axis(Axis(0))) {
                all += own.sqrt();
                leading += if *own > LEAD * total { own.sqrt() } else { 0.0 };
            }
        }
        leading > LEAST * all
    })
}
