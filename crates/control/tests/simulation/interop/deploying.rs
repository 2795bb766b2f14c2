//! Moves that another tool delivers.

use super::*;
use crate::argo_cd::{ArgoCd, application_set, applications, in_argocd};

fn copy() -> Address {
    in_argocd(Resource::PublishedDecision, "shop.web")
}

fn set() -> Address {
    in_argocd(Resource::ApplicationSet, "web")
}

/// Six replicas, evenly on the clusters of these one-letter names.
fn on(clusters: &str) -> Value {
    let names: Vec<_> = clusters.chars().collect();
    json!({
        "replicas": 6, "division": {"mode": "Even"},
        "clusterSelector": {"matchExpressions": [{"key": "name", "operator": "In", "values": names}]},
        "publish": [{"format": "ArgoCD", "namespace": "argocd"}],
    })
}

impl Script {
    /// The copy, as in `a=3 b=3`.
    fn listed(&self) -> String {
        let entries = self.hub.get(&copy()).unwrap()["status"]["decisions"].as_array().unwrap();
        let entry =
            |it: &Value| format!("{}={}", it["clusterName"], it["replicas"]).replace('"', "");
        entries.iter().map(entry).collect::<Vec<_>>().join(" ")
    }

    fn ready_message(&self) -> String {
        condition(self.hub.get(&web()).unwrap(), "Ready")["message"].to_string()
    }

    fn see_argo_cd(&mut self, visibility: Visibility) {
        self.visibility = visibility.clone();
        self.controller.handle(Event::ArgoCd(visibility), self.now);
    }

    fn report(&mut self, cluster: &str, ready: &str) {
        let annotations = json!({format!("ready.berth.dev/{cluster}"): ready});
        self.edit(&copy(), &json!({"metadata": {"annotations": annotations}}));
    }
}

struct Story {
    script: Script,
    argo_cd: ArgoCd,
}

impl Story {
    /// A placement that is Ready on these of the clusters a, b and c.
    fn running(clusters: &str) -> Self {
        let mut story = Self { script: Script::new(&["a", "b", "c"]), argo_cd: ArgoCd::default() };
        story.script.hub.put(&set(), application_set("web"));
        story.script.place(&web(), on(clusters));
        assert_eq!(story.script.says(&web(), "Ready"), "False NoApplication");
        story.settle(0);
        assert_eq!(story.script.says(&web(), "Ready"), "True Ready");
        story
    }

    /// Lets both work for longer than any timer, and insists on so many ready replicas all the while.
    fn settle(&mut self, ready: u64) {
        for _ in 0..2 * OVERLAP {
            self.argo_cd.generate(&mut self.script.hub);
            for address in applications(&self.script.hub) {
                self.script.run(1);
                self.argo_cd.reconcile(&mut self.script.hub, &address);
                assert!(self.argo_cd.ready("web") >= ready, "{}", self.script.listed());
            }
            self.script.run(1);
        }
    }

    fn moves(&mut self, spec: Value, listed: &str) {
        self.script.place(&web(), spec);
        self.settle(6);
        assert_eq!(self.script.listed(), listed);
    }
}

#[test]
fn a_drain_waits_for_pods_that_do_not_start_and_for_the_old_application_to_go() {
    let mut story = Story::running("a");
    story.argo_cd.broken.insert("b".into());
    story.moves(on("b"), "a=6 b=6");
    story.script.restart();
    story.settle(6);
    assert_eq!(story.script.says(&web(), "Ready"), "False Progressing");
    assert!(story.script.ready_message().contains("web-b is Synced and Progressing"));

    story.argo_cd.broken.clear();
    let script = &mut story.script;
    for _ in 0..6 {
        story.argo_cd.reconcile(&mut script.hub, &in_argocd(Resource::Application, "web-b"));
    }
    script.run(3);
    let status = |script: &Script| script.hub.get(&web()).unwrap()["status"].clone();
    assert_eq!(script.listed(), "b=6");
    assert_eq!(status(script)["decision"]["leaving"][0]["reason"], "Stopping");
    story.settle(6);
    assert_eq!(status(&story.script)["decision"]["leaving"], Value::Null);
    assert_eq!(status(&story.script)["readyReplicas"], 6);
    story.script.assert_at_rest();
}

#[test]
fn a_share_shrinks_only_as_the_others_become_ready() {
    let mut story = Story::running("a");
    story.argo_cd.broken = ["b".into(), "c".into()].into();
    story.moves(on("abc"), "a=6 b=2 c=2");
    story.argo_cd.broken.remove("b");
    story.moves(on("abc"), "a=4 b=2 c=2");
    assert!(story.script.ready_message().starts_with("\"c:"), "{}", story.script.ready_message());
    story.argo_cd.broken.clear();
    story.moves(on("abc"), "a=2 b=2 c=2");
}

#[test]
fn a_share_that_never_became_healthy_can_be_scaled_down_again() {
    let mut story = Story::running("ab");
    story.argo_cd.broken = ["a".into(), "b".into()].into();
    let mut too_many = on("ab");
    too_many["replicas"] = 60.into();
    story.moves(too_many, "a=30 b=30");
    story.moves(on("ab"), "a=6 b=6");
    story.argo_cd.broken.remove("a");
    story.moves(on("ab"), "a=3 b=3");
}

#[test]
fn a_cluster_that_argo_cd_does_not_know_swallows_nothing() {
    let mut story = Story::running("a");
    story.argo_cd.unknown.insert("b".into());
    story.moves(on("b"), "a=6 b=6");
    assert_eq!(story.script.says(&web(), "Ready"), "False NoApplication");
    assert!(story.script.ready_message().contains("no cluster of this name"));
    story.moves(on("c"), "c=6");
}

#[test]
fn what_cannot_be_read_or_has_stopped_reporting_removes_no_share() {
    let mut story = Story::running("a");
    story.script.see_argo_cd(Visibility::Unreadable("forbidden".into()));
    story.moves(on("b"), "a=6 b=6");
    story.script.restart();
    story.settle(6);
    assert_eq!(story.script.says(&web(), "Ready"), "Unknown ReportsUnreadable");
    assert_eq!(story.script.hub.get(&web()).unwrap()["status"]["readyReplicas"], Value::Null);

    story.script.delete(&set());
    story.script.visibility = Visibility::Current;
    story.script.restart();
    story.moves(on("b"), "a=6 b=6");
    assert_eq!(story.script.says(&web(), "Ready"), "False NoReport");
    story.script.hub.put(&set(), application_set("web"));
    story.moves(on("b"), "b=6");
}

#[test]
fn a_placement_that_is_applied_again_starts_where_its_applications_run() {
    let anywhere = || {
        let mut spec = on("abc");
        spec["constraints"] = json!({"maxClusters": 1});
        spec
    };
    for cluster in ["a", "b", "c"] {
        let (mut story, listed) = (Story::running(cluster), format!("{cluster}=6"));
        story.script.delete(&web());
        assert_eq!(story.script.hub.get(&copy()), None);
        story.script.see_argo_cd(Visibility::Unreadable("forbidden".into()));
        story.script.place(&web(), anywhere());
        assert_eq!(story.script.says(&web(), "Ready"), "Unknown ReportsUnreadable");
        story.script.see_argo_cd(Visibility::Current);
        story.moves(anywhere(), &listed);

        // With its finalizer removed, and no leader to see it go.
        story.script.hub.set(&web(), None);
        story.script.hub.put(&web(), object("WorkloadPlacement", anywhere()));
        story.script.restart();
        story.moves(anywhere(), &listed);
    }
}

#[test]
fn a_deleted_target_stays_listed_until_its_replacement_is_ready_or_the_loss_is_acknowledged() {
    let mut story = Story::running("ab");
    story.argo_cd.broken.insert("b".into());
    story.script.delete(&target("a"));
    story.moves(on("ab"), "a=3 b=6");
    story.script.delete(&target("b"));
    story.script.restart();
    assert_eq!(story.script.says(&web(), "Held"), "True NoReplacement");
    story.moves(on("c"), "c=6");

    story.script.delete(&target("c"));
    let annotations = json!({"berth.dev/acknowledged": "NoReplacement/1"});
    story.script.edit(&web(), &json!({"metadata": {"annotations": annotations}}));
    story.settle(0);
    assert_eq!(story.script.listed(), "");
    story.script.assert_at_rest();
}

#[test]
fn scaling_to_zero_with_a_mistyped_selector_keeps_the_clusters() {
    for mistypes_first in [false, true] {
        let mut story = Story::running("ab");
        let mut spec = on("z");
        if mistypes_first {
            story.moves(spec.clone(), "a=3 b=3");
        }
        spec["replicas"] = 0.into();
        story.script.place(&web(), spec);
        story.settle(0);
        assert_eq!(story.script.listed(), "a=0 b=0");
    }
}

#[test]
fn a_cut_that_is_taken_back_may_still_be_carried_out() {
    let mut story = Story::running("a");
    story.script.place(&web(), on("b"));
    story.argo_cd.generate(&mut story.script.hub);
    for _ in 0..7 {
        story.argo_cd.reconcile(&mut story.script.hub, &in_argocd(Resource::Application, "web-b"));
    }
    story.script.run(3);
    assert_eq!(story.script.listed(), "b=6");
    // Argo CD may have read that, so the Application on a, which is still Healthy, replaces nothing yet.
    story.script.place(&web(), on("a"));
    assert_eq!(story.script.listed(), "a=6 b=6");
    story.script.run(10);
    assert_eq!(story.script.listed(), "a=6");
}

#[test]
fn a_template_that_hides_its_replicas_is_not_taken_for_ready() {
    let mut story = Story::running("a");
    let mut hiding = application_set("web");
    hiding["spec"]["template"]["spec"]["source"]["helm"]["parameters"][0]["value"] =
        "{{mul .replicas 1}}".into();
    story.script.edit(&set(), &hiding);
    assert_eq!(story.script.says(&web(), "Ready"), "False TemplateUnreadable");
}

#[test]
fn any_consumer_can_report_on_the_copy() {
    let mut script = Script::new(&["a", "b"]);
    script.place(&web(), on("a"));
    assert_eq!(script.says(&web(), "Ready"), "Unknown NotReported");
    assert_eq!(script.controller.figures().troubles.not_ready.values().sum::<u64>(), 0);
    script.report("a", "6");
    assert_eq!(script.says(&web(), "Ready"), "True Ready");
    script.place(&web(), on("b"));
    script.run(2 * OVERLAP);
    assert_eq!(script.says(&web(), "Ready"), "False NoReport");
    script.report("b", "all");
    assert_eq!(script.says(&web(), "Ready"), "False InvalidReport");
    script.report("b", "2");
    assert_eq!(script.listed(), "a=4 b=6");
    script.report("b", "6");
    script.run(20);
    // What was said of a does not count for its next share.
    script.place(&web(), on("a"));
    script.run(2 * OVERLAP);
    assert_eq!(script.listed(), "a=6 b=6");
    script.assert_at_rest();
}

#[test]
fn the_timer_is_for_a_placement_that_asks_for_it_or_gets_no_report() {
    let mut story = Story::running("a");
    let mut timed = on("ab");
    timed["overlapSeconds"] = OVERLAP.into();
    let mut unreported = Script::new(&["a", "b"]);
    unreported.place(&web(), on("a"));
    for (script, spec) in [(&mut story.script, timed), (&mut unreported, on("ab"))] {
        script.place(&web(), spec);
        script.run(OVERLAP - 10);
        assert_eq!(script.listed(), "a=6 b=3");
        script.run(10);
        assert_eq!(script.listed(), "a=3 b=3");
        assert_eq!(script.says(&web(), "Ready"), "Unknown NotReported");
    }
}
