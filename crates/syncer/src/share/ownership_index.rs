//! Who holds which object. Each step is taken under one lock, so no two shares take it at once.

use std::collections::{BTreeMap, HashMap, HashSet};

use berth_placement_api::ManifestRef;
use berth_receiver::{Allocation, Listed, Wanted};

use super::{Cause, Contents, Entry, Item, Record, Share, Stage};

/// The records of all shares.
#[derive(Debug, Default)]
pub(crate) struct OwnershipIndex {
    pub(crate) records: BTreeMap<String, Record>,
    pub(crate) contents: Contents,
    /// The page and the generation at which each share last had the chance to claim its objects.
    heard: HashMap<String, (String, i64)>,
    /// The namespaces that are being checked for removal.
    closing: HashSet<String>,
}

/// What becomes of an object that a share lets go.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum ReleaseAction {
    /// No other share holds or wants it.
    Free,
    /// It stays, and is no longer this share's.
    Left,
    /// Another share lists it, and may be about to claim it.
    Wait,
}

impl OwnershipIndex {
    /// Starts a share's record, or brings its heading up to date.
    pub(crate) fn open(&mut self, name: &str, share: &Share, target_uid: &str) {
        let record = self.records.entry(name.to_owned()).or_default();
        let spec = share.spec();
        let is_taken_over =
            record.accepted.as_ref().is_none_or(|it| it.share.added_at == spec.added_at);
        if record.placement_uid != spec.placement_ref.uid && !is_taken_over {
            // Another placement of the same name has not had its Jobs run.
            for entry in record.entries.iter_mut().filter(|entry| entry.ending.is_some()) {
                (entry.ending, entry.applied) = (None, None);
            }
        }
        for entry in &mut record.entries {
            entry.host_path |= share.item(&entry.id).is_some_and(|item| item.host_path);
        }
        *record = Record {
            name: name.to_owned(),
            target_uid: target_uid.to_owned(),
            placement_uid: spec.placement_ref.uid.clone(),
            owner: spec.owner(),
            namespace: spec.member_namespace.clone(),
            workspace: Some(spec.placement_ref.workspace.clone()),
            orphaned: false,
            ..std::mem::take(record)
        };
    }

    /// Notes that a share's objects are to be let go, and never deleted.
    pub(crate) fn orphan(&mut self, name: &str) {
        if let Some(record) = self.records.get_mut(name) {
            record.orphaned = true;
        }
    }

    /// Notes that this generation has claimed all that it can.
    pub(crate) fn note_claimed(&mut self, listed: &Listed) {
        self.heard.insert(listed.share.name.clone(), order_of(listed));
    }

    pub(crate) fn forget(&mut self, name: &str) {
        self.records.remove(name);
        self.heard.remove(name);
        self.contents.forget(name);
    }

    /// Notes which objects of a share the hub asks for, and which it gives up without their data.
    pub(crate) fn reaffirm(&mut self, name: &str, share: &Share) {
        for entry in self.records.get_mut(name).into_iter().flat_map(|it| &mut it.entries) {
            let is_ending = share.spec().is_ending();
            let is_given_up = is_ending || share.item(&entry.id).is_none();
            // A workload that is dropped or renamed is no word on its claims.
            let may_delete = share.spec().delete_data && (is_ending || entry.is_data());
            entry.keeps_data = is_given_up && (entry.keeps_data || !may_delete);
        }
    }

    /// Enters an object in a share's record, unless another share holds it and wants it otherwise.
    pub(crate) fn claim(
        &mut self,
        name: &str,
        item: &Item,
        namespaced: bool,
        allocation: &Allocation,
    ) -> Result<(), Cause> {
        let Some(own) = self.records.get(name) else { return Ok(()) };
        let succeeds = |successor: &Record, predecessor: &Record| {
            let wanted = allocation.wanted(&successor.name, &own.target_uid);
            successor.owner == predecessor.owner
                && matches!(wanted, Wanted::Share(it) if !it.share.is_ending() && it.share.succeeds.contains(&predecessor.name))
        };
        let is_taken = |(other, entry): (&Record, &Entry)| {
            entry.content != item.content && succeeds(other, own)
        };
        if self.others(name, &item.id, namespaced).any(is_taken) {
            return Err(Cause::new(Cause::CONFLICT, "another placement has taken it over"));
        }
        let held = own.entry(&item.id);
        if held.is_some_and(|it| it.content == item.content && it.namespaced == namespaced) {
            return Ok(());
        }
        let owner = Some(&own.owner);
        let mut inherited = false;
        for (other, entry) in self.others(name, &item.id, namespaced) {
            if namespaced && Some(&other.owner) != owner {
                return Err(Cause::new(
                    Cause::CONFLICT,
                    "another tenant holds an object of this name",
                ));
            }
            inherited |=
                is_unallocated(other, own, allocation) && Stage::of(&item.id) >= Stage::Workloads;
            let wanted = allocation.wanted(&other.name, &own.target_uid);
            let insists = match &wanted {
                Wanted::Share(listed) if listed.share.is_ending() => false,
                Wanted::Share(listed) => self.contents.get(listed).is_none_or(|share| {
                    share.item(&item.id).is_some_and(|it| it.content == entry.content)
                }),
                // A share of this target runs on without its allocation.
                Wanted::Gone => other.target_uid == own.target_uid,
                Wanted::Unknown => true,
            };
            if insists && entry.content != item.content && !succeeds(own, other) {
                let holder = match wanted {
                    Wanted::Share(listed) if Some(&other.owner) == owner => {
                        format!("the placement {}", listed.share.placement_ref.name)
                    }
                    _ => "another placement".to_owned(),
                };
                let message = format!("{holder} holds it with other content: make the two equal");
                return Err(Cause::new(Cause::CONFLICT, message));
            }
        }
        let Some(record) = self.records.get_mut(name) else { return Ok(()) };
        let index = record.position(&item.id).unwrap_or_else(|index| {
            record
                .entries
                .insert(index, Entry { id: item.id.clone(), inherited, ..Entry::default() });
            index
        });
        let entry = &mut record.entries[index];
        entry.api_version.clone_from(&item.api_version);
        entry.content.clone_from(&item.content);
        entry.namespaced = namespaced;
        entry.host_path |= item.host_path;
        entry.is_described_as_stateless = item.is_described_as_stateless;
        // A set's templates cannot change, so the first are the ones that count.
        if entry.applied.is_none() {
            entry.claims.clone_from(&item.claims);
        }
        Ok(())
    }

    /// A share's own entry for a Job or a Pod, and then those of the other shares that hold it.
    pub(crate) fn holders<'a>(
        &'a self,
        name: &'a str,
        id: &'a ManifestRef,
    ) -> impl Iterator<Item = &'a Entry> {
        let own = self.records.get(name).and_then(|record| record.entry(id));
        own.into_iter().chain(self.others(name, id, true).map(|(_, entry)| entry))
    }

    /// Decides about an object that a share no longer wants. One that is `Left` is struck from its record.
    pub(crate) fn release(
        &mut self,
        name: &str,
        entry: &Entry,
        allocation: &Allocation,
    ) -> ReleaseAction {
        let Some(record) = self.records.get(name) else { return ReleaseAction::Left };
        let shared = (self.others(name, &entry.id, entry.namespaced))
            .filter(|(other, _)| !(entry.inherited && is_unallocated(other, record, allocation)))
            .any(|(other, _)| !entry.namespaced || other.owner == record.owner);
        if shared {
            self.remove_entry(name, &entry.id);
            return ReleaseAction::Left;
        }
        let may_claim = |other: &String| match allocation.wanted(other, &record.target_uid) {
            Wanted::Share(listed) => {
                !listed.share.is_ending()
                    && self.heard.get(other) != Some(&order_of(&listed))
                    && (!entry.namespaced || record.continues_in(&listed.share))
                    && self.contents.get(&listed).is_none_or(|it| it.item(&entry.id).is_some())
            }
            Wanted::Gone | Wanted::Unknown => false,
        };
        if allocation.names().any(|other| other != name && may_claim(other)) {
            ReleaseAction::Wait
        } else {
            ReleaseAction::Free
        }
    }

    pub(crate) fn remove_entry(&mut self, name: &str, id: &ManifestRef) {
        if let Some(record) = self.records.get_mut(name) {
            record.entries.retain(|entry| entry.id != *id);
        }
    }

    /// Counts a share among the users of its namespace, unless that is about to be removed.
    pub(crate) fn enter(&mut self, name: &str) -> bool {
        let record = self.records.get_mut(name).filter(|it| !self.closing.contains(&it.namespace));
        record.map(|record| record.entered = true).is_some()
    }

    /// Takes a share out of its namespace. If it is the last, nobody enters until [`Self::reopen`].
    pub(crate) fn leave(&mut self, name: &str) -> bool {
        let Some(record) = self.records.get(name).filter(|it| it.entered) else { return false };
        let namespace = record.namespace.clone();
        let last = !(self.records.values())
            .any(|other| other.name != name && other.entered && other.namespace == namespace);
        if last {
            self.closing.insert(namespace);
        } else if let Some(record) = self.records.get_mut(name) {
            record.entered = false;
        }
        last
    }

    pub(crate) fn reopen(&mut self, namespace: &str) {
        self.closing.remove(namespace);
    }

    /// The other shares that hold the same object.
    fn others<'a>(
        &'a self,
        name: &str,
        id: &ManifestRef,
        namespaced: bool,
    ) -> impl Iterator<Item = (&'a Record, &'a Entry)> {
        self.records.get(name).into_iter().flat_map(move |own| {
            self.records
                .values()
                .filter(move |it| it.name != own.name)
                .filter(move |it| !namespaced || it.namespace == own.namespace)
                .filter_map(move |it| Some((it, it.entry(id)?)))
        })
    }
}

fn order_of(listed: &Listed) -> (String, i64) {
    (listed.page_uid.clone(), listed.share.generation)
}

/// Whether `other` was placed for an earlier SyncTarget than `own`, and is no longer allocated.
fn is_unallocated(other: &Record, own: &Record, allocation: &Allocation) -> bool {
    other.target_uid != own.target_uid
        && matches!(allocation.wanted(&other.name, &own.target_uid), Wanted::Gone)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::share::fixtures::{config, page, share};

    #[derive(Default)]
    struct Member {
        ledger: OwnershipIndex,
        allocation: Allocation,
    }

    /// Each share is on a page of its own.
    fn page_of(name: &str) -> String {
        format!("page-{}", name.as_bytes()[0])
    }

    impl Member {
        /// The field `manifests` of `spec` is its content.
        fn bind(&mut self, name: &str, spec: &Value) {
            if !self.allocation.is_listed() {
                self.allocation.replace(Vec::new());
            }
            self.allocation.put(&page_of(name), Some(page(name, spec)));
            let manifests = spec["manifests"].as_array().cloned().unwrap_or_default();
            self.ledger.contents.keep(share(name, spec, manifests).into());
        }

        fn claim(&mut self, name: &str) -> Result<(), Cause> {
            let Wanted::Share(listed) = self.allocation.wanted(name, "t") else { panic!() };
            let share = self.ledger.contents.get(&listed).unwrap();
            self.ledger.open(name, &share, "t");
            self.ledger.note_claimed(&listed);
            self.ledger.claim(name, &share.items[0], true, &self.allocation)
        }

        fn release(&mut self, name: &str) -> ReleaseAction {
            self.allocation.remove(&page_of(name));
            let entry = self.ledger.records[name].entries[0].clone();
            self.ledger.release(name, &entry, &self.allocation)
        }
    }

    fn holding(value: &str) -> Value {
        json!({"manifests": [config("x", value)]})
    }

    #[test]
    fn a_shared_object_changes_when_all_agree_and_goes_with_the_last() {
        let mut member = Member::default();
        for name in ["a", "b"] {
            member.bind(name, &holding("1"));
            member.claim(name).unwrap();
        }
        member.bind("a", &holding("2"));
        assert!(member.claim("a").unwrap_err().message.starts_with("the placement b holds it"));
        member.bind("b", &holding("2"));
        assert_eq!((member.claim("a"), member.claim("b")), (Ok(()), Ok(())));
        assert_eq!(
            (member.release("a"), member.release("b")),
            (ReleaseAction::Left, ReleaseAction::Free)
        );
    }

    #[test]
    fn a_workload_of_an_earlier_target_goes_only_with_a_share_that_took_it_over() {
        let web = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "x"}});
        for (is_shared_before, release) in
            [(true, ReleaseAction::Left), (false, ReleaseAction::Free)]
        {
            let mut member = Member::default();
            for name in ["old", "new"].into_iter().take(1 + usize::from(is_shared_before)) {
                member.bind(name, &json!({"manifests": [web]}));
                member.claim(name).unwrap();
            }
            member.ledger.records.get_mut("old").unwrap().target_uid = "earlier".into();
            member.allocation.remove(&page_of("old"));
            member.bind("new", &json!({"manifests": [web]}));
            member.claim("new").unwrap();
            assert_eq!(member.release("new"), release);
        }
    }

    #[test]
    fn tenants_share_nothing_in_a_namespace() {
        let mut member = Member::default();
        member.bind("a", &holding("1"));
        member.bind("b", &json!({"tenant": "guest", "manifests": [config("x", "1")]}));
        member.claim("a").unwrap();
        assert_eq!(member.claim("b").unwrap_err().reason, "Conflict");
        assert_eq!(member.release("a"), ReleaseAction::Free);
    }

    #[test]
    fn an_object_passes_to_a_new_share_without_a_gap() {
        let mut member = Member::default();
        member.bind("a", &holding("1"));
        member.claim("a").unwrap();
        member.bind("b", &holding("2"));
        assert_eq!(member.release("a"), ReleaseAction::Wait);
        member.ledger.contents.forget("b");
        assert_eq!(member.release("a"), ReleaseAction::Wait, "its content may be about to be read");
        member.bind("b", &holding("2"));
        member.bind("a", &json!({"withdrawn": true}));
        member.claim("b").unwrap();
        assert_eq!(member.release("a"), ReleaseAction::Left);
    }

    #[test]
    fn nobody_enters_a_namespace_that_is_closing() {
        let mut member = Member::default();
        for name in ["a", "b"] {
            member.bind(name, &holding("1"));
            member.claim(name).unwrap();
            assert!(member.ledger.enter(name));
        }
        assert_eq!((member.ledger.leave("a"), member.ledger.leave("b")), (false, true));
        assert!(!member.ledger.enter("a"));
        member.ledger.reopen("shop");
        assert!(member.ledger.enter("a"));
    }
}
