//! Whether an object keeps data on the cluster where it runs.

use serde_json::Value;

/// Where an object keeps data. Later variants are stronger evidence that it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Storage {
    None,
    /// Its kind is not known to be stateless.
    Possible,
    /// Its pods can write to a directory or a disk of their node.
    HostPath,
    /// It is a volume claim, mounts one or makes some.
    Claim,
}

/// Whether a pod spec has a `hostPath` volume that can hold what the pod writes.
pub fn has_writable_host_path(spec: &Value) -> bool {
    let volumes = items(&spec["volumes"]).filter(|volume| volume["hostPath"].is_object());
    let is_storage = |volume: &&Value| {
        !matches!(volume["hostPath"]["type"].as_str(), Some("Socket" | "CharDevice"))
    };
    let mut volumes = volumes.filter(is_storage).peekable();
    if volumes.peek().is_none() {
        return false;
    }
    let mut read_only = std::collections::BTreeMap::new();
    for container in items(&spec["initContainers"]).chain(items(&spec["containers"])) {
        for mount in items(&container["volumeMounts"]) {
            *read_only.entry(mount["name"].as_str()).or_insert(true) &= mount["readOnly"] == true;
        }
    }
    // A volume that no container mounts may be for one that a webhook injects.
    volumes.any(|volume| read_only.get(&volume["name"].as_str()) != Some(&true))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
