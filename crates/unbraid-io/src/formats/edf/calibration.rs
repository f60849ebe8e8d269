//! A signal's physical and digital range. Each bound must be spelled in eight characters.

use std::io;

use crate::binary::{Encoding, Scale};
use crate::error::{bail, ensure};

/// How many steps outward to look for a bound that can be spelled exactly.
const SEARCH: usize = 4096;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Calibration {
    pub physical: (f64, f64),
    pub digital: (f64, f64),
}

impl Calibration {
    /// `None` for a range that is a single point.
    pub fn scale(&self) -> Option<Scale> {
        let gain = (self.physical.1 - self.physical.0) / (self.digital.1 - self.digital.0);
        let offset = self.physical.0 - gain * self.digital.0;
        (gain.is_normal() && offset.is_finite()).then_some(Scale { gain, offset })
    }

    /// A range that holds `least..=greatest`, and leaves the lowest code free for missing
    /// samples. Values that lie a whole number of `step`s from `anchor` stay exact if they can.
    pub fn covering(
        label: &str,
        (least, greatest): (f64, f64),
        grid: Option<Scale>,
        encoding: Encoding,
    ) -> io::Result<Self> {
        // A channel with no sample at all has an empty extent.
        let (least, greatest) = if least <= greatest { (least, greatest) } else { (0.0, 0.0) };
        ensure!(
            least.is_finite() && greatest.is_finite(),
            "channel {label} has infinite values, which EDF cannot hold; write .npy"
        );
        // "-8388607" has eight characters.
        let top = encoding.range().1 as f64;
        if let Some(exact) = grid.and_then(|grid| Self::on_grid((least, greatest), grid, top)) {
            return Ok(exact);
        }
        let margin = if least == greatest { least.abs().max(1.0) } else { 0.0 };
        let physical = outward(least, f64::floor).zip(outward(greatest + margin, f64::ceil));
        match physical.map(|physical| Self { physical, digital: (-top, top) }) {
            Some(calibration) if calibration.scale().is_some() => Ok(calibration),
            _ => bail!(
                "the values of channel {label} are too large or too small for EDF; write .npy"
            ),
        }
    }

    fn on_grid((least, greatest): (f64, f64), grid: Scale, top: f64) -> Option<Self> {
        let grid = Scale { gain: grid.gain.abs(), ..grid };
        let (low, high) =
            ((grid.stored(least) + 1e-6).floor(), (grid.stored(greatest) - 1e-6).ceil());
        let spelled = |code: f64| {
            let value = grid.physical(code);
            let near = if value.abs() < 1e-6 * grid.gain {
                0.0
            } else {
                format!("{value:.7e}").parse().ok()?
            };
            ((near - value).abs() <= 1e-6 * grid.gain && spell(near).is_some())
                .then_some((code, near))
        };
        let room = 2.0 * top - (high - low);
        let steps = || (0..SEARCH).map(|steps| steps as f64).take_while(|&steps| steps <= room);
        let (low, least) = steps().find_map(|steps| spelled(low - steps))?;
        let (high, greatest) = steps().find_map(|steps| spelled(high.max(low + 1.0) + steps))?;
        // The codes themselves are kept where they fit, since readers take triggers from them.
        let shift = if low >= -top && high <= top { 0.0 } else { -top - low };
        let exact = Self { physical: (least, greatest), digital: (low + shift, high + shift) };
        (high - low <= 2.0 * top && exact.scale().is_some()).then_some(exact)
    }
}

/// The number in at most eight characters, if that can be done exactly.
pub fn spell(number: f64) -> Option<String> {
    [format!("{}", number + 0.0), format!("{number:E}")].into_iter().find(|text| text.len() <= 8)
}

/// The nearest number that can be spelled, in the direction in which `round` goes.
fn outward(number: f64, round: fn(f64) -> f64) -> Option<f64> {
    if spell(number).is_some() {
        return Some(number);
    }
    let magnitude = number.abs().log10().floor() as i32;
    let rounded = (magnitude.saturating_sub(7)..=magnitude).filter_map(|exponent| {
        format!("{}e{exponent}", round(number / 10_f64.powi(exponent))).parse::<f64>().ok()
    });
    rounded.into_iter().find(|&rounded| rounded.is_finite() && spell(rounded).is_some())
}
