//! How many clusters a policy uses, and how it shares out replicas.

use std::cmp::Reverse;

use berth_placement_api::limits;
use serde_json::{Value, json};

use super::affinity::{Zones, selector};
use super::label_of;
use crate::source::SourceField;

pub(super) struct Sharing<'a> {
    /// There is none where every cluster gets all the replicas.
    pub(super) division: Option<Value>,
    least: Option<i64>,
    most: Option<i64>,
    /// Each label, with the fewest values of it.
    spread: Vec<(&'a str, i64)>,
}

impl<'a> Sharing<'a> {
    pub(super) fn read(placement: &SourceField<'a>, zones: &Zones<'_>) -> Self {
        let division = division(&placement.get("replicaScheduling"), zones);
        let has_static_weights =
            division.as_ref().is_some_and(|it| it["mode"] == "Even" || it["mode"] == "Weighted");
        let mut sharing = Self { division, least: None, most: None, spread: Vec::new() };
        let constraints = placement.get("spreadConstraints");
        if has_static_weights {
            constraints.dropped("Karmada ignores them under static weights");
        } else {
            let limits: Vec<_> =
                constraints.items().iter().filter_map(|it| sharing.constrain(it)).collect();
            for (field, domains) in limits {
                let cause = "berth has no upper limit on the number of domains";
                if sharing.most.is_some_and(|clusters| clusters <= domains) {
                    field.dropped(cause);
                } else {
                    field.unfaithful(format!("{cause}, so it may use more"));
                }
            }
        }
        sharing
    }

    /// Whether it uses only some of the clusters that it may.
    pub(super) fn limits_clusters(&self) -> bool {
        self.most.is_some()
    }

    pub(super) fn allows_one_cluster(&self) -> bool {
        self.most == Some(1)
    }

    /// Returns the constraint's upper limit on domains, which berth cannot express.
    fn constrain(&mut self, constraint: &SourceField<'a>) -> Option<(SourceField<'a>, i64)> {
        let fields = ["cluster", "provider", "region", "zone"];
        let field = constraint.get("spreadByField").word(&fields).filter(|it| *it != "cluster");
        let label = constraint.get("spreadByLabel").text().or(field.map(label_of));
        let [least, most] = ["minGroups", "maxGroups"]
            .map(|key| constraint.get(key).number().filter(|&count| count != 0));
        if self.division.is_some() && least > Some(1) {
            let why =
                "so many get replicas, if there are enough; Karmada only keeps them as candidates";
            constraint.get("minGroups").changed(why);
        }
        let Some(label) = label else {
            (self.least, self.most) = (least, most);
            return None;
        };
        self.spread.push((label, least.unwrap_or(1)));
        Some((constraint.get("maxGroups"), most?))
    }

    /// The constraints of a placement that can use no more than `room` clusters.
    pub(super) fn constraints(&self, room: Option<i64>) -> Value {
        let within = |count: i64| room.map_or(count, |room| count.min(room.max(1)));
        let spread = (self.spread.iter())
            .map(|&(label, least)| json!({"topologyKey": label, "minDomains": within(least)}));
        json!({
            "minClusters": self.least.map(within),
            "maxClusters": self.most.map_or(json!("All"), Value::from),
            "spread": spread.collect::<Vec<_>>(),
        })
    }
}

fn division(scheduling: &SourceField<'_>, zones: &Zones<'_>) -> Option<Value> {
    let kind = scheduling.get("replicaSchedulingType").word(&["Duplicated", "Divided"]);
    let (preference, weights) =
        (scheduling.get("replicaDivisionPreference"), scheduling.get("weightPreference"));
    if !scheduling.is_set() || kind == Some("Duplicated") {
        scheduling.changed("berth leaves out a cluster without room, which Karmada does not check");
        for unused in [preference, weights] {
            unused.dropped("Karmada ignores it under Duplicated");
        }
        return None;
    }
    if preference.word(&["Aggregated", "Weighted"]) == Some("Aggregated") {
        preference.changed("it becomes Pack, which fills the best cluster first, not the roomiest");
        weights.dropped("Karmada ignores it under Aggregated");
        return Some(json!({"mode": "Pack"}));
    }
    let (dynamic, list) = (weights.get("dynamicWeight"), weights.get("staticWeightList"));
    if dynamic.word(&["AvailableReplicas"]).is_some() {
        list.dropped("Karmada ignores it beside dynamicWeight");
        return Some(json!({"mode": "Capacity"}));
    }
    scheduling.changed(
        "each chosen cluster gets one replica before weights count, and no more than it has room for",
    );
    let read = |entry: &SourceField<'_>| {
        if !entry.get("weight").is_set() {
            entry.get("weight").invalid("is required");
        }
        (entry.get("weight").number().unwrap_or(0), selector(&entry.get("targetCluster"), zones))
    };
    let mut entries: Vec<_> = list.items().iter().map(read).collect();
    // In Karmada the highest weight that matches counts, and in berth the first.
    entries.sort_by_key(|&(weight, _)| Reverse(weight));
    let Some(&(highest, _)) = entries.first() else { return Some(json!({"mode": "Even"})) };
    let divisor = (highest.max(1) - 1) / i64::from(limits::WEIGHT) + 1;
    if divisor > 1 {
        list.changed("the weights are scaled down to at most 1,000,000");
    }
    let weights = entries.iter().map(|(weight, selector)| {
        json!({"selector": selector.to_api(), "weight": (weight / divisor).max((*weight).min(1))})
    });
    Some(json!({"mode": "Weighted", "weights": weights.collect::<Vec<_>>()}))
}
