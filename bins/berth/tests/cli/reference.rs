//! The pages of `docs/reference` that are generated from the CRDs and from `--help`.
//!
//! With `BERTH_UPDATE_DOCS=1`, they are rewritten.

use std::path::Path;
use std::{env, fs};

use serde_json::Value;

use crate::scratch::{BERTH, Run, Scratch};

const NOTICE: &str =
    "<!-- Generated from berth's code. Do not edit it: CONTRIBUTING.md says how to rewrite it. -->";

/// The kinds that people write come first.
const KINDS: [&str; 10] = [
    "WorkloadPlacement",
    "SyncTarget",
    "PlacementPolicy",
    "PlacementPriorityClass",
    "PlacementQuota",
    "Workload",
    "WorkloadKind",
    "PlacementDecision",
    "TargetAllocation",
    "PublishedDecision",
];

/// Kubernetes' own types, each known by a field that only it has. Their fields are not listed.
const STANDARD_TYPES: [(&str, &str); 4] = [
    ("matchLabels", "LabelSelector"),
    ("timeAdded", "Taint"),
    ("tolerationSeconds", "Toleration"),
    ("lastTransitionTime", "Condition"),
];

fn check(name: &str, title: &str, blocks: &[String]) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/reference").join(name);
    let wanted = format!("{NOTICE}\n\n# {title}\n\n{}\n", blocks.join("\n\n"));
    if env::var_os("BERTH_UPDATE_DOCS").is_some_and(|it| it == "1" || it == name) {
        fs::write(&path, &wanted).unwrap();
    }
    assert!(
        fs::read_to_string(&path).unwrap() == wanted,
        "docs/reference/{name} differs from the code: run this test with BERTH_UPDATE_DOCS=1"
    );
}

#[test]
fn the_fields_are_those_of_the_crds() {
    let crds = berth_placement_api::crds();
    assert_eq!(crds.len(), KINDS.len());
    let contents = KINDS.map(|kind| format!("- [{kind}](#{})", kind.to_lowercase()));
    let mut blocks = vec![
        "LabelSelector, Taint, Toleration, Condition and quantities are Kubernetes' own types.\n\
         [Validation](validation.md) has the rules that involve several fields."
            .to_owned(),
        contents.join("\n"),
    ];
    for kind in KINDS {
        let spec = &crds.iter().find(|it| it["spec"]["names"]["kind"] == kind).unwrap()["spec"];
        let version = &spec["versions"][0];
        let schema = &version["schema"]["openAPIV3Schema"];
        blocks.push(format!("## {kind}\n\n{}", text(&schema["description"])));
        blocks.push(format!(
            "API version `{}/{}`, scope {}, short name `{}`.",
            text(&spec["group"]),
            text(&version["name"]),
            text(&spec["scope"]),
            text(&spec["names"]["shortNames"][0]),
        ));
        for part in ["spec", "status"] {
            let rows = rows("", &schema["properties"][part]);
            if !rows.is_empty() {
                let head = format!("| Field of `{part}` | Type | Description |\n|---|---|---|");
                blocks.push(format!("{head}\n{}", rows.join("\n")));
            }
        }
    }
    check("api.md", "API fields", &blocks);
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn standard_type(schema: &Value) -> Option<&'static str> {
    let known = STANDARD_TYPES.iter().find(|(field, _)| schema["properties"].get(field).is_some());
    known.map(|(_, name)| *name)
}

/// A row for each field of an object, and for each field below it.
fn rows(prefix: &str, object: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, field) in object["properties"].as_object().into_iter().flatten() {
        let is_required = object["required"].as_array().into_iter().flatten().any(|it| it == name);
        lines.push(format!(
            "| `{prefix}{name}` | {}{} | {} |",
            type_of(field),
            if is_required { " (required)" } else { "" },
            text(&field["description"]).replace('\n', " "),
        ));
        let (inner, brackets) = field.get("items").map_or((field, ""), |item| (item, "[]"));
        if standard_type(inner).is_none() {
            lines.extend(rows(&format!("{prefix}{name}{brackets}."), inner));
        }
    }
    lines
}

fn type_of(schema: &Value) -> String {
    if let Some(name) = standard_type(schema) {
        name.to_owned()
    } else if let Some(words) = schema["enum"].as_array() {
        let words = words.iter().filter_map(Value::as_str).map(|word| format!("`{word}`"));
        words.collect::<Vec<_>>().join(", ")
    } else if let Some(item) = schema.get("items") {
        format!("list of {}", type_of(item))
    } else if let Some(value) = schema.get("additionalProperties").filter(|it| it.is_object()) {
        // In berth's kinds, only a quantity is a map's value with no single type.
        format!("map of {}", value["type"].as_str().unwrap_or("quantity"))
    } else if schema["x-kubernetes-int-or-string"] == true {
        "integer or string".to_owned()
    } else if schema["format"] == "date-time" {
        "time".to_owned()
    } else {
        schema["type"].as_str().unwrap_or("any").to_owned()
    }
}

fn help(program: &str, command: Option<&str>) -> String {
    let path = Path::new(BERTH).with_file_name(program);
    assert!(path.exists(), "{program} is not built: run cargo build --workspace");
    let scratch = Scratch::new();
    let mut run = scratch.command(path.to_str().unwrap());
    let printed = Run::of(run.args(command).arg("--help")).exits(0).out;
    printed.trim_end().lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
}

fn fenced(text: &str) -> String {
    format!("```text\n{text}\n```")
}

#[test]
fn the_commands_are_those_of_the_help() {
    let overview = help("berth", None);
    let sections: Vec<&str> = overview.split("\n\n").collect();
    let listed = sections.iter().find_map(|it| it.strip_prefix("Commands:\n")).unwrap();
    // A description that goes on in a second line is indented further.
    let names = listed.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let mut blocks = vec![
        "The flags under `Terminal` and `Hub` apply to every command.\n\
         [Output and exit status](output.md) describes what the commands print."
            .to_owned(),
        fenced(&overview),
    ];
    for name in names.filter(|name| !name.is_empty() && *name != "help") {
        let help = help("berth", Some(name));
        let own: Vec<&str> = help.split("\n\n").filter(|it| !sections.contains(it)).collect();
        blocks.push(format!("## berth {name}\n\n{}", fenced(&own.join("\n\n"))));
    }
    check("berth.md", "berth", &blocks);
}

#[test]
fn the_flags_of_the_daemons_are_those_of_their_help() {
    for program in ["berth-controller", "berth-syncer"] {
        check(&format!("{program}.md"), program, &[fenced(&help(program, None))]);
    }
}
