//! Serialises one field of an object, and skips all the others.

use serde::ser::{Error as _, Impossible, SerializeStruct};
use serde::{Serialize, Serializer};
use serde_json::{Error, Value};

use super::Form;

/// The field at the end of `path`, if it is set. Null stands for it where only its presence matters.
pub(super) fn pick<T: Serialize + ?Sized>(
    object: &T,
    path: &[String],
    form: Form,
) -> Option<Value> {
    match path.split_first() {
        None if form == Form::Presence => Some(Value::Null),
        None => serde_json::to_value(object).ok(),
        Some((name, rest)) => object.serialize(Picker { name, rest, form, found: None }).ok()?,
    }
}

struct Picker<'a> {
    name: &'a str,
    rest: &'a [String],
    form: Form,
    found: Option<Value>,
}

impl SerializeStruct for Picker<'_> {
    type Ok = Option<Value>;
    type Error = Error;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &str, it: &T) -> Result<(), Error> {
        if name == self.name {
            self.found = pick(it, self.rest, self.form);
        }
        Ok(())
    }

    fn end(self) -> Result<Self::Ok, Error> {
        Ok(self.found)
    }
}

/// The methods for all that has no fields.
macro_rules! no_fields {
    ($($method:ident $(<$generic:ident>)? ($($arg:ty),*) -> $result:ident;)*) => {$(
        fn $method $(<$generic: Serialize + ?Sized>)? (
            self, $(_: $arg),*
        ) -> Result<Self::$result, Error> {
            Err(Error::custom("no fields"))
        }
    )*};
}

impl Serializer for Picker<'_> {
    type Ok = Option<Value>;
    type Error = Error;
    type SerializeStruct = Self;
    type SerializeSeq = Impossible<Self::Ok, Error>;
    type SerializeTuple = Impossible<Self::Ok, Error>;
    type SerializeTupleStruct = Impossible<Self::Ok, Error>;
    type SerializeTupleVariant = Impossible<Self::Ok, Error>;
    type SerializeMap = Impossible<Self::Ok, Error>;
    type SerializeStructVariant = Impossible<Self::Ok, Error>;

    fn serialize_struct(self, _: &str, _: usize) -> Result<Self, Error> {
        Ok(self)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, inner: &T) -> Result<Self::Ok, Error> {
        inner.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &str,
        inner: &T,
    ) -> Result<Self::Ok, Error> {
        inner.serialize(self)
    }

    no_fields! {
        serialize_bool(bool) -> Ok;
        serialize_i8(i8) -> Ok;
        serialize_i16(i16) -> Ok;
        serialize_i32(i32) -> Ok;
        serialize_i64(i64) -> Ok;
        serialize_u8(u8) -> Ok;
        serialize_u16(u16) -> Ok;
        serialize_u32(u32) -> Ok;
        serialize_u64(u64) -> Ok;
        serialize_f32(f32) -> Ok;
        serialize_f64(f64) -> Ok;
        serialize_char(char) -> Ok;
        serialize_str(&str) -> Ok;
        serialize_bytes(&[u8]) -> Ok;
        serialize_none() -> Ok;
        serialize_unit() -> Ok;
        serialize_unit_struct(&str) -> Ok;
        serialize_unit_variant(&str, u32, &str) -> Ok;
        serialize_newtype_variant<T>(&str, u32, &str, &T) -> Ok;
        serialize_seq(Option<usize>) -> SerializeSeq;
        serialize_tuple(usize) -> SerializeTuple;
        serialize_tuple_struct(&str, usize) -> SerializeTupleStruct;
        serialize_tuple_variant(&str, u32, &str, usize) -> SerializeTupleVariant;
        serialize_map(Option<usize>) -> SerializeMap;
        serialize_struct_variant(&str, u32, &str, usize) -> SerializeStructVariant;
    }
}
