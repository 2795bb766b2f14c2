//! What a terminal is shown.

use berth_files::{Diagnostic, Severity, Style};
use berth_placement_api::{FieldError, FieldPath};
use serde_json::json;

use crate::support::*;

#[test]
fn an_error_shows_its_line_and_the_nearest_name() {
    let loaded = load(format!("{PLACEMENT}spec:\n  replica: 1\n"));
    let diagnostic = &loaded.diagnostics()[0];
    assert_eq!(
        diagnostic.to_string(),
        r#"error: WorkloadPlacement web: spec.replica: unknown field
 --> in.yaml:5:3
  |
5 |   replica: 1
  |   ^^^^^^^
  |
  = help: did you mean "replicas"?"#
    );
    assert!(diagnostic.render(Style::Colored).contains("\u{1b}["));
    assert_eq!(
        serde_json::to_value(diagnostic).unwrap(),
        json!({
            "severity": "error", "file": "in.yaml", "line": 5, "column": 3,
            "object": "WorkloadPlacement web", "field": "spec.replica",
            "message": "unknown field", "suggestion": "replicas",
        })
    );
}

#[test]
fn an_excerpt_keeps_its_lines_in_line() {
    let mut error = FieldError::new(FieldPath::of("v"), "is odd");
    error.excerpt = Some("a + b\n    ^".to_owned());
    let shown = clean(format!("{THING}v: 1")).locate(0, Severity::Warning, &error).to_string();
    assert!(shown.starts_with("warning: Thing x: v: is odd"), "{shown}");
    assert!(shown.ends_with("  = note: a + b\n              ^"), "{shown}");
}

#[test]
fn a_message_needs_no_place() {
    let diagnostic = Diagnostic::new(Severity::Error, "cannot be read");
    assert_eq!(diagnostic.to_string(), "error: cannot be read");
    assert_eq!(diagnostic.in_file("a.yaml").to_string(), "error: cannot be read\n--> a.yaml");
}

#[test]
fn control_characters_are_spelt_out() {
    let named = PLACEMENT.replace("web", r#""a\e[2J\u202e""#);
    for text in [format!("{named}\"b\\e\": 1"), format!("{THING}v: [\u{1b}[2J\u{9b}")] {
        let shown = load(text).diagnostics()[0].clone().in_file("\u{7}").to_string();
        assert!(shown.chars().all(|c| c == '\n' || (' '..='~').contains(&c)), "{shown:?}");
    }
}

#[test]
fn long_lines_keys_and_values_are_clipped() {
    let long = "é".repeat(100_000);
    let spec = format!("{{strategy: {long}, replicas: {long}, ? {long} : 1, movement: {long}}}");
    let loaded = load(format!("{PLACEMENT}spec: {spec}"));
    assert_eq!(loaded.diagnostics().len(), 3);
    assert!(loaded.diagnostics().iter().all(|it| it.to_string().chars().count() < 1500));
    assert!(loaded.diagnostics()[0].to_string().contains("in.yaml:4:100020"));
}

#[test]
fn no_line_of_a_secret_is_shown() {
    let body = r#""metadata":{"name":"s"},"data":{"p":"hunter2"}"#;
    let secret = format!(r#"{{"apiVersion":"v1","kind":"Secret",{body}}}"#);
    let faulty = r#"{"x":1,"apiVersion":"workload.kcp.io/v1alpha1","kind":"SyncTarget"}"#;
    for text in [
        "apiVersion: v1\nstringData:\n  p: hunter2: x\nkind: Secret".to_owned(),
        "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n---\ndata: {p: hunter2}".to_owned(),
        secret.replace("}}", "}"),
"apiVersion: workload.kcp.io/v1alpha1\nkind: Workload\nspec:\n manifests: |\n  data: {p: hunter2}\n  kind: Secret".to_owned(),
        format!(r#"{{"kind":"List","items":[{secret},{faulty}]}}"#),
        format!(r#"{{"apiVersion":"v1","kind":"SecretList","items":[{{{body}}}]}}"#),
    ] {
        let loaded = load(&text);
        let error = FieldError::new(FieldPath::of("data.p"), "wrong");
        let located =
            (0..loaded.inputs().len()).map(|it| loaded.locate(it, Severity::Error, &error));
        let all: Vec<_> = located.chain(loaded.diagnostics().iter().cloned()).collect();
        assert!(!all.is_empty() && all.iter().all(|it| it.line.is_some()), "{text}");
        assert!(all.iter().all(|it| !format!("{it} {it:?}").contains("hunter2")), "{text}");
    }
    let mention = load(format!("{THING}imagePullSecrets: secretName: b"));
    assert!(mention.diagnostics()[0].to_string().contains("imagePullSecrets"));
}

#[test]
fn debug_output_leaves_out_what_was_read() {
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {a: hunter2}}";
    let source = format!("{:?}", berth_files::Source::new("in.yaml", secret.into()));
    assert_eq!(source, r#"Source { name: "in.yaml", .. }"#);
    assert_eq!(format!("{:?}", load(secret)), "Loaded { inputs: 1, diagnostics: [], .. }");
}
