//! The rules of the gate, one by one.

use berth_placement_api::{
    ObjectStatus, ShareReport, ShareState, SyncTarget, SyncTargetStatus, TargetAllocation,
    Timestamp,
};
use serde_json::{Value, from_value, json};

use crate::{Order, Receiver};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

fn target() -> SyncTarget {
    from_value(json!({"metadata": {"uid": "t"}, "status": {"availableResources": {"cpu": 4}}}))
        .unwrap()
}

fn share(name: &str, generation: i64, cpu: i32) -> Value {
    json!({
        "name": name, "generation": generation, "placementRef": {"namespace": "shop", "name": name},
        "tenant": "root", "memberNamespace": "shop", "namespaces": "Same", "revision": "r",
        "replicas": cpu, "resources": {"cpu": cpu},
    })
}

fn with(mut share: Value, field: &str, value: Value) -> Value {
    share[field] = value;
    share
}

fn page(shares: &[Value]) -> Option<TargetAllocation> {
    let spec = json!({"clusterName": "fra-1", "term": 7, "shares": shares});
    from_value(json!({"metadata": {"uid": "p"}, "spec": spec})).ok()
}

fn receiving(shares: &[Value]) -> Receiver {
    let mut receiver = Receiver::default();
    receiver.allocation_mut().replace(vec![("page-0".into(), page(shares))]);
    receiver.check_for_restore(&receiver.before_reading_target(), &target(), NOW);
    receiver
}

fn order(receiver: &mut Receiver, name: &str) -> &'static str {
    match receiver.order(name, &target(), NOW) {
        Order::Follow(_) => "follow",
        Order::Refuse { .. } => "refuse",
        Order::Unlisted => "unlisted",
        Order::Wait => "wait",
    }
}

fn status(receiver: &Receiver) -> (Vec<(String, bool)>, Option<String>) {
    let mut status = SyncTargetStatus::default();
    receiver.describe("t", &mut status);
    let unmatched = status.unmatched_shares.into_iter().map(|it| (it.share.name, it.absent));
    (unmatched.collect(), status.observed_claim)
}

#[test]
fn a_share_that_the_hub_has_lost_keeps_its_capacity_and_is_reported() {
    let mut receiver = receiving(&[share("a", 1, 3)]);
    assert_eq!(order(&mut receiver, "a"), "follow");
    receiver.allocation_mut().put("page-0", page(&[share("b", 2, 2)]));
    assert_eq!([order(&mut receiver, "a"), order(&mut receiver, "b")], ["unlisted", "refuse"]);
    assert_eq!(status(&receiver), (vec![("a".into(), false)], Some("p/7".into())));
    receiver.forget("a");
    assert_eq!(order(&mut receiver, "b"), "follow");
}

#[test]
fn capacity_is_free_only_once_the_replicas_have_stopped() {
    let mut receiver = receiving(&[share("a", 1, 3)]);
    assert_eq!(order(&mut receiver, "a"), "follow");
    receiver.allocation_mut().put("page-0", page(&[share("a", 2, 2), share("b", 2, 2)]));
    for (replicas, expected) in [(3, "refuse"), (2, "follow")] {
        let Order::Follow(listed) = receiver.order("a", &target(), NOW) else { panic!() };
        let mut report = ShareReport::default();
        (report.observed_generation, report.replicas) = (2, replicas);
        receiver.report(&listed, report);
        assert_eq!(order(&mut receiver, "b"), expected);
    }
}

#[test]
fn a_share_does_not_grow_back_into_capacity_that_another_has_taken() {
    let mut receiver = receiving(&[share("a", 1, 3)]);
    assert_eq!(order(&mut receiver, "a"), "follow");
    receiver.allocation_mut().put("page-0", page(&[share("a", 2, 2), share("b", 2, 2)]));
    let Order::Follow(listed) = receiver.order("a", &target(), NOW) else { panic!() };
    let mut report = ShareReport::default();
    (report.observed_generation, report.replicas) = (2, 2);
    receiver.report(&listed, report);
    assert_eq!(order(&mut receiver, "b"), "follow");
    receiver.allocation_mut().put("page-0", page(&[share("a", 3, 3)]));
    assert_eq!(order(&mut receiver, "a"), "refuse");
}

#[test]
fn a_share_is_not_counted_against_its_successor() {
    let mut receiver =
        receiving(&[share("a", 1, 3), with(share("b", 1, 3), "succeeds", json!(["a"]))]);
    assert_eq!([order(&mut receiver, "a"), order(&mut receiver, "b")], ["follow"; 2]);
}

#[test]
fn an_older_allocation_is_followed_only_once_it_is_accepted() {
    let mut receiver = receiving(&[share("a", 5, 2)]);
    assert_eq!(order(&mut receiver, "a"), "follow");
    receiver.allocation_mut().put("page-0", page(&[share("a", 4, 1), share("b", 4, 1)]));
    assert_eq!([order(&mut receiver, "a"), order(&mut receiver, "b")], ["wait"; 2]);
    assert_eq!(status(&receiver).0, [("a".into(), false), ("b".into(), true)]);

    let mut accepted = target();
    assert!(!receiver.resolve_restore(&accepted));
    accepted.metadata.annotations =
        from_value(json!({"berth.dev/restore-accepted": NOW.to_string()})).ok();
    assert!(receiver.resolve_restore(&accepted));
    assert_eq!([order(&mut receiver, "a"), order(&mut receiver, "b")], ["follow"; 2]);
}

#[test]
fn a_restored_hub_may_give_a_share_its_new_placement_and_then_its_new_content() {
    let of = |generation, uid: &str, digest: &str| {
        let mut share = with(share("a", generation, 1), "content", json!({"digest": digest}));
        share["placementRef"]["uid"] = uid.into();
        share
    };
    let mut receiver = receiving(&[of(5, "old", "x")]);
    assert_eq!(order(&mut receiver, "a"), "follow");
    for listed in [of(2, "old", "x"), of(3, "new", "x"), of(4, "new", "y")] {
        receiver.allocation_mut().put("page-0", page(&[listed]));
        assert_eq!(order(&mut receiver, "a"), "follow");
        assert!(receiver.is_hub_restored());
    }
}

#[test]
fn only_pages_that_are_all_readable_prove_a_share_unlisted() {
    assert_eq!(order(&mut Receiver::default(), "a"), "wait");
    let mut receiver = receiving(&[with(share("b", 1, 1), "clusterUid", json!("another"))]);
    assert_eq!([order(&mut receiver, "a"), order(&mut receiver, "b")], ["unlisted", "wait"]);
    receiver.allocation_mut().put("page-1", None);
    assert_eq!((order(&mut receiver, "a"), status(&receiver).1), ("wait", None));
}

#[test]
fn a_share_on_two_pages_waits_until_it_is_on_one() {
    let mut receiver = receiving(&[share("a", 1, 1)]);
    assert_eq!(receiver.allocation_mut().put("page-1", page(&[share("a", 1, 2)])), ["a"]);
    assert_eq!(order(&mut receiver, "a"), "wait");
    assert_eq!(receiver.allocation_mut().remove("page-1"), ["a"]);
    assert_eq!(order(&mut receiver, "a"), "follow");
}

#[test]
fn one_status_covers_a_page_and_no_report_crowds_out_another() {
    let mut receiver = receiving(&[share("a", 1, 1), share("b", 1, 1)]);
    for (name, objects) in [("a", 1), ("b", 20_000)] {
        let Order::Follow(listed) = receiver.order(name, &target(), NOW) else { panic!() };
        let mut report = ShareReport::default();
        (report.state, report.objects) =
            (ShareState::Ready, vec![ObjectStatus::default(); objects]);
        receiver.report(&listed, report);
    }
    let [due] = receiver.due_reports().try_into().unwrap();
    let listed: Vec<_> =
        due.status.shares.iter().map(|it| (it.objects.len(), it.other_objects)).collect();
    assert_eq!((&*due.status.ready, listed), ("2/2", vec![(1, 0), (0, 20_000)]));
    receiver.reported(due);
    assert!(receiver.due_reports().is_empty());
}
