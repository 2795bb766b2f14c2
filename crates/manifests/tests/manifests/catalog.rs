//! Identity, scope, and independence of history.

use std::collections::BTreeMap;

use berth_manifests::Catalog;
use berth_placement_api::matching::selects;
use berth_placement_api::{Labels, ManifestId};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::fixtures::*;

fn ids(catalog: &Catalog) -> Vec<ManifestId> {
    catalog.ids().cloned().collect()
}

#[test]
fn a_manifest_replaces_its_namesake_and_can_be_removed() {
    let newer = web().with("metadata.labels.app", "shop");
    let mut catalog = catalog(&[web(), newer.clone()]);
    let id = manifest(&newer).id().clone();
    assert_eq!(catalog.get(&id).unwrap().object(), &newer);
    assert!(resolve(&catalog, all().with("workloadSelector.matchLabels.app", "web")).is_err());
    assert_eq!(catalog.remove(&id), Some(manifest(&newer)));
    assert_eq!(catalog.remove(&id), None);
    assert!(catalog.is_empty() && resolve(&catalog, all()).is_err());
}

#[test]
fn a_cluster_scoped_kind_has_no_namespace() {
    for (api_version, kind) in
        [("storage.k8s.io/v1", "StorageClass"), ("cert-manager.io/v1", "ClusterIssuer")]
    {
        let first = object(api_version, kind, "one");
        let second = first.clone().with("metadata.namespace", "other");
        let catalog = catalog(&[first.clone(), second.clone()]);
        assert_eq!(ids(&catalog), [catalog.canonical(manifest(&first).id())]);
        assert_eq!(ids(&catalog)[0].namespace, "");
        assert_eq!(catalog.get(manifest(&first).id()).unwrap().object(), &second);
    }
}

#[test]
fn a_definition_sets_the_scope_for_as_long_as_it_is_there() {
    let definition = widget_definition("Cluster");
    let mut catalog = catalog(&[widget("a"), definition.clone()]);
    assert_eq!(resolve(&catalog, only("Widget", "a")).unwrap().objects[0].namespace, "");
    assert!(resolve(&catalog, all()).is_err());
    catalog.remove(manifest(&definition).id());
    assert_eq!(resolve(&catalog, all()).unwrap().objects[0].namespace, "default");
}

#[test]
fn namesakes_that_a_definition_merges_must_agree() {
    let twin = widget("a").with("metadata.namespace", "other");
    let mut objects = [widget("a"), twin.clone(), widget_definition("Cluster")];
    assert_eq!(application(&objects, only("Widget", "a")).objects.len(), 1);
    objects[1] = twin.with("spec.size", 2);
    assert_refused(&objects, only("Widget", "a"), "spec.workloads[0]", "given twice");

    let mut catalog = catalog(&objects);
    assert!(catalog.remove(&catalog.canonical(manifest(&objects[1]).id())).is_some());
    assert_eq!(names(&ids(&catalog)), ["CustomResourceDefinition widgets.example.com"]);
}

fn word() -> impl Strategy<Value = String> {
    prop::sample::select(&["a", "b", "c"][..]).prop_map(str::to_owned)
}

fn labels() -> impl Strategy<Value = Labels> {
    prop::collection::btree_map(word(), word(), 0..3)
}

fn any_object() -> impl Strategy<Value = Value> {
    let kinds =
        prop::sample::select(vec![widget("x"), widget("y"), web(), object("v1", "Secret", "x")]);
    let placed = (kinds, prop::sample::select(&["default", "other"][..]), labels()).prop_map(
        |(it, namespace, labels)| {
            it.with("metadata.namespace", namespace).with("metadata.labels", json!(labels))
        },
    );
    let definitions = vec![widget_definition("Cluster"), widget_definition("Namespaced")];
    prop_oneof![4 => placed, 1 => prop::sample::select(definitions)]
}

fn selector() -> impl Strategy<Value = Value> {
    let operators = prop::sample::select(&["In", "NotIn", "Exists", "DoesNotExist"][..]);
    let term = (word(), operators, prop::collection::vec(word(), 1..3)).prop_map(
        |(key, operator, values)| json!({"key": key, "operator": operator, "values": values}),
    );
    (prop::collection::btree_map(word(), word(), 0..2), prop::collection::vec(term, 0..3))
        .prop_map(|(labels, terms)| json!({"matchLabels": labels, "matchExpressions": terms}))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn only_the_present_manifests_matter(
        history in prop::collection::vec((any_object(), prop::bool::weighted(0.75)), 0..20),
    ) {
        let (mut edited, mut present) = (Catalog::default(), BTreeMap::new());
        for (object, stays) in history {
            let id = manifest(&object).id().clone();
            if stays {
                edited.insert(manifest(&object));
                present.insert(id, object);
            } else if present.remove(&id).is_some() {
                prop_assert!(edited.remove(&id).is_some());
            }
        }
        let forwards: Vec<Value> = present.into_values().collect();
        let backwards: Vec<Value> = forwards.iter().rev().cloned().collect();
        for fresh in [catalog(&forwards), catalog(&backwards)] {
            prop_assert_eq!((ids(&edited), edited.is_empty()), (ids(&fresh), forwards.is_empty()));
            for spec in [all(), json!({"clusterScopedSelector": {}}), only("Widget", "x")] {
                prop_assert_eq!(resolve(&edited, spec.clone()), resolve(&fresh, spec));
            }
        }
    }

    #[test]
    fn the_index_finds_what_a_scan_finds(
        all_labels in prop::collection::vec(labels(), 0..10),
        selector in selector(),
    ) {
        let parsed = serde_json::from_value(selector.clone()).unwrap();
        let (mut objects, mut expected) = (Vec::new(), Vec::new());
        for (index, labels) in all_labels.iter().enumerate() {
            objects.push(object("v1", "Secret", &index.to_string()).with("metadata.labels", json!(labels)));
            expected.extend(selects(&parsed, labels).then(|| format!("Secret {index}")));
        }
        let found = resolve(&catalog(&objects), json!({"workloadSelector": selector}));
        prop_assert_eq!(names(&found.unwrap_or_default().objects), expected);
    }
}
