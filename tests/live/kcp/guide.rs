//! The set-up of `docs/kcp/setup.md`, word for word.

use berth_sandbox::Node;
use serde_json::json;

use super::tree::{API_BINDINGS, Tree, user_of};
use super::{FLEET, real_kcp};
use crate::harness::{Rest, alone};

#[test]
fn every_step_of_the_guide_works() {
    alone(async |_| {
        let tree = Tree::bare(real_kcp()).await;
        let (lab, nodes) = (&tree.lab, [Node::new("node-1", "4", "16Gi")]);
        let (member, (), ()) = tokio::join!(
            lab.sandbox.member("member", &nodes),
            tree.make(FLEET),
            tree.make("root:shop")
        );
        let of_user = |workspace| tree.kubeconfig_of(&user_of(workspace), workspace);
        for (name, kubeconfig) in [
            ("root", tree.kubeconfig("root", None)),
            ("fleet", of_user(FLEET)),
            ("shop", of_user("root:shop")),
            ("member", member.as_ref().unwrap().kubeconfig().to_owned()),
        ] {
            std::fs::copy(kubeconfig, lab.path(&format!("{name}.kubeconfig"))).unwrap();
        }

        let (_, guide) =
            include_str!("../../../docs/kcp/setup.md").split_once("## Set it up").unwrap();
        let (guide, _) = guide.split_once("## Next steps").unwrap();
        lab.follow(guide).await;

        let bindings = tree.client("root:games").await.items(API_BINDINGS).await;
        let is_tenant = |it: &&serde_json::Value| {
            it["spec"]["reference"]["export"]["name"] == "tenants.berth.dev"
        };
        let claims = bindings.iter().find(is_tenant).unwrap()["spec"]["permissionClaims"].clone();
        let secrets = claims.as_array().unwrap().iter().find(|it| it["resource"] == "secrets");
        assert_eq!(
            secrets.unwrap()["selector"],
            json!({"matchLabels": {"berth.dev/secret": "source"}})
        );
    });
}
