//! A provider's grant is only half of the consent.

use berth_decision::api::PlacementKey;
use berth_decision::{Access, Planner};

use crate::world::{brief, delete, feed, loaded, store};

const SHOP: &str = "annotations: {berth.dev/workspace: 'root:org:shop'}";

fn web() -> PlacementKey {
    PlacementKey::new(&"root:org:shop".parse().unwrap(), "default", "web")
}

fn targets(providers: &[&str]) -> String {
    let line =
        |it| format!("SyncTarget t, annotations: {{berth.dev/workspace: '{it}'}} | spec: {{}}\n");
    providers.iter().map(line).collect()
}

fn placement(spec: &str) -> String {
    format!("WorkloadPlacement web, {SHOP} | spec: {{{spec}}}")
}

fn policy(workspace: &str, entry: &str) -> String {
    format!(
        "PlacementPolicy trust, annotations: {{berth.dev/workspace: '{workspace}'}} | spec: {{providers: [{{{entry}}}]}}"
    )
}

/// Every provider has granted itself to everybody.
fn hub(providers: &[&str]) -> Planner {
    let mut planner = Planner::builder().default_access(Access::Allowed).require_trust().build();
    feed(&mut planner, &targets(providers));
    planner
}

fn state(planner: &mut Planner) -> String {
    store(planner, 0);
    brief(&planner.outcome(&web()).unwrap())
}

#[test]
fn a_placement_uses_only_the_providers_that_it_trusts() {
    const ALL: [&str; 6] =
        ["root:evil", "root:fleet", "root:fleet:eu", "root:org", "root:org:rival", "root:org:shop"];
    let own = "root:org/t=1 root:org:shop/t=1";
    for (scope, policies, wanted) in [
        ("", String::new(), own.to_owned()),
        ("root", String::new(), own.to_owned()),
        ("root:org", String::new(), own.to_owned()),
        ("root:fleet", String::new(), "root:fleet/t=1 root:fleet:eu/t=1".to_owned()),
        ("", policy("root:org", "path: 'root:fleet'"), format!("root:fleet/t=1 {own}")),
        (
            "",
            policy("root:org:shop", "path: 'root:fleet', subtree: true"),
            format!("root:fleet/t=1 root:fleet:eu/t=1 {own}"),
        ),
        // Nobody can give trust in another's name.
        ("", policy("root:evil", "path: 'root:evil'"), own.to_owned()),
        ("", policy("root:org:rival", "path: 'root:org:rival'"), own.to_owned()),
    ] {
        let mut planner = hub(&ALL);
        let paths = if scope.is_empty() {
            String::new()
        } else {
            format!(", workspaces: {{paths: ['{scope}']}}")
        };
        let everywhere = placement(&format!("division: {{mode: Everywhere}}{paths}"));
        feed(&mut planner, &format!("{everywhere}\n{policies}"));
        assert_eq!(state(&mut planner), format!("Scheduled {wanted}"), "{scope} {policies}");
    }
}

#[test]
fn the_message_names_trust_only_where_nothing_else_is_missing() {
    let mut planner = hub(&["root:fleet"]);
    let mut message = |spec| {
        feed(&mut planner, &placement(spec));
        assert_eq!(state(&mut planner), "Unschedulable NoCandidates");
        planner.outcome(&web()).unwrap().message.unwrap()
    };
    assert!(message("").contains("run: berth trust root:fleet"));
    assert!(!message("clusterSelector: {matchLabels: {a: b}}").contains("trust"));
}

#[test]
fn a_share_stays_when_trust_is_lost_and_moves_when_it_is_taken_back() {
    let mut planner = hub(&["root:fleet"]);
    let trust = policy("root:org:shop", "path: 'root:fleet'");
    feed(&mut planner, &format!("{trust}\n{}", placement("")));
    assert_eq!(state(&mut planner), "Scheduled root:fleet/t=1");

    delete(&mut planner, &trust);
    feed(&mut planner, &targets(&["root:org"]));
    assert_eq!(state(&mut planner), "Scheduled root:fleet/t=1");

    feed(&mut planner, &policy("root:org:shop", "path: 'root:fleet', revoked: true"));
    assert_eq!(state(&mut planner), "Scheduled root:org/t=1");
}

#[test]
fn in_files_a_grant_is_in_force_unless_its_workspace_says_that_it_needs_trust() {
    let world = |more: &str| {
        let fleet =
            format!("Workspace fleet, annotations: {{berth.dev/allow: 'root:org:shop'{more}}}");
        state(&mut loaded(&format!("{fleet}\n{}{}", targets(&["root:fleet"]), placement(""))))
    };
    assert_eq!(world(""), "Scheduled root:fleet/t=1");
    assert_eq!(world(", berth.dev/requires-trust: 'true'"), "Unschedulable NoCandidates");
}
