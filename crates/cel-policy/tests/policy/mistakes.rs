//! What the compiler says about a wrong expression.

use berth_cel_policy::Compiler;

use crate::world::{World, problems};

#[test]
fn every_wrong_name_is_reported_with_the_nearest() {
    let source = "false && target.hasLable('a')\n  || targt.x || target.spec.tains == []";
    let found: Vec<_> = problems(source)
        .into_iter()
        .map(|problem| (problem.line, problem.column, problem.suggestion.unwrap()))
        .collect();
    assert_eq!(
        found,
        [(1, 17, "hasLabel".into()), (2, 6, "target".into()), (2, 29, "taints".into())]
    );

    for (source, meant) in [
        ("target.labels.a == ''", "metadata.labels"),
        ("target.spec.taints.exist(t, t.key == '')", "exists"),
        ("target.spec.taints.all(t, t.efect == '')", "effect"),
        ("has(target.spec.drainng)", "draining"),
        ("target.spec.?drainng.hasValue()", "draining"),
        ("quantty('1') == 1", "quantity"),
        ("lists.rang(1) == []", "lists.range"),
        ("target.status.phase == 'Raedy'", "Ready"),
        ("placement.spec.division.mode in ['Even', 'Pak']", "Pack"),
    ] {
        let problems = problems(source);
        assert_eq!(problems.len(), 1, "{problems:?}");
        assert_eq!(problems[0].suggestion.as_deref(), Some(meant), "{source}");
    }
}

#[test]
fn the_caret_is_under_the_place() {
    let excerpt = |source: &str| problems(source).remove(0).excerpt;
    assert_eq!(excerpt("'é' == target.nam"), "'é' == target.nam\n              ^^^");
    assert_eq!(excerpt("'é' = 1"), "'é' = 1\n    ^");
    assert_eq!(excerpt("true &&\n\t1 + 'a' > 0"), " 1 + 'a' > 0\n   ^");
    assert_eq!(excerpt("'\u{1b}' == x"), "'\u{fffd}' == x\n       ^");
    let long = format!("{0}oops{1}", "true && ".repeat(50), " && true".repeat(50));
    assert!(excerpt(&long).len() < 200);
}

#[test]
fn messages_name_the_cause() {
    for (source, cause) in [
        ("", "the expression is empty"),
        ("1 +", "ends too soon"),
        ("target.hasLabel('a', ", "this \"(\" is never closed"),
        ("shard == 'abc", "this quote is never closed"),
        ("(true]", "unexpected \"]\""),
        ("shard = 'a'", "write == to compare"),
        ("true and false", "write &&"),
        (r"shard == '\q'", "invalid escape"),
        ("99999999999999999999 > 1", "out of range"),
        ("namespace == 'a'", "reserved word"),
        ("target.capacity('cpu')", "must give a bool, but gives int"),
        ("target.hasLabel(1)", "only SyncTarget.hasLabel(string) or"),
        ("placement.free('cpu') > 1", "only SyncTarget.free(string)"),
        ("target.metadata.labels.a == 1", "string can never equal int"),
        ("target.status.availableResources.cpu > 4", "write quantity("),
        ("target.metadata.labels[?'a'] == 'b'", "use orValue()"),
        ("placement.spec.replicas == null", "use has()"),
        ("has(target.metadata.labels['a'])", "'key' in map"),
        ("'a' in [1]", "string can never be in list(int)"),
        ("[1].all(x, x)", "expected a bool, but this is int"),
        ("[1].all(true)", "all(x, condition)"),
        ("shard.all(x, true)", "needs a list or a map"),
        ("quantity('4GB').isInteger()", "did you mean \"4G\""),
        ("semver('v1.30').major() > 0", "semver(text, true)"),
        ("target.under('root/eu')", "no workspace path"),
        ("shard.matches('(')", "invalid pattern: unclosed group"),
        ("shard.matches(workspace)", "must be a string literal"),
    ] {
        let problems = problems(source);
        assert_eq!(problems.len(), 1, "{problems:?}");
        assert!(problems[0].message.contains(cause), "{source}: {problems:?}");
    }
}

#[test]
fn a_dyn_result_must_turn_out_to_be_a_bool() {
    let program = Compiler::new().compile("dyn(1)").unwrap();
    let error = program.test(&World::bare().bindings()).unwrap_err();
    assert_eq!(error.to_string(), "the expression must give a bool, but gives int");
}

#[test]
fn types_that_do_not_go_together_are_named() {
    for (source, cause) in [
        ("(true ? 1.0 : b'a') == 1", "one branch gives double, and the other bytes"),
        ("{'a': 1u}.sortBy(x, x) == []", "sortBy needs a list, but this is map(string, uint)"),
        ("[[1]].sortBy(x, x) == []", "list(int) has no order to sort by"),
        ("math.least(1, 'a') == 1", "expected numbers, but one is string"),
        ("{1.5: 1}.size() == 1", "double cannot be the key of a map"),
        ("[?1] == []", "expected an optional, but this is int"),
        ("shard[0] == 'a'", "string cannot be indexed by int"),
        ("quantity('1') + quantity('1') == quantity('2')", "use add() or sub()"),
    ] {
        let message = problems(source).remove(0).message;
        assert!(message.contains(cause), "{source}: {message}");
    }
}

#[test]
fn an_error_prints_each_problem_with_its_place() {
    let error = Compiler::new().compile("shrad == '' ||\nqqq").unwrap_err();
    let expected = r#"1:1: unknown variable "shrad" (did you mean "shard"?)
shrad == '' ||
^^^^^
2:1: unknown variable "qqq"
qqq
^^^"#;
    assert_eq!(error.to_string(), expected);
}
