//! From a Placement to a WorkloadPlacement that only decides.

use serde_json::json;

use super::DIALECT;
use super::predicates::{Predicate, Requirements};
use super::sets::Sets;
use crate::metadata::{Metadata, RECORDED};
use crate::output::Output;
use crate::selector::Selector;
use crate::source::Source;

const DISABLED: &str = "cluster.open-cluster-management.io/experimental-scheduling-disable";

pub(super) fn convert(source: &Source<'_>, sets: &Sets<'_>, output: &mut Output<'_>) {
    let (theirs, metadata) = (source.root().get("spec"), Metadata::read(source));
    source.require_known_spec();
    let mut required = Requirements::default();
    let usable = sets.usable(source.namespace(), &theirs.get("clusterSets"));
    required.any("cluster-sets", usable.into_iter().map(Predicate::from).collect());
    required
        .any("predicates", theirs.get("predicates").items().iter().map(Predicate::read).collect());

    let count = theirs.get("numberOfClusters");
    let most = match count.number() {
        Some(0) => {
            count.changed("berth cannot ask for no cluster, so the placement is not scheduled");
            required.selector = Selector::nothing();
            json!(1)
        }
        Some(most) => {
            count.changed("it becomes maxClusters: with fewer, the placement is still Scheduled");
            theirs.get("prioritizerPolicy").changed(
                "berth keeps the clusters that it has, and ranks the others by its own scores",
            );
            json!(most)
        }
        None => json!("All"),
    };
    let mut spec = json!({
        "clusterSelector": (!required.selector.takes_all()).then(|| required.selector.to_api()),
        "rules": required.rules,
        "constraints": {"maxClusters": most},
    });
    let waits = DIALECT.tolerate(&theirs.get("tolerations"), &mut spec);
    match waits.iter().flatten().min() {
        Some(seconds) => spec["failover"] = json!({"afterSeconds": seconds}),
        None if !waits.is_empty() => spec["failover"] = json!({"enabled": false}),
        None => theirs
            .get("tolerations")
            .changed("berth's default applies: replicas leave a cluster that is down for 60 s"),
    }

    theirs.get("prioritizerPolicy").drop_each(
        &["configurations", "mode"],
        "berth ranks by strategy, preferences and scoreWeights",
    );
    let spread = theirs.get("spreadPolicy");
    let mut constraints = spread.peek()["spreadConstraints"].as_array().into_iter().flatten();
    if constraints.any(|it| it["whenUnsatisfiable"] == "DoNotSchedule") {
        spread.unfaithful("berth has no skew, so it would not hold: see constraints.spread");
    } else {
        spread.dropped("berth has no skew: see constraints.spread");
    }
    theirs.get("decisionStrategy").dropped("berth has no decision groups: see rollout");
    theirs.drop_each(&["scoreRateLimit", "sortBy"], "berth has no such setting");
    source.root().get("status").dropped(RECORDED);
    if metadata.annotations.contains_key(DISABLED) {
        let annotations = source.root().get("metadata").get("annotations");
        annotations.get(DISABLED).unfaithful("berth would schedule the placement even so");
    }
    output.placement(source, (source.namespace(), source.name()), &metadata, spec);
}
