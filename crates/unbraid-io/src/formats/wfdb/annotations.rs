//! The MIT annotation format: 16-bit words, each a 6-bit code and the samples since the last.

use std::collections::HashMap;
use std::io;

use unbraid::Annotation;

use crate::error::{bail, ensure};
use crate::limits::check_rate;

/// The symbols of the codes from 0; a space marks one that is not assigned.
const SYMBOLS: &[u8] = b" NLRaVFJASEj/Q~ | sT*D\"=pB^t+u?![]en@xf()r";
const NOTE: u16 = 22;
const SKIP: u16 = 59;
const AUX: u16 = 63;

/// Each annotation is named by its symbol, such as `N` or `V`; a note is named by its text.
pub fn parse(mut bytes: &[u8], mut rate: f64) -> io::Result<Vec<Annotation>> {
    let (mut marks, mut sample) = (Vec::<(i64, u16, String)>::new(), 0_i64);
    while let Some(&[low, high]) = bytes.split_off(..2) {
        let word = u16::from_le_bytes([low, high]);
        match (word >> 10, word & 0x3FF) {
            (0, 0) => break,
            (SKIP, _) => {
                let Some(&[a, b, c, d]) = bytes.split_off(..4) else {
                    bail!("the annotations are cut short")
                };
                sample += i64::from(i32::from_le_bytes([c, d, a, b]));
            }
            (AUX, length) => {
                let text = bytes.split_off(..usize::from(length.next_multiple_of(2)));
                ensure!(text.is_some(), "the annotations are cut short");
                if let Some((mark, text)) = marks.last_mut().zip(text) {
                    mark.2 = String::from_utf8_lossy(&text[..length.into()])
                        .trim_end_matches('\0')
                        .into();
                }
            }
            // The number, subtype and channel of the last annotation.
            (60..=62, _) => {}
            (code, samples) => {
                sample += i64::from(samples);
                marks.push((sample, code, String::new()));
            }
        }
    }
    // Notes at sample 0 may give the annotations' own rate, and symbols for further codes.
    let (mut symbols, mut defining, mut annotations) =
        (HashMap::<u16, String>::new(), false, Vec::new());
    for (sample, code, text) in marks {
        if sample == 0 && code == NOTE && (defining || text.starts_with("## ")) {
            if let Some(own) =
                text.strip_prefix("## time resolution:").and_then(|own| own.trim().parse().ok())
            {
                rate = check_rate(own)?;
            }
            let mut words = text.split_whitespace();
            symbols.extend(
                words.next().and_then(|code| code.parse().ok()).zip(words.next().map(String::from)),
            );
            defining = text == "## annotation type definitions"
                || (defining && text != "## end of definitions");
        } else if code != 0 {
            let standard = SYMBOLS
                .get(usize::from(code))
                .filter(|&&symbol| symbol != b' ')
                .map(|&symbol| char::from(symbol).into());
            let symbol =
                symbols.get(&code).cloned().or(standard).unwrap_or_else(|| format!("[{code}]"));
            let text = if code == NOTE && !text.is_empty() { text } else { symbol };
            annotations.push(Annotation { onset: sample as f64 / rate, duration: 0.0, text });
        }
    }
    Ok(annotations)
}
