//! What `init`, `enable` and `join` refuse, report and leave behind.

use berth_kcp_standin::Fault;
use serde_json::json;

use super::estate::{APP, application, only};
use super::tree::{API_BINDINGS, EXPORTS, RBAC, bind_role, gone};
use super::{EDGE, FLEET, HOME, LAB, SHOP, on_kcp, on_shards, on_stand_in};
use crate::harness::{Rest, eventually, mentions, paths, same};

#[test]
fn an_export_is_made_again_only_under_its_old_identity() {
    on_kcp(async |estate| {
        const NAME: &str = "tenants.berth.dev";
        estate.deploy(SHOP, 1, &only(FLEET)).await;
        estate.until_pods(SHOP, [1, 0]).await;
        let (before, home) = (estate.running(SHOP).await, estate.client(HOME).await);
        let (export, keys) =
            (format!("{EXPORTS}/{NAME}"), paths::within(paths::SECRETS, "kcp-system"));
        let key = format!("{keys}/{NAME}");
        let backup = json!({"metadata": {"name": NAME}, "data": home.read(&key).await["data"]});
        let identity = home.read(&export).await["status"]["identityHash"].take();
        gone(&home, &export).await;
        gone(&home, &key).await;

        let advice = format!("restore the Secret kcp-system/{NAME} in");
        mentions(estate.user(HOME, "init").fails().await, &advice).unwrap();
        home.create(&keys, &json!({"metadata": {"name": NAME}, "stringData": {"key": "other"}}))
            .await;
        mentions(estate.user(HOME, "init").fails().await, &advice).unwrap();
        assert!(home.read(&export).await.is_null());

        gone(&home, &key).await;
        home.create(&keys, &backup).await;
        estate.user(HOME, "init").ok().await;
        assert_eq!(home.read(&export).await["status"]["identityHash"], identity);
        estate.deploy(SHOP, 2, &only(FLEET)).await;
        estate.until_pods(SHOP, [2, 0]).await;
        assert!(estate.running(SHOP).await.is_superset(&before));
    });
}

#[test]
fn an_old_kcp_is_refused() {
    on_stand_in(async |estate| {
        estate.faults().inject(Fault::OldRelease);
        let refusal = estate.user(HOME, "init").fails().await;
        estate.faults().clear(Fault::OldRelease);
        mentions(refusal, "needs kcp v0.32.0 or later, and this is v1.36.0+kcp-v0.31.2").unwrap();
    });
}

#[test]
fn a_second_berth_is_installed_only_on_purpose() {
    on_kcp(async |estate| {
        let refusal = estate.user(LAB, "init").fails().await;
        mentions(refusal, &format!("berth is installed in {HOME} already")).unwrap();
        assert!(estate.client(LAB).await.items(EXPORTS).await.is_empty());
        mentions(estate.user(LAB, "init --separate --dry-run").ok().await, "APIExport").unwrap();

        // This one's user can read no binding that names berth's workspace.
        estate.make("root:other").await;
        let refusal = estate.user("root:other", "init").fails().await;
        mentions(refusal, "to which root is bound already").unwrap();
        estate.delete("root:other").await;
    });
}

#[test]
fn a_parent_binds_governance_alone_and_a_wide_claim_is_reported() {
    on_kcp(async |estate| {
        for parent in ["root", HOME] {
            let bindings = estate.client(parent).await.items(API_BINDINGS).await;
            let mut names: Vec<_> = bindings.iter().map(|it| &it["metadata"]["name"]).collect();
            names.retain(|it| it.as_str().unwrap().ends_with(".berth.dev"));
            assert_eq!(names, ["governance.berth.dev"]);
        }

        let (lab, path) = (estate.client(LAB).await, format!("{API_BINDINGS}/tenants.berth.dev"));
        let claims = lab.read(&path).await["spec"]["permissionClaims"].take();
        let (mut wide, events) = (claims[0].clone(), &claims[1]);
        wide["selector"] = json!({"matchAll": true});
        let accept =
            async |claims| lab.merge(&path, &json!({"spec": {"permissionClaims": claims}})).await;
        accept(json!([events])).await;
        accept(json!([wide, events])).await;
        let words = "opens all secrets of its workspace";
        let said = async |line| {
            let outcome = estate.user(LAB, line).outcome().await;
            (outcome.stdout + &outcome.stderr).split_whitespace().collect::<Vec<_>>().join(" ")
        };
        for line in ["enable", "status"] {
            mentions(said(line).await, words).unwrap();
        }
        accept(json!([events])).await;
        assert!(!said("enable").await.contains("warning"));
        assert_eq!(lab.read(&path).await["spec"]["permissionClaims"], claims);
    });
}

#[test]
fn a_developer_and_a_viewer_can_be_given_the_roles_that_enable_leaves() {
    on_kcp(async |estate| {
        let (shop, user) =
            (estate.client(SHOP).await, |name| json!({"kind": "User", "name": name}));
        bind_role(&shop, "viewer", "berth-view", &user("viewer")).await;
        bind_role(&shop, "developer", "system:kcp:workspace:access", &user("developer")).await;
        let binding = json!({
            "metadata": {"name": "developer"}, "subjects": [user("developer")],
            "roleRef": {"kind": "ClusterRole", "name": "berth-edit"},
        });
        shop.create(&format!("{RBAC}/namespaces/default/rolebindings"), &binding).await;
        let berth = |user, line| estate.lab.berth(&estate.kubeconfig_of(user, SHOP), line);
        let files = application(SHOP, 1, &only(FLEET));
        eventually("the developer may apply", async || {
            let outcome = berth("developer", "apply --wait -f -").input(&files).outcome().await;
            same(outcome.code, Some(0)).map_err(|_| outcome.stderr)
        })
        .await;
        mentions(berth("viewer", "status").arg(APP).ok().await, "1/1").unwrap();
        mentions(berth("viewer", "delete -f -").input(&files).fails().await, "forbidden").unwrap();
        berth("developer", "delete -f -").input(&files).ok().await;
    });
}

#[test]
fn where_tokens_are_refused_the_cause_is_named_and_certificates_work() {
    on_shards(async |estate| {
        estate.set_accepts_tokens(false).await;
        let init = "init --controller-kubeconfig-out certified.kubeconfig";
        let join = "join spare --hub-kubeconfig-out spare.kubeconfig";
        let refusals =
            tokio::join!(estate.user(HOME, init).fails(), estate.user(EDGE, join).fails());
        for refusal in <[_; 2]>::from(refusals) {
            mentions(refusal, "auth.serviceAccount.enabled").unwrap();
        }
        assert!(!estate.lab.path("certified.kubeconfig").exists());

        let flags = |user: &str| {
            let issued = estate.certificate_of(user);
            estate.lab.write(&format!("{user}.crt"), &issued.certificate_pem);
            estate.lab.write(&format!("{user}.key"), &issued.key_pem);
            format!("--client-certificate {user}.crt --client-key {user}.key")
        };
        estate.user(HOME, &format!("{init} {}", flags("scheduler"))).ok().await;
        estate.user(EDGE, &format!("{join} --renew {}", flags("agent"))).ok().await;
        // An upgrade keeps the user's rights.
        estate.user(HOME, "init").ok().await;
        estate.set_accepts_tokens(true).await;

        let controller = estate.replace_controller("certified.kubeconfig").await;
        let member = estate.members[1].kubeconfig().display();
        let line =
            format!("--target spare --hub-kubeconfig spare.kubeconfig --kubeconfig {member}");
        let syncer = estate.lab.daemon("syncer-spare", "berth-syncer", &line);
        let edge = estate.client(EDGE).await;
        eventually("the target is Ready", async || {
            same(&edge.read(&format!("{}/spare", paths::TARGETS)).await["status"]["phase"], "Ready")
        })
        .await;
        edge.merge(
            &format!("{}/spare", paths::TARGETS),
            &json!({"metadata": {"labels": {"spare": "yes"}}}),
        )
        .await;
        estate
            .deploy(SHOP, 1, &json!({"clusterSelector": {"matchLabels": {"spare": "yes"}}}))
            .await;
        estate.until_pods(SHOP, [0, 1]).await;
        estate.tidy().await;
        assert!(!controller.log().contains("HTTP 403"), "{}", controller.log());

        estate.user(EDGE, "unjoin spare").ok().await;
        syncer.kill().await;
        let bindings = edge.items(&format!("{RBAC}/clusterrolebindings")).await;
        assert!(!json!(bindings).to_string().contains("\"agent\""));
        estate.replace_controller("controller.kubeconfig").await;
    });
}
