//! Input that would be misread: kustomizations, charts, hooks, ciphertext and stray files.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::objects::{object, placement, target};
use crate::scratch::{Run, Scratch};

const READERS: [&str; 5] = ["plan", "check", "survive", "wrap", "import"];

fn config(metadata: &str) -> String {
    object("v1", "ConfigMap", metadata, "data: {}")
}

fn workload(manifest: &str) -> String {
    let spec = format!("spec: {{manifests: [{}]}}", manifest.trim_start_matches("---").trim());
    object("workload.kcp.io/v1alpha1", "Workload", "name: all", &spec)
}

/// Runs berth where the only other program is this shell script.
fn with_tool(scratch: &Scratch, name: &str, script: &str, arguments: &str) -> Run {
    let tool = format!("only-{name}/{name}");
    // A file that this process has open for writing cannot be run by a child of another test.
    scratch.write("script", format!("#!/bin/sh\n{script}\n"));
    fs::create_dir_all(scratch.path(&tool).parent().unwrap()).unwrap();
    Run::of(scratch.command("cp").args(["script", &tool])).exits(0);
    fs::set_permissions(scratch.path(&tool), Permissions::from_mode(0o755)).unwrap();
    Run::of(scratch.berth(arguments).env("PATH", scratch.path(&format!("only-{name}"))))
}

#[test]
fn a_folder_with_a_kustomization_is_refused_by_f() {
    for name in ["kustomization.yaml", "kustomization.yml", "Kustomization"] {
        let scratch = Scratch::new();
        scratch.write(&format!("app/prod/{name}"), "patches: [{path: patch.yaml}]");
        scratch.write("app/prod/patch.yaml", config("name: patch"));
        for (command, folder) in READERS.into_iter().zip(["app", "app/prod"].into_iter().cycle()) {
            scratch.run(&format!("{command} -f {folder}")).refuses(&[name, "-k app/prod"]);
        }
    }
}

#[test]
fn k_renders_with_kustomize_or_else_kubectl() {
    let scratch = Scratch::with(&[target("name: a", 4)]);
    scratch.write("prod/kustomization.yaml", "");
    let rendered = placement("name: rendered", "");
    for (tool, subcommand) in [("kustomize", "build"), ("kubectl", "kustomize")] {
        let script = format!("[ \"$*\" = '{subcommand} ./prod' ] && printf %s '{rendered}'");
        for command in ["plan -f in.yaml", "wrap", "import"] {
            let run = with_tool(&scratch, tool, &script, &format!("{command} -k prod")).exits(0);
            assert!(run.out.contains("rendered"), "{run:?}");
        }
        let gate = "plan -f in.yaml -k prod --fail-on regression --base prod";
        with_tool(&scratch, tool, &script, gate).exits(0);
    }
    with_tool(&scratch, "kustomize", "echo no such base >&2; exit 1", "plan -k prod")
        .refuses(&["cannot render prod", "no such base"]);
    with_tool(&scratch, "other", "", "plan -k prod").refuses(&["neither kustomize nor kubectl"]);
    scratch.run("plan -k .").refuses(&["no kustomization.yaml"]);
}

#[test]
fn a_chart_must_be_rendered_first() {
    let scratch = Scratch::new();
    scratch.write("chart/Chart.yaml", "name: chart");
    scratch.write("chart/templates/all.yaml", config("name: '{{ .Release.Name }}'"));
    for path in ["chart", "chart/templates", "chart/templates/all.yaml"] {
        scratch.run(&format!("wrap -f {path}")).refuses(&["helm template NAME chart"]);
    }
}

#[test]
fn hidden_folders_and_the_copies_of_editors_are_skipped() {
    let scratch = Scratch::new();
    scratch.write("app/web.yaml", config("name: current"));
    for name in [".old/web.yaml", ".#web.yaml", "#web.yaml", "web.bak.yaml", "web_LOCAL_12.yaml"] {
        scratch.write(&format!("app/{name}"), config("name: stale"));
    }
    let run = scratch.run("wrap -f app").exits(0);
    assert!(run.out.contains("current") && !run.out.contains("stale"), "{run:?}");
    assert!(scratch.run("wrap -f app/.old").exits(0).out.contains("stale"));
}

#[test]
fn wrap_leaves_out_the_hooks_that_no_install_runs() {
    let hook =
        |name, events| config(&format!("name: {name}, annotations: {{helm.sh/hook: '{events}'}}"));
    let objects = [
        hook("migrate", "pre-upgrade,pre-rollback"),
        hook("migrate", "test"),
        hook("drop", "pre-delete"),
        workload(&hook("drop", "post-delete")),
    ];
    let run = Scratch::with(&objects).run("wrap -f in.yaml").exits(0);
    assert!(run.out.contains("pre-upgrade") && !run.out.contains("drop"), "{run:?}");
    assert_eq!(run.err.matches("skipped: it is a hook").count(), 3, "{run:?}");
}

#[test]
fn what_would_be_misread_is_neither_planned_nor_wrapped() {
    let encrypted = "'ENC[AES256_GCM,data:abc,iv:def,tag:ghi,type:str]'";
    let secret = object("v1", "Secret", "name: db", &format!("stringData: {{key: {encrypted}}}"));
    let api = "placement.kcp.io/v1alpha1";
    for (text, phrase) in [
        (workload(&secret), "encrypted"),
        (secret, "encrypted"),
        (object(encrypted, encrypted, &format!("name: {encrypted}"), "sops: {}"), "encrypted"),
        (object(api, "WorkloadPlacement", "name: web", "sops: {}"), "encrypted"),
        (object("apps/v1", "deployment", "name: web", "spec: {}"), "\"Deployment\""),
        (object(api, "PlacementQuota", "name: q, namespace: a", "spec: {}"), "no namespace"),
    ] {
        let scratch = Scratch::with(&[text]);
        for command in ["plan", "wrap"] {
            scratch
                .run(&format!("{command} -f in.yaml"))
                .refuses(&[phrase])
                .refuses(&["in.yaml:2"]);
        }
    }
}

fn deployment(metadata: &str, spec: &str) -> String {
    let spec = format!("spec: {{template: {{spec: {{containers: [{{name: c}}]}}}}, {spec}}}");
    object("apps/v1", "Deployment", metadata, &spec)
}

#[test]
fn a_misspelt_field_of_a_workload_is_refused_at_its_place() {
    let web = deployment("name: web", "replica: 6");
    for text in [workload(&web), web] {
        let scratch = Scratch::with(&[text]);
        for command in ["check", "wrap"] {
            let run = scratch.run(&format!("{command} -f in.yaml"));
            run.refuses(&["spec.replica: unknown field", "in.yaml:2", "\"replicas\""]);
        }
    }
}

#[test]
fn with_files_an_error_names_the_namespace_that_has_the_object() {
    let objects = [
        deployment("name: web, namespace: shop", ""),
        placement("name: web", "workloads: [{kind: Deployment, name: web}]"),
    ];
    Scratch::with(&objects).run("check -f in.yaml").refuses(&["but one in \"shop\""]);
}
