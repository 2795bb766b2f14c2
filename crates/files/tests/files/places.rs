//! From a field of an object back to its line.

use berth_files::{Loaded, Severity};
use berth_placement_api::{FieldError, FieldPath};

use crate::support::*;

fn place(loaded: &Loaded, input: usize, path: FieldPath) -> (usize, usize) {
    let diagnostic = loaded.locate(input, Severity::Error, &FieldError::new(path, "wrong"));
    diagnostic.line.zip(diagnostic.column).unwrap_or_default()
}

#[test]
fn a_scalar_is_shown_at_its_value_and_anything_else_at_its_key() {
    let loaded = clean(format!("{TARGET}---\n{THING}é: 1\nlist:\n- a: 1\n- a: |\n    text\n"));
    assert_eq!(place(&loaded, 1, FieldPath::of("é")), (8, 4));
    assert_eq!(place(&loaded, 1, FieldPath::of("list")), (9, 1));
    assert_eq!(place(&loaded, 1, FieldPath::of("list").index(1).key("a")), (11, 3));
    assert_eq!(place(&loaded, 1, FieldPath::default()), (5, 1));
}

#[test]
fn an_absent_field_is_shown_at_its_nearest_ancestor() {
    let loaded = clean(format!("{THING}spec:\n  list: [a]"));
    assert_eq!(place(&loaded, 0, FieldPath::of("spec.no.such")), (4, 1));
    assert_eq!(place(&loaded, 0, FieldPath::of("spec.list").index(7)), (5, 3));
    assert_eq!(place(&loaded, 9, FieldPath::of("spec")), (0, 0));
}

#[test]
fn a_field_is_found_through_lists_merges_and_aliases() {
    let loaded = clean(
        "kind: List
items:
- &first
  apiVersion: v1
  kind: Thing
  metadata: {name: a}
  spec: &spec
    size: 1
- <<: *first
  metadata: {name: b}
  other: *spec
",
    );
    assert_eq!(place(&loaded, 1, FieldPath::of("metadata.name")), (10, 20));
    assert_eq!(place(&loaded, 1, FieldPath::of("spec.size")), (8, 11));
    assert_eq!(place(&loaded, 1, FieldPath::of("other.size")), (8, 11));
    assert_eq!(place(&loaded, 1, FieldPath::of("other")), (11, 3));
    assert_eq!(loaded.location(1).unwrap().to_string(), "in.yaml:9");
}

#[test]
fn every_key_of_a_large_map_is_found() {
    let entries: Vec<_> = (0..3000).map(|index| format!("  k{index}: v\n")).collect();
    let loaded = clean(format!("{THING}data:\n{}", entries.concat()));
    for index in 0..entries.len() {
        assert_eq!(place(&loaded, 0, FieldPath::of(&format!("data.k{index}"))).0, 5 + index);
    }
}

#[test]
fn every_item_of_a_list_on_one_line_is_found() {
    let item = format!(r#"{JSON_THING},"é":7}},"#);
    let loaded = clean(format!("[{}null]", item.repeat(4000)));
    let width = item.chars().count();
    for index in 0..4000 {
        assert_eq!(place(&loaded, index, FieldPath::of("é")), (1, (index + 1) * width - 1));
    }
}
