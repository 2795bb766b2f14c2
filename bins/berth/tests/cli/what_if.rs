//! Flags and names that pick clusters and placements.

use serde_json::{Value, json};

use crate::objects::{decision, divided, in_workspace, object, placement, target};
use crate::scratch::{Run, Scratch};

fn fleet() -> Scratch {
    Scratch::with(&[
        target("name: a, labels: {region: eu, racks: '2'}", 4),
        target("name: b, labels: {region: us, racks: '10', spot: ''}", 4),
        target("name: c", 4),
        target(&in_workspace("c", "root:edge"), 4),
    ])
}

/// The names of the targets for which a key has this value.
fn targets(run: &Run, key: &str, value: bool) -> String {
    let plan = run.json();
    let found = plan["targets"].as_array().unwrap().iter().filter(|it| it[key] == value);
    found.map(|it| it["name"].as_str().unwrap()).collect()
}

fn clusters(run: &Run) -> Value {
    let plan = run.json();
    plan["placements"][0]["clusters"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["clusterName"].clone())
        .collect()
}

#[test]
fn fail_takes_kubectl_selectors_and_repeats() {
    for (selectors, failed) in [
        (&["region=eu"][..], "a"),
        (&["region!=eu"], "bcc"),
        (&["region in (eu, us)"], "ab"),
        (&["region notin (us),region"], "a"),
        (&["!region"], "cc"),
        (&["racks>9"], "b"),
        (&["spot="], "b"),
        (&["region=eu", "spot"], "ab"),
        (&["b"], "b"),
    ] {
        let flags = selectors.iter().flat_map(|it| ["--fail", it]);
        let run = Run::of(fleet().berth("plan -f in.yaml -o json").args(flags)).exits(0);
        assert_eq!(targets(&run, "ready", false), failed, "{selectors:?}");
    }
}

#[test]
fn what_matches_nothing_is_refused_with_the_nearest_name() {
    fleet().run("plan -f in.yaml --fail regoin=eu --fail region=eur --fail region=eu,spot --drain c --drain bb").refuses(&[
        r#"--fail: no cluster has the label "regoin""#,
        r#"did you mean "region""#,
        r#"did you mean "eu""#,
        r#"no cluster matches "region=eu,spot""#,
        "write one of root/c, root:edge/c",
        r#"--drain: there is no cluster "bb""#,
        r#"did you mean "b""#,
    ]);
    fleet().run("survive -f in.yaml --by regoin").refuses(&["--by", r#"did you mean "region""#]);
    fleet().run("survive -f in.yaml --by x").refuses(&["the files have racks, region, spot"]);
}

#[test]
fn drain_takes_a_name_or_a_path() {
    let run = fleet().run("plan -f in.yaml -o json --drain a --drain root:edge/c").exits(0);
    assert_eq!(targets(&run, "draining", true), "ac");
    assert_eq!(run.json()["targets"][2]["draining"], false);
}

#[test]
fn only_rebalance_leaves_a_cluster_that_still_suits() {
    let spec = "preferences: [{weight: 100, selector: {matchLabels: {new: 'yes'}}}]";
    let scratch = Scratch::with(&[
        target("name: old", 4),
        target("name: new, labels: {new: 'yes'}", 4),
        placement("name: web", spec),
        decision("web", &[("old", 1)]),
    ]);
    assert_eq!(clusters(&scratch.run("plan -f in.yaml -o json")), json!(["old"]));
    assert_eq!(clusters(&scratch.run("plan -f in.yaml -o json --rebalance")), json!(["new"]));
    let explained = scratch.run("explain web -f in.yaml -o json --rebalance").exits(0).json();
    assert_eq!(explained["clusters"][0]["clusterName"], "new");
}

#[test]
fn now_decides_whether_failover_is_due() {
    let status = "status: {phase: NotReady, conditions: \
                  [{type: Ready, status: 'False', lastTransitionTime: '2020-01-01T00:00:00Z'}]}";
    let scratch = Scratch::with(&[
        object("workload.kcp.io/v1alpha1", "SyncTarget", "name: down", status),
        target("name: up", 4),
        placement("name: web", ""),
        decision("web", &[("down", 1)]),
    ]);
    let at = |flag| clusters(&scratch.run(&format!("plan -f in.yaml -o json {flag}")));
    assert_eq!(at("--now 2020-01-01T01:00:30+01:00"), json!(["down"]));
    assert_eq!(at("--now 2020-01-01T00:01:30Z"), json!(["up"]));
    assert_eq!(at(""), json!(["up"]));
}

#[test]
fn a_placement_is_found_by_as_much_of_its_name_as_is_needed() {
    let scratch = Scratch::with(&[
        target("name: a", 4),
        placement("name: web", ""),
        placement("name: web, namespace: shop", ""),
        placement("name: cart, namespace: shop", ""),
        placement(&in_workspace("web", "root:team"), ""),
    ]);
    let explain = |name| scratch.run(&format!("explain {name} -f in.yaml"));
    for (name, found) in [
        ("cart", "shop/cart"),
        ("cart -n other", "shop/cart"),
        ("shop/web", "shop/web"),
        ("root/default/web", "default/web"),
        ("root:team/default/web", "root:team/default/web"),
    ] {
        assert!(explain(name).exits(0).out.starts_with(&format!("{found} is Scheduled")), "{name}");
    }
    explain("web").refuses(&["root/default/web, root/shop/web, root:team/default/web"]);
    explain("default/web").refuses(&["root/default/web, root:team/default/web"]);
    explain("shop/crat").refuses(&[r#"did you mean "shop/cart""#]);

    let twins = ["a", "b"].map(|it| placement(&format!("name: web, namespace: {it}"), ""));
    assert!(
        Scratch::with(&twins).run("explain web -n b -f in.yaml").exits(1).out.starts_with("b/web")
    );
}

#[test]
fn a_printed_patch_is_the_one_in_the_json() {
    let scratch = Scratch::with(&[target("name: a", 4), placement("name: web", &divided(9))]);
    let fixes = &scratch.run("explain web -f in.yaml -o json").exits(1).json()["fixes"];
    let table = scratch.run("explain web -f in.yaml").exits(1).out;
    let printed: Vec<Value> =
        table.lines().filter_map(|it| serde_json::from_str(it).ok()).collect();
    assert!(
        printed.contains(&json!([{"op": "replace", "path": "/spec/replicas", "value": 4}])),
        "{table}"
    );
    assert!(printed.iter().eq(fixes.as_array().unwrap().iter().map(|fix| &fix["patch"])));
}
