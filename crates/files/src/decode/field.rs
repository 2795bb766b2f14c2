//! One value of an object, as a serde `Deserializer`.

use berth_placement_api::FieldError;
use serde::de::value::StrDeserializer;
use serde::de::{Deserialize, Deserializer, Error, Visitor};
use serde::forward_to_deserialize_any;

use super::access::{Entries, Items, Rules};
use super::problem::{Problem, describe, not_one_of};
use super::{Run, Trail, schema};
use crate::syntax::scalar::{Scalar, resolve};
use crate::syntax::{Cursor, View};
use crate::text::Span;

#[derive(Clone, Copy)]
pub(super) struct FieldDeserializer<'a> {
    pub(super) node: Cursor<'a>,
    pub(super) trail: Trail<'a>,
    pub(super) run: &'a Run,
}

impl FieldDeserializer<'_> {
    /// Reads the value. If that fails, the fault has been noted.
    #[inline]
    pub(super) fn read<'de, T: Deserialize<'de>>(&self) -> Result<T, Problem> {
        loop {
            match T::deserialize(self) {
                Err(Problem::Retry) => {}
                Err(problem) => return Err(self.note(problem)),
                read => return read,
            }
        }
    }

    #[cold]
    pub(super) fn note(&self, problem: Problem) -> Problem {
        match problem {
            Problem::Retry | Problem::Reported => return problem,
            Problem::Expected(_) => self.report(format!("{problem}, not {}", describe(self.node))),
            Problem::Missing(_) | Problem::Other(_) => self.report(problem.to_string()),
        }
        Problem::Reported
    }

    fn place(&self) -> Span {
        match self.trail {
            Trail::Key(_, key) => key.place_of_entry(self.node),
            _ => self.node.span(),
        }
    }

    fn report(&self, message: String) {
        self.run.report(self.place(), || FieldError::new(self.trail.path(), message));
    }

    /// Refuses a value, and says so if only its quotes are wrong.
    #[cold]
    fn refuse_scalar(&self, expected: &str, would_fit: fn(&Scalar<'_>) -> bool) -> Problem {
        if self.node.as_str().is_some_and(|text| would_fit(&resolve(text))) {
            let found = describe(self.node);
            return Problem::custom(format!("must be {expected}, not {found}; remove the quotes"));
        }
        Problem::expected(expected)
    }

    fn whole<N: TryFrom<i64>>(&self, bits: u32) -> Result<N, Problem> {
        let number = self.node.as_number();
        if let Some(fitting) = number.as_ref().and_then(|n| N::try_from(n.as_i64()?).ok()) {
            return Ok(fitting);
        }
        Err(match number.and_then(|number| number.as_f64()) {
            Some(large) if large.fract() == 0.0 => {
                let most = i64::MAX >> (64 - bits);
                Problem::expected(&format!("from {} to {most}", -most - 1))
            }
            _ => self.refuse_scalar("a whole number", |scalar| matches!(scalar, Scalar::Int(_))),
        })
    }

    /// serde names only the first field that is missing. The schema knows the others.
    #[cold]
    fn report_missing(&self, first: &str, fields: &[&'static str]) -> Problem {
        self.run.is_broken.set(true);
        let path = self.trail.path();
        let misspelt: Vec<_> = (self.node.entries().map(|(key, _)| key.name()))
            .filter(|name| !fields.contains(name))
            .filter_map(|name| berth_placement_api::nearest(name, fields.iter().copied()))
            .collect();
        let mut required = schema::required(self.run.kind, &path);
        required.push(first);
        for name in required {
            if self.node.get(name).is_none() && !misspelt.contains(&name) {
                let place = self.node.entry(name).map_or(self.place(), |(key, _)| key.span());
                self.run.report(place, || FieldError::new(path.clone().key(name), "is required"));
            }
        }
        Problem::Reported
    }
}

impl<'de> Deserializer<'de> for &FieldDeserializer<'_> {
    type Error = Problem;

    forward_to_deserialize_any! {
        i8 i16 i128 u8 u16 u32 u64 u128 f32 char bytes byte_buf unit unit_struct tuple tuple_struct
        identifier
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.node.view() {
            View::Null => visitor.visit_unit(),
            View::Bool(value) => visitor.visit_bool(value),
            View::Int(value) => visitor.visit_i64(value),
            View::Decimal(_) => {
                let number = self.node.as_number().ok_or_else(|| Problem::expected("a number"))?;
                match (number.as_i64(), number.as_u64()) {
                    (Some(whole), _) => visitor.visit_i64(whole),
                    (_, Some(large)) => visitor.visit_u64(large),
                    _ => visitor.visit_f64(number.as_f64().unwrap_or_default()),
                }
            }
            View::Text(text) => visitor.visit_str(text),
            View::List => visitor.visit_seq(Items::new(self, self.node.items())),
            View::Map => visitor.visit_map(Entries::new(self, Rules::Foreign)),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.node.view() {
            View::Bool(value) => visitor.visit_bool(value),
            _ => Err(self.refuse_scalar("true or false", |it| matches!(it, Scalar::Bool(_)))),
        }
    }

    fn deserialize_i32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_i32(self.whole(i32::BITS)?)
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_i64(self.whole(i64::BITS)?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let is_number = |it: &Scalar<'_>| matches!(it, Scalar::Int(_) | Scalar::Decimal(_));
        match self.node.as_number().and_then(|number| number.as_f64()) {
            Some(number) => visitor.visit_f64(number),
            None => Err(self.refuse_scalar("a number", is_number)),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.node.view() {
            View::Text(text) => visitor.visit_str(text),
            View::Bool(_) | View::Int(_) | View::Decimal(_) => {
                // What was meant is plain, and reading on with it avoids errors that only follow.
                let meant = visitor.visit_str::<Problem>(self.node.written())?;
                self.report(format!("must be text, not {}; put it in quotes", describe(self.node)));
                Ok(meant)
            }
            _ => Err(Problem::expected("text")),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.node.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        match (name, self.node.view()) {
            ("Quantity", View::Decimal(digits)) => visitor.visit_str(digits),
            ("Time", _) => visitor
                .visit_newtype_struct(self)
                .map_err(|_| Problem::expected("a time such as 2026-01-01T00:00:00Z")),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.node.view() {
            View::List => visitor.visit_seq(Items::new(self, self.node.items())),
            _ => Err(Problem::expected("a list")),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.node.view() {
            View::Map => visitor.visit_map(Entries::new(self, Rules::Map)),
            _ => Err(Problem::expected("a map")),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        if self.node.view() != View::Map {
            return Err(Problem::expected("a map"));
        }
        match visitor.visit_map(Entries::new(self, Rules::Struct { name, fields })) {
            Err(Problem::Missing(first)) => Err(self.report_missing(first, fields)),
            read => read,
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        words: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        match self.node.view() {
            View::Text(word) if words.contains(&word) => {
                visitor.visit_enum(StrDeserializer::new(word))
            }
            View::Null | View::List | View::Map => {
                Err(Problem::expected(&format!("one of {}", words.join(", "))))
            }
            _ => {
                self.run.report(self.place(), || {
                    FieldError::new(self.trail.path(), not_one_of(self.node, words))
                        .suggesting(self.node.name(), words.iter().copied())
                });
                Err(Problem::Reported)
            }
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_unit()
    }
}
