//! The kind PlacementBinding itself: a CRD, or on kcp a resource of the providers' export. It goes last.

use berth_hub::Hub;
use serde_json::{Value, json};

use super::{BINDING, bindings};
use crate::api::kinds::{CRD, EXPORT};
use crate::api::{Api, side_by_side};
use crate::error::if_allowed;
use crate::install::exports::PROVIDERS;
use crate::install::home::nearby_home;
use crate::json::Parts;
use crate::patience::some_of;
use crate::{Change, Error, Note, Notes, tree};

fn is_of_bindings(resource: &Value) -> bool {
    resource["name"] == BINDING.plural
}

/// Keeps the kind in the providers' export, which is among these objects, for as long as the stored export has it.
pub(crate) async fn keep_exported(api: &Api, objects: &mut [Value]) -> Result<(), Error> {
    let stored = api.get(EXPORT, "", PROVIDERS.name).await?.unwrap_or_default();
    let kept = stored.items("/spec/resources").iter().filter(|it| is_of_bindings(it));
    let export = objects.iter_mut().find(|it| EXPORT.is_of(it) && it.name() == PROVIDERS.name);
    if let Some(resources) = export.and_then(|it| it["spec"]["resources"].as_array_mut()) {
        resources.extend(kept.cloned());
    }
    Ok(())
}

/// Says what to run next, if the hub still has the kind after `init` has sent these objects.
pub(crate) async fn advise_after_init(hub: &Hub, sent: &[Value], notes: Notes<'_>) {
    let advice = if hub.is_kcp() {
        let is_exported =
            sent.iter().flat_map(|it| it.items("/spec/resources")).any(is_of_bindings);
        let advice = "The upgrade from PlacementBindings is not finished: replace the controller, and \
                      then run `berth migrate` in each workspace that has targets.";
        is_exported.then(|| advice.to_owned())
    } else {
        super::advice(hub, hub.workspace()).await
    };
    advice.into_iter().map(Note::Warning).for_each(notes);
}

/// Removes the kind if the whole hub has no binding left. Returns what is left to do.
pub(super) async fn remove(hub: &Hub, notes: Notes<'_>) -> Result<Vec<String>, Error> {
    let api = Api::of(hub);
    let mut strays: Vec<_> =
        bindings(&api, "").await?.iter().map(|it| it.namespace().to_owned()).collect();
    strays.dedup();
    if !strays.is_empty() {
        return Ok(vec![format!(
            "These namespaces hold PlacementBindings of clusters that have not joined: {}. Delete \
             them once no old syncer reads them, and then run `berth migrate` again.",
            some_of(&strays)
        )]);
    }
    if hub.is_kcp() {
        return stop_exporting(hub, notes).await;
    }
    let crd = CRD.bare("", &format!("{}.{}", BINDING.plural, BINDING.group()));
    api.delete(&crd, notes).await.map(|()| Vec::new())
}

/// Every provider shares the export, so only a user who can read all of them removes the kind from it.
async fn stop_exporting(hub: &Hub, notes: Notes<'_>) -> Result<Vec<String>, Error> {
    let Some(home) = nearby_home(hub).await? else { return Ok(Vec::new()) };
    let api = Api::at(hub, &home)?;
    let export = if_allowed(api.get(EXPORT, "", PROVIDERS.name).await)?.flatten();
    let export = export.filter(|it| it.items("/spec/resources").iter().any(is_of_bindings));
    let Some(export) = export else { return Ok(Vec::new()) };

    let tree = tree::walk(hub, &tree::top(hub)).await;
    let reads = tree.nodes.iter().map(|node| async {
        let found = if_allowed(bindings(&Api::at(hub, &node.path)?, "").await)?;
        Ok(found.is_none_or(|it| !it.is_empty()).then(|| node.path.to_string()))
    });
    let unread = tree.failures.iter().map(|(path, _)| path.to_string());
    let open: Vec<_> =
        side_by_side(reads.collect()).await?.into_iter().flatten().chain(unread).collect();
    if !open.is_empty() {
        return Ok(vec![format!(
            "Run `berth migrate` in these workspaces, which have PlacementBindings or which you may \
             not read: {}. At last, run it in {home} as a user who may read them all.",
            some_of(&open)
        )]);
    }
    let others = export.items("/spec/resources").iter().filter(|it| !is_of_bindings(it));
    let patch = json!({
        "metadata": {"resourceVersion": export["metadata"]["resourceVersion"]},
        "spec": {"resources": others.collect::<Vec<_>>()},
    });
    api.patch(EXPORT, "", PROVIDERS.name, &patch).await?;
    notes(Note::Changed(api.describe(EXPORT, "", PROVIDERS.name), Change::Configured));
    Ok(Vec::new())
}
