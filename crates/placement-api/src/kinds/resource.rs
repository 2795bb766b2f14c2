//! What every kind has in common: the envelope, and the traits that kube asks for.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use k8s_openapi::Resource;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Declares a kind. kube's derive is not used, because it makes `spec` required.
macro_rules! resource {
    (
        $(#[$doc:meta])*
        $kind:ident, $group:literal, $plural:literal, $scope:ident, $spec:ty $(, $status:ty)?
    ) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $kind {
            /// The group and the version of this object's schema.
            api_version: super::resource::Constant<$kind, false>,
            /// The kind of this object.
            kind: super::resource::Constant<$kind, true>,
            /// The name, the labels and the other standard metadata.
            pub metadata: crate::ObjectMeta,
            /// What is asked for, or in a decision what was decided.
            pub spec: $spec,
            $(
                /// What berth observed.
                #[serde(skip_serializing_if = "super::resource::is_default")]
                pub status: $status,
            )?
        }

        impl $kind {
            /// An object with this name and this spec.
            pub fn new(name: &str, spec: $spec) -> Self {
                let metadata = crate::ObjectMeta { name: Some(name.to_owned()), ..Default::default() };
                Self { metadata, spec, ..Default::default() }
            }
        }

        impl k8s_openapi::Resource for $kind {
            const API_VERSION: &'static str = concat!($group, "/v1alpha1");
            const GROUP: &'static str = $group;
            const KIND: &'static str = stringify!($kind);
            const VERSION: &'static str = "v1alpha1";
            const URL_PATH_SEGMENT: &'static str = $plural;
            type Scope = k8s_openapi::$scope;
        }

        impl k8s_openapi::Metadata for $kind {
            type Ty = crate::ObjectMeta;

            fn metadata(&self) -> &crate::ObjectMeta {
                &self.metadata
            }

            fn metadata_mut(&mut self) -> &mut crate::ObjectMeta {
                &mut self.metadata
            }
        }
    };
}

/// Declares the parts of a kind. Any of them may gain a field.
macro_rules! parts {
    ($($part:item)*) => {$(
        #[derive(Clone, Debug, Default, PartialEq)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase")]
        #[non_exhaustive]
        $part
    )*};
}

/// Declares the fields that take one of a few words. Any of them may gain a word.
macro_rules! words {
    ($($words:item)*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[non_exhaustive]
        $words
    )*};
}

pub(super) use {parts, resource, words};

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The `kind` or the `apiVersion` of `K`, which takes no memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Constant<K, const IS_KIND: bool>(PhantomData<fn() -> K>);

impl<K: Resource, const IS_KIND: bool> Constant<K, IS_KIND> {
    const TEXT: &'static str = if IS_KIND { K::KIND } else { K::API_VERSION };
}

impl<K: Resource, const IS_KIND: bool> Serialize for Constant<K, IS_KIND> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(Self::TEXT)
    }
}

impl<'de, K: Resource, const IS_KIND: bool> Deserialize<'de> for Constant<K, IS_KIND> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(Self(PhantomData))
    }
}

impl<K: Resource, const IS_KIND: bool> de::Visitor<'_> for Constant<K, IS_KIND> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::TEXT)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self, E> {
        if text == Self::TEXT {
            Ok(self)
        } else {
            Err(E::invalid_value(de::Unexpected::Str(text), &self))
        }
    }
}

impl<K, const IS_KIND: bool> JsonSchema for Constant<K, IS_KIND> {
    fn schema_name() -> Cow<'static, str> {
        String::schema_name()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}
