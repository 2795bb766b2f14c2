//! What each role sees of the fleet, also while a shard hangs.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::estate::{APP, Estate, TARGET, everywhere, only};
use super::{EDGE, FLEET, HOME, LAB, SHOP, on_kcp, on_shards};
use crate::harness::mentions;

async fn run_both_tenants(estate: &Estate) {
    estate.deploy(SHOP, 2, &everywhere()).await;
    estate.deploy(LAB, 1, &everywhere()).await;
    for tenant in [SHOP, LAB] {
        estate.until(tenant, "Ready", "True", "").await;
    }
}

/// The clusters that a plan of a snapshot gives each placement.
async fn shares(estate: &Estate, snapshot: &str) -> Vec<usize> {
    let plan = estate.berth("root", "plan -o json -f -").input(snapshot).outcome().await;
    let plan: Value = serde_json::from_str(&plan.stdout).unwrap_or_else(|_| panic!("{plan:?}"));
    let placements = plan["placements"].as_array().unwrap().iter();
    placements.map(|it| it["clusters"].as_array().map_or(0, Vec::len)).collect()
}

#[test]
fn each_role_sees_its_own_part() {
    on_kcp(async |estate| {
        run_both_tenants(estate).await;
        let (shop, lab) = (format!("{SHOP}/default/{APP}"), format!("{LAB}/default/{APP}"));
        let says = async |workspace, line: &str, words: &[&str]| {
            let said = estate.user(workspace, line).ok().await;
            println!("{said}");
            words.iter().for_each(|words| mentions(&said, words).unwrap());
            said
        };

        says(HOME, "status --timeout 1m", &["2 clusters, 2 placements: 2 ready."]).await;
        // `lab` goes wherever it may, so a wrong grant would be a change.
        says(HOME, "plan --live --exit-code", &[&shop, &lab]).await;
        says(HOME, &format!("explain --live {shop}"), &[&format!("{EDGE}/{TARGET}")]).await;
        assert_eq!(shares(estate, &says(HOME, "snapshot", &[]).await).await, [1, 2]);

        for line in ["status", "plan --live"] {
            let said =
                says(FLEET, line, &[&shop, &lab, "2/2", "1 cluster, 2 shares of tenants."]).await;
            assert!(!said.contains(EDGE));
        }
        assert!(!says(FLEET, &format!("explain --live {lab}"), &[&lab]).await.contains(&shop));
        assert_eq!(shares(estate, &says(FLEET, "snapshot", &[]).await).await, [1, 1]);

        for line in ["status", "plan --live", "explain --live web"] {
            let said = says(SHOP, line, &[TARGET, "4/4"]).await;
            assert!(!said.contains(LAB) && !said.contains("0 clusters"));
        }
        let snapshot = says(SHOP, "snapshot", &["kind: Workload\n"]).await;
        assert!(!snapshot.contains(LAB));
        assert_eq!(shares(estate, &snapshot).await, [2]);
        let what_if = estate.user(SHOP, "plan --live --rebalance").fails().await;
        mentions(what_if, "a what-if needs the whole fleet").unwrap();
    });
}

#[test]
fn status_says_at_once_that_what_a_hung_shard_holds_is_unknown() {
    on_shards(async |estate| {
        estate.deploy(SHOP, 2, &only(EDGE)).await;
        estate.until(SHOP, "Ready", "True", "").await;
        estate.set_beta_hung(true);
        let timed = async |run: crate::harness::Run| {
            let started = Instant::now();
            (run.outcome().await, started.elapsed())
        };
        let (admin, operator, tenant, inside) = tokio::join!(
            timed(estate.berth("root", "status")),
            timed(estate.user(HOME, "status")),
            timed(estate.user(SHOP, "status web")),
            timed(estate.user(LAB, "status")),
        );
        estate.set_beta_hung(false);
        for ((outcome, took), words) in [
            (admin, &["?/2", "The rest is unknown.", FLEET][..]),
            (operator, &["?/2", "The rest is unknown.", FLEET]),
            (tenant, &["?/2", "no answer within 3s"]),
            (inside, &["no answer within 3s"]),
        ] {
            let said = outcome.stdout + &outcome.stderr;
            println!("{took:.1?}\n{said}");
            words.iter().for_each(|words| mentions(&said, words).unwrap());
            // It takes 3 s. The rest is for a busy machine, and is less than one call took before.
            assert!(took < Duration::from_secs(15) && !said.contains("0/2"));
        }
    });
}
