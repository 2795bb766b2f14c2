//! Deletes objects without letting the garbage collector take their volume claims.
//!
//! An operator, or the controller of a StatefulSet, makes itself a claim's owner again for as long as its object
//! lives. So an object that owns claims is deleted under a finalizer, which stops its controller and keeps the
//! garbage collector away. The finalizer goes once a later look finds that no claim has been taken back.

use std::collections::{BTreeSet, HashMap};

use berth_placement_api::ManifestRef;
use serde_json::json;

use crate::client::{Fault, Served, escape, group_of};
use crate::context::Context;
use crate::member::Seen;
use crate::member::claims::{self, claims_in, sets_in};
use crate::share::garbage_collection::NamespaceClaims;
use crate::share::volumes::ClaimName;
use crate::share::{Entry, Record, Role, Stage, marks};

/// The field manager of the finalizer.
pub(super) const FINALIZER_MANAGER: &str = "berth-keep-claims";
/// The time that a controller gets to finish what it began before its object was deleted.
const SETTLE_SECONDS: i64 = 2;

/// Deletes an object, and all that it owns.
pub(super) async fn delete(
    context: &Context,
    id: &ManifestRef,
    path: &str,
    uid: &str,
) -> Result<(), Fault> {
    // In the foreground a workload stays until its pods are gone, which even a restart cannot miss.
    let role = Role::of(id);
    let policy = if role.has_pods() && role != Role::Pod { "Foreground" } else { "Background" };
    delete_in(policy, context, id, path, uid).await
}

async fn delete_in(
    policy: &str,
    context: &Context,
    id: &ManifestRef,
    path: &str,
    uid: &str,
) -> Result<(), Fault> {
    let options = json!({"propagationPolicy": policy, "preconditions": {"uid": uid}});
    context.member.delete(path, &options).await?;
    tracing::info!(object = ?id.to_string(), "deleted");
    context.metrics().count_object("deleted");
    Ok(())
}

/// Finds and keeps the claims of objects. It reads each namespace once, so it must not outlive a pass.
pub(super) struct ClaimKeeper<'a> {
    context: &'a Context,
    surveys: HashMap<String, NamespaceClaims>,
}

impl<'a> ClaimKeeper<'a> {
    pub(super) fn new(context: &'a Context) -> Self {
        Self { context, surveys: HashMap::new() }
    }

    /// The claims around an object. Unless it `is_likely` to have some, they are read only if one has an owner.
    async fn survey(
        &mut self,
        namespace: &str,
        is_likely: bool,
    ) -> Result<Option<&NamespaceClaims>, Fault> {
        let any_is_owned = || {
            self.context.cache().claims.as_ref().is_none_or(|claims| {
                (claims.range((namespace.to_owned(), String::new())..))
                    .take_while(|((it, _), _)| namespace.is_empty() || it == namespace)
                    .any(|(_, is_owned)| *is_owned)
            })
        };
        if !self.surveys.contains_key(namespace) && (is_likely || any_is_owned()) {
            let survey = claims::survey(self.context, namespace).await?;
            self.surveys.insert(namespace.to_owned(), survey);
        }
        Ok(self.surveys.get(namespace))
    }

    /// The claims that hold an object's data.
    pub(super) async fn claims_of(
        &mut self,
        record: &Record,
        entry: &Entry,
    ) -> Result<BTreeSet<ClaimName>, Fault> {
        let in_namespace = |name: &String| (record.namespace.clone(), name.clone());
        if Role::of(&entry.id) == Role::Claim {
            return Ok([in_namespace(&entry.id.name)].into());
        }
        let uid = entry.uid().unwrap_or_default();
        let survey = self.survey(record.namespace_of(entry), makes_claims(&entry.id)).await?;
        let mut claims =
            survey.map(|it| it.claims_of(uid, entry.claims.as_ref())).unwrap_or_default();
        // Some operators make claims that nothing owns.
        if Stage::of(&entry.id) == Stage::Custom {
            let pods = self.context.cache().pods.under(&record.namespace, uid);
            claims.extend(pods.iter().flat_map(|pod| &pod.claims).map(in_namespace));
        }
        Ok(claims)
    }

    /// Takes the next step in deleting an object. If its claims cannot be orphaned, it is left as it is.
    pub(super) async fn delete(&mut self, served: &Served, seen: &Seen) -> Result<(), Fault> {
        if seen.deleted.is_some() && !seen.is_held {
            return Ok(());
        }
        let (context, uid) = (self.context, &seen.state.uid);
        let id = ManifestRef::new(group_of(&served.api_version), &served.kind, &seen.name);
        let survey = self.survey(&seen.namespace, seen.is_held || makes_claims(&id)).await?;
        let orphaning = survey.map(|it| it.orphaning(uid)).unwrap_or_default();
        // An operator may be about to undo what an earlier step did.
        let is_contested = orphaning.has_patches()
            || (Stage::of(&id) == Stage::Custom
                && survey.is_some_and(|it| !it.claims_of(uid, None).is_empty()));
        for ((namespace, name), patch) in &orphaning.sets {
            context
                .member
                .patch(&format!("{}/{}", sets_in(namespace), escape(name)), patch)
                .await?;
        }
        for ((namespace, name), patch) in &orphaning.claims {
            let path = format!("{}/{}", claims_in(namespace), escape(name));
            context.member.patch(&path, patch).await?;
            tracing::info!(claim = name, owner = ?id.to_string(), "orphaned, to keep its data");
        }
        let path = served.object(&seen.namespace, &seen.name);
        match seen.seconds_since_deletion() {
            None if is_contested || seen.is_held => {
                set_finalizer(context, served, seen, true).await?;
                // In the foreground, its dependents would go at once.
                delete_in("Background", context, &id, &path, uid).await
            }
            None => delete(context, &id, &path, uid).await,
            Some(..SETTLE_SECONDS) => Ok(()),
            Some(_) if orphaning.has_patches() || orphaning.is_pending => Ok(()),
            Some(_) => set_finalizer(context, served, seen, false).await,
        }
    }
}

fn makes_claims(id: &ManifestRef) -> bool {
    Role::of(id) == Role::StatefulSet || berth_manifests::may_hide_pods(&id.group, &id.kind)
}

/// Adds or removes [`marks::KEEP_CLAIMS`].
pub(super) async fn set_finalizer(
    context: &Context,
    served: &Served,
    seen: &Seen,
    is_set: bool,
) -> Result<(), Fault> {
    let mut metadata = json!({"name": seen.name, "uid": seen.state.uid});
    if is_set {
        metadata["finalizers"] = json!([marks::KEEP_CLAIMS]);
    }
    let body = json!({"apiVersion": served.api_version, "kind": served.kind, "metadata": metadata});
    let path = served.object(&seen.namespace, &seen.name);
    context.member.apply_as(FINALIZER_MANAGER, &path, &body).await.map(drop)
}
