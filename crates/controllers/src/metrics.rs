//! What the controller counts. No label holds the name of an object.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use berth_control::{Answer, Resource};
use berth_discovery::plural;
use berth_placement_api::layout;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels = Vec<(&'static str, String)>;

/// The metrics of a controller. Clones share them, and the default is in no registry.
#[derive(Clone, Debug)]
pub struct Metrics(Arc<All>);

#[derive(Debug)]
struct All {
    leader: Family<Labels, Gauge>,
    decisions: Counter,
    decision_seconds: Histogram,
    tick_seconds: Histogram,
    rejections: Family<Labels, Counter>,
    preemptions: Counter,
    rule_evaluations: Counter,
    rule_errors: Counter,
    queues: Family<Labels, Gauge>,
    placements: Family<Labels, Gauge>,
    not_ready: Family<Labels, Gauge>,
    leaving: Family<Labels, Gauge>,
    down: Gauge,
    oldest_not_ready: Family<Labels, Gauge>,
    oldest_leaving: Family<Labels, Gauge>,
    oldest_down: Gauge,
    held: Family<Labels, Gauge>,
    braked: Gauge,
    targets: Family<Labels, Gauge>,
    paused: Gauge,
    writes: Family<Labels, Counter>,
    write_seconds: Histogram,
    reads: Family<Labels, Counter>,
    workspaces: Family<Labels, Gauge>,
    endpoints: Gauge,
    watches: Family<Labels, Gauge>,
    doubts: Gauge,
    reviews: Family<Labels, Counter>,
}

/// The running totals that one session has reported, which start from nothing in the next.
#[derive(Debug, Default)]
pub(crate) struct Totals(BTreeMap<String, u64>);

impl Totals {
    fn raise(&mut self, counter: &Counter, name: &str, total: u64) {
        counter.inc_by(
            total.saturating_sub(self.0.insert(name.to_owned(), total).unwrap_or_default()),
        );
    }
}

impl Default for Metrics {
    fn default() -> Self {
        Self::register(&mut Registry::default())
    }
}

impl Metrics {
    /// Makes the metrics, and adds them to a registry.
    pub fn register(registry: &mut Registry) -> Self {
        macro_rules! add {
            ($name:literal, $help:literal) => {
                add!($name, $help, Default::default())
            };
            ($name:literal, $help:literal, $metric:expr) => {
                registered(registry, $name, $help, $metric)
            };
        }
        let seconds = |least| Histogram::new(exponential_buckets(least, 2.0, 16));
        let metrics = Self(Arc::new(All {
            leader: add!(
                "leader_election_master_status",
                "1 while this controller leads, and else 0"
            ),
            decisions: add!("berth_decisions", "Turns that placements have had in the scheduler"),
            decision_seconds: add!(
                "berth_decision_duration_seconds",
                "A turn's share of its tick",
                seconds(0.000_05)
            ),
            tick_seconds: add!(
                "berth_tick_duration_seconds",
                "One round of the controller's work",
                seconds(0.000_05)
            ),
            rejections: add!(
                "berth_rejections",
                "Targets rejected for placements that were not scheduled"
            ),
            preemptions: add!("berth_preemptions", "Victims of preemption"),
            rule_evaluations: add!(
                "berth_cel_evaluations",
                "Evaluations of a CEL rule on a target"
            ),
            rule_errors: add!("berth_cel_errors", "Evaluations of a CEL rule that failed"),
            queues: add!("workqueue_depth", "Items that wait in each queue"),
            placements: add!("berth_placements", "Placements in each phase"),
            not_ready: add!("berth_placements_not_ready", "Placements that are not Ready"),
            leaving: add!(
                "berth_placements_leaving",
                "Placements that are still leaving a cluster"
            ),
            down: add!(
                "berth_placements_down",
                "Placements that want replicas and have none ready"
            ),
            oldest_not_ready: add!(
                "berth_oldest_not_ready_placement_seconds",
                "The longest that a placement which is not Ready has made no progress"
            ),
            oldest_leaving: add!(
                "berth_oldest_leaving_placement_seconds",
                "The longest that a placement which is leaving a cluster has made no progress"
            ),
            oldest_down: add!(
                "berth_oldest_down_placement_seconds",
                "The longest that a placement has had no ready replica"
            ),
            held: add!("berth_placements_held", "Placements of which berth holds a change back"),
            braked: add!(
                "berth_policies_braked",
                "Policies whose evictions wait to be acknowledged"
            ),
            targets: add!("berth_targets", "Targets in each phase"),
            paused: add!(
                "berth_failover_paused",
                "1 while failover is paused because most targets are silent"
            ),
            writes: add!("berth_writes", "Writes to the hub"),
            write_seconds: add!(
                "berth_write_duration_seconds",
                "The time that a write took",
                seconds(0.000_5)
            ),
            reads: add!("berth_reads", "Reads of single objects that the controller asked for"),
            workspaces: add!(
                "berth_workspaces",
                "Workspaces that the walk reaches, and bound ones that it does not"
            ),
            endpoints: add!("berth_endpoints", "Endpoints of virtual workspaces that are watched"),
            watches: add!("berth_watches", "Watches that are current, and that are lost"),
            doubts: add!(
                "berth_unconfirmed_deletions",
                "Objects that are out of view, and not proven gone"
            ),
            reviews: add!("berth_access_reviews", "Access reviews"),
        }));
        metrics.lead(false);
        metrics
    }

    pub(crate) fn lead(&self, leads: bool) {
        self.0.leader.get_or_create(&label("name", layout::CONTROLLER)).set(leads.into());
    }

    pub(crate) fn ticked(&self, turns: usize, took: Duration) {
        self.0.tick_seconds.observe(took.as_secs_f64());
        self.0.decisions.inc_by(turns as u64);
        (0..turns).for_each(|_| self.0.decision_seconds.observe(took.as_secs_f64() / turns as f64));
    }

    pub(crate) fn answered(
        &self,
        resource: Resource,
        verb: &'static str,
        answer: &Answer,
        took: Duration,
    ) {
        let mut labels =
            vec![("resource", plural(resource).to_owned()), ("result", result(answer).to_owned())];
        if verb == "get" {
            self.0.reads.get_or_create(&labels).inc();
        } else {
            labels.push(("verb", verb.to_owned()));
            self.0.writes.get_or_create(&labels).inc();
            self.0.write_seconds.observe(took.as_secs_f64());
        }
    }

    pub(crate) fn show(
        &self,
        control: &berth_control::Figures,
        found: &berth_discovery::Figures,
        totals: &mut Totals,
    ) {
        let all = &*self.0;
        totals.raise(&all.preemptions, "preemptions", control.planner.preemptions);
        totals.raise(&all.rule_evaluations, "evaluations", control.planner.rule_evaluations);
        totals.raise(&all.rule_errors, "errors", control.planner.rule_errors);
        for (reason, total) in &control.rejections {
            totals.raise(&all.rejections.get_or_create(&label("reason", reason)), reason, *total);
        }
        for (result, total) in ["allowed", "denied", "failed"].into_iter().zip(found.reviews) {
            totals.raise(&all.reviews.get_or_create(&label("result", result)), result, total);
        }
        for (family, phases) in
            [(&all.placements, &control.placements), (&all.targets, &control.targets)]
        {
            family.clear();
            phases.iter().for_each(|(phase, count)| {
                set(&family.get_or_create(&label("phase", phase)), *count);
            });
        }
        let troubles = &control.troubles;
        for (family, counts) in [
            (&all.not_ready, &troubles.not_ready),
            (&all.leaving, &troubles.leaving),
            (&all.oldest_not_ready, &control.stuck.not_ready),
            (&all.oldest_leaving, &control.stuck.leaving),
        ] {
            for (reason, count) in counts {
                set(&family.get_or_create(&label("reason", reason)), *count);
            }
        }
        set(&all.down, troubles.down);
        set(&all.oldest_down, control.stuck.down);
        for (reason, count) in &control.held {
            set(&all.held.get_or_create(&label("reason", reason)), *count);
        }
        set(&all.braked, control.braked);
        for (queue, depth) in &control.queues {
            let labels = vec![("name", (*queue).to_owned()), ("controller", (*queue).to_owned())];
            set(&all.queues.get_or_create(&labels), *depth);
        }
        for (family, state, count) in [
            (&all.workspaces, "discovered", found.workspaces),
            (&all.workspaces, "undiscovered", found.undiscovered),
            (&all.watches, "current", found.current_watches),
            (&all.watches, "lost", found.lost_watches),
        ] {
            set(&family.get_or_create(&label("state", state)), count as u64);
        }
        set(&all.paused, control.paused.into());
        set(&all.endpoints, found.endpoints as u64);
        set(&all.doubts, found.doubts as u64);
    }
}

pub(crate) fn result(answer: &Answer) -> &'static str {
    match answer {
        Answer::Done(_) => "done",
        Answer::NotFound => "not_found",
        Answer::Conflict => "conflict",
        Answer::Refused(_) => "refused",
        Answer::Unknown(_) => "unknown",
    }
}

fn registered<M: prometheus_client::registry::Metric + Clone>(
    registry: &mut Registry,
    name: &str,
    help: &str,
    metric: M,
) -> M {
    registry.register(name, help, metric.clone());
    metric
}

fn label(name: &'static str, value: &str) -> Labels {
    vec![(name, value.to_owned())]
}

fn set(gauge: &Gauge, count: u64) {
    gauge.set(count.try_into().unwrap_or(i64::MAX));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_go_on_rising_in_the_next_term() {
        let mut registry = Registry::default();
        let metrics = Metrics::register(&mut registry);
        let mut figures = berth_control::Figures::default();
        for totals in [&[2, 5][..], &[1]] {
            let mut reported = Totals::default();
            for total in totals {
                figures.rejections.insert("Taint".to_owned(), *total);
                metrics.show(&figures, &berth_discovery::Figures::default(), &mut reported);
            }
        }
        metrics.answered(Resource::Allocation, "create", &Answer::Conflict, Duration::ZERO);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).unwrap();
        for line in [
            r#"berth_rejections_total{reason="Taint"} 6"#,
            r#"berth_writes_total{resource="targetallocations",result="conflict",verb="create"} 1"#,
            r#"leader_election_master_status{name="berth-controller"} 0"#,
        ] {
            assert!(text.lines().any(|found| found == line), "{line} is not in {text}");
        }
    }

    #[test]
    fn the_gauges_of_trouble_are_served_before_there_is_any() {
        let mut registry = Registry::default();
        let figures = berth_control::Controller::new(berth_control::Settings::default()).figures();
        let found = berth_discovery::Figures::default();
        Metrics::register(&mut registry).show(&figures, &found, &mut Totals::default());
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).unwrap();
        for line in [
            r#"berth_placements_not_ready{reason="ImagePull"} 0"#,
            r#"berth_placements_leaving{reason="Cycle"} 0"#,
            "berth_placements_down 0",
            r#"berth_placements_held{reason="Orphaned"} 0"#,
            r#"berth_oldest_not_ready_placement_seconds{reason="Failing"} 0"#,
            "berth_policies_braked 0",
        ] {
            assert!(text.lines().any(|found| found == line), "{line} is not in {text}");
        }
    }
}
