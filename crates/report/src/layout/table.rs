//! Columns as kubectl prints them.

use super::{Page, Text, Tone};

const GUTTER: usize = 2;
/// A wider cell ends its line, so that one long name does not push every row aside.
const WIDEST_CELL: usize = 44;
const NARROWEST_LAST_COLUMN: usize = 24;

/// Its last column wraps.
pub(crate) struct Table {
    rows: Vec<Vec<Text>>,
    indent: usize,
}

impl Table {
    pub(crate) fn new<T: AsRef<str>>(titles: impl IntoIterator<Item = T>) -> Self {
        let titles = titles.into_iter().map(|title| Tone::Strong.of(title.as_ref()));
        Self { rows: vec![titles.collect()], indent: 0 }
    }

    pub(crate) fn untitled(indent: usize) -> Self {
        Self { rows: Vec::new(), indent }
    }

    /// Every row has a cell for each column.
    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = Text>) {
        self.rows.push(cells.into_iter().collect());
    }

    /// The columns that it takes if nothing wraps.
    pub(crate) fn width(&self) -> usize {
        let widths = self.widths(WIDEST_CELL);
        self.indent + widths.iter().sum::<usize>() + GUTTER * widths.len().saturating_sub(1)
    }

    fn widths(&self, widest: usize) -> Vec<usize> {
        let mut widths = vec![0; self.rows.first().map_or(0, Vec::len)];
        for row in &self.rows {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = Some(cell.width()).filter(|it| *it <= widest).unwrap_or(0).max(*width);
            }
        }
        widths
    }

    pub(crate) fn print(self, page: &mut Page) {
        let is_wide = page.view.is_wide;
        let widths = self.widths(if is_wide { usize::MAX } else { WIDEST_CELL });
        for mut row in self.rows {
            let Some(last) = row.pop() else { continue };
            let (mut line, mut column) = (Text::spaces(self.indent), self.indent);
            for (cell, width) in row.into_iter().zip(&widths) {
                let padding = width.checked_sub(cell.width());
                (line, column) = (line.then(cell), column + width + GUTTER);
                line = if let Some(padding) = padding {
                    line.then(Text::spaces(padding + GUTTER))
                } else {
                    page.line(&line);
                    Text::spaces(column)
                };
            }
            let room = page.view.width.saturating_sub(column).max(NARROWEST_LAST_COLUMN);
            for part in last.wrap(if is_wide { usize::MAX } else { room }) {
                page.line(&line.then(part));
                line = Text::spaces(column);
            }
        }
    }
}
