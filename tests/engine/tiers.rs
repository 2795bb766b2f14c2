//! A later tier takes only what the earlier ones cannot.

use crate::world::{at, brief, key, loaded};

const MODES: [&str; 4] =
    ["Even", "Capacity", "Pack", "Weighted, weights: [{selector: {}, weight: 1}]"];

/// The replicas in the tiers own and cloud, and the shares. `own1` fits 3 replicas, and `own2` 6.
fn planned(mode: &str, spec: &str, shares: &[(&str, u32)]) -> ([u32; 2], String) {
    let target = |name: &str, cpu: u32| {
        let site = name.trim_end_matches(char::is_numeric);
        format!(
            "SyncTarget {name}, labels: {{site: {site}}} | status: {{availableResources: {{cpu: {cpu}}}}}\n"
        )
    };
    let shares =
        shares.iter().map(|(on, count)| format!("{{clusterName: {on}, replicas: {count}}}"));
    let world = [
        target("own1", 3),
        target("own2", 6),
        target("cloud1", 64),
        target("cloud2", 64),
        format!(
            "WorkloadPlacement web | spec: {{{spec}, division: {{mode: {mode}}}, \
             tiers: [{{selector: {{matchLabels: {{site: own}}}}}}, {{selector: {{}}}}], \
             resourceRequirements: {{requests: {{cpu: 1}}}}}}\n"
        ),
        format!(
            "PlacementDecision web | spec: {{clusters: [{}]}}",
            shares.collect::<Vec<_>>().join(",")
        ),
    ];
    let plan = loaded(&world.concat()).plan(at(0));
    let outcome = plan.get(&key("web")).unwrap();
    let sum = |site| {
        let shares = outcome.clusters.iter().filter(|it| it.target.name.starts_with(site));
        shares.map(|it| it.replicas).sum()
    };
    (["own", "cloud"].map(sum), brief(outcome))
}

#[test]
fn a_later_tier_gets_only_the_overflow() {
    for mode in MODES {
        let totals = |spec, shares| planned(mode, spec, shares).0;
        assert_eq!(totals("replicas: 9", &[]), [9, 0], "{mode}");
        assert_eq!(totals("replicas: 10", &[]), [9, 1], "{mode}");
        assert_eq!(totals("replicas: 30", &[]), [9, 21], "{mode}");
        assert_eq!(totals("replicas: 10, constraints: {maxClusters: 2}", &[]), [6, 4], "{mode}");
        let both = "replicas: 5, constraints: {spread: [{topologyKey: site, minDomains: 2}]}";
        assert_eq!(totals(both, &[]), [4, 1], "{mode}");
        assert_eq!(totals("replicas: 4", &[("own2", 0), ("cloud1", 0)]), [4, 0], "{mode}");
    }
    assert_eq!(planned("Even", "replicas: 13", &[]).1, "Scheduled cloud1=2 cloud2=2 own1=3 own2=6");
}

#[test]
fn growth_goes_to_the_earliest_tier_and_a_surplus_leaves_the_latest() {
    for mode in MODES {
        let totals = |spec, shares| planned(mode, spec, shares).0;
        assert_eq!(totals("replicas: 10", &[("cloud1", 3)]), [7, 3], "{mode}");
        let full = [("own1", 3), ("own2", 6), ("cloud1", 2), ("cloud2", 2)];
        assert_eq!(totals("replicas: 10", &full), [9, 1], "{mode}");
        assert_eq!(totals("replicas: 8", &full), [8, 0], "{mode}");
    }
}

#[test]
fn what_runs_in_a_later_tier_stays_there() {
    let even = [("own1", 2), ("own2", 2), ("cloud1", 2), ("cloud2", 2)];
    for mode in MODES {
        let shares = planned(mode, "replicas: 8", &even).1;
        assert_eq!(shares, "Scheduled cloud1=2 cloud2=2 own1=2 own2=2", "{mode}");
        assert_eq!(planned(mode, "replicas: 4", &[("cloud1", 4)]).0, [0, 4], "{mode}");
    }
}
