//! `berth report` and `berth plan -o markdown`. The page itself is tested in `tests/browser`.

use std::fs;

use crate::objects::{divided, placement, target};
use crate::scratch::{BERTH, Run, Scratch};

fn refused(name: &str, message: &str) -> String {
    let rule =
        format!("rules: [{{name: r{name}, celExpression: 'false', message: \"{message}\"}}]");
    placement(&format!("name: {name}"), &rule)
}

#[test]
fn a_report_is_written_even_if_something_does_not_fit() {
    let scratch = Scratch::with(&[target("name: a", 4), refused("p", "</script><!--")]);
    let run = scratch.run("report -f in.yaml --now 2026-01-01T00:00:00Z --out r.html").exits(1);
    let page = fs::read_to_string(scratch.path("r.html")).unwrap();
    assert_eq!((run.out.as_str(), page.matches("</script>").count()), ("", 2));
    assert!(!page.contains("<!--") && !page.contains("://"));
    assert_eq!(scratch.run("report -f in.yaml --now 2026-01-01T00:00:00Z --out -").out, page);
}

#[test]
fn a_report_refuses_a_label_or_a_path_that_is_not_there() {
    let scratch = Scratch::with(&[target("name: a, labels: {site: x}", 4)]);
    scratch
        .run("report -f in.yaml --out r.html --region-label stie")
        .refuses(&["--region-label", "site"]);
    scratch.run("report -f in.yaml --out gone/r.html").refuses(&["cannot write gone/r.html"]);
}

#[test]
fn a_comment_keeps_users_text_in_code_spans() {
    let scratch = Scratch::with(&[target("name: a", 4), refused("p", r"@all `x`\n# <img> [a](b)")]);
    let comment = scratch.run("plan -f in.yaml -o markdown --fail-on regression").exits(1).out;
    assert!(comment.contains("**1 regression:** `default/p`."), "{comment}");
    let line = comment.lines().find(|it| it.contains("@all")).unwrap();
    let parts: Vec<&str> = line.split("``").collect();
    assert!(
        matches!(parts[..], [_, inside, ""] if inside.contains(r"@all `x`\n# <img> [a](b)")),
        "{line}"
    );
}

#[test]
fn a_comment_fits_on_github_however_large_the_plan() {
    let long = "n".repeat(240);
    let targets = (0..40).map(|it| target(&format!("name: {long}{it}"), 500));
    let placed = (0..60).map(|it| placement(&format!("name: {long}{it}"), &divided(40)));
    let stuck = (0..60).map(|it| refused(&format!("x{long}{it}"), &"é".repeat(400)));
    let scratch = Scratch::with(&targets.chain(placed).chain(stuck).collect::<Vec<_>>());
    let comment = scratch.run("plan -f in.yaml -o markdown --fail-on regression").exits(1).out;
    assert!(comment.len() <= 65_000, "{}", comment.len());
    assert_eq!(comment.matches("more, which `berth report` shows").count(), 3);
    assert!(comment.ends_with("</details>\n"));
}

#[test]
fn the_recipe_for_ci_always_comments_and_fails_only_for_a_regression_or_an_error() {
    let page = include_str!("../../../../docs/tasks/pull-requests.md");
    let step = page.split_once("run: |\n").unwrap().1.split_once("      - name:").unwrap().0;
    let script = format!("berth() {{ \"$BERTH\" \"$@\"; }}\n{step}");
    let fine = |replicas| target("name: a", 4) + &placement("name: web", &divided(replicas));
    let stuck = |replicas| fine(replicas) + &refused("stuck", "no");
    let typo = || target("name: a", 4) + &placement("name: web", "replicaz: 2");
    for (base, head, status, words) in [
        (Some(stuck(2)), stuck(3), 0, "a (2 -> 3)"),
        (Some(stuck(2)), stuck(9), 1, "**1 regression:** `default/web`"),
        (Some(typo()), fine(2), 0, "every placement counts as new"),
        (None, fine(2), 0, "| Create | `default/web`"),
        (None, fine(9), 1, "**1 regression:** `default/web`"),
        (Some(fine(2)), typo(), 2, "replicaz"),
    ] {
        let scratch = Scratch::new();
        if let Some(base) = base {
            scratch.write("base/deploy/all.yaml", base);
        }
        scratch.write("deploy/all.yaml", head);
        let mut bash = scratch.command("bash");
        Run::of(bash.env("BERTH", BERTH).args(["-eo", "pipefail", "-c", &script])).exits(status);
        let comment = fs::read_to_string(scratch.path("plan.md")).unwrap();
        assert!(comment.contains(words), "{comment}");
        assert_eq!(scratch.path("report.html").exists(), status < 2, "{comment}");
    }
}
