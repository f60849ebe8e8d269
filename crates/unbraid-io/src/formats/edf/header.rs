//! The header: 256 bytes for the file, then 256 for each signal, stored field by field.

use std::io;
use std::ops::Range;

use encoding_rs::WINDOWS_1252;

use super::calibration::Calibration;
use crate::binary::{Encoding, Input};
use crate::error::{bail, ensure};
use crate::limits::check_channels;

pub const PATIENT: Range<usize> = 8..88;
pub const RECORDING: Range<usize> = 88..168;
pub const START: Range<usize> = 168..184;
pub const LENGTH: Range<usize> = 184..192;
pub const VARIANT: Range<usize> = 192..236;
pub const RECORDS: Range<usize> = 236..244;
pub const DURATION: Range<usize> = 244..252;
pub const SIGNALS: Range<usize> = 252..256;

// A signal's fields, placed as if it were the only one.
pub const LABEL: Range<usize> = 0..16;
pub const UNIT: Range<usize> = 96..104;
const BOUNDS: [Range<usize>; 4] = [104..112, 112..120, 120..128, 128..136];
pub const SAMPLES: Range<usize> = 216..224;

/// The header's bytes, which are kept so that a copy of the file can have them unchanged.
#[derive(Clone)]
pub struct Header(pub Vec<u8>);

/// One signal, and its place in each record.
#[derive(Clone)]
pub struct Signal {
    /// Its place in the header.
    pub index: usize,
    pub label: String,
    pub unit: String,
    pub calibration: Calibration,
    /// Samples in one record.
    pub samples: usize,
    /// Their bytes within the record.
    pub bytes: Range<usize>,
}

impl Signal {
    pub fn holds_annotations(&self) -> bool {
        matches!(self.label.as_str(), "EDF Annotations" | "BDF Annotations")
    }
}

impl Header {
    pub fn read(input: &Input) -> io::Result<Self> {
        let general = Self(input.bytes(0, 256)?);
        ensure!(
            matches!(general.0.first(), Some(b'0' | 0xFF)),
            "it does not start as an EDF or BDF file does; check its extension"
        );
        ensure!(general.0.len() == 256, "its header is cut short");
        let signals = general.count(SIGNALS, "number of signals")?;
        // One more may hold the annotations.
        check_channels(signals.min(signals.saturating_sub(1).max(1)))?;
        let header = Self(input.bytes(0, 256 * (signals + 1))?);
        ensure!(header.0.len() == 256 * (signals + 1), "its header is cut short");
        Ok(header)
    }

    pub fn blank(signals: usize, encoding: Encoding) -> Self {
        let mut header = Self(vec![b' '; 256 * (signals + 1)]);
        header.0[..8].copy_from_slice(if encoding == Encoding::I24 {
            b"\xFFBIOSEMI"
        } else {
            b"0       "
        });
        header.set(LENGTH, header.0.len());
        header.set(SIGNALS, signals);
        header
    }

    pub fn encoding(&self) -> Encoding {
        if self.0[0] == 0xFF { Encoding::I24 } else { Encoding::I16 }
    }

    /// Where a signal's field is.
    pub fn place(&self, signal: usize, field: Range<usize>) -> Range<usize> {
        let start = 256 + field.start * (self.0.len() / 256 - 1) + signal * field.len();
        start..start + field.len()
    }

    /// The standard asks for ASCII, but recorders write units such as µV in Latin-1.
    pub fn text(&self, field: Range<usize>) -> String {
        let (text, _) = WINDOWS_1252.decode_without_bom_handling(&self.0[field]);
        text.trim_matches([' ', '\0']).into()
    }

    pub fn number(&self, field: Range<usize>, name: &str) -> io::Result<f64> {
        let text = self.text(field);
        match text.replace(',', ".").parse::<f64>() {
            Ok(number) if number.is_finite() => Ok(number),
            _ => bail!("its header is damaged: the {name} is {text:?}"),
        }
    }

    fn count(&self, field: Range<usize>, name: &str) -> io::Result<usize> {
        let number = self.number(field, name)?;
        ensure!(
            (0.0..1e8).contains(&number) && number.fract() == 0.0,
            "its header is damaged: the {name} is {number}"
        );
        Ok(number as usize)
    }

    pub fn signals(&self) -> io::Result<Vec<Signal>> {
        let mut end = 0;
        let signal = |index| {
            let label = self.text(self.place(index, LABEL));
            let samples =
                self.count(self.place(index, SAMPLES), &format!("sample count of {label}"))?;
            let bytes = end..end + samples * self.encoding().width;
            end = bytes.end;
            let (unit, calibration) = (self.text(self.place(index, UNIT)), Calibration::default());
            let mut signal = Signal { index, label, unit, calibration, samples, bytes };
            if !signal.holds_annotations() {
                let name = format!("range of {}", signal.label);
                let [a, b, c, d] = BOUNDS.map(|field| self.number(self.place(index, field), &name));
                signal.calibration = Calibration { physical: (a?, b?), digital: (c?, d?) };
            }
            Ok(signal)
        };
        (0..self.0.len() / 256 - 1).map(signal).collect()
    }

    /// Fills a field with ASCII text, which is cut to fit.
    pub fn set(&mut self, field: Range<usize>, value: impl ToString) {
        let padded = value.to_string().into_bytes().into_iter().chain(std::iter::repeat(b' '));
        self.0[field].iter_mut().zip(padded).for_each(|(place, byte)| *place = byte);
    }

    pub fn calibrate(&mut self, signal: usize, Calibration { physical, digital }: Calibration) {
        for (field, bound) in BOUNDS.into_iter().zip([physical.0, physical.1, digital.0, digital.1])
        {
            self.set(
                self.place(signal, field),
                super::calibration::spell(bound).expect("bounds are made to fit"),
            );
        }
    }
}
