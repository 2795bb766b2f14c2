//! Which clusters a policy may use.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{ZONE_LABEL, label_of};
use crate::metadata::NAME_LABEL;
use crate::selector::{Selector, Term};
use crate::source::SourceField;

/// The zones of each cluster, by its name.
pub(super) type Zones<'a> = BTreeMap<&'a str, Vec<&'a str>>;

/// Sets `clusterSelector` and `tiers`.
pub(super) fn restrict(placement: &SourceField<'_>, zones: &Zones<'_>, spec: &mut Value) {
    let only = selector(&placement.get("clusterAffinity"), zones);
    if !only.takes_all() {
        spec["clusterSelector"] = json!(only.to_api());
    }
    let groups = placement.get("clusterAffinities");
    let tier = |it: &SourceField<'_>| json!({"name": it.get("affinityName").text(), "selector": selector(it, zones).to_api()});
    let mut tiers = Vec::new();
    for group in groups.items() {
        tiers.push(tier(&group));
        tiers.extend(group.get("overflowAffinities").items().iter().map(tier));
    }
    if tiers.len() > 1 {
        groups.changed(
            "they become tiers: a later one is used beside the earlier, not in their place",
        );
    }
    spec["tiers"] = tiers.into();
}

pub(super) fn selector(affinity: &SourceField<'_>, zones: &Zones<'_>) -> Selector {
    let mut all = Selector::read(&affinity.get("labelSelector"));
    for field in affinity.get("fieldSelector").get("matchExpressions").items() {
        let term = Term::read(&field);
        let Some(key) = field.get("key").word(&["provider", "region", "zone"]) else { continue };
        let label = label_of(key);
        all = all.and(if label == ZONE_LABEL && zones.values().any(|it| it.len() > 1) {
            field.changed("clusters span zones, so it becomes a list of those that it matches now");
            let matching = zones.iter().filter(|(_, it)| term.holds(it)).map(|(&name, _)| name);
            Selector::any_of(NAME_LABEL, &matching.collect::<Vec<_>>())
        } else {
            [term.of_label(label.to_owned())].into_iter().collect()
        });
    }
    let names = affinity.get("clusterNames").texts();
    if !names.is_empty() {
        all = all.and(Selector::any_of(NAME_LABEL, &names));
    }
    all.and(Selector::none_of(NAME_LABEL, &affinity.get("exclude").texts()))
}
