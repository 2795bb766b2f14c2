//! What the peers' objects become, judged by the plans that they give.

// A helper that fails should fail its test.
#![allow(clippy::unwrap_used)]

mod karmada;
mod losses;
mod ocm;
mod profiles;

use berth_files::{Options, Source};
use berth_import::{Imported, Loss, import};
use berth_placement_api::{Input, Timestamp};
use serde_json::Value;

fn read(text: &str) -> Vec<Input> {
    let loaded = berth_files::read(vec![Source::new("in", text.into())], &Options::default());
    assert_eq!(loaded.diagnostics(), []);
    loaded.inputs().to_vec()
}

/// Each placement with its shares, as in `default/web a=2 b=1`.
fn planned(text: &str) -> Vec<String> {
    assert_eq!(noted(text, Loss::Unfaithful), [""; 0]);
    planned_lossily(text)
}

fn planned_lossily(text: &str) -> Vec<String> {
    let Imported { objects, notes, .. } = import(&read(text));
    assert!(notes.iter().all(|it| !matches!(it.loss, Loss::Invalid | Loss::Unknown)), "{notes:#?}");
    let plan = berth_decision::plan(&read(&Value::from(objects).to_string()), Timestamp::MAX);
    let spell = |it: &berth_decision::Outcome| {
        let shares = it.clusters.iter().map(|it| format!("{}={}", it.target, it.replicas));
        [it.placement.to_string()].into_iter().chain(shares).collect::<Vec<_>>().join(" ")
    };
    plan.unwrap().placements.iter().map(spell).collect()
}

/// The fields that have notes of this kind.
fn noted(text: &str, loss: Loss) -> Vec<String> {
    let notes = import(&read(text)).notes.into_iter();
    notes.filter(|it| it.loss == loss).map(|it| it.field.to_string()).collect()
}

/// A document. `metadata` and `rest` are the insides of flow mappings.
fn object(api: &str, kind: &str, metadata: &str, rest: &str) -> String {
    format!("---\n{{apiVersion: {api}, kind: {kind}, metadata: {{{metadata}}}, {rest}}}\n")
}
