//! Asks the member's Pod Security admission about a share's manifests, and remembers its answers.

use std::collections::BTreeMap;

use berth_placement_api::{ManifestRef, PodSecurity};
use serde_json::{Value, json};

use crate::client::{Fault, text};
use crate::context::Context;
use crate::share::namespace::{Namespace, terminating};
use crate::share::{Item, Role, Share, pod_security};
use crate::status::Outcome;

/// By object, the content and the level that were last asked about, and the answer.
#[derive(Debug, Default)]
pub(super) struct PodSecurityCache(BTreeMap<ManifestRef, (String, PodSecurity, Option<Outcome>)>);

impl PodSecurityCache {
    /// The outcome of a manifest that must not be applied.
    pub(super) async fn check(
        &mut self,
        context: &Context,
        level: PodSecurity,
        item: &Item,
    ) -> Result<Option<Outcome>, Fault> {
        let id = &item.id;
        if !Role::of(id).has_pods() && !berth_manifests::may_hide_pods(&id.group, &id.kind) {
            return Ok(None);
        }
        if let Some((.., answer)) =
            self.0.get(id).filter(|it| it.0 == item.content && it.1 == level)
        {
            return Ok(answer.clone());
        }
        let mut answer = None;
        for pod in pod_security::trial_pods(item) {
            answer = try_pod(context, level, &pod).await?;
            if answer.is_some() {
                break;
            }
        }
        // Any other answer may be different the next time.
        let is_final = answer
            .as_ref()
            .is_none_or(|it| matches!(it, Outcome::Refused(why) if why.reason == "Forbidden"));
        if is_final {
            self.0.insert(id.clone(), (item.content.clone(), level, answer.clone()));
        }
        Ok(answer)
    }

    /// Forgets the objects that a share no longer has.
    pub(super) fn retain(&mut self, share: &Share) {
        self.0.retain(|id, _| share.item(id).is_some());
    }
}

async fn try_pod(
    context: &Context,
    level: PodSecurity,
    pod: &Value,
) -> Result<Option<Outcome>, Fault> {
    let manifest = pod_security::namespace(level);
    let name = text(&manifest["metadata"]["name"]);
    let path = format!("/api/v1/namespaces/{name}");
    let known = context.cache().namespaces.get(name).cloned();
    let namespace =
        if let Some(known) = known.filter(|it| pod_security::unenforced(it, level).is_none()) {
            known
        } else {
            Namespace::read(&context.member.apply(&path, &manifest).await?)
        };
    if namespace.terminating {
        return Ok(Some(Outcome::Waiting(terminating(name))));
    }
    let trial = format!("{path}/pods?dryRun=All");
    let mut result = context.member.post(&trial, pod).await;
    if result
        .as_ref()
        .is_err_and(|it| it.to_string().contains("serviceaccount \"default\" not found"))
    {
        // The member's controller has not made it yet.
        let account =
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}});
        context.member.apply(&format!("{path}/serviceaccounts/default"), &account).await?;
        result = context.member.post(&trial, pod).await;
    }
    match result {
        Ok(_) => Ok(None),
        Err(Fault::Refused { code: ..500, message, .. }) => {
            Ok(pod_security::verdict(&message).map(Outcome::Refused))
        }
        Err(fault) => Err(Fault::Unreachable(fault.to_string())),
    }
}
