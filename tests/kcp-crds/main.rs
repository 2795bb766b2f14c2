//! All that `berth init` and `berth enable` send to kcp, against a real API server with kcp's own CRDs.
//!
//! `BERTH_KCP_CRDS` names the folder of those: `config/crds` in kcp's repository.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../live/harness/mod.rs"]
mod harness;

use berth_admin::{EnableOptions, kcp_bindings, kcp_objects};
use serde_json::{Value, json};

use crate::harness::{alone, mentions};

const IDENTITY: &str = "5fdf7c7aaf407fd1594566869803f565bb84d22156cef5c445d2ee13ac2cfca6";
const APPLY: &str = "apply --server-side --validate=strict -o json -f -";

/// Whether the server kept every field. It may add defaults, and leave out what is empty.
fn kept(sent: &Value, stored: &Value) -> bool {
    match sent {
        Value::Object(fields) => fields.iter().all(|(name, field)| kept(field, &stored[name])),
        Value::Array(items) => items.iter().enumerate().all(|(at, item)| kept(item, &stored[at])),
        _ => sent == stored || (stored.is_null() && sent == ""),
    }
}

#[test]
fn kcps_own_crds_accept_all_that_init_and_enable_send() {
    let folder =
        std::env::var_os("BERTH_KCP_CRDS").expect("BERTH_KCP_CRDS names the folder of kcp's CRDs");
    let folder = std::fs::canonicalize(folder).unwrap();
    alone(async |lab| {
        let server =
            lab.sandbox.api_server(&lab.sandbox.etcd().await.unwrap(), "kcp", &[]).await.unwrap();
        let kubectl = |line: &str| lab.kubectl(server.kubeconfig(), line);
        kubectl("create -f").arg(&folder).ok().await;
        kubectl("wait --for=condition=Established --timeout=100s -f").arg(&folder).ok().await;

        let [workspace, home] = ["root:org:shop", "root:berth"].map(|path| path.parse().unwrap());
        let bindings = [false, true].map(|provider| {
            let mut options = EnableOptions::default();
            (options.provider, options.interop) = (provider, !provider);
            kcp_bindings(&workspace, &home, IDENTITY, &options)
        });
        let mut objects = kcp_objects(IDENTITY);
        objects.extend(bindings.concat().into_iter().map(|(_, binding)| binding));
        let count = |kind: &str| objects.iter().filter(|object| object["kind"] == kind).count();
        assert_eq!(["APIResourceSchema", "APIExport", "APIBinding"].map(count), [9, 4, 9]);

        // The second time, the rules about changes apply as well.
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
        for _ in 0..2 {
            let stored: Value =
                serde_json::from_str(&kubectl(APPLY).input(&list).ok().await).unwrap();
            let of_kcp =
                |(_, sent): &(usize, &Value)| sent["apiVersion"].to_string().contains("kcp.io");
            for (at, sent) in objects.iter().enumerate().filter(of_kcp) {
                assert!(
                    kept(sent, &stored["items"][at]),
                    "{} {} was changed",
                    sent["kind"],
                    sent["metadata"]
                );
            }
        }

        let mut misspelt = objects.pop().unwrap();
        misspelt["spec"]["permissionClaims"][0]["verb"] = json!("get");
        mentions(
            kubectl(APPLY).input(&misspelt.to_string()).fails().await,
            "not declared in schema",
        )
        .unwrap();
    });
}
