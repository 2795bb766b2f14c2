//! Lists of objects.

use crate::support::*;

#[test]
fn lists_nest_and_their_kind_may_come_last() {
    let inner = format!(r#"{{"items":[{JSON_THING}}},null],"kind":"List"}}"#);
    let json = format!(r#"{{"apiVersion":"v1","items":[{inner},{JSON_THING}}}],"kind":"List"}}"#);
    assert_eq!(titles(&clean(&json)), ["Thing x", "Thing x"]);
    assert_eq!(titles(&clean(format!("kind: List\nitems: [{json}]"))), ["Thing x", "Thing x"]);
}

#[test]
fn a_typed_list_lends_its_type() {
    let json = |api, kind| {
        format!(
            r#"{{"apiVersion":"{api}","kind":"{kind}","items":[{{"metadata":{{"name":"a"}}}}]}}"#
        )
    };
    assert_eq!(
        titles(&clean(json("workload.kcp.io/v1alpha1", "SyncTargetList"))),
        ["SyncTarget a"]
    );
    let loaded = clean(json("apps/v1", "DeploymentList").replace('"', "'"));
    assert_eq!(manifest(&loaded, 0)["kind"], "Deployment");
    assert_eq!(manifest(&loaded, 0)["apiVersion"], "apps/v1");
}

#[test]
fn an_empty_list_is_fine_but_a_misspelt_one_is_not() {
    for text in ["kind: List\nitems: []", "kind: List\nitems:", r#"{"kind":"List","items":[]}"#] {
        assert!(clean(text).inputs().is_empty());
    }
    assert_eq!(errors("kind: List\nitem: []"), ["2 items: is required -> items"]);
    assert_eq!(errors("kind: List\nitems: {a: 1}"), ["2 items: must be a list, not a map"]);
}

#[test]
fn items_do_not_make_a_list_of_berths_own_kind() {
    let text = r#"{"apiVersion":"workload.kcp.io/v1alpha1","kind":"SyncTarget","items":[1]}"#;
    assert!(errors(text)[0].starts_with("1 items: unknown field"));
}

#[test]
fn the_output_of_kubectl_get_is_read() {
    let loaded = clean(
        "apiVersion: v1
items:
- apiVersion: placement.kcp.io/v1alpha1
  kind: WorkloadPlacement
  metadata:
    creationTimestamp: 2026-01-01T00:00:00Z
    deletionTimestamp: null
    generation: 2
    managedFields:
    - fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          .: {}
          f:replicas: {}
      manager: kubectl
      time: \"2026-01-01T00:00:00Z\"
    name: web
    resourceVersion: \"7\"
    uid: 6c0f
  spec:
    replicas: 3
kind: List
metadata:
  resourceVersion: \"\"
",
    );
    let placement = placement(&loaded);
    assert_eq!(placement.spec.replicas, Some(3));
    let created = placement.metadata.creation_timestamp.as_ref().unwrap();
    assert_eq!(created.0.to_string(), "2026-01-01T00:00:00Z");
}
