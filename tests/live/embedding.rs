//! berth's controller inside an operator of somebody else's.

use serde_json::json;

use crate::harness::bare::{Bare, decide, until_says};
use crate::harness::{Rest, alone, binary, paths};

#[test]
fn the_example_operator_places_by_its_own_scorer() {
    alone(async |lab| {
        let hub = Bare::start(lab, &["shop"], "").await;
        let mut operator = lab.command(&binary("examples/cheapest"), "");
        operator.env("KUBECONFIG", lab.path("controller.kubeconfig"));
        let _operator = lab.sandbox.spawn("operator", operator).unwrap();
        let client = hub.client();
        for (name, price) in [("a", "9"), ("b", "2"), ("c", "5")] {
            let target = json!({
                "apiVersion": "workload.kcp.io/v1alpha1",
                "kind": "SyncTarget",
                "metadata": {"name": name, "labels": {"example.com/price": price}},
                "spec": {"noSyncer": true},
            });
            client.create(paths::TARGETS, &target).await;
            until_says(&client, &format!("{}/{name}", paths::TARGETS), "Ready", "True").await;
        }
        let web = decide(&client, "shop", "web", json!({})).await;
        until_says(&client, &web, "Scheduled", "True").await;
        assert_eq!(
            client.read(&web).await["status"]["decision"]["clusters"][0]["clusterName"],
            "b"
        );
        hub.assert_nothing_was_forbidden();
    });
}
