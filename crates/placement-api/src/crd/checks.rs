//! What the API server is to refuse: all that `validate` does, as far as a schema can say it cheaply.

use serde_json::{Value, json};

use crate::matching::{NO_EXECUTE, NO_SCHEDULE, PREFER_NO_SCHEDULE};

const DNS_LABEL: &str = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?";
const DNS_WORD: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const LABEL_WORD: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
/// A prefix, a slash and a word.
const LONGEST_LABEL_KEY: usize = 253 + 1 + 63;

/// Adds the bounds that the types do not state. `path` is dotted, with `*` for an item or a map's value.
pub(super) fn tighten(path: &str, schema: &mut Value) {
    if is_bulk(path) {
        *schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        return;
    }
    // The server does not enforce the format, and berth could not read a larger number.
    if schema["format"] == "int32" || schema["x-kubernetes-int-or-string"] == true {
        for (bound, value) in [("minimum", i32::MIN), ("maximum", i32::MAX)] {
            if schema[bound].is_null() {
                schema[bound] = value.into();
            }
        }
    }
    if has_one_writer(path) {
        schema["x-kubernetes-map-type"] = "atomic".into();
    }
    let mut additions = vec![words_and_ranges(path)];
    // A report or a decision that is refused would hold up much more than itself.
    if is_users(path) {
        additions.extend([texts(path), manifest(path)]);
        let rules =
            rules(path).iter().map(|(rule, message)| json!({"rule": rule, "message": message}));
        if rules.len() > 0 {
            schema["x-kubernetes-validations"] = rules.collect();
        }
    }
    for (key, value) in additions.iter().filter_map(Value::as_object).flatten() {
        schema[key] = value.clone();
    }

    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for (name, property) in properties.into_iter().flatten() {
        tighten(&format!("{path}.{name}"), property);
    }
    for key in ["items", "additionalProperties"] {
        if let Some(inner) = schema.get_mut(key).filter(|inner| inner.is_object()) {
            tighten(&format!("{path}.*"), inner);
        }
    }
}

/// The server tracks who owns each field, unless told that the whole has one owner. That saves it a fifth of its work.
fn has_one_writer(path: &str) -> bool {
    matches!(
        path,
        "WorkloadPlacement.status"
            | "PlacementDecision.spec"
            | "TargetAllocation.spec"
            | "TargetAllocation.status"
    )
}

/// There is one of these for each share, and only berth's programs write them. Checking their fields takes half of the
/// server's time in a fan-out, and whoever reads them trusts none anyway.
fn is_bulk(path: &str) -> bool {
    matches!(path, "TargetAllocation.spec.shares.*" | "TargetAllocation.status.shares.*")
}

fn is_users(path: &str) -> bool {
    let mut parts = path.split('.');
    !matches!(parts.next(), Some("PlacementDecision" | "TargetAllocation" | "PublishedDecision"))
        && parts.next() == Some("spec")
}

/// The last three parts of a path.
fn tail(path: &str) -> [&str; 3] {
    let mut parts = path.rsplit('.');
    let [last, parent, grandparent] = [(); 3].map(|()| parts.next().unwrap_or_default());
    [grandparent, parent, last]
}

fn words_and_ranges(path: &str) -> Value {
    match tail(path) {
        [_, "status", "conditions"] => {
            json!({"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]})
        }
        ["conditions", _, "status"] => json!({"enum": ["True", "False", "Unknown"]}),
        ["matchExpressions", _, "operator"] => {
            json!({"enum": ["In", "NotIn", "Exists", "DoesNotExist"]})
        }
        ["taints", _, "effect"] => json!({"enum": [NO_SCHEDULE, PREFER_NO_SCHEDULE, NO_EXECUTE]}),
        ["tolerations", _, "effect"] => {
            json!({"enum": ["", NO_SCHEDULE, PREFER_NO_SCHEDULE, NO_EXECUTE]})
        }
        ["tolerations", _, "operator"] => json!({"enum": ["", "Equal", "Exists"]}),
        [_, "latencies" | "scoreWeights", "*"] => json!({"minimum": 0}),
        [_, "rollout", "maxUnavailable"] => {
            json!({"minimum": 1, "pattern": "^0*([1-9][0-9]?|100)%$"})
        }
        _ => Value::Null,
    }
}

fn texts(path: &str) -> Value {
    let label_key = format!(r"({DNS_WORD}(\.{DNS_WORD})*/)?{LABEL_WORD}");
    let text = |pattern: &str, most: usize| json!({"pattern": format!("^({pattern})$"), "maxLength": most});
    match tail(path) {
        ["matchExpressions" | "taints", _, "key"] | [_, _, "topologyKey" | "orderBy"] => {
            text(&label_key, LONGEST_LABEL_KEY)
        }
        ["tolerations", _, "key"] => text(&format!("|{label_key}"), LONGEST_LABEL_KEY),
        [_, "matchLabels" | "values", "*"] | ["taints" | "tolerations", _, "value"] => {
            text(&format!("|{LABEL_WORD}"), 63)
        }
        [_, "sharedNamespaces" | "versions", "*"] | [_, _, "namespace"] => text(DNS_LABEL, 63),
        [_, "allowClusterScoped", "*"] => {
            json!({"pattern": format!("^{DNS_LABEL}(:{DNS_LABEL})*(/{DNS_LABEL})?$")})
        }
        ["patch", _, "path" | "from"] => json!({"pattern": "^/"}),
        ["workloads" | "compatibleVersions" | "rules", _, "kind" | "name"]
        | [_, "scaleTarget" | "object" | "clusterProfile", "kind" | "name"]
        | [_, "latency", "from"] => json!({"minLength": 1}),
        _ => Value::Null,
    }
}

/// The little that berth asks of a wrapped manifest. All else in it is kept as it is.
fn manifest(path: &str) -> Value {
    if path != "Workload.spec.manifests.*" {
        return Value::Null;
    }
    let text =
        |description: &str| json!({"description": description, "type": "string", "minLength": 1});
    json!({
        "required": ["apiVersion", "kind", "metadata"],
        "properties": {
            "apiVersion": text("The group and the version of the manifest."),
            "kind": text("Its kind."),
            "metadata": {
                "description": "Its metadata.",
                "type": "object",
                "x-kubernetes-preserve-unknown-fields": true,
                "required": ["name"],
                "properties": {"name": text("Its name.")},
            },
        },
    })
}

/// CEL rules with their messages. None loops, so their cost is within a server's budget.
fn rules(path: &str) -> &'static [(&'static str, &'static str)] {
    match tail(path) {
        ["spec", "manifests", "*"] => &[
            (
                "self.kind != 'Secret' || self.apiVersion != 'v1'",
                "a Workload cannot hold a Secret: store it as a Secret with the label berth.dev/secret=source",
            ),
            (
                "!self.apiVersion.startsWith('placement.kcp.io/') \
                 && !self.apiVersion.startsWith('workload.kcp.io/')",
                "berth's own kinds cannot be in a Workload",
            ),
        ],
        [_, "WorkloadPlacement", "spec"] => &[(
            "!has(self.division) || !has(self.division.mode) || self.division.mode != 'Everywhere' \
             || (!has(self.tiers) || size(self.tiers) == 0) && (!has(self.constraints) \
             || !has(self.constraints.minClusters) && !has(self.constraints.maxClusters) \
             && !has(self.constraints.maxReplicasPerCluster) \
             && (!has(self.constraints.spread) || size(self.constraints.spread) == 0))",
            "mode Everywhere takes every candidate: remove constraints and tiers",
        )],
        [_, "spec", "constraints"] => &[(
            "!has(self.minClusters) || !has(self.maxClusters) \
             || type(self.maxClusters) == string || self.minClusters <= self.maxClusters",
            "minClusters is above maxClusters",
        )],
        [_, "spec", "division"] => &[(
            "(has(self.mode) && self.mode == 'Weighted') == (has(self.weights) && size(self.weights) > 0)",
            "mode Weighted needs weights, and no other mode takes any",
        )],
        [_, "matchExpressions", "*"] => &[(
            "(self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)",
            "In and NotIn need a value, and Exists and DoesNotExist take none",
        )],
        [_, "rules", "*"] => &[
            (
                "(has(self.effect) && self.effect == 'Prefer') == has(self.weight)",
                "a Prefer rule needs a weight, and no other rule takes one",
            ),
            (
                "!has(self.onViolation) || self.onViolation != 'Evict' \
                 || !(has(self.effect) && self.effect == 'Prefer' || has(self.enforce) && self.enforce == 'OnEntry')",
                "a rule that is Prefer or OnEntry cannot Evict",
            ),
        ],
        [_, "tolerations", "*"] => &[
            (
                "has(self.operator) && self.operator == 'Exists' \
                 ? !has(self.value) || self.value == '' : has(self.key) && self.key != ''",
                "the operator Exists takes no value, and any other needs a key",
            ),
            (
                "!has(self.tolerationSeconds) || has(self.effect) && self.effect == 'NoExecute'",
                "tolerationSeconds needs the effect NoExecute",
            ),
        ],
        [_, "patch", "*"] => &[(
            "self.op != 'move' && self.op != 'copy' || has(self.from)",
            "move and copy need from",
        )],
        _ => &[],
    }
}
