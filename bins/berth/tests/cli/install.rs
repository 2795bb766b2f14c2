//! What comes with the program: help, completion, and the plugin for kubectl.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use crate::objects::{placement, target};
use crate::scratch::{BERTH, Run, Scratch};

const PLUGIN: &str = env!("CARGO_BIN_EXE_kubectl-berth");

#[test]
fn the_help_of_every_command_has_an_example_of_it() {
    let scratch = Scratch::new();
    let help = scratch.run("--help").exits(0).out;
    let listed = help.lines().skip_while(|it| *it != "Commands:").take_while(|it| !it.is_empty());
    let names = listed.filter_map(|it| it.strip_prefix("  ")?.split(' ').next());
    let names: Vec<_> = names.filter(|it| !["", "help"].contains(it)).collect();
    assert!(names.contains(&"plan") && names.contains(&"completion"), "{names:?}");
    for name in names {
        let help = scratch.run(&format!("{name} --help")).exits(0).out;
        let examples = help.split_once("\nExamples:\n").unwrap_or_default().1;
        assert!(examples.contains(&format!("berth {name}")), "{help}");
    }
}

#[test]
fn the_plugin_is_berth_under_another_name() {
    let scratch = Scratch::with(&[
        target("name: a", 1),
        placement("name: web", "resourceRequirements: {requests: {cpu: 64}}"),
    ]);
    let plugin = |line: &str| Run::of(scratch.command(PLUGIN).args(line.split(' ')));
    assert_eq!(plugin("plan -f in.yaml").exits(1).out, scratch.run("plan -f in.yaml").out);
    plugin("plan --nonsense").refuses(&["--nonsense", "Usage: kubectl berth plan"]);
    let help = plugin("plan --help").exits(0).out;
    assert!(help.contains("\n  kubectl berth plan -f") && !help.contains("\n  berth "), "{help}");
}

#[test]
fn the_plugin_becomes_the_berth_on_the_path_if_none_is_beside_it() {
    let scratch = Scratch::new();
    // A copy could not be run while another test's child still holds it open.
    fs::hard_link(PLUGIN, scratch.path("kubectl-berth")).unwrap();
    fs::create_dir(scratch.path("bin")).unwrap();
    let mut plugin = scratch.command(scratch.path("kubectl-berth").to_str().unwrap());
    plugin.env("PATH", scratch.path("bin")).args(["-c", "kill -TERM $$"]);
    Run::of(&mut plugin).refuses(&["cannot run berth", "on the PATH"]);

    scratch.link("bin/berth", "/bin/sh");
    assert_eq!(plugin.status().unwrap().signal(), Some(15));
}

#[test]
fn shells_get_their_scripts() {
    let scratch = Scratch::new();
    for shell in ["zsh", "fish", "powershell"] {
        assert!(scratch.run(&format!("completion {shell}")).exits(0).out.contains("uncordon"));
    }
    scratch.run("completion csh").refuses(&["csh", "bash"]);

    scratch.write("script", scratch.run("completion bash").exits(0).out);
    let typed = "source ./script; COMP_WORDS=(berth plan --exit); COMP_CWORD=2
        _berth berth --exit plan; echo ${COMPREPLY[@]}";
    assert_eq!(Run::of(scratch.command("bash").args(["-c", typed])).out, "--exit-code\n");
}

#[test]
fn kubectl_is_told_how_a_word_may_go_on() {
    let scratch = Scratch::new();
    scratch.link("kubectl_complete-berth", Path::new(BERTH));
    for (typed, expected) in [
        ("unc", "uncordon :4"),
        ("--context plan unc", "uncordon :4"),
        ("plan --exit", "--exit-code :4"),
        ("plan --kubec", "--kubeconfig :4"),
        ("status -o y", "yaml :4"),
        ("completion f", "fish :4"),
        ("plan -f ", ":0"),
        ("nonsense", ":4"),
    ] {
        let mut completer =
            scratch.command(scratch.path("kubectl_complete-berth").to_str().unwrap());
        let out = Run::of(completer.args(typed.split(' '))).exits(0).out;
        let offered: Vec<_> = out.lines().filter_map(|it| it.split('\t').next()).collect();
        assert_eq!(offered.join(" "), expected, "after {typed:?}");
    }
}
