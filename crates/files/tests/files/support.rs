//! What the tests share.

#![allow(clippy::unwrap_used, clippy::panic)]

use berth_files::{Loaded, Options, Source, read};
use berth_placement_api::{Object, WorkloadPlacement};
use serde_json::Value;

/// Three lines that begin somebody else's object.
pub(crate) const THING: &str = "apiVersion: v1\nkind: Thing\nmetadata: {name: x}\n";
/// The same in JSON, without the closing brace.
pub(crate) const JSON_THING: &str = r#"{"apiVersion":"v1","kind":"Thing","metadata":{"name":"x"}"#;
/// Three lines that begin a placement.
pub(crate) const PLACEMENT: &str =
    "apiVersion: placement.kcp.io/v1alpha1\nkind: WorkloadPlacement\nmetadata: {name: web}\n";
/// Three lines that begin a target.
pub(crate) const TARGET: &str =
    "apiVersion: workload.kcp.io/v1alpha1\nkind: SyncTarget\nmetadata: {name: fra-1}\n";

pub(crate) fn load(bytes: impl AsRef<[u8]>) -> Loaded {
    read(vec![Source::new("in.yaml", bytes.as_ref().to_vec())], &Options::default())
}

#[track_caller]
pub(crate) fn clean(bytes: impl AsRef<[u8]>) -> Loaded {
    let loaded = load(bytes);
    assert_eq!(summary(&loaded), [""; 0]);
    loaded
}

/// Each diagnostic as `line field: message -> suggestion`.
pub(crate) fn summary(loaded: &Loaded) -> Vec<String> {
    let part =
        |before, text: Option<&str>| text.map_or(String::new(), |it| format!("{before}{it}"));
    (loaded.diagnostics().iter())
        .map(|it| {
            let (field, near) =
                (part(" ", it.field.as_deref()), part(" -> ", it.suggestion.as_deref()));
            format!("{}{field}: {}{near}", it.line.unwrap_or_default(), it.message)
        })
        .collect()
}

pub(crate) fn errors(bytes: impl AsRef<[u8]>) -> Vec<String> {
    summary(&load(bytes))
}

pub(crate) fn titles(loaded: &Loaded) -> Vec<String> {
    loaded.inputs().iter().map(|input| input.object.id().to_string()).collect()
}

#[track_caller]
pub(crate) fn manifest(loaded: &Loaded, index: usize) -> &Value {
    match &loaded.inputs()[index].object {
        Object::Manifest(manifest) => manifest.object(),
        other => panic!("no manifest: {other:?}"),
    }
}

#[track_caller]
pub(crate) fn placement(loaded: &Loaded) -> &WorkloadPlacement {
    match &loaded.inputs()[0].object {
        Object::WorkloadPlacement(placement) => placement,
        other => panic!("no placement: {other:?}"),
    }
}

/// The field `v` of an object that ends in these lines.
#[track_caller]
pub(crate) fn value(lines: &str) -> Value {
    manifest(&clean(format!("{THING}{lines}")), 0)["v"].clone()
}
