//! Numbers and text in the short forms that answers use.

use std::fmt::Display;
use std::time::Duration;

use itertools::Itertools;
pub use lens_runtime::profile::format_bytes as bytes;

/// As in `850 µs` or `1.25 s`: three digits.
pub fn duration(time: Duration) -> String {
    duration_to(time, 3)
}

/// With this many significant digits.
pub fn duration_to(time: Duration, digits: i32) -> String {
    scaled(time.as_secs_f64() * 1e6, digits, 1000.0, &["µs", "ms", "s"])
}

/// As in `12 GiB/s`.
pub fn bandwidth(bytes_per_second: f64) -> String {
    scaled(bytes_per_second, 2, 1024.0, &["B/s", "KiB/s", "MiB/s", "GiB/s", "TiB/s"])
}

/// As in `45 GFLOP/s`.
pub fn arithmetic(operations_per_second: f64) -> String {
    scaled(operations_per_second, 2, 1000.0, &["FLOP/s", "kFLOP/s", "MFLOP/s", "GFLOP/s", "TFLOP/s"])
}

/// As in `38%`.
pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// As in `3.4` or `36`. Noise leaves the ratio of two times only two digits.
pub(crate) fn speed_factor(factor: f64) -> String {
    let rounds_below_ten = factor < 9.95;
    format!("{factor:.*}", usize::from(rounds_below_ten))
}

/// In the first unit in which it is below 1000. Each unit is `step` times the one before.
fn scaled(amount: f64, digits: i32, step: f64, units: &[&str]) -> String {
    let decimals = |amount: f64| if amount > 0.0 { digits - 1 - amount.log10().floor() as i32 } else { 0 };
    let rounded = (amount * 10f64.powi(decimals(amount))).round() / 10f64.powi(decimals(amount));
    match units {
        [_, larger @ ..] if rounded >= 1000.0 && !larger.is_empty() => scaled(amount / step, digits, step, larger),
        _ => format!("{rounded:.*} {}", decimals(rounded).clamp(0, 3) as usize, units[0]),
    }
}

/// As in `2000` or `10 240`.
pub fn number(value: i64) -> String {
    let digits = value.unsigned_abs().to_string();
    if digits.len() <= 4 {
        return value.to_string();
    }
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(" ");
    if value < 0 { format!("-{groups}") } else { groups }
}

/// As in `1 kernel` or `3 launches`.
pub fn count(amount: usize, noun: &str) -> String {
    let ending = match amount {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{amount} {noun}{ending}")
}

/// As in `a, b and c`.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items: Vec<_> = items.into_iter().collect();
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} and {last}", items.iter().join(", ")),
        last => last.iter().join(""),
    }
}

/// The text on one line of at most `width` characters.
pub fn abridge(text: &str, width: usize) -> String {
    // The text may be a whole data file, so no more of it is read than could be shown.
    let mut line: Vec<char> = text.split_whitespace().take(width).join(" ").chars().take(width + 1).collect();
    if line.len() > width {
        line.truncate(width - 1);
        line.push('…');
    }
    line.into_iter().collect()
}

/// A message in one short line. That of a C compiler is its first error.
pub fn gist(message: &str) -> String {
    let error = message.lines().find_map(|line| Some(line.split_once("error: ")?.1));
    abridge(error.unwrap_or(message), 100)
}

/// Lines of aligned columns, none of which ends in a space.
pub fn columns<Row: AsRef<[String]>>(rows: &[Row]) -> Vec<String> {
    let width =
        |column| rows.iter().filter_map(|row| row.as_ref().get(column)).map(|c: &String| c.chars().count()).max();
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let line = |row: &Row| {
        let cells = row.as_ref().iter().zip(&widths).filter(|(_, width)| **width > 0);
        cells.map(|(cell, &width)| format!("{cell:width$}")).join("   ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_keep_three_digits_where_the_unit_changes() {
        let shown = [999_400, 999_600, 9_996_000, 61_000_000_000].map(|nanos| duration(Duration::from_nanos(nanos)));
        assert_eq!(shown, ["999 µs", "1.00 ms", "10.0 ms", "61.0 s"]);
    }

    #[test]
    fn long_numbers_are_grouped() {
        assert_eq!([2000, 10_240, -1_234_567].map(number), ["2000", "10 240", "-1 234 567"]);
    }

    #[test]
    fn abridged_text_is_one_line_cut_between_characters() {
        assert_eq!(abridge("[1,\n   2]", 9), "[1, 2]");
        assert_eq!(abridge("åäöåäö", 4), "åäö…");
    }
}
