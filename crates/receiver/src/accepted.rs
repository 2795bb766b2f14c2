//! What a member has taken on of one share.

use berth_placement_api::AllocatedShare;
use serde::{Deserialize, Serialize};

use crate::{Listed, Wanted};

/// The last order for a share that was followed. It is stored on the member, so later versions must be able to read it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Accepted {
    /// The share, with the most that it may still take. It has no revision if the member has not recorded what it was given.
    pub share: AllocatedShare,
    /// The uid of the page that listed it.
    #[serde(default)]
    pub(crate) page_uid: String,
    /// The first checkpoint of the [`History`](crate::History) that covers its last change.
    #[serde(default)]
    pub(crate) checkpoint: i64,
}

impl Accepted {
    /// A share that runs, of which no more is known than this.
    pub fn found_running(share: AllocatedShare) -> Self {
        Self { share, ..Self::default() }
    }

    /// Whether berth has not begun to let go of it.
    pub(crate) fn is_managed(&self) -> bool {
        !self.share.orphaned
    }

    pub(crate) fn is_recorded(&self) -> bool {
        !self.share.revision.is_empty()
    }

    /// Whether the share is for the same tenant and namespace.
    fn continues_in(&self, share: &AllocatedShare) -> bool {
        self.share.owner() == share.owner() && self.share.member_namespace == share.member_namespace
    }

    /// Whether following a share would change none of its objects.
    pub(crate) fn runs(&self, share: &AllocatedShare) -> bool {
        let own = &self.share;
        // The name of the same manifests differs from one placement to the next.
        let is_same_content =
            own.content == share.content || own.placement_ref.uid != share.placement_ref.uid;
        is_same_content
            && own.is_ending() == share.is_ending()
            && (&own.revision, own.replicas) == (&share.revision, share.replicas)
    }

    /// Whether the member has had a later state of this very page.
    pub(crate) fn is_newer_than(&self, Listed { page_uid, share, .. }: &Listed) -> bool {
        let generation = self.share.generation;
        self.page_uid == *page_uid
            && (generation > share.generation
                || (generation == share.generation && !self.runs(share)))
    }

    /// Whether the share is of a placement that was applied after this one's, and so is no part of any backup.
    pub(crate) fn is_applied_again(&self, share: &AllocatedShare) -> bool {
        !share.is_ending()
            && self.continues_in(share)
            && share.placement_ref.uid != self.share.placement_ref.uid
            && share.added_at > self.share.added_at
    }
}

/// Whether following the hub would change nothing of a share.
pub(crate) fn agrees(accepted: Option<&Accepted>, wanted: &Wanted) -> bool {
    match (accepted.filter(|it| it.is_managed()), wanted) {
        (None, Wanted::Share(listed)) => listed.share.is_ending(),
        (None, Wanted::Gone | Wanted::Unknown) => true,
        (Some(accepted), Wanted::Share(listed)) if accepted.is_recorded() => {
            accepted.continues_in(&listed.share) && accepted.runs(&listed.share)
        }
        (Some(accepted), Wanted::Share(listed)) => {
            accepted.continues_in(&listed.share) && !listed.share.is_ending()
        }
        (Some(_), Wanted::Gone | Wanted::Unknown) => false,
    }
}
