//! Taints, tolerations and readiness, which both peers model much as Kubernetes does.

use berth_placement_api::matching::NO_EXECUTE;
use serde_json::{Value, json};

use crate::metadata::RECORDED;
use crate::source::SourceField;

/// How one peer spells them.
pub(crate) struct Dialect {
    /// Its effects, each with berth's.
    pub(crate) effects: [(&'static str, &'static str); 3],
    /// The taints that it puts on a cluster that is down.
    pub(crate) outage_taints: [&'static str; 2],
    /// The type of the condition that says whether a cluster is up.
    pub(crate) ready: &'static str,
}

/// The part of a target that says whether it takes work.
pub(crate) struct Health {
    pub(crate) taints: Vec<Value>,
    pub(crate) phase: Option<&'static str>,
    pub(crate) conditions: Vec<Value>,
}

impl Dialect {
    fn effect(&self, effect: &SourceField<'_>) -> Option<&'static str> {
        let theirs = effect.word(&self.effects.map(|(theirs, _)| theirs))?;
        self.effects.iter().find(|it| it.0 == theirs).map(|it| it.1)
    }

    pub(crate) fn health(&self, taints: &SourceField<'_>, conditions: &SourceField<'_>) -> Health {
        let mut health = Health { taints: Vec::new(), phase: None, conditions: Vec::new() };
        for condition in conditions.items() {
            if condition.peek()["type"] != self.ready {
                condition.dropped(RECORDED);
                continue;
            }
            condition.get("type").take();
            condition.get("observedGeneration").dropped(RECORDED);
            let status = condition.get("status").word(&["True", "False", "Unknown"]);
            health.phase = Some(if status == Some("True") { "Ready" } else { "NotReady" });
            health.conditions.push(json!({
                "type": "Ready",
                "status": status.unwrap_or("Unknown"),
                "reason": condition.get("reason").text(),
                "message": condition.get("message").text(),
                "lastTransitionTime": condition.get("lastTransitionTime").time(),
            }));
        }
        for taint in taints.items() {
            let (key, effect) = (taint.get("key").required(), taint.get("effect"));
            let (value, added) = (taint.get("value").text(), taint.get("timeAdded").time());
            effect.required();
            let ours = self.effect(&effect);
            if self.outage_taints.contains(&key) {
                taint.changed("the taint of a cluster that is down becomes the phase NotReady");
                health.phase = Some("NotReady");
                continue;
            }
            if ours == Some("PreferNoSchedule") {
                effect.changed("berth ranks such a cluster last, where the other hub ignores it");
            }
            let taint = json!({"key": key, "value": value, "effect": ours, "timeAdded": added});
            health.taints.push(taint);
        }
        health
    }

    /// Sets a placement's `tolerations`, and returns how long each toleration of an outage lasts.
    pub(crate) fn tolerate(
        &self,
        tolerations: &SourceField<'_>,
        spec: &mut Value,
    ) -> Vec<Option<i64>> {
        let (mut kept, mut waits) = (Vec::new(), Vec::new());
        for toleration in tolerations.items() {
            let (key, value) = (toleration.get("key").text(), toleration.get("value"));
            let operator = toleration.get("operator").word(&["Equal", "Exists"]);
            let mut effect = self.effect(&toleration.get("effect"));
            let limit = toleration.get("tolerationSeconds");
            let mut seconds = limit.number().map(|it| it.max(0));
            let mut text = value.text();
            if key.is_some_and(|key| self.outage_taints.contains(&key)) {
                toleration.changed(
                    "it becomes a setting of failover, and nothing new goes to a cluster that is down",
                );
                waits.push(seconds);
                continue;
            }
            if key.is_none() && operator != Some("Exists") {
                toleration.dropped("berth needs a key, or the operator Exists");
                continue;
            }
            if operator == Some("Exists") && text.take().is_some() {
                value.dropped("the operator Exists takes no value");
            }
            if seconds.is_some() && effect.is_some_and(|it| it != NO_EXECUTE) {
                limit.dropped("berth limits only the toleration of a taint that evicts");
                seconds = None;
            } else if seconds.is_some() {
                limit.changed("it lets what runs stay for so long, and admits nothing new");
                effect = Some(NO_EXECUTE);
            }
            kept.push(json!({
                "key": key, "operator": operator, "value": text, "effect": effect,
                "tolerationSeconds": seconds,
            }));
        }
        spec["tolerations"] = kept.into();
        waits
    }
}
