//! From bytes to text whose lines end in a line feed.

use std::char::REPLACEMENT_CHARACTER;

const BOM: &str = "\u{feff}";

/// The text, and the offset in it of the first bytes that were no character.
pub(super) fn decode(bytes: &[u8]) -> (String, Option<usize>) {
    // A byte-order mark of UTF-16 overrides UTF-8.
    let (text, _, damaged) = encoding_rs::UTF_8.decode(bytes);
    let text = without_marks(with_line_feeds(text.into_owned()));
    let damage = if damaged { text.find(REPLACEMENT_CHARACTER) } else { None };
    (text, damage)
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
