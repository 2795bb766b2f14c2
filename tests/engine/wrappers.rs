//! Workloads that overlap, or that cannot be read.

use berth_decision::Planner;
use berth_decision::api::WorkspacePath;

use crate::world::{at, delete, feed, key, objects, state, store};

const TARGET: &str = "SyncTarget a | spec: {allowClusterScoped: [root]}";
const PLACEMENT: &str =
    "WorkloadPlacement web | spec: {workloadSelector: {}, clusterScopedSelector: {}}";
const KINDS: [&str; 2] = [
    "apiVersion: v1, kind: ConfigMap",
    "apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole",
];

fn wrapper(name: &str, kind: &str, metadata: &str) -> String {
    format!("Workload {name} | spec: {{manifests: [{{{kind}, metadata: {{{metadata}}}}}]}}")
}

/// A placement that selects everything, of which there is one object of each scope.
fn selecting_all() -> Planner {
    let mut planner = Planner::default();
    let plain = wrapper("plain", KINDS[0], "name: other");
    let role = wrapper("role", KINDS[1], "name: other");
    feed(&mut planner, &[TARGET, PLACEMENT, &plain, &role].join("\n"));
    planner
}

/// Whose copy of the object `twin` would be delivered.
fn delivered(planner: &mut Planner) -> Option<String> {
    store(planner, 0);
    let contents = planner.contents(&key("web")).unwrap();
    let id = contents.application.objects.iter().find(|it| it.name == "twin")?;
    let object = contents.catalog.get(id).unwrap().object().clone();
    Some(object["metadata"]["labels"]["from"].as_str().unwrap().to_owned())
}

#[test]
fn a_manifest_stays_while_any_workload_holds_it_and_is_not_chosen_among_different_copies() {
    // The wrappers of a cluster-scoped manifest may be in different namespaces.
    for (kind, names) in KINDS.into_iter().zip([["one", "two"], ["one", "two, namespace: shop"]]) {
        let holder = |index: usize| {
            wrapper(names[index], kind, &format!("name: twin, labels: {{from: '{index}'}}"))
        };
        for (first, gone) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let mut planner = selecting_all();
            let same = wrapper(
                names[1 - first],
                kind,
                &format!("name: twin, labels: {{from: '{first}'}}"),
            );
            feed(&mut planner, &[holder(first), same].join("\n"));
            assert_eq!(delivered(&mut planner), Some(first.to_string()));
            feed(&mut planner, &holder(1 - first));
            store(&mut planner, 0);
            assert_eq!(state(&mut planner, "web"), "Invalid Invalid a=1");
            delete(&mut planner, &holder(gone));
            assert_eq!(delivered(&mut planner), Some((1 - gone).to_string()), "{kind}");
            delete(&mut planner, &holder(1 - gone));
            assert_eq!(delivered(&mut planner), None);
        }
    }
}

#[test]
fn a_manifest_outside_any_workload_comes_before_its_wrapped_twin() {
    let bare = "ConfigMap twin, labels: {from: bare}";
    let wrapped = wrapper("one", KINDS[0], "name: twin, labels: {from: wrapped}");
    for (order, left) in [([bare, &wrapped], "wrapped"), ([&wrapped, bare], "bare")] {
        let mut planner = selecting_all();
        feed(&mut planner, &order.join("\n"));
        assert_eq!(delivered(&mut planner).unwrap(), "bare");
        delete(&mut planner, order[0]);
        assert_eq!(delivered(&mut planner).unwrap(), left);
    }
}

#[test]
fn twins_are_an_error_in_files_and_a_warning_from_a_hub() {
    let load = |uid: &str| {
        let holder = |name| wrapper(&format!("{name}{uid}"), KINDS[0], "name: twin");
        let lines = [holder("one"), holder("two")].join("\n");
        berth_decision::plan(&objects(&lines), at(0)).map(drop).map_err(|it| it.errors.len())
    };
    assert_eq!([load(""), load(", uid: u")], [Err(1), Ok(())]);
}

#[test]
fn an_unreadable_workload_stops_the_selectors_that_might_reach_into_it() {
    for (name, kind, metadata, expected) in [
        ("bad", KINDS[0], "name: x, namespace: elsewhere", "Invalid Invalid a=1"),
        ("bad, namespace: shop", KINDS[0], "name: x, namespace: elsewhere", "Scheduled a=1"),
        ("bad, namespace: shop", KINDS[1], "", "Invalid Invalid a=1"),
    ] {
        let mut planner = selecting_all();
        store(&mut planner, 0);
        let bad = wrapper(name, kind, metadata);
        let object = objects(&bad).remove(0).object;
        assert!(planner.upsert(&WorkspacePath::root(), object).is_err());
        store(&mut planner, 0);
        assert_eq!(state(&mut planner, "web"), expected, "{bad}");
        delete(&mut planner, &bad);
        store(&mut planner, 0);
        assert_eq!(state(&mut planner, "web"), "Scheduled a=1");
    }
}
