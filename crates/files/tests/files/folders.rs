//! Files that hold something else than objects.

use berth_files::{Loaded, Options, Source, read};

use crate::support::*;

const OTHER_FILES: [&str; 6] = [
    "apiVersion: v2\nname: shop\nversion: 1.0.0",
    "kind: Deployment\nreplicaCount: 2",
    "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources: [a.yaml]",
    r#"{"name": "shop", "items": [1, 2]}"#,
    "- {op: remove, path: /spec}",
    "hello",
];

fn found(text: &str) -> Loaded {
    read(vec![Source::new("in.yaml", text.into()).in_folder()], &Options::default())
}

#[test]
fn in_a_folder_a_file_with_no_object_is_skipped() {
    for text in OTHER_FILES.into_iter().chain(["", "# nothing\n---\n"]) {
        let loaded = found(text);
        assert_eq!(summary(&loaded), ["0: skipped: it holds no Kubernetes object"], "{text}");
        assert!(!loaded.has_errors() && loaded.inputs().is_empty());
    }
}

#[test]
fn named_alone_such_a_file_is_an_error_unless_it_is_empty() {
    for text in OTHER_FILES {
        assert!(load(text).has_errors(), "{text}");
    }
    assert!(errors(OTHER_FILES[2])[0].ends_with("give its folder to -k"));
    assert_eq!(errors(""), ["0: skipped: it holds no Kubernetes object"]);
}

#[test]
fn in_a_folder_a_broken_object_is_still_an_error() {
    let beside_an_object = format!("{THING}---\nspec: {{}}");
    for text in ["a: [1", "kind: SyncTarget", "kind: Job\nmetadata: {name: a}", &beside_an_object] {
        assert!(found(text).has_errors(), "{text}");
    }
}

#[test]
fn sources_keep_their_order_and_their_names() {
    let sources = [("b", TARGET), ("empty", ""), ("a", THING)];
    let sources = sources.map(|(name, text)| Source::new(name, text.into()));
    let loaded = read(sources.into(), &Options::default());
    assert_eq!(titles(&loaded), ["SyncTarget fra-1", "Thing x"]);
    assert_eq!(loaded.location(1).unwrap().to_string(), "a:1");
    assert_eq!(loaded.diagnostics()[0].file.as_deref(), Some("empty"));
}
