//! What an unquoted YAML scalar means to kubectl, which follows YAML 1.1 with quirks of Go's.

use std::borrow::Cow;

#[derive(Debug, PartialEq)]
pub(crate) enum Scalar<'a> {
    Null,
    Bool(bool),
    Int(i64),
    /// Any other finite number, in decimal digits.
    Decimal(Cow<'a, str>),
    /// Infinity or not-a-number, in its usual spelling. JSON has neither.
    NotFinite(&'static str),
    Text,
}

pub(crate) fn resolve(plain: &str) -> Scalar<'_> {
    match plain {
        "" | "~" | "null" | "Null" | "NULL" => Scalar::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            Scalar::Bool(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Scalar::Bool(false)
        }
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Scalar::NotFinite(".inf"),
        "-.inf" | "-.Inf" | "-.INF" => Scalar::NotFinite("-.inf"),
        ".nan" | ".NaN" | ".NAN" => Scalar::NotFinite(".nan"),
        _ => match plain.as_bytes()[0] {
            b'.' if underscores_part_digits(plain) => number(plain),
            b'+' | b'-' | b'0'..=b'9' => number(plain),
            _ => Scalar::Text,
        },
    }
}

fn underscores_part_digits(text: &str) -> bool {
    let is_digit = |character: char| character.is_ascii_digit();
    text.match_indices('_')
        .all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit))
}

fn number(plain: &str) -> Scalar<'_> {
    let digits = if plain.contains('_') { plain.replace('_', "").into() } else { Cow::from(plain) };
    if let Some(whole) = integer(&digits) {
        match i64::try_from(whole) {
            Ok(whole) => return Scalar::Int(whole),
            Err(_) if u64::try_from(whole).is_ok() => {
                return Scalar::Decimal(whole.to_string().into());
            }
            Err(_) => {}
        }
    }
    // Rust also reads words such as "+inf", but none of them is finite.
    if digits.parse().is_ok_and(f64::is_finite) { Scalar::Decimal(digits) } else { Scalar::Text }
}

fn integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    // Go takes a sign after the prefix in this one spelling.
    if digits.starts_with(['+', '-']) && !text.starts_with("0b") {
        return None;
    }
    let size = i128::from_str_radix(digits, radix).ok()?;
    Some(if text.starts_with('-') { -size } else { size })
}

/// The text that a number such as `1.50` becomes as a key: Go's `%g` of a 32-bit float.
pub(super) fn decimal_key(digits: &str) -> String {
    let number = digits.parse::<f64>().unwrap_or_default() as f32;
    let scientific = format!("{number:e}");
    match scientific.split_once('e').map(|(digits, power)| (digits, power.parse::<i32>())) {
        Some((digits, Ok(power))) if !(-4..6).contains(&power) => format!("{digits}e{power:+03}"),
        Some(_) => number.to_string(),
        None => scientific.replace("inf", ".inf"),
    }
}
