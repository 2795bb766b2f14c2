//! The data that a member holds for tenants' objects, also after those are removed.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use berth_placement_api::{KeptVolume, ManifestRef, Time, WorkspacePath};
use serde::{Deserialize, Serialize};

use super::{Entry, Record};

/// A target's status lists no more than this.
pub(crate) const MOST_VOLUMES: usize = 2000;

/// The namespace and the name of a volume claim.
pub(crate) type ClaimName = (String, String);

/// The tenant's object that some data belongs to.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Holder {
    pub(crate) workspace: WorkspacePath,
    /// The tenant's namespace on the hub.
    pub(crate) namespace: String,
    pub(crate) object: ManifestRef,
}

impl Holder {
    /// `None` if the record does not say which workspace its share is of.
    pub(crate) fn of(record: &Record, entry: &Entry) -> Option<Self> {
        let (tenant, namespace) = record.owner.rsplit_once('/')?;
        let root = Some(WorkspacePath::root()).filter(|root| root.as_str() == tenant);
        let workspace = record.workspace.clone().or(root)?;
        Some(Self { workspace, namespace: namespace.to_owned(), object: entry.id.clone() })
    }
}

/// The data that an object left behind. It is stored on the member, so later versions must be able to read it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct KeptData {
    pub(crate) holder: Holder,
    pub(crate) claims: BTreeSet<ClaimName>,
    /// Whether it may have left data in a directory of a node, which berth cannot look at.
    pub(crate) host_path: bool,
    pub(crate) unused_since: Option<Time>,
}

/// Whether a target's status lists all the data that is kept.
pub(crate) fn are_listed(kept: &BTreeMap<Holder, KeptData>, listed: &[KeptVolume]) -> bool {
    let listed: BTreeSet<_> =
        listed.iter().map(|it| (&it.workspace, &it.namespace, &it.object)).collect();
    kept.keys().all(|it| listed.contains(&(&it.workspace, &it.namespace, &it.object)))
}

/// The list for a target's status. If it must be cut, what is in use stays, and then what was used last.
///
/// A description may be wrong, so an object that it calls stateless counts once it is among the `mounting`: the uids
/// from which pods with volume claims descend. It then stays as it was `listed`, since pods come and go.
pub(crate) fn list<'a>(
    records: impl Iterator<Item = &'a Record>,
    kept: &BTreeMap<Holder, KeptData>,
    mounting: &HashSet<&str>,
    listed: &[KeptVolume],
) -> Vec<KeptVolume> {
    let mut all: BTreeMap<_, _> =
        kept.iter().map(|(holder, data)| (holder.clone(), data.unused_since.clone())).collect();
    for record in records {
        let entries = record.entries.iter().filter(|it| it.applied.is_some() && it.has_data());
        for (entry, holder) in entries.filter_map(|it| Some((it, Holder::of(record, it)?))) {
            let is_it = |it: &KeptVolume| {
                (&it.workspace, &it.namespace, &it.object)
                    == (&holder.workspace, &holder.namespace, &holder.object)
            };
            let mounts = || entry.uid().is_some_and(|uid| mounting.contains(uid));
            if !entry.is_described_as_stateless || mounts() || listed.iter().any(is_it) {
                all.insert(holder, None);
            }
        }
    }
    let mut all: Vec<_> = all.into_iter().collect();
    if all.len() > MOST_VOLUMES {
        all.sort_by_key(|(_, since)| since.clone().map(std::cmp::Reverse));
        all.truncate(MOST_VOLUMES);
        all.sort();
    }
    let volume = |(holder, since): (Holder, _)| {
        let mut volume = KeptVolume::default();
        (volume.workspace, volume.namespace) = (holder.workspace, holder.namespace);
        (volume.object, volume.unused_since) = (holder.object, since);
        volume
    };
    all.into_iter().map(volume).collect()
}

#[cfg(test)]
mod tests {
    use berth_placement_api::Timestamp;
    use serde_json::{from_value, json};

    use super::*;

    /// As the first release stored it.
    fn record() -> Record {
        let entry =
            |group, kind| json!({"group": group, "kind": kind, "name": "db", "applied": {}});
        let mut set = entry("apps", "StatefulSet");
        set["claims"] = json!({"prefixes": ["data-db-"]});
        from_value(json!({"owner": "root/shop", "entries": [
            entry("", "PersistentVolumeClaim"), entry("apps", "Deployment"), set,
            entry("cert-manager.io", "Certificate"), entry("postgresql.cnpg.io", "Cluster"),
            {"kind": "PersistentVolumeClaim", "name": "never-applied"},
        ]}))
        .unwrap()
    }

    #[test]
    fn only_what_was_applied_and_holds_data_is_listed() {
        let volumes = list([record()].iter(), &BTreeMap::new(), &HashSet::new(), &[]);
        let kinds: Vec<_> = volumes.iter().map(|it| it.object.kind.as_str()).collect();
        assert_eq!(kinds, ["PersistentVolumeClaim", "StatefulSet", "Cluster"]);
        assert_eq!((volumes[0].workspace.as_str(), &*volumes[0].namespace), ("root", "shop"));
    }

    #[test]
    fn an_object_that_is_described_as_stateless_is_listed_once_its_pods_have_mounted_a_claim() {
        let entry = json!({"group": "example.com", "kind": "Db", "name": "db", "applied": {"uid": "db"}, "isDescribedAsStateless": true});
        let records: [Record; 1] =
            [from_value(json!({"owner": "root/shop", "entries": [entry]})).unwrap()];
        let with = |mounting: &[&str], listed: &[KeptVolume]| {
            list(records.iter(), &BTreeMap::new(), &mounting.iter().copied().collect(), listed)
        };
        assert_eq!(with(&["other"], &[]), []);
        let listed = with(&["db"], &[]);
        assert_eq!((listed.len(), with(&[], &listed)), (1, listed));
    }

    #[test]
    fn what_has_been_unused_longest_is_cut_first() {
        let data = |second: usize| {
            let holder = Holder { namespace: format!("{second:04}"), ..Holder::default() };
            let since = Time(Timestamp::from_second(second.try_into().unwrap()).unwrap());
            (holder.clone(), KeptData { holder, unused_since: Some(since), ..KeptData::default() })
        };
        let volumes =
            list([record()].iter(), &(0..MOST_VOLUMES).map(data).collect(), &HashSet::new(), &[]);
        let in_use = volumes.iter().filter(|it| it.unused_since.is_none()).count();
        assert_eq!((volumes.len(), in_use, &*volumes[0].namespace), (MOST_VOLUMES, 3, "0003"));
    }
}
