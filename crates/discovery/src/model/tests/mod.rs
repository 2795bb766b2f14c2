mod definitions;
mod script;

use berth_control::{Address, Interests, Resource};
use berth_hub::{Change, Error, Key};

use self::script::{Script, at, binding, object, slice, terminating, workspace};
use super::{Model, NoRoute, Source};
use crate::Options;
use crate::kinds::Export::{Governance, Providers, Tenants};
use crate::kinds::Kind::{self, Memberships, Slices};
use crate::probe::{Finding, Probe, Verdict};

const PLACEMENTS: Kind = Kind::Objects(Resource::Placement);
const SECRETS: Kind = Kind::Objects(Resource::Secret);
const WORKSPACES: Kind = Kind::Objects(Resource::Workspace);
const BINDINGS: Kind = Kind::Objects(Resource::Allocation);
const NOTHING: [&str; 0] = [];

fn address(resource: Resource, workspace: &str, name: &str) -> Address {
    Address {
        resource,
        workspace: workspace.parse().unwrap(),
        namespace: String::new(),
        name: name.into(),
    }
}

fn shop_route(script: &Script) -> Result<Source, NoRoute> {
    script
        .model
        .route(&address(Resource::Placement, "root:bank:cards", "shop"))
        .map(|(source, _)| source)
}

fn last_sight(told: &[String], path: &str) -> String {
    told.iter()
        .rev()
        .find_map(|line| line.strip_prefix(&format!("{path} ")).filter(|s| s.len() == 3))
        .unwrap()
        .into()
}

fn ask_for(script: &mut Script, path: &str) {
    let mut interests = Interests::default();
    interests.workspaces.insert(path.parse().unwrap());
    script.model.follow(interests, script.now);
    script.settle();
}

#[test]
fn a_plain_hub_tells_changes_and_proves_by_a_complete_list_only() {
    let mut script = Script::new(false);
    script.stored = ["a", "b"].map(|name| (Source::Home, BINDINGS, object("forged", name))).into();
    script.settle();
    let [placements, workloads] =
        ["Placement", "Workload"].map(|kind| format!("Definition({kind}, Some(\"crd\"))"));
    assert_eq!(
        script.told(),
        [
            "seen root/a",
            "seen root/b",
            &placements,
            &workloads,
            "ArgoCd(Current)",
            "root g-p",
            "root gtp"
        ]
    );
    script.give(&Source::Home, BINDINGS, Change::Listing);
    script.give(&Source::Home, BINDINGS, Change::Lost(Error::Connect(String::new())));
    assert_eq!(script.told(), ["root gt-"]);
    assert!(!script.model.is_synced());
    script.stored.pop();
    script.stored[0].2["metadata"]["uid"] = "again".into();
    script.model.created(
        &address(Resource::Allocation, "root", "unseen"),
        &object("", "unseen"),
        script.now,
    );
    script.relist();
    assert_eq!(
        script.told(),
        ["gone root/a", "seen root/a", "gone root/b", "gone root/unseen", "root g-p", "root gtp"]
    );
}

#[test]
fn applications_that_cannot_be_listed_are_not_taken_for_none() {
    let (mut script, applications) =
        (Script::new(false).started(), Kind::Objects(Resource::Application));
    script.give(&Source::Home, applications, Change::Unserved);
    assert_eq!(script.told(), [""; 0], "a hub without Argo CD has none");
    script.stored.push((Source::Home, applications, object("", "web")));
    script.relist();
    script.told();
    for change in [Change::Unserved, Change::Lost(Error::Connect(String::new()))] {
        script.give(&Source::Home, applications, change);
        let told = script.told();
        assert!(matches!(&told[..], [only] if only.starts_with("ArgoCd(Unreadable")), "{told:?}");
        assert!(script.model.is_synced());
    }
}

#[test]
fn a_leader_is_told_so_after_fresh_lists() {
    let mut script = Script::new(false).started();
    script.stored.push((Source::Home, Kind::Objects(Resource::Decision), object("", "late")));
    script.stored.push((Source::Home, Kind::Objects(Resource::Workload), object("", "late")));
    script.model.elect(7, script.now);
    script.settle();
    assert_eq!(
        script.told(),
        [
            "ArgoCd(Listing)",
            "root ---",
            "seen root/late",
            "seen root/late",
            "ArgoCd(Current)",
            "root g-p",
            "root gtp",
            "Elected(7)"
        ]
    );
}

#[test]
fn a_new_leader_does_not_go_by_policies_that_it_cannot_list_again() {
    let mut script = Script::kcp().started();
    script.down.push("a");
    script.model.elect(7, script.now);
    script.wait(6);
    let told = script.told();
    assert_eq!(last_sight(&told, "root:bank:cards"), "-tp");
    assert_eq!(told.last().unwrap(), "Elected(7)");

    script.down.clear();
    script.relist();
    assert_eq!(last_sight(&script.told(), "root:bank:cards"), "gtp");
}

#[test]
fn a_leader_waits_for_a_long_list_and_not_for_one_that_hangs() {
    let mut script = Script::new(false).started();
    script.give(&Source::Home, BINDINGS, Change::Listing);
    script.model.election = Some((7, script.now));
    for page in 0..10 {
        script.put(&Source::Home, BINDINGS, object("", &format!("b{page}")));
        script.wait(4);
    }
    assert_eq!(script.told().last().unwrap(), "seen root/b9");
    script.wait(1);
    assert_eq!(script.told(), ["Elected(7)"]);
}

#[test]
fn every_workspace_is_sighted_after_its_objects() {
    let mut script = Script::kcp();
    script.settle();
    let told = script.told();
    for path in ["root", "root:bank", "root:fleet", "root:bank:cards"] {
        assert_eq!(last_sight(&told, path), "gtp", "{path}");
    }
    let place = |line: &str| told.iter().position(|found| found == line).unwrap();
    assert!(place("seen root:bank/cards") < place("seen root:bank:cards/shop"));
    assert!(place("seen root:bank:cards/shop") < place("root:bank:cards gtp"));
    assert_eq!(script.model.figures().endpoints, 3);
}

#[test]
fn a_shard_that_is_down_at_the_start_proves_nothing_and_stops_no_other() {
    let mut script = Script::kcp();
    script.down.push("b");
    script.wait(120);
    let told = script.told();
    assert_eq!(
        [last_sight(&told, "root:fleet"), last_sight(&told, "root:bank:cards")],
        ["gtp", "---"]
    );
    assert!(script.model.is_synced());
    assert!(matches!(shop_route(&script), Err(NoRoute::Unreachable(_))));
}

#[test]
fn a_slice_that_lacks_a_shard_hides_nothing_there() {
    let mut script = Script::kcp();
    script.stored[0].2 = slice(Governance, &["a", "b"]);
    script.stored[1].2 = slice(Tenants, &[]);
    assert_eq!(shop_route(&script.started()), Ok(at("b", Tenants)));
}

#[test]
fn an_endpoint_that_is_withdrawn_while_it_is_down_is_still_waited_for() {
    let mut script = Script::kcp().started();
    script.down.push("b");
    script.relist();
    script.put(&Source::Home, Slices, slice(Tenants, &[]));
    script.wait(120);
    let told = script.told();
    assert_eq!(last_sight(&told, "root:bank:cards"), "g--");
    assert!(!told.iter().any(|line| line.starts_with("gone")));
}

#[test]
fn unbinding_proves_the_objects_gone_and_ends_the_watches() {
    let mut script = Script::kcp().started();
    script.delete(
        &at("b", Tenants),
        Memberships,
        terminating(binding("cards", Tenants, true, true)),
    );
    assert_eq!(script.rule(|| Verdict::Forbidden), 2);
    assert_eq!(script.gone(), ["root:bank:cards/shop", "root:bank:cards/key"]);
    script.put(&Source::Home, Slices, slice(Tenants, &[]));
    assert!(matches!(shop_route(&script), Err(NoRoute::Unbound(..))));
    assert_eq!(script.model.figures().endpoints, 2);
}

#[test]
fn a_withdrawn_claim_deletes_nothing_even_if_its_events_come_first() {
    let mut script = Script::kcp().started();
    let tenants = at("b", Tenants);
    script.delete(&tenants, SECRETS, object("cards", "key"));
    assert_eq!(script.rule(|| Verdict::Forbidden), 1);
    script.put(&tenants, Memberships, binding("cards", Tenants, false, true));
    script.put(&tenants, Memberships, binding("cards", Tenants, true, false));
    script.wait(10);
    assert_eq!(
        (script.probes.len(), script.told()),
        (0, vec!["root:bank:cards gtp without Secrets".to_owned()])
    );

    // Applied again, it counts only once the watch has caught up with a fresh list.
    script.put(&tenants, Memberships, binding("cards", Tenants, true, true));
    let found = || vec![(Resource::Secret, Key::of(&object("cards", "new")).unwrap())];
    script.answer(|probe| {
        if let Probe::Census(census) = probe {
            Some(Finding::Census(census, Some(found())))
        } else {
            None
        }
    });
    assert_eq!(script.told(), ["root:bank:cards g-p"]);
    script.put(&tenants, SECRETS, object("cards", "new"));
    assert_eq!(script.told(), ["seen root:bank:cards/new", "root:bank:cards gtp"]);
    script.wait(5);
    script.rule(|| Verdict::Absent);
    assert_eq!(script.gone(), ["root:bank:cards/key"]);
}

#[test]
fn an_object_that_a_new_binding_shows_and_no_watch_tells_of_is_listed() {
    let mut script = Script::kcp().started();
    let (tenants, mut again) = (at("b", Tenants), binding("cards", Tenants, true, true));
    again["metadata"]["uid"] = "again".into();
    script.stored.push((tenants.clone(), SECRETS, object("cards", "kept")));
    script.put(&tenants, Memberships, again);
    for _ in 0..2 {
        script.answer(|probe| {
            let Probe::Census(census) = probe else { return None };
            let found = vec![(Resource::Secret, Key::of(&object("cards", "kept")).unwrap())];
            Some(Finding::Census(census, Some(found)))
        });
        script.wait(3);
    }
    let told = script.told();
    assert!(told.contains(&"seen root:bank:cards/kept".to_owned()), "{told:?}");
    assert_eq!(told.last().unwrap(), "root:bank:cards gtp");
}

#[test]
fn a_provider_is_unbinding_from_when_its_binding_is_deleted() {
    let (mut script, page) =
        (Script::kcp().started(), address(Resource::Allocation, "root:fleet", "page-0"));
    assert!(!script.model.is_unbinding(&page));
    script.put(
        &at("a", Providers),
        Memberships,
        terminating(binding("fleet", Providers, true, true)),
    );
    assert!(script.model.is_unbinding(&page));
}

#[test]
fn a_read_that_is_older_than_the_objects_return_proves_nothing() {
    let mut script = Script::kcp().started();
    script.delete(&at("b", Tenants), SECRETS, object("cards", "key"));
    script.put(&at("b", Tenants), SECRETS, object("cards", "key"));
    assert_eq!(script.rule(|| Verdict::Absent), 1);
    assert_eq!(script.told(), NOTHING);
}

#[test]
fn a_parent_that_unbinds_governance_hides_its_children_and_they_get_nothing_new() {
    let mut script = Script::kcp().started();
    script.delete(
        &at("a", Governance),
        Memberships,
        terminating(binding("bank", Governance, true, true)),
    );
    script.delete(&at("a", Governance), WORKSPACES, workspace("bank", "cards", "cards"));
    script.wait(10);
    ask_for(&mut script, "root:bank:other");
    assert_eq!(script.rule(|| Verdict::Forbidden), 0);
    assert_eq!(script.told(), ["root:bank:cards -tp", "root:bank:cards is cut off by root:bank"]);
    assert_eq!(shop_route(&script), Ok(at("b", Tenants)));
}

#[test]
fn a_cluster_that_moves_to_another_shard_loses_nothing() {
    let mut script = Script::kcp().started();
    let moved: Vec<_> =
        script.stored.extract_if(.., |(source, ..)| *source == at("b", Tenants)).collect();
    script.relist();
    for second in 0..600 {
        script.is_migrating = second < 570;
        script.wait(1);
        script.rule(|| Verdict::Forbidden);
    }
    assert_eq!(script.told(), ["root:bank:cards g--", "root:bank:cards Unknown"]);
    script
        .stored
        .extend(moved.into_iter().map(|(_, kind, object)| (at("c", Tenants), kind, object)));
    script.put(&Source::Home, Slices, slice(Tenants, &["c"]));
    script.allow();
    script.wait(120);
    assert_eq!((script.gone().len(), script.model.figures().doubts), (0, 0));
    assert_eq!(shop_route(&script), Ok(at("c", Tenants)));
}

#[test]
fn an_unbinding_that_no_watch_saw_counts_once_kcp_has_served_the_cluster_for_a_minute() {
    let mut script = Script::kcp().started();
    script.stored.retain(|(source, ..)| *source != at("b", Tenants));
    script.relist();
    for (seconds, gone) in [(59, 0), (10, 2)] {
        script.wait(seconds);
        script.rule(|| Verdict::Forbidden);
        assert_eq!(script.gone().len(), gone);
    }
}

#[test]
fn a_cluster_that_shows_on_no_shard_at_the_start_is_given_time_to_arrive() {
    let mut script = Script::kcp();
    script.stored.retain(|(source, ..)| *source != at("b", Tenants));
    script.is_migrating = true;
    for _ in 0..2 {
        script.wait(120);
        assert!(matches!(shop_route(&script), Err(NoRoute::Unreachable(_))));
        ask_for(&mut script, "root:bank:cards");
    }
    script.is_migrating = false;
    script.wait(59);
    assert!(matches!(shop_route(&script), Err(NoRoute::Unreachable(_))));
    script.wait(12);
    assert!(matches!(shop_route(&script), Err(NoRoute::Unbound(..))));
}

#[test]
fn a_root_below_the_top_is_found_through_its_ancestors_and_nothing_outside_it_is_told() {
    let mut script = Script::kcp();
    let roots = ["root:bank:cards", "root:bank"].map(|root| root.parse().unwrap()).into();
    let options = Options { roots, ..Options::default() };
    script.model = Model::new(true, "root:berth".parse().unwrap(), &options, script.now);
    script.wait(2);
    let told = script.told();
    assert_eq!(last_sight(&told, "root:bank:cards"), "gtp");
    assert!(told.iter().all(|line| line.contains("root:bank")), "{told:?}");
}

#[test]
fn a_list_that_a_shard_does_not_serve_yet_is_not_an_empty_one() {
    let mut script = Script::kcp().started();
    script.give(&at("b", Tenants), PLACEMENTS, Change::Listing);
    script.give(&at("b", Tenants), PLACEMENTS, Change::Unserved);
    script.wait(10);
    assert_eq!((script.probes.len(), script.told()), (0, vec!["root:bank:cards g-p".to_owned()]));
}

#[test]
fn a_workspace_made_again_is_gone_first_and_is_reviewed_anew() {
    let mut script = Script::kcp().started();
    script.put(&at("b", Tenants), PLACEMENTS, object("second", "shop"));
    assert_eq!(script.told(), NOTHING);
    script.put(&at("a", Governance), WORKSPACES, workspace("bank", "cards", "second"));
    assert_eq!(
        script.told()[..3],
        ["gone root:bank/cards", "gone root:bank:cards", "seen root:bank/cards"]
    );
    assert!(matches!(&script.probes[..], [Probe::Access { tenant, .. }] if tenant == "second"));
    script.allow();
    assert_eq!(script.told()[..2], ["root:bank:cards Allowed", "seen root:bank:cards/shop"]);
}

#[test]
fn a_placement_waits_only_briefly_for_its_reviews() {
    let mut script = Script::kcp().started();
    script.wait(100);
    script.put(&at("b", Tenants), PLACEMENTS, object("cards", "new"));
    assert_eq!(script.told(), ["root:bank:cards Unknown"]);
    script.wait(2);
    assert_eq!(script.told(), ["seen root:bank:cards/new"]);
}

#[test]
fn deleting_a_workspace_ends_all_below_it() {
    let mut script = Script::kcp().started();
    script.delete(&at("a", Governance), WORKSPACES, terminating(workspace("root", "bank", "bank")));
    assert_eq!(script.gone(), ["root/bank", "root:bank", "root:bank:cards"]);
}

#[test]
fn a_workspace_that_vanished_before_the_start_is_proven_gone_unless_it_still_takes_part() {
    let mut script = Script::kcp();
    script
        .stored
        .retain(|(_, kind, object)| *kind != WORKSPACES || object["spec"]["cluster"] != "cards");
    let mut script = script.started();
    for path in ["root:bank:cards", "root:bank:loans:eu", "root:fleet:below", "elsewhere:a"] {
        ask_for(&mut script, path);
    }
    assert_eq!(script.rule(|| Verdict::Absent), 2);
    assert_eq!(script.gone(), ["root:bank:loans:eu"]);
}

#[test]
fn an_unreached_placement_is_kept_back_and_told_which_ancestor_is_missing() {
    let mut script = Script::kcp();
    script
        .stored
        .retain(|(.., object)| object["metadata"]["annotations"]["kcp.io/cluster"] != "bank");
    let mut script = script.started();
    let notices = |script: &mut Script| {
        let mut found = Vec::new();
        script.model.undiscovered(|_, _, address, _, missing| {
            found.push(format!("{} {missing}", address.name));
        });
        found
    };
    assert_eq!(notices(&mut script), NOTHING);
    script.wait(3);
    assert_eq!(notices(&mut script), ["shop root:bank"]);
    script.put(&at("a", Governance), Memberships, binding("bank", Governance, true, true));
    script.put(&at("a", Governance), WORKSPACES, workspace("bank", "cards", "cards"));
    script.wait(3);
    let told = script.told();
    assert!(told.contains(&"seen root:bank:cards/shop".to_owned()));
    assert_eq!(notices(&mut script), NOTHING);
    assert!(
        script
            .model
            .route(&address(Resource::Target, "root:fleet", "fra"))
            .is_ok_and(|r| r.0 == at("a", Providers))
    );
}
