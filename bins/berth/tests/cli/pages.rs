//! The output in the docs is real, and the tables in `tests/transcripts` are pinned.

use std::fs;
use std::path::{Path, PathBuf};

use crate::objects::{decision, divided, placement, target};
use crate::scratch::{Run, Scratch};
use crate::transcript;

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> =
        fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    paths
}

pub(crate) fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// The pages at the top of the repository, and all below `docs`.
pub(crate) fn manual() -> Vec<PathBuf> {
    let mut paths = entries(&root());
    let mut folders = vec![root().join("docs")];
    while let Some(folder) = folders.pop() {
        let (inner, files): (Vec<_>, _) = entries(&folder).into_iter().partition(|it| it.is_dir());
        folders.extend(inner);
        paths.extend(files);
    }
    paths.retain(|path| path.extension().is_some_and(|it| it == "md"));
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
    check(manual(), || mirror(&root()));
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
fn every_object_that_a_page_shows_is_in_a_file_that_it_runs() {
    let mut checked = 0;
    for page in manual() {
        let (text, place) = (fs::read_to_string(&page).unwrap(), page.display());
        let blocks: Vec<&str> = text.split("```").skip(1).step_by(2).collect();
        for (at, block) in blocks.iter().enumerate() {
            let Some(yaml) = block.strip_prefix("yaml\n").filter(|it| it.contains("apiVersion:"))
            else {
                continue;
            };
            let (first, objects) = yaml.split_once('\n').unwrap();
            if let Some(example) = first.strip_prefix("# From ") {
                let file = fs::read_to_string(root().join(example)).unwrap();
                assert!(file.contains(objects), "{place}: {example} differs");
            } else {
                let name = transcript::file_name(first);
                assert!(name.is_some(), "{place}: name the file above {first:?}");
                let flag = format!("-f {}", name.unwrap());
                let reads = |it: &&str| it.starts_with("console\n") && it.contains(&flag);
                assert!(blocks[at..].iter().any(reads), "{place}: no command has {flag}");
            }
            checked += 1;
        }
    }
    assert!(checked > 0, "no object was found");
}

#[test]
fn the_expressions_that_the_reference_shows_compile() {
    let page = fs::read_to_string(root().join("docs/reference/cel.md")).unwrap();
    let blocks = page.split("```").filter_map(|block| block.strip_prefix("cel\n"));
    let expressions: Vec<&str> = blocks.flat_map(str::lines).collect();
    assert!(!expressions.is_empty(), "no expression was found");
    let scratch = Scratch::with(&[target("name: a", 4)]);
    for expression in expressions {
        Run::of(scratch.berth("eval -f in.yaml").arg(expression)).exits(0);
    }
}
