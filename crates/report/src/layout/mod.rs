//! Lines, paragraphs and tables. All text passes through here, where it is escaped.

mod table;
mod text;

pub(crate) use self::table::Table;
pub(crate) use self::text::{Text, Tone};
use crate::words::number;

const USUAL_WIDTH: usize = 100;
const LEAST_WIDTH: usize = 60;

/// How a result is shown. By default it is summed up, without colour, in 100 columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct View {
    pub(crate) is_colored: bool,
    pub(crate) is_wide: bool,
    pub(crate) width: usize,
}

impl Default for View {
    fn default() -> Self {
        Self { is_colored: false, is_wide: false, width: USUAL_WIDTH }
    }
}

impl View {
    /// Whether to use ANSI colours. They only repeat what the text says.
    pub fn colored(self, is_colored: bool) -> Self {
        Self { is_colored, ..self }
    }

    /// Whether to show every row and column, however long and wide that gets.
    pub fn wide(self, is_wide: bool) -> Self {
        Self { is_wide, ..self }
    }

    /// The columns to fit in, at least 60. A name or a patch is never broken, and may stick out.
    pub fn width(self, columns: usize) -> Self {
        Self { width: columns.max(LEAST_WIDTH), ..self }
    }

    /// How many of `all` things to show, where `most` is enough. It never hides only a few.
    pub(crate) fn shown(self, all: usize, most: usize) -> usize {
        if self.is_wide || all <= most + most / 2 { all } else { most }
    }
}

/// Output that is being written.
pub(crate) struct Page {
    pub(crate) view: View,
    out: String,
}

impl Page {
    pub(crate) fn new(view: View) -> Self {
        Self { view, out: String::new() }
    }

    /// One line, which is not wrapped.
    pub(crate) fn line(&mut self, text: &Text) {
        text.paint(&mut self.out, self.view.is_colored);
        self.out.truncate(self.out.trim_end_matches(' ').len());
        self.out.push('\n');
    }

    pub(crate) fn paragraph(&mut self, text: impl Into<Text>) {
        self.item("", text);
    }

    /// A paragraph that hangs from a lead, such as a number or an indent.
    pub(crate) fn item(&mut self, lead: &str, text: impl Into<Text>) {
        let mut lead = Text::from(lead);
        let indent = lead.width();
        for line in text.into().wrap(self.view.width.saturating_sub(indent)) {
            self.line(&lead.then(line));
            lead = Text::spaces(indent);
        }
    }

    /// Starts a section: an empty line, unless the page is empty or has just had one.
    pub(crate) fn gap(&mut self) {
        if !self.out.is_empty() && !self.out.ends_with("\n\n") {
            self.out.push('\n');
        }
    }

    pub(crate) fn heading(&mut self, title: &str) {
        self.gap();
        self.paragraph(Tone::Strong.of(title));
    }

    /// A heading over about so many bullets, if there are any.
    pub(crate) fn bullets(&mut self, title: &str, most: usize, items: Vec<Text>) {
        let (all, shown) = (items.len(), self.view.shown(items.len(), most));
        if all > 0 {
            self.heading(title);
        }
        items.into_iter().take(shown).for_each(|item| self.item("  * ", item));
        if shown < all {
            self.omitted(2, &format!("{} more", number(all - shown)));
        }
    }

    /// Says what was left out, and how to see it.
    pub(crate) fn omitted(&mut self, indent: usize, what: &str) {
        let text =
            Tone::Faint.of(format!("and {what}; ")).then(Tone::Faint.of("-o wide").unbroken());
        self.item(&" ".repeat(indent), text.then(Tone::Faint.of(" shows all")));
    }

    pub(crate) fn finish(self) -> String {
        self.out
    }
}
