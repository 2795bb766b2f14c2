//! The fixes of `explain`, made in the user's own files.

use serde_json::{Value, json};

use crate::objects::{divided, placement, target};
use crate::scratch::Scratch;

fn documents() -> [String; 4] {
    [
        format!("# The fleet\n{}", target("name: a", 6)),
        placement("name: web, namespace: early", &divided(2)),
        placement("name: web, namespace: shop", &divided(9)),
        "---\n# Not to be touched\n{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}\n"
            .into(),
    ]
}

/// The file with the first fix made, which must schedule all, and change one placement only.
fn fixed(text: &str) -> String {
    let scratch = Scratch::with(&[text.to_owned()]);
    assert!(scratch.run("explain shop/web -f in.yaml").exits(1).out.contains("--fix NUMBER"));
    let fixed = scratch.run("explain shop/web -f in.yaml --fix 1").exits(0).out;
    scratch.write("fixed.yaml", &fixed);
    let plan = scratch.run("plan -f fixed.yaml -o json").exits(0).json();
    let placements = plan["placements"].as_array().unwrap();
    let replicas: Vec<_> = placements.iter().map(|it| &it["clusters"][0]["replicas"]).collect();
    assert_eq!(replicas, [2, 4]);
    fixed
}

#[test]
fn a_fix_leaves_the_other_documents_as_they_were() {
    for line_end in ["\n", "\r\n"] {
        let documents = documents().map(|it| it.replace('\n', line_end));
        let fixed = fixed(&documents.concat());
        assert!(
            fixed.starts_with(&documents[..2].concat()) && fixed.ends_with(&documents[3]),
            "{fixed}"
        );
        assert_eq!(fixed.matches('\n').count(), fixed.matches(line_end).count());
    }
    fixed(&documents().concat().replace("---\n{", "--- {"));
}

#[test]
fn a_fix_finds_its_placement_in_a_list() {
    let objects = documents().map(|it| it.lines().last().unwrap().to_owned());
    // A large List is read item by item.
    for padding in [0, 200_000] {
        let items = objects.join("\n  - ");
        fixed(&format!(
            "apiVersion: v1\nkind: List\n#{}\nitems:\n  - {items}\n",
            "x".repeat(padding)
        ));
    }
    let placement = |namespace, replicas| {
        let spec = json!({"replicas": replicas, "division": {"mode": "Even"}, "resourceRequirements": {"requests": {"cpu": 1}}});
        let metadata = json!({"name": "web", "namespace": namespace});
        json!({"apiVersion": "placement.kcp.io/v1alpha1", "kind": "WorkloadPlacement", "metadata": metadata, "spec": spec})
    };
    let list = |replicas| json!({"apiVersion": "v1", "kind": "List", "items": [placement("early", 2), placement("shop", replicas)]});
    let fixed = fixed(&format!("{:#}\n{}", list(9), target("name: a", 6)));
    assert_eq!(serde_json::from_str::<Value>(fixed.split("---").next().unwrap()).unwrap(), list(4));
}

#[test]
fn a_fix_that_was_not_offered_is_refused() {
    let scratch = Scratch::with(&documents());
    scratch.run("explain shop/web -f in.yaml --fix 9").refuses(&["no fix 9 for shop/web"]);
    scratch.run("explain early/web -f in.yaml --fix 1").refuses(&["no fix 1 for early/web"]);
    scratch.run("explain shop/web -f in.yaml --fix 0").refuses(&["--fix"]);
}
