//! Input that is large enough to be read in parts, on several threads.

use crate::support::*;

const COUNT: usize = 3000;

/// Five lines for each of many targets, the first and the others behind these margins.
fn targets(first: &str, margin: &str) -> Vec<String> {
    let target = |index| {
        let text = format!("{}# note\nspec: {{}}", TARGET.replace("fra-1", &format!("t{index}")));
        format!("{first}{}\n", text.replace('\n', &format!("\n{margin}")))
    };
    (0..COUNT).map(target).collect()
}

#[test]
fn documents_and_lists_give_the_same_objects_in_order() {
    let documents = clean(targets("---\n", "").concat());
    assert!(titles(&documents).into_iter().eq((0..COUNT).map(|it| format!("SyncTarget t{it}"))));
    for list in [
        format!("apiVersion: v1\nitems:\n{}kind: List\n", targets("- ", "  ").concat()),
        format!("kind: List\nitems:\n{}", targets("  - ", "    ").concat()),
    ] {
        let loaded = clean(list);
        assert_eq!(loaded.inputs(), documents.inputs());
        assert_eq!(loaded.location(COUNT - 1).unwrap().line, 5 * COUNT - 2);
    }
}

#[test]
fn errors_come_in_order() {
    let text =
        format!("kind: List\nitems:\n{}", targets("- ", "  ").concat().replace("spec", "spek"));
    let lines: Vec<_> = load(text).diagnostics().iter().filter_map(|it| it.line).collect();
    assert!(lines.into_iter().eq((0..COUNT).map(|index| 5 * index + 7)));
}

#[test]
fn one_anchor_may_serve_every_item() {
    let items = targets("- ", "  ").concat().replace("spec: {}", "spec: *spec");
    let items = items.replacen("*spec", "&spec {draining: true}", 1);
    let written_out = targets("---\n", "").concat().replace("spec: {}", "spec: {draining: true}");
    assert_eq!(clean(format!("kind: List\nitems:\n{items}")).inputs(), clean(written_out).inputs());
}

#[test]
fn a_line_that_only_looks_like_an_item_is_not_one() {
    let quoted = format!("- {JSON_THING}, v: \"a\n- b\"}}\n");
    let loaded = clean(format!("kind: List\nitems:\n{}{quoted}", targets("- ", "  ").concat()));
    assert_eq!(loaded.inputs().len(), COUNT + 1);
    assert_eq!(manifest(&loaded, COUNT)["v"], "a - b");
}

#[test]
fn a_syntax_error_in_a_large_list_is_reported_once() {
    let found = errors(format!("kind: List\nitems:\n{}- a: b: c\n", targets("- ", "  ").concat()));
    assert_eq!(found.len(), 1);
    assert!(found[0].starts_with(&format!("{}: invalid YAML", 5 * COUNT + 3)), "{found:?}");
}

#[test]
fn thousands_of_faults_in_one_object_are_all_found() {
    let taints = "  - {key: [], effect: {}}\n".repeat(COUNT);
    assert_eq!(errors(format!("{TARGET}spec:\n  taints:\n{taints}")).len(), 2 * COUNT);
}
