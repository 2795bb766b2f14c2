//! From bytes, however an editor saved them, to UTF-8.

use std::char::REPLACEMENT_CHARACTER;

const BOM: &str = "\u{feff}";

/// The text, and the offset in it of the first bytes that were no character.
pub(super) fn decode(bytes: Vec<u8>) -> (String, Option<usize>) {
    // Without a mark, the zeros of the first character tell: in YAML and JSON it is ASCII.
    let (text, damaged) = match bytes[..] {
        [0, 0, 0xFE, 0xFF, ..] | [0, 0, 0, 1..=0x7F, ..] => utf32(&bytes, u32::from_be_bytes),
        [0xFF, 0xFE, 0, 0, ..] | [1..=0x7F, 0, 0, 0, ..] => utf32(&bytes, u32::from_le_bytes),
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => utf16(&bytes, u16::from_be_bytes),
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => utf16(&bytes, u16::from_le_bytes),
        _ => match String::from_utf8(bytes) {
            Ok(text) => (text, false),
            Err(error) => (String::from_utf8_lossy(error.as_bytes()).into_owned(), true),
        },
    };
    let text = without_marks(with_line_feeds(text));
    let damage = if damaged { text.find(REPLACEMENT_CHARACTER) } else { None };
    (text, damage)
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> (String, bool) {
    let (units, rest) = bytes.as_chunks();
    collect(char::decode_utf16(units.iter().copied().map(unit)).map(Result::ok), rest)
}

fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32) -> (String, bool) {
    let (units, rest) = bytes.as_chunks();
    collect(units.iter().copied().map(unit).map(char::from_u32), rest)
}

fn collect(characters: impl Iterator<Item = Option<char>>, rest: &[u8]) -> (String, bool) {
    // Tools that know nothing of the encoding end a file with a line feed of one byte.
    let cut_short = !rest.trim_ascii().is_empty();
    let mut damaged = false;
    let replace = |character: Option<char>| {
        damaged |= character.is_none();
        character.unwrap_or(REPLACEMENT_CHARACTER)
    };
    let text = characters.chain(cut_short.then_some(None)).map(replace).collect();
    (text, damaged)
}

/// A carriage return alone ends a line in YAML. After this, every line ends in a line feed.
fn with_line_feeds(text: String) -> String {
    let bytes = text.as_bytes();
    if memchr::memchr_iter(b'\r', bytes).all(|at| bytes.get(at + 1) == Some(&b'\n')) {
        return text;
    }
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Drops byte-order marks at the start of any line, which is where joining files leaves them.
fn without_marks(text: String) -> String {
    if memchr::memmem::find(text.as_bytes(), BOM.as_bytes()).is_none() {
        return text;
    }
    text.split_inclusive('\n').map(|line| line.trim_start_matches(BOM)).collect()
}
