//! More placements than there is room for.

use berth_sandbox::Node;

use crate::harness::documents::many;
use crate::harness::{Fleet, Rest, condition, eventually, paths, same, scenario};

#[test]
fn sixty_of_a_hundred_fit_and_the_rest_follow_a_new_node() {
    scenario("burst", async |fleet| {
        fleet.apply(&many("burst", 100)).await;
        until_settled(fleet, 60, 40).await;
        assert_eq!(fleet.pods("burst").await, [(20, 20); 3]);
        assert_eq!(fleet.history.peak_cpu("b", fleet.began).await, [10_000; 3]);

        fleet.members[1].add_node(&Node::new("node-2", "20", "64Gi")).await.unwrap();
        until_settled(fleet, 100, 0).await;
        assert_eq!(
            fleet.history.pod_churn("burst", fleet.began).await,
            [(20, 0), (60, 0), (20, 0)]
        );
    });
}

/// Waits until so many placements are Ready, and so many Unschedulable.
pub(super) async fn until_settled(fleet: &Fleet, ready: usize, unschedulable: usize) {
    eventually(&format!("{ready} are Ready and {unschedulable} Unschedulable"), async || {
        let all = fleet.client().items(paths::PLACEMENTS).await;
        let running = all.iter().filter(|it| condition(it, "Ready")["status"] == "True");
        let waiting = all.iter().filter(|it| it["status"]["phase"] == "Unschedulable");
        same((running.count(), waiting.count()), (ready, unschedulable))
    })
    .await;
}
