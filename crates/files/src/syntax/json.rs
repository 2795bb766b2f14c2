//! JSON. `serde_json` gives neither positions nor a number's digits, and errors need both.

use std::char::REPLACEMENT_CHARACTER;

use super::SyntaxError;
use super::tree::{Chars, Node, Tree, Value};
use crate::NESTING_LIMIT;
use crate::text::Span;

type Result<T> = std::result::Result<T, Box<SyntaxError>>;

/// Parses the value at the start of `span`.
pub(crate) fn parse(text: &str, span: Span, tree: &mut Tree) -> Result<Node> {
    Parser::new(text, span, tree, false).value(0, false)
}

/// A value without the items that make it large.
pub(crate) struct Outline {
    /// The value, in which the list of items is empty.
    pub(crate) root: Node,
    /// The items of a list at the top, or of the field `items`. Each is valid JSON.
    pub(crate) items: Vec<Span>,
    pub(crate) end: usize,
}

/// Checks all of the value at the start of `span`, and keeps only its outline.
pub(crate) fn outline(text: &str, span: Span, tree: &mut Tree) -> Result<Outline> {
    let mut parser = Parser::new(text, span, tree, true);
    let root = parser.value(0, true)?;
    Ok(Outline { root, items: parser.items, end: parser.at })
}

struct Parser<'a> {
    text: &'a str,
    /// The text up to the end of the piece.
    bytes: &'a [u8],
    at: usize,
    tree: &'a mut Tree,
    outlining: bool,
    items: Vec<Span>,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, span: Span, tree: &'a mut Tree, outlining: bool) -> Self {
        tree.clear();
        let bytes = &text.as_bytes()[..span.end()];
        Self { text, bytes, at: span.start(), tree, outlining, items: Vec::new() }
    }

    #[inline]
    fn peek(&self) -> Option<u8> {
        self.bytes.get(self.at).copied()
    }

    #[inline]
    fn next_token(&mut self) -> Option<u8> {
        while let Some(b' ' | b'\n' | b'\r' | b'\t') = self.peek() {
            self.at += 1;
        }
        self.peek()
    }

    #[inline]
    fn eat(&mut self, token: u8) -> bool {
        let found = self.next_token() == Some(token);
        self.at += usize::from(found);
        found
    }

    #[cold]
    fn expected<T>(&self, what: &str) -> Result<T> {
        let (at, cause) = match self.bytes[self.at..] {
            [] => {
                (self.bytes.trim_ascii_end().len(), format!("it ends where {what} should follow"))
            }
            [b'/', b'/' | b'*', ..] => (self.at, "JSON has no comments; remove this one".into()),
            _ => (self.at, format!("expected {what}")),
        };
        Err(SyntaxError::new(at, format!("invalid JSON: {cause}")).into())
    }

    /// With `set_aside`, the items of a list go to `self.items` and not into the tree.
    #[inline]
    fn value(&mut self, depth: usize, set_aside: bool) -> Result<Node> {
        let token = self.next_token();
        let start = self.at;
        let value = match token {
            Some(b'"') => Value::Text(self.string()?),
            Some(b'{' | b'[') if depth >= NESTING_LIMIT => {
                return Err(SyntaxError::too_deep(start).into());
            }
            Some(b'{') => return Ok(Node { value: self.map(depth)?, span: Span::point(start) }),
            Some(b'[') => {
                return Ok(Node { value: self.list(depth, set_aside)?, span: Span::point(start) });
            }
            Some(b'-' | b'0'..=b'9') => self.number()?,
            _ => self.word()?,
        };
        Ok(Node { value, span: Span::new(start, self.at) })
    }

    fn map(&mut self, depth: usize) -> Result<Value> {
        let first = self.tree.pending.len();
        self.at += 1;
        let mut more = !self.eat(b'}');
        while more {
            if self.next_token() != Some(b'"') {
                return self.expected("a key in double quotes");
            }
            let start = self.at;
            let key = self.string()?;
            self.tree
                .pending
                .push(Node { value: Value::Text(key), span: Span::new(start, self.at) });
            if !self.eat(b':') {
                return self.expected("':'");
            }
            let is_items =
                depth == 0 && self.outlining && self.tree.chars(self.text, key) == "items";
            if is_items {
                self.items.clear();
            }
            let value = self.value(depth + 1, is_items)?;
            self.tree.pending.push(value);
            more = self.eat(b',');
            if !more && !self.eat(b'}') {
                return self.expected("',' or '}'");
            }
        }
        Ok(Value::Map(self.tree.close(first)))
    }

    fn list(&mut self, depth: usize, set_aside: bool) -> Result<Value> {
        let first = self.tree.pending.len();
        let (nodes, stored) = (self.tree.nodes.len(), self.tree.stored.len());
        self.at += 1;
        let mut more = !self.eat(b']');
        while more {
            let item = self.value(depth + 1, false)?;
            if set_aside {
                self.items.push(Span::new(item.span.start(), self.at));
                self.tree.nodes.truncate(nodes);
                self.tree.stored.truncate(stored);
            } else {
                self.tree.pending.push(item);
            }
            more = self.eat(b',');
            if !more && !self.eat(b']') {
                return self.expected("',' or ']'");
            }
        }
        Ok(Value::List(self.tree.close(first)))
    }

    fn word(&mut self) -> Result<Value> {
        let words =
            [("true", Value::Bool(true)), ("false", Value::Bool(false)), ("null", Value::Null)];
        for (word, value) in words {
            if self.bytes[self.at..].starts_with(word.as_bytes()) {
                self.at += word.len();
                return Ok(value);
            }
        }
        self.expected("a value")
    }

    fn skip(&mut self, any_of: &[u8]) -> bool {
        let found = self.peek().is_some_and(|byte| any_of.contains(&byte));
        self.at += usize::from(found);
        found
    }

    fn digits(&mut self) -> Result<()> {
        let count = self.bytes[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count == 0 { self.expected("a digit") } else { Ok(()) }
    }

    fn number(&mut self) -> Result<Value> {
        let start = self.at;
        self.skip(b"-");
        if !self.skip(b"0") {
            self.digits()?;
        }
        if self.skip(b".") {
            self.digits()?;
        }
        if self.skip(b"eE") {
            self.skip(b"+-");
            self.digits()?;
        }
        let span = Span::new(start, self.at);
        let digits = span.of(self.text);
        match digits.parse() {
            Ok(whole) => Ok(Value::Int(whole)),
            Err(_) if digits.parse().is_ok_and(f64::is_finite) => {
                Ok(Value::Decimal(Chars::Written(span)))
            }
            Err(_) => {
                let error = SyntaxError::new(start, "this number is too large");
                Err(SyntaxError { is_limit: true, ..error }.into())
            }
        }
    }

    /// Passes the characters that stand for themselves.
    #[inline]
    fn plain_run(&mut self) -> Span {
        let rest = &self.bytes[self.at..];
        let is_special = |&byte: &u8| byte == b'"' || byte == b'\\' || byte < b' ';
        let start = self.at;
        self.at += rest.iter().position(is_special).unwrap_or(rest.len());
        Span::new(start, self.at)
    }

    #[inline]
    fn string(&mut self) -> Result<Chars> {
        self.at += 1;
        let run = self.plain_run();
        if self.peek() == Some(b'"') {
            self.at += 1;
            return Ok(Chars::Written(run));
        }
        self.escaped_string(run)
    }

    fn escaped_string(&mut self, mut run: Span) -> Result<Chars> {
        let start = self.tree.stored.len();
        loop {
            self.tree.stored.push_str(run.of(self.text));
            if self.skip(b"\"") {
                return Ok(Chars::Stored(Span::new(start, self.tree.stored.len())));
            }
            if !self.skip(b"\\") {
                return self.expected("a closing '\"'");
            }
            let character = self.escape()?;
            self.tree.stored.push(character);
            run = self.plain_run();
        }
    }

    fn escape(&mut self) -> Result<char> {
        let character = match self.peek() {
            Some(byte @ (b'"' | b'\\' | b'/')) => char::from(byte),
            Some(b'b') => '\u{8}',
            Some(b'f') => '\u{c}',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            _ => return self.unicode_escape(),
        };
        self.at += 1;
        Ok(character)
    }

    fn unicode_escape(&mut self) -> Result<char> {
        let Some(first) = self.code_unit(self.at - 1) else {
            return self.expected("an escape such as \\n, \\\\ or \\u00e9");
        };
        let units = [Some(first), self.code_unit(self.at + 5)];
        // Half of a surrogate pair is replaced, as in kubectl.
        let decoded = char::decode_utf16(units.into_iter().flatten()).next();
        let character = decoded.and_then(std::result::Result::ok).unwrap_or(REPLACEMENT_CHARACTER);
        self.at += 6 * character.len_utf16() - 1;
        Ok(character)
    }

    /// The value of a `\uXXXX` at this offset.
    fn code_unit(&self, at: usize) -> Option<u16> {
        let digits = self.bytes.get(at..at + 6)?.strip_prefix(b"\\u")?;
        let add = |unit: u16, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16);
        digits.iter().try_fold(0, add)
    }
}
