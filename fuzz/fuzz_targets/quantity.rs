//! Any text is a quantity or an error, and a quantity reads back from how it prints.

#![no_main]

use berth_placement_api::Quantity;

libfuzzer_sys::fuzz_target!(|text: &str| {
    match text.parse::<Quantity>() {
        Ok(quantity) => check(quantity),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
});

fn check(quantity: Quantity) {
    let printed = quantity.to_string();
    let again: Quantity = printed.parse().expect("what is printed parses");
    assert_eq!(again.nanos(), quantity.nanos(), "{printed}");

    let json = serde_json::to_string(&quantity).expect("a quantity is JSON");
    assert_eq!(serde_json::from_str::<Quantity>(&json).ok(), Some(quantity));

    // Rounding goes away from zero, by less than one step.
    let size = quantity.nanos().abs();
    let excess = |amount: i64, step: i128| i128::from(amount).abs() * step - size;
    assert!((0..1_000_000_000).contains(&excess(quantity.units(), 1_000_000_000)));
    assert!(quantity.millis().is_none_or(|it| (0..1_000_000).contains(&excess(it, 1_000_000))));
}
