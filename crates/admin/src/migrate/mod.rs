//! The migration of what the first release stored: a PlacementBinding for each share, and copies of Secrets beside it.
//!
//! A syncer of that release removes every pod whose binding disappears. So a target is migrated in two steps:
//!
//! 1. Its bindings are turned into content and pages. Only then may its syncer read pages, and that right
//!    marks the step as done. It is never repeated, since the bindings are out of date from then on.
//! 2. Once a new syncer has answered, its bindings, its copies and its old rights are deleted.

mod binding;
mod controller;
mod definition;

use std::collections::{BTreeMap, HashMap};

use berth_hub::Hub;
use berth_manifests::{PackedContent, content_names};
use berth_placement_api::layout::{
    CONTENT_NAMESPACE, SYNCER, SYSTEM_NAMESPACE, page_name, target_namespace,
};
use berth_placement_api::limits::SHARES_PER_PAGE;
use berth_placement_api::names::{SECRET_COPY, SECRET_LABEL};
use berth_placement_api::{
    Delivery, PlacementDecisionSpec, PlacementKey, TargetAllocation, TargetKey, WorkspacePath,
};
use serde::Deserialize;
use serde_json::{Value, json};

use self::binding::{Converted, Stored};
pub(crate) use self::definition::{advise_after_init, keep_exported};
use crate::api::kinds::{ALLOCATION, CRD, DECISION, NAMESPACE, PLACEMENT, ROLE, SECRET, TARGET};
use crate::api::{Api, Kind, side_by_side};
use crate::error::{if_allowed, or_unserved};
use crate::fleet::objects;
use crate::install::content;
use crate::install::home::nearby_home;
use crate::json::Parts;
use crate::patience::some_of;
use crate::rbac::{READ, rule, subresource_rule};
use crate::{Change, Error, Note, Notes, pages};

const BINDING: Kind = Kind { name: "PlacementBinding", plural: "placementbindings", ..ALLOCATION };

/// Migrates the targets of the kubeconfig's workspace from PlacementBindings to TargetAllocations, as far as
/// is safe now. Returns what is left to do, in sentences. Repeat it until nothing is.
///
/// # Errors
/// If [`init`](crate::init) has not upgraded the hub, a controller of the first release leads, or the hub refuses.
pub async fn migrate(hub: &Hub, notes: Notes<'_>) -> Result<Vec<String>, Error> {
    let api = &Api::of(hub);
    if !hub.is_kcp() {
        // On a cluster that is no hub, there would seem to be nothing left to do.
        api.list(TARGET, "", "").await?;
    }
    let names = content::joined_targets(api).await?;
    let reads = names.iter().map(|name| Target::read(api, name));
    let mut targets = side_by_side(reads.collect()).await?;
    targets.retain(|it| it.progress != Progress::Done);

    if targets.iter().any(|it| it.progress == Progress::Unconverted) {
        let converter = Converter::prepare(hub, notes).await?;
        let due = targets.iter().filter(|it| it.progress == Progress::Unconverted);
        side_by_side(due.map(|it| converter.convert(it)).collect()).await?;
    }
    let (answered, waiting): (Vec<_>, Vec<_>) =
        targets.into_iter().partition(|it| it.progress == Progress::Answered);
    side_by_side(answered.iter().map(|it| clean_up(api, it, notes)).collect()).await?;
    if waiting.is_empty() {
        return definition::remove(hub, notes).await;
    }
    let waiting: Vec<_> = waiting.into_iter().map(|it| it.name.to_owned()).collect();
    Ok(vec![format!(
        "Replace the syncers of these clusters, and then run `berth migrate` again: {}. \
         Until then nothing new is delivered to them, and their PlacementBindings must stay.",
        some_of(&waiting)
    )])
}

/// Says what to run, if the targets of a workspace are not fully migrated, as far as the user may know.
pub(crate) async fn advice(hub: &Hub, workspace: &WorkspacePath) -> Option<String> {
    let api = Api::at(hub, workspace).ok()?;
    if !api.serves(BINDING).await.ok()? {
        return None;
    }
    // kcp goes on serving a kind that has left its export.
    if hub.is_kcp() {
        let is_new = |it: &Value| it["spec"]["noSyncer"] == true || has_new_syncer(it);
        let targets = api.list(TARGET, "", "").await.ok()?;
        if targets.iter().all(is_new) && api.list(BINDING, "", "").await.ok()?.is_empty() {
            return None;
        }
    }
    let place = if hub.is_kcp() { format!(" in {workspace}") } else { String::new() };
    Some(format!(
        "The upgrade from PlacementBindings is not finished, and nothing new is delivered to a \
         cluster that is not upgraded: run `berth migrate`{place}, which says what is left to do."
    ))
}

/// Refuses to give a target the rights that would mark it as converted, while it is not.
pub(crate) async fn check_converted(api: &Api, name: &str) -> Result<(), Error> {
    if Target::read(api, name).await?.progress != Progress::Unconverted {
        return Ok(());
    }
    Err(Error::Declined(format!("{name} has not been migrated yet: run `berth migrate` first")))
}

/// Only a syncer that reads pages answers a claim.
fn has_new_syncer(target: &Value) -> bool {
    !target.text("/status/observedClaim").is_empty()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    /// Its syncer may not read pages.
    Unconverted,
    /// Its syncer may still be an old one.
    Converted,
    /// Its syncer is a new one, and something old is left.
    Answered,
    Done,
}

struct Target<'a> {
    name: &'a str,
    namespace: String,
    progress: Progress,
}

impl<'a> Target<'a> {
    async fn read(api: &Api, name: &'a str) -> Result<Self, Error> {
        let namespace = target_namespace(name);
        let role = api.get(ROLE, &namespace, SYNCER).await?.unwrap_or_default();
        let may_read =
            |kind: Kind| role.items("/rules").iter().any(|it| it["resources"][0] == kind.plural);
        let progress = if may_read(BINDING) && !may_read(ALLOCATION) {
            Progress::Unconverted
        } else if !may_read(BINDING) && bindings(api, &namespace).await?.is_empty() {
            Progress::Done
        } else if api.get(TARGET, "", name).await?.is_some_and(|it| has_new_syncer(&it)) {
            Progress::Answered
        } else {
            Progress::Converted
        };
        Ok(Self { name, namespace, progress })
    }
}

async fn bindings(api: &Api, namespace: &str) -> Result<Vec<Value>, Error> {
    or_unserved(api.list(BINDING, namespace, "").await)
}

async fn copies(api: &Api, namespace: &str) -> Result<Vec<Value>, Error> {
    api.list(SECRET, namespace, &format!("{SECRET_LABEL}={SECRET_COPY}")).await
}

/// The first step, with what all targets need for it.
struct Converter<'a> {
    api: Api,
    /// By the target's name and the decision's, as far as the user may read the decisions.
    deliveries: HashMap<(String, String), Delivery>,
    /// The uid of the WorkloadPlacement CRD, which kcp does not have.
    definition_uid: Option<String>,
    notes: Notes<'a>,
}

impl<'a> Converter<'a> {
    async fn prepare(hub: &Hub, notes: Notes<'a>) -> Result<Self, Error> {
        let api = Api::of(hub);
        let has_content =
            hub.is_kcp() || api.get(NAMESPACE, "", CONTENT_NAMESPACE).await?.is_some();
        if !has_content || !api.serves(ALLOCATION).await? {
            let cure =
                "the hub is not upgraded yet: run the new `berth init`, or `helm upgrade`, first";
            return Err(Error::Declined(cure.to_owned()));
        }
        let home = Api::at(hub, &nearby_home(hub).await?.unwrap_or_default())?;
        controller::check_is_not_old(&home, &api, notes).await?;
        let mut definition_uid = None;
        if hub.is_kcp() {
            api.ensure(&content::objects(), notes).await?;
        } else {
            let name = format!("{}.{}", PLACEMENT.plural, PLACEMENT.group());
            definition_uid = api.get(CRD, "", &name).await?.map(|it| it.uid().to_owned());
        }
        let decisions = if_allowed(or_unserved(home.list(DECISION, SYSTEM_NAMESPACE, "").await))?;
        let mut deliveries = HashMap::new();
        for decision in decisions.iter().flatten() {
            let Ok(spec) = PlacementDecisionSpec::deserialize(&decision["spec"]) else { continue };
            for delivery in spec.deliveries() {
                let TargetKey { workspace, name } = &delivery.target;
                if workspace == hub.workspace() {
                    deliveries.insert((name.to_string(), decision.name().to_owned()), delivery);
                }
            }
        }
        Ok(Self { api, deliveries, definition_uid, notes })
    }

    async fn convert(&self, Target { name, namespace, .. }: &Target<'_>) -> Result<(), Error> {
        let api = &self.api;
        let stored = Stored::new(bindings(api, namespace).await?, &copies(api, namespace).await?);
        let mut converted = Vec::new();
        for first in stored.first_parts() {
            let described = api.describe(BINDING, namespace, first.name());
            let delivery = self.deliveries.get(&((*name).to_owned(), first.name().to_owned()));
            let mut it = (stored.convert(first, delivery))
                .map_err(|cause| Error::Declined(format!("{described} is malformed: {cause}")))?;
            it.share.definition_uid.clone_from(&self.definition_uid);
            if it.content.is_none() && !it.share.withdrawn {
                (self.notes)(Note::Warning(format!(
                    "{described} lacks a part or the copy of a Secret: its pods keep running, and \
                     the controller delivers its manifests again"
                )));
            }
            converted.push(it);
        }
        // A controller soon deletes content that no page lists. So it is stored a page at a time, and checked afterwards.
        for batch in converted.chunks(SHARES_PER_PAGE) {
            self.store_contents(batch).await?;
            pages::add(api, name, batch.iter().map(|it| it.share.clone()).collect()).await?;
            self.store_contents(batch).await?;
        }
        // A syncer answers for the first page, also if that is empty.
        let empty = json!({"spec": {"clusterName": name}});
        create_unless_present(api, &ALLOCATION.object(namespace, &page_name(0), empty)).await?;
        let by_name = converted.iter().map(|it| (it.share.name.as_str(), it)).collect();
        for page in pages::read(api, name).await? {
            carry_reports(api, &page, &by_name).await?;
        }

        // The old syncer goes on keeping its shares as they are, until it is replaced.
        let old_rules = [
            rule(READ, BINDING),
            rule(READ, SECRET),
            subresource_rule(&["patch", "update"], BINDING, "status"),
        ];
        let mut role = objects::syncer_role(name);
        role["rules"] = role.items("/rules").iter().cloned().chain(old_rules).collect();
        api.ensure(&[content::binding(name), role], &|_| {}).await?;
        (self.notes)(Note::Changed(api.describe(TARGET, "", name), Change::Migrated));
        Ok(())
    }

    async fn store_contents(&self, batch: &[Converted]) -> Result<(), Error> {
        for Converted { share, content, .. } in batch {
            let Some(content) = content else { continue };
            store(&self.api, &share.placement_ref.key(), content).await?;
        }
        Ok(())
    }
}

async fn store(api: &Api, key: &PlacementKey, content: &PackedContent) -> Result<(), Error> {
    for (index, _) in content_names(content.reference()).enumerate() {
        create_unless_present(api, &content.secret(key, index)).await?;
    }
    Ok(())
}

async fn create_unless_present(api: &Api, object: &Value) -> Result<(), Error> {
    match api.create(object).await {
        Err(error) if error.has_code(409) => Ok(()),
        other => other.map(drop),
    }
}

/// Gives a page the old syncer's reports. No syncer may write its status yet, so nothing is overwritten.
async fn carry_reports(
    api: &Api,
    page: &TargetAllocation,
    converted: &BTreeMap<&str, &Converted>,
) -> Result<(), Error> {
    let shares = page.spec.shares.iter();
    let reports: Vec<_> =
        shares.filter_map(|it| converted.get(it.name.as_str())?.report_on(it)).collect();
    if reports.is_empty() {
        return Ok(());
    }
    let ready = format!("{}/{}", reports.len(), page.spec.shares.len());
    let [namespace, name] =
        [&page.metadata.namespace, &page.metadata.name].map(|it| it.as_deref().unwrap_or_default());
    api.patch_status(ALLOCATION, namespace, name, json!({"shares": reports, "ready": ready})).await
}

/// The second step. The rights go last, since they show that it is unfinished.
async fn clean_up(api: &Api, target: &Target<'_>, notes: Notes<'_>) -> Result<(), Error> {
    let Target { name, namespace, .. } = target;
    for copy in copies(api, namespace).await? {
        api.delete(&copy, &|_| {}).await?;
    }
    for binding in bindings(api, namespace).await? {
        api.delete_of_kind(BINDING, &binding, &|_| {}).await?;
    }
    api.apply(&objects::syncer_role(name), false).await?;
    notes(Note::Changed(format!("the PlacementBindings of {name}"), Change::Deleted));
    Ok(())
}
