//! The types of `target` and `placement`, read from their JSON schemas.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use berth_placement_api::names::DEFAULT_NAMESPACE;
use berth_placement_api::{Quantity, SyncTarget, WorkloadPlacement};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::Type;
use crate::bindings::Side;

/// A type with named fields.
#[derive(Debug)]
pub(crate) struct Object {
    pub(crate) name: String,
    pub(crate) fields: BTreeMap<String, Arc<SchemaField>>,
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct SchemaField {
    pub(crate) ty: Type,
    /// What it reads as when it is not set. Without this, reading it then is an error.
    pub(crate) absent: Option<Value>,
    /// The only values that it can have, if it has just a few.
    pub(crate) words: Vec<String>,
}

/// The type of one of the two objects.
pub(crate) fn root(side: Side) -> &'static Type {
    static TARGET: LazyLock<Type> = LazyLock::new(Reader::read::<SyncTarget>);
    static PLACEMENT: LazyLock<Type> = LazyLock::new(Reader::read::<WorkloadPlacement>);
    match side {
        Side::Target => &TARGET,
        Side::Placement => &PLACEMENT,
    }
}

/// The defaults that the API states only in words.
fn stated_default(object: &str, field: &str) -> Option<Value> {
    Some(match (object, field) {
        ("SyncTargetSpec", "namespaces") => json!("Isolated"),
        ("SyncTargetSpec", "podSecurity") => json!("baseline"),
        ("SyncTargetStatus", "phase") => json!("Ready"),
        ("WorkloadPlacementSpec", "strategy") => json!("BestFit"),
        ("ObjectMeta", "namespace") => json!(DEFAULT_NAMESPACE),
        ("Failover", "enabled") => json!(true),
        ("Failover", "afterSeconds") => json!(60),
        _ => return None,
    })
}

struct Reader {
    root: Schema,
    quantity: Schema,
}

impl Reader {
    fn read<T: JsonSchema>() -> Type {
        let mut generator = SchemaSettings::draft2020_12().into_generator();
        let quantity = Quantity::json_schema(&mut generator);
        let reader = Self { root: generator.into_root_schema_for::<T>(), quantity };
        reader.type_of(reader.root.as_value(), &T::schema_name())
    }

    /// Follows references, and looks through "or null". Returns the schema and its name.
    fn resolve<'a>(&'a self, schema: &'a Value, name: &'a str) -> (&'a Value, &'a str) {
        if let Some(reference) = schema["$ref"].as_str()
            && let Some(named) = self.root.as_value().pointer(reference.trim_start_matches('#'))
        {
            return self.resolve(named, reference.rsplit(['/', '.']).next().unwrap_or(name));
        }
        match schema["anyOf"].as_array().map(Vec::as_slice) {
            Some([inner, null]) if null["type"] == "null" => self.resolve(inner, name),
            _ => (schema, name),
        }
    }

    fn type_of(&self, schema: &Value, name: &str) -> Type {
        let (schema, name) = self.resolve(schema, name);
        if schema.get("pattern").is_some_and(|own| Some(own) == self.quantity.get("pattern")) {
            return Type::Quantity;
        }
        match schema["type"].as_str().or_else(|| schema["type"][0].as_str()) {
            Some("boolean") => Type::Bool,
            Some("integer") => Type::Int,
            Some("number") => Type::Double,
            Some("string") if schema["format"] == "date-time" => Type::Timestamp,
            Some("string") => Type::String,
            Some("array") => Type::list(self.type_of(&schema["items"], name)),
            Some("object") => match schema["properties"].as_object() {
                Some(properties) => {
                    let field = |(key, schema): (&String, _)| {
                        (key.clone(), Arc::new(self.field(name, key, schema)))
                    };
                    let fields = properties.iter().map(field).collect();
                    Type::Object(Arc::new(Object { name: name.to_owned(), fields }))
                }
                None => {
                    Type::map(Type::String, self.type_of(&schema["additionalProperties"], name))
                }
            },
            _ if !words(schema).is_empty() => Type::String,
            _ => Type::Dyn,
        }
    }

    fn field(&self, object: &str, name: &str, schema: &Value) -> SchemaField {
        let ty = self.type_of(schema, name);
        let words = words(self.resolve(schema, name).0);
        let nullable = schema["anyOf"].is_array() || schema["type"].is_array();
        let absent = stated_default(object, name).or_else(|| match &ty {
            // The first word of a field that cannot be null is its default.
            Type::String => Some(json!(words.first().filter(|_| !nullable).map_or("", |w| w))),
            Type::Bool => Some(json!(false)),
            Type::List(_) => Some(json!([])),
            Type::Map(..) | Type::Object(_) => Some(json!({})),
            _ => None,
        });
        SchemaField { ty, absent, words }
    }
}

fn words(schema: &Value) -> Vec<String> {
    let choices = schema["oneOf"].as_array().into_iter().flatten();
    choices.filter_map(|choice| choice["const"].as_str()).map(str::to_owned).collect()
}
