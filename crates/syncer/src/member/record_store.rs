//! The records of shares, stored so that one write covers many.
//!
//! Small records share a ConfigMap, under a key each. A large one has a ConfigMap of its own, and keeps that.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use berth_placement_api::layout::hashed;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::records::{KEY, collection, config_map, list, put};
use crate::client::{Fault, Server, text};
use crate::share::Record;

const LABEL: &str = "berth.dev/record";
const LARGEST_SHARED: usize = 8 << 10;
const RECORDS_PER_MAP: usize = 32;
/// If another share's record is due so soon after a write, that is a burst, and the next write waits this long for more.
const BURST_PAUSE: Duration = Duration::from_millis(100);
/// A write that carries so many records needs no such help.
const FULL_BATCH: usize = RECORDS_PER_MAP / 2;

/// By the share's name, the text of its record, or `None` to delete that.
type Changes = BTreeMap<String, Option<String>>;

pub(crate) struct RecordStore {
    target: String,
    /// What waits for the next write.
    pending: Mutex<Changes>,
    /// Locked while a write is under way.
    places: tokio::sync::Mutex<RecordLocations>,
}

/// Where each record is, or may be after a write that failed.
#[derive(Default)]
struct RecordLocations {
    alone: BTreeSet<String>,
    /// The names of the shares, by the name of their ConfigMap.
    shared: BTreeMap<String, BTreeSet<String>>,
    /// When the last write ended, and whose records it carried.
    last_write: Option<(Instant, Vec<String>)>,
}

impl RecordStore {
    /// The store, and all the records in it.
    pub(crate) async fn open(member: &Server, target: &str) -> Result<(Self, Vec<Record>), Fault> {
        let (mut places, mut records) = (RecordLocations::default(), HashMap::new());
        let read = |map: Value| {
            let name = text(&map["metadata"]["name"]);
            for (key, stored) in map["data"].as_object().into_iter().flatten() {
                let record: Record = match serde_json::from_str(text(stored)) {
                    Ok(record) => record,
                    Err(error) => {
                        tracing::warn!(name, key, %error, "a record cannot be read, and is rebuilt from its share");
                        continue;
                    }
                };
                if key == KEY {
                    places.alone.insert(record.name.clone());
                    records.insert(record.name.clone(), record);
                } else {
                    places.shared.entry(name.to_owned()).or_default().insert(key.clone());
                    // If it has both places, it was on its way to one of its own.
                    records.entry(record.name.clone()).or_insert(record);
                }
            }
        };
        list(member, LABEL, target, read).await?;
        let (pending, places) = (Mutex::default(), places.into());
        Ok((Self { target: target.to_owned(), pending, places }, records.into_values().collect()))
    }

    /// Stores a share's record, or deletes it. What other shares store meanwhile goes in the same write.
    pub(crate) async fn save(
        &self,
        member: &Server,
        name: &str,
        record: Option<&Record>,
    ) -> Result<(), Fault> {
        self.pending().insert(name.to_owned(), record.map(|it| json!(it).to_string()));
        let mut places = self.places.lock().await;
        if !self.pending().contains_key(name) {
            return Ok(());
        }
        if let Some((ended, written)) = places.last_write.take()
            && written.iter().any(|other| other != name)
            && self.pending().len() < FULL_BATCH
        {
            sleep_until(ended + BURST_PAUSE).await;
        }
        let mut changes = std::mem::take(&mut *self.pending());
        let result = self.write(member, &mut places, &changes).await;
        if result.is_ok() {
            places.last_write = Some((Instant::now(), changes.into_keys().collect()));
        } else {
            // Each of the others finds its record still pending, and tries by itself.
            changes.remove(name);
            self.pending().extend(changes);
        }
        result
    }

    fn pending(&self) -> MutexGuard<'_, Changes> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn write(
        &self,
        member: &Server,
        places: &mut RecordLocations,
        changes: &Changes,
    ) -> Result<(), Fault> {
        let mut by_map: BTreeMap<String, Changes> = BTreeMap::new();
        for (name, record) in changes {
            let is_alone = places.alone.contains(name)
                || record.as_ref().is_some_and(|it| it.len() > LARGEST_SHARED);
            if is_alone {
                self.write_alone(member, places, name, record.as_deref()).await?;
            }
            let shared = record.clone().filter(|_| !is_alone);
            let map = places
                .map_of(name)
                .or_else(|| shared.is_some().then(|| places.assign(&self.target, name)));
            if let Some(map) = map {
                by_map.entry(map).or_default().insert(name.clone(), shared);
            }
        }
        for (map, changes) in by_map {
            let mut left = places.shared.get(&map).cloned().unwrap_or_default();
            left.retain(|name| changes.get(name).is_none_or(Option::is_some));
            self.write_shared(member, &map, changes, left.is_empty()).await?;
            places.shared.insert(map, left);
        }
        Ok(())
    }

    async fn write_alone(
        &self,
        member: &Server,
        places: &mut RecordLocations,
        name: &str,
        record: Option<&str>,
    ) -> Result<(), Fault> {
        let map = hashed(&format!("share-{name}"), &[&self.target, name]);
        if let Some(record) = record {
            places.alone.insert(name.to_owned());
            return put(member, &config_map(&map, LABEL, &self.target, &json!({KEY: record})))
                .await;
        }
        member.delete(&format!("{}/{map}", collection()), &json!({})).await?;
        places.alone.remove(name);
        Ok(())
    }

    async fn write_shared(
        &self,
        member: &Server,
        map: &str,
        mut changes: Changes,
        is_emptied: bool,
    ) -> Result<(), Fault> {
        let path = format!("{}/{map}", collection());
        if is_emptied {
            return member.delete(&path, &json!({})).await;
        }
        match member.patch(&path, &json!({"data": changes})).await {
            Err(fault) if fault.is(404) => {
                changes.retain(|_, record| record.is_some());
                put(member, &config_map(map, LABEL, &self.target, &json!(changes))).await
            }
            other => other.map(drop),
        }
    }
}

impl RecordLocations {
    fn map_of(&self, name: &str) -> Option<String> {
        self.shared.iter().find(|(_, names)| names.contains(name)).map(|(map, _)| map.clone())
    }

    /// Gives a record a place in a shared ConfigMap.
    fn assign(&mut self, target: &str, name: &str) -> String {
        let open = self.shared.iter().find(|(_, names)| names.len() < RECORDS_PER_MAP);
        let unused = || {
            let mut names =
                (0..=self.shared.len()).map(|it| hashed("shares", &[target, &it.to_string()]));
            names.find(|it| !self.shared.contains_key(it)).unwrap_or_default()
        };
        let map = open.map_or_else(unused, |(map, _)| map.clone());
        self.shared.entry(map.clone()).or_default().insert(name.to_owned());
        map
    }
}
