//! Effects, and entry rules.

#![expect(clippy::unwrap_used, reason = "helpers of tests")]

use berth_cel_policy::{CompiledRule, Compiler, Verdict};
use berth_placement_api::FieldError;
use serde_json::{Value, json};

use crate::world::World;

fn compile(source: &str, mut rule: Value) -> Result<CompiledRule, Vec<FieldError>> {
    rule["name"] = json!("terms");
    rule["celExpression"] = json!(source);
    Compiler::new().compile_rule(&serde_json::from_value(rule).unwrap())
}

#[test]
fn each_effect_has_its_meaning() {
    let judge = |effect, source| {
        let rule = compile(source, json!({"effect": effect, "weight": 7})).unwrap();
        rule.judge(&World::bare().bindings())
    };
    assert_eq!(judge("Require", "true"), Verdict::Allowed);
    assert_eq!(judge("Require", "false"), Verdict::Denied);
    assert_eq!(judge("Forbid", "true"), Verdict::Denied);
    assert_eq!(judge("Forbid", "false"), Verdict::Allowed);
    assert_eq!(judge("Prefer", "true"), Verdict::Preferred(7));
    assert_eq!(judge("Prefer", "false"), Verdict::NotPreferred);
    assert_eq!(judge("Prefer", "1 / 0 == 1"), Verdict::NotPreferred);
    assert!(matches!(judge("Require", "1 / 0 == 1"), Verdict::Failed(_)));
    assert!(matches!(judge("Forbid", "1 / 0 == 1"), Verdict::Failed(_)));
}

#[test]
fn an_error_names_the_rule_and_the_place() {
    let error = compile("target.hasLable('a')", json!({})).unwrap_err().remove(0);
    assert_eq!(
        error.to_string(),
        r#"celExpression: rule "terms": SyncTarget has no function "hasLable" (did you mean "hasLabel"?)"#
    );
    assert_eq!(error.excerpt.unwrap(), "target.hasLable('a')\n       ^^^^^^^^");
}

#[test]
fn load_and_status_make_an_entry_rule() {
    for source in [
        "target.free('cpu') > 1",
        "target.utilization('cpu') < 0.5",
        "has(target.status)",
        "target.status.phase == 'Ready'",
        "[target].exists(t, has(t.status))",
        "has(dyn(target).status)",
    ] {
        assert!(compile(source, json!({})).unwrap().is_entry(), "{source}");
        let errors = compile(source, json!({"enforce": "Always", "onViolation": "Evict"}));
        let paths: Vec<_> = errors.unwrap_err().iter().map(|it| it.path.to_string()).collect();
        assert_eq!(paths, ["enforce", "onViolation"]);
    }
    for source in ["target.capacity('cpu') > 1", "target.spec.draining", "has(placement.status)"] {
        assert!(!compile(source, json!({"onViolation": "Evict"})).unwrap().is_entry());
        assert!(compile(source, json!({"enforce": "OnEntry"})).unwrap().is_entry());
    }
}

#[test]
fn an_unasked_entry_rule_over_labels_draws_a_warning() {
    let warns = |source: &str, rule| compile(source, rule).unwrap().warning().is_some();
    for also in ["target.hasLabel('a')", "target.under('root')", "size(target.metadata.labels) > 0"]
    {
        let source = format!("target.free('cpu') > 1 && {also}");
        assert!(warns(&source, json!({})));
        assert!(!warns(&source, json!({"enforce": "OnEntry"})));
        assert!(!warns(&source, json!({"effect": "Prefer"})));
        assert!(!warns(also, json!({})));
    }
    assert!(!warns("target.free('cpu') > 1 && !target.spec.draining", json!({})));
}
