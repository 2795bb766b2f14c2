//! A model of Argo CD: its generator, its application controller, and the pods that they lead to.

use std::collections::{BTreeMap, BTreeSet};

use berth_control::{Address, Resource};
use berth_placement_api::WorkspacePath;
use serde_json::{Value, json};

use crate::hub::Hub;

#[derive(Debug, Default)]
pub(crate) struct ArgoCd {
    /// The targets that are not among its clusters.
    pub(crate) unknown: BTreeSet<String>,
    /// Those on which no pod starts.
    pub(crate) broken: BTreeSet<String>,
    /// By Application.
    deployments: BTreeMap<Address, Deployment>,
}

#[derive(Debug, Default)]
struct Deployment {
    replicas: u64,
    ready: u64,
}

pub(crate) fn in_argocd(resource: Resource, name: &str) -> Address {
    Address::new(resource, &WorkspacePath::root(), "argocd", name)
}

fn application_spec(cluster: &str, replicas: &str) -> Value {
    let parameters = json!([{"name": "replicaCount", "value": replicas}]);
    json!({"source": {"helm": {"parameters": parameters}}, "destination": {"server": cluster}})
}

/// As in the guide, for the placement of this name in the namespace `shop`.
pub(crate) fn application_set(name: &str) -> Value {
    json!({"spec": {
        "generators": [{"clusterDecisionResource": {"name": format!("shop.{name}")}}],
        "template": {
            "metadata": {"name": format!("{name}-{{{{.clusterName}}}}")},
            "spec": application_spec("{{.server}}", "{{.replicas}}"),
        },
    }})
}

/// The ApplicationSet, and so the placement, of an Application.
pub(crate) fn set_of(application: &Address) -> &str {
    application.name.split_once('-').unwrap().0
}

pub(crate) fn applications(hub: &Hub) -> Vec<Address> {
    hub.all(Resource::Application).map(|(address, _)| address.clone()).collect()
}

impl ArgoCd {
    /// Has each ApplicationSet follow its copy. One that has no copy keeps its Applications.
    pub(crate) fn generate(&self, hub: &mut Hub) {
        let sets: Vec<_> =
            hub.all(Resource::ApplicationSet).map(|(it, _)| it.name.clone()).collect();
        for set in sets {
            let copy = hub.get(&in_argocd(Resource::PublishedDecision, &format!("shop.{set}")));
            let Some(listed) = copy.map(|it| it["status"]["decisions"].clone()) else { continue };
            let mut unwanted = applications(hub);
            unwanted.retain(|it| set_of(it) == set);
            for entry in listed.as_array().unwrap() {
                let [cluster, replicas] =
                    ["clusterName", "replicas"].map(|it| entry[it].as_str().unwrap());
                if self.unknown.contains(cluster) {
                    continue;
                }
                let address = in_argocd(Resource::Application, &format!("{set}-{cluster}"));
                unwanted.retain(|it| *it != address);
                let owners = json!([{"kind": "ApplicationSet", "name": set}]);
                let metadata = json!({"ownerReferences": owners, "finalizers": ["resources"]});
                let new =
                    json!({"metadata": metadata, "spec": application_spec(cluster, replicas)});
                if hub.merge(&address, &new).is_none() {
                    hub.put(&address, new);
                }
            }
            unwanted.iter().for_each(|it| hub.delete(it));
        }
    }

    /// Takes one Application one step further. It says what it has found before it acts on that.
    pub(crate) fn reconcile(&mut self, hub: &mut Hub, address: &Address) {
        let Value::Object(application) = hub.get(address).unwrap().clone() else { return };
        if application["metadata"].get("deletionTimestamp").is_some() {
            self.deployments.remove(address);
            return hub.set(address, None);
        }
        let (spec, deployment) =
            (&application["spec"], self.deployments.entry(address.clone()).or_default());
        let replicas = spec["source"]["helm"]["parameters"][0]["value"].as_str().unwrap();
        let replicas = replicas.parse().unwrap();
        if application.get("status").is_some_and(|it| it["sync"]["comparedTo"] == *spec) {
            let starts = !self.broken.contains(spec["destination"]["server"].as_str().unwrap());
            *deployment =
                Deployment { replicas, ready: replicas.min(deployment.ready + u64::from(starts)) };
        }
        let sync = if deployment.replicas == replicas { "Synced" } else { "OutOfSync" };
        let health =
            if deployment.ready == deployment.replicas { "Healthy" } else { "Progressing" };
        let status =
            json!({"sync": {"status": sync, "comparedTo": spec}, "health": {"status": health}});
        hub.merge(address, &json!({"status": status}));
    }

    /// The ready replicas of a placement.
    pub(crate) fn ready(&self, name: &str) -> u64 {
        self.deployments.iter().filter(|(it, _)| set_of(it) == name).map(|(_, it)| it.ready).sum()
    }
}
