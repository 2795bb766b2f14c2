//! A manifest at rest. As JSON text it takes a twentieth of the memory of its tree.

use berth_placement_api::{Manifest, ManifestId};
use serde_json::Value;

/// Safely below the 128 levels that `serde_json` reads.
const DEEPEST_TEXT: usize = 100;

#[derive(Debug)]
pub(crate) struct Packed {
    id: ManifestId,
    version: Box<str>,
    body: Body,
}

#[derive(Debug)]
enum Body {
    Text(Box<str>),
    /// Its text would not be read back exactly.
    Tree(Manifest),
}

impl Packed {
    pub(super) fn new(manifest: Manifest) -> Self {
        let (id, version) = (manifest.id().clone(), manifest.version().into());
        let object = Some(manifest.object()).filter(|it| survives_as_text(it, DEEPEST_TEXT));
        let text = object.and_then(|it| serde_json::to_string(it).ok());
        let body = text.map_or(Body::Tree(manifest), |text| Body::Text(text.as_str().into()));
        Self { id, version, body }
    }

    /// The identity that it was given with.
    pub(crate) fn id(&self) -> &ManifestId {
        &self.id
    }

    pub(crate) fn version(&self) -> &str {
        &self.version
    }

    /// The object, which is read anew each time.
    pub(crate) fn object(&self) -> Value {
        match &self.body {
            Body::Text(text) => serde_json::from_str(text).unwrap_or_default(),
            Body::Tree(manifest) => manifest.object().clone(),
        }
    }

    pub(super) fn unpack(&self) -> Option<Manifest> {
        Manifest::new(self.object(), &self.id.namespace).ok()
    }
}

/// `serde_json` may misread the last digit of a fraction.
fn survives_as_text(value: &Value, levels: usize) -> bool {
    let inner = |value| survives_as_text(value, levels - 1);
    match value {
        Value::Number(number) => !number.is_f64(),
        Value::Array(items) => levels > 0 && items.iter().all(inner),
        Value::Object(fields) => levels > 0 && fields.values().all(inner),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_object_comes_back_as_it_was() {
        let nested = |levels| (0..levels).fold(json!(1), |inner, _| json!([inner]));
        let plain = json!({"text": "\"\u{0}é", "most": u64::MAX, "least": i64::MIN, "none": null});
        let fractions = (1..200).map(|it| f64::from(it) / 7e22).collect();
        for (spec, is_text) in
            [(plain, true), (nested(99), true), (nested(200), false), (fractions, false)]
        {
            let object =
                json!({"apiVersion": "a/v1", "kind": "A", "metadata": {"name": "a"}, "spec": spec});
            let manifest = Manifest::new(object, "shop").unwrap();
            let packed = Packed::new(manifest.clone());
            assert_eq!(matches!(packed.body, Body::Text(_)), is_text);
            assert_eq!(packed.unpack(), Some(manifest));
        }
    }
}
