//! Finding the time column of a table of samples, and the rate that it gives.

use ndarray::{ArrayView1, ArrayView2};
use unbraid::{Channel, Role};

use crate::limits::check_rate;
use crate::roles::{mentions_time, names_time, time_unit};
use crate::source::Notes;

/// Rows that are enough to find the rate.
pub const OPENING_ROWS: usize = 20_000;
/// Rows in which a steady rise is no accident.
const CONVINCING_ROWS: usize = 8;

/// A column of times that advance by `step`, apart from gaps.
#[derive(Debug, Clone, Copy)]
pub struct Clock {
    pub column: usize,
    /// The longest step that is no gap.
    pub longest: f64,
    step: f64,
    /// How far rounding and jitter leave `step` in doubt, as a share of it.
    doubt: f64,
    /// Whether every step is the same, but for rounding.
    steady: bool,
}

impl Clock {
    fn of(column: usize, times: ArrayView1<f64>) -> Option<Self> {
        // Coarse times repeat, so steps are taken between the rows at which the time changes.
        let mut changes: Vec<(usize, f64)> =
            times.iter().copied().enumerate().filter(|(_, time)| time.is_finite()).collect();
        let known = changes.len();
        changes.dedup_by_key(|&mut (_, time)| time);
        let repeats = changes.len() < known;
        let steps = changes.windows(2).skip(usize::from(repeats));
        let steps: Vec<(usize, f64)> =
            steps.map(|pair| (pair[1].0 - pair[0].0, pair[1].1 - pair[0].1)).collect();
        let mut sizes: Vec<f64> = steps.iter().map(|&(_, step)| step).collect();
        let last = sizes.len().checked_sub(1)?;
        let [shortest, low, high] = [0, sizes.len() / 10, last * 19 / 20]
            .map(|rank| *sizes.select_nth_unstable_by(rank, f64::total_cmp).1);
        if low <= 0.0 {
            return None;
        }
        let longest = 1.5 * high + (high - low);
        let kept = || steps.iter().filter(|(_, step)| (0.0..=longest).contains(step));
        let (rows, span) =
            kept().fold((0, 0.0), |(rows, span), step| (rows + step.0, span + step.1));
        let (least, most) = kept()
            .fold((f64::MAX, 0.0_f64), |(least, most), step| (least.min(step.1), most.max(step.1)));
        let gaps = steps.len() - kept().count();
        let step = span / rows as f64;
        let jitter = (most - least).max(if repeats { step } else { 0.0 });
        let doubt = (jitter * (gaps + 1) as f64 / span).clamp(1e-9, 0.01);
        // A slow wave bends away from a straight line, and a sawtooth falls back.
        let mut bends = kept().scan(0.0, |bend, &(rows, span)| {
            *bend += span - rows as f64 * step;
            Some(*bend)
        });
        let straight = bends.all(|bend: f64| bend.abs() <= step) && shortest > 0.0;
        let steady = straight && gaps * 100 <= steps.len() && !repeats && most <= 2.001 * least;
        Some(Self { column, longest, step, doubt, steady })
    }

    /// The plainest rate within the doubt, so that times rounded to milliseconds still give 256 Hz.
    fn rate(&self, unit: f64) -> Option<f64> {
        let measured = check_rate(1.0 / (self.step * unit)).ok()?;
        let rounded = (0..17).filter_map(|digits| format!("{measured:.digits$e}").parse().ok());
        rounded.into_iter().find(|rate: &f64| (rate / measured - 1.0).abs() <= self.doubt)
    }
}

/// Gives time columns and row counters their roles, judging by the `opening` rows, and returns
/// the column that best tells the time, with the rate where its unit is known.
pub fn find_clock(
    channels: &mut [Channel],
    named: bool,
    opening: ArrayView2<f64>,
    notes: &mut Notes,
) -> (Option<Clock>, Option<f64>) {
    let mut clocks = Vec::new();
    let several = channels.len() > 1;
    for (column, channel) in channels.iter_mut().enumerate() {
        let declared = channel.role == Role::Time || names_time(&channel.label);
        let unit = time_unit(&channel.unit).or(time_unit(&channel.label));
        let hinted = unit.is_some() || mentions_time(&channel.label);
        if !(declared || (several && (hinted || column == 0))) {
            continue;
        }
        let times = opening.column(column);
        let clock = Clock::of(column, times);
        let steady =
            clock.filter(|clock| clock.steady && (hinted || times.len() >= CONVINCING_ROWS));
        let rising = clock.is_some() && hinted && times.len() >= CONVINCING_ROWS;
        if declared || rising || (hinted && steady.is_some()) {
            channel.role = Role::Time;
        } else if steady.is_some_and(|clock| clock.step == 1.0 && clock.doubt < 1e-6) {
            channel.role = Role::Auxiliary;
        } else if steady.is_some_and(|clock| !named || clock.doubt < 1e-6)
            && channel.role == Role::Sensor
        {
            channel.role = Role::Time;
        }
        if let (Role::Time, Some(clock)) = (channel.role, clock) {
            let unit = unit
                .or(implied_unit(times.fold(f64::NAN, |least, &time| least.min(time)), clock.step));
            channel.unit = unit.map_or("", |(name, _)| name).into();
            clocks.push((clock, unit.and_then(|(_, seconds)| clock.rate(seconds))));
        }
    }
    if !named && channels[0].role != Role::Sensor {
        let first = if channels[0].role == Role::Time { "time" } else { "index" };
        let labels = std::iter::once(first.into()).chain((1..).map(|n| format!("ch{n}")));
        channels.iter_mut().zip(labels).for_each(|(channel, label)| channel.label = label);
    }
    // A column of days beside one of hours advances too, but in larger steps.
    let best = clocks.into_iter().min_by_key(|(clock, rate)| (rate.is_none(), !clock.steady));
    match best {
        Some((clock, None)) => notes.push(format!(
            "column {0} advances by {1} in a unit that it does not name, so the rate is unknown; name the unit, as in \"time (ms)\" or \"time (days)\", or state the rate (--rate HZ)",
            channels[clock.column].label, clock.step as f32
        )),
        None if channels.iter().any(|channel| channel.role == Role::Time) && opening.nrows() > 1 => {
            notes.push("its times do not rise from row to row, so they give no rate".into());
        }
        _ => {}
    }
    best.map_or((None, None), |(clock, rate)| (Some(clock), rate))
}

/// The unit of times that do not name one: a count since 1970 shows it by its size, and steps
/// under one are seconds. Longer steps could be seconds, milliseconds or samples.
fn implied_unit(first: f64, step: f64) -> Option<(&'static str, f64)> {
    let units = [("s", 1.0), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9)];
    let since_1970 = units.into_iter().find(|(_, unit)| (6e8..4e9).contains(&(first * unit)));
    // A spreadsheet counts days since 1900, in which seconds and minutes are tiny steps.
    let could_be_days = (25_000.0..80_000.0).contains(&first) && step < 8e-4;
    since_1970.or((step < 0.999 && !could_be_days).then_some(units[0]))
}
