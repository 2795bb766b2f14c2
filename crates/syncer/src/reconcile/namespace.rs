//! Enters a share's namespace, and removes it when the last share has left.

use berth_placement_api::ManifestRef;
use serde_json::Value;

use super::apply::refusal;
use super::deletion::delete;
use super::pass::Pass;
use super::write::{changed_meanwhile, expect};
use crate::client::{Fault, Source, escape, group_of, text};
use crate::member::discovery::Catalog;
use crate::share::namespace::{
    Namespace, NamespaceAction, access, is_trace, keeps_namespace, terminating,
};
use crate::share::{Share, pod_security};
use crate::status::Outcome;

fn path(name: &str) -> String {
    format!("/api/v1/namespaces/{}", escape(name))
}

fn id(name: &str) -> ManifestRef {
    ManifestRef::new("", "Namespace", name)
}

impl Pass<'_> {
    /// Returns the outcome of every object, if the share is kept out.
    pub(super) async fn enter_namespace(
        &mut self,
        share: &Share,
    ) -> Result<Option<Outcome>, Fault> {
        if !self.needs_namespace(share).await? {
            return Ok(None);
        }
        let name = &share.spec().member_namespace;
        let mut found = self.context.cache().namespaces.get(name).cloned();
        if matches!(access(found.as_ref(), share, &self.target.spec), NamespaceAction::Write(_)) {
            if let Some(outcome) = self.paused(&id(name)) {
                return Ok(Some(outcome));
            }
            found = self.read_namespace(name).await?;
        }
        let manifest = match access(found.as_ref(), share, &self.target.spec) {
            NamespaceAction::Refused(why) => return Ok(Some(Outcome::Refused(why))),
            NamespaceAction::Wait(why) => return Ok(Some(Outcome::Waiting(why))),
            NamespaceAction::Enter => {
                let level = self.target.spec.pod_security.unwrap_or_default();
                self.unenforced = found.as_ref().and_then(|it| pod_security::unenforced(it, level));
                None
            }
            NamespaceAction::Write(manifest) => Some(manifest),
        };
        if !self.context.cache().ledger.enter(self.name) {
            return Ok(Some(Outcome::Waiting(terminating(name))));
        }
        let Some(mut manifest) = manifest else { return Ok(None) };
        self.save().await?;
        expect(&mut manifest, found.as_ref().map(|it| it.uid.as_str()));
        let refused = match self.context.member.apply(&path(name), &manifest).await {
            Ok(_) => None,
            Err(fault) if fault.is(409) => return Ok(Some(Outcome::Waiting(changed_meanwhile()))),
            Err(fault) => Some(refusal(fault)?),
        };
        self.note_attempt(&id(name), refused.clone());
        Ok(refused.map(Outcome::Refused))
    }

    /// It does unless every kind is known to be cluster-scoped.
    async fn needs_namespace(&self, share: &Share) -> Result<bool, Fault> {
        for item in share.items.iter().filter(|item| item.validation_error().is_none()) {
            match self.context.served(&item.api_version, &item.id.kind).await {
                Ok(Some(served)) if !served.namespaced => {}
                Err(fault @ Fault::Unreachable(_)) => return Err(fault),
                _ => return Ok(true),
            }
        }
        Ok(false)
    }

    pub(super) async fn read_namespace(&self, name: &str) -> Result<Option<Namespace>, Fault> {
        Ok(self.context.member.get(&path(name)).await?.as_ref().map(Namespace::read))
    }

    pub(super) async fn leave_namespace(&self, name: &str) -> Result<(), Fault> {
        if !self.context.cache().ledger.leave(self.name) {
            return Ok(());
        }
        let result = self.remove_namespace(name).await;
        let mut cache = self.context.cache();
        if result.is_ok() {
            // The cache may not show yet that it is going.
            cache.namespaces.retain(|known, it| known != name || it.owner.is_none());
        }
        cache.ledger.reopen(name);
        result
    }

    async fn remove_namespace(&self, name: &str) -> Result<(), Fault> {
        let found = self.read_namespace(name).await?;
        let Some(found) = found.filter(|it| it.owner.is_some() && !it.terminating) else {
            return Ok(());
        };
        if let Some(object) = self.resident(name).await? {
            tracing::info!(namespace = name, holds = ?object, "the namespace is kept");
            return Ok(());
        }
        delete(self.context, &id(name), &path(name), &found.uid).await
    }

    /// Something in a namespace that must not go with it.
    async fn resident(&self, namespace: &str) -> Result<Option<String>, Fault> {
        let catalog = Catalog::read(&self.context.member).await?;
        if let Some(group) = catalog.stale.first() {
            let message =
                format!("cannot tell whether {namespace} is empty, since {group} does not answer");
            return Err(Fault::Unreachable(message));
        }
        for served in catalog.stored() {
            let (group, kind) = (group_of(&served.api_version), served.kind.as_str());
            if !served.namespaced || is_trace(group, kind) {
                continue;
            }
            let mut resident = None;
            let mut check = |object: Value| {
                if keeps_namespace(group, kind, &object["metadata"]) {
                    resident = Some(format!("{kind} {}", text(&object["metadata"]["name"])));
                }
            };
            let source = Source::new(served.collection(namespace)).metadata_only();
            self.context.member.list(&source, &mut check).await?;
            if resident.is_some() {
                return Ok(resident);
            }
        }
        Ok(None)
    }
}
