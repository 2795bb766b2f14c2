//! Writing YAML that every reader takes the same way.

use std::fmt::Write;

use serde::Serialize;

use crate::syntax::{Cursor, Tree, View, json};
use crate::text::Span;

/// YAML allows no longer key before a colon on the same line.
const LONGEST_SIMPLE_KEY: usize = 1000;
const INDENT: usize = 2;

/// A value that cannot be written as YAML.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot write YAML: {0}")]
pub struct WriteError(String);

/// One YAML document in kubectl's layout, with fields in the order that they are serialized in.
/// It ends in a line feed and has no `---`.
///
/// ```
/// let labels = std::collections::BTreeMap::from([("country", "no"), ("tier", "gold")]);
/// assert_eq!(berth_files::to_yaml(&labels)?, "country: \"no\"\ntier: gold\n");
/// # Ok::<(), berth_files::WriteError>(())
/// ```
///
/// # Errors
/// If the value cannot be JSON, or is nested deeper than [`NESTING_LIMIT`](crate::NESTING_LIMIT).
pub fn to_yaml<T: Serialize + ?Sized>(value: &T) -> Result<String, WriteError> {
    // By way of JSON, so that every value means what it means to the API server.
    let text = serde_json::to_string(value).map_err(|error| WriteError(error.to_string()))?;
    if u32::try_from(text.len()).is_err() {
        return Err(WriteError("one document is larger than 4 GiB".to_owned()));
    }
    let mut tree = Tree::default();
    let root = json::parse(&text, Span::new(0, text.len()), &mut tree)
        .map_err(|error| WriteError(error.message))?;
    let mut yaml = String::with_capacity(text.len() + text.len() / 2);
    write_value(&mut yaml, Cursor::new(&text, &tree, &root), 0);
    Ok(yaml)
}

fn pad(out: &mut String, indent: usize) {
    out.extend(std::iter::repeat_n(' ', indent));
}

/// Writes from where the line stands to the end of the value. Further lines begin at `indent`.
fn write_value(out: &mut String, node: Cursor<'_>, indent: usize) {
    match node.view() {
        View::Map if node.entries().len() > 0 => {
            for (index, (key, value)) in node.entries().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                write_entry(out, key.name(), value, indent);
            }
        }
        View::List if node.items().len() > 0 => {
            for (index, item) in node.items().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                out.push_str("- ");
                write_value(out, item, indent + INDENT);
            }
        }
        View::Text(text) if indent > 0 && fits_block(text) => {
            out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
            for line in text.lines() {
                pad(out, if line.is_empty() { 0 } else { indent });
                out.extend([line, "\n"]);
            }
        }
        View::Text(text) => {
            write_text(out, text);
            out.push('\n');
        }
        View::Map => out.push_str("{}\n"),
        View::List => out.push_str("[]\n"),
        _ => out.extend([node.written(), "\n"]),
    }
}

fn write_entry(out: &mut String, key: &str, value: Cursor<'_>, indent: usize) {
    let start = out.len();
    write_text(out, key);
    if out.len() - start > LONGEST_SIMPLE_KEY {
        out.insert_str(start, "? ");
        out.push('\n');
        pad(out, indent);
    }
    if value.entries().len() + value.items().len() == 0 {
        out.push_str(": ");
        return write_value(out, value, indent + INDENT);
    }
    let inner = if value.view() == View::List { indent } else { indent + INDENT };
    out.push_str(":\n");
    pad(out, inner);
    write_value(out, value, inner);
}

fn write_text(out: &mut String, text: &str) {
    if is_plain(text) {
        return out.push_str(text);
    }
    out.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            '\n' | '\r' | '\t' => out.extend(character.escape_default()),
            _ if is_printable(character) => out.push(character),
            _ => _ = write!(out, "\\u{:04X}", u32::from(character)),
        }
    }
    out.push('"');
}

fn is_printable(character: char) -> bool {
    !character.is_control()
        && !matches!(
            character,
            '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

/// Whether a text needs no quotes in YAML 1.1 or 1.2. In doubt it gets them.
fn is_plain(text: &str) -> bool {
    const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    const UNITS: [&str; 12] = ["m", "k", "M", "G", "T", "P", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    match text.as_bytes() {
        [b'0'..=b'9', ..] => UNITS.contains(&text.trim_start_matches(|c: char| c.is_ascii_digit())),
        [.., b' ' | b':'] => false,
        bytes @ [b'a'..=b'z' | b'A'..=b'Z' | b'/', ..] => {
            bytes.iter().all(|byte| (b' '..=b'~').contains(byte))
                && !bytes.windows(2).any(|pair| pair == b": " || pair == b" #")
                && !WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
        }
        _ => false,
    }
}

/// Whether a text of several lines reads back from a `|` block with no further indicator.
fn fits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\n'])
        && !text.ends_with("\n\n")
        && text.split('\n').all(|line| !line.ends_with(' ') && line.chars().all(is_printable))
}
