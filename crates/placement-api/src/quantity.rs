//! Kubernetes quantities, in exact integers.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const NANO: i128 = 1_000_000_000;
/// Kubernetes caps quantities at `i64::MAX`. That value itself is left to mean "no limit".
const LARGEST: i128 = (i64::MAX as i128 - 1) * NANO;
const LONGEST_TEXT: usize = 128;
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// An amount such as `500m` or `1.5Gi`, exact to a billionth and below 2⁶³ in size.
///
/// ```
/// use berth_placement_api::Quantity;
///
/// let memory: Quantity = "1.5Gi".parse()?;
/// assert_eq!(memory.to_string(), "1536Mi");
/// assert_eq!("0.0001".parse::<Quantity>()?.millis(), Some(1));
/// # Ok::<(), berth_placement_api::QuantityError>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Quantity {
    whole: i64,
    /// The rest, which has the same sign.
    billionths: i32,
    binary: bool,
}

/// A text that is no quantity.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum QuantityError {
    /// It is not a number with an optional suffix.
    #[error("{text:?} is no quantity: {}", advice(suggestion.as_deref()))]
    #[non_exhaustive]
    Malformed {
        /// What was written.
        text: String,
        /// A quantity that it may have been meant to be.
        suggestion: Option<String>,
    },
    /// It does not fit in 63 bits.
    #[error("{0:?} is too large: a quantity must be below 8Ei")]
    TooLarge(String),
}

fn advice(suggestion: Option<&str>) -> String {
    match suggestion {
        Some(quantity) => format!("did you mean {quantity:?}?"),
        None => "write a number and a suffix, as in 500m, 2, 1G or 4Gi".to_owned(),
    }
}

impl Quantity {
    /// This many thousandths, printed with decimal suffixes.
    pub fn from_millis(millis: i64) -> Self {
        Self { whole: millis / 1000, billionths: (millis % 1000) as i32 * 1_000_000, binary: false }
    }

    /// This many whole units, printed with decimal suffixes.
    pub fn from_units(units: i64) -> Self {
        Self { whole: units.clamp(1 - i64::MAX, i64::MAX - 1), billionths: 0, binary: false }
    }

    /// This many bytes, printed with whichever kind of suffix is shorter.
    pub fn from_bytes(bytes: i64) -> Self {
        let decimal = Self::from_units(bytes);
        let binary = Self { binary: true, ..decimal };
        if binary.reduced().0.abs() <= decimal.reduced().0.abs() { binary } else { decimal }
    }

    /// This many billionths, unless that is too large.
    pub fn from_nanos(nanos: i128) -> Option<Self> {
        let (whole, billionths) = ((nanos / NANO) as i64, (nanos % NANO) as i32);
        (-LARGEST..=LARGEST).contains(&nanos).then_some(Self { whole, billionths, binary: false })
    }

    /// The exact amount, in billionths.
    pub fn nanos(self) -> i128 {
        i128::from(self.whole) * NANO + i128::from(self.billionths)
    }

    /// The amount in thousandths, rounded away from zero, unless that is too large.
    #[inline]
    pub fn millis(self) -> Option<i64> {
        let rest = (self.billionths + self.billionths.signum() * 999_999) / 1_000_000;
        self.whole.checked_mul(1000)?.checked_add(rest.into()).filter(|&millis| millis != i64::MAX)
    }

    /// The amount in whole units, rounded away from zero.
    #[inline]
    pub fn units(self) -> i64 {
        self.whole + i64::from(self.billionths.signum())
    }

    /// The smallest whole number that spells this quantity, and its suffix.
    fn reduced(self) -> (i128, &'static str) {
        let (number, base, suffixes) = match (self.whole, self.billionths) {
            (0, 0) => return (0, ""),
            (whole, 0) if self.binary => (whole, 1024, &BINARY_SUFFIXES[..]),
            (whole, 0) => (whole, 1000, &DECIMAL_SUFFIXES[3..]),
            (_, billionths) => (billionths.into(), 1000, &DECIMAL_SUFFIXES[..3]),
        };
        let (mut divisor, mut power) = (1, 0);
        while power + 1 < suffixes.len() && number % (divisor * base) == 0 {
            divisor *= base;
            power += 1;
        }
        let above = if self.billionths == 0 { 0 } else { self.whole };
        let scale = NANO as i64 / divisor;
        (i128::from(above) * i128::from(scale) + i128::from(number / divisor), suffixes[power])
    }

    fn parse(text: &str) -> Result<Self, Fault> {
        if text.is_empty() || text.len() > LONGEST_TEXT {
            return Err(Fault::Malformed);
        }
        let (whole, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let (tens, twos) = scale(suffix).ok_or(Fault::Malformed)?;

        let mut buffer = [0; LONGEST_TEXT];
        let digits = &mut buffer[..whole.len() + fraction.len()];
        for (digit, byte) in digits.iter_mut().zip(whole.bytes().chain(fraction.bytes())) {
            *digit = byte - b'0';
        }
        let places = i64::try_from(fraction.len()).map_err(|_| Fault::Malformed)?;
        let size = scaled_up(digits, twos, tens + 9 - places).ok_or(Fault::TooLarge)?;
        let nanos = if text.starts_with('-') { -size } else { size };
        Ok(Self { binary: twos > 0, ..Self::from_nanos(nanos).ok_or(Fault::TooLarge)? })
    }
}

enum Fault {
    Malformed,
    TooLarge,
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// The powers of ten and of two that a suffix stands for.
fn scale(suffix: &str) -> Option<(i64, u32)> {
    let decimal = (-3..).zip(DECIMAL_SUFFIXES).find(|&(_, known)| known == suffix);
    let binary = || (0..).zip(BINARY_SUFFIXES).find(|&(_, known)| known == suffix);
    let exponent = || suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok();
    decimal
        .map(|(power, _)| (3 * power, 0))
        .or_else(|| binary().map(|(power, _)| (0, 10 * power)))
        .or_else(|| exponent().map(|tens| (tens.into(), 0)))
}

/// `digits × 2^twos × 10^tens`, rounded up, unless that is too large.
fn scaled_up(digits: &mut [u8], twos: u32, tens: i64) -> Option<i128> {
    // Long multiplication, because the digits that rounding drops may not fit any integer type.
    let mut carry = 0_u64;
    for digit in digits.iter_mut().rev() {
        let product = (u64::from(*digit) << twos) + carry;
        (*digit, carry) = ((product % 10) as u8, product / 10);
    }
    let dropped = usize::try_from(-tens).unwrap_or(0);
    let (kept, lost) = digits.split_at(digits.len().saturating_sub(dropped));
    let mut inexact = lost.iter().any(|&digit| digit > 0);
    let mut size = i128::from(carry);
    for _ in 0..(dropped - lost.len()).min(20) {
        inexact |= size % 10 > 0;
        size /= 10;
    }
    for &digit in kept {
        size = size.checked_mul(10)?.checked_add(digit.into())?;
    }
    if size > 0 && tens > 0 {
        size = size.checked_mul(10_i128.checked_pow(u32::try_from(tens).ok()?)?)?;
    }
    size.checked_add(inexact.into()).filter(|&size| size <= LARGEST)
}

/// The quantity that a spelling such as `1GB`, `512mi` or `4 GiB` stands for.
fn respelled(text: &str) -> Option<String> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    let unit = unit.trim().trim_end_matches(['B', 'b']);
    let suffix = BINARY_SUFFIXES[1..]
        .iter()
        .chain(&DECIMAL_SUFFIXES[4..])
        .find(|known| known.eq_ignore_ascii_case(unit))?;
    // A lone `m` after a space is far more often thousandths than millions.
    let guess = format!("{number}{}", if text.ends_with('m') { "m" } else { suffix });
    (!number.is_empty() && Quantity::parse(&guess).is_ok()).then_some(guess)
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        Self::parse(text.trim()).map_err(|fault| {
            let text: String = text.chars().take(LONGEST_TEXT).collect();
            match fault {
                Fault::TooLarge => QuantityError::TooLarge(text),
                Fault::Malformed => QuantityError::Malformed { suggestion: respelled(&text), text },
            }
        })
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (number, suffix) = self.reduced();
        write!(f, "{number}{suffix}")
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos() == other.nanos()
    }
}

impl Eq for Quantity {}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.nanos().cmp(&other.nanos())
    }
}

impl Hash for Quantity {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.nanos().hash(state);
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // The name lets a reader hand over a number's digits, which a float would round.
        deserializer.deserialize_newtype_struct("Quantity", TextOrNumber)
    }
}

struct TextOrNumber;

impl<'de> de::Visitor<'de> for TextOrNumber {
    type Value = Quantity;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a quantity such as 500m or 4Gi")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Quantity, D::Error> {
        inner.deserialize_any(self)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
        self.visit_str(&format!("{number:e}"))
    }
}

impl JsonSchema for Quantity {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        // With int-or-string a server refuses `cpu: 0.5`, and a CRD has no number-or-string. So this
        // names no type, and rules out the others. No quantity in berth's objects is negative.
        json_schema!({
            "x-kubernetes-preserve-unknown-fields": true,
            "not": {"enum": [true, false]},
            "minItems": 1, "maxItems": 0, "minProperties": 1, "maxProperties": 0,
            "minimum": 0,
            "pattern": r"^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$",
        })
    }
}
