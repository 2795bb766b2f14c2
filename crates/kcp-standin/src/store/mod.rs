//! What every workspace stores, as each shard's etcd reports it.

pub(crate) mod etcd;
mod log;
pub(crate) mod selector;
mod server;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

pub(crate) use self::log::{Log, LogEntry};
pub(crate) use self::server::Server;
use crate::Shard;
use crate::json::{Lenient, fill_defaults, set};
use crate::kinds::{BINDINGS, CLUSTER_ANNOTATION, EXPORTS, Resource, SYSTEM_LABEL};

/// Where an object is within its workspace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub(crate) group: String,
    pub(crate) resource: String,
    pub(crate) namespace: String,
    pub(crate) name: String,
}

impl Key {
    fn unnamespaced((group, resource): Resource, name: &str) -> Self {
        Self {
            group: group.into(),
            resource: resource.into(),
            namespace: String::new(),
            name: name.into(),
        }
    }

    /// Reads `[group/]resource/[namespace/]name`. Kubernetes stores most of its own kinds without the group.
    fn parse(path: &str, object: &Value) -> Option<Self> {
        let group = object["apiVersion"].as_str()?.split_once('/').map_or("", |(group, _)| group);
        let path = path.strip_prefix(&format!("{group}/")).unwrap_or(path);
        let (resource, _) = path.split_once('/')?;
        let namespace = object["metadata"]["namespace"].text().into();
        Some(Self {
            namespace,
            ..Self::unnamespaced((group, resource), object["metadata"]["name"].as_str()?)
        })
    }

    pub(crate) fn kind(&self) -> Resource<'_> {
        (&self.group, &self.resource)
    }
}

/// One version of an object.
#[derive(Debug)]
pub(crate) struct Stored {
    pub(crate) cluster: String,
    pub(crate) key: Key,
    /// The identity hash of the export through which its kind is served, or empty.
    pub(crate) identity: String,
    pub(crate) object: Value,
}

impl Stored {
    pub(crate) fn metadata(&self) -> &Value {
        &self.object["metadata"]
    }

    pub(crate) fn spec(&self) -> &Value {
        &self.object["spec"]
    }

    pub(crate) fn status(&self) -> &Value {
        &self.object["status"]
    }

    pub(crate) fn is_deleting(&self) -> bool {
        !self.metadata()["deletionTimestamp"].is_null()
    }

    pub(crate) fn is_system(&self) -> bool {
        !self.metadata()["labels"][SYSTEM_LABEL].is_null()
    }
}

/// A kind that a workspace has from an export.
#[derive(Clone, Debug)]
pub(crate) struct Bound {
    /// The APIBinding that brought it.
    pub(crate) binding: String,
    pub(crate) identity: String,
    pub(crate) schema: Arc<Value>,
}

/// A logical cluster.
#[derive(Debug)]
pub(crate) struct Cluster {
    pub(crate) name: String,
    pub(crate) path: String,
    pub(crate) shard: Shard,
    /// The uid of its Workspace.
    pub(crate) owner: String,
    /// Its API server, once that is set up.
    pub(crate) server: Option<Server>,
    /// Cuts the connections into it.
    pub(crate) closing: CancellationToken,
    pub(crate) bound: BTreeMap<(String, String), Bound>,
    pub(crate) objects: BTreeMap<Key, Arc<Stored>>,
}

impl Cluster {
    pub(crate) fn all<'a>(&'a self, kind: Resource<'a>) -> impl Iterator<Item = &'a Stored> {
        let from = self.objects.range(Key::unnamespaced(kind, "")..);
        from.take_while(move |(key, _)| key.kind() == kind).map(|(_, stored)| &**stored)
    }

    pub(crate) fn get(&self, kind: Resource, name: &str) -> Option<&Stored> {
        self.objects.get(&Key::unnamespaced(kind, name)).map(|stored| &**stored)
    }

    pub(crate) fn bound(&self, (group, name): Resource) -> Option<&Bound> {
        self.bound.get(&(group.to_owned(), name.to_owned()))
    }

    /// Its binding to an export.
    pub(crate) fn binding(&self, export: &Stored) -> Option<&Stored> {
        self.all(BINDINGS).find(|binding| {
            binding.spec()["reference"]["export"]["name"] == export.key.name
                && binding.status()["apiExportClusterName"] == export.cluster
        })
    }
}

/// Every logical cluster, and each shard's log.
#[derive(Debug, Default)]
pub(crate) struct World {
    pub(crate) clusters: BTreeMap<String, Cluster>,
    pub(crate) logs: [Log; 2],
}

impl World {
    /// Finds a logical cluster by its name, or by a path that starts with a name.
    pub(crate) fn find(&self, path: &str) -> Option<&Cluster> {
        let Some((first, rest)) = path.split_once(':') else { return self.clusters.get(path) };
        let path = format!("{}:{rest}", self.clusters.get(first)?.path);
        self.clusters.values().find(|cluster| cluster.path == path)
    }

    pub(crate) fn on(&self, shard: Shard) -> impl Iterator<Item = &Cluster> {
        self.clusters.values().filter(move |cluster| cluster.shard == shard)
    }

    /// The export that a `{path, name}` in `from` refers to.
    pub(crate) fn export<'a>(&'a self, from: &'a Cluster, reference: &Value) -> Option<&'a Stored> {
        let home = match reference["path"].text() {
            "" => from,
            path => self.find(path)?,
        };
        home.get(EXPORTS, reference["name"].text())
    }

    pub(crate) fn export_of(&self, binding: &Stored) -> Option<&Stored> {
        self.export(self.clusters.get(&binding.cluster)?, &binding.spec()["reference"]["export"])
    }

    /// Takes in the next event of a shard's etcd.
    pub(crate) fn record(&mut self, shard: Shard, event: etcd::Event) {
        let revision = event.revision;
        let change = self.apply(event);
        self.logs[shard.index()].append(revision, change);
    }

    fn apply(&mut self, event: etcd::Event) -> Option<LogEntry> {
        let etcd::Event { key, revision, deleted, mut object } = event;
        let (name, path) = key.trim_start_matches('/').split_once('/')?;
        let cluster = self.clusters.get_mut(name)?;
        let key = Key::parse(path, &object)?;
        let bound = cluster.bound(key.kind());
        if let Some(bound) = bound {
            let versions = bound.schema["spec"]["versions"].items();
            if let Some(version) = versions.iter().find(|version| version["storage"] == true) {
                fill_defaults(&mut object, &version["schema"]);
            }
        }
        set(&mut object, &["metadata", "resourceVersion"], revision.to_string());
        set(&mut object, &["metadata", "annotations", CLUSTER_ANNOTATION], name);
        let identity = bound.map(|bound| bound.identity.clone()).unwrap_or_default();
        let stored =
            Arc::new(Stored { cluster: name.to_owned(), key: key.clone(), identity, object });
        Some(if deleted {
            LogEntry { revision, before: cluster.objects.remove(&key), after: None }
        } else {
            LogEntry {
                revision,
                before: cluster.objects.insert(key, stored.clone()),
                after: Some(stored),
            }
        })
    }
}
