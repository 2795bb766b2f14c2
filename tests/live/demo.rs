//! `berth demo`, from its start to its sudden end.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use berth_sandbox::{KcpPrograms, Process, Signal};

use crate::harness::{Lab, alone, binary, eventually, mentions, same};
use crate::kcp::real_kcp;
use crate::processes::running_with;

#[test]
fn the_tutorial_and_its_own_suggestions_work_and_sigkill_leaves_nothing_behind() {
    alone(async |lab| {
        let (dir, scratch) = (lab.path("it's here"), lab.path("scratch"));
        std::fs::create_dir(&dir).unwrap();
        std::fs::write(dir.join("notes.txt"), "mine").unwrap();
        let demo = start(lab, &dir, &[]);
        until_it_says(&demo, &["Joining", "Ctrl-C"]).await;
        let kubeconfigs =
            ["dub-1", "fra-1", "hub", "iad-1"].map(|name| format!("{name}.kubeconfig"));
        assert_eq!(files(&dir)[..4], kubeconfigs);
        let wait = "wait --for=condition=Ready workloadplacement/web --timeout=0";
        lab.kubectl(&dir.join("hub.kubeconfig"), wait).ok().await;
        assert_it_holds_the_lease(lab, &dir).await;

        symlink(&dir, lab.path("demo")).unwrap();
        symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs"), lab.path("docs")).unwrap();
        lab.follow(include_str!("../../docs/start/tutorial.md")).await;

        lab.paste(&demo.log()).await;

        // A second demo must not take the first one's files.
        let second = start(lab, &dir, &[]);
        assert_eq!(second.wait().await.code(), Some(2));
        assert_eq!(files(&dir)[..4], kubeconfigs);

        assert!(running_with(&scratch).len() > 10);
        demo.kill().await;
        until_nothing_is_left(&scratch).await;
        assert_eq!(files(&dir), ["notes.txt"]);
    });
}

#[test]
fn an_interrupt_while_it_starts_leaves_nothing_behind() {
    alone(async |lab| {
        let scratch = lab.path("scratch");
        let demo = start(lab, &lab.path("new/folder"), &[]);
        eventually("servers run", async || {
            mentions(running_with(&scratch).concat(), "kube-apiserver")
        })
        .await;
        demo.signal(Signal::INT);
        assert!(demo.wait().await.success());
        until_nothing_is_left(&scratch).await;
        assert!(!lab.path("new").exists());
    });
}

#[test]
fn what_it_suggests_on_kcp_works_and_an_interrupt_leaves_nothing_behind() {
    alone(async |lab| {
        let dir = lab.path("demo");
        let demo = start(lab, &dir, &["--kcp"]);
        let hub = match real_kcp().or_else(KcpPrograms::on_path) {
            Some(real) => format!("The hub is the real kcp at {}", real.path().display()),
            None => "The hub is a stand-in".to_owned(),
        };
        until_it_says(&demo, &[&hub, "Installing", "Enabling", "Joining", "Ctrl-C"]).await;
        let wait = "wait --for=condition=Ready workloadplacement/web --timeout=0";
        lab.kubectl(&dir.join("shop.kubeconfig"), wait).ok().await;
        assert_it_holds_the_lease(lab, &dir).await;
        lab.paste(&demo.log()).await;

        demo.signal(Signal::INT);
        assert!(demo.wait().await.success());
        until_nothing_is_left(&lab.path("scratch")).await;
        assert!(!dir.exists());
    });
}

async fn assert_it_holds_the_lease(lab: &Lab, dir: &Path) {
    let line =
        "get --raw /apis/coordination.k8s.io/v1/namespaces/berth-system/leases/berth-controller";
    let lease = lab.kubectl(&dir.join("hub.kubeconfig"), line).ok().await;
    let lease: serde_json::Value = serde_json::from_str(&lease).unwrap();
    assert_eq!(lease["spec"]["holderIdentity"], "berth-demo");
}

/// Each stage of its start has the whole patience.
async fn until_it_says(demo: &Process, stages: &[&str]) {
    for words in stages {
        eventually(&format!("it says {words}"), async || {
            assert_eq!(demo.exited(), None);
            mentions(demo.log(), words)
        })
        .await;
    }
}

fn start(lab: &Lab, dir: &Path, flags: &[&str]) -> Process {
    std::fs::create_dir_all(lab.path("scratch")).unwrap();
    // It keeps this environment, and so finds the programs that the tests found.
    let mut command = Command::new(binary("berth"));
    command.args(["demo", "--dir"]).arg(dir).args(flags).env("TMPDIR", lab.path("scratch"));
    if let Some(real) = real_kcp() {
        let (first, rest) = (real.path().parent().unwrap(), std::env::var("PATH").unwrap());
        command.env("PATH", format!("{}:{rest}", first.display()));
    }
    lab.sandbox.spawn("demo", command).unwrap()
}

async fn until_nothing_is_left(scratch: &Path) {
    eventually("no process and no file is left", async || {
        same(running_with(scratch), [""; 0])?;
        same(files(scratch), [""; 0])
    })
    .await;
}

fn files(dir: &Path) -> Vec<String> {
    let names = std::fs::read_dir(dir).unwrap().map(|file| file.unwrap().file_name());
    let mut names: Vec<_> = names.map(|name| name.display().to_string()).collect();
    names.sort();
    names
}
