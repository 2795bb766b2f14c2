//! `berth import`.

use crate::objects::{object, target};
use crate::scratch::Scratch;

fn cluster(name: &str, spec: &str) -> String {
    let rest =
        format!("spec: {{{spec}}}, status: {{resourceSummary: {{allocatable: {{cpu: 4}}}}}}");
    object("cluster.karmada.io/v1alpha1", "Cluster", &format!("name: {name}"), &rest)
}

#[test]
fn every_lost_field_is_listed_however_many_there_are() {
    let clusters: Vec<_> =
        (0..30).map(|it| cluster(&format!("c{it}"), &format!("novel{it}: 1, id: x"))).collect();
    let scratch = Scratch::with(&clusters);
    let summed = scratch.run("import -f in.yaml").exits(0).err;
    assert!((0..30).all(|it| summed.contains(&format!("spec.novel{it}"))), "{summed}");
    assert!(summed.contains("Cluster c0, c1, c2 and 27 more: spec.id: dropped"), "{summed}");

    let each = scratch.run("import --each -f in.yaml").exits(0).err;
    assert_eq!(each.matches("--> in.yaml:").count(), 60);
}

#[test]
fn a_misspelt_field_gets_the_nearest_name_and_cannot_steer_the_terminal() {
    let run =
        Scratch::with(&[cluster(r#""a""#, r#"regoin: eu, "\e[2J": 1"#)]).run("import -f in.yaml");
    assert!(run.err.contains(r#"did you mean "region"?"#) && !run.err.contains('\x1b'), "{run:?}");
}

#[test]
fn a_field_that_cannot_be_read_stops_the_import() {
    let scratch = Scratch::with(&[cluster("a", "zones: eu-a"), cluster("b", ""), cluster("b", "")]);
    let phrases =
        ["Cluster a: spec.zones: must be a list", "in.yaml:2", "another cluster has this name"];
    scratch.run("import -f in.yaml").refuses(&phrases);
}

#[test]
fn other_objects_pass_through_and_keep_the_namespace_that_they_were_read_into() {
    let scratch = Scratch::with(&[
        target("name: own", 4),
        object("v1", "ConfigMap", "name: m", "data: {a: 'no'}"),
    ]);
    let once = scratch.run("import -n shop -f in.yaml").exits(0);
    assert!(once.out.contains("namespace: shop") && once.out.contains("a: \"no\""), "{once:?}");
    assert!(once.out.contains("name: own") && once.err.is_empty(), "{once:?}");
    assert_eq!(scratch.pipe("import -f -", [once.out.as_str()]).out, once.out);
}

#[test]
fn a_rule_that_restricts_is_dropped_only_with_lossy() {
    let rule =
        "{celSelector: {celExpressions: ['managedCluster.status.clusterClaims.size() > 0']}}";
    let spec = format!("spec: {{predicates: [{{requiredClusterSelector: {rule}}}]}}");
    let api = "cluster.open-cluster-management.io/v1beta1";
    let scratch = Scratch::with(&[object(api, "Placement", "name: eu", &spec)]);
    scratch.run("import -f in.yaml").refuses(&["celExpressions[0]", "--lossy", "in.yaml:2"]);
    let run = scratch.run("import --lossy -f in.yaml").exits(0);
    assert!(run.out.contains("name: eu") && run.err.contains("more clusters"), "{run:?}");
}
