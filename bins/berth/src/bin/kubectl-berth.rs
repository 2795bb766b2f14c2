//! `kubectl berth`. It hands over to `berth`, so that the program is linked and installed only once.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    // kubectl may have found a link to this file.
    let own = env::current_exe().and_then(|path| path.canonicalize());
    let beside = own.ok().map(|path| path.with_file_name("berth")).filter(|path| path.is_file());
    let program = beside.unwrap_or_else(|| "berth".into());
    // berth becomes this process, so signals and the exit status are its own. It knows its role by the name.
    let cause = Command::new(&program).arg0("kubectl-berth").args(env::args_os().skip(1)).exec();
    eprintln!(
        "error: cannot run {}: {cause}; put berth beside kubectl-berth, or on the PATH",
        program.display()
    );
    ExitCode::from(2)
}
