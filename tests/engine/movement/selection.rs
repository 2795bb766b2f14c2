//! An object leaves a placement only on an order.

use super::live::Live;
use super::{acknowledged, deployment, silent, target};
use crate::world::key;

const PLACEMENT: &str =
    "WorkloadPlacement web | spec: {workloadSelector: {matchLabels: {app: web}}}\n";
const SERVICE: &str = "Service web, labels: {app: web} | spec: {}\n";

fn labelled(app: &str) -> String {
    deployment("web", "v1", 1).replacen(" | ", &format!(", labels: {{app: {app}}} | "), 1)
}

fn kinds(live: &mut Live) -> String {
    let objects = live.planner.contents(&key("web")).map(|it| it.application.objects.clone());
    objects.unwrap_or_default().into_iter().map(|it| it.kind).collect::<Vec<_>>().join(" ")
}

fn running() -> Live {
    Live::running(&[&target("a", 4), &target("b", 4), &labelled("web"), SERVICE, PLACEMENT])
}

#[test]
fn an_object_with_a_misspelt_label_keeps_running_and_still_fails_over() {
    let mut live = running();
    live.apply(&labelled("wbe"));
    live.converge();
    live.restart();
    assert_eq!([kinds(&mut live), live.held("web")], ["Service Deployment", "ObjectsUnselected"]);
    live.apply(&silent("a", 4, "Silent", ""));
    assert_eq!([kinds(&mut live), live.state("web")], ["Service Deployment", "Scheduled b=1"]);
    live.apply(&labelled("web"));
    assert_eq!([kinds(&mut live), live.held("web")], ["Service Deployment", ""]);
}

#[test]
fn it_leaves_when_it_is_deleted_or_taken_or_the_selector_is_edited_or_on_an_acknowledgement() {
    let orders: [fn(&mut Live); 4] = [
        |live| live.delete("Deployment web"),
        |live| {
            live.apply(&target("a", 8));
            live.apply(
                "WorkloadPlacement other | spec: {workloadSelector: {matchLabels: {app: wbe}}}",
            );
        },
        |live| {
            live.apply("WorkloadPlacement web | spec: {workloadSelector: {matchExpressions: [{key: app, operator: In, values: [web]}]}}");
        },
        |live| live.apply(&acknowledged(PLACEMENT, "ObjectsUnselected")),
    ];
    for order in orders {
        let mut live = running();
        live.apply(&labelled("wbe"));
        live.apply(&PLACEMENT.replace("spec: {", "spec: {replicas: 2, "));
        assert_eq!(kinds(&mut live), "Service Deployment");
        live.feed(PLACEMENT);
        order(&mut live);
        live.pass(5);
        live.converge();
        live.restart();
        assert_eq!([kinds(&mut live), live.held("web")], ["Service", ""]);
    }
}

#[test]
fn what_goes_with_the_workload_crd_is_kept_until_it_is_applied_again() {
    let mut live = running();
    live.planner.set_workload_definition(Some("first".into()));
    live.settle();
    live.writes = 0;
    live.planner.set_workload_definition(None);
    live.delete("Deployment web");
    live.elect();
    live.planner.set_workload_definition(Some("second".into()));
    live.settle();
    assert_eq!((&*live.held("web"), live.writes), ("ManifestsLost", 0));

    live.apply(&labelled("web"));
    assert_eq!([kinds(&mut live), live.held("web")], ["Service Deployment", ""]);
    live.delete("Deployment web");
    assert_eq!([kinds(&mut live), live.held("web")], ["Service", ""]);
}
