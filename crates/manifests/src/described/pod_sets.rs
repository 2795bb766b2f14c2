//! The pods of one object of a described kind.

use berth_placement_api::{BasePods, PodCount};
use serde_json::Value;

use crate::read::{self, Storage};

/// The pod sets of an object at one count of replicas, each under its name.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PodSets {
    pub(crate) sets: Vec<BasePods>,
    pub(crate) storage: Storage,
    /// The name of a set that has pods and says nothing of what they run, as when a field is misspelt.
    pub(crate) blank: Option<String>,
}

impl PodSets {
    /// Reads what `podSets` gave.
    pub(super) fn read(found: &Value, holds_data: bool) -> Result<Self, String> {
        let (sets, of_pods) = read::pod_sets(found).map_err(|it| format!("podSets{it}"))?;
        let own = if holds_data { Storage::Possible } else { Storage::None };
        let is_blank = |set: &&Value| {
            let said =
                [&set["requests"], &set["containers"], &set["template"]["spec"]["containers"]];
            set["count"] != 0 && said.into_iter().all(Value::is_null)
        };
        let blank = found.as_array().and_then(|all| all.iter().find(is_blank)?["name"].as_str());
        Ok(Self { sets, storage: own.max(of_pods), blank: blank.map(str::to_owned) })
    }

    /// From the sets at one replica and at two, those that every share has once, and those of each replica.
    pub(crate) fn split(one: &Self, two: &Self) -> Option<[Vec<BasePods>; 2]> {
        let (mut base, mut each) = (Vec::new(), Vec::new());
        for (one, two) in one.sets.iter().zip(&two.sets) {
            let step = count(two).checked_sub(count(one))?;
            base.push(with_count(one, count(one).checked_sub(step)?));
            each.push(with_count(one, step));
        }
        Some([base, each])
    }

    /// Whether these are the sets that [`split`](Self::split) foretells for so many replicas.
    pub(crate) fn follow(&self, [base, each]: &[Vec<BasePods>; 2], replicas: u32) -> bool {
        let foretold = base.iter().zip(each).map(|(base, each)| {
            with_count(base, count(each).saturating_mul(replicas).saturating_add(count(base)))
        });
        foretold.eq(self.sets.iter().cloned())
    }
}

fn count(pods: &BasePods) -> u32 {
    pods.count.fixed().unwrap_or(0)
}

fn with_count(pods: &BasePods, count: u32) -> BasePods {
    BasePods::new(&*pods.workload, pods.pod.clone(), PodCount::Fixed(count))
}
