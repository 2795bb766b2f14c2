//! One pass over brackets and quotes, which keeps deep nesting away from the recursive parser.

use super::too_deep;
use crate::{Problem, limits};

/// The whole expression, or the inside of one pair of brackets.
#[derive(Default)]
struct Level {
    opened_at: usize,
    /// The levels around this one.
    depth: usize,
    /// Each conditional of a chain holds the rest of it.
    conditionals: usize,
    /// So does each link of `a.b[c]`, each term of `a + b + c`, and each sign of `--a`.
    links: usize,
}

/// Refuses what is nested too deeply, and names a bracket or a quote that has no partner.
pub(super) fn scan(source: &str) -> Result<(), Problem> {
    let fail = |at: usize, cause: String| {
        Err(Problem::new(source, &(at..at + 1), format!("syntax error: {cause}")))
    };
    let bytes = source.as_bytes();
    let (mut level, mut outer) = (Level::default(), Vec::new());
    let (mut at, mut previous) = (0, b',');
    while let Some(&byte) = bytes.get(at) {
        let mut next = at + 1;
        match byte {
            b'/' if bytes.get(next) == Some(&b'/') => {
                at = source[at..].find('\n').map_or(source.len(), |end| at + end);
                continue;
            }
            b'\'' | b'"' | b'`' => match end_of_quote(bytes, at) {
                Some(end) => next = end,
                None => return fail(at, "this quote is never closed".to_owned()),
            },
            b'(' | b'[' | b'{' => {
                level.links += usize::from(byte == b'[');
                let depth = level.depth + level.conditionals + 1;
                outer.push(level);
                level = Level { opened_at: at, depth, ..Level::default() };
            }
            b')' | b']' | b'}' => match (outer.pop(), bytes[level.opened_at], byte) {
                (Some(around), open, close) if matches!(&[open, close], b"()" | b"[]" | b"{}") => {
                    level = around;
                }
                _ => return fail(at, format!("unexpected \"{}\"", char::from(byte))),
            },
            b',' => (level.conditionals, level.links) = (0, 0),
            b'?' if !b".[{,".contains(&previous) => {
                (level.conditionals, level.links) = (level.conditionals + 1, 0);
            }
            b'&' | b'|' | b':' => level.links = 0,
            b'.' | b'+' | b'-' | b'*' | b'/' | b'%' | b'!' | b'<' | b'>' | b'=' => level.links += 1,
            _ => {}
        }
        // Links overcount, as in `a.b + c.d`. The checker finds their exact depth.
        if level.depth + level.conditionals > limits::NESTING || level.links > 8 * limits::NESTING {
            return Err(too_deep(source, &(at..next)));
        }
        if !byte.is_ascii_whitespace() {
            previous = byte;
        }
        at = next;
    }
    if outer.is_empty() {
        return Ok(());
    }
    fail(
        level.opened_at,
        format!("this \"{}\" is never closed", char::from(bytes[level.opened_at])),
    )
}

/// The byte after the text that is quoted from `start`.
fn end_of_quote(bytes: &[u8], start: usize) -> Option<usize> {
    let triple = [bytes[start]; 3];
    let quote = if bytes[start..].starts_with(&triple) { &triple[..] } else { &triple[..1] };
    let raw = matches!(bytes[..start], [.., b'r' | b'R'] | [.., b'r' | b'R', b'b' | b'B']);
    let mut at = start + quote.len();
    while !bytes.get(at..)?.starts_with(quote) {
        match bytes.get(at)? {
            b'\n' | b'\r' if quote.len() == 1 => return None,
            b'\\' if !raw => at += 2,
            _ => at += 1,
        }
    }
    Some(at + quote.len())
}
