use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::ensure;
use crate::{Error, Result};

/// The frequencies that a filter keeps, in hertz.
///
/// ```
/// use unbraid::dsp::Band;
///
/// assert_eq!("1:40".parse(), Ok(Band::between(1.0, 40.0)));
/// assert_eq!("0.5:".parse(), Ok(Band::above(0.5)));
/// assert_eq!("0:40".parse(), Ok(Band::below(40.0)));
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Band {
    /// The lower edge; `None` keeps everything down to the offset.
    pub low: Option<f64>,
    /// The upper edge; `None` keeps everything up to half the rate.
    pub high: Option<f64>,
}

impl Band {
    /// An edge closer than this share of the rate to zero, or to the other edge, is lost in rounding.
    const FINEST: f64 = 1e-7;

    /// A band-pass.
    pub const fn between(low: f64, high: f64) -> Self {
        Self { low: Some(low), high: Some(high) }
    }

    /// A high-pass.
    pub const fn above(low: f64) -> Self {
        Self { low: Some(low), high: None }
    }

    /// A low-pass.
    pub const fn below(high: f64) -> Self {
        Self { low: None, high: Some(high) }
    }

    /// The band without edges at zero or at half the rate, which remove nothing; or an error if a
    /// recording at this rate cannot hold it.
    pub fn at_rate(self, rate: f64) -> Result<Self> {
        super::check_rate(rate)?;
        let nyquist = rate / 2.0;
        let Self { low, high } = self.ordered()?;
        ensure!(
            low.is_none_or(|low| low < nyquist) && high.is_none_or(|high| high <= nyquist),
            Parameter,
            "the band ({self}) reaches past {nyquist} Hz, the highest frequency in a recording at \
             {rate} Hz; choose edges below {nyquist}"
        );
        let edges = [Some(0.0), low, high.filter(|&high| high < nyquist), Some(nyquist)];
        let present: Vec<f64> = edges.into_iter().flatten().collect();
        ensure!(
            present.windows(2).all(|pair| pair[1] - pair[0] >= Self::FINEST * rate),
            Parameter,
            "the band ({self}) is too fine for a recording at {rate} Hz; keep its edges at least \
             {:e} Hz from each other, from 0 and from {nyquist}",
            Self::FINEST * rate
        );
        Ok(Self { low: edges[1], high: edges[2] })
    }

    fn ordered(self) -> Result<Self> {
        let low = self.low.unwrap_or(0.0);
        ensure!(
            low.is_finite() && low >= 0.0 && self.high.is_none_or(f64::is_finite),
            Parameter,
            "the edges of a band are frequencies of 0 Hz or more, unlike {self}"
        );
        ensure!(
            self.high.is_none_or(|high| high > low),
            Parameter,
            "the band ({self}) is empty; give the lower edge first, as in 1:40"
        );
        Ok(Self { low: (low > 0.0).then_some(low), ..self })
    }
}

impl FromStr for Band {
    type Err = Error;

    /// Reads `LO:HI`, where one side may be empty.
    fn from_str(text: &str) -> Result<Self> {
        let wrong = || {
            Error::Parameter(format!(
                "{text:?} is no band; write LO:HI in hertz, such as 1:40, or 1: for a high-pass, \
                 or :40 for a low-pass"
            ))
        };
        let edge = |side: &str| match side.trim() {
            "" => Ok(None),
            number => number.parse().map(Some).map_err(|_| wrong()),
        };
        let (low, high) = text.split_once(':').ok_or_else(wrong)?;
        let band = Self { low: edge(low)?, high: edge(high)? };
        if band == Self::default() { Err(wrong()) } else { band.ordered() }
    }
}

impl fmt::Display for Band {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self.low, self.high) {
            (Some(low), Some(high)) => write!(out, "{low} to {high} Hz"),
            (Some(low), None) => write!(out, "above {low} Hz"),
            (None, Some(high)) => write!(out, "below {high} Hz"),
            (None, None) => write!(out, "all frequencies"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nonsense_is_refused() {
        for text in ["", ":", "40", "1-40", "40:1", "5:5", "-1:4", "a:b", "1:2:3", "nan:", ":0"] {
            assert!(text.parse::<Band>().is_err(), "{text}");
        }
    }

    #[test]
    fn edges_are_held_to_the_rate() {
        assert_eq!(Band::between(1.0, 80.0).at_rate(160.0), Ok(Band::above(1.0)));
        for band in [Band::between(1.0, 81.0), Band::above(80.0)] {
            assert!(band.at_rate(160.0).unwrap_err().to_string().contains("below 80"));
        }
        assert!(Band::above(1e-12).at_rate(160.0).is_err());
        assert!(Band::above(1.0).at_rate(f64::NAN).is_err());
    }
}
