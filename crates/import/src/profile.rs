//! From SIG Multicluster's ClusterProfile to a SyncTarget with no syncer.

use berth_placement_api::multicluster::{self, GROUP, HEALTHY};
use serde_json::json;

use crate::metadata::{Metadata, RECORDED};
use crate::output::Output;
use crate::source::Source;

pub(crate) fn convert(sources: &[Source<'_>], output: &mut Output<'_>) {
    for source in sources.iter().filter(|it| it.is(GROUP, "ClusterProfile")) {
        convert_one(source, output);
    }
}

/// The adapter makes the target, as it does for the controller. This says what that leaves out.
fn convert_one(source: &Source<'_>, output: &mut Output<'_>) {
    let mut profile = source.manifest.object().clone();
    profile["metadata"]["namespace"] = source.namespace().into();
    let target = multicluster::target(&profile);
    let labels = target.metadata.labels.clone().unwrap_or_default();
    let has = |key: &str, value: Option<&str>| {
        labels.get(key).is_some_and(|it| it == value.unwrap_or_default())
    };

    let (root, mut metadata) = (source.root(), Metadata::read(source));
    for (key, value) in root.get("metadata").get("labels").entries() {
        if !has(key, value.text()) {
            value.dropped("a target cannot have this label");
        }
    }
    root.get("spec").drop_each(&["displayName", "clusterManager"], RECORDED);
    let status = root.get("status");
    status.changed(
        "a profile has no syncer and no capacity, so only placements that select no manifests \
         and request nothing go there",
    );
    status.get("version").get("kubernetes").text();
    status.drop_each(&["accessProviders", "credentialProviders"], "berth never calls the cluster");
    for property in status.get("properties").items() {
        property.get("lastObservedTime").dropped(RECORDED);
        if !has(property.get("name").required(), property.get("value").text()) {
            property.dropped("it is no valid label, or the profile has a label of its name");
        }
    }
    for condition in status.get("conditions").items() {
        if condition.get("type").required() == HEALTHY {
            condition.get("status").word(&["True", "False", "Unknown"]);
            condition.get("lastTransitionTime").time();
            condition.drop_each(&["reason", "message", "observedGeneration"], RECORDED);
        } else {
            condition.dropped(RECORDED);
        }
    }
    metadata.labels = labels;
    output.target(source, &metadata, json!(target));
}
