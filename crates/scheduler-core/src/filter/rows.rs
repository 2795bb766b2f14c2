//! The built-in filters, in the order that gives each target its reason.

use berth_placement_api::matching::{NO_EXECUTE, NO_SCHEDULE, tolerates};
use berth_placement_api::{DivisionMode, Taint, Toleration};

use super::{Filter, Sieve};
use crate::{Context, Rejection, Slot, TargetSet};

const DEFAULT_FAILOVER_SECONDS: i64 = 60;

pub(super) struct Row(fn(&Context<'_>, &mut Sieve));

impl Filter for Row {
    #[inline]
    fn filter(&self, context: &Context<'_>, sieve: &mut Sieve) {
        self.0(context, sieve);
    }
}

pub(super) static BUILT_IN: [(Rejection, Row); 14] = [
    (Rejection::NotReady, Row(not_ready)),
    (Rejection::Draining, Row(draining)),
    (Rejection::Cordoned, Row(cordoned)),
    (Rejection::NoSyncer, Row(no_syncer)),
    (Rejection::SelectorMismatch, Row(selectors)),
    (Rejection::UntoleratedTaint, Row(taints)),
    (Rejection::NotPermitted, Row(cluster_scoped)),
    (Rejection::MissingApi, Row(apis)),
    (Rejection::PolicyDenied, Row(rules)),
    (Rejection::TooFar, Row(latency)),
    (Rejection::MissingTopologyLabel, Row(topology_labels)),
    (Rejection::AffinityUnmet, Row(affinity)),
    (Rejection::AntiAffinityConflict, Row(anti_affinity)),
    // Last, so that this reason says that nothing else is in the way.
    (Rejection::NotTrusted, Row(trust)),
];

fn is_add_on(context: &Context<'_>) -> bool {
    context.request.mode() == DivisionMode::Everywhere
}

fn incumbents<'a>(
    context: &Context<'a>,
    among: &'a TargetSet,
) -> impl Iterator<Item = Slot> + use<'a> {
    context.request.shares.iter().map(|share| share.slot).filter(|&slot| among.contains(slot))
}

fn not_ready(context: &Context<'_>, sieve: &mut Sieve) {
    let (silent, failover) = (&context.fleet.index.not_ready, &context.request.spec().failover);
    if is_add_on(context) || !failover.enabled.unwrap_or(!context.request.singleton) {
        return sieve.reject_newcomers(silent);
    }
    let grace = failover.after_seconds.unwrap_or(DEFAULT_FAILOVER_SECONDS);
    let holding = incumbents(context, silent).filter(|&slot| {
        context.fleet.target(slot).is_some_and(|target| {
            target.is_failover_paused()
                || sieve.still_holds(target.ready_changed_at(), grace, context.request.now)
        })
    });
    let holding = holding.collect();
    sieve.reject_but_hold(silent, &holding);
}

fn draining(context: &Context<'_>, sieve: &mut Sieve) {
    if !is_add_on(context) {
        sieve.reject(&context.fleet.index.draining);
    }
}

fn cordoned(context: &Context<'_>, sieve: &mut Sieve) {
    if !is_add_on(context) {
        sieve.reject_newcomers(&context.fleet.index.cordoned);
    }
}

fn trust(context: &Context<'_>, sieve: &mut Sieve) {
    sieve.reject(&context.request.surroundings.revoked);
    sieve.reject_newcomers(&context.request.surroundings.untrusted);
}

fn no_syncer(context: &Context<'_>, sieve: &mut Sieve) {
    if context.request.delivers {
        sieve.reject(&context.fleet.index.without_syncer);
    }
}

fn selectors(context: &Context<'_>, sieve: &mut Sieve) {
    let (fleet, spec) = (context.fleet, context.request.spec());
    if let Some(selector) = &spec.cluster_selector {
        sieve.keep(|set| fleet.narrow(set, selector));
    }
    if !spec.tiers.is_empty() {
        let mut unmatched = sieve.candidates.clone();
        for tier in &spec.tiers {
            let members = fleet.select(&unmatched, &tier.selector);
            unmatched.subtract(&members);
            sieve.tiers.push(members);
        }
        sieve.reject(&unmatched);
    }
    if spec.division.mode == DivisionMode::Weighted {
        let (mut unmatched, mut weighted) = (sieve.candidates.clone(), TargetSet::default());
        for entry in &spec.division.weights {
            let members = fleet.select(&unmatched, &entry.selector);
            unmatched.subtract(&members);
            if entry.weight > 0 {
                weighted.union_with(&members);
            }
        }
        sieve.keep_only(&weighted);
    }
}

/// How long a placement bears a taint.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tolerance {
    None,
    Seconds(i64),
    Always,
}

pub(crate) fn tolerance(tolerations: &[Toleration], taint: &Taint) -> Tolerance {
    let mut found = Tolerance::None;
    for toleration in tolerations.iter().filter(|toleration| tolerates(toleration, taint)) {
        found = match (toleration.toleration_seconds.filter(|_| taint.effect == NO_EXECUTE), found)
        {
            (None, _) => return Tolerance::Always,
            (Some(seconds), Tolerance::Seconds(other)) => Tolerance::Seconds(seconds.min(other)),
            (Some(seconds), _) => Tolerance::Seconds(seconds),
        };
    }
    found
}

fn taints(context: &Context<'_>, sieve: &mut Sieve) {
    let tolerations = &context.request.spec().tolerations;
    let mut barred = TargetSet::default();
    for (taint, tainted) in context.fleet.index.taints() {
        if matches!(taint.effect.as_str(), NO_SCHEDULE | NO_EXECUTE)
            && tolerance(tolerations, taint) != Tolerance::Always
        {
            if sieve.is_plain() {
                tainted.take_from(&mut sieve.candidates);
            } else {
                tainted.add_to(&mut barred);
            }
        }
    }
    let holding = incumbents(context, &barred).filter(|&slot| {
        let taints = context.fleet.target(slot).into_iter().flat_map(|target| &target.spec.taints);
        taints.filter(|taint| taint.effect == NO_EXECUTE).all(|taint| {
            match tolerance(tolerations, taint) {
                Tolerance::None => false,
                Tolerance::Always => true,
                Tolerance::Seconds(seconds) => {
                    let added = taint.time_added.as_ref().map(|time| time.0);
                    sieve.still_holds(added, seconds, context.request.now)
                }
            }
        })
    });
    let holding = holding.collect();
    sieve.reject_but_hold(&barred, &holding);
}

fn cluster_scoped(context: &Context<'_>, sieve: &mut Sieve) {
    if context.request.cluster_scoped {
        let (key, mut allowing) = (context.request.key, TargetSet::default());
        for tenant in [key.workspace.as_str(), &format!("{}/{}", key.workspace, key.namespace)] {
            if let Some(targets) = context.fleet.index.allowing_cluster_scoped(tenant) {
                targets.add_to(&mut allowing);
            }
        }
        sieve.keep_only(&allowing);
    }
}

fn apis(context: &Context<'_>, sieve: &mut Sieve) {
    let index = &context.fleet.index;
    for need in context.request.apis {
        let mut lacking = index.listing_apis.clone();
        index.serving(need).for_each(|(_, serving)| serving.take_from(&mut lacking));
        sieve.reject_newcomers(&lacking);
    }
}

fn rules(context: &Context<'_>, sieve: &mut Sieve) {
    for (index, rule) in context.request.surroundings.rules.iter().enumerate() {
        (sieve.reason, sieve.rule) = (Rejection::PolicyDenied, Some(index));
        if rule.on_entry {
            sieve.reject_newcomers(&rule.denied);
        } else {
            sieve.reject_but_hold(&rule.denied, &rule.spared);
        }
        sieve.reason = Rejection::PolicyError;
        sieve.reject_newcomers(&rule.failed);
    }
    sieve.rule = None;
}

fn latency(context: &Context<'_>, sieve: &mut Sieve) {
    let Some(latency) = &context.request.spec().latency else { return };
    let Some(most) = latency.max_milliseconds else { return };
    let mut far = sieve.candidates.clone();
    if let Some(latencies) = context.fleet.index.latencies(&latency.from) {
        latencies.remove_within(&mut far, crate::request::count(most));
    }
    sieve.reject_newcomers(&far);
}

fn topology_labels(context: &Context<'_>, sieve: &mut Sieve) {
    for entry in context.request.spread() {
        sieve.keep(|set| context.fleet.narrow_to_labelled(set, &entry.topology_key));
    }
}

fn affinity(context: &Context<'_>, sieve: &mut Sieve) {
    let request = &context.request;
    // A singleton that followed a peer's failover could run twice, just as by its own.
    let waits = request.singleton && request.spec().failover.enabled != Some(true);
    let holding = if waits { &context.fleet.index.not_ready } else { TargetSet::EMPTY };
    sieve.reject_but_hold(&request.surroundings.affinity_unmet, holding);
}

fn anti_affinity(context: &Context<'_>, sieve: &mut Sieve) {
    let surroundings = context.request.surroundings;
    let mut barred = surroundings.conflicts.clone();
    for slot in incumbents(context, &surroundings.conflicts) {
        barred.set(slot, surroundings.outranked.contains(slot));
    }
    sieve.reject(&barred);
}
