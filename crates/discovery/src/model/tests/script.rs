//! Gives the model its inputs one by one, in orders that are hard to provoke on a real hub.

use std::time::{Duration, Instant};

use berth_control::{Event, Resource};
use berth_hub::{Change, Error, Key};
use berth_placement_api::WorkspacePath;
use serde_json::{Value, json};

use crate::Options;
use crate::kinds::{Export, Kind};
use crate::model::{DefinitionId, FeedId, Model, Order, Source};
use crate::probe::{DefinitionState, Finding, Probe, Verdict};

pub(super) struct Script {
    pub(super) model: Model,
    pub(super) now: Instant,
    /// What each list returns.
    pub(super) stored: Vec<(Source, Kind, Value)>,
    /// The shards that do not answer.
    pub(super) down: Vec<&'static str>,
    /// Whether kcp answers 503 for every logical cluster that is asked after.
    pub(super) is_migrating: bool,
    /// Whether every read of a CRD or an API binding finds it at once, with the uid `crd`.
    pub(super) reads_definitions: bool,
    pub(super) probes: Vec<Probe>,
    events: Vec<Event>,
}

pub(super) fn at(shard: &str, export: Export) -> Source {
    Source::Endpoint(format!("https://{shard}/{}", export.name()).into())
}

pub(super) fn object(cluster: &str, name: &str) -> Value {
    let uid = format!("{cluster}-{name}");
    json!({"metadata": {"name": name, "uid": uid, "resourceVersion": "1", "annotations": {"kcp.io/cluster": cluster}}})
}

pub(super) fn workspace(parent: &str, name: &str, cluster: &str) -> Value {
    let mut workspace = object(parent, name);
    workspace["metadata"]["uid"] = cluster.into();
    workspace["spec"] = json!({"cluster": cluster});
    workspace
}

pub(super) fn binding(cluster: &str, export: Export, accepted: bool, applied: bool) -> Value {
    let claims = |given: bool| {
        let all = export.resources().iter().filter(|_| given);
        all.map(|resource| json!({"resource": crate::plural(*resource), "state": "Accepted"}))
            .collect::<Value>()
    };
    let mut binding = object(cluster, export.name());
    binding["metadata"]["annotations"]["kcp.io/path"] = format!("root:bank:{cluster}").into();
    binding["spec"] = json!({"permissionClaims": claims(accepted)});
    binding["status"] = json!({"phase": "Bound", "appliedPermissionClaims": claims(applied)});
    binding
}

pub(super) fn terminating(mut object: Value) -> Value {
    object["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
    object
}

pub(super) fn slice(export: Export, shards: &[&str]) -> Value {
    let mut slice = object("home", export.name());
    slice["status"]["endpoints"] =
        shards.iter().map(|shard| json!({"url": at(shard, export).url()})).collect();
    slice
}

/// The CRD or the API binding that a probe reads.
pub(super) fn definition(probe: &Probe) -> Option<DefinitionId> {
    match probe {
        Probe::Crd(resource) => Some(DefinitionId::Crd(*resource)),
        Probe::ApiBinding { workspace, .. } => Some(DefinitionId::ApiBinding(workspace.clone())),
        _ => None,
    }
}

impl Script {
    pub(super) fn new(kcp: bool) -> Self {
        let now = Instant::now();
        let model = Model::new(kcp, WorkspacePath::root(), &Options::default(), now);
        Self {
            model,
            now,
            stored: Vec::new(),
            down: Vec::new(),
            is_migrating: false,
            reads_definitions: true,
            probes: Vec::new(),
            events: Vec::new(),
        }
    }

    /// On the shard `a`, `root`, `root:bank` and the provider `root:fleet`. On `b`, the tenant `root:bank:cards`.
    pub(super) fn kcp() -> Self {
        use Export::{Governance, Providers, Tenants};
        let mut script = Self::new(true);
        script.model.home = "root:berth".parse().unwrap();
        for (export, shard) in [(Governance, "a"), (Tenants, "b"), (Providers, "a")] {
            script.stored.push((Source::Home, Kind::Slices, slice(export, &[shard])));
        }
        for (shard, export, cluster) in [
            ("a", Governance, "root"),
            ("a", Governance, "bank"),
            ("a", Providers, "fleet"),
            ("b", Tenants, "cards"),
        ] {
            script.stored.push((
                at(shard, export),
                Kind::Memberships,
                binding(cluster, export, true, true),
            ));
        }
        for (shard, resource, object) in [
            ("a", Resource::Workspace, workspace("root", "bank", "bank")),
            ("a", Resource::Workspace, workspace("root", "fleet", "fleet")),
            ("a", Resource::Workspace, workspace("bank", "cards", "cards")),
            ("a", Resource::Target, object("fleet", "fra")),
            ("b", Resource::Placement, object("cards", "shop")),
            ("b", Resource::Secret, object("cards", "key")),
        ] {
            script.stored.push((
                at(shard, Export::of(resource).unwrap()),
                Kind::Objects(resource),
                object,
            ));
        }
        script
    }

    pub(super) fn started(mut self) -> Self {
        self.wait(61);
        self.allow();
        self.events.clear();
        self
    }

    /// Settles, and answers each new watch with a list.
    pub(super) fn settle(&mut self) {
        loop {
            let (events, orders) = self.model.settle(self.now);
            self.events.extend(events);
            if orders.is_empty() {
                return;
            }
            for order in orders {
                match order {
                    Order::Watch(id, source, kind) => self.list(id, &source, kind),
                    Order::Probe(Probe::Cluster(name)) => {
                        self.model.found(Finding::Cluster(name, !self.is_migrating), self.now);
                    }
                    Order::Probe(probe)
                        if self.reads_definitions && definition(&probe).is_some() =>
                    {
                        let state = Ok(DefinitionState::Serving("crd".into()));
                        let id = definition(&probe).unwrap();
                        self.model.found(Finding::Definition(id, state), self.now);
                    }
                    Order::Probe(probe) => self.probes.push(probe),
                    Order::Stop(_) => {}
                }
            }
        }
    }

    pub(super) fn wait(&mut self, seconds: u32) {
        for _ in 0..seconds {
            self.settle();
            self.now += Duration::from_secs(1);
        }
        self.settle();
    }

    fn list(&mut self, id: FeedId, source: &Source, kind: Kind) {
        self.model.take(id, Change::Listing, self.now);
        if self.down.iter().any(|shard| source.url().starts_with(&format!("https://{shard}/"))) {
            return self.model.take(id, Change::Lost(Error::Connect(String::new())), self.now);
        }
        for (_, _, object) in
            self.stored.iter().filter(|stored| stored.0 == *source && stored.1 == kind)
        {
            self.model.take(id, Change::Seen(Key::of(object).unwrap(), object.clone()), self.now);
        }
        self.model.take(id, Change::Listed, self.now);
        self.model.take(id, Change::Current, self.now);
    }

    /// Makes every watch list again.
    pub(super) fn relist(&mut self) {
        for ((source, kind), id) in self.model.feed_of.clone() {
            self.list(id, &source, kind);
        }
        self.settle();
    }

    pub(super) fn give(&mut self, source: &Source, kind: Kind, change: Change) {
        self.model.take(self.model.feed_of[&(source.clone(), kind)], change, self.now);
        self.settle();
    }

    pub(super) fn put(&mut self, source: &Source, kind: Kind, object: Value) {
        self.give(source, kind, Change::Seen(Key::of(&object).unwrap(), object));
    }

    pub(super) fn delete(&mut self, source: &Source, kind: Kind, last: Value) {
        self.give(source, kind, Change::Deleted(Key::of(&last).unwrap(), last));
    }

    /// Answers the probes that `finding` has an answer for, and drops the others. Returns how many it answered.
    pub(super) fn answer(&mut self, finding: impl Fn(Probe) -> Option<Finding>) -> usize {
        let findings: Vec<_> = self.probes.drain(..).filter_map(finding).collect();
        let count = findings.len();
        findings.into_iter().for_each(|finding| self.model.found(finding, self.now));
        self.settle();
        count
    }

    pub(super) fn allow(&mut self) -> usize {
        self.answer(|probe| match probe {
            Probe::Access { review, .. } => Some(Finding::Access(review, Some(true))),
            _ => None,
        })
    }

    pub(super) fn rule(&mut self, verdict: fn() -> Verdict) -> usize {
        self.answer(|probe| match probe {
            Probe::Object(ticket, _) => Some(Finding::Object(ticket, verdict())),
            Probe::Workspace(path, inquiry) => Some(Finding::NoWorkspace(path, inquiry.cluster)),
            _ => None,
        })
    }

    /// The events since the last call. A sight has a letter for each of governed, tenant and provider.
    pub(super) fn told(&mut self) -> Vec<String> {
        let show = |event| match event {
            Event::Seen(address, _) => format!("seen {}/{}", address.workspace, address.name),
            Event::Gone(address, _) => format!("gone {}/{}", address.workspace, address.name),
            Event::WorkspaceGone(path) => format!("gone {path}"),
            Event::Sight(path, sight) => {
                let parts = [(sight.governed, 'g'), (sight.tenant, 't'), (sight.provider, 'p')];
                format!(
                    "{path} {}{}",
                    String::from_iter(parts.map(|(on, letter)| if on { letter } else { '-' })),
                    if sight.hides_secrets { " without Secrets" } else { "" }
                )
            }
            Event::Access { tenant, access, .. } => format!("{tenant} {access:?}"),
            Event::CutOff(path, by) => format!("{path} is cut off by {by}"),
            Event::TenantBinding { workspace, is_bound } => {
                format!("{workspace} is bound: {is_bound}")
            }
            other => format!("{other:?}"),
        };
        self.events.drain(..).map(show).collect()
    }

    /// The same, but only the proofs that something is gone.
    pub(super) fn gone(&mut self) -> Vec<String> {
        self.told()
            .iter()
            .filter_map(|line| line.strip_prefix("gone ").map(str::to_owned))
            .collect()
    }
}
