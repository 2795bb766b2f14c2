//! All that berth holds back, each with the command that releases it.

use std::collections::BTreeSet;

use berth_placement_api::conditions::{BRAKED, FAILOVER_PAUSED, HELD, find};
use berth_placement_api::remove_orphaned_command;
use berth_placement_api::{Condition, HoldReason, PlacementDecision, TargetKey};

use super::{BULLETS, Kept, Overview, cause_of, entries, name};
use crate::layout::{Page, Text, Tone};
use crate::words::count;

/// One change that is held back. Neither part is escaped.
struct Held {
    subject: String,
    /// It follows the subject, and ends with the command.
    words: String,
    /// Whether it ends by itself.
    is_timed: bool,
}

impl Overview {
    /// A sentence for each change that berth holds back, which ends with the command that releases it.
    pub fn held_back(&self) -> Vec<String> {
        all(self).into_iter().map(|it| format!("{} {}", it.subject, it.words)).collect()
    }
}

pub(super) fn print(page: &mut Page, overview: &Overview) {
    let line = |Held { subject, words, is_timed }| {
        let subject = (if is_timed { Tone::Strong } else { Tone::Warn }).of(subject).then(" ");
        // A command that is broken over two lines cannot be pasted.
        match words.rsplit_once("run: ") {
            Some((what, command)) => {
                subject.then(what).then("run: ").then(Tone::Accent.of(command).unbroken())
            }
            None => subject.then(Text::from(&words)),
        }
    };
    page.bullets("Held back", BULLETS, all(overview).into_iter().map(line).collect());
}

/// What one command releases for many placements comes first, and what ends by itself last.
fn all(overview: &Overview) -> Vec<Held> {
    let braked = overview.policies.iter().filter_map(|Kept { workspace, object }| {
        let braked = find(&object.status.conditions, BRAKED).filter(|it| it.status == "True")?;
        let subject = format!("The policy {}", name(workspace, &object.metadata));
        Some(Held { subject, words: format!("is braked: {}", braked.message), is_timed: false })
    });
    let targets = overview.targets.iter().flat_map(|Kept { workspace, object }| {
        let subject = || format!("The cluster {}", name(workspace, &object.metadata));
        let mut holds = held(&object.status.conditions, subject);
        // An edit that would move nothing has no condition.
        if holds.is_empty() && object.has_unaccepted_edit() {
            let words = format!(
                "is held: {}: The last edit of its labels or taints reaches its running shares \
                 once such edits have stopped. To accept it now, run: berth acknowledge",
                HoldReason::TargetEditsSettling
            );
            holds.push(Held { subject: subject(), words, is_timed: true });
        }
        holds
    });
    let placements = overview.placements.iter().flat_map(|Kept { workspace, object }| {
        held(&object.status.conditions, || name(workspace, &object.metadata))
    });
    let orphans = overview.orphaned.iter().filter_map(orphaned);
    let mut all: Vec<_> = paused(overview)
        .into_iter()
        .chain(braked)
        .chain(targets)
        .chain(placements)
        .chain(orphans)
        .collect();
    all.sort_by_key(|it| it.is_timed);
    all
}

/// The condition has a line for each hold.
fn held(conditions: &[Condition], subject: impl Fn() -> String) -> Vec<Held> {
    let causes = find(conditions, HELD).filter(|it| it.status == "True").map(cause_of);
    let hold = |cause: &str| {
        let reason = cause.split(':').next().and_then(HoldReason::named);
        let is_timed = reason.is_some_and(HoldReason::is_timed);
        Held { subject: subject(), words: format!("is held: {cause}"), is_timed }
    };
    causes.iter().flat_map(|it| it.lines()).map(hold).collect()
}

fn paused(overview: &Overview) -> Option<Held> {
    let mut paused = BTreeSet::new();
    for placement in &overview.placements {
        let shares = entries(&placement.object).0.iter().filter(|it| it.reason == FAILOVER_PAUSED);
        paused.extend(shares.map(|it| TargetKey::new(&it.workspace, &it.cluster_name)));
    }
    for Kept { workspace, object } in
        overview.targets.iter().filter(|it| it.object.is_failover_paused())
    {
        paused.extend(object.metadata.name.as_ref().map(|it| TargetKey::new(workspace, it)));
    }
    // These have a hold of their own, with another cause and another command.
    for Kept { workspace, object } in &overview.targets {
        let held =
            find(&object.status.conditions, HELD).and_then(|it| HoldReason::named(&it.reason));
        if let (Some(HoldReason::TargetNamespaceLost), Some(name)) = (held, &object.metadata.name) {
            paused.remove(&TargetKey::new(workspace, name));
        }
    }
    let words = format!(
        "is paused for {}, because most became unreachable together. To move the shares of one that \
         is really lost, run: berth drain {}",
        count(paused.len(), "cluster"),
        paused.first()?,
    );
    Some(Held { subject: "Failover".to_owned(), words, is_timed: false })
}

fn orphaned(Kept { workspace: home, object: decision }: &Kept<PlacementDecision>) -> Option<Held> {
    let of = decision.spec.placement_ref.as_ref()?;
    let (again, place) = if home.is_root() && of.workspace.is_root() {
        ("Apply it again", String::new())
    } else {
        (
            "Run `berth enable` in its workspace and apply it again",
            format!(" as berth's operator, in the workspace {home}"),
        )
    };
    let what = match decision.spec.targets().len() {
        0 => format!("Nothing of it runs. {again} to go on. To forget it{place}"),
        clusters => format!(
            "Its workloads are still on {}. {again} to manage them. To remove them{place}",
            count(clusters, "cluster")
        ),
    };
    let words = format!(
        "is held: {}: The placement went with its CRD or its API binding, or lost its successor. {what}, run: {}",
        HoldReason::Orphaned,
        remove_orphaned_command(decision.metadata.name.as_ref()?),
    );
    Some(Held { subject: of.key().to_string(), words, is_timed: false })
}
