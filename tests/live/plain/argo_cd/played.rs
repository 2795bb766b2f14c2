//! Argo CD's part, for the one ApplicationSet and the one chart of the example.

use std::time::{Duration, Instant};

use berth_sandbox::Member;
use http::Method;
use kube::Client;
use serde_json::{Value, json};

use super::{ARGO_CD, COPY, deployment};
use crate::harness::{Rest, paths};

/// How long an ApplicationSet waits after it has found no copy, whatever its `requeueAfterSeconds`.
const RETRIED_AFTER: Duration = Duration::from_mins(3);

async fn find(client: &Client, path: &str) -> Option<Value> {
    match client.call(Method::GET, path, &Value::Null).await {
        Err((404, _)) => None,
        answer => Some(answer.unwrap()),
    }
}

/// It never ends.
pub(super) async fn play(hub: Client, members: &[Member]) {
    let mut next_look = Instant::now();
    loop {
        if let Some(set) = find(&hub, &format!("{ARGO_CD}/applicationsets/web")).await
            && next_look <= Instant::now()
        {
            match find(&hub, COPY).await {
                Some(copy) => generate(&hub, &set, &copy, members).await,
                None => next_look += RETRIED_AFTER,
            }
        }
        for application in hub.items(&format!("{ARGO_CD}/applications")).await {
            let server = &application["spec"]["destination"]["server"];
            let member = members.iter().find(|it| *server == it.server().url()).unwrap();
            reconcile(&hub, &application, &member.client()).await;
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

fn path_of(application: &Value) -> String {
    format!("{ARGO_CD}/applications/{}", application["metadata"]["name"].as_str().unwrap())
}

/// Keeps an Application for each listed cluster that it knows, and no other.
async fn generate(hub: &Client, set: &Value, copy: &Value, members: &[Member]) {
    let mut others = hub.items(&format!("{ARGO_CD}/applications")).await;
    for entry in copy["status"]["decisions"].as_array().unwrap() {
        let Some(member) = members.iter().find(|it| entry["clusterName"] == it.name()) else {
            continue;
        };
        let mut text =
            set["spec"]["template"].to_string().replace("{{.server}}", member.server().url());
        for (name, value) in entry.as_object().unwrap() {
            text = text.replace(&format!("{{{{.{name}}}}}"), value.as_str().unwrap());
        }
        let mut new: Value = serde_json::from_str(&text).unwrap();
        if others.extract_if(.., |it| path_of(it) == path_of(&new)).next().is_some() {
            hub.merge(&path_of(&new), &new).await;
            continue;
        }
        (new["apiVersion"], new["kind"]) = (set["apiVersion"].clone(), "Application".into());
        new["metadata"]["finalizers"] = json!(["resources-finalizer.argocd.argoproj.io"]);
        new["metadata"]["ownerReferences"] = json!([{
            "apiVersion": set["apiVersion"], "kind": set["kind"], "controller": true,
            "name": set["metadata"]["name"], "uid": set["metadata"]["uid"],
        }]);
        hub.create(&format!("{ARGO_CD}/applications"), &new).await;
    }
    for application in others {
        hub.remove(&path_of(&application)).await;
    }
}

/// Says how an Application compares with its cluster, and then syncs it.
async fn reconcile(hub: &Client, application: &Value, member: &Client) {
    let (spec, path) = (&application["spec"], paths::named(paths::DEPLOYMENTS, "shop", "web"));
    let live = find(member, &path).await;
    if !application["metadata"]["deletionTimestamp"].is_null() {
        if live.is_some() {
            member.remove(&path).await;
        } else {
            hub.merge(&path_of(application), &json!({"metadata": {"finalizers": null}})).await;
        }
        return;
    }
    let replicas = spec["source"]["helm"]["parameters"][0]["value"].as_str().unwrap();
    let wanted = deployment(&replicas.parse().unwrap());
    let is_synced =
        live.as_ref().is_some_and(|it| it["spec"]["replicas"] == wanted["spec"]["replicas"]);
    let health = live.as_ref().map_or("Missing", |it| {
        let is_available = it["status"]["observedGeneration"] == it["metadata"]["generation"]
            && it["status"]["availableReplicas"].as_u64().unwrap_or(0) == it["spec"]["replicas"];
        if is_available { "Healthy" } else { "Progressing" }
    });
    let compared = json!({"source": spec["source"], "destination": spec["destination"]});
    let sync =
        json!({"status": if is_synced { "Synced" } else { "OutOfSync" }, "comparedTo": compared});
    hub.merge(
        &path_of(application),
        &json!({"status": {"sync": sync, "health": {"status": health}}}),
    )
    .await;
    if live.is_none() {
        if find(member, "/api/v1/namespaces/shop").await.is_none() {
            member.create("/api/v1/namespaces", &json!({"metadata": {"name": "shop"}})).await;
        }
        member.create(&paths::within(paths::DEPLOYMENTS, "shop"), &wanted).await;
    } else if !is_synced {
        member.merge(&path, &wanted).await;
    }
}
