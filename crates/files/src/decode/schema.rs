//! What errors need to know of a kind beyond what serde tells. It is built at the first error.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use berth_placement_api::{FieldPath, Kind, Segment};
use schemars::generate::SchemaSettings;
use serde_json::Value;

static SCHEMAS: LazyLock<BTreeMap<Kind, Value>> = LazyLock::new(|| {
    let settings = SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
    let schema = |kind| super::schema_of(kind, settings.clone().into_generator()).to_value();
    Kind::ALL.iter().map(|&kind| (kind, schema(kind))).collect()
});

fn schema_at(kind: Kind, path: &[Segment]) -> &'static Value {
    let top = SCHEMAS.get(&kind).unwrap_or(&Value::Null);
    path.iter().fold(top, |schema, segment| match segment {
        Segment::Key(key) => {
            schema["properties"].get(key).unwrap_or(&schema["additionalProperties"])
        }
        Segment::Index(_) => &schema["items"],
    })
}

/// The fields that the struct at this path must have.
pub(super) fn required(kind: Kind, path: &FieldPath) -> Vec<&'static str> {
    let names = schema_at(kind, path.segments())["required"].as_array();
    names.into_iter().flatten().filter_map(Value::as_str).collect()
}

/// Where next to the struct at this path a field is valid, as in "one level up, in spec".
pub(super) fn other_level(kind: Kind, path: &FieldPath, field: &str) -> Option<String> {
    const MOST_PLACES: usize = 3;
    let has_field = |schema: &Value| schema["properties"].get(field).is_some();
    let segments = path.segments();
    let last_key = segments.iter().rposition(|segment| matches!(segment, Segment::Key(_)));
    let parent = last_key.map(|end| &segments[..end]);
    let up =
        parent.filter(|parent| has_field(schema_at(kind, parent))).map(|parent| match parent {
            [] => "one level up, at the top of the object".to_owned(),
            _ => format!("one level up, in {}", parent.iter().cloned().collect::<FieldPath>()),
        });
    let children = schema_at(kind, segments)["properties"].as_object();
    let below: Vec<_> = (children.into_iter().flatten())
        .filter_map(|(name, child)| {
            let mark =
                if has_field(child) { "" } else { has_field(&child["items"]).then_some("[]")? };
            Some(format!("{}{mark}", path.clone().key(name)))
        })
        .take(MOST_PLACES)
        .collect();
    let down = (!below.is_empty()).then(|| format!("one level down, in {}", below.join(" or ")));
    match (up, down) {
        (Some(up), Some(down)) => Some(format!("{up}, and {down}")),
        (up, down) => up.or(down),
    }
}
