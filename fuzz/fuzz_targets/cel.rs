//! Any text is a program or an error that prints safely, and a program gives the same result twice.
//!
//! Few texts pass the type checker, so bytes that are no UTF-8 steer a generator of expressions.

#![no_main]

use std::sync::LazyLock;

use berth_cel_policy::{Bindings, Compiler};
use berth_placement_api::{SyncTarget, WorkloadPlacement, WorkspacePath};
use serde_json::{from_value, json};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match str::from_utf8(bytes) {
        Ok(source) => check(source),
        Err(_) => check(&format!("cel.bind(x, 'x', {})", generate(&mut &bytes[1..], 12))),
    }
});

static OBJECTS: LazyLock<(SyncTarget, WorkloadPlacement)> = LazyLock::new(|| {
    let metadata = json!({"name": "a", "labels": {"a": "b", "re": "é", "v": "1.2.3"}});
    let target = json!({
        "metadata": metadata,
        "spec": {
            "cells": [{"capacity": {"cpu": "1500m"}}],
            "taints": [{"key": "a", "effect": "NoExecute", "timeAdded": "2024-01-01T00:00:00Z"}],
        },
        "status": {"apis": [{"kind": "Pod", "versions": ["v1"]}], "latencies": {"a": 1.5}},
    });
    let placement = json!({"metadata": metadata, "spec": {"replicas": 2}});
    (from_value(target).expect("a target"), from_value(placement).expect("a placement"))
});

fn check(source: &str) {
    let program = match Compiler::new().compile_any(source) {
        Ok(program) => program,
        Err(error) => return check_printing(&error.to_string()),
    };
    let ((target, placement), root) = (&*OBJECTS, WorkspacePath::root());
    let bindings = Bindings::new(target, &root, placement, &root);
    let result = program.evaluate(&bindings);
    assert_eq!(result, program.evaluate(&bindings), "{source}");
    if let Err(error) = &result {
        check_printing(&error.to_string());
    }
    if program.placement_key(placement, &root, "").is_empty() {
        let other = WorkloadPlacement::default();
        assert_eq!(result, program.evaluate(&Bindings::new(target, &root, &other, &root)));
    }
}

fn check_printing(text: &str) {
    assert!(!text.is_empty() && text.chars().all(|c| c == '\n' || !c.is_control()), "{text:?}");
}

const LEAVES: &str = "x x x 0 1 -1 7 1000 9223372036854775807 -9223372036854775808 1u \
    18446744073709551615u 0.5 1e308 (0.0/0.0) true false null '' 'a' 'cpu' 'é' '%s%.9f%x' b'a' \
    '1.2.3' '4Gi' '-23:59' 'Asia/Tokyo' [] [1,2] ['b','a'] {} {'a':1,'b':2} {1:1,'1':2} int \
    duration('2562047h') duration('-1ns') timestamp('9999-12-31T23:59:59Z') \
    timestamp('0001-01-01T00:00:00Z') quantity('7Ei') semver('1.0.0-a') optional.none() target \
    placement workspace shard target.metadata.labels target.spec.taints target.status.apis \
    placement.spec.?replicas";

/// `$` stands for any expression, and `#` for a text that is cut from the input.
const FORMS: &str = "# $+$ $-$ $*$ $/$ $%$ -$ !$ $&&$ $||$ $==$ $<$ ($)in($) $?$:$ $[$] $[?$] $.a \
    $.?a $.spec has($.a) [$] [$,$] [?$] {$:$} {$:$,$:$} {?$:$} size($) type($) int($) uint($) \
    double($) string($) bytes($) bool($) duration($) timestamp($) $.all(x,$) $.exists(x,$) \
    $.exists_one(x,$) $.map(x,$) $.map(x,x+x) $.filter(x,$) $.sortBy(x,$) $.all(i,x,$) \
    $.transformList(i,x,$) $.transformMap(i,x,$,$) cel.bind(x,$,$) optional.of($) \
    optional.ofNonZeroValue($) $.or($) $.orValue($) $.value() $.optMap(x,$) $.optFlatMap(x,$) \
    $.matches(#) $.contains($) $.charAt($) $.indexOf($,$) $.lastIndexOf($,$) $.substring($,$) \
    $.replace($,$) $.replace($,$,$) $.split($) $.split($,$) $.join($) $.format($) $.format([$]) \
    $.trim() $.reverse() strings.quote($) base64.decode($) base64.encode($) $.slice($,$) \
    $.flatten($) $.distinct() $.sort() lists.range($) math.greatest($,$) math.least($) \
    math.abs($) math.round($) math.bitShiftLeft($,$) math.bitShiftRight($,$) $.getDayOfYear($) \
    $.getMilliseconds() quantity($) $.add($) $.sub($) $.asInteger() $.compareTo($) semver($,$) \
    $.major() $.hasLabel($,$) target.hasLabel($) $.capacity($) target.free($) $.under($)";

fn generate(input: &mut &[u8], levels: usize) -> String {
    static CHOICES: LazyLock<[Vec<&str>; 2]> =
        LazyLock::new(|| [LEAVES, FORMS].map(|all| all.split_whitespace().collect()));
    let byte = usize::from(input.split_off_first().copied().unwrap_or(0));
    let choices = &CHOICES[usize::from(levels > 0 && byte >= 128)];
    let mut source = String::new();
    for c in choices[byte % 128 % choices.len()].chars() {
        match c {
            '$' => source += &format!("dyn({})", generate(input, levels - 1)),
            '#' => {
                let length = input.iter().take_while(|byte| (b' '..=b'~').contains(byte)).count();
                let text = input.split_off(..length).unwrap_or_default();
                source += &format!("{:?}", String::from_utf8_lossy(text));
            }
            _ => source.push(c),
        }
    }
    source
}
