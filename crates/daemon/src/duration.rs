//! Durations on the command line.

use std::time::Duration;

/// Longer ones would overflow somebody's clock, and nobody means them.
const LONGEST: Duration = Duration::from_hours(24 * 3650);

/// Reads a duration such as `500ms` or `1h30m`, for clap's `value_parser`.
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
    // As in Go, zero needs no unit.
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let duration = text.parse::<jiff::SignedDuration>().and_then(Duration::try_from);
    let duration =
        duration.map_err(|_| "write a number and a unit, as in 500ms, 10s or 1h30m".to_owned())?;
    if duration > LONGEST { Err("that is more than ten years".to_owned()) } else { Ok(duration) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_add_up() {
        for (text, millis) in [
            ("0", 0),
            ("500ms", 500),
            ("1.5s", 1500),
            ("5m", 300_000),
            ("1h1ms", 3_600_001),
            ("1 s", 1000),
        ] {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn malformed_durations_are_refused() {
        for text in [
            "",
            "10",
            "s",
            "-1s",
            "5M",
            "1d",
            "1s2",
            "1..2s",
            "1é",
            "87601h",
            "99999999999999999999999h",
        ] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
