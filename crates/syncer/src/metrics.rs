//! What the syncer counts.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Counters = Family<[(&'static str, &'static str); 1], Counter>;

/// The syncer's Prometheus metrics. Clones share them.
#[derive(Clone, Debug)]
pub struct Metrics {
    beating: Gauge,
    locked_out: Gauge,
    shares: Gauge,
    troubled: Gauge,
    unmatched: Gauge,
    hub_restored: Gauge,
    passes: Counters,
    pass_seconds: Histogram,
    objects: Counters,
    hub_writes: Counters,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            beating: Gauge::default(),
            locked_out: Gauge::default(),
            shares: Gauge::default(),
            troubled: Gauge::default(),
            unmatched: Gauge::default(),
            hub_restored: Gauge::default(),
            passes: Counters::default(),
            pass_seconds: Histogram::new(exponential_buckets(0.001, 4.0, 9)),
            objects: Counters::default(),
            hub_writes: Counters::default(),
        }
    }
}

impl Metrics {
    /// Adds them to a registry, with names that start with `berth_syncer_`.
    pub fn register(&self, registry: &mut Registry) {
        let registry = registry.sub_registry_with_prefix("berth_syncer");
        registry.register(
            "connected",
            "1 if the last heartbeat reached the hub",
            self.beating.clone(),
        );
        registry.register(
            "locked_out",
            "1 while the hub does not accept the syncer's credentials",
            self.locked_out.clone(),
        );
        registry.register("shares", "Shares on the member", self.shares.clone());
        registry.register(
            "troubled_shares",
            "Shares with an object that is refused or waits",
            self.troubled.clone(),
        );
        registry.register(
            "unmatched_shares",
            "Shares that run with no allocation, or differ from a restored hub",
            self.unmatched.clone(),
        );
        registry.register(
            "hub_restored",
            "1 while nothing is changed because the hub is older than the member",
            self.hub_restored.clone(),
        );
        registry.register("passes", "Looks at one share, by result", self.passes.clone());
        registry.register(
            "pass_duration_seconds",
            "How long a look at one share takes",
            self.pass_seconds.clone(),
        );
        registry.register(
            "objects",
            "Writes to the member's objects, by action",
            self.objects.clone(),
        );
        registry.register("hub_writes", "Writes to the hub, by kind", self.hub_writes.clone());
    }

    pub(crate) fn set_beating(&self, beating: bool) {
        self.beating.set(beating.into());
    }

    pub(crate) fn is_beating(&self) -> bool {
        self.beating.get() != 0
    }

    pub(crate) fn set_locked_out(&self, is_locked_out: bool) {
        self.locked_out.set(is_locked_out.into());
    }

    pub(crate) fn count_shares(&self, all: usize, troubled: usize) {
        self.shares.set(all.try_into().unwrap_or(i64::MAX));
        self.troubled.set(troubled.try_into().unwrap_or(i64::MAX));
    }

    pub(crate) fn count_unmatched(&self, shares: usize, is_hub_restored: bool) {
        self.unmatched.set(shares.try_into().unwrap_or(i64::MAX));
        self.hub_restored.set(is_hub_restored.into());
    }

    pub(crate) fn count_pass(&self, succeeded: bool, took: Duration) {
        self.passes.get_or_create(&[("result", if succeeded { "success" } else { "error" })]).inc();
        self.pass_seconds.observe(took.as_secs_f64());
    }

    pub(crate) fn count_object(&self, action: &'static str) {
        self.objects.get_or_create(&[("action", action)]).inc();
    }

    pub(crate) fn count_hub_write(&self, kind: &'static str) {
        self.hub_writes.get_or_create(&[("kind", kind)]).inc();
    }
}
