//! The tokens of berth's own accounts run out, and are renewed.

use berth_hub::Token;
use kube::Client;
use serde_json::{Value, json};

use crate::harness::bare::{Bare, decide, until_says};
use crate::harness::{Lab, Rest, alone, eventually, mentions, paths, same};

const ACCOUNT: &str = "/api/v1/namespaces/berth-system/serviceaccounts/berth-controller";

fn token_in(kubeconfig: &str) -> String {
    let kubeconfig = json!(kube::config::Kubeconfig::from_yaml(kubeconfig).unwrap());
    kubeconfig["users"][0]["user"]["token"].as_str().unwrap().to_owned()
}

/// A token of ten minutes, which is due at once, and which ends with the Secret `anchor`.
async fn short_token(client: &Client) -> String {
    let anchor = json!({"apiVersion": "v1", "kind": "Secret", "name": "anchor"});
    let request = json!({"spec": {"expirationSeconds": 600, "boundObjectRef": anchor}});
    let granted = client.create(&format!("{ACCOUNT}/token"), &request).await;
    granted["status"]["token"].as_str().unwrap().to_owned()
}

#[test]
fn the_controller_renews_its_token_and_a_syncer_that_is_locked_out_says_what_lets_it_in() {
    alone(async |lab| {
        let hub = Bare::start(lab, &[], "").await;
        tokio::join!(controller_renews(lab, &hub), syncer_is_let_in(lab, &hub));
    });
}

async fn controller_renews(lab: &Lab, hub: &Bare<'_>) {
    let (client, secrets) = (hub.client(), paths::within(paths::SECRETS, "berth-system"));
    let read = |name| std::fs::read_to_string(lab.path(name)).unwrap();
    let written = read("controller.kubeconfig");
    assert!(Token::read(&token_in(&written)).is_some(), "the token expires");
    assert_eq!(client.items(&secrets).await.len(), 0);

    client.create(&secrets, &json!({"metadata": {"name": "anchor"}})).await;
    let short = short_token(&client).await;
    let expiring = written.replace(&token_in(&written), &short);
    let is_renewed = |text: &str| {
        let [new, old] = [&token_in(text), &short].map(|it| Token::read(it).unwrap());
        same(new.supersedes(&old), true)
    };
    lab.write("controller.kubeconfig", &expiring);
    let _controller = hub.controller("controller", "");
    eventually("the file has a new token", async || is_renewed(&read("controller.kubeconfig")))
        .await;

    // As in a pod, whose file is mounted from a Secret.
    let mounted = paths::within(paths::SECRETS, "default");
    client.create(&mounted, &json!({"metadata": {"name": "hub"}})).await;
    lab.write("mounted", &expiring);
    let line = "--kubeconfig mounted --kubeconfig-secret hub";
    let mut command = lab.command(&crate::harness::binary("berth-controller"), line);
    command.env("KUBECONFIG", hub.server.kubeconfig());
    let in_pod = lab.sandbox.spawn("in-pod", command).unwrap();
    eventually("the Secret has a new token", async || {
        let Value::String(data) =
            client.read(&format!("{mounted}/hub")).await["data"]["mounted"].take()
        else {
            return Err("it is empty".to_owned());
        };
        let text = base64::Engine::decode(&base64::prelude::BASE64_STANDARD, data).unwrap();
        is_renewed(&String::from_utf8(text).unwrap())
    })
    .await;
    in_pod.kill().await;

    client.remove(&format!("{secrets}/anchor")).await;
    eventually("the old token has ended", async || {
        let outcome = lab.kubectl(&lab.path("mounted"), "get --raw /apis").outcome().await;
        same(outcome.code, Some(1))
    })
    .await;
    let placement = decide(&client, "default", "late", json!({})).await;
    until_says(&client, &placement, "Scheduled", "status").await;
}

async fn syncer_is_let_in(lab: &Lab, hub: &Bare<'_>) {
    hub.berth("join far --hub-kubeconfig-out far.kubeconfig").ok().await;
    // A token that another hub has signed is refused just as one that has expired.
    let written = std::fs::read_to_string(lab.path("far.kubeconfig")).unwrap();
    let token = token_in(&written);
    let (signed, _) = token.rsplit_once('.').unwrap();
    lab.write("far.kubeconfig", &written.replace(&token, &format!("{signed}.AAAA")));
    let member = hub.server.kubeconfig().display();
    let line = format!(
        "--target far --hub-kubeconfig far.kubeconfig --heartbeat 1s --kubeconfig {member}"
    );
    let syncer = lab.daemon("syncer", "berth-syncer", &line);
    let cure = "join far --renew --hub-kubeconfig-out far.kubeconfig";
    eventually("it says so", async || mentions(syncer.log(), &format!("run: berth {cure}"))).await;
    hub.berth(cure).ok().await;
    eventually("it is let in", async || mentions(syncer.log(), "the inventory is reported")).await;
}
