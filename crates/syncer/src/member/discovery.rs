//! The kinds that the member serves.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use berth_placement_api::ServedApi;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::client::{Fault, Served, Server, group_of, items, root_of, text};
use crate::context::Context;

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                          application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";

/// One reading of a server's discovery.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Catalog {
    /// Each kind in each version, the preferred first, and whether its objects are stored.
    kinds: Vec<(Served, bool)>,
    /// The groups whose own server did not answer.
    pub(crate) stale: Vec<String>,
}

impl Catalog {
    pub(crate) async fn read(server: &Server) -> Result<Self, Fault> {
        let mut catalog = Self::default();
        for root in ["/api", "/apis"] {
            let groups = server.read(root, AGGREGATED).await?;
            if items(&groups["items"]).is_empty() {
                let message = "it lists no API groups: a member needs Kubernetes 1.27 or later";
                return Err(Fault::Unreachable(message.to_owned()));
            }
            items(&groups["items"]).iter().for_each(|group| catalog.add(group));
        }
        Ok(catalog)
    }

    fn add(&mut self, group: &Value) {
        let name = text(&group["metadata"]["name"]);
        for version in items(&group["versions"]) {
            if version["freshness"] == "Stale" {
                self.stale.push(name.to_owned());
            }
            let api_version = format!("{name}/{}", text(&version["version"]));
            for resource in items(&version["resources"]) {
                let served = Served {
                    api_version: api_version.trim_start_matches('/').to_owned(),
                    kind: text(&resource["responseKind"]["kind"]).to_owned(),
                    resource: text(&resource["resource"]).to_owned(),
                    namespaced: resource["scope"] == "Namespaced",
                    has_status: (items(&resource["subresources"]).iter())
                        .any(|it| it["subresource"] == "status"),
                };
                let can = |verb: &str| items(&resource["verbs"]).iter().any(|it| it == verb);
                if !served.kind.is_empty() {
                    self.kinds.push((served, can("list") && can("delete")));
                }
            }
        }
    }

    /// Each kind whose objects are stored, in its preferred version.
    pub(crate) fn stored(&self) -> Vec<&Served> {
        let mut kinds = BTreeMap::new();
        for (served, _) in self.kinds.iter().filter(|(_, stored)| *stored) {
            kinds.entry((group_of(&served.api_version), &served.kind)).or_insert(served);
        }
        kinds.into_values().collect()
    }

    /// The list for a target's status. A group that did not answer stays as it was `before`.
    pub(crate) fn apis(&self, before: &[ServedApi]) -> Vec<ServedApi> {
        let mut apis = BTreeMap::new();
        for (served, _) in &self.kinds {
            let group = group_of(&served.api_version);
            let api: &mut ServedApi = apis.entry((group, served.kind.as_str())).or_default();
            (api.group, api.kind) = (group.to_owned(), served.kind.clone());
            api.resource.clone_from(&served.resource);
            api.versions.extend(served.api_version.rsplit('/').next().map(str::to_owned));
        }
        for api in before.iter().filter(|api| self.stale.contains(&api.group)) {
            apis.insert((&api.group, &api.kind), api.clone());
        }
        apis.into_values().collect()
    }
}

/// Asks the server about one version of one group.
pub(crate) async fn kinds_of(server: &Server, api_version: &str) -> Result<Vec<Served>, Fault> {
    let list = server.get(&root_of(api_version)).await?.unwrap_or_default();
    let names = items(&list["resources"]).iter().map(|it| text(&it["name"]));
    let with_status: BTreeSet<_> = names.filter_map(|it| it.strip_suffix("/status")).collect();
    let resources = items(&list["resources"]).iter().filter(|it| !text(&it["name"]).contains('/'));
    let kinds = resources.map(|resource| Served {
        api_version: api_version.to_owned(),
        kind: text(&resource["kind"]).to_owned(),
        resource: text(&resource["name"]).to_owned(),
        namespaced: resource["namespaced"] == true,
        has_status: with_status.contains(text(&resource["name"])),
    });
    Ok(kinds.collect())
}

const LONGEST_PAUSE: Duration = Duration::from_mins(1);

/// Keeps the catalog and the version current. A reading counts once the next agrees with it,
/// because a server that has just started, or just got a CRD, lists only some of its kinds.
pub(crate) async fn follow(context: Arc<Context>) {
    let (mut last, mut pause) = (None, LONGEST_PAUSE);
    loop {
        let read = async {
            let version = context.member.get("/version").await?.unwrap_or_default();
            let catalog = Catalog::read(&context.member).await?;
            Ok::<_, Fault>(Arc::new((catalog, text(&version["gitVersion"]).to_owned())))
        };
        match read.await {
            Ok(reading) => {
                let is_confirmed = last.as_ref() == Some(&reading);
                last = Some(reading.clone());
                if is_confirmed || context.cache().discovered.is_none() {
                    let mut cache = context.cache();
                    if cache.discovered.as_ref() != Some(&reading) {
                        cache.served.clear();
                        cache.news.troubled = true;
                        context.inventory_changed.notify_one();
                        context.shares_changed.notify_one();
                    }
                    cache.discovered = Some(reading);
                }
                if is_confirmed {
                    let _ = timeout(pause, context.kinds_changed.notified()).await;
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
            }
            Err(error) => {
                tracing::warn!(%error, "cannot discover the member's APIs; keeping the last list");
                // The server may be restarting, and can then give the same short list twice.
                pause = Duration::from_millis(250);
                sleep(Duration::from_secs(4)).await;
            }
        }
        sleep(Duration::from_secs(1)).await;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_group_that_does_not_answer_keeps_its_kinds() {
        let widgets = json!([{"resource": "widgets", "responseKind": {"kind": "Widget"}}]);
        let read = |versions: Value, before: &[ServedApi]| {
            let mut catalog = Catalog::default();
            catalog.add(&json!({"metadata": {"name": "example.com"}, "versions": versions}));
            catalog.apis(before)
        };
        let good = json!([{"version": "v2", "resources": widgets}, {"version": "v1", "resources": widgets}]);
        let good = read(good, &[]);
        assert_eq!(good[0].versions, ["v2", "v1"]);
        assert_eq!(read(json!([{"version": "v2", "freshness": "Stale"}]), &good), good);
        assert_eq!(read(json!([{"version": "v2", "freshness": "Current"}]), &good), []);
    }
}
