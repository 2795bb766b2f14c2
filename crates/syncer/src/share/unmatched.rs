//! Where the member's records and the hub's bindings disagree.

use berth_placement_api::{PlacementRef, UnmatchedShare};

use super::{Bindings, Ledger, Record, Wanted};

/// A target's status lists no more than this. The others follow as these are resolved.
const MOST_LISTED: usize = 1000;

/// Whether following the hub would change nothing of a share.
pub(crate) fn agrees(record: Option<&Record>, wanted: &Wanted) -> bool {
    match (record.filter(|it| it.is_running()), wanted) {
        (None, Wanted::Share(share)) => share.spec.is_ending(),
        (None, Wanted::Gone | Wanted::Unknown) => true,
        (Some(record), Wanted::Share(share)) => {
            !share.spec.is_ending()
                && record.continues_in(share)
                && (record.digest.is_empty() || record.digest == share.spec.digest)
        }
        (Some(_), Wanted::Gone | Wanted::Unknown) => false,
    }
}

/// Whether the binding is of a placement that was applied after the record's own, and so is no part of any backup.
pub(crate) fn is_applied_again(record: &Record, wanted: &Wanted) -> bool {
    matches!(wanted, Wanted::Share(share) if !share.spec.is_ending()
        && record.continues_in(share)
        && share.spec.placement_ref.uid != record.placement_uid
        && share.created > record.bound_at)
}

/// Whether a fresh list of the bindings lacks a change that came after the checkpoint `confirmed`.
pub(crate) fn lacks_recent_change(
    ledger: &Ledger,
    bindings: &Bindings,
    target_uid: &str,
    confirmed: i64,
) -> bool {
    ledger.records.values().any(|it| {
        it.is_running()
            && it.target_uid == target_uid
            && it.checkpoint > confirmed
            && matches!(bindings.wanted(&it.binding, target_uid), Wanted::Gone)
    })
}

/// The shares that run without a binding and, if the hub `is_restored`, all that differ from it.
pub(crate) fn list(
    ledger: &Ledger,
    bindings: &Bindings,
    target_uid: &str,
    is_restored: bool,
) -> Vec<UnmatchedShare> {
    let running = ledger.records.values().filter(|record| {
        let wanted = bindings.wanted(&record.binding, target_uid);
        (is_restored || matches!(wanted, Wanted::Gone)) && !agrees(Some(record), &wanted)
    });
    let absent = bindings.names().filter(|_| is_restored).filter_map(|name| {
        let Wanted::Share(share) = bindings.wanted(name, target_uid) else { return None };
        let mut absent = UnmatchedShare::default();
        (absent.binding, absent.absent) = (name.clone(), true);
        absent.placement_ref = share.spec.placement_ref.clone();
        let is_running = ledger.records.get(name).is_some_and(Record::is_running);
        (!is_running && !share.spec.is_ending()).then_some(absent)
    });
    running.map(describe).chain(absent).take(MOST_LISTED).collect()
}

fn describe(record: &Record) -> UnmatchedShare {
    let (tenant, namespace) = record.owner.rsplit_once('/').unwrap_or_default();
    // The first release did not record the name. That of the binding has it, unless it is long.
    let guessed = || Some(record.binding.strip_prefix(namespace)?.get(1..)?.rsplit_once('-')?.0);
    let mut placement = PlacementRef::default();
    placement.workspace = record.workspace.clone().unwrap_or_default();
    namespace.clone_into(&mut placement.namespace);
    record
        .placement
        .as_deref()
        .or_else(guessed)
        .unwrap_or_default()
        .clone_into(&mut placement.name);
    placement.uid.clone_from(&record.placement_uid);

    let mut share = UnmatchedShare::default();
    (share.binding, share.placement_ref) = (record.binding.clone(), placement);
    if record.placement.is_none() && !share.is_named() {
        share.placement_ref.name.clear();
    }
    (share.tenant, share.member_namespace) = (tenant.to_owned(), record.namespace.clone());
    (share.revision, share.replicas) = (record.revision.clone(), record.replicas);
    share.cluster_uid = Some(record.target_uid.clone());
    share.deletion_policy = record.deletion_policy;
    share.definition_uid.clone_from(&record.definition_uid);
    share
}

#[cfg(test)]
mod tests {
    use berth_placement_api::layout::record_name;
    use berth_placement_api::{PlacementKey, WorkspacePath};
    use serde_json::{Value, from_value, json};

    use super::*;
    use crate::share::fixtures::part;

    /// What is listed when the member runs `a` with the digest `d`, and the hub has these bindings.
    fn listed(hub: &[(&str, Value)], is_restored: bool) -> Vec<(String, bool)> {
        let record = json!({"binding": "a", "owner": "root/shop", "namespace": "shop",
            "digest": "d", "entries": [{"kind": "ConfigMap", "name": "x"}]});
        let (mut ledger, mut bindings) = (Ledger::default(), Bindings::default());
        ledger.records.insert("a".into(), from_value(record).unwrap());
        let parts = hub.iter().map(|(name, spec)| ((*name).to_owned(), Some(part(name, 1, spec))));
        bindings.replace(parts.collect());
        let all = list(&ledger, &bindings, "target", is_restored);
        all.into_iter().map(|it| (it.binding, it.absent)).collect()
    }

    #[test]
    fn a_difference_counts_only_on_a_restored_hub_and_a_missing_binding_always() {
        let older = [("a", json!({"digest": "older"})), ("b", json!({}))];
        assert_eq!(listed(&older, false), []);
        assert_eq!(listed(&older, true), [("a".into(), false), ("b".into(), true)]);
        assert_eq!(listed(&[], false), [("a".into(), false)]);
        assert_eq!(listed(&[("a", json!({"withdrawn": true}))], true), [("a".into(), false)]);
        assert_eq!(listed(&[("a", json!({})), ("b", json!({"withdrawn": true}))], true), []);
    }

    #[test]
    fn a_record_of_the_first_release_names_its_placement_if_it_can() {
        let name_of = |name: &str| {
            let binding = record_name(&PlacementKey::new(&WorkspacePath::root(), "my-shop", name));
            let record = from_value(json!({"binding": binding, "owner": "root/my-shop"})).unwrap();
            describe(&record).placement_ref.name
        };
        assert_eq!([name_of("my-web"), name_of(&"x".repeat(60))], ["my-web", ""]);
    }
}
