//! One file, however it was saved.

use berth_files::{Options, Source, read};
use serde_json::json;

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
            let marked = format!("\u{feff}{}", sample.replace('\n', end));
            let encodings: [Vec<u8>; 3] = [
                text.clone().into_bytes(),
                marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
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
fn utf_32_and_unmarked_utf_16_are_refused_even_in_a_folder() {
    let marked = format!("\u{feff}{THING}");
    let encodings: [Vec<u8>; 4] = [
        THING.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        THING.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.chars().map(u32::from).flat_map(u32::to_le_bytes).collect(),
        marked.chars().map(u32::from).flat_map(u32::to_be_bytes).collect(),
    ];
    for bytes in encodings {
        let loaded = read(vec![Source::new("in.yaml", bytes).in_folder()], &Options::default());
        assert!(loaded.has_errors() && loaded.inputs().is_empty());
        assert!(summary(&loaded)[0].ends_with("save the file as UTF-8"), "{loaded:?}");
    }
}

#[test]
fn tabs_stand_wherever_yaml_and_json_allow_them() {
    assert_eq!(value("v:\t[a,\tb,\n \tc]\t# note\n\t\nw: 1\t"), json!(["a", "b", "c"]));
    assert_eq!(value("v: |\n  \ta\tb\n"), "\ta\tb\n");
    clean("{\n\tapiVersion: v1,\n\tkind: A,\n\tmetadata: {\n\t\tname: b\n\t}\n}");
    clean(format!("{JSON_THING},\n\t\"v\":\t1\n}}"));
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
