//! The types of CEL, and when two of them go together.

use std::fmt;
use std::sync::Arc;

use super::schema::Object;

/// A larger type becomes `dyn`: `map(x, {x: x})` doubles it at each use.
const LARGEST: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    /// Known only at run time. It is also the type of a mistake, which then causes no others.
    Dyn,
    Null,
    Bool,
    Int,
    Uint,
    Double,
    String,
    Bytes,
    Duration,
    Timestamp,
    Quantity,
    Semver,
    /// The type of `int` and of `type(1)`.
    Meta,
    List(Arc<Type>),
    Map(Arc<Type>, Arc<Type>),
    Optional(Arc<Type>),
    Object(Arc<Object>),
    /// In a signature: any type, but the same one throughout.
    Parameter,
}

impl Type {
    pub(crate) fn list(item: Self) -> Self {
        Self::List(item.bounded())
    }

    pub(crate) fn map(key: Self, value: Self) -> Self {
        Self::Map(key.bounded(), value.bounded())
    }

    pub(crate) fn optional(value: Self) -> Self {
        Self::Optional(value.bounded())
    }

    fn bounded(self) -> Arc<Self> {
        Arc::new(if self.size() > LARGEST { Self::Dyn } else { self })
    }

    fn size(&self) -> usize {
        match self {
            Self::List(inner) | Self::Optional(inner) => 1 + inner.size(),
            Self::Map(key, value) => 1 + key.size() + value.size(),
            _ => 1,
        }
    }

    pub(crate) fn is_number(&self) -> bool {
        matches!(self, Self::Int | Self::Uint | Self::Double)
    }

    /// Whether all its values take the same small space.
    pub(crate) fn is_scalar(&self) -> bool {
        self.is_number()
            || matches!(self, Self::Bool | Self::Null | Self::Duration | Self::Timestamp)
    }

    /// The type that covers both, unless they contradict each other.
    pub(super) fn join(&self, other: &Self) -> Option<Self> {
        Some(match (self, other) {
            (Self::Dyn, _)
            | (_, Self::Dyn)
            | (Self::Null, Self::Optional(_) | Self::Duration | Self::Timestamp)
            | (Self::Optional(_) | Self::Duration | Self::Timestamp, Self::Null) => Self::Dyn,
            (Self::List(a), Self::List(b)) => Self::list(a.join(b)?),
            (Self::Optional(a), Self::Optional(b)) => Self::optional(a.join(b)?),
            (Self::Map(k, v), Self::Map(l, w)) => Self::map(k.join(l)?, v.join(w)?),
            _ if self == other => self.clone(),
            _ => return None,
        })
    }

    /// The type that covers them all, at worst `dyn`.
    pub(super) fn covering(types: impl IntoIterator<Item = Self>) -> Self {
        types.into_iter().reduce(|a, b| a.join(&b).unwrap_or(Self::Dyn)).unwrap_or(Self::Dyn)
    }

    /// Whether a value of this type can ever equal one of the other.
    pub(super) fn can_equal(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::List(a), Self::List(b)) | (Self::Optional(a), Self::Optional(b)) => {
                a.can_equal(b)
            }
            (Self::Map(k, v), Self::Map(l, w)) => k.can_equal(l) && v.can_equal(w),
            _ => (self.is_number() && other.is_number()) || self.join(other).is_some(),
        }
    }

    /// Whether `actual` can stand for this type of a signature. It widens `parameter` to fit.
    pub(super) fn accepts(&self, actual: &Self, parameter: &mut Option<Self>) -> bool {
        match (self, actual) {
            (Self::Parameter, _) => {
                *parameter = parameter.as_ref().unwrap_or(actual).join(actual);
                parameter.is_some()
            }
            (Self::List(inner) | Self::Optional(inner), Self::Dyn) => {
                inner.accepts(actual, parameter)
            }
            (Self::List(a), Self::List(b)) | (Self::Optional(a), Self::Optional(b)) => {
                a.accepts(b, parameter)
            }
            _ => self.join(actual).is_some() && (*actual != Self::Null || *self == Self::Dyn),
        }
    }

    pub(super) fn with_parameter(&self, parameter: &Self) -> Self {
        match self {
            Self::Parameter => parameter.clone(),
            Self::List(item) => Self::list(item.with_parameter(parameter)),
            Self::Optional(value) => Self::optional(value.with_parameter(parameter)),
            _ => self.clone(),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::List(item) => return write!(f, "list({item})"),
            Self::Map(key, value) => return write!(f, "map({key}, {value})"),
            Self::Optional(value) => return write!(f, "optional({value})"),
            Self::Object(object) => &object.name,
            Self::Dyn => "dyn",
            Self::Null => "null",
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Uint => "uint",
            Self::Double => "double",
            Self::String => "string",
            Self::Bytes => "bytes",
            Self::Duration => "duration",
            Self::Timestamp => "timestamp",
            Self::Quantity => "quantity",
            Self::Semver => "semver",
            Self::Meta => "type",
            Self::Parameter => "T",
        })
    }
}
