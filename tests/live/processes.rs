//! What runs on this machine, to show that nothing is left behind.

use std::path::Path;

/// The command lines of the live processes that work in `dir`, or name it.
pub(crate) fn running_with(dir: &Path) -> Vec<String> {
    let inspect = |process: &Path| {
        let line = std::fs::read(process.join("cmdline")).ok()?;
        let line = String::from_utf8_lossy(&line).replace('\0', " ");
        let inside = process.join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(dir));
        (inside || line.contains(dir.to_str()?)).then_some(line)
    };
    let processes = std::fs::read_dir("/proc").expect("this test needs /proc").flatten();
    processes.filter_map(|process| inspect(&process.path())).collect()
}
