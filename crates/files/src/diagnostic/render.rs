//! A diagnostic for a terminal.

use std::fmt;

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use berth_placement_api::terminal::escaped;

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
        let title = Group::with_title(level.clone().primary_title(title));
        let (above, mut group) = match self.snippet() {
            None => (None, title.elements(self.origin())),
            Some((snippet, column)) if Some(column) == self.column => {
                (None, title.element(snippet.path(self.file.as_deref().map(escaped))))
            }
            // A snippet names the column that it shows, which is wrong once the line is clipped.
            Some((snippet, _)) => {
                (Some(title.elements(self.origin())), Group::with_level(level).element(snippet))
            }
        };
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
        renderer.term_width(WIDTH).render(&above.into_iter().chain([group]).collect::<Vec<_>>())
    }

    fn origin(&self) -> Option<Origin<'static>> {
        let origin = Origin::path(escaped(self.file.as_deref()?));
        Some(match self.line.zip(self.column) {
            Some((line, column)) => origin.line(line).char_column(column),
            None => origin,
        })
    }

    /// The line of the source, and the column at which its mark is shown.
    fn snippet(&self) -> Option<(Snippet<'static, Annotation<'static>>, usize)> {
        let line = self.source_line.as_ref()?;
        let [before, marked, after] =
            [&line.before, &line.marked, &line.after].map(|it| escaped(it));
        let column = before.chars().count() + 1;
        let mark = AnnotationKind::Primary.span(before.len()..before.len() + marked.len());
        let snippet = Snippet::source(before + &marked + &after).line_start(self.line?);
        Some((snippet.annotation(mark), column))
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(Style::Plain))
    }
}
