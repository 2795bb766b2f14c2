//! Waiting for the statuses of placements to catch up with an apply.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use berth_hub::Hub;
use berth_manifests::Catalog;
use berth_placement_api::WorkloadPlacementSpec;
use berth_placement_api::conditions::{NOT_DISCOVERED, NOT_REPORTED, PUBLISHED, READY, STALLED};
use serde::Deserialize;
use serde_json::Value;

use super::ApplyOptions;
use super::survey::{Survey, unselected};
use crate::api::kinds::{PLACEMENT, SECRET, WORKLOAD};
use crate::api::{Api, side_by_side};
use crate::json::Parts;
use crate::patience::{Awaited, Patience};
use crate::state::{Address, State};
use crate::{Change, Error, Note, Notes};

/// How long the controller gets to see a change.
pub(super) const MOMENT: Duration = Duration::from_secs(5);

/// What a placement's status will say once the controller has seen the hub's manifests.
#[derive(Debug, PartialEq)]
enum Expected {
    Manifests { revision: Option<String>, replicas: u32 },
    Invalid,
}

impl Expected {
    fn of(placement: &Value, catalog: &Catalog) -> Self {
        let spec = WorkloadPlacementSpec::deserialize(&placement["spec"]).unwrap_or_default();
        catalog.resolve(placement.namespace(), &spec).map_or(Self::Invalid, |it| Self::Manifests {
            revision: it.revision.as_deref().map(str::to_owned),
            replicas: it.demand.replicas,
        })
    }

    fn is_met_by(&self, placement: &Value) -> bool {
        let status = &placement["status"];
        match self {
            Self::Manifests { revision, replicas } => {
                status["revision"].as_str() == revision.as_deref()
                    && status["wantedReplicas"] == *replicas
            }
            Self::Invalid => placement.holds(STALLED),
        }
    }
}

pub(super) fn is_observed(placement: &Value) -> bool {
    placement["status"]["observedGeneration"] == placement["metadata"]["generation"]
}

/// What keeps a placement from being done.
#[derive(Debug, PartialEq)]
enum Hold {
    Unseen,
    NotReady(String),
    /// It also runs objects that it no longer selects, so its revision is not the expected one.
    Unselected(String),
    Stalled(String),
}

/// `is_late` says that the controller has had its moment, and `is_blind` that `expected` is a guess.
fn hold(placement: &Value, expected: &Expected, is_late: bool, is_blind: bool) -> Option<Hold> {
    let words = |type_| placement.condition(type_).map(Parts::words).unwrap_or_default();
    let is_current = expected.is_met_by(placement) || (is_late && is_blind);
    let is_undiscovered =
        placement.condition(READY).is_some_and(|it| it["reason"] == NOT_DISCOVERED);
    if !is_observed(placement) {
        Some(Hold::Unseen)
    } else if is_undiscovered {
        Some(Hold::NotReady(words(READY)))
    } else if let Some(words) = unselected(placement) {
        Some(Hold::Unselected(words))
    } else if placement.holds(STALLED) && (is_current || is_late) {
        Some(Hold::Stalled(words(STALLED)))
    } else if !is_current {
        Some(Hold::Unseen)
    } else if placement.text("/status/phase") == "Failed" {
        Some(Hold::Stalled(words(READY)))
    } else if placement.holds(READY)
        || placement.text("/status/phase") == "Completed"
        || placement.condition(READY).is_some_and(|it| it["reason"] == NOT_REPORTED)
    {
        None
    } else {
        Some(dead_end(placement).map_or_else(|| Hold::NotReady(words(READY)), Hold::Stalled))
    }
}

/// Why waiting is of no use, although the placement is not Stalled.
fn dead_end(placement: &Value) -> Option<String> {
    let clusters = placement.items("/status/decision/clusters");
    if placement["spec"]["suspend"] == true && clusters.iter().any(|it| it["reason"] == "Suspended")
    {
        return Some("it is stored, but nothing is delivered until spec.suspend is cleared".into());
    }
    placement
        .condition(PUBLISHED)
        .filter(|it| it["reason"] == "NamespaceNotAllowed")
        .map(Parts::words)
}

/// The placements to wait for, and what to expect of each.
fn awaited(
    state: &State,
    changes: &BTreeMap<Address, Change>,
    wait: bool,
) -> BTreeMap<Address, Expected> {
    let edited: BTreeSet<_> = (changes.iter())
        .filter(|(it, change)| {
            matches!(it.kind, WORKLOAD | SECRET) && **change != Change::Unchanged
        })
        .map(|(it, _)| (&it.workspace, &it.namespace))
        .collect();
    let (catalogs, none) = (state.catalogs(), Catalog::default());
    let mut awaited = BTreeMap::new();
    for (address, placement) in state.of_kind(PLACEMENT).filter(|(_, it)| !it.is_being_deleted()) {
        let is_given = changes.contains_key(address);
        if !is_given && !edited.contains(&(&address.workspace, &address.namespace)) {
            continue;
        }
        let expected = Expected::of(placement, catalogs.get(&address.workspace).unwrap_or(&none));
        // A new placement has no Ready that could be stale.
        let is_known = placement["status"]["observedGeneration"].as_i64() > Some(0);
        // Nor has a neighbour that is invalid, perhaps by a rule that is not looked at here.
        let is_invalid_neighbour = !is_given && placement.text("/status/phase") == "Invalid";
        let misleads = is_known && !is_invalid_neighbour && !expected.is_met_by(placement);
        if misleads || (wait && is_given) {
            awaited.insert(address.clone(), expected);
        }
    }
    awaited
}

pub(super) async fn settle(
    hub: &Hub,
    survey: &Survey,
    changes: &BTreeMap<Address, Change>,
    options: &ApplyOptions,
    notes: Notes<'_>,
) -> Result<(), Error> {
    let mut awaited = awaited(&survey.state, changes, options.wait);
    // A tenant cannot read the descriptions by which the controller counts and divides a custom kind.
    let catalogs = if survey.has_kinds { BTreeMap::new() } else { survey.state.catalogs() };
    let is_blind = |address: &Address, placement: &Value| {
        let spec = WorkloadPlacementSpec::deserialize(&placement["spec"]).unwrap_or_default();
        let catalog = catalogs.get(&address.workspace);
        let selected =
            catalog.map(|it| it.selected_by(&address.namespace, &spec)).unwrap_or_default();
        survey.has_gaps
            || selected.iter().any(|it| berth_manifests::may_hide_pods(&it.group, &it.kind))
    };
    let mut patience = if options.wait {
        Patience::new(options.timeout, notes)
    } else {
        Patience::new(MOMENT, &|_| {})
    };
    while !awaited.is_empty() {
        let Some(now) = patience.tolerate(look(hub, &awaited).await).await? else { continue };
        let (is_late, mut holds) = (patience.elapsed() >= MOMENT, Vec::new());
        for (address, expected) in std::mem::take(&mut awaited) {
            let name = format!("{}/{}", address.namespace, address.name);
            let hold = match now.0.get(&address) {
                Some(placement) => {
                    hold(placement, &expected, is_late, is_blind(&address, placement))
                }
                None => Some(Hold::Stalled("it has been deleted".to_owned())),
            };
            // The hold that the files have just cured takes a moment to end.
            let may_be_stale = survey.unselecting.contains(&address) && !is_late;
            let hold = match hold {
                Some(Hold::Unselected(why)) if may_be_stale => Some(Hold::NotReady(why)),
                other => other,
            };
            holds.push(match (hold, options.wait) {
                (Some(Hold::Unseen), _) => {
                    Awaited { what: format!("the controller to see {name}"), why: None }
                }
                (Some(Hold::NotReady(why)), true) => Awaited {
                    what: format!("{name} to be Ready"),
                    why: Some(why).filter(|it| !it.is_empty()),
                },
                (Some(Hold::Unselected(why)), false) => {
                    notes(Note::Warning(format!("{name} is held: {why}")));
                    continue;
                }
                (Some(Hold::Stalled(why) | Hold::Unselected(why)), true) => {
                    return Err(Error::Unfinished(format!("{name} cannot become Ready: {why}")));
                }
                (None, true) => {
                    let api = Api::at(hub, &address.workspace)?;
                    let described = api.describe(PLACEMENT, &address.namespace, &address.name);
                    notes(Note::Changed(described, Change::Ready));
                    continue;
                }
                (_, false) => continue,
            });
            awaited.insert(address, expected);
        }
        if !holds.is_empty() {
            match patience.wait_for_each(&holds).await {
                Err(error) if !options.wait => {
                    notes(Note::Warning(format!(
                        "{error}: its status may describe the old manifests"
                    )));
                    break;
                }
                other => other?,
            }
        }
    }
    Ok(())
}

/// The placements of the namespaces that some addresses are in.
pub(super) async fn look<T>(hub: &Hub, addresses: &BTreeMap<Address, T>) -> Result<State, Error> {
    let mut names = BTreeMap::<_, Vec<&str>>::new();
    for Address { workspace, namespace, name, .. } in addresses.keys() {
        names.entry((workspace, namespace.as_str())).or_default().push(name);
    }
    let mut reads = Vec::new();
    for (&(workspace, namespace), names) in &names {
        reads.push(async move {
            let api = Api::at(hub, workspace)?;
            let found = match names[..] {
                [only] => api.get(PLACEMENT, namespace, only).await?.into_iter().collect(),
                _ => api.list(PLACEMENT, namespace, "").await?,
            };
            Ok((workspace, found))
        });
    }
    let mut state = State::default();
    for (workspace, found) in side_by_side(reads).await? {
        state.add(workspace, PLACEMENT, found);
    }
    Ok(state)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn placement(observed: i64, revision: &str, condition: &str) -> Value {
        json!({"metadata": {"generation": 2}, "status": {
            "observedGeneration": observed, "revision": revision, "wantedReplicas": 3,
            "conditions": [{"type": condition, "status": "True", "reason": "Why"}],
        }})
    }

    #[test]
    fn ready_counts_only_for_the_manifests_that_were_applied() {
        let new = Expected::Manifests { revision: Some("new".to_owned()), replicas: 3 };
        assert_eq!(hold(&placement(2, "new", READY), &new, false, false), None);
        assert_eq!(hold(&placement(2, "old", READY), &new, true, false), Some(Hold::Unseen));
        assert_eq!(hold(&placement(1, "new", READY), &new, true, false), Some(Hold::Unseen));
        let scaled = Expected::Manifests { revision: Some("new".to_owned()), replicas: 4 };
        assert_eq!(hold(&placement(2, "new", READY), &scaled, true, false), Some(Hold::Unseen));
    }

    #[test]
    fn a_placement_that_is_not_discovered_says_so() {
        let new = Expected::Manifests { revision: Some("new".to_owned()), replicas: 3 };
        let ready =
            json!({"type": READY, "status": "False", "reason": NOT_DISCOVERED, "message": "m"});
        let placement = json!({"metadata": {"generation": 1}, "status": {"observedGeneration": 1, "conditions": [ready]}});
        let told = Hold::NotReady("WorkspaceNotDiscovered: m".to_owned());
        assert_eq!(hold(&placement, &new, false, false), Some(told));
    }

    #[test]
    fn a_placement_that_keeps_unselected_objects_has_been_seen() {
        let new = Expected::Manifests { revision: Some("new".to_owned()), replicas: 3 };
        let mut held = placement(2, "with the unselected", READY);
        held["status"]["conditions"][0] =
            json!({"type": READY, "status": "False", "reason": "ObjectsUnselected"});
        let told = Hold::Unselected("ObjectsUnselected".to_owned());
        assert_eq!(hold(&held, &new, false, false), Some(told));
    }

    #[test]
    fn a_suspension_and_a_forbidden_namespace_end_the_wait() {
        let new = Expected::Manifests { revision: Some("new".to_owned()), replicas: 3 };
        let is_hopeless =
            |it: &Value| matches!(hold(it, &new, false, false), Some(Hold::Stalled(_)));
        let mut suspended = placement(2, "new", "Scheduled");
        suspended["spec"]["suspend"] = true.into();
        assert!(!is_hopeless(&suspended), "what is delivered may still become ready");
        suspended["status"]["decision"]["clusters"] = json!([{"reason": "Suspended"}]);
        assert!(is_hopeless(&suspended));

        let mut stray = placement(2, "new", PUBLISHED);
        assert!(!is_hopeless(&stray));
        stray["status"]["conditions"][0]["reason"] = "NamespaceNotAllowed".into();
        assert!(is_hopeless(&stray));
    }

    #[test]
    fn a_failed_job_ends_the_wait_only_if_it_is_the_one_that_was_applied() {
        let new = Expected::Manifests { revision: Some("new".to_owned()), replicas: 3 };
        for (revision, is_over) in [("new", true), ("old", false)] {
            let mut failed = placement(2, revision, "Scheduled");
            failed["status"]["phase"] = "Failed".into();
            assert_eq!(matches!(hold(&failed, &new, true, false), Some(Hold::Stalled(_))), is_over);
        }
    }

    #[test]
    fn a_stall_that_the_apply_may_have_cured_gets_a_moment() {
        let new = Expected::Manifests { revision: Some("new".to_owned()), replicas: 3 };
        let stalled = Some(Hold::Stalled("Why".to_owned()));
        assert_eq!(hold(&placement(2, "new", STALLED), &new, false, false), stalled);
        assert_eq!(hold(&placement(2, "old", STALLED), &new, false, false), Some(Hold::Unseen));
        assert_eq!(hold(&placement(2, "old", STALLED), &new, true, false), stalled);
    }
}
