//! What expressions give.

use berth_cel_policy::{Compiler, EvalError, Usage};
use serde_json::json;

use crate::world::World;

#[test]
fn variables_and_labels() {
    World::usual().holds(
        "target.metadata.name == 'paris' && placement.spec.replicas == 3
        target.kind == 'SyncTarget' && placement.spec.constraints.maxClusters == 'All'
        workspace == 'root:fleet:eu' && placementWorkspace == 'root:shop'
        shard == '' && placementShard == ''
        target.hasLabel('law') && target.hasLabel('law', 'eu') && !target.hasLabel('law', 'us')
        !target.hasLabel('spot') && !target.hasLabel('spot', '') && placement.hasLabel('team')
        target.hasLabel('team', placement.metadata.labels.team)
        ['law', 'team'].all(key, target.hasLabel(key)) && !target.hasLabel('la' + 'w', 'us')
        target.metadata.labels.`example.com/tier` == 'gold'
        target.inWorkspace('root:fleet:eu') && !target.inWorkspace('root:fleet')
        target.under('root:fleet') && target.under('root:fleet:eu') && !target.under('root:fl')
        [target].all(t, t.hasLabel('law', 'eu') && t.under('root') && t.capacity('cpu') == 17)
        dyn(placement).hasLabel('team') && !dyn(placement).hasLabel('law')
        [1].all(target, target == 1 && .target.hasLabel('law'))
        target.metadata.creationTimestamp.getFullYear() == 2024
        type(target.status.latencies.london) == double
        target.spec.taints.exists(t, t.key == 'gpu' && t.value == '' && !has(t.timeAdded))
        target.status.apis.exists(api, api.group == '' && 'v1' in api.versions)",
    );
}

#[test]
fn a_target_of_a_plain_hub_isolates_no_namespace_unless_it_says_so() {
    let mut world = World::bare();
    world.workspace = berth_placement_api::WorkspacePath::root();
    world.holds(
        "target.spec.namespaces == 'Same' && !has(target.spec.namespaces)
        [target].all(it, it.spec.namespaces == 'Same') && [target.spec].all(it, it.namespaces == 'Same')",
    );
}

#[test]
fn absent_fields_read_as_their_defaults() {
    World::bare().holds(
        "!('k' in target.metadata.labels) && size(target.metadata.annotations) == 0
        !target.spec.unschedulable && target.spec.taints == [] && target.metadata.name == ''
        target.status.apis.all(api, false) && target.status.kubernetesVersion == ''
        target.status.phase == 'Ready' && target.spec.podSecurity == 'baseline'
        target.spec.namespaces == 'Isolated' && placement.metadata.namespace == 'default'
        placement.spec.division.mode == 'Duplicate' && placement.spec.strategy == 'BestFit'
        placement.spec.failover.enabled && placement.spec.failover.afterSeconds == 60
        placement.spec.movement == '' && placement.spec.constraints.spread == []
        [placement].all(p, p.spec.division.mode == 'Duplicate' && !p.hasLabel('k'))
        !has(target.status) && !has(target.metadata.labels) && !has(target.metadata.labels.k)
        placement.spec.?replicas.orValue(1) == 1 && !placement.?spec.latency.from.hasValue()
        target.metadata.?labels['k'].orValue('none') == 'none'",
    );
}

#[test]
fn what_has_no_default_is_an_error() {
    let missing = |text: &str| Err(EvalError::Missing(text.to_owned()));
    for (source, message) in [
        ("target.metadata.labels['law'] != 'us'", "the target has no label \"law\""),
        ("placement.spec.replicas > 1", "placement.spec.replicas is not set"),
        ("target.status.latencies.rome < 5", "no such key: \"rome\""),
    ] {
        assert_eq!(World::bare().evaluate(source), missing(message));
    }
    World::bare().holds("target.metadata.labels.law == 'eu' || true");
}

#[test]
fn load_comes_from_the_status() {
    World::usual().holds(
        "target.capacity('cpu') == 17 && target.capacity('memory') == 0
        target.utilization('cpu') == 0.25 && target.utilization('gpu') == 1.0
        target.free('cpu') == 15.7 && target.free('memory') == 192 * 1024 * 1024 * 1024
        target.free('gpu') == 0 && math.isInf(target.free('pods'))",
    );
    let no_cells = json!({"status": {"availableResources": {"cpu": "2500m"}}});
    World::of(no_cells, json!({})).holds("target.capacity('cpu') == 3");
    let no_total = json!({"spec": {"cells": [{"capacity": {"cpu": 4}}]},
        "status": {"allocatedResources": {"cpu": 6}}});
    World::of(no_total, json!({})).holds("target.utilization('cpu') == 1.5");
    assert!(World::usual().evaluate("dyn(placement).free('cpu')").is_err());
}

#[test]
fn the_caller_may_give_load_and_shards() {
    struct Full;
    impl Usage for Full {
        fn utilization(&self, _: &str) -> f64 {
            0.9
        }
        fn free(&self, resource: &str) -> f64 {
            if resource == "cpu" { 2.0 } else { 0.0 }
        }
    }
    let source = "[target.utilization('cpu'), target.free('cpu'), shard, placementShard]";
    let world = World::usual();
    let bindings = world.bindings().usage(&Full).shards("a", "b");
    let value = Compiler::new().compile_any(source).unwrap().evaluate(&bindings);
    assert_eq!(value, Ok(json!([0.9, 2.0, "a", "b"])));
}

#[test]
fn quantities_and_versions() {
    World::usual().holds(
        "target.status.availableResources.memory.isGreaterThan(quantity('100Gi'))
        quantity(target.status.availableResources['cpu']) == quantity('64000m')
        target.status.nodeGroups.exists(g, g.free.cpu >= quantity('2') && g.count == 3)
        quantity('1Ki').asInteger() == 1024 && !quantity('1.5').isInteger()
        quantity('1k').add(20).sub(quantity('500m')).asApproximateFloat() == 1019.5
        quantity('-1m').sign() == -1 && quantity('1M').compareTo(quantity('1Mi')) == -1
        isQuantity('1.5Gi') && !isQuantity('1GB') && string(quantity('1.5Gi')) == '1536Mi'
        semver(target.status.kubernetesVersion, true).isGreaterThan(semver('1.33.1'))
        semver('v01.2', true) == semver('1.2.0') && semver('1.2.3+a') == semver('1.2.3+b')
        semver('1.0.0-rc.2').isLessThan(semver('1.0.0-rc.10')) && semver('1.0.0-a') < semver('1.0.0')
        [semver('1.2.3').major(), semver('1.2.3').minor(), semver('1.2.3').patch()] == [1, 2, 3]
        isSemver('1.2.3') && !isSemver('v1.2.3') && isSemver('v1', true) && !isSemver('1-a', true)",
    );
    for source in ["quantity('1.5').asInteger()", "quantity('7Ei').add(quantity('7Ei'))"] {
        assert!(matches!(World::bare().evaluate(source), Err(EvalError::Failed(_))), "{source}");
    }
}

#[test]
fn extensions_and_macros() {
    World::usual().holds(
        r"'a-b'.split('-').join('+').replace('+', '').upperAscii().indexOf('B') == 1
        '%s has %d'.format(['x', 2]) == 'x has 2' && ['a', 'b'].join() == 'ab'
        [3, 1, 3].distinct().sort() == [1, 3] && [[1], [2]].flatten().reverse() == [2, 1]
        ['bb', 'a'].sortBy(s, size(s)) == ['a', 'bb'] && lists.range(3).slice(1, 3) == [1, 2]
        [1, 2, 3].map(x, x > 1, x * 2) == [4, 6] && [1, 2].filter(x, x > 1) == [2]
        [1, 2].exists_one(x, x > 1) && [5, 6].all(i, x, x == i + 5)
        placement.metadata.labels.all(key, value, target.hasLabel(key, value))
        {'a': 1, 'b': 2}.transformMap(k, v, v > 1, v * 2) == {'b': 4}
        cel.bind(x, 2, x * x) == 4 && math.greatest(1, 3, 2) == 3 && math.least([2, 1]) == 1
        target.metadata.labels[?'law'].optMap(law, law + '!').value() == 'eu!'
        [?target.metadata.labels.?none, ?optional.of('a')] == ['a']
        optional.of(1).orValue(1 / 0) == 1 && optional.none().or(optional.of(2)).value() == 2
        target.metadata.name.matches('^p\\w{1,63}$') && !'é'.matches(r'\w') && matches('A', '(?i)a')",
    );
}

#[test]
fn maps_are_visited_in_the_order_of_their_keys() {
    World::usual().holds(
        "target.metadata.labels.map(k, k) == ['example.com/tier', 'law', 'team']
        {'e': 1, 'b': 1, 'd': 1, 'a': 1, 'c': 1, 'f': 1}.map(k, k).join() == 'abcdef'
        dyn({3: 'c', 1: 'a', 4: 'd', 2: 'b'}).transformList(k, v, v).join() == 'abcd'",
    );
    let appended = World::usual().evaluate("['a'] + dyn(target.metadata.labels)");
    assert_eq!(appended, Err(EvalError::Failed("+: a map cannot be added".to_owned())));
    for source in [
        "'%s'.format([{1: 'a', '1': 'b'}])",
        "'%s'.format([{'a': quantity('1'), 'b': optional.none()}])",
        "dyn({'a': 1, 'b': 2, 'c': 3}) + dyn(1)",
        "{'a': 1, 'b': 2, 'c': 3}.all(k, {'z': true}[k])",
        "{1: 'a', '1': 'b'}",
    ] {
        let first = World::bare().evaluate(source);
        assert!((0..20).all(|_| World::bare().evaluate(source) == first), "{source}");
    }
}

#[test]
fn every_type_has_a_json_form() {
    let source = "[1u, 0.0 / 0.0, b'hi', null, optional.none(), int, duration('90s'), \
        timestamp(0), quantity('2Gi'), semver('1.2.3'), {1: true}]";
    let time = "1970-01-01T00:00:00Z";
    let all =
        json!([1, "NaN", "aGk=", null, null, "int", "90s", time, "2Gi", "1.2.3", {"1": true}]);
    let world = World::usual();
    assert_eq!(world.evaluate(source), Ok(all));
    assert_eq!(world.evaluate("target").unwrap(), json!(world.target));
    assert_eq!(world.evaluate("placement").unwrap(), json!(world.placement));
}

#[test]
fn the_short_classes_of_patterns_know_only_ascii() {
    World::bare().holds(
        r"'7'.matches(r'^\d$') && !'٧'.matches(r'\d') && '٧'.matches(r'^\D$')
        'a 1'.matches(r'^[\w\s]+$') && !'\u2003'.matches(r'\s') && 'é'.matches(r'^\W$')
        'éa'.matches(r'\ba') && !'éa'.matches(r'\Ba') && r'\d'.matches(r'^\\d$')",
    );
}
