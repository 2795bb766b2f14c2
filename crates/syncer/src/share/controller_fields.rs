//! Fields that a manifest leaves for a controller to fill in. The syncer would otherwise keep undoing that.

use serde_json::Value;

/// Nothing, a newline, and a backslash with an `n`, each in base64.
const EMPTY_BUNDLES: [&str; 3] = ["", "Cg==", "XG4="];

pub(super) fn remove(manifest: &mut Value) {
    let api_version = manifest["apiVersion"].as_str().unwrap_or_default();
    match crate::client::group_of(api_version) {
        "rbac.authorization.k8s.io" if manifest["aggregationRule"].is_object() => {
            manifest.as_object_mut().and_then(|role| role.remove("rules"));
        }
        "admissionregistration.k8s.io" => {
            let webhooks = manifest.get_mut("webhooks").and_then(Value::as_array_mut);
            webhooks.into_iter().flatten().for_each(|it| remove_bundle(it, "/clientConfig"));
        }
        "apiextensions.k8s.io" => remove_bundle(manifest, "/spec/conversion/webhook/clientConfig"),
        "apiregistration.k8s.io" => remove_bundle(manifest, "/spec"),
        _ => {}
    }
}

fn remove_bundle(object: &mut Value, pointer: &str) {
    let is_empty = |bundle: &Value| bundle.as_str().is_none_or(|it| EMPTY_BUNDLES.contains(&it));
    if let Some(fields) = object.pointer_mut(pointer).and_then(Value::as_object_mut) {
        fields.retain(|key, value| key != "caBundle" || !is_empty(value));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_empty_bundle_is_left_to_an_injector() {
        let mut manifest = json!({"apiVersion": "admissionregistration.k8s.io/v1", "webhooks": [
            {"clientConfig": {"caBundle": "Cg==", "url": "a"}}, {"clientConfig": {"caBundle": "LS0t"}}]});
        remove(&mut manifest);
        let expected =
            json!([{"clientConfig": {"url": "a"}}, {"clientConfig": {"caBundle": "LS0t"}}]);
        assert_eq!(manifest["webhooks"], expected);
    }
}
