//! `berth import`.

use std::collections::{BTreeMap, BTreeSet};

use berth_files::{Diagnostic, Severity, Style};
use berth_import::{Loss, Note};
use berth_placement_api::{FieldError, Input, Segment};
use clap::Args;

use crate::console::Console;
use crate::exit::{Refusal, Status};
use crate::input::{Paths, Reading, parse_namespace};

const EXAMPLES: &str = "\
Examples:
  # Plan a Karmada fleet
  kubectl get clusters,pp,cpp,rb,deploy,sts,svc -A -o yaml | berth import -f - | berth plan -f -

  # Keep what Open Cluster Management's objects become, and every field that is lost
  kubectl get managedclusters,mclsets,mclsetbindings,placements -A -o yaml > dump.yaml
  berth import --each -f dump.yaml > fleet.yaml 2> losses.txt";

/// The objects that one line names.
const NAMES: usize = 3;

/// Turn the objects of Karmada or Open Cluster Management, or ClusterProfiles, into berth's, and list what is lost
#[derive(Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Import {
    #[command(flatten)]
    paths: Paths,
    /// The namespace of objects that name none [default: default]
    #[arg(short, long, value_name = "NAME", value_parser = parse_namespace)]
    namespace: Option<String>,
    /// List each field of each object with its line, and sum up none
    #[arg(long)]
    each: bool,
    /// Go on even where the result would mean something else, such as without a rule that restricts
    #[arg(long)]
    lossy: bool,
}

impl Import {
    pub(super) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        let reading = Reading::new(&self.paths, self.namespace.as_deref())?;
        console.report(&reading.well_formed()?);
        let imported = berth_import::import(reading.inputs());
        let locate = |severity, note: &Note| {
            let error = FieldError::new(note.field.clone(), sentence(note.loss, &note.message));
            reading.at(note.input, severity, &error)
        };
        let errors = imported.notes.iter().filter_map(|note| {
            let mut error = match note.loss {
                Loss::Invalid => return Some(locate(Severity::Error, note)),
                Loss::Unfaithful if !self.lossy => locate(Severity::Error, note),
                _ => return None,
            };
            error.message.push_str(" (--lossy accepts this)");
            Some(error)
        });
        let errors: Vec<Diagnostic> = errors.collect();
        if !errors.is_empty() {
            return Err(Refusal(errors));
        }
        let warnings = if self.each {
            imported.notes.iter().map(|it| locate(Severity::Warning, it)).collect()
        } else {
            summed_up(&imported.notes, reading.inputs())
        };
        // The console would show only the first few.
        warnings.iter().for_each(|it| Console::note(&it.render(Style::Plain)));
        Console::yaml(&imported.objects).map(|()| Status::Fine)
    }
}

fn sentence(loss: Loss, message: &str) -> String {
    match loss {
        Loss::Invalid | Loss::Unfaithful => message.to_owned(),
        Loss::Changed => format!("changed: {message}"),
        _ => format!("dropped: {message}"),
    }
}

/// One line for all the fields of a kind that are lost for one reason, the gravest first.
fn summed_up(notes: &[Note], inputs: &[Input]) -> Vec<Diagnostic> {
    let mut groups = BTreeMap::<_, (BTreeSet<usize>, BTreeSet<String>)>::new();
    for note in notes {
        let kind = inputs[note.input].object.id().kind;
        let (objects, fields) = groups.entry((note.loss, kind, &note.message)).or_default();
        objects.insert(note.input);
        // Every item of a list counts as the same field.
        let steps = note.field.segments().iter().map(|step| match step {
            Segment::Index(_) => Segment::Index(0),
            key @ Segment::Key(_) => key.clone(),
        });
        let field = steps.collect::<berth_placement_api::FieldPath>().to_string();
        fields.extend((!field.is_empty()).then(|| field.replace("[0]", "[]")));
    }
    let line = |((loss, kind, message), (objects, fields)): (
        (_, _, &String),
        (BTreeSet<usize>, BTreeSet<_>),
    )| {
        let names: Vec<_> =
            objects.iter().take(NAMES).map(|&it| inputs[it].object.id().name).collect();
        let more = match objects.len() - names.len() {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        let mut line = Diagnostic::new(Severity::Warning, sentence(loss, message));
        line.object = Some(format!("{kind} {}{more}", names.join(", ")));
        line.field = (!fields.is_empty()).then(|| Vec::from_iter(fields).join(", "));
        line
    };
    groups.into_iter().map(line).collect()
}
