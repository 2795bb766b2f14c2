//! Writes one object.

use std::time::Duration;

use berth_placement_api::{ManifestRef, PodSecurity};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::apply::{ObjectLocation, being_deleted, refusal};
use super::deletion::ClaimKeeper;
use super::pass::{Attempts, LONGEST_PAUSE, Pass};
use super::strategy;
use crate::client::{Fault, backoff, escape, root_of, text};
use crate::member::Seen;
use crate::share::{Cause, Role, Share, grants, namespace, scrub};
use crate::status::{Health, Outcome};

/// Keeps `replicas` at its value from when the syncer lets go of it until an autoscaler takes it.
pub(super) const HANDOVER_MANAGER: &str = "berth-handover";
/// So many repairs in quick succession are made at once. More mean a fight with a controller, and are spaced out.
const PROMPT_REPAIRS: u32 = 5;

/// Makes an apply fail unless it meets the object with this uid, or with `None` no object at all.
pub(super) fn expect(body: &mut Value, uid: Option<&str>) {
    match uid {
        Some(uid) => body["metadata"]["uid"] = uid.into(),
        // No stored object has this version, and a server ignores it when it creates one.
        None => body["metadata"]["resourceVersion"] = "1".into(),
    }
}

pub(super) fn changed_meanwhile() -> Cause {
    Cause::new("Changing", "somebody changed it while it was being applied")
}

impl Pass<'_> {
    /// The outcome of an object that must not be written again yet.
    pub(super) fn paused(&mut self, id: &ManifestRef) -> Option<Outcome> {
        let attempts = self.memory.attempts.get(id)?;
        let pause = attempts.not_before.checked_duration_since(Instant::now())?;
        let outcome = attempts.refusal.clone().map_or_else(
            || {
                Outcome::Waiting(Cause::new(
                    "Contested",
                    "something on the member keeps changing it",
                ))
            },
            Outcome::Refused,
        );
        self.retry_in(pause);
        Some(outcome)
    }

    pub(super) fn note_attempt(&mut self, id: &ManifestRef, refusal: Option<Cause>) {
        let now = Instant::now();
        let before =
            self.memory.attempts.remove(id).filter(|it| now < it.not_before + LONGEST_PAUSE);
        if let Some(why) =
            refusal.as_ref().filter(|_| before.as_ref().is_none_or(|it| it.refusal != refusal))
        {
            tracing::warn!(object = ?id.to_string(), reason = why.reason, words = ?why.message, "refused");
        }
        let count = before.map_or(0, |it| it.count + 1);
        let pause = match (&refusal, count.checked_sub(PROMPT_REPAIRS)) {
            (Some(_), _) => backoff(count + 1, LONGEST_PAUSE),
            (None, Some(excess)) => backoff(excess, LONGEST_PAUSE),
            (None, None) => Duration::ZERO,
        };
        // A watch may have told of the object before its uid was in the record.
        self.retry_in(pause.max(Duration::from_millis(250)));
        self.memory
            .attempts
            .insert(id.clone(), Attempts { count, not_before: now + pause, refusal });
    }

    pub(super) async fn write(
        &mut self,
        share: &Share,
        place: ObjectLocation<'_>,
    ) -> Result<(Outcome, Option<Health>), Fault> {
        let item = place.item;
        let body = item.body(&share.spec().owner(), place.namespace);
        if let Some(why) = self.excessive_grant(share, &place, &body).await? {
            return Ok(self.refuse(&item.id, why));
        }
        let why = match self.send(share, &place, body).await {
            Ok(Some(seen)) => {
                self.note_applied(&place, &seen);
                return Ok((Outcome::Applied, Some(seen.health)));
            }
            Ok(None) => return Ok((Outcome::Waiting(being_deleted()), None)),
            Err(fault) if fault.is(409) => {
                return Ok((Outcome::Waiting(changed_meanwhile()), None));
            }
            Err(fault) if fault.is(403) && fault.to_string().contains("it is being terminated") => {
                return Ok((Outcome::Waiting(namespace::terminating(place.namespace)), None));
            }
            Err(Fault::Refused { code, reason, message }) => {
                if code == 404 {
                    self.context.cache().served.remove(&item.api_version);
                }
                let message =
                    item.data.as_ref().map_or(message.clone(), |data| scrub(&message, data));
                refusal(Fault::Refused { code, reason, message })?
            }
            Err(fault) => return Err(fault),
        };
        Ok(self.refuse(&item.id, why))
    }

    fn refuse(&mut self, id: &ManifestRef, why: Cause) -> (Outcome, Option<Health>) {
        self.context.metrics().count_object("refused");
        self.note_attempt(id, Some(why.clone()));
        (Outcome::Refused(why), None)
    }

    /// Why a role, or the binding of one, gives more than this tenant may have.
    async fn excessive_grant(
        &self,
        share: &Share,
        place: &ObjectLocation<'_>,
        body: &Value,
    ) -> Result<Option<Cause>, Fault> {
        let is_trusted = share.spec().cluster_scoped
            || self.target.spec.pod_security == Some(PodSecurity::Privileged);
        if is_trusted || place.item.id.group != grants::RBAC {
            return Ok(None);
        }
        let check = |rules: &Value| {
            grants::check(rules).or_else(|| self.unenforced.and_then(|_| grants::check_pods(rules)))
        };
        let (root, name) =
            (root_of(&place.item.api_version), escape(text(&body["roleRef"]["name"])));
        let path = match (place.item.id.kind.as_str(), text(&body["roleRef"]["kind"])) {
            ("RoleBinding", "ClusterRole") => format!("{root}/clusterroles/{name}"),
            ("RoleBinding", _) => format!("{root}/namespaces/{}/roles/{name}", place.namespace),
            _ => return Ok(check(&body["rules"])),
        };
        match self.context.member.get(&path).await {
            Ok(role) => Ok(role.and_then(|role| check(&role["rules"]))),
            Err(fault) => refusal(fault).map(Some),
        }
    }

    /// Returns the object as it is now, or `None` if the old one had to be deleted first.
    async fn send(
        &self,
        share: &Share,
        place: &ObjectLocation<'_>,
        mut body: Value,
    ) -> Result<Option<Seen>, Fault> {
        let (item, member) = (place.item, &self.context.member);
        if let Some(seen) = &place.seen {
            // An operator may take an edit of what still runs, as Kubernetes takes none of a Job.
            let is_editable = Role::of(&item.id) == Role::Custom && !seen.health.finished;
            if !item.run.is(&seen.state.run) && !seen.state.run.is_empty() && !is_editable {
                return self.make_way(place, seen, body).await.map(|()| None);
            }
            let is_released = body["spec"]["replicas"].is_null() && share.is_autoscaled(&item.id);
            if let Some(replicas) = seen.managed_replicas.filter(|_| is_released) {
                self.hand_over(place, seen, replicas, Some(&seen.version)).await?;
            }
        } else if let Some(replicas) = share.initial_replicas(&item.id)
            && body["spec"].as_object().is_some_and(|spec| !spec.contains_key("replicas"))
        {
            let mut first = body.clone();
            first["spec"]["replicas"] = replicas.into();
            expect(&mut first, None);
            let made = Seen::read(&place.served, &member.apply(&place.path(), &first).await?);
            self.hand_over(place, &made, replicas, None).await?;
            expect(&mut body, Some(&made.state.uid));
            return Ok(Some(Seen::read(&place.served, &member.apply(&place.path(), &body).await?)));
        }
        expect(&mut body, place.seen.as_ref().map(|seen| seen.state.uid.as_str()));
        let mut result = member.apply(&place.path(), &body).await;
        if let Some(field) = result.as_ref().err().and_then(|fault| strategy::blamed(fault, &body))
        {
            strategy::switch(member, &place.path(), field, &body).await?;
            result = member.apply(&place.path(), &body).await;
        }
        match (result, &place.seen) {
            (Err(fault), Some(seen))
                if Role::of(&item.id) == Role::Config && is_immutable(&fault) =>
            {
                self.make_way(place, seen, body).await.map(|()| None)
            }
            (result, _) => Ok(Some(Seen::read(&place.served, &result?))),
        }
    }

    /// A field that loses its last manager goes back to its default, which for `replicas` is 1.
    async fn hand_over(
        &self,
        place: &ObjectLocation<'_>,
        seen: &Seen,
        replicas: i64,
        version: Option<&str>,
    ) -> Result<(), Fault> {
        let item = place.item;
        let mut kept = json!({
            "apiVersion": item.api_version, "kind": item.id.kind, "spec": {"replicas": replicas},
            "metadata": {"name": item.id.name, "uid": seen.state.uid},
        });
        if let Some(version) = version {
            kept["metadata"]["resourceVersion"] = version.into();
        }
        self.context.member.apply_as(HANDOVER_MANAGER, &place.path(), &kept).await.map(drop)
    }

    /// Deletes an object that cannot be changed, once the member has said that it would take the new one.
    async fn make_way(
        &self,
        place: &ObjectLocation<'_>,
        old: &Seen,
        mut body: Value,
    ) -> Result<(), Fault> {
        if let Some(metadata) = body["metadata"].as_object_mut() {
            metadata.remove("uid");
        }
        let trial = format!(
            "{}?dryRun=All&fieldValidation=Strict",
            place.served.collection(place.namespace)
        );
        match self.context.member.post(&trial, &body).await {
            // The name is checked last, and the old object still counts against a quota.
            Err(fault) if fault.is(409) || fault.to_string().contains("exceeded quota") => {}
            other => drop(other?),
        }
        ClaimKeeper::new(self.context).delete(&place.served, old).await
    }

    fn note_applied(&mut self, place: &ObjectLocation<'_>, seen: &Seen) {
        let id = &place.item.id;
        let mut cache = self.context.cache();
        let record = cache.ledger.records.get_mut(self.name);
        let Some(entry) = record.and_then(|record| record.entry_mut(id)) else { return };
        let before = entry.applied.replace(seen.state.clone());
        entry.ending = None;
        if entry.claims.is_some() && entry.since.is_empty() {
            entry.since.clone_from(&seen.created);
        }
        drop(cache);
        let is_repair = before.is_some_and(|it| it.content == seen.state.content);
        let action = if is_repair { "repaired" } else { "applied" };
        tracing::info!(object = ?id.to_string(), namespace = place.namespace, "{action}");
        self.context.metrics().count_object(action);
        self.note_attempt(id, None);
    }
}

fn is_immutable(fault: &Fault) -> bool {
    fault.is(422) && fault.to_string().contains("immutable")
}
