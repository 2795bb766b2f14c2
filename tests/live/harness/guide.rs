//! Runs the commands that the manual and the demo give, word for word.

use std::path::Path;

use super::{Lab, binary, eventually};

impl Lab {
    /// Runs the `sh` blocks of this text in one shell, and insists that every command succeeds.
    pub(crate) async fn follow(&self, text: &str) {
        let blocks = text.split("```").filter_map(|block| block.strip_prefix("sh\n"));
        // The programs under test are built already.
        let steps: Vec<&str> = blocks.filter(|block| !block.contains("cargo install")).collect();
        self.run_steps(&steps).await;
    }

    /// The same for what a demo has suggested.
    pub(crate) async fn paste(&self, printed: &str) {
        let (_, advice) = printed.split_once("Try").unwrap();
        let steps: Vec<&str> = advice.lines().filter(|line| line.starts_with("  ")).collect();
        self.run_steps(&steps).await;
    }

    async fn run_steps(&self, steps: &[&str]) {
        // A controller or a syncer that it starts is the shell's job.
        let script = format!("trap 'kill $(jobs -p) || true' EXIT\n{}", steps.join("\n"));
        let own = [binary("berth"), self.sandbox.programs().kubectl().to_owned()];
        let own = own.map(|program| program.parent().unwrap().to_owned());
        let folders = own.into_iter().chain(["/usr/bin".into(), "/bin".into()]);
        let mut shell = self.command(Path::new("/bin/bash"), "-o pipefail -exc");
        shell.arg(script).env("PATH", std::env::join_paths(folders).unwrap());
        let shell = self.sandbox.spawn("guide", shell).unwrap();
        // Each command has the whole patience, since the shell prints it as it begins.
        let begun = || shell.log().lines().filter(|line| line.starts_with("+ ")).count();
        while shell.exited().is_none() {
            let before = begun();
            eventually("the next step has run", async || {
                (shell.exited().is_some() || begun() > before)
                    .then_some(())
                    .ok_or_else(|| shell.tail(5))
            })
            .await;
        }
        let status = shell.wait().await;
        println!("{}", shell.log());
        assert!(steps.len() >= 5 && status.success());
    }
}
