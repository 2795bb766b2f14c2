//! A field that takes a number or the word `All`.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The most clusters that a placement uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MaxClusters {
    /// This many.
    Count(i32),
    /// Every candidate.
    All,
}

impl Serialize for MaxClusters {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Count(count) => serializer.serialize_i32(count),
            Self::All => serializer.serialize_str("All"),
        }
    }
}

impl<'de> Deserialize<'de> for MaxClusters {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(CountOrAll)
    }
}

struct CountOrAll;

impl de::Visitor<'_> for CountOrAll {
    type Value = MaxClusters;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a whole number or All")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<MaxClusters, E> {
        match text {
            "All" => Ok(MaxClusters::All),
            _ => Err(E::invalid_value(de::Unexpected::Str(text), &self)),
        }
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<MaxClusters, E> {
        let too_large = |_| E::invalid_value(de::Unexpected::Signed(number), &self);
        number.try_into().map(MaxClusters::Count).map_err(too_large)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<MaxClusters, E> {
        let too_large = |_| E::invalid_value(de::Unexpected::Unsigned(number), &self);
        number.try_into().map(MaxClusters::Count).map_err(too_large)
    }
}

impl JsonSchema for MaxClusters {
    fn schema_name() -> Cow<'static, str> {
        "MaxClusters".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true, "pattern": "^All$", "minimum": 1})
    }
}
