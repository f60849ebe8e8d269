//! Time-stamped annotation lists: `+onset [0x15 duration] 0x14 (text 0x14)* 0x00`.

use unbraid::Annotation;

const DURATION: u8 = 0x15;
const TEXT: u8 = 0x14;

/// Adds the annotations in one record's share of an annotation signal. Returns the time at which
/// the record starts, which is the onset of a first list whose first text is empty.
pub fn parse(bytes: &[u8], annotations: &mut Vec<Annotation>) -> Option<f64> {
    let number =
        |bytes: &[u8]| fast_float2::parse(bytes).ok().filter(|number: &f64| number.is_finite());
    let mut start = None;
    for (index, list) in bytes.split(|&byte| byte == 0).filter(|list| !list.is_empty()).enumerate()
    {
        let mut parts = list.split(|&byte| byte == TEXT);
        let mut times =
            parts.next().unwrap_or_default().split(|&byte| byte == DURATION).map(number);
        let Some(onset) = times.next().flatten() else { continue };
        let duration = times.next().flatten().unwrap_or(0.0).max(0.0);
        if index == 0 && parts.clone().next().is_some_and(<[u8]>::is_empty) {
            start = Some(onset);
        }
        let texts =
            parts.filter(|text| !text.is_empty()).map(|text| String::from_utf8_lossy(text).into());
        annotations.extend(texts.map(|text| Annotation { onset, duration, text }));
    }
    start
}

/// The list that says when a record starts.
pub fn record_start(seconds: f64) -> Vec<u8> {
    format!("+{}\x14\x14\0", decimal(seconds)).into()
}

pub fn list(Annotation { onset, duration, text }: &Annotation) -> Vec<u8> {
    let sign = if *onset < 0.0 { '-' } else { '+' };
    let duration =
        if *duration > 0.0 { format!("\x15{}", decimal(*duration)) } else { String::new() };
    let text = text.replace(['\0', TEXT.into(), DURATION.into()], " ");
    format!("{sign}{}{duration}\x14{text}\x14\0", decimal(onset.abs())).into()
}

/// Seconds to the nanosecond, with no exponent.
fn decimal(seconds: f64) -> String {
    format!("{seconds:.9}").trim_end_matches('0').trim_end_matches('.').into()
}
