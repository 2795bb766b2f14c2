//! `berth snapshot`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use berth_placement_api::Kind;
use clap::Args;
use serde_json::Value;

use crate::console::Console;
use crate::exit::{Refusal, Status, error};
use crate::live::{Changes, HubFlags, Scope};

const EXAMPLES: &str = "\
Examples:
  berth snapshot > hub.yaml
  berth snapshot --out hub/
  berth plan -f hub/ --fail region=eu";

/// Write a hub's state as files that `plan` reads, without the data of Secrets
#[derive(Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Snapshot {
    /// A file, or a folder (one that exists, or ends in /) for a file of each kind [default: standard output]
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    hub: HubFlags,
}

impl Snapshot {
    pub(super) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        let snapshot = self.scope.take(&self.hub.connect()?, console)?;
        if snapshot.is_partial() {
            console.warn(
                "this is only your part of the fleet: a plan of it calls the placements and targets \
                 of other workspaces invalid, and keeps their shares",
            );
        }
        let Some(path) = &self.out else {
            return Console::yaml(snapshot.objects()).map(|()| Status::Fine);
        };
        let objects: Vec<Value> = snapshot.objects().collect();
        let is_folder = path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator);
        let written =
            if is_folder { write_folder(path, &objects) } else { write_file(path, &objects) };
        written.map_err(|cause| error(format!("cannot write {}: {cause}", path.display())))?;
        Changes::Shown.show(&format!("Wrote {} objects to {}.", objects.len(), path.display()));
        Ok(Status::Fine)
    }
}

fn write_file<'a>(path: &Path, objects: impl IntoIterator<Item = &'a Value>) -> io::Result<()> {
    let mut text = String::new();
    for object in objects {
        text.extend(["---\n", &berth_files::to_yaml(object).map_err(io::Error::other)?]);
    }
    fs::write(path, text)
}

/// Every kind gets its file, even an empty one, so that nothing of an earlier snapshot is left.
fn write_folder(folder: &Path, objects: &[Value]) -> io::Result<()> {
    let kinds = Kind::ALL.iter().map(|kind| kind.name()).chain(["Secret"]);
    let mut files: BTreeMap<_, Vec<&Value>> = kinds.map(|kind| (kind, Vec::new())).collect();
    for object in objects {
        files.entry(object["kind"].as_str().unwrap_or_default()).or_default().push(object);
    }
    fs::create_dir_all(folder)?;
    files.into_iter().try_for_each(|(kind, objects)| {
        let path = folder.join(format!("{}.yaml", kind.to_lowercase()));
        if objects.is_empty() && !path.exists() { Ok(()) } else { write_file(&path, objects) }
    })
}
