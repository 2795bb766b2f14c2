//! Durations on the command line.

use std::time::Duration;

/// Longer ones would overflow somebody's clock, and nobody means them.
const LONGEST: Duration = Duration::from_hours(24 * 3650);

/// Reads a duration as Kubernetes' programs do, for clap's `value_parser`.
///
/// ```
/// use std::time::Duration;
///
/// assert_eq!(berth_daemon::parse_duration("1m30s"), Ok(Duration::from_secs(90)));
/// ```
///
/// # Errors
/// If a number lacks its unit, or the whole is more than ten years.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let malformed =
        || "write a number and a unit (ms, s, m or h), such as 500ms, 10s or 1h30m".to_owned();
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let (mut rest, mut total) = (text, Duration::ZERO);
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c)).ok_or_else(malformed)?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let seconds = match unit {
            "ms" => 0.001,
            "s" => 1.0,
            "m" => 60.0,
            "h" => 3600.0,
            _ => return Err(malformed()),
        };
        let number: f64 = number.parse().map_err(|_| malformed())?;
        total = total
            .saturating_add(Duration::try_from_secs_f64(number * seconds).unwrap_or(Duration::MAX));
        if total > LONGEST {
            return Err("that is more than ten years".to_owned());
        }
        if tail.is_empty() {
            return Ok(total);
        }
        rest = tail;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_add_up() {
        for (text, millis) in
            [("0", 0), ("500ms", 500), ("1.5s", 1500), ("5m", 300_000), ("1h1ms", 3_600_001)]
        {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn malformed_durations_are_refused() {
        for text in
            ["", "10", "s", "-1s", "1d", "1s2", "1..2s", "1 s", "1é", "99999999999999999999999h"]
        {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
