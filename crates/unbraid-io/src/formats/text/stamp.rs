//! Dates and times of day, as seconds.

use chrono::{Datelike, NaiveDate};

use super::dialect::bare;

const DATES: &[&str] = &[
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d-%B-%Y",
    "%d %B %Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%a, %d %B %Y",
    "%d.%m.%y",
    "%d/%m/%y",
    "%m/%d/%y",
    "%d-%B-%y",
    "%Y%m%dT",
];

/// How a column spells its moments: a date and perhaps a time, or a time alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp(Option<&'static str>);

impl Stamp {
    /// The spelling that reads all of these cells. Where day and month could be swapped, it is
    /// the one that makes the shortest recording.
    pub fn of(cells: &[&[u8]]) -> Option<Self> {
        let spellings = std::iter::once(None).chain(DATES.iter().copied().map(Some)).map(Self);
        let span = |stamp: Self| {
            let times: Vec<f64> =
                cells.iter().map(|cell| stamp.seconds(cell)).collect::<Option<_>>()?;
            Some((stamp, times.windows(2).map(|pair| (pair[1] - pair[0]).abs()).sum::<f64>()))
        };
        spellings.filter_map(span).min_by(|a, b| a.1.total_cmp(&b.1)).map(|(stamp, _)| stamp)
    }

    /// Seconds since 1970, or since midnight.
    pub fn seconds(self, cell: &[u8]) -> Option<f64> {
        // PhysioNet's exports wrap their times as '[12:00:00.000]'.
        let text = str::from_utf8(bare(cell)).ok()?.trim_matches(['\'', '[', ']']);
        let Some(spelling) = self.0 else { return clock_seconds(text) };
        let (date, rest) = NaiveDate::parse_and_remainder(text, spelling)
            .ok()
            .filter(|(date, _)| date.year() >= 1000)?;
        let midnight = date.and_time(Default::default()).and_utc().timestamp() as f64;
        match rest.trim_start_matches(['T', ' ', ',', '_']) {
            "" => Some(midnight),
            // After a date, "12:30" is hours and minutes.
            time => Some(midnight + time_of_day(time, true)?),
        }
    }
}

/// Seconds in `h:mm:ss.f` or `m:ss.f`.
pub fn clock_seconds(text: &str) -> Option<f64> {
    time_of_day(text, false)
}

fn time_of_day(text: &str, hours_first: bool) -> Option<f64> {
    let (digits, suffix) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit() && !":.,".contains(c)).unwrap_or(text.len()),
    );
    let (mut parts, mut count) = ([0.0; 4], 0);
    for part in digits.split(':') {
        let number =
            fast_float2::parse(part).or_else(|_| fast_float2::parse(part.replace(',', ".")));
        (*parts.get_mut(count)?, count) = (number.ok()?, count + 1);
    }
    let suffix = suffix.trim().to_ascii_lowercase();
    let (half, zone) = match suffix.split_at_checked(2) {
        Some((half @ ("am" | "pm"), zone)) => (Some(half == "pm"), zone.trim()),
        _ => (None, suffix.as_str()),
    };
    let (mut hours, seconds) = match parts[..count] {
        [hours, minutes] if hours_first || half.is_some() => (hours, 60.0 * minutes),
        [minutes, seconds] => (0.0, 60.0 * minutes + seconds),
        [hours, minutes, seconds] => (hours, 60.0 * minutes + seconds),
        [hours, minutes, seconds, thousandths] => {
            (hours, 60.0 * minutes + seconds + thousandths / 1000.0)
        }
        _ => return None,
    };
    if let Some(afternoon) = half {
        hours = hours % 12.0 + if afternoon { 12.0 } else { 0.0 };
    }
    let ahead = match zone {
        "" | "z" | "utc" | "gmt" => 0.0,
        _ => {
            let sign = zone
                .starts_with(['+', '-'])
                .then(|| if zone.starts_with('+') { 1.0 } else { -1.0 })?;
            let offset: u16 = format!("{:0<4}", zone[1..].replace(':', "")).parse().ok()?;
            sign * f64::from(offset / 100 * 60 + offset % 100) * 60.0
        }
    };
    Some(3600.0 * hours + seconds - ahead)
}
