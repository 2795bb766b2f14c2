//! From the paths of `-f` and `-k` to bytes.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use berth_files::{Diagnostic, INPUT_LIMIT, Source};

use super::{Paths, kustomize};
use crate::exit::{Refusal, error};

pub(crate) const STDIN: &str = "-";
pub(super) const STDIN_NAME: &str = "<stdin>";
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// The sources in the order given, and an error for each path that cannot be read.
///
/// # Errors
/// If the input is over the limit. Files show that by their sizes, before any is read.
pub(super) fn gather(paths: &Paths) -> Result<(Vec<Source>, Vec<Diagnostic>), Refusal> {
    let mut walk = Walk::default();
    for path in &paths.files {
        walk.visit(path, false);
    }
    let (Walk { files, mut errors, .. }, mut seen) = (walk, HashSet::new());
    let mut announced = 0_u64;
    for file in &files {
        announced = announced.saturating_add(file.size);
        if announced > INPUT_LIMIT as u64 {
            return Err(too_large(file, errors));
        }
    }

    let (mut sources, mut left) = (Vec::new(), INPUT_LIMIT);
    let mut charts = HashSet::new();
    for file in &files {
        match file.read(left) {
            Ok(bytes) if bytes.len() > left => return Err(too_large(file, errors)),
            Ok(bytes) if let Some(chart) = unrendered_chart(&file.path, &bytes) => {
                if charts.insert(chart.clone()) {
                    errors.push(error(format!(
                        "{0} is a Helm chart, and its templates are not manifests yet: render it, \
                         as in `helm template NAME {0} | berth COMMAND -f -`",
                        chart.display()
                    )));
                }
            }
            Ok(bytes) => {
                left -= bytes.len();
                let source = Source::new(name_of(&file.path), bytes);
                sources.push(if file.in_folder { source.in_folder() } else { source });
            }
            Err(cause) => errors.push(unreadable(&file.path, &cause)),
        }
    }
    for folder in paths.kustomizations.iter().filter(|folder| seen.insert(canonical(folder))) {
        match kustomize::render(folder) {
            Ok(yaml) => {
                sources.push(Source::new(format!("<kustomize {}>", folder.display()), yaml));
            }
            Err(error) => errors.push(*error),
        }
    }
    Ok((sources, errors))
}

/// The chart that a file belongs to, if it is a template with actions. Those in quotes would read as plain text.
fn unrendered_chart(path: &Path, bytes: &[u8]) -> Option<PathBuf> {
    let templates = path.ancestors().filter(|folder| folder.ends_with("templates"));
    let chart = templates.filter_map(Path::parent).find(|it| it.join("Chart.yaml").is_file())?;
    let chart = if chart.as_os_str().is_empty() { Path::new(".") } else { chart };
    bytes.windows(2).any(|pair| pair == b"{{").then(|| chart.to_owned())
}

/// Whether an entry of a folder is hidden, or is a copy that an editor or a merge tool has left.
fn is_ignored(path: &Path) -> bool {
    const BACKUPS: [&str; 4] = ["bak", "orig", "rej", "swp"];
    const MERGE_SIDES: [&str; 4] = ["_BACKUP_", "_BASE_", "_LOCAL_", "_REMOTE_"];
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let before_number = stem.trim_end_matches(|it: char| it.is_ascii_digit());
    name.starts_with(['.', '#', '~'])
        || name.ends_with('~')
        || name.split('.').skip(1).any(|suffix| BACKUPS.contains(&suffix))
        || (before_number != stem && MERGE_SIDES.iter().any(|side| before_number.ends_with(side)))
}

fn canonical(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

struct Found {
    path: PathBuf,
    /// A pipe announces none.
    size: u64,
    in_folder: bool,
}

impl Found {
    /// Stops one byte after `most`.
    fn read(&self, most: usize) -> io::Result<Vec<u8>> {
        let (mut bytes, most) = (Vec::with_capacity(self.size as usize), most as u64 + 1);
        if self.path == Path::new(STDIN) {
            io::stdin().lock().take(most).read_to_end(&mut bytes)?;
        } else {
            File::open(&self.path)?.take(most).read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    }
}

#[derive(Default)]
struct Walk {
    /// With links resolved, so that nothing is read twice and a loop of links ends.
    seen: HashSet<PathBuf>,
    files: Vec<Found>,
    errors: Vec<Diagnostic>,
}

impl Walk {
    fn visit(&mut self, path: &Path, in_folder: bool) {
        if path == Path::new(STDIN) {
            if self.seen.insert(path.to_owned()) {
                self.files.push(Found { path: path.to_owned(), size: 0, in_folder });
            }
            return;
        }
        let is_wanted = !in_folder
            || path.extension().is_some_and(|it| EXTENSIONS.iter().any(|known| it == *known));
        match fs::metadata(path) {
            Ok(entry) if entry.is_dir() && self.is_new(path) => self.enter(path),
            // A pipe that was not asked for by name might never end.
            Ok(entry) if is_wanted && (entry.is_file() || !in_folder) && self.is_new(path) => {
                self.files.push(Found { path: path.to_owned(), size: entry.len(), in_folder });
            }
            Err(cause) if is_wanted => self.errors.push(unreadable(path, &cause)),
            _ => {}
        }
    }

    fn is_new(&mut self, path: &Path) -> bool {
        self.seen.insert(canonical(path))
    }

    fn enter(&mut self, folder: &Path) {
        // Its patches look like whole objects, and its other files lack what it would change.
        if let Some(file) = kustomize::file_in(folder) {
            return self.errors.push(error(format!(
                "{0} has a {file}, so its files are not the final objects: use -k {0} to render \
                 it with kustomize, or name single files with -f",
                folder.display()
            )));
        }
        let entries = fs::read_dir(folder)
            .and_then(|entries| entries.map(|it| Ok(it?.path())).collect::<io::Result<Vec<_>>>());
        match entries {
            Ok(mut entries) => {
                entries.retain(|entry| !is_ignored(entry));
                entries.sort();
                entries.iter().for_each(|entry| self.visit(entry, true));
            }
            Err(cause) => self.errors.push(unreadable(folder, &cause)),
        }
    }
}

pub(super) fn name_of(path: &Path) -> String {
    if path == Path::new(STDIN) { STDIN_NAME.to_owned() } else { path.display().to_string() }
}

fn unreadable(path: &Path, cause: &io::Error) -> Diagnostic {
    let cause = match cause.kind() {
        io::ErrorKind::NotFound => "there is no such file or folder".to_owned(),
        io::ErrorKind::PermissionDenied => "permission is denied".to_owned(),
        _ => cause.to_string(),
    };
    error(format!("cannot read {}: {cause}", name_of(path)))
}

fn too_large(file: &Found, mut errors: Vec<Diagnostic>) -> Refusal {
    let message = format!("the input is larger than the limit of {} MiB in all", INPUT_LIMIT >> 20);
    errors.push(error(message).in_file(name_of(&file.path)));
    Refusal(errors)
}
