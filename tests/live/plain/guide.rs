//! `docs/operating/install.md`, word for word but for its two ports.

use berth_sandbox::Node;

use crate::harness::alone;

#[test]
fn every_step_of_the_operators_guide_works() {
    alone(async |lab| {
        let nodes = [Node::new("node-1", "4", "16Gi")];
        let (hub, member) = tokio::join!(lab.sandbox.hub("hub"), lab.sandbox.member("fra", &nodes));
        std::fs::copy(hub.unwrap().kubeconfig(), lab.path("hub.kubeconfig")).unwrap();
        let member = member.unwrap();
        std::fs::copy(member.kubeconfig(), lab.path("fra-1.kubeconfig")).unwrap();
        let [probes, metrics] = [(); 2].map(|()| lab.sandbox.port().unwrap());
        let guide = include_str!("../../../docs/operating/install.md")
            .replace("127.0.0.1:8081", &probes.address().to_string())
            .replace("127.0.0.1:8080", &metrics.address().to_string());
        lab.follow(&guide).await;
    });
}
