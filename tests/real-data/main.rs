//! Other people's applications and a real trace, planned unedited.
//!
//! `BERTH_DATA` names the folder that holds them, and `BERTH_OPENB` the trace as a List of objects.
//! The expected reservations are those that kube-apiserver 1.34 charges to a ResourceQuota.

#![allow(clippy::unwrap_used, clippy::expect_used)]

use std::path::{Path, PathBuf};

use berth_decision::api::{Resources, Timestamp};
use berth_decision::{Phase, Plan};
use berth_files::{Options, Source};

fn plan(files: impl IntoIterator<Item = PathBuf>, namespace: &str) -> Plan {
    let source =
        |path: PathBuf| Source::new(path.display().to_string(), std::fs::read(&path).unwrap());
    let mut options = Options::default();
    options.namespace = Some(namespace.to_owned());
    let loaded = berth_files::read(files.into_iter().map(source).collect(), &options);
    assert_eq!(loaded.diagnostics(), []);
    let plan = berth_decision::plan(loaded.inputs(), Timestamp::UNIX_EPOCH).unwrap();
    assert_eq!(berth_decision::audit(loaded.inputs(), &plan, Timestamp::UNIX_EPOCH), []);
    plan
}

fn path_in(variable: &str) -> PathBuf {
    std::env::var_os(variable)
        .expect("the variables that the top of this file names are set")
        .into()
}

#[test]
fn every_application_reserves_what_kubernetes_would() {
    let cassandra =
        ["k8s-examples/cassandra-statefulset.yaml", "k8s-examples/cassandra-service.yaml"];
    let applications: [(&[&str], &str, &str); 6] = [
        (
            &["online-boutique/kubernetes-manifests.yaml"],
            "shop",
            "general: cpu 1570m, memory 1368Mi, pods 12",
        ),
        (&["bookinfo/bookinfo.yaml"], "books", "general: pods 6"),
        (&["ingress-nginx/deploy.yaml"], "ingress-nginx", "general: cpu 100m, memory 90Mi, pods 3"),
        (
            &["k8s-examples/guestbook-all-in-one.yaml"],
            "default",
            "general: cpu 600m, memory 600Mi, pods 6",
        ),
        (&cassandra, "default", "general: cpu 1500m, memory 3Gi, pods 3"),
        (
            &["k8s-examples/vllm-deployment.yaml"],
            "default",
            "gpu: cpu 2, memory 10Gi, pods 1, ephemeral-storage 10Gi, nvidia.com/gpu 1",
        ),
    ];
    let fleet = Path::new(env!("CARGO_MANIFEST_DIR")).join("real-data/fleet.yaml");
    for (files, namespace, expected) in applications {
        let files = files.iter().map(|file| path_in("BERTH_DATA").join(file));
        let outcome = plan(files.chain([fleet.clone()]), namespace).placements.remove(0);
        let shares: Vec<_> =
            outcome.clusters.iter().map(|it| format!("{}: {}", it.target, it.resources)).collect();
        assert_eq!((outcome.phase, shares), (Phase::Scheduled, vec![expected.to_owned()]));
    }
}

#[test]
fn every_custom_kind_reserves_the_pods_that_its_operator_makes() {
    let fleet = Path::new(env!("CARGO_MANIFEST_DIR")).join("real-data/fleet.yaml");
    for (files, pods, millicores) in [
        ("jobset", 2, 3000),
        ("leaderworkerset", 6, 1000),
        ("raycluster", 2, 2000),
        ("pytorchjob", 2, 2000),
        ("flinkdeployment", 2, 150),
        ("trainjob clustertrainingruntime", 3, 0),
        ("argo-rollout", 5, 0),
        ("cnpg-cluster", 3, 0),
        ("strimzi-kafka", 7, 0),
    ] {
        let paths =
            files.split(' ').map(|it| path_in("BERTH_DATA").join(format!("kinds/{it}.yaml")));
        let outcome = plan(paths.chain([fleet.clone()]), "default").placements.remove(0);
        let resources = &outcome.clusters[0].resources;
        assert_eq!((resources.get("pods"), resources.get("cpu")), (pods, millicores), "{files}");
    }
}

#[test]
fn the_openb_trace_overcommits_no_cluster() {
    let plan = plan([path_in("BERTH_OPENB")], "default");
    assert_eq!(plan.placements.len(), 8152);
    for target in &plan.targets {
        let mut promised = Resources::default();
        let shares = plan.placements.iter().flat_map(|outcome| &outcome.clusters);
        shares
            .filter(|it| it.target == target.target)
            .for_each(|it| promised.add(&it.resources, 1));
        assert!(!promised.is_empty(), "{} is unused", target.target);
        // The trace's clusters list no limit on pods.
        promised.set("pods", 0);
        let total: Resources =
            target.resources.iter().map(|(name, it)| (&**name, it.total.unwrap_or(0))).collect();
        assert!(promised.fits_in(&total), "{} is promised {promised} of {total}", target.target);
    }
}
