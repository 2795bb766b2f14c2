//! `berth demo --kcp`.

use std::process::Command;

use berth_sandbox::Signal;

use crate::harness::{alone, binary, eventually, mentions, same};
use crate::processes::running_with;

#[test]
fn what_it_suggests_works_and_an_interrupt_leaves_nothing_behind() {
    alone(async |lab| {
        let (dir, scratch) = (lab.path("demo"), lab.path("scratch"));
        std::fs::create_dir(&scratch).unwrap();
        // It keeps this environment, and so finds the programs that the tests found.
        let mut command = Command::new(binary("berth"));
        command.args(["demo", "--kcp", "--dir"]).arg(&dir).env("TMPDIR", &scratch);
        let demo = lab.sandbox.spawn("demo", command).unwrap();
        for words in ["Enabling", "Ctrl-C"] {
            eventually(&format!("it says {words}"), async || {
                assert_eq!(demo.exited(), None);
                mentions(demo.log(), words)
            })
            .await;
        }
        let wait = "wait --for=condition=Ready workloadplacement/web --timeout=0";
        lab.kubectl(&dir.join("shop.kubeconfig"), wait).ok().await;

        lab.paste(&demo.log()).await;

        demo.signal(Signal::INT);
        assert!(demo.wait().await.success());
        eventually("no process and no file is left", async || {
            same(running_with(&scratch), [""; 0])?;
            same((std::fs::read_dir(&scratch).unwrap().count(), dir.exists()), (0, false))
        })
        .await;
    });
}
