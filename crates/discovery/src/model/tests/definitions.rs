//! News of placements and Workloads that waits for a read of their CRD or API binding.

use berth_control::Resource;
use berth_hub::{Change, Error};

use super::script::{Script, at, binding, definition, object, terminating};
use super::{NOTHING, PLACEMENTS};
use crate::kinds::Export::Tenants;
use crate::kinds::Kind;
use crate::model::Source::Home;
use crate::probe::{DefinitionState, Finding};

const WORKLOADS: Kind = Kind::Objects(Resource::Workload);

/// A plain hub with the placements and the Workloads `a` and `b`, whose CRDs are read only on request.
fn hub() -> Script {
    let mut script = Script::new(false);
    for kind in [PLACEMENTS, WORKLOADS] {
        script.stored.extend(["a", "b"].map(|name| (Home, kind, object("", name))));
    }
    let mut script = script.started();
    script.reads_definitions = false;
    script
}

fn read(script: &mut Script, answer: Result<DefinitionState, &str>) -> usize {
    let answer = answer.map_err(str::to_owned);
    script.answer(move |probe| Some(Finding::Definition(definition(&probe)?, answer.clone())))
}

fn serving(uid: &str) -> DefinitionState {
    DefinitionState::Serving(uid.into())
}

fn edited(name: &str) -> serde_json::Value {
    let mut object = object("", name);
    object["metadata"]["resourceVersion"] = "2".into();
    object
}

#[test]
fn a_deletion_waits_for_a_read_that_began_later_and_one_read_serves_many() {
    let mut script = hub();
    script.put(&Home, PLACEMENTS, terminating(edited("a")));
    script.delete(&Home, PLACEMENTS, terminating(edited("a")));
    script.put(&Home, PLACEMENTS, object("", "a"));
    script.put(&Home, PLACEMENTS, edited("b"));
    script.delete(&Home, PLACEMENTS, edited("b"));
    assert_eq!(script.told(), ["seen root/b"]);
    assert_eq!(read(&mut script, Ok(serving("crd"))), 1);
    assert_eq!(script.told(), ["seen root/a"]);
    assert_eq!(read(&mut script, Ok(DefinitionState::Terminating)), 1);
    assert_eq!(
        script.told(),
        ["Definition(Placement, None)", "gone root/a", "seen root/a", "gone root/b"]
    );
}

#[test]
fn the_news_of_all_workloads_keeps_its_order_and_a_failed_read_proves_nothing() {
    let mut script = hub();
    script.delete(&Home, WORKLOADS, object("", "a"));
    script.put(&Home, WORKLOADS, edited("b"));
    assert_eq!(read(&mut script, Err("forbidden")), 1);
    assert_eq!((script.probes.len(), script.told()), (0, Vec::new()));
    script.wait(1);
    read(&mut script, Ok(serving("crd")));
    assert_eq!(script.told(), ["gone root/a", "seen root/b"]);
    script.wait(60);
    assert!(script.probes.is_empty());
}

#[test]
fn a_list_is_vouched_for_after_the_crd_that_was_made_again_is_told() {
    let mut script = hub();
    script.give(&Home, WORKLOADS, Change::Listing);
    for change in [Change::Listed, Change::Current] {
        script.give(&Home, WORKLOADS, change);
    }
    assert_eq!(script.told(), ["root g-p"]);
    assert!(!script.model.is_synced());
    read(&mut script, Ok(serving("new")));
    assert_eq!(
        script.told(),
        ["Definition(Workload, Some(\"new\"))", "gone root/a", "gone root/b", "root gtp"]
    );
}

#[test]
fn a_missing_crd_is_an_empty_list_until_it_is_made_again() {
    let mut script = hub();
    let unserved = serde_json::from_value(serde_json::json!({"code": 404})).unwrap();
    script.give(&Home, WORKLOADS, Change::Lost(Error::Api(unserved)));
    read(&mut script, Ok(DefinitionState::Missing));
    assert_eq!(script.told(), ["root g-p", "Definition(Workload, None)"]);
    read(&mut script, Ok(DefinitionState::Missing));
    assert_eq!(script.told(), ["gone root/a", "gone root/b", "root gtp"]);

    script.give(&Home, WORKLOADS, Change::Listing);
    script.put(&Home, WORKLOADS, object("", "c"));
    assert_eq!(script.told(), NOTHING);
    read(&mut script, Ok(serving("new")));
    assert_eq!(script.told(), ["Definition(Workload, Some(\"new\"))", "seen root/c", "root g-p"]);
}

#[test]
fn on_kcp_a_deletion_waits_for_a_read_of_the_api_binding_whose_watch_may_lag() {
    let (mut script, tenants) = (Script::kcp().started(), at("b", Tenants));
    script.reads_definitions = false;
    script.delete(&tenants, PLACEMENTS, terminating(object("cards", "shop")));
    assert_eq!(read(&mut script, Err("the shard hangs")), 1);
    script.wait(1);
    assert_eq!(script.told(), NOTHING);
    assert_eq!(read(&mut script, Ok(DefinitionState::Terminating)), 1);
    assert_eq!(script.told(), ["root:bank:cards is bound: false", "gone root:bank:cards/shop"]);

    script.wait(60);
    assert_eq!(read(&mut script, Ok(DefinitionState::Missing)), 0);
    script.put(&tenants, WORKLOADS, object("cards", "new"));
    assert_eq!(read(&mut script, Ok(serving("again"))), 1);
    assert_eq!(script.told(), ["root:bank:cards is bound: true", "seen root:bank:cards/new"]);
}

#[test]
fn a_controller_that_starts_during_an_unbinding_learns_of_it_before_it_plans() {
    let mut script = Script::kcp();
    let is_binding = |it: &&mut (_, _, _)| (&it.0, it.1) == (&at("b", Tenants), Kind::Memberships);
    script.stored.iter_mut().find(is_binding).unwrap().2 =
        terminating(binding("cards", Tenants, true, true));
    script.reads_definitions = false;
    script.wait(61);
    assert!(!script.told().iter().any(|it| it.starts_with("root:bank:cards gt")));
    assert_eq!(read(&mut script, Ok(DefinitionState::Terminating)), 1);
    assert_eq!(script.told(), ["root:bank:cards is bound: false", "root:bank:cards gtp"]);
}
