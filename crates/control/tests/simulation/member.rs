//! A model of a member cluster and its syncer.

use std::collections::BTreeMap;

use berth_control::{Address, Resource};
use berth_placement_api::layout::target_namespace;
use berth_placement_api::{PlacementKey, TargetKey};
use serde_json::{Value, json};

use crate::hub::{Hub, uid};
use crate::objects::{BAD_IMAGE, given, of_target, placement_of, pod_of};

#[derive(Debug)]
pub(crate) struct Member {
    /// That of its SyncTarget.
    pub(crate) uid: String,
    pub(crate) cpu: u64,
    /// While its syncer is silent, its pods stay as they are.
    pub(crate) is_silent: bool,
    pub(crate) is_sync_due: bool,
    /// By the name of the binding.
    pub(crate) apps: BTreeMap<String, App>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct App {
    pub(crate) placement: PlacementKey,
    /// The uid of the binding that it was last applied from.
    pub(crate) binding: String,
    pub(crate) pods: u64,
    pub(crate) ready: u64,
    /// Of each pod.
    pub(crate) cpu: u64,
    /// The digest of the manifests that all its pods run, once they do.
    runs: Value,
    /// The last revision at which it was Ready.
    ready_revision: Value,
    /// How it is reported if its binding goes, unless that has withdrawn it.
    unmatched: Option<Value>,
}

impl App {
    /// The replicas that it keeps without a binding.
    pub(crate) fn unbound_replicas(&self) -> u64 {
        self.unmatched.as_ref().map_or(0, |it| it["replicas"].as_u64().unwrap())
    }

    /// Takes one step towards a binding. As in a rolling update, a bad image leaves the old pods ready.
    fn advance(&mut self, binding: &Value) {
        let (wanted, (image, cpu)) = (given(binding), pod_of(binding));
        uid(binding).clone_into(&mut self.binding);
        let spec = &binding["spec"];
        self.unmatched = (spec["withdrawn"] != true).then(|| {
            let fields =
                ["placementRef", "tenant", "clusterUid", "memberNamespace", "revision", "replicas"];
            let mut share: Value = fields.into_iter().map(|it| (it, spec[it].clone())).collect();
            share["binding"] = binding["metadata"]["name"].clone();
            share
        });
        if self.ready > wanted {
            self.ready = wanted;
        } else if (self.pods, self.cpu) != (wanted, cpu) {
            (self.pods, self.cpu) = (wanted, cpu);
        } else if image != BAD_IMAGE {
            (self.ready, self.runs) = (wanted, binding["spec"]["digest"].clone());
            self.ready_revision = binding["spec"]["revision"].clone();
        }
    }

    fn status(&self, binding: &Value) -> Value {
        let (wanted, (image, cpu)) = (given(binding), pod_of(binding));
        let is_ready = self.ready == wanted && self.runs == binding["spec"]["digest"];
        let state = match image {
            _ if is_ready => "Ready",
            BAD_IMAGE => "Failing",
            _ => "Progressing",
        };
        let is_withdrawn = binding["spec"]["withdrawn"] == true;
        let conditions = [
            ("Applied", true),
            ("Ready", is_ready && !is_withdrawn),
            ("Removed", is_withdrawn && self.pods == 0),
        ];
        let status = |holds| if holds { "True" } else { "False" };
        // Pods of an earlier size count as one more that is still stopping.
        let stopping = u64::from(self.cpu != cpu && self.pods > 0);
        json!({
            "observedGeneration": binding["metadata"]["generation"],
            "replicas": self.pods.max(wanted + stopping),
            "readyReplicas": self.ready,
            "readyRevision": self.ready_revision,
            "objects": Vec::from_iter(binding["spec"].get("scaled").map(|it| json!({"object": it, "state": state, "reason": state}))),
            "conditions": conditions.map(|(type_, holds)| json!({"type": type_, "status": status(holds)})),
        })
    }
}

impl Member {
    pub(crate) fn new(uid: &str, cpu: u64) -> Self {
        Self {
            uid: uid.to_owned(),
            cpu,
            is_silent: false,
            is_sync_due: false,
            apps: BTreeMap::new(),
        }
    }

    pub(crate) fn bindings<'a>(
        &self,
        hub: &'a Hub,
        key: &TargetKey,
    ) -> Vec<(&'a Address, &'a Value)> {
        let namespace = target_namespace(&key.name);
        let own = hub.all(Resource::Binding).filter(|(address, binding)| {
            (&address.workspace, &address.namespace) == (&key.workspace, &namespace)
                && binding["spec"]["clusterUid"] == self.uid
        });
        own.map(|(address, binding)| (address, &**binding)).collect()
    }

    /// Takes one step towards the bindings and reports it, and says whether anything moved.
    pub(crate) fn sync(&mut self, hub: &mut Hub, key: &TargetKey) -> bool {
        let (bindings, before) = (self.bindings(hub, key), self.apps.clone());
        // A missing binding is no order to remove anything.
        let is_bound = |name: &String| bindings.iter().any(|(address, _)| address.name == *name);
        self.apps.retain(|name, app| is_bound(name) || app.unmatched.is_some());
        let unbound = self.apps.iter().filter(|(name, _)| !is_bound(name));
        let unmatched: Vec<_> = unbound.map(|(_, app)| app.unmatched.clone()).collect();
        let unmatched = json!((!unmatched.is_empty()).then_some(unmatched));
        let mut reports = Vec::new();
        for (address, binding) in bindings {
            if given(binding) > 0 && !has_its_secrets(hub, address, binding) {
                continue;
            }
            let app = self.apps.entry(address.name.clone()).or_insert_with(|| App {
                placement: placement_of(binding),
                binding: String::new(),
                pods: 0,
                ready: 0,
                cpu: 0,
                runs: Value::Null,
                ready_revision: Value::Null,
                unmatched: None,
            });
            app.advance(binding);
            let status = app.status(binding);
            reports.extend((binding["status"] != status).then(|| (address.clone(), status)));
        }
        for (address, status) in reports {
            hub.merge(&address, &json!({"status": status}));
        }
        hub.merge(&of_target(key), &json!({"status": {"unmatchedShares": unmatched}}));
        self.apps != before
    }
}

pub(crate) fn has_its_secrets(hub: &Hub, address: &Address, binding: &Value) -> bool {
    let manifests = binding["spec"]["manifests"].as_array().into_iter().flatten();
    manifests.filter(|manifest| manifest["kind"] == "Secret").all(|secret| {
        let name = secret["metadata"]["annotations"]["berth.dev/secret-copy"].as_str().unwrap();
        hub.get(&Address::new(Resource::SecretCopy, &address.workspace, &address.namespace, name))
            .is_some()
    })
}
