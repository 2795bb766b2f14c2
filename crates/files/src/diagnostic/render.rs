//! A diagnostic for a terminal.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::{Diagnostic, Severity};

/// Lines are clipped beforehand, so the renderer need not.
const WIDTH: usize = 4096;

/// How a diagnostic is rendered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Style {
    /// Text alone.
    #[default]
    Plain,
    /// With ANSI colours.
    Colored,
}

impl Diagnostic {
    /// The message, the place and the line of the source, with no line feed at the end.
    pub fn render(&self, style: Style) -> String {
        let level = match self.severity {
            Severity::Warning => Level::WARNING,
            Severity::Error => Level::ERROR,
        };
        let parts = [self.object.as_deref(), self.field.as_deref(), Some(&self.message)];
        let title = parts.into_iter().flatten().map(escaped).collect::<Vec<_>>().join(": ");
        let mut group = Group::with_title(level.primary_title(title));
        if let Some(file) = &self.file {
            let mut origin = Origin::path(escaped(file));
            if let (Some(line), Some(column)) = (self.line, self.column) {
                origin = origin.line(line).char_column(column);
            }
            group = group.element(origin);
        }
        if let (Some(line), Some(number)) = (&self.source_line, self.line) {
            let [before, marked, after] =
                [&line.before, &line.marked, &line.after].map(|part| escaped(part));
            let mark = AnnotationKind::Primary.span(before.len()..before.len() + marked.len());
            let snippet = Snippet::source(before + &marked + &after).line_start(number);
            group = group.element(snippet.annotation(mark));
        }
        if let Some(excerpt) = &self.excerpt {
            let lines = excerpt.lines().map(escaped).collect::<Vec<_>>();
            group = group.element(Level::NOTE.message(lines.join("\n")));
        }
        if let Some(name) = &self.suggestion {
            group =
                group.element(Level::HELP.message(format!("did you mean \"{}\"?", escaped(name))));
        }
        let renderer = match style {
            Style::Plain => Renderer::plain(),
            Style::Colored => Renderer::styled(),
        };
        renderer.term_width(WIDTH).render(&[group])
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(Style::Plain))
    }
}

/// Spells out what a terminal would obey or hide.
pub(crate) fn escaped(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let is_hidden = matches!(
            character,
            '\u{a0}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}'
        );
        if character.is_control() || is_hidden {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
