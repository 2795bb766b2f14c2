//! The output in the docs is real, and the tables in `tests/transcripts` are pinned.

use std::fs;
use std::path::{Path, PathBuf};

use crate::objects::{decision, divided, placement, target};
use crate::scratch::Scratch;
use crate::transcript;

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> =
        fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    paths
}

/// Looks like this folder, but takes the files that commands write.
fn mirror(folder: &Path) -> Scratch {
    let scratch = Scratch::new();
    for entry in entries(folder) {
        scratch.link(entry.file_name().unwrap().to_str().unwrap(), &entry);
    }
    scratch
}

/// Each page starts afresh, and its commands run in order.
fn check(paths: impl IntoIterator<Item = PathBuf>, prepare: impl Fn() -> Scratch) {
    let pages = paths.into_iter().filter(|path| path.extension().is_some_and(|it| it == "md"));
    let (ran, faults): (Vec<_>, Vec<_>) =
        pages.map(|page| transcript::check(&page, &prepare())).unzip();
    let faults = faults.concat().join("\n");
    assert!(
        faults.is_empty(),
        "{faults}\nIf what is printed is right, run with BERTH_UPDATE_DOCS=1."
    );
    assert!(ran.iter().sum::<usize>() > 0, "no command was found");
}

#[test]
fn the_docs_show_real_output() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap();
    let readme = entries(&root).into_iter().filter(|path| path.ends_with("README.md"));
    check(readme.chain(entries(&root.join("docs"))), || mirror(&root));
}

#[test]
fn the_tables_are_as_pinned() {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    check(entries(&tests.join("transcripts")), || {
        let scratch = mirror(&tests.join("fixtures"));
        scratch.write("crowd.yaml", crowd());
        scratch
    });
}

/// Too much to list: 60 clusters, and 100 placements that stay, grow, start, or do not fit.
pub(crate) fn crowd() -> String {
    let targets = (0..60).map(|it| {
        target(
            &format!("name: c{it:02}, labels: {{rack: r{}, site: s{}}}", it % 30, it % 3),
            8 + it % 5,
        )
    });
    let placements = (0..100).map(|it| {
        let (name, home) = (format!("p{it:02}"), format!("c{:02}", it % 60));
        let (spec, held) = match it {
            0..60 => {
                (divided(2) + ", constraints: {maxClusters: 1}", decision(&name, &[(&home, 2)]))
            }
            60..63 => (divided(3), decision(&name, &[(&home, 1)])),
            63..75 => ("resourceRequirements: {requests: {cpu: 64}}".to_owned(), String::new()),
            75..78 => ("clusterSelector: {matchLabels: {site: moon}}".to_owned(), String::new()),
            _ => (divided(12), String::new()),
        };
        placement(&format!("name: {name}"), &spec) + &held
    });
    targets.chain(placements).collect()
}

#[test]
fn the_recipes_that_a_page_shows_are_the_files_that_it_runs() {
    let docs = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    for topic in ["policy", "priority"] {
        let page = std::fs::read_to_string(docs.join(format!("{topic}.md"))).unwrap();
        let files = docs.join("examples").join(topic).read_dir().unwrap();
        for path in files.map(|it| it.unwrap().path()).filter(|it| !it.ends_with("fleet.yaml")) {
            assert!(page.contains(&std::fs::read_to_string(&path).unwrap()), "{}", path.display());
        }
    }
}
