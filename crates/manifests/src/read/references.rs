//! The objects of its namespace that a pod cannot start without.

use std::collections::BTreeSet;

use super::field::ManifestField;

const CONFIG_MAP: &str = "ConfigMap";
const SECRET: &str = "Secret";
pub(super) const CLAIM: &str = "PersistentVolumeClaim";

/// Objects of the core group, by kind and name.
pub(crate) type References = BTreeSet<(&'static str, String)>;

/// Where a pod names another object. `*` is each item of a list.
const IN_POD: &[(&str, &[&str])] =
    &[("ServiceAccount", &["serviceAccountName"]), (SECRET, &["imagePullSecrets", "*", "name"])];
const IN_CONTAINER: &[(&str, &[&str])] = &[
    (CONFIG_MAP, &["env", "*", "valueFrom", "configMapKeyRef", "name"]),
    (CONFIG_MAP, &["envFrom", "*", "configMapRef", "name"]),
    (SECRET, &["env", "*", "valueFrom", "secretKeyRef", "name"]),
    (SECRET, &["envFrom", "*", "secretRef", "name"]),
];
const IN_VOLUME: &[(&str, &[&str])] = &[
    (CLAIM, &["persistentVolumeClaim", "claimName"]),
    (CONFIG_MAP, &["configMap", "name"]),
    (CONFIG_MAP, &["projected", "sources", "*", "configMap", "name"]),
    (SECRET, &["secret", "secretName"]),
    (SECRET, &["projected", "sources", "*", "secret", "name"]),
    (SECRET, &["azureFile", "secretName"]),
    (SECRET, &["cephfs", "secretRef", "name"]),
    (SECRET, &["cinder", "secretRef", "name"]),
    (SECRET, &["csi", "nodePublishSecretRef", "name"]),
    (SECRET, &["flexVolume", "secretRef", "name"]),
    (SECRET, &["iscsi", "secretRef", "name"]),
    (SECRET, &["rbd", "secretRef", "name"]),
    (SECRET, &["scaleIO", "secretRef", "name"]),
    (SECRET, &["storageos", "secretRef", "name"]),
];

pub(super) fn of_pod(spec: &ManifestField<'_>) -> References {
    let mut found = References::new();
    collect(spec, IN_POD, &mut found);
    if spec.get("serviceAccountName").text().is_none() {
        follow(spec, "ServiceAccount", &["serviceAccount"], &mut found);
    }
    for list in ["initContainers", "containers"] {
        spec.get(list).items().for_each(|container| collect(&container, IN_CONTAINER, &mut found));
    }
    spec.get("volumes").items().for_each(|volume| collect(&volume, IN_VOLUME, &mut found));
    found
}

/// Kubernetes adds the pull secrets of a ServiceAccount to its pods.
pub(super) fn of_service_account(account: &ManifestField<'_>) -> References {
    let mut found = References::new();
    follow(account, SECRET, &["imagePullSecrets", "*", "name"], &mut found);
    found
}

fn collect(
    field: &ManifestField<'_>,
    places: &[(&'static str, &[&'static str])],
    found: &mut References,
) {
    for (kind, path) in places {
        follow(field, kind, path, found);
    }
}

fn follow(
    field: &ManifestField<'_>,
    kind: &'static str,
    path: &[&'static str],
    found: &mut References,
) {
    match path {
        _ if !field.is_set() => {}
        [] => found.extend(field.text().map(|name| (kind, name.to_owned()))),
        ["*", rest @ ..] => field.items().for_each(|item| follow(&item, kind, rest, found)),
        [key, rest @ ..] => follow(&field.get(key), kind, rest, found),
    }
}
