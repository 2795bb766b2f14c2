//! The set-up of `docs/kcp.md`, word for word.

use std::path::Path;

use berth_kcp_standin::{Options, StandIn};
use berth_sandbox::Node;

use crate::harness::{alone, binary, eventually};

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
        let steps: Vec<&str> =
            guide.split("```").filter_map(|block| block.strip_prefix("sh\n")).collect();
        // The controller and the syncer are the shell's jobs.
        let script = format!("trap 'kill $(jobs -p)' EXIT\n{}", steps.concat());
        let folders = [binary("berth"), programs.kubectl().to_owned()]
            .map(|program| program.parent().unwrap().to_owned());
        let mut shell = lab.command(Path::new("/bin/bash"), "-exc");
        shell.arg(script).env("PATH", std::env::join_paths(folders).unwrap());
        let shell = lab.sandbox.spawn("guide", shell).unwrap();
        let status =
            eventually("the steps have run", async || shell.exited().ok_or_else(|| shell.tail(5)))
                .await;
        println!("{}", shell.log());
        assert!(steps.len() > 5 && status.success());
    });
}
