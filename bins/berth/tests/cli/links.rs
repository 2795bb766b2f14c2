//! Every relative link of the manual leads to a file, and to a heading if it names one.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::pages::{manual, root};

/// The lines that are not in a fenced block.
fn prose(text: &str) -> impl Iterator<Item = &str> {
    let mut is_fenced = false;
    text.lines().filter(move |line| {
        is_fenced ^= line.trim_start().starts_with("```");
        !is_fenced
    })
}

fn relative_links(text: &str) -> Vec<&str> {
    let outside_code = prose(text).flat_map(|line| line.split('`').step_by(2));
    let links = outside_code.flat_map(|part| part.split("](").skip(1));
    links.map(|rest| rest.split_once(')').unwrap().0).filter(|it| !it.contains("://")).collect()
}

/// The anchors that GitHub gives to the headings.
fn anchors(text: &str) -> Vec<String> {
    let is_kept = |it: &char| it.is_alphanumeric() || matches!(it, ' ' | '-' | '_');
    let headings = prose(text).filter(|line| line.starts_with('#'));
    let words = headings.map(|line| line.chars().filter(is_kept).collect::<String>());
    words.map(|it| it.trim().to_lowercase().replace(' ', "-")).collect()
}

fn resolves(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let path = if file.is_empty() { page.to_owned() } else { page.parent().unwrap().join(file) };
    let has_anchor = || anchors(&fs::read_to_string(&path).unwrap()).iter().any(|it| it == anchor);
    path.exists() && (anchor.is_empty() || has_anchor())
}

#[test]
fn every_link_resolves() {
    let mut dead = Vec::new();
    for page in manual() {
        let text = fs::read_to_string(&page).unwrap();
        let links = relative_links(&text).into_iter().filter(|link| !resolves(&page, link));
        dead.extend(links.map(|link| format!("{}: {link}", page.display())));
    }
    assert!(dead.is_empty(), "{}", dead.join("\n"));
}

#[test]
fn the_index_lists_every_page() {
    let docs = root().join("docs");
    let index = fs::read_to_string(docs.join("README.md")).unwrap();
    let listed: BTreeSet<&Path> = relative_links(&index).into_iter().map(Path::new).collect();
    let pages = manual();
    let pages = pages.iter().filter_map(|page| page.strip_prefix(&docs).ok());
    let missing: Vec<_> = pages.filter(|it| *it != "README.md" && !listed.contains(it)).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn a_missing_file_or_heading_is_a_dead_link() {
    let text = "[`a`](b.md#c), `[d](e)` and [f](https://example.com)\n```\n[g](h)\n```\n";
    assert_eq!(relative_links(text), ["b.md#c"]);
    let readme = root().join("README.md");
    assert!(resolves(&readme, "#berth") && resolves(&readme, "LICENSE"));
    assert!(!resolves(&readme, "#no-such-heading") && !resolves(&readme, "no-such-page.md"));
}
