//! No expression takes long or much memory, and ordinary ones are not in the way of that.

use berth_cel_policy::{Compiler, EvalError};
use serde_json::{Map, Value, json};

use crate::world::{World, problems};

fn refused(source: &str, limit: &str) {
    let message = &problems(source)[0].message;
    assert!(message.contains(limit), "{source}: {message}");
}

#[test]
fn size_is_limited() {
    let of_length = |bytes: usize| format!("shard != '{}'", "a".repeat(bytes - 11));
    World::bare().holds(&of_length(8192));
    refused(&of_length(8193), "8 KiB");
    World::bare().holds(&format!("{}true", "true && ".repeat(1000)));
}

#[test]
fn nesting_is_limited_and_fits_a_small_stack() {
    let shapes = [
        ("(", "1", ")"),
        ("[", "1", "]"),
        ("{1:", "1", "}"),
        ("dyn(", "1", ")"),
        ("1+", "1", ""),
        ("false?0:", "1", ""),
        ("", "'a'", ".replace('a','a')"),
        ("", "optional.none()", ".a"),
        ("", "optional.of(1)", ".optMap(x,x)"),
        ("cel.bind(x,1,", "x", ")"),
        ("dyn(true).orValue(", "1", ")"),
    ];
    let check = move || {
        for (open, core, close) in shapes {
            let nested = |levels| format!("{}{core}{}", open.repeat(levels), close.repeat(levels));
            assert_ne!(World::bare().evaluate(&nested(63)), Err(EvalError::TooCostly));
            refused(&nested(65), "nesting limit of 64");
            refused(&nested(8000 / (open.len() + close.len())), "nesting limit of 64");
        }
        World::bare().holds(&format!("{}true{}", "(".repeat(64), ")".repeat(64)));
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn loops_of_a_known_size_are_refused() {
    let nested = format!("{}true{}", "[0,1,2,3,4,5,6,7,8,9].all(x, ".repeat(9), ")".repeat(9));
    refused(&nested, "cost limit");
    refused("lists.range(1000000).all(x, true)", "cost limit");
}

#[test]
fn large_patterns_are_refused() {
    let intersections = format!("(?i)[{}a]", r"a-\x{10ffff}&&".repeat(100));
    for pattern in [&intersections, "(a{1000}){1000}", r"\pL{100}", &r"(?i)[\S]{0}".repeat(100)] {
        refused(&format!("shard.matches(r'{pattern}')"), "size limit");
    }
}

#[test]
fn runaway_work_fails_closed() {
    let long = format!("['a']{}[0]", ".map(x, x + x)".repeat(16));
    let with_long = |body: &str| format!("cel.bind(s, {long}, {body})");
    for source in [
        format!("['a']{}", ".map(x, x + x)".repeat(40)),
        format!("[b'a']{}", ".map(x, x + x)".repeat(40)),
        format!("[[1]]{}", ".map(x, x + x)".repeat(40)),
        format!("[1]{}", ".map(x, [x, x])".repeat(40)),
        format!("[1]{}", ".map(x, {1: x, 2: x})".repeat(40)),
        format!("[1]{}", ".map(x, [[[[[[[[x]]]]]]]])".repeat(40)),
        format!("{}true{}", "target.metadata.labels.all(k, ".repeat(30), ")".repeat(30)),
        format!(
            "{}lists.range(9000).all(x, shard == ''){}",
            "cel.bind(y, 1, ".repeat(50),
            ")".repeat(50)
        ),
        "lists.range(999999)".to_owned(),
        "lists.range(20000).distinct()".to_owned(),
        with_long("s.replace('', s)"),
        with_long("lists.range(10000).map(x, '').join(s)"),
        with_long("(s + s + s + s).split('')"),
        with_long("(s + s).indexOf(s + 'b')"),
        with_long("s.matches('(a|b){1,500}c')"),
        with_long("lists.range(1000).all(x, size(s) > 0)"),
        with_long("lists.range(1000).all(x, s.contains('a')) || true"),
        with_long("cel.bind(m, {'k': s}, lists.range(1000).all(x, m.?k.hasValue()))"),
        "'%s'.format([lists.range(10000).map(x, 1e308)])".to_owned(),
    ] {
        assert_eq!(World::usual().evaluate(&source), Err(EvalError::TooCostly), "{source}");
    }
    World::usual().holds("[1].all(x, x == 1)");
}

#[test]
fn ordinary_loops_fit_on_a_large_target() {
    let labels = |count| -> Map<_, _> {
        (0..count).map(|n| (format!("example.com/label-{n}"), json!("value"))).collect()
    };
    let many = |count, item: &dyn Fn(usize) -> Value| (0..count).map(item).collect::<Value>();
    let taints = many(50, &|n| json!({"key": format!("taint-{n}"), "effect": "NoSchedule"}));
    let target = json!({
        "metadata": {"labels": labels(500)},
        "spec": {"taints": taints},
        "status": {
            "apis": many(2000, &|n| {
                json!({"group": "cloud.example.com", "kind": format!("K{n}"), "versions": ["v1"]})
            }),
            "nodeGroups": many(200, &|_| json!({"count": 1, "labels": labels(20)})),
        },
    });
    let tolerations = many(50, &|n| json!({"key": format!("taint-{n}")}));
    World::of(target, json!({"spec": {"tolerations": tolerations}})).holds(
        r"target.metadata.labels.all(k, target.metadata.labels[k] != '' && target.hasLabel(k))
        target.metadata.labels.all(k, k in target.metadata.labels && k.matches('^[a-z.]+/.+$'))
        target.status.apis.exists(a, a.kind == 'K1999' && a.versions.exists(v, v == 'v1'))
        ['K1', 'K1999'].all(kind, target.status.apis.exists(a, a.kind == kind))
        target.status.nodeGroups.all(g, g.labels.all(k, g.labels[k] == 'value'))
        target.spec.taints.all(t, placement.spec.tolerations.exists(o, o.key == t.key))",
    );
}

#[test]
fn a_source_is_compiled_once() {
    let mut compiler = Compiler::new();
    let first = compiler.compile("true").unwrap();
    assert!(std::sync::Arc::ptr_eq(&first, &compiler.compile_any("true").unwrap()));
    let errors = [compiler.compile("x").unwrap_err(), compiler.compile("x").unwrap_err()];
    assert!(std::ptr::eq(errors[0].problems(), errors[1].problems()));
}
