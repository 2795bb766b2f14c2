//! Taking berth off a member: its syncer, and what that has placed.

use std::time::Duration;

use berth_placement_api::layout::{HUB_CREDENTIALS, POD_SECURITY_PREFIX, SYNCER, SYSTEM_NAMESPACE};
use berth_syncer::{Leftover, Leftovers};

use super::join::is_for_target;
use super::objects;
use crate::api::Api;
use crate::api::kinds::{DEPLOYMENT, NAMESPACE, SECRET};
use crate::patience::{Awaited, Patience, some_of};
use crate::{Change, Error, Note, Notes};

/// What berth has left on a member for one target, as the member itself tells.
pub struct Remains {
    client: kube::Client,
    target: String,
    shares: Vec<Leftover>,
    /// Whether the syncer's objects there are this target's.
    has_syncer: bool,
}

impl Remains {
    /// Reads it. No hub is asked.
    ///
    /// # Errors
    /// If the member cannot be read.
    pub async fn read(member: kube::Client, target: &str) -> Result<Self, Error> {
        let secret =
            Api::member(member.clone()).get(SECRET, SYSTEM_NAMESPACE, HUB_CREDENTIALS).await?;
        Ok(Self {
            has_syncer: secret.is_some_and(|it| is_for_target(&it, target)),
            shares: leftovers(&member, target).await?.shares(),
            target: target.to_owned(),
            client: member,
        })
    }

    /// Whether there is neither a share nor a syncer.
    pub fn is_empty(&self) -> bool {
        self.shares.is_empty() && !self.has_syncer
    }

    /// A line for each share, and one for the syncer.
    pub fn describe(&self) -> Vec<String> {
        let line = |Leftover { share, objects, data, .. }: &Leftover| {
            let [objects, data] = [objects, data]
                .map(|all| all.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "));
            let stays = if data.is_empty() { data } else { format!(". These stay: {data}") };
            format!("{share}, in the namespace {}: {objects}{stays}", share.member_namespace)
        };
        let syncer =
            self.has_syncer.then(|| format!("the syncer of {}, and its rights", self.target));
        self.shares.iter().map(line).chain(syncer).collect()
    }

    /// The placements, in words, if there are any.
    pub(super) fn placements(&self) -> Option<String> {
        let names: Vec<_> = self.shares.iter().map(|it| it.share.to_string()).collect();
        (!names.is_empty()).then(|| some_of(&names))
    }

    /// Removes the syncer, and then each share. No volume is deleted.
    ///
    /// # Errors
    /// [`Error::Unfinished`], if something is not gone in time, or a syncer puts it back.
    pub async fn remove(&self, timeout: Duration, notes: Notes<'_>) -> Result<(), Error> {
        let (api, mut patience) = (Api::member(self.client.clone()), Patience::new(timeout, notes));
        if self.has_syncer {
            remove_syncer(&api, notes).await?;
        }
        let mut left = leftovers(&self.client, &self.target).await?;
        // The user has said yes to those that were listed.
        let is_listed =
            |found: &Leftover| self.shares.iter().any(|it| it.share.name == found.share.name);
        if !left.shares().iter().all(is_listed) {
            return Err(self.still_served());
        }
        loop {
            let awaited = left.remove().await.into_iter().map(|what| Awaited { what, why: None });
            match &awaited.collect::<Vec<_>>()[..] {
                [] => break,
                awaited => patience.wait_for_each(awaited).await?,
            }
        }
        if !leftovers(&self.client, &self.target).await?.shares().is_empty() {
            return Err(self.still_served());
        }
        for Leftover { share, .. } in &self.shares {
            notes(Note::Changed(format!("{share} on the member"), Change::Deleted));
        }
        Ok(())
    }

    fn still_served(&self) -> Error {
        Error::Unfinished(format!(
            "a syncer still places workloads for {} on this cluster: stop it, and run this again",
            self.target
        ))
    }
}

impl std::fmt::Debug for Remains {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Remains").field(&self.describe()).finish()
    }
}

async fn leftovers(member: &kube::Client, target: &str) -> Result<Leftovers, Error> {
    Leftovers::read(member.clone(), target).await.map_err(|it| Error::Declined(it.to_string()))
}

/// Deletes all that `join` has made on a member.
pub(super) async fn remove_syncer(member: &Api, notes: Notes<'_>) -> Result<(), Error> {
    // The namespace stays, since the cluster may also be the hub.
    let rights = objects::member_account().into_iter().rev().filter(|it| !NAMESPACE.is_of(it));
    let trials = ["baseline", "restricted"]
        .map(|level| NAMESPACE.bare("", &format!("{POD_SECURITY_PREFIX}{level}")));
    let syncer = std::iter::once(DEPLOYMENT.bare(SYSTEM_NAMESPACE, SYNCER));
    // The Secret goes last: it shows whose syncer this is, and one that still has rights would write it again.
    let secret = SECRET.bare(SYSTEM_NAMESPACE, HUB_CREDENTIALS);
    for object in syncer.chain(rights).chain(trials).chain([secret]) {
        member.delete(&object, notes).await?;
    }
    Ok(())
}
