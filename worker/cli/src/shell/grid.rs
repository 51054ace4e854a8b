//! Rows as text.
//!
//! Invariant: no control character of a value or a name is written as it is.

use std::io::{self, BufWriter, Write};

use console::{Alignment, measure_text_width, pad_str};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// For a person.
    Boxed,
    /// For a program: a line for each row, with tabs between the values.
    Plain,
}

pub trait Cell {
    fn text(&self) -> &str;
}

impl Cell for String {
    fn text(&self) -> &str {
        self
    }
}

impl Cell for &str {
    fn text(&self) -> &str {
        self
    }
}

impl Cell for Option<String> {
    fn text(&self) -> &str {
        self.as_deref().unwrap_or("<NULL>")
    }
}

impl Style {
    pub fn print<'r, C: Cell + 'r>(
        self,
        header: &[impl Cell],
        rows: impl Iterator<Item = &'r Vec<C>> + Clone,
    ) -> io::Result<()> {
        match self {
            Self::Plain => print_lines([plain(header)].into_iter().chain(rows.map(|row| plain(row)))),
            Self::Boxed => print_lines(Grid::around(header, rows.clone()).lines(header, rows)),
        }
    }
}

pub fn print_lines(lines: impl IntoIterator<Item = String>) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    lines.into_iter().try_for_each(|line| writeln!(out, "{line}"))?;
    out.flush()
}

pub fn plain(row: &[impl Cell]) -> String {
    Vec::from_iter(row.iter().map(|cell| harmless(&cell.text().replace('\\', "\\\\")))).join("\t")
}

/// The widths of a boxed table's columns.
pub struct Grid(Vec<usize>);

impl Grid {
    pub fn around<'r, C: Cell + 'r>(header: &[impl Cell], rows: impl Iterator<Item = &'r Vec<C>>) -> Self {
        let mut grid = Self(vec![0; header.len()]);
        grid.widen(header);
        rows.for_each(|row| grid.widen(row));
        grid
    }

    pub fn widen(&mut self, row: &[impl Cell]) {
        for (width, cell) in self.0.iter_mut().zip(row) {
            *width = measure_text_width(&harmless(cell.text())).max(*width);
        }
    }

    /// Narrows the widest columns until a line fits, as far as they stay legible.
    pub fn fit(mut self, line_width: usize) -> Self {
        const NARROWEST: usize = 6;
        let fits = |most: &usize| self.0.iter().map(|width| width.min(most) + 3).sum::<usize>() < line_width;
        let most = (NARROWEST..line_width).rev().find(fits).unwrap_or(NARROWEST);
        self.0.iter_mut().for_each(|width| *width = most.min(*width));
        self
    }

    pub fn rule(&self) -> String {
        String::from_iter(self.0.iter().map(|width| format!("+{}", "-".repeat(width + 2)))) + "+"
    }

    pub fn line(&self, row: &[impl Cell]) -> String {
        let cells = self.0.iter().zip(row).map(|(&width, cell)| {
            format!("| {} ", pad_str(&harmless(cell.text()), width, Alignment::Left, Some("…")))
        });
        String::from_iter(cells) + "|"
    }

    pub fn heading(&self, header: &[impl Cell]) -> [String; 3] {
        [self.rule(), self.line(header), self.rule()]
    }

    pub fn lines<'r, C: Cell + 'r>(
        &self,
        header: &[impl Cell],
        rows: impl Iterator<Item = &'r Vec<C>>,
    ) -> impl Iterator<Item = String> {
        self.heading(header).into_iter().chain(rows.map(|row| self.line(row))).chain([self.rule()])
    }
}

/// Spells out what a terminal would act on, which includes the marks that turn the direction of text.
fn harmless(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    shown
}

pub fn harmless_lines(text: &str) -> String {
    Vec::from_iter(text.split('\n').map(harmless)).join("\n")
}
