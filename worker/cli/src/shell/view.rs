//! The ways to show a query's result, and the choice among them.

use std::io;

use anyhow::{Result, ensure};
use weir_dataflow::{ChangeKind, JobGraph, NodeKind};
use weir_sql::{ResultMode, Session};

use super::grid::{Grid, Style, plain, print_lines};
use super::held::Held;
use super::screen::LiveTable;
use super::sink::Row;

pub trait View {
    fn apply(&mut self, changes: Vec<(ChangeKind, Row)>) -> Result<()>;

    /// Called often, also while no change comes.
    fn refresh(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// The result `is_whole` unless the query was stopped.
    fn finish(&mut self, is_whole: bool) -> io::Result<()>;

    /// An error is about to be shown.
    fn abort(&mut self) {}
}

/// Plain output cannot take a row back. So a result that updates is held until its end, or if it has no end
/// is printed as a changelog.
pub fn choose(session: &Session, style: Style, graph: &JobGraph, columns: Vec<String>) -> Box<dyn View> {
    let updates = graph.nodes.iter().any(|node| matches!(node.kind, NodeKind::Sink(_)) && node.retracts);
    let held = Held::new(session.most_rows());
    match (session.result_mode(), style) {
        (ResultMode::Table, Style::Boxed) => Box::new(LiveTable::new(columns, held)),
        (ResultMode::Table, Style::Plain) if !updates => Box::new(Log::new(columns, style, false)),
        (ResultMode::Table, Style::Plain) if graph.is_bounded() => Box::new(FinalTable { columns, held }),
        _ => Box::new(Log::new(columns, style, true)),
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The line below a result.
pub fn ending(count: &str, is_whole: bool) -> String {
    if is_whole { count.to_owned() } else { format!("stopped with {count}") }
}

/// Prints each change as it comes, and holds none.
struct Log {
    /// Until the first rows have told the columns' widths.
    header: Option<Vec<String>>,
    /// `None` for plain output.
    grid: Option<Grid>,
    shows_kinds: bool,
    count: usize,
}

impl Log {
    fn new(columns: Vec<String>, style: Style, shows_kinds: bool) -> Self {
        let header = Vec::from_iter(shows_kinds.then(|| "op".to_owned()).into_iter().chain(columns));
        let grid = (style == Style::Boxed).then(|| Grid::around(&header, [&header].into_iter()));
        Self { header: Some(header), grid, shows_kinds, count: 0 }
    }

    fn print(&mut self, rows: &[Row]) -> io::Result<()> {
        let header = self.header.take();
        let Some(grid) = &mut self.grid else {
            return print_lines(header.iter().map(|it| plain(it)).chain(rows.iter().map(|row| plain(row))));
        };
        rows.iter().for_each(|row| grid.widen(row));
        print_lines(
            header.iter().flat_map(|it| grid.heading(it)).chain(rows.iter().map(|row| grid.line(row))),
        )
    }
}

impl View for Log {
    fn apply(&mut self, changes: Vec<(ChangeKind, Row)>) -> Result<()> {
        let rows = Vec::from_iter(changes.into_iter().map(|(kind, row)| {
            Row::from_iter(self.shows_kinds.then(|| Some(kind.symbol().to_owned())).into_iter().chain(row))
        }));
        self.count += rows.len();
        Ok(self.print(&rows)?)
    }

    fn finish(&mut self, is_whole: bool) -> io::Result<()> {
        self.print(&[])?;
        // The return goes back over the `^C` that the terminal has echoed.
        let footer =
            |grid: &Grid| [format!("\r{}", grid.rule()), ending(&counted(self.count, "change"), is_whole)];
        print_lines(self.grid.iter().flat_map(footer))
    }
}

/// Prints the result once it is whole.
struct FinalTable {
    columns: Vec<String>,
    held: Held,
}

impl View for FinalTable {
    fn apply(&mut self, changes: Vec<(ChangeKind, Row)>) -> Result<()> {
        changes.into_iter().try_for_each(|(kind, row)| {
            self.held.apply(kind, row);
            ensure!(
                self.held.is_whole(),
                "the result has more than {} rows; raise 'sql-client.execution.max-table-result.rows', or set \
                 'sql-client.execution.result-mode' to 'changelog'",
                self.held.total() - 1
            );
            Ok(())
        })
    }

    fn finish(&mut self, is_whole: bool) -> io::Result<()> {
        if is_whole {
            Style::Plain.print(&self.columns, self.held.newest(usize::MAX).into_iter())
        } else {
            Ok(())
        }
    }
}
