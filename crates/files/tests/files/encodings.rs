//! One file, however it was saved.

use crate::support::*;

fn samples() -> [String; 2] {
    [
        format!("# é\n{TARGET}---\n{THING}v: |\n  😀\n  b\nw: 'c\n  d'\n"),
        format!("[\n{JSON_THING},\n\"v\": \"😀\"}}\n]\n"),
    ]
}

#[test]
fn every_encoding_and_line_end_reads_the_same() {
    for sample in samples() {
        let expected = clean(&sample);
        for (mark, end) in
            ["", "\u{feff}"].into_iter().flat_map(|it| [(it, "\n"), (it, "\r\n"), (it, "\r")])
        {
            let text = format!("{mark}{}", sample.replace('\n', end));
            let points = || text.chars().map(u32::from);
            let encodings: [Vec<u8>; 5] = [
                text.clone().into_bytes(),
                text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
                points().flat_map(u32::to_le_bytes).collect(),
                points().flat_map(u32::to_be_bytes).collect(),
            ];
            for bytes in encodings {
                let loaded = clean(bytes);
                assert_eq!(loaded.inputs(), expected.inputs(), "{text:?}");
                assert_eq!(loaded.location(0), expected.location(0), "{text:?}");
            }
        }
    }
}

#[test]
fn joined_files_may_each_have_a_byte_order_mark() {
    assert_eq!(
        clean(format!("\u{feff}{THING}---\n\u{feff}{TARGET}\u{feff}---\n{PLACEMENT}"))
            .inputs()
            .len(),
        3
    );
    assert_eq!(clean(format!("\u{feff}{JSON_THING}}}\u{feff}{JSON_THING}}}")).inputs().len(), 2);
}

#[test]
fn bytes_of_another_encoding_are_an_error_in_a_value_and_a_warning_in_a_comment() {
    let loaded = load([THING.as_bytes(), b"v: Z\xFCrich"].concat());
    assert!(loaded.has_errors() && loaded.inputs().is_empty());
    assert!(summary(&loaded)[0].starts_with("4: has bytes that are no UTF-8"), "{loaded:?}");

    let loaded = load([THING.as_bytes(), b"v: 1 # Z\xFCrich"].concat());
    assert_eq!(manifest(&loaded, 0)["v"], 1);
    assert!(!loaded.has_errors());
    assert_eq!(
        summary(&loaded),
        ["4: bytes that are no text were read as U+FFFD; save the file as UTF-8"]
    );
}
