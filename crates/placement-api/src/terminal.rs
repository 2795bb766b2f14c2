//! Keeps users' text from giving orders to a terminal.

use std::borrow::Cow;
use std::fmt::Write;

/// Whether a terminal would obey or hide a character.
pub fn is_harmful(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{a0}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}'
        )
}

/// The same text on one line, with what a terminal would obey or hide spelled out.
pub fn escaped(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_harmful(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// The same JSON, with `\u` escapes for the control and bidi characters that JSON lets through.
///
/// ```
/// assert_eq!(berth_placement_api::terminal::harmless_json("\"a\u{202e}b\""), r#""a\u202eb""#);
/// ```
pub fn harmless_json(json: &str) -> Cow<'_, str> {
    // Those below the space are either white space between values, or escaped already.
    let slips_through = |character: char| character > '~' && is_harmful(character);
    if !json.contains(slips_through) {
        return Cow::Borrowed(json);
    }
    let mut harmless = String::with_capacity(json.len());
    for character in json.chars() {
        if slips_through(character) {
            let _ = write!(harmless, "\\u{:04x}", u32::from(character));
        } else {
            harmless.push(character);
        }
    }
    Cow::Owned(harmless)
}
