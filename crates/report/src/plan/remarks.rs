//! What else there is to say of one placement.

use berth_decision::Outcome;

/// New manifests, preemption, what rules object to, and why a share is only held.
pub(crate) fn remarks(outcome: &Outcome) -> Vec<String> {
    let mut remarks = Vec::new();
    if outcome.manifests_changed {
        remarks.push("gets new manifests".to_owned());
    }
    if outcome.resized {
        remarks.push("reserves other amounts".to_owned());
    }
    let (own, others): (Vec<_>, Vec<_>) =
        outcome.preempted_by.iter().partition(|it| it.workspace == outcome.placement.workspace);
    remarks.extend(own.iter().map(|it| format!("is preempted by {it}")));
    if !others.is_empty() {
        remarks.push("is preempted by a placement of another workspace".to_owned());
    }
    for (breaches, verb) in [(&outcome.violations, "rejects"), (&outcome.audited, "would reject")] {
        let spell = |it: &berth_decision::Breach| {
            let message = it.rule.message.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
            format!("runs on {}, which {} {verb}{message}", it.target, it.rule)
        };
        remarks.extend(breaches.iter().map(spell));
    }
    for cluster in &outcome.clusters {
        let holds = cluster.held.iter();
        remarks.extend(
            holds.map(|it| format!("stays on {} ({}): {}", cluster.target, it.reason, it.message)),
        );
    }
    remarks
}
