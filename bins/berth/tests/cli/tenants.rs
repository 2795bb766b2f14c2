//! What one tenant is told of another.

use crate::objects::{decision, divided, in_workspace, object, placement, target};
use crate::scratch::Scratch;

#[test]
fn a_victim_learns_who_preempted_it_only_within_its_own_workspace() {
    for (workspace, is_named) in [("root", true), ("root:rival", false)] {
        let class = ("placement.kcp.io/v1alpha1", "PlacementPriorityClass");
        let scratch = Scratch::with(&[
            target("name: a", 4),
            object(class.0, class.1, "name: high", "spec: {value: 9}"),
            placement("name: low", &divided(4)),
            decision("low", &[("a", 4)]),
            placement(
                &in_workspace("takeover", workspace),
                &format!("priorityClassName: high, {}", divided(4)),
            ),
        ]);
        let explained = scratch.run("explain low -f in.yaml -o json");
        assert_eq!(explained.out.contains("takeover"), is_named, "{}", explained.out);
        assert_eq!(explained.json()["preemptedFromElsewhere"] == true, !is_named);
        assert!(is_named || !scratch.run("explain low -f in.yaml").out.contains("takeover"));
        let markdown = scratch.run("plan -f in.yaml -o markdown").out;
        let anonymous = "is preempted by a placement of another workspace";
        assert_eq!(markdown.contains(anonymous), !is_named, "{markdown}");
    }
}
