//! Quantities, as Kubernetes reads, prints and rounds them.

use berth_placement_api::{Quantity, QuantityError, Resources};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::parse;

const NANO: i128 = 1_000_000_000;
const LARGEST: i128 = (i64::MAX as i128 - 1) * NANO;

fn quantity(text: &str) -> Quantity {
    text.parse().unwrap()
}

#[test]
fn a_quantity_prints_in_its_canonical_form() {
    for (text, canonical) in [
        ("0.1", "100m"),
        (".5", "500m"),
        ("0.0001", "100u"),
        ("0.1n", "1n"),
        ("1.5Gi", "1536Mi"),
        ("1024Mi", "1Gi"),
        ("0.5Ki", "512"),
        ("0.1Ki", "102400m"),
        ("1000M", "1G"),
        ("5.", "5"),
        ("+1", "1"),
        ("007", "7"),
        ("1.G", "1G"),
        ("-1", "-1"),
        ("Mi", "0"),
        ("m", "0"),
        (".", "0"),
        ("+", "0"),
        (" 1", "1"),
    ] {
        assert_eq!(quantity(text).to_string(), canonical, "{text}");
    }
}

#[test]
fn an_exponent_is_told_from_the_suffix_for_exa() {
    assert_eq!(["1e3", "1E3", "1e+3"].map(|text| quantity(text).units()), [1000; 3]);
    assert_eq!(quantity("12e-3"), quantity("12m"));
    assert_eq!((quantity("1E").units(), quantity("1Ei").units()), (10_i64.pow(18), 1 << 60));
    assert_eq!((quantity("0e999999").nanos(), quantity("1e-999999").nanos()), (0, 1));
}

#[test]
fn other_spellings_are_refused() {
    let texts = "1K|1ki|1mi|1KiB|1MB|1e|1e1.5|1e3m|1 Gi|1,000|0x10|1.1.1||--1|１";
    for text in texts.split('|') {
        assert!(matches!(text.parse::<Quantity>(), Err(QuantityError::Malformed { .. })), "{text}");
    }
}

#[test]
fn a_near_spelling_gets_a_suggestion() {
    for (text, meant) in
        [("1K", "1k"), ("512mi", "512Mi"), ("4 GiB", "4Gi"), ("1GB", "1G"), ("5 m", "5m")]
    {
        let message = text.parse::<Quantity>().unwrap_err().to_string();
        assert!(message.ends_with(&format!("did you mean {meant:?}?")), "{message}");
    }
}

#[test]
fn what_does_not_fit_63_bits_is_refused() {
    for text in ["8Ei", "9Ei", "100E", "-8Ei", "1e999999", "9223372036854775807"] {
        assert_eq!(text.parse::<Quantity>(), Err(QuantityError::TooLarge(text.into())));
    }
    assert_eq!(quantity("9223372036854775806").units(), i64::MAX - 1);
    assert!(Resources::amount("cpu", quantity("10P")).is_err());
}

#[test]
fn amounts_round_up_and_are_never_negative() {
    assert_eq!(Resources::amount("cpu", quantity("100u")), Ok(1));
    assert_eq!(Resources::amount("memory", quantity("400m")), Ok(1));
    for name in ["cpu", "memory"] {
        assert!(Resources::amount(name, quantity("-1n")).is_err());
    }
}

#[test]
fn json_numbers_are_quantities() {
    let numbers: Vec<Quantity> = parse(json!([2, 0.1, 1e3, 9_007_199_254_740_993_u64]));
    assert_eq!(json!(numbers), json!(["2", "100m", "1k", "9007199254740993"]));
    assert!(serde_json::from_value::<Quantity>(json!(true)).is_err());
}

/// Each suffix, and how many billionths it stands for.
fn suffix() -> impl Strategy<Value = (&'static str, i128)> {
    let decimal = (0..).zip(["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]);
    let binary = (1..).zip(["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]);
    let decimal = decimal.map(|(power, suffix)| (suffix, 1000_i128.pow(power)));
    let binary = binary.map(|(power, suffix)| (suffix, NANO << (10 * power)));
    prop::sample::select(
        decimal
            .chain(binary)
            .chain([("e-2", NANO / 100), ("E4", NANO * 10_000)])
            .collect::<Vec<_>>(),
    )
}

/// Sizes of every magnitude.
fn nanos() -> impl Strategy<Value = i128> {
    (-LARGEST..=LARGEST, 0..93).prop_map(|(nanos, shift)| nanos >> shift)
}

proptest! {
    #![proptest_config(Config {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn parsing_agrees_with_plain_arithmetic(
        whole in 0..2000_i128,
        millionths in 0..1_000_000_i128,
        (suffix, factor) in suffix(),
    ) {
        let expected = ((whole * 1_000_000 + millionths) * factor + 999_999) / 1_000_000;
        let parsed = format!("{whole}.{millionths:06}{suffix}").parse::<Quantity>().ok();
        prop_assert_eq!(parsed.map(Quantity::nanos), (expected <= LARGEST).then_some(expected));
    }

    #[test]
    fn what_is_printed_reads_back(nanos in nanos(), bytes in 0..1_i64 << 20, shift in 0..43) {
        for original in [Quantity::from_nanos(nanos).unwrap(), Quantity::from_bytes(bytes << shift)] {
            prop_assert_eq!(quantity(&original.to_string()), original);
        }
    }

    #[test]
    fn rounding_goes_away_from_zero_by_less_than_a_step(nanos in nanos()) {
        let quantity = Quantity::from_nanos(nanos).unwrap();
        let away = |step: u128| nanos.signum() * nanos.unsigned_abs().div_ceil(step).cast_signed();
        prop_assert_eq!(i128::from(quantity.units()), away(1_000_000_000));
        prop_assert_eq!(quantity.millis(), i64::try_from(away(1_000_000)).ok());
    }

    #[test]
    fn any_text_is_refused_or_reads_back(
        pieces in prop::collection::vec(
            prop::sample::select(&["0", "9", "922337", ".", "-", "+", "e", "E", "i", "K", "m", " ", "é"][..]),
            0..8,
        ),
    ) {
        match pieces.concat().parse::<Quantity>() {
            Ok(parsed) => prop_assert_eq!(quantity(&parsed.to_string()), parsed),
            Err(QuantityError::Malformed { suggestion: Some(meant), .. }) => {
                prop_assert!(meant.parse::<Quantity>().is_ok());
            }
            Err(error) => prop_assert!(error.to_string().contains(&pieces.concat())),
        }
    }
}
