//! Text in tones, which knows its width and can be wrapped.

use std::fmt::Display;

use berth_placement_api::terminal::escaped;
use unicode_width::UnicodeWidthStr;

/// A space at which no line breaks. Users' own are escaped, so it cannot be mistaken.
const GLUE: &str = "\u{a0}";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Warn,
    Bad,
    Accent,
}

impl Tone {
    pub(crate) fn of(self, text: impl Display) -> Text {
        Text(vec![(self, escaped(&text.to_string()))])
    }

    fn code(self) -> Option<&'static str> {
        match self {
            Self::Plain => None,
            Self::Strong => Some("\x1b[1m"),
            Self::Faint => Some("\x1b[2m"),
            Self::Good => Some("\x1b[32m"),
            Self::Warn => Some("\x1b[33m"),
            Self::Bad => Some("\x1b[31m"),
            Self::Accent => Some("\x1b[36m"),
        }
    }
}

/// Escaped text with no line break.
#[derive(Clone, Debug, Default)]
pub(crate) struct Text(Vec<(Tone, String)>);

impl<T: Display> From<T> for Text {
    fn from(text: T) -> Self {
        Tone::Plain.of(text)
    }
}

impl Text {
    pub(crate) fn spaces(count: usize) -> Self {
        Self(vec![(Tone::Plain, " ".repeat(count))])
    }

    pub(crate) fn join(parts: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        parts.into_iter().reduce(|all, part| all.then(separator).then(part)).unwrap_or_default()
    }

    pub(crate) fn then(mut self, more: impl Into<Self>) -> Self {
        more.into().0.into_iter().for_each(|(tone, text)| self.push(tone, &text));
        self
    }

    fn push(&mut self, tone: Tone, text: &str) {
        match self.0.last_mut() {
            _ if text.is_empty() => {}
            Some((last, all)) if *last == tone => all.push_str(text),
            _ => self.0.push((tone, text.to_owned())),
        }
    }

    /// Keeps it on one line.
    pub(crate) fn unbroken(mut self) -> Self {
        self.0.iter_mut().for_each(|(_, text)| *text = text.replace(' ', GLUE));
        self
    }

    pub(crate) fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.width()).sum()
    }

    /// At least one line. A word that is wider than `width` gets a line to itself.
    pub(super) fn wrap(self, width: usize) -> Vec<Self> {
        if self.width() <= width {
            return vec![self];
        }
        let (mut lines, mut line, mut used) = (Vec::new(), Self::default(), 0);
        for word in self.words() {
            let needed = word.width();
            if used > 0 && used + 1 + needed > width {
                lines.push(std::mem::take(&mut line));
                used = 0;
            } else if used > 0 {
                line.push(line.0.last().map_or(Tone::Plain, |(tone, _)| *tone), " ");
                used += 1;
            }
            (line, used) = (line.then(word), used + needed);
        }
        lines.push(line);
        lines
    }

    fn words(&self) -> Vec<Self> {
        let (mut words, mut word) = (Vec::new(), Self::default());
        for (tone, text) in &self.0 {
            for (index, piece) in text.split(' ').enumerate() {
                if index > 0 {
                    words.push(std::mem::take(&mut word));
                }
                word.push(*tone, piece);
            }
        }
        words.push(word);
        words
    }

    pub(crate) fn plain(&self) -> String {
        let mut out = String::new();
        self.paint(&mut out, false);
        out
    }

    pub(super) fn paint(&self, out: &mut String, is_colored: bool) {
        for (tone, text) in &self.0 {
            let text = text.replace(GLUE, " ");
            match tone.code().filter(|_| is_colored) {
                Some(code) => out.extend([code, &text, "\x1b[0m"]),
                None => out.push_str(&text),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: Text, width: usize) -> Vec<String> {
        text.wrap(width).iter().map(Text::plain).collect()
    }

    #[test]
    fn lines_break_at_spaces_but_not_inside_what_is_unbroken() {
        let text =
            Text::from("one two ").then(Tone::Good.of("a (1 -> 2)").unbroken()).then(", end");
        assert_eq!(lines(text, 12), ["one two", "a (1 -> 2),", "end"]);
    }

    #[test]
    fn width_counts_columns() {
        assert_eq!(lines("東京 大阪 京都".into(), 9), ["東京 大阪", "京都"]);
    }

    #[test]
    fn control_and_bidi_characters_are_spelled_out() {
        assert_eq!(lines("a\x1b[2J\n\u{9b}\u{202e}".into(), 80), [r"a\u{1b}[2J\n\u{9b}\u{202e}"]);
    }
}
