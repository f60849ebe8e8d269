//! Telling triggers, counters and times from sensors, by the channel's label.

use unbraid::{Channel, Role};

/// Words that mark a channel wherever they stand in its label.
const AUXILIARY_WORDS: &[&str] = &[
    "trigger",
    "triggers",
    "trig",
    "dtrig",
    "status",
    "counter",
    "annotation",
    "annotations",
    "sti",
];

/// Whole labels, in lower case and without punctuation.
const AUXILIARY: &[&str] = &[
    "stim",
    "stimulus",
    "marker",
    "markers",
    "mrk",
    "markerchannel",
    "event",
    "events",
    "eventmarker",
    "eventid",
    "eventcode",
    "label",
    "labels",
    "class",
    "condition",
    "comment",
    "comments",
    "sync",
    "ttl",
    "epoch",
    "trial",
    "id",
    "index",
    "idx",
    "row",
    "no",
    "nr",
    "frame",
    "sample",
    "samples",
    "sampleno",
    "sampleindex",
    "samplenumber",
    "packet",
    "packetnumber",
    "unnamed0",
    "battery",
];

/// Words in a time column's label.
const TIME_WORDS: &[&str] = &[
    "time",
    "times",
    "timestamp",
    "timestamps",
    "datetime",
    "date",
    "elapsed",
    "zeit",
    "temps",
    "tiempo",
    "seconds",
];

/// Units of time, each with its short name and its length in seconds.
const TIME_UNITS: &[(&[&str], f64)] = &[
    (&["s", "sec", "secs", "second", "seconds"], 1.0),
    (&["ms", "msec", "millis", "milliseconds"], 1e-3),
    (&["us", "µs", "μs", "usec", "micros", "microseconds"], 1e-6),
    (&["ns", "nanos", "nanoseconds"], 1e-9),
    (&["min", "mins", "minutes"], 60.0),
    (&["h", "hr", "hours"], 3600.0),
    (&["days"], 86_400.0),
];

/// The words of a label, in lower case.
pub fn words(label: &str) -> Vec<String> {
    let words = label.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}

/// The channel that a label alone suggests: the time, a trigger or counter, or else a sensor.
pub fn channel(label: &str) -> Channel {
    let mut channel = signal(label);
    if names_time(label) {
        channel.role = Role::Time;
    }
    channel
}

/// A sensor, unless the label is that of a trigger, a status, a counter or a clock. Whether that
/// clock gives the rate is for its values to show.
pub fn signal(label: &str) -> Channel {
    let words = words(label);
    let marks = |word: &String| AUXILIARY_WORDS.contains(&word.trim_end_matches(char::is_numeric));
    let auxiliary = names_time(label)
        || words.iter().any(marks)
        || AUXILIARY.contains(&words.concat().as_str());
    Channel::new(label, if auxiliary { Role::Auxiliary } else { Role::Sensor })
}

/// The channels of a file that names none.
pub fn numbered(count: usize, role: Role, resolution: Option<f64>) -> Vec<Channel> {
    (1..=count).map(|n| Channel { resolution, ..Channel::new(format!("ch{n}"), role) }).collect()
}

/// Whether the label is nothing but words for time and its unit.
pub fn names_time(label: &str) -> bool {
    let is_time = |word: &String| TIME_WORDS.contains(&word.as_str());
    words(label).split_first().is_some_and(|(first, rest)| {
        is_time(first) && rest.iter().all(|word| is_time(word) || time_unit(word).is_some())
    })
}

/// Whether the label could be a time column's, as "LSL time" is and "reaction time" is not.
pub fn mentions_time(label: &str) -> bool {
    let label = label.to_lowercase();
    label == "t" || TIME_WORDS.iter().any(|word| label.contains(word))
}

/// The unit of time that a label such as `time (ms)` ends with, and its length in seconds.
pub fn time_unit(label: &str) -> Option<(&'static str, f64)> {
    let word = words(label).pop()?;
    let word = word
        .strip_prefix("timestamp")
        .or(word.strip_prefix("time"))
        .filter(|_| !TIME_WORDS.contains(&word.as_str()))
        .unwrap_or(&word);
    let (names, seconds) = TIME_UNITS.iter().find(|(names, _)| names.contains(&word))?;
    Some((names[0], *seconds))
}

/// Leaves only the sensors of one rate as sensors: the rate that holds the most samples, counting
/// a lone signal last. `samples` is each channel's count in a common stretch of time.
pub fn keep_main_rate(channels: &mut [Channel], samples: &[usize], notes: &mut Vec<String>) {
    let mut sensors = std::collections::BTreeMap::<usize, usize>::new();
    for (_, &samples) in
        channels.iter().zip(samples).filter(|(channel, _)| channel.role == Role::Sensor)
    {
        *sensors.entry(samples).or_default() += 1;
    }
    let main = sensors.into_iter().max_by_key(|&(samples, count)| (count > 1, samples * count));
    let mut others = Vec::new();
    for (channel, &samples) in channels.iter_mut().zip(samples) {
        if channel.role == Role::Sensor && main.is_some_and(|main| main.0 != samples) {
            channel.role = Role::Auxiliary;
            others.push(channel.label.as_str());
        }
    }
    if !others.is_empty() {
        notes.push(format!(
            "these channels have another rate than the rest, and are used only when named: {}",
            others.join(", ")
        ));
    }
}
