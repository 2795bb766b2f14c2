//! Input at and past the limits.

use berth_files::{ERROR_LIMIT, INPUT_LIMIT, NESTING_LIMIT, Options, Source, read};

use crate::support::*;

const TOO_DEEP: &str = "lists and maps are nested deeper than the limit of 128";
const TOO_MANY_ALIASES: &str = "aliases expand past the limit of 512 MiB";

fn nested(depth: usize, inside: &str) -> String {
    format!("{}{inside}{}", "[".repeat(depth), "]".repeat(depth))
}

#[test]
fn the_size_of_all_sources_counts() {
    let half = |name| Source::new(name, vec![0; INPUT_LIMIT / 2 + 1]);
    let loaded = read(vec![half("a"), half("b")], &Options::default());
    assert_eq!(summary(&loaded), ["0: the input is larger than the limit of 256 MiB in all"]);
    assert_eq!(loaded.diagnostics()[0].file.as_deref(), Some("b"));
}

#[test]
fn nesting_is_refused_just_past_the_limit() {
    let forms: [fn(usize) -> String; 4] = [
        |depth| format!("{THING}v: {}", nested(depth, "")),
        |depth| format!("{THING}v:\n{}a", "- ".repeat(depth)),
        |depth| format!("{THING}a: &a {}\nv: {}", nested(100, ""), nested(depth - 100, "*a")),
        |depth| format!("{JSON_THING},\"v\":{}}}", nested(depth, "")),
    ];
    for form in forms {
        clean(form(NESTING_LIMIT - 1));
        for depth in [NESTING_LIMIT, 100_000] {
            assert_eq!(load(form(depth)).diagnostics()[0].message, TOO_DEEP);
        }
    }
}

#[test]
fn aliases_that_multiply_are_refused() {
    let level = |n: usize| format!("a{}: &a{} [{}]\n", n + 1, n + 1, format!("*a{n},").repeat(9));
    let laughs = format!("{THING}a0: &a0 lol\n{}", (0..40).map(level).collect::<String>());
    let long_text = format!("{THING}a: &a {}\nv: [{}]", "x".repeat(100_000), "*a,".repeat(6000));
    for text in [laughs, long_text] {
        let loaded = load(format!("{text}\n---\n{TARGET}"));
        assert_eq!(loaded.diagnostics()[0].message, TOO_MANY_ALIASES);
        assert_eq!(titles(&loaded), ["SyncTarget fra-1"]);
    }
}

#[test]
fn the_aliases_of_all_documents_count_together() {
    let document = format!("a: &a {}\nv: [{}]\n---\n", "x".repeat(100_000), "*a,".repeat(2000));
    let found = errors(document.repeat(3));
    assert_eq!(found.iter().filter(|it| it.ends_with(TOO_MANY_ALIASES)).count(), 1, "{found:?}");
}

#[test]
fn reading_stops_after_too_many_errors() {
    let loaded = load("]\n---\n".repeat(2 * ERROR_LIMIT));
    let (last, others) = loaded.diagnostics().split_last().unwrap();
    assert_eq!(last.message, "reading stopped at the limit of 100000 errors and warnings");
    assert!(others.iter().map(|it| it.line).eq((0..ERROR_LIMIT).map(|it| Some(2 * it + 1))));
}
