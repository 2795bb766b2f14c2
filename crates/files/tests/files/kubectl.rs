//! What text means. The values are those that kubectl 1.34 gives.

use serde_json::json;

use crate::support::*;

#[test]
fn words_are_booleans_and_null_only_in_three_spellings() {
    assert_eq!(
        value("v: [yes, Y, ON, No, n, off, yEs, tRUE, ~, Null, nULL, 'yes']"),
        json!([true, true, true, false, false, false, "yEs", "tRUE", null, null, "nULL", "yes"])
    );
}

#[test]
fn numbers_follow_yaml_1_1() {
    assert_eq!(
        value("v: [0644, 089, 0o17, 0x1F, -0x1F, 0b11, +1, 1_000, 1e3, 1.0, 1., .5, 1_0.5, -0.0]"),
        json!([420, 89, 15, 31, -31, 3, 1, 1000, 1000, 1, 1, 0.5, 10.5, 0])
    );
}

#[test]
fn what_only_looks_like_a_number_or_a_time_is_text() {
    for text in ["1234e567", "1:30", "._5", "_1", "0x", "+inf", "1.2.3", "2026-01-01", "="] {
        assert_eq!(value(&format!("v: {text}")), text);
    }
}

#[test]
fn keys_are_read_as_values_and_then_spelt() {
    assert_eq!(
        value("v: {y: 1, 1.0: 2, 0644: 3, 1e10: 4, 3.14159265358979: 5, 1e-7: 6, .inf: 7, 'n': 8}"),
        json!({"true": 1, "1": 2, "420": 3, "1e+10": 4, "3.1415927": 5, "1e-07": 6, ".inf": 7, "n": 8})
    );
}

#[test]
fn tags_choose_the_type() {
    assert_eq!(
        value("v: [!!str 1, !!int '1', !!float '1', !!binary aGk=, !foo 1, ! 1, !!bool 'yes']"),
        json!(["1", 1, 1, "hi", "1", "1", true])
    );
}

#[test]
fn a_merge_overrides_keys_before_it_and_its_first_map_wins() {
    let text = "a: &a {p: 1, q: 1}\nb: &b {p: 2, r: 2, s: 2}\nv: {q: 0, <<: [*a, *b], r: 9}";
    assert_eq!(value(text), json!({"p": 1, "q": 1, "r": 9, "s": 2}));
    assert_eq!(value("v: {'<<': {p: 1}}"), json!({"<<": {"p": 1}}));
    assert_eq!(value("v: {!!merge <<: {a: 1}}"), json!({"a": 1}));
}

#[test]
fn in_a_manifest_the_last_of_a_repeated_key_counts_and_null_stays() {
    assert_eq!(value("v: {a: 1, a: 2, b: null}"), json!({"a": 2, "b": null}));
}

#[test]
fn brackets_and_quotes_may_go_on_at_any_indentation() {
    assert_eq!(value("v:\n  w: [\n1,\n2\n]\n  x: 'a\nb'"), json!({"w": [1, 2], "x": "a b"}));
    assert_eq!(value("v: \"a\nb\""), "a b");
    assert_eq!(value("v:\n- [a,\n\tb]"), json!([["a", "b"]]));
}

#[test]
fn a_block_at_the_end_of_a_file_ends_in_a_line_feed() {
    assert_eq!(value("v: |\n  a"), "a\n");
}

#[test]
fn spellings_that_yaml_1_2_forbids_are_refused_at_their_line() {
    for (text, line, cure) in [
        ("v: \"a\"# note", 4, "a space before its #"),
        ("v: [#one\n  a]", 4, "a space before its #"),
        ("v: [-f, -]", 4, "needs quotes"),
        (r#"v: "it\'s""#, 4, "unknown escape"),
        ("a: &a x\nv:\n  *a: 1", 6, "alias"),
        ("v:\n  w:\n  |\n   a\n", 6, "invalid YAML"),
        ("v:\n  w: {\n\t\"a\": [b,\n\t\tc]\n}", 6, "indent with plain spaces"),
    ] {
        let found = errors(format!("{THING}{text}"));
        assert!(found[0].starts_with(&format!("{line}: ")) && found[0].contains(cure), "{found:?}");
    }
}

#[test]
fn a_forgotten_comma_does_not_join_two_keys() {
    assert!(errors(format!("{THING}v: {{a\n  b: 1}}"))[0].ends_with("missing?"));
}

#[test]
fn a_stray_bar_does_not_join_a_value() {
    assert!(load(format!("{THING}v: a\n|\n")).has_errors());
}

#[test]
fn what_json_cannot_hold_is_refused() {
    for text in ["v: .inf", "v: {~: 1}", "v: {[a]: 1}", "v: {<<: 1}", "v: &a [*a]", "v: !!int a"] {
        let loaded = load(format!("{THING}{text}"));
        assert!(loaded.has_errors() && loaded.inputs().is_empty(), "{text}");
        assert_eq!(loaded.diagnostics()[0].line, Some(4), "{text}");
    }
}

#[test]
fn empty_documents_are_passed_over() {
    let text =
        format!("%YAML 1.1\n---\n# Source: a\n--- # b\n{THING}...\n---\nnull\n---#c\n{TARGET}---");
    assert_eq!(titles(&clean(text)), ["Thing x", "SyncTarget fra-1"]);
}

#[test]
fn an_anchor_ends_with_its_document() {
    assert_eq!(
        errors(format!("{THING}v: &a 1\n---\n{THING}v: *a")),
        ["9: invalid YAML: this alias has no anchor before it in its document"]
    );
}

#[test]
fn json_has_its_own_escapes_and_numbers() {
    let text = r#","v":["\/\u00e9\ud83d\ude00\n", 1.0, 1e3, -0.5, true, null]}"#;
    assert_eq!(
        manifest(&clean(format!("{JSON_THING}{text}")), 0)["v"],
        json!(["/é😀\n", 1, 1000, -0.5, true, null])
    );
}

#[test]
fn json_objects_may_follow_one_another() {
    let text = format!("{JSON_THING}}}{JSON_THING}}}\n\t{JSON_THING}}}\n---\n[{JSON_THING}}}]");
    assert_eq!(clean(text).inputs().len(), 4);
}

#[test]
fn brackets_with_a_plain_first_key_are_yaml() {
    assert_eq!(titles(&clean("{apiVersion: v1, kind: A, metadata: {name: b}} # c")), ["A b"]);
}

#[test]
fn broken_json_is_called_json() {
    let broken = |rest| errors(format!("{JSON_THING}{rest}"));
    assert_eq!(broken(",\n\"a\": 1\n\"b\": 2}"), ["3: invalid JSON: expected `,` or `}`"]);
    assert_eq!(broken(",}"), ["1: invalid JSON: trailing comma"]);
    assert_eq!(broken(",\n\"a\": [\n"), ["2: invalid JSON: EOF while parsing a list"]);
    assert_eq!(
        broken(",\n// a\n\"b\": 2}"),
        ["2: invalid JSON: JSON has no comments; remove this one"]
    );
}

#[test]
fn a_bad_item_of_a_json_list_is_never_passed_over() {
    for value in ["1e999", r#""\ud800x""#, &format!("{}{}", "[".repeat(127), "]".repeat(127))] {
        let loaded = load(format!("[{JSON_THING}}},\n{JSON_THING},\"v\":{value}}}]"));
        assert!(loaded.has_errors(), "{value}");
        assert_eq!(loaded.diagnostics()[0].line, Some(2), "{value}");
    }
}

#[test]
fn a_json_key_with_an_escape_keeps_its_place() {
    let text = r#"{"apiVersion":"placement.kcp.io/v1alpha1","kind":"WorkloadPlacement","metadata":{"name":"a"} , "sp\u0065k" : {}}"#;
    assert_eq!(load(text).diagnostics()[0].column, text.find("\"sp").map(|at| at + 1));
}

#[test]
fn a_syntax_error_hides_nothing_in_later_documents() {
    let loaded = load(format!("{THING}a: [1\n---\n{THING}b: 'c\n---\n{PLACEMENT}spek: {{}}"));
    let lines: Vec<_> = loaded.diagnostics().iter().map(|it| it.line).collect();
    assert_eq!(lines, [Some(4), Some(9), Some(14)]);
}

#[test]
fn usual_causes_get_their_cure() {
    assert!(errors(format!("{THING}a: {{{{ .Values.a }}}}"))[0].ends_with("helm template"));
    assert!(errors(format!("{THING}a:\n\tb: 1"))[0].ends_with("indent with plain spaces"));
    assert!(errors(format!("{THING}a:\u{a0}1\nb: 2"))[0].ends_with("no-break space"));
    assert!(errors(format!("```yaml\n{THING}```"))[0].ends_with("Markdown fence"));
    assert!(errors(format!("{THING}a:\n- b: c\n\td: e"))[0].ends_with("indent with plain spaces"));
    assert!(
        errors(format!("// note\n{{\n{}}}", &JSON_THING[1..].replace(':', ": ")))[0]
            .ends_with("not //")
    );
}
