//! Round trips to the hub and to each probe.
//!
//! A TCP handshake is answered by the peer's kernel, so a busy server does not look far away.

use std::collections::{BTreeMap, VecDeque};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use tokio::time::{sleep, timeout};

use crate::Probe;
use crate::context::Context;

/// The name under which the hub is reported.
pub(crate) const HUB: &str = "hub";

const INTERVAL: Duration = Duration::from_secs(30);
/// Load only ever adds to a round trip, so the least of a quarter of an hour is the path's own.
const WINDOW: usize = 30;
const DEADLINE: Duration = Duration::from_secs(2);

/// `hub` is `None` when the hub lies behind a proxy, and then a call to it is timed.
pub(crate) async fn measure(context: Arc<Context>, hub: Option<Probe>) {
    let probes = context.options.probes.iter().map(|probe| (probe.name(), Some(probe)));
    let places: Vec<_> = probes.chain([(HUB, hub.as_ref())]).collect();
    let mut windows = vec![Window::default(); places.len()];
    for round in 0_u64.. {
        // The first figure is reported at once, so it is the best of several.
        let tries = if round == 0 { 5 } else { 1 };
        let samples =
            join_all(places.iter().map(|(_, probe)| sample(&context, *probe, tries))).await;
        let mut latencies = BTreeMap::new();
        for (((name, _), window), sample) in places.iter().zip(&mut windows).zip(samples) {
            if sample.is_none() && window.0.back().is_none_or(Option::is_some) {
                tracing::warn!(place = name, "a probe got no answer");
            }
            window.push(sample);
            if !window.is_silent() {
                latencies.insert((*name).to_owned(), window.least());
            }
        }
        let has_gaps = latencies.values().any(Option::is_none);
        context.cache().latencies = Some(latencies);
        context.inventory_changed.notify_one();
        sleep(if has_gaps { INTERVAL / 6 } else { INTERVAL }).await;
    }
}

async fn sample(context: &Context, probe: Option<&Probe>, tries: usize) -> Option<f64> {
    let mut least = None;
    for _ in 0..tries {
        let took = if let Some(probe) = probe {
            let address = probe.address().to_owned();
            let task = tokio::task::spawn_blocking(move || handshake(&address));
            timeout(DEADLINE * 2, task).await.ok().and_then(Result::ok).flatten()
        } else {
            let started = Instant::now();
            let answer = timeout(DEADLINE, context.hub.get_metadata(&context.paths.lease)).await;
            answer.is_ok_and(|it| it.is_ok()).then(|| started.elapsed())
        };
        let Some(took) = took else { break };
        least = Some(took.min(least.unwrap_or(took)));
    }
    least.map(|least| least.as_secs_f64() * 1000.0)
}

/// On a thread of its own, so that no wait for the runtime is counted.
fn handshake(address: &str) -> Option<Duration> {
    address.to_socket_addrs().ok()?.find_map(|address| {
        let started = Instant::now();
        TcpStream::connect_timeout(&address, DEADLINE).ok().map(|_| started.elapsed())
    })
}

#[derive(Clone, Default)]
struct Window(VecDeque<Option<f64>>);

impl Window {
    fn push(&mut self, sample: Option<f64>) {
        if self.0.len() == WINDOW {
            self.0.pop_front();
        }
        self.0.push_back(sample);
    }

    fn least(&self) -> Option<f64> {
        self.0.iter().flatten().copied().reduce(f64::min)
    }

    fn is_silent(&self) -> bool {
        self.0.len() == WINDOW && self.least().is_none()
    }
}

/// The figures to report. One stays until it is off by more than 5 ms and by more than a fifth.
pub(super) fn settle(
    reported: &BTreeMap<String, f64>,
    measured: &BTreeMap<String, Option<f64>>,
) -> BTreeMap<String, f64> {
    let figures = measured.iter().filter_map(|(place, now)| {
        let is_close = |old: &f64| now.is_none_or(|now| (now - old).abs() <= (old / 5.0).max(5.0));
        let kept = reported.get(place).copied().filter(is_close);
        Some((place.clone(), kept.or(now.map(f64::ceil))?))
    });
    figures.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The figures that are reported, one after another.
    fn reports(samples: impl Iterator<Item = f64>) -> Vec<f64> {
        let (mut window, mut reported, mut all) = (Window::default(), BTreeMap::new(), Vec::new());
        for sample in samples {
            window.push(Some(sample));
            reported = settle(&reported, &[(HUB.to_owned(), window.least())].into());
            all.push(reported[HUB]);
        }
        all.dedup();
        all
    }

    #[test]
    fn noise_is_never_reported_and_a_longer_path_is() {
        let noise = (0..1000).map(|n| {
            if n % 20 == 0 { 0.7 + f64::from(n % 3) } else { f64::from(1 + n * 37 % 200) }
        });
        assert_eq!(reports(noise.clone()), [1.0]);
        assert_eq!(reports(noise.take(21).chain([300.0; WINDOW])).last(), Some(&300.0));
    }

    #[test]
    fn a_place_keeps_its_figure_until_it_is_given_up() {
        let reported = BTreeMap::from([("paris".to_owned(), 11.0)]);
        assert_eq!(settle(&reported, &[("paris".to_owned(), None)].into()), reported);
        assert!(settle(&reported, &BTreeMap::new()).is_empty());
    }
}
