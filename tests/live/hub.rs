//! Watches and elections, on a network that goes silent.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use berth_hub::{Change, Collection, Election, Error, Hub, Timing, watch};
use berth_placement_api::{Workload, crds};
use berth_sandbox::Signal;
use futures::StreamExt;
use futures::stream::BoxStream;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::harness::{Rest, alone, eventually, mentions, paths, patience};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
/// One more than a page.
const MANY: usize = 501;

/// Makes the relay's connections carry nothing more, without closing them.
static SILENCE: Notify = Notify::const_new();

#[test]
fn a_watch_outlasts_pages_a_deep_object_and_a_silent_connection() {
    alone(async |lab| {
        let etcd = lab.sandbox.etcd().await.unwrap();
        let server = lab.sandbox.api_server(&etcd, "hub", &[]).await.unwrap();
        let (admin, workloads) =
            (server.client(), Collection::of::<Workload>().in_namespace("default"));
        let maps = Collection::new("v1", "configmaps").in_namespace("default");
        let mut all = crds().into_iter();
        admin
            .create(CRDS, &all.find(|crd| crd["spec"]["names"]["kind"] == "Workload").unwrap())
            .await;
        let create = async |n| {
            admin.create(&maps.path(), &json!({"metadata": {"name": format!("m{n}")}})).await
        };
        futures::stream::iter(0..MANY).map(create).buffer_unordered(8).count().await;

        let mut config = server.config().clone();
        config.cluster_url = format!("https://{}", relay(server.address()).await).parse().unwrap();
        let hub = Hub::from_config(config).await.unwrap();
        assert!(!hub.is_kcp() && hub.client_for(&"root:shop".parse().unwrap()).is_err());

        let map = json!({"metadata": {"name": "own"}, "data": {"a": "b"}});
        let elsewhere = maps.clone().in_namespace("kube-public").path();
        let stored = hub.client().call(http::Method::POST, &elsewhere, &map).await.unwrap();
        assert_eq!(stored["metadata"]["managedFields"][0]["manager"], "berth");

        let mut changes = watch(hub.client(), maps.clone().renewed_every(Duration::from_secs(3)));
        let listed = list(&mut changes).await;
        assert_eq!((listed.len(), &listed[0]["kind"]), (MANY, &json!("ConfigMap")));
        assert!(listed[0]["metadata"]["managedFields"].is_null());
        admin.remove(&maps.path_of("m0")).await;
        assert!(matches!(next(&mut changes).await, Change::Deleted(key, _) if key.name == "m0"));
        SILENCE.notify_waiters();
        admin.remove(&maps.path_of("m1")).await;
        assert!(matches!(next(&mut changes).await, Change::Lost(Error::Timeout(_))));
        assert_eq!(list(&mut changes).await.len(), MANY - 2);

        let create = async |name: &str, depth| {
            let manifest = (0..depth).fold(json!({}), |inner, _| json!({"a": inner}));
            let workload = json!({
                "apiVersion": "workload.kcp.io/v1alpha1",
                "kind": "Workload",
                "metadata": {"name": name},
                "spec": {"manifests": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": manifest}]},
            });
            admin.create(&workloads.path(), &workload).await;
        };
        eventually("Workloads are served", async || {
            admin
                .call(http::Method::GET, &workloads.path(), &Value::Null)
                .await
                .map_err(|(_, words)| words)
        })
        .await;
        create("deep", 150).await;
        create("flat", 1).await;
        let mut changes = watch(server.client(), workloads.clone());
        let readable: Vec<_> =
            list(&mut changes).await.iter().map(|it| it["spec"].is_object()).collect();
        assert_eq!(readable, [false, true]);
        create("deeper", 200).await;
        assert!(matches!(next(&mut changes).await, Change::Seen(key, _) if key.name == "deeper"));

        elections(&admin).await;

        // Only one of berth's kinds is installed here.
        let flags = format!("--kubeconfig {}", server.kubeconfig().display());
        let controller = lab.daemon("controller", "berth-controller", &flags);
        eventually("it says what is missing", async || mentions(controller.log(), "`berth init`"))
            .await;
        controller.signal(Signal::TERM);
        assert!(controller.wait().await.success());
    });
}

async fn elections(client: &kube::Client) {
    let [duration, deadline, retry] = [600_000, 300_000, 100].map(Duration::from_millis);
    let timing = Timing::new(duration, deadline, retry).unwrap();
    let [one, two] =
        ["one", "two"].map(|name| Election::new(client.clone(), "default", "lead", name, timing));
    let (first, waiting) =
        futures::future::select(Box::pin(one.win()), Box::pin(two.win())).await.factor_first();
    let (first_term, witness) = (first.term(), first.clone());
    first.release().await.unwrap();
    let second = timeout(patience(), waiting).await.expect("a released Lease is taken at once");
    assert!(second.is_valid() && !witness.is_valid() && second.term() > first_term);
    client.remove(&paths::named(paths::LEASES, "default", "lead")).await;
    timeout(patience(), second.lost()).await.expect("a leader whose Lease is gone steps down");
}

async fn next(changes: &mut BoxStream<'_, Change>) -> Change {
    timeout(patience(), changes.next()).await.unwrap().unwrap()
}

/// The objects of the next complete list.
async fn list(changes: &mut BoxStream<'_, Change>) -> Vec<Value> {
    let (mut objects, mut timeouts) = (Vec::new(), 0);
    loop {
        match next(changes).await {
            Change::Listing => objects.clear(),
            Change::Seen(_, object) => objects.push(object),
            Change::Listed => {}
            // The client may have opened spare connections, which have fallen silent too.
            Change::Lost(Error::Timeout(_)) if timeouts < 3 => timeouts += 1,
            Change::Current => return objects,
            other => panic!("{other:?}"),
        }
    }
}

async fn relay(upstream: SocketAddr) -> SocketAddr {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let (Ok((mut client, _)), Ok(mut server)) =
            (listener.accept().await, TcpStream::connect(upstream).await)
        {
            tokio::spawn(async move {
                tokio::select! {
                    biased;
                    () = SILENCE.notified() => drop(tokio::io::copy(&mut client, &mut tokio::io::sink()).await),
                    _ = tokio::io::copy_bidirectional(&mut client, &mut server) => {}
                }
            });
        }
    });
    address
}
