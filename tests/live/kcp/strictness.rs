//! The stand-in refuses what kcp refuses. berth has no part in these tests.

use berth_kcp_standin::Shard;
use futures::{AsyncBufReadExt, StreamExt};
use http::Method;
use kube::Client;
use serde_json::{Value, json};

use super::tree::{
    API_BINDINGS, EXPORTS, LOGICAL_CLUSTER, RBAC, SCHEMAS, SLICES, Tree, WORKSPACES, bind_role,
    code, gone,
};
use super::{EDGE, FLEET, LAB, SHOP, on_kcp, on_stand_in};
use crate::harness::{DEADLINE, Rest, eventually, mentions, paths, same};

const CATS: &str = "/apis/pets.example.com/v1/cats";
const REVIEWS: &str = "/apis/authorization.k8s.io/v1/subjectaccessreviews";

async fn get(client: &Client, path: &str) -> u16 {
    code(client, Method::GET, path, &Value::Null).await
}

fn schema(name: &str) -> Value {
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": {"type": "object"}});
    let names = json!({"plural": "cats", "singular": "cat", "kind": "Cat", "listKind": "CatList"});
    json!({
        "apiVersion": "apis.kcp.io/v1alpha1", "kind": "APIResourceSchema", "metadata": {"name": name},
        "spec": {"group": "pets.example.com", "scope": "Namespaced", "names": names, "versions": [version]},
    })
}

fn export(claims: &Value) -> Value {
    let cats =
        json!({"group": "pets.example.com", "name": "cats", "schema": "v1.cats.pets.example.com"});
    json!({
        "apiVersion": "apis.kcp.io/v1alpha2", "kind": "APIExport", "metadata": {"name": "pets"},
        "spec": {"resources": [cats], "permissionClaims": claims},
    })
}

fn binding(verbs: &[&str]) -> Value {
    let selector = json!({"matchLabels": {"for": "pets"}});
    let claim = json!({"resource": "configmaps", "verbs": verbs, "state": "Accepted", "selector": selector});
    json!({
        "apiVersion": "apis.kcp.io/v1alpha2", "kind": "APIBinding", "metadata": {"name": "pets"},
        "spec": {"reference": {"export": {"path": FLEET, "name": "pets"}}, "permissionClaims": [claim]},
    })
}

/// The first events of a watch, each as its type and its logical cluster or error code.
async fn events(client: &Client, from: &Value, count: usize) -> Vec<String> {
    let path = format!("{CATS}?watch=true&resourceVersion={}", from.as_str().unwrap());
    let stream =
        client.request_stream(http::Request::get(path).body(Vec::new()).unwrap()).await.unwrap();
    let summary = |line: std::io::Result<String>| {
        let event: Value = serde_json::from_str(&line.unwrap()).unwrap();
        let cluster = event["object"]["metadata"]["annotations"]["kcp.io/cluster"].as_str();
        format!(
            "{} {}",
            event["type"].as_str().unwrap(),
            cluster.map_or(event["object"]["code"].to_string(), str::to_owned)
        )
    };
    tokio::time::timeout(DEADLINE, stream.lines().take(count).map(summary).collect()).await.unwrap()
}

#[test]
fn a_workspace_is_closed_and_has_only_kcps_kinds() {
    on_kcp(async |tree| {
        let (lab, name) = (tree.client(LAB).await, tree.cluster(LAB).await);
        assert_eq!(name.len(), 16);
        assert_eq!(
            tree.client(&name).await.read(LOGICAL_CLUSTER).await["metadata"]["annotations"]["kcp.io/path"],
            LAB
        );
        assert_eq!((get(&lab, paths::PODS).await, get(&lab, paths::DEPLOYMENTS).await), (404, 404));
        let kinds = tree.kubectl(LAB, "api-resources -o name").ok().await;
        assert!(
            kinds.contains("workspaces.tenancy.kcp.io")
                && !kinds.contains("pods")
                && !kinds.contains(".apps")
        );
        assert!(
            lab.items("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").await.is_empty()
        );

        let forged = "{apiVersion: v1, kind: Namespace, metadata: {name: forged, annotations: {kcp.io/cluster: root}}}";
        tree.kubectl(LAB, "apply -f -").input(forged).ok().await;
        let inside = paths::within(paths::CONFIG_MAPS, "forged");
        lab.create(&inside, &json!({"metadata": {"name": "a"}})).await;
        assert_eq!(
            lab.read("/api/v1/namespaces/forged").await["metadata"]["annotations"]["kcp.io/cluster"],
            name
        );
        tree.kubectl(LAB, "delete namespace forged").ok().await;
        assert!(lab.items(&inside).await.is_empty());
        let moved = json!({"spec": {"cluster": "root"}});
        assert_ne!(
            code(&tree.client("root").await, Method::PATCH, &format!("{WORKSPACES}/lab"), &moved)
                .await,
            200
        );

        // Both workspaces have an account default/owner, which may do everything at home.
        let (token, _) = (tree.owner(LAB).await, tree.owner(SHOP).await);
        let abroad = tree.client_at(&format!("{}/clusters/{SHOP}", tree.url), Some(&token)).await;
        assert_eq!((get(&abroad, "/apis").await, get(&abroad, paths::SECRETS).await), (403, 403));

        let (shop, visitor) = (tree.client(SHOP).await, json!({"kind": "User", "name": "visitor"}));
        let rules = json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}]);
        shop.create(
            &format!("{RBAC}/clusterroles"),
            &json!({"metadata": {"name": "reads"}, "rules": rules}),
        )
        .await;
        bind_role(&shop, "reads", "reads", &visitor).await;
        let review = json!({"spec": {"user": "visitor", "resourceAttributes": {"verb": "list", "resource": "secrets"}}});
        let allowed = async || shop.create(REVIEWS, &review).await["status"]["allowed"] == true;
        assert!(!allowed().await, "a role without `access` is nothing");
        bind_role(&shop, "enters", "system:kcp:workspace:access", &visitor).await;
        eventually("the visitor may enter", async || same(allowed().await, true)).await;
    });
}

#[test]
fn a_virtual_workspace_shows_only_what_is_bound_or_claimed() {
    on_stand_in(async |tree| {
        for unknown in ["root:nowhere", "*"] {
            assert_eq!(get(&tree.client(unknown).await, paths::SECRETS).await, 403);
        }
        let fleet = tree.client(FLEET).await;
        offer(tree, &fleet).await;
        let endpoints =
            async || fleet.read(&format!("{SLICES}/pets")).await["status"]["endpoints"].take();
        assert_eq!(endpoints().await, Value::Null);

        let (lab, edge) = (tree.client(LAB).await, tree.client(EDGE).await);
        assert_eq!(get(&lab, CATS).await, 404);
        let maps = paths::within(paths::CONFIG_MAPS, "default");
        lab.create(&maps, &json!({"metadata": {"name": "open", "labels": {"for": "pets"}}})).await;
        lab.create(&maps, &json!({"metadata": {"name": "private"}})).await;
        lab.create(API_BINDINGS, &binding(&["get", "list", "create"])).await;
        edge.create(API_BINDINGS, &binding(&["*"])).await;
        for workspace in [LAB, EDGE] {
            tree.kubectl(workspace, "wait --for=condition=Ready apibinding/pets --timeout=100s")
                .ok()
                .await;
        }
        let url = eventually("one shard is listed", async || {
            endpoints().await[0]["url"].as_str().map(str::to_owned).ok_or_else(String::new)
        })
        .await;
        assert!(!url.starts_with(&tree.url) && endpoints().await[1].is_null());

        let through =
            async |cluster: &str| tree.client_at(&format!("{url}/clusters/{cluster}"), None).await;
        let (all, names) =
            (through("*").await, [tree.cluster(LAB).await, tree.cluster(EDGE).await]);
        let (in_lab, in_edge) = (through(&names[0]).await, through(&names[1]).await);
        let (cats, cat) = (
            paths::within(CATS, "default"),
            json!({"apiVersion": "pets.example.com/v1", "kind": "Cat", "metadata": {"name": "tom"}}),
        );
        assert_eq!(get(&through(LAB).await, CATS).await, 403, "a path");
        assert_eq!(get(&through(&tree.cluster(SHOP).await).await, CATS).await, 403, "not bound");
        assert_eq!(
            (get(&all, &cats).await, code(&all, Method::POST, &cats, &cat).await),
            (400, 405)
        );
        assert_eq!(
            (get(&all, paths::SECRETS).await, get(&in_lab, paths::SECRETS).await),
            (404, 403)
        );
        let stranger =
            tree.client_at(&format!("{url}/clusters/*"), Some(&tree.owner(LAB).await)).await;
        assert_eq!(get(&stranger, CATS).await, 403, "no right to the export's content");

        assert_eq!(get(&in_edge, &maps).await, 403, "`*` is not `list`");
        assert_eq!(get(&in_lab, &format!("{maps}/private")).await, 404);
        let made = in_lab.create(&maps, &json!({"metadata": {"name": "made"}})).await;
        assert_eq!(made["metadata"]["labels"]["for"], "pets");
        mentions(&made["metadata"]["labels"], "claimed.internal.apis.kcp.io/").unwrap();
        let other = json!({"metadata": {"name": "other", "labels": {"for": "others"}}});
        assert_eq!(code(&in_lab, Method::POST, &maps, &other).await, 403);
        eventually("the claimed objects are listed", async || {
            same(all.items(paths::CONFIG_MAPS).await.len(), 2)
        })
        .await;

        let from = all.read(CATS).await["metadata"]["resourceVersion"].take();
        for client in [&lab, &in_edge] {
            client.create(&cats, &cat).await;
        }
        gone(&lab, &format!("{API_BINDINGS}/pets")).await;
        let wanted = [("ADDED", 0), ("ADDED", 1), ("DELETED", 0)]
            .map(|(what, at)| format!("{what} {}", names[at]));
        assert_eq!(events(&all, &from, 3).await, wanted);
        tree.faults().expire_watches(Shard::Beta);
        assert_eq!(events(&all, &from, 2).await, ["ERROR 410"]);

        gone(&edge, &format!("{API_BINDINGS}/pets")).await;
        eventually("the shard is withdrawn", async || same(endpoints().await, Value::Null)).await;
        assert_eq!(get(&all, CATS).await, 404, "the shard does not serve it any more");
    });
}

/// Exports cats from `fleet`, after what kcp's admission refuses.
async fn offer(tree: &Tree, fleet: &Client) {
    assert_eq!(code(fleet, Method::POST, SCHEMAS, &schema("1.cats.pets.example.com")).await, 403);
    let mut untyped = schema("v0.cats.pets.example.com");
    untyped["spec"]["versions"][0]["schema"]["properties"] = json!({"age": {}});
    assert_eq!(code(fleet, Method::POST, SCHEMAS, &untyped).await, 403);
    fleet.create(SCHEMAS, &schema("v1.cats.pets.example.com")).await;
    let (path, change) =
        (format!("{SCHEMAS}/v1.cats.pets.example.com"), json!({"spec": {"scope": "Cluster"}}));
    assert_eq!(code(fleet, Method::PATCH, &path, &change).await, 403);

    let nameless =
        json!([{"group": "tenancy.kcp.io", "resource": "workspaces", "verbs": ["list"]}]);
    assert_eq!(code(fleet, Method::POST, EXPORTS, &export(&nameless)).await, 403);
    fleet
        .create(
            EXPORTS,
            &export(&json!([{"resource": "configmaps", "verbs": ["get", "list", "create"]}])),
        )
        .await;
    let forged = json!({"status": {"identityHash": "0"}});
    assert_eq!(code(fleet, Method::PATCH, &format!("{EXPORTS}/pets/status"), &forged).await, 403);

    let owner =
        tree.client_at(&format!("{}/clusters/{LAB}", tree.url), Some(&tree.owner(LAB).await)).await;
    let (code, words) =
        owner.call(Method::POST, API_BINDINGS, &binding(&["get"])).await.unwrap_err();
    assert!(code == 403 && words.contains("no permission to bind"), "{words}");
}
