//! Whose an object is, and where it belongs.

use berth_files::{Options, Source, read};
use berth_placement_api::{Kind, Object};

use crate::support::*;

fn object(api_version: &str, kind: &str) -> String {
    format!("apiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: a}}\n")
}

#[test]
fn every_kind_of_berths_is_read_as_itself() {
    for &kind in Kind::ALL {
        let loaded = clean(object(kind.api_version(), kind.name()));
        let object = &loaded.inputs()[0].object;
        assert!(!matches!(object, Object::Malformed(_)), "{kind:?}");
        let (read, metadata) = object.header().unwrap();
        assert_eq!(read, kind);
        assert_eq!(metadata.namespace.as_deref(), kind.is_namespaced().then_some("default"));
    }
}

#[test]
fn an_objects_own_namespace_comes_before_the_option() {
    let own = |text: &str| text.replace("{name", "{namespace: own, name");
    let text = [PLACEMENT, THING, &own(PLACEMENT), &own(THING)].join("---\n");
    let mut options = Options::default();
    options.namespace = Some("shop".to_owned());
    let loaded = read(vec![Source::new("a", text.into())], &options);
    let namespaces: Vec<_> = loaded.inputs().iter().map(|it| it.object.id().namespace).collect();
    assert_eq!(namespaces, ["shop", "shop", "own", "own"]);
}

#[test]
fn an_annotation_names_the_workspace() {
    for head in [TARGET, THING] {
        let within =
            |path| head.replace('}', &format!(", annotations: {{berth.dev/workspace: {path}}}}}"));
        assert!(clean(head).inputs()[0].workspace.is_root());
        assert_eq!(clean(within("root:fleet:eu")).inputs()[0].workspace.as_str(), "root:fleet:eu");
        for bad in ["root/Fleet", "[a]", "''"] {
            let found = errors(within(bad));
            assert_eq!(found.len(), 1, "{found:?}");
            assert!(found[0].starts_with(r#"3 metadata.annotations["berth.dev/workspace"]: "#));
        }
    }
}

#[test]
fn a_misspelt_kind_is_never_a_manifest() {
    for (api_version, kind, meant) in [
        ("placement.kcp.io/v1alpha1", "WorkloadPlacment", "WorkloadPlacement"),
        ("workload.kcp.io/v1alpha1", "synctarget", "SyncTarget"),
        ("tenancy.kcp.io/v1alpha1", "WorkSpace", "Workspace"),
    ] {
        let loaded = load(object(api_version, kind));
        assert_eq!(summary(&loaded), [format!("2 kind: unknown kind {kind:?} -> {meant}")]);
        assert!(loaded.inputs().is_empty());
    }
}

#[test]
fn a_wrong_group_or_version_gets_the_right_one() {
    let groups = ["workload.kcp.io/v1", "placement.kcp.io/v1alpha1", "workloads.kcp.dev/v1alpha1"];
    for written in groups.into_iter().chain(["workload.kpc.io/v1alpha1", "workload.kcp.io", "v1"]) {
        assert_eq!(
            errors(object(written, "SyncTarget")),
            [format!("1 apiVersion: {written:?} has no SyncTarget -> workload.kcp.io/v1alpha1")]
        );
    }
}

#[test]
fn other_projects_kinds_of_the_same_name_are_manifests() {
    for (api_version, kind) in [
        ("cluster.open-cluster-management.io/v1beta1", "PlacementDecision"),
        ("multicluster.x-k8s.io/v1alpha1", "PlacementDecision"),
        ("kueue.x-k8s.io/v1beta1", "Workload"),
        ("tenancy.kcp.io/v1alpha1", "WorkspaceType"),
        ("example.com/v1", "AllowList"),
    ] {
        assert_eq!(manifest(&clean(object(api_version, kind)), 0)["kind"], kind);
    }
}

#[test]
fn a_binding_is_skipped_with_a_warning() {
    let loaded = load(object("placement.kcp.io/v1alpha1", "PlacementBinding"));
    assert_eq!(summary(&loaded), ["1: skipped: it is a hub's output, not input"]);
    assert!(!loaded.has_errors() && loaded.inputs().is_empty());
}

#[test]
fn of_a_workspace_only_the_metadata_is_strict() {
    let head = object("tenancy.kcp.io/v1alpha1", "Workspace");
    clean(format!("{head}spec: {{any: 1, any: 2}}\nfuture: 1"));
    assert_eq!(
        errors(head.replace('}', ", lables: {}}")),
        ["3 metadata.lables: unknown field -> labels"]
    );
}

#[test]
fn a_header_must_be_whole() {
    assert_eq!(
        errors("apiversion: v1\nkind: A\nmetadata: {name: a}"),
        ["1 apiVersion: is required -> apiVersion"]
    );
    assert_eq!(errors("apiVersion: v1\nkind: A\nmetadata: {}"), ["3 metadata.name: is required"]);
}

#[test]
fn a_missing_separator_loses_no_object_in_silence() {
    let loaded = load(format!("{TARGET}{THING}"));
    assert!(loaded.has_errors());
    assert_eq!(summary(&loaded), ["5 kind: is repeated; is a line of --- missing?"]);
    assert!(load(format!("{THING}{THING}")).has_errors());
    let loaded = load("apiVersion: v1\nkind: A\nkind: A\nmetadata: {name: a}");
    assert!(!loaded.has_errors() && loaded.diagnostics().len() == 1);
}

#[test]
fn one_of_berths_kinds_in_a_group_of_kubernetes_is_an_error() {
    for (api_version, kind) in [("apps/v1", "WorkloadPlacement"), ("v1", "placementpolicy")] {
        let loaded =
            load(format!("apiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: a}}"));
        assert!(summary(&loaded)[0].ends_with("-> placement.kcp.io/v1alpha1"), "{loaded:?}");
    }
}

#[test]
fn a_generated_name_is_the_same_every_time() {
    for (metadata, name) in [("generateName: train-", "train"), ("name: a, generateName: b-", "a")]
    {
        let loaded = clean(format!("apiVersion: batch/v1\nkind: Job\nmetadata: {{{metadata}}}\n"));
        assert_eq!(loaded.inputs()[0].object.id().name, name);
    }
}
