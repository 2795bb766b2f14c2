//! The set-up of `docs/kcp.md`, word for word.

use berth_kcp_standin::{Options, StandIn};
use berth_sandbox::Node;

use crate::harness::alone;

#[test]
fn every_step_of_the_guide_works() {
    alone(async |lab| {
        let programs = lab.sandbox.programs();
        let kcp = StandIn::start(programs, Options::default()).await.unwrap();
        for name in ["fleet", "shop"] {
            let workspace = format!(
                "{{apiVersion: tenancy.kcp.io/v1alpha1, kind: Workspace, metadata: {{name: {name}}}}}"
            );
            lab.kubectl(kcp.kubeconfig(), "create -f -").input(&workspace).ok().await;
            lab.write(&format!("{name}.kubeconfig"), &kcp.kubeconfig_for(&format!("root:{name}")));
        }
        lab.write("root.kubeconfig", &kcp.kubeconfig_for("root"));
        let member =
            lab.sandbox.member("member", &[Node::new("node-1", "4", "16Gi")]).await.unwrap();
        std::fs::copy(member.kubeconfig(), lab.path("member.kubeconfig")).unwrap();
        let ready = "wait workspaces --all --for=jsonpath={.status.phase}=Ready --timeout=100s";
        lab.kubectl(kcp.kubeconfig(), ready).ok().await;

        let (_, guide) = include_str!("../../../docs/kcp.md").split_once("## Set it up").unwrap();
        let (guide, _) = guide.split_once("## Upgrade").unwrap();
        lab.follow(guide).await;
    });
}
