//! Where the electrodes of the 10-20 and 10-10 systems lie, on a spherical head.

use std::collections::BTreeSet;
use std::f64::consts::{FRAC_PI_2, PI};

/// Rightwards and forwards from Cz, by distance along the scalp; Fpz, T7 and Oz are 1 away.
pub type Position = (f64, f64);

/// A place in the system's grid.
#[derive(Clone, Copy, PartialEq)]
struct Site {
    /// Tenths of the way from the nasion to the inion.
    row: u8,
    /// Odd on the left, even on the right and 0 on the midline.
    number: u8,
}

/// The channels that are electrodes, with their positions; `None` when these are not the labels of
/// a cap. Labels such as `P1`, `P2`, … alone more often name other sensors.
pub fn locate(labels: &[String]) -> Option<Vec<(usize, Position)>> {
    let parsed = |(channel, label): (usize, &String)| Some((channel, parse(label)?));
    let mut found: Vec<_> = labels.iter().enumerate().filter_map(parsed).collect();
    // A bipolar lead has no one place, unless all leads share their second electrode.
    if found.windows(2).any(|pair| pair[0].1.1 != pair[1].1.1) {
        found.retain(|(_, (_, reference))| reference.is_none());
    }
    let rows: BTreeSet<u8> = found.iter().map(|(_, (site, _))| site.row).collect();
    let cap = found.len() >= 4 && 2 * found.len() >= labels.len() && rows.len() >= 3;
    cap.then(|| found.into_iter().map(|(channel, (site, _))| (channel, site.position())).collect())
}

/// The site in a label such as `Fc5.` or `EEG Fp1-Ref`, and that of its reference, if it is one.
fn parse(label: &str) -> Option<(Site, Option<Site>)> {
    let label = label.to_ascii_lowercase();
    let words = label.split(|c: char| !c.is_ascii_alphanumeric());
    let mut words =
        words.map(|word| word.trim_start_matches("eeg")).filter(|word| !word.is_empty());
    Some((Site::named(words.next()?)?, words.find_map(Site::named)))
}

impl Site {
    fn named(name: &str) -> Option<Self> {
        let (letters, number) = name.split_at(name.find(|c: char| c == 'z' || c.is_ascii_digit())?);
        let number = if number == "z" { 0 } else { number.parse().ok().filter(|&n| n > 0)? };
        let (row, number) = match (letters, number) {
            ("t", 3 | 4) => (5, number + 4),
            ("t", 5 | 6) => (7, number + 2),
            ("n", 0) => (1, 11),
            ("i", 0) => (9, 11),
            ("fp", 0..=2) => (1, number),
            ("o", 0..=2 | 9 | 10) => (9, number),
            ("i", 1 | 2) => (9, number + 8),
            ("af", ..=10) => (2, number),
            ("f", ..=10) => (3, number),
            ("fc", ..=6) | ("ft", 7..=10) => (4, number),
            ("c", ..=6) | ("t", 7..=10) => (5, number),
            ("cp", ..=6) | ("tp", 7..=10) => (6, number),
            ("p", ..=10) => (7, number),
            ("po", ..=10) => (8, number),
            _ => return None,
        };
        Some(Self { row, number })
    }

    fn position(self) -> Position {
        const LOWER_RING: f64 = 1.25;
        let side = if self.number % 2 == 1 { -1.0 } else { 1.0 };
        let on_midline = (5.0 - f64::from(self.row)) / 4.0;
        // Each row ends on the ring, a tenth of the way further from its front to its back.
        let (end_x, end_y) = (PI * f64::from(self.row) / 10.0).sin_cos();
        match (self.row, self.number) {
            (_, 0) => (0.0, on_midline),
            (_, 11) => (0.0, LOWER_RING * on_midline),
            (_, 9 | 10) => (LOWER_RING * side * end_x, LOWER_RING * end_y),
            (1 | 9, _) => (side * end_x, end_y),
            (_, number) => {
                // The row is an arc from the midline to the ring, cut into quarters.
                let (mid_y, mid_z) = (FRAC_PI_2 * on_midline).sin_cos();
                let rise = (mid_y - end_y).hypot(mid_z);
                let radius = (end_x * end_x + rise * rise) / (2.0 * rise);
                let turn = end_x.atan2(radius - rise) * f64::from(number.div_ceil(2)) / 4.0;
                let drop = radius * (1.0 - turn.cos()) / rise;
                let (x, y) = (side * radius * turn.sin(), mid_y + drop * (end_y - mid_y));
                let stretch = (mid_z * (1.0 - drop)).acos() / FRAC_PI_2 / x.hypot(y);
                (x * stretch, y * stretch)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn located(labels: &str) -> Option<Vec<(usize, Position)>> {
        locate(&labels.split(',').map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn sites_lie_where_the_system_puts_them() {
        // Degrees from the vertex, and clockwise from the nose.
        let expected = [(45, -90), (90, -18), (90, 126), (60, -39), (0, 0), (113, 180), (90, -90)];
        let found = located("C3..,EEG Fp1-Ref,T6,f3,Cz,Iz,EEG T3-A1,ECG").unwrap();
        assert_eq!(found.len(), expected.len());
        for ((_, (x, y)), (down, around)) in found.into_iter().zip(expected) {
            assert!((90.0 * x.hypot(y) - f64::from(down)).abs() < 1.5, "{x} {y}");
            assert!((x.atan2(y).to_degrees() - f64::from(around)).abs() < 1.5, "{x} {y}");
        }
    }

    #[test]
    fn other_sensors_and_bipolar_leads_get_no_map() {
        assert_eq!(located("P1,P2,P3,P4,P5,P6"), None);
        assert_eq!(located("Fp1-F7,F7-T7,T7-P7,P7-O1"), None);
        assert!(located("Fp1-Cz,F7-Cz,T7-Cz,P7-Cz").is_some());
    }
}
