//! The status of Workloads.
//!
//! An edit of a Workload leaves its placements' generations as they are, so their statuses cannot show that they
//! are out of date. The Workload's own does, until they have caught up.

use std::collections::BTreeMap;

use berth_decision::Planner;
use berth_placement_api::{Kind, PlacementKey, Workload, WorkloadStatus};
use serde_json::{Value, json};

use crate::convert::{pass_on, take_status};
use crate::records::Records;
use crate::store::{Store, Work};
use crate::{Action, Address, as_text};

/// It knows only the Workloads whose status is behind their generation.
#[derive(Debug, Default)]
pub(crate) struct Workloads(BTreeMap<Address, StaleWorkload>);

#[derive(Debug)]
struct StaleWorkload {
    generation: i64,
    /// All but its status is as it was while this is.
    metadata: Box<str>,
    /// Whether the placements beside it have caught up.
    is_due: bool,
}

/// Whether the status of every placement in a Workload's namespace is about the manifests as they are now.
fn have_caught_up(workload: &Address, planner: &mut Planner, records: &Records) -> bool {
    let first = PlacementKey::new(&workload.workspace, &workload.namespace, "");
    let nearby = records.by_key.range(first..).take_while(|(key, _)| {
        key.workspace == workload.workspace && *key.namespace == *workload.namespace
    });
    let living = nearby.filter_map(|(key, it)| Some((key, it.placement.as_ref()?)));
    living.filter(|(_, it)| it.deleted_at.is_none()).all(|(key, placement)| {
        let (status, application) =
            (&placement.status, planner.contents(key).map(|it| it.application));
        // A change of replicas makes no revision.
        let counts = status.wanted_replicas.zip(application.map(|it| it.demand.replicas));
        status.revision.as_deref() == application.and_then(|it| it.revision.as_deref())
            && counts.is_none_or(|(stated, asked)| stated == i64::from(asked))
    })
}

impl Workloads {
    /// Gives the Planner a Workload or its deletion.
    pub(crate) fn take(
        &mut self,
        planner: &mut Planner,
        address: &Address,
        mut object: Option<Value>,
    ) {
        let old = self.0.remove(address);
        if let Some(object) = &mut object {
            let status: WorkloadStatus = take_status(object);
            let fields = ["uid", "generation", "labels", "annotations", "deletionTimestamp"];
            let metadata = as_text(&fields.map(|it| &object["metadata"][it]));
            let is_known = old.is_some_and(|old| old.metadata == metadata);
            let generation = object["metadata"]["generation"].as_i64();
            if let Some(generation) =
                generation.filter(|&it| Some(it) != status.observed_generation)
            {
                self.0
                    .insert(address.clone(), StaleWorkload { generation, metadata, is_due: false });
            }
            if is_known {
                return;
            }
        }
        pass_on::<Workload>(planner, Kind::Workload, address, object);
    }

    /// Queues the status of each Workload whose placements have caught up.
    pub(crate) fn check(&mut self, store: &mut Store, planner: &mut Planner, records: &Records) {
        let mut verdicts = BTreeMap::new();
        for (address, workload) in self.0.iter_mut().filter(|(_, it)| !it.is_due) {
            workload.is_due =
                *verdicts.entry((&address.workspace, &address.namespace)).or_insert_with(|| {
                    store.sees(&address.workspace, |it| it.tenant && it.governed)
                        && have_caught_up(address, planner, records)
                });
            if workload.is_due {
                store.queue.add(Work::Workload(address.clone()));
            }
        }
    }

    pub(crate) fn report(&self, store: &mut Store, work: &Work, address: &Address) {
        if let Some(workload) = self.0.get(address).filter(|it| it.is_due) {
            let patch = json!({"status": {"observedGeneration": workload.generation}});
            store.patch(work, address.clone(), patch, Action::PatchStatus);
        }
    }
}
