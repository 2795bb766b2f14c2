use berth_files::{Options, Source};
use berth_placement_api::names::{SECRET_TYPE_ANNOTATION, SET_LABEL};
use berth_placement_api::{ManifestId, Object};
use serde_json::json;

use super::wrap::{wrap, wrapper_name};
use super::*;
use crate::Snapshot;
use crate::api::MANAGER;
use crate::api::kinds::TARGET;
use crate::state::State;
use crate::view::snapshot::tests::snapshot;

const WEB: &str = "{apiVersion: v1, kind: Service, metadata: {name: web, labels: {app: web}}}";
const CONF: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: conf, labels: {app: web}}}";
const DB: &str = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {key: hunter2}}";
const ROLE: &str =
    "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: r}}";

fn placement(name: &str, spec: &str) -> String {
    let header = "apiVersion: placement.kcp.io/v1alpha1, kind: WorkloadPlacement";
    format!("{{{header}, metadata: {{name: {name}}}, spec: {{{spec}}}}}")
}

fn workload(name: &str, manifests: &[&str]) -> String {
    let (header, all) =
        ("apiVersion: workload.kcp.io/v1alpha1, kind: Workload", manifests.join(","));
    format!("{{{header}, metadata: {{name: {name}}}, spec: {{manifests: [{all}]}}}}")
}

fn read_into(namespace: &str, documents: &[&str]) -> Vec<Input> {
    let mut options = Options::default();
    options.namespace = Some(namespace.to_owned());
    let text = documents.iter().flat_map(|it| ["---\n", it, "\n"]).collect::<String>();
    let loaded = berth_files::read(vec![Source::new("test", text.into())], &options);
    assert!(!loaded.has_errors(), "{loaded:?}");
    loaded.inputs().to_vec()
}

fn read(documents: &[&str]) -> Vec<Input> {
    read_into("shop", documents)
}

/// Stores the inputs as a hub would.
fn applied(state: &mut State, inputs: &[Input], options: &ApplyOptions) {
    for Item { address, mut object, .. } in Draft::new(inputs, state, options).unwrap().items {
        object["metadata"]["uid"] = format!("uid-{}", address.name).into();
        state.0.insert(address, held(object));
    }
}

fn pruned(state: &State, inputs: &[Input], set: Option<&str>) -> Result<Vec<String>, Error> {
    let options =
        ApplyOptions { prune: true, set: set.map(str::to_owned), ..ApplyOptions::default() };
    let pruned = Draft::new(inputs, state, &options)?.leftovers.pruned;
    Ok(pruned.into_iter().map(|it| format!("{}/{}", it.namespace, it.name)).collect())
}

#[test]
fn a_wrapper_has_a_plain_name_where_no_other_can_have_it() {
    let name = |group: &str, kind: &str, name: &str| {
        let [namespace, group, kind, name] = ["", group, kind, name].map(str::to_owned);
        wrapper_name(&ManifestId { namespace, group, kind, name })
    };
    assert_eq!(name("apps", "Deployment", "web.v2"), "deployment-web.v2");
    assert_ne!(name("", "Service", "web"), name("serving.knative.dev", "Service", "web"));
    assert_ne!(name("", "Role", "a:b"), name("", "Role", "a-b"));
    assert!(name("", "ConfigMap", &"x".repeat(253)).len() <= 253);
}

#[test]
fn secrets_leave_their_workloads_and_placements_come_last() {
    let files = read(&[&placement("p", ""), &workload("both", &[WEB, DB]), ROLE]);
    let objects = wrap(&files).unwrap().objects;
    let names: Vec<_> =
        objects.iter().map(|it| format!("{}/{}", it.namespace(), it.name())).collect();
    assert_eq!(names, ["shop/db", "shop/both", "shop/clusterrole-r", "shop/p"]);
    assert_eq!(objects[0]["data"], json!({"key": "aHVudGVyMg=="}));
    assert_eq!(objects[0].label(SECRET_LABEL), Some(SECRET_SOURCE));
    assert_eq!(objects[1].items("/spec/manifests").len(), 1);
}

#[test]
fn a_secret_that_a_hub_would_fill_is_stored_as_opaque_and_delivered_as_written() {
    let type_ = "kubernetes.io/service-account-token";
    let secret = format!("{{apiVersion: v1, kind: Secret, metadata: {{name: t}}, type: {type_}}}");
    let stored = wrap(&read(&[&secret])).unwrap().objects.remove(0);
    assert_eq!(stored["type"], "Opaque");
    let delivered = berth_manifests::redact(&stored, "uid");
    assert_eq!(
        (delivered.text("/type"), delivered.annotation(SECRET_TYPE_ANNOTATION)),
        (type_, None)
    );
}

#[test]
fn a_number_in_a_secret_is_an_error_that_does_not_quote_it() {
    let error = wrap(&read(&[&DB.replace("hunter2", "5432")])).unwrap_err().to_string();
    assert!(error.contains("stringData.key must be a text") && !error.contains("5432"), "{error}");
}

#[test]
fn a_redacted_secret_neither_overwrites_nor_prunes_the_real_one() {
    let (mut state, own) = (State::default(), placement("p", ""));
    applied(&mut state, &read(&[DB, &own]), &ApplyOptions::default());
    let redacted = state.documents().find(|it| SECRET.is_of(it)).unwrap().to_string();
    let files = read(&[&redacted, &own]);
    let wrapped = wrap(&files).unwrap();
    assert_eq!((wrapped.objects.len(), wrapped.warnings.len()), (1, 1));
    assert_eq!(pruned(&state, &files, None).unwrap(), [""; 0]);
}

#[test]
fn prune_takes_only_what_was_applied_with_these_placements() {
    let (ours, theirs) = (placement("ours", ""), placement("theirs", ""));
    let mut state = State::default();
    applied(&mut state, &read(&[CONF, &theirs]), &ApplyOptions::default());
    // The ConfigMap is shared, and stays in the set that had it first.
    applied(&mut state, &read(&[WEB, CONF, DB, &ours]), &ApplyOptions::default());
    assert_eq!(pruned(&state, &read(&[&ours]), None).unwrap(), ["shop/db", "shop/service-web"]);
    assert_eq!(pruned(&state, &read(&[&placement("new", "")]), None).unwrap(), [""; 0]);
    assert!(pruned(&state, &read(&[&ours, &theirs]), None).is_err());
    assert!(pruned(&state, &read(&[WEB]), None).is_err());
}

#[test]
fn a_named_set_ends_at_the_namespaces_of_the_files() {
    let (mut state, own) = (State::default(), placement("p", ""));
    let named = ApplyOptions { set: Some("app".to_owned()), ..ApplyOptions::default() };
    applied(&mut state, &read_into("one", &[WEB, &own]), &named);
    applied(&mut state, &read_into("two", &[WEB, &own]), &named);
    assert_eq!(pruned(&state, &read_into("one", &[WEB]), Some("app")).unwrap(), ["one/p"]);
}

#[test]
fn what_another_sets_placement_uses_is_not_pruned() {
    let (mut state, ours) = (State::default(), placement("ours", ""));
    applied(&mut state, &read(&[WEB, CONF, &ours]), &ApplyOptions::default());
    let theirs = placement("theirs", "workloads: [{kind: ConfigMap, name: conf}]");
    applied(&mut state, &read(&[&theirs]), &ApplyOptions::default());
    assert_eq!(pruned(&state, &read(&[&ours]), None).unwrap(), ["shop/service-web"]);
}

#[test]
fn what_an_invalid_placement_of_another_set_may_use_is_not_pruned() {
    let missing = "workloads: [{kind: ConfigMap, name: missing}]";
    for (namespace, spec, expected) in [
        ("shop", missing, vec!["shop/clusterrole-r"]),
        ("other", missing, vec!["shop/clusterrole-r", "shop/service-web"]),
        ("other", &format!("{missing}, clusterScopedSelector: {{}}"), vec!["shop/service-web"]),
        (
            "other",
            &missing.replace(']', ", {kind: ClusterRole, name: r}]"),
            vec!["shop/service-web"],
        ),
    ] {
        let (mut state, ours) = (State::default(), placement("ours", ""));
        applied(&mut state, &read(&[WEB, ROLE, &ours]), &ApplyOptions::default());
        let theirs = read_into(namespace, &[&placement("theirs", spec)]);
        applied(&mut state, &theirs, &ApplyOptions::default());
        assert_eq!(pruned(&state, &read(&[&ours]), None).unwrap(), expected, "{spec}");
    }
}

#[test]
fn a_cluster_scoped_manifest_keeps_its_wrapper() {
    let mut state = State::default();
    applied(&mut state, &read(&[ROLE]), &ApplyOptions::default());
    applied(&mut state, &read_into("other", &[ROLE]), &ApplyOptions::default());
    assert_eq!(state.0.len(), 1);
}

#[test]
fn somebodys_own_workload_is_noticed() {
    let mut state = State::default();
    let own = [workload("service-web", &[ROLE]), workload("bundle", &[CONF])];
    applied(&mut state, &read(&[&own[0], &own[1]]), &ApplyOptions::default());
    let draft = Draft::new(&read(&[WEB, CONF]), &state, &ApplyOptions::default()).unwrap();
    assert_eq!(draft.clashes(&state).iter().map(|it| it.input).collect::<Vec<_>>(), [0]);
    assert_eq!(draft.twins(&state).iter().map(|it| it.input).collect::<Vec<_>>(), [1]);
}

fn laid_over(hub: &Snapshot, documents: &[&str]) -> Vec<Input> {
    hub.overlay(&read(documents), &ApplyOptions::default()).unwrap().stored
}

#[test]
fn unchanged_files_change_nothing_and_an_edited_secret_does() {
    let own = placement("p", "workloadSelector: {}");
    let mut objects = wrap(&read(&[WEB, DB, &own])).unwrap().objects;
    for object in &mut objects {
        object["metadata"]["uid"] = "uid".into();
        object["metadata"]["labels"][SET_LABEL] = "set".into();
        object["metadata"]["labels"]["added-by"] = "another-tool".into();
    }
    let hub = snapshot(objects);
    assert_eq!(laid_over(&hub, &[WEB, DB, &own]), laid_over(&hub, &[]));
    assert_ne!(laid_over(&hub, &[&DB.replace("hunter2", "other")]), laid_over(&hub, &[]));
}

#[test]
fn an_overlaid_target_keeps_its_status_and_what_others_have_set() {
    let owned = json!({"f:metadata": {"f:labels": {"f:dropped": {}}}});
    let stored = json!({
        "metadata": {
            "uid": "uid", "labels": {"dropped": "x", "joined": "y"},
            "managedFields": [{"manager": MANAGER, "operation": "Apply", "fieldsV1": owned}],
        },
        "spec": {"unschedulable": true},
        "status": {"phase": "NotReady"},
    });
    let file = "{apiVersion: workload.kcp.io/v1alpha1, kind: SyncTarget, metadata: {name: a}, status: {phase: Ready}}";
    let after = laid_over(&snapshot([TARGET.object("", "a", stored)]), &[file]);
    let Object::SyncTarget(target) = &after[0].object else { panic!("{after:?}") };
    assert!(target.spec.unschedulable && !target.is_ready() && after[0].object.is_stored());
    assert_eq!(json!(target.metadata.labels), json!({"joined": "y"}));
}

#[test]
fn an_overlaid_manifest_replaces_its_twin_in_any_workload() {
    let hub = snapshot(wrap(&read(&[&workload("bundle", &[WEB, CONF])])).unwrap().objects);
    let sizes = laid_over(&hub, &[WEB]).into_iter().map(|it| match it.object {
        Object::Workload(workload) => workload.spec.manifests.len(),
        _ => 0,
    });
    assert_eq!(sizes.collect::<Vec<_>>(), [1, 1]);
}

#[test]
fn a_namespace_is_wrapped_only_for_a_placement_that_names_it() {
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}";
    let kinds = |spec| {
        let objects = wrap(&read(&[&placement("p", spec), namespace])).unwrap().objects;
        objects.iter().map(|it| it.text("/kind").to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(kinds(""), ["Namespace", "WorkloadPlacement"]);
    let named = kinds("workloads: [{kind: Namespace, name: shop}]");
    assert_eq!(named, ["Namespace", "Workload", "WorkloadPlacement"]);
}

/// Why pruning down to `kept` needs confirmation, after `all` was applied as one set.
fn hazards(all: &[&str], kept: &[&str]) -> Vec<String> {
    let mut state = State::default();
    let options = ApplyOptions { set: Some("s".into()), prune: true, ..ApplyOptions::default() };
    applied(&mut state, &read(all), &options);
    let draft = Draft::new(&read(kept), &state, &options).unwrap();
    let renames = rename::find(&draft, &state, |it| draft.leftovers.pruned.contains(it));
    hazard::of(&draft, &renames, &state)
}

#[test]
fn pruning_more_than_half_of_the_placements_needs_confirmation() {
    let [a, b, c] = ["a", "b", "c"].map(|name| placement(name, ""));
    assert_eq!(hazards(&[&a, &b, WEB, DB], &[&a, WEB]), [""; 0]);
    assert_eq!(
        hazards(&[&a, &b, &c], &[&a]),
        ["delete 2 of the set's 3 placements (shop/b; shop/c)"]
    );
}

#[test]
fn pruning_what_may_hold_data_needs_confirmation() {
    const CLAIM: &str = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}";
    let (other, all) = (placement("other", ""), placement("db", "workloadSelector: {}"));
    let claim = "delete what is pinned or may hold data (PersistentVolumeClaim shop/data)";
    assert_eq!(hazards(&[&all, CLAIM, CONF], &[&all, CONF]), [claim]);
    assert_eq!(hazards(&[&other, CLAIM, CONF], &[&other, CONF]), [claim]);
    assert_eq!(hazards(&[&all, CLAIM, CONF], &[&all, CLAIM]), [""; 0]);

    for spec in ["movement: Pinned", "workloads: [{kind: StatefulSet, name: unreadable}]"] {
        let found = hazards(&[&other, &placement("db", spec)], &[&other]);
        assert_eq!(found, ["delete what is pinned or may hold data (the placement shop/db)"]);
    }
}

/// A workload with these further fields in its pod spec.
fn running(kind: &str, name: &str, pod: &str) -> String {
    let spec = format!("{{template: {{spec: {{containers: [{{name: c}}], {pod}}}}}}}");
    format!("{{apiVersion: apps/v1, kind: {kind}, metadata: {{name: {name}}}, spec: {spec}}}")
}

fn placement_of(name: &str, workload: &str, rest: &str) -> String {
    placement(name, &format!("workloads: [{{kind: Deployment, name: {workload}}}], {rest}"))
}

#[test]
fn pruning_more_than_half_of_the_manifests_or_workloads_needs_confirmation() {
    let [a, b, c] = ["a", "b", "c"].map(|name| running("Deployment", name, ""));
    let own = placement_of("p", "a", "");
    assert_eq!(hazards(&[&own, &a, &b], &[&own, &a]), [""; 0]);
    assert_eq!(
        hazards(&[&own, &a, &b, WEB], &[&own, &a]),
        ["delete 2 of the set's 3 manifests (Deployment shop/b; Service shop/web)"]
    );
    assert_eq!(
        hazards(&[&own, &a, &b, &c, WEB, CONF, DB], &[&own, &a, WEB, CONF, DB]),
        ["delete 2 of the set's 3 workloads (Deployment shop/b; Deployment shop/c)"]
    );
    let generated = |hash| ["x", "y"].map(|it| CONF.replace("conf,", &format!("{it}-{hash},")));
    let ([x1, y1], [x2, y2]) = (generated("1"), generated("2"));
    assert_eq!(hazards(&[&own, &a, &x1, &y1], &[&own, &a, &x2, &y2]), [""; 0]);
}

#[test]
fn what_the_pods_of_a_surviving_placement_use_is_neither_pruned_nor_deleted() {
    const ACCOUNT: &str = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: sa}, imagePullSecrets: [{name: db}]}";
    let user = running("Deployment", "a", "serviceAccountName: sa");
    let missing = "scaleTarget: {kind: Deployment, name: missing}";
    for spec in ["workloadSelector: {}", "workloads: [{kind: Deployment, name: a}]", missing] {
        let (mut state, own) = (State::default(), placement("p", spec));
        applied(&mut state, &read(&[&own, &user, ACCOUNT, DB, CONF]), &ApplyOptions::default());
        let unused = ["shop/configmap-conf"];
        assert_eq!(pruned(&state, &read(&[&own, &user]), None).unwrap(), unused, "{spec}");
        let reformed = running("Deployment", "a", "");
        assert_eq!(pruned(&state, &read(&[&own, &reformed]), None).unwrap().len(), 3, "{spec}");

        let spared = |documents: &[&str]| {
            let draft = Draft::new(&read(documents), &state, &ApplyOptions::default());
            needed::spare(&mut draft.unwrap().given, &[], &state).len()
        };
        assert_eq!([spared(&[ACCOUNT, DB, CONF]), spared(&[&own, ACCOUNT, DB])], [2, 0], "{spec}");
    }
}

#[test]
fn a_pure_rename_needs_no_confirmation() {
    let db = running("Deployment", "db", "");
    let rename = |old: &str, new: &str| {
        hazards(&[&placement_of("old", "db", old), &db], &[&placement_of("new", "db", new), &db])
    };
    let pinned = "movement: Pinned";
    assert_eq!([rename(pinned, pinned), rename("", "replicas: 2")], [[""; 0]; 2]);
    let words = "rename the placement shop/old, which is pinned or may hold data, to new, and";
    assert_eq!(rename(pinned, ""), [format!("{words} change it in the same step")]);
}
