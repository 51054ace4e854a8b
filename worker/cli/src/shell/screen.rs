//! A table that is drawn again and again in one place of a terminal.
//!
//! Invariant: between two frames the cursor rests at the table's top left. A warning therefore lands above
//! the next frame, which does not wipe it out.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::Result;
use console::{Term, truncate_str};
use weir_dataflow::ChangeKind;

use super::grid::{Grid, print_lines};
use super::held::Held;
use super::sink::Row;
use super::view::{View, counted, ending};

const FRAME_INTERVAL: Duration = Duration::from_millis(100);
/// The rules, the header and the status, and a line to spare.
const OTHER_LINES: usize = 6;
const CLEAR_LINE: &str = "\x1b[2K";
const CLEAR_BELOW: &str = "\x1b[J";

pub struct LiveTable {
    columns: Vec<String>,
    held: Held,
    started: Instant,
    next_frame: Instant,
    frame: String,
}

impl LiveTable {
    pub fn new(columns: Vec<String>, held: Held) -> Self {
        Self { columns, held, started: Instant::now(), next_frame: Instant::now(), frame: String::new() }
    }

    fn status(&self, shown: usize) -> String {
        let total = counted(self.held.total(), "row");
        if shown < self.held.total() { format!("the newest {shown} of {total}") } else { total }
    }
}

/// How many rows of a table fit, and the width.
fn room() -> (usize, usize) {
    let (height, width) = Term::stdout().size();
    (usize::from(height).saturating_sub(OTHER_LINES), width.into())
}

fn draw(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes())?;
    out.flush()
}

impl View for LiveTable {
    fn apply(&mut self, changes: Vec<(ChangeKind, Row)>) -> Result<()> {
        changes.into_iter().for_each(|(kind, row)| self.held.apply(kind, row));
        Ok(())
    }

    fn refresh(&mut self) -> io::Result<()> {
        if Instant::now() < self.next_frame {
            return Ok(());
        }
        let (count, width) = room();
        let (rows, seconds) = (self.held.newest(count), self.started.elapsed().as_secs());
        let status = format!("{} after {seconds} s. Ctrl-C ends the query.", self.status(rows.len()));
        let grid = Grid::around(&self.columns, rows.iter().copied()).fit(width);
        let lines = grid.lines(&self.columns, rows.iter().copied()).chain([status]);
        let lines =
            Vec::from_iter(lines.map(|line| format!("{CLEAR_LINE}{}\n", truncate_str(&line, width, ""))));
        let frame = format!("\r{}{CLEAR_BELOW}\x1b[{}A", lines.concat(), lines.len());
        if frame != self.frame {
            draw(&frame)?;
            self.frame = frame;
        }
        self.next_frame = Instant::now() + FRAME_INTERVAL;
        Ok(())
    }

    /// A result that is whole is printed whole. Of any other, what was on the screen is enough.
    fn finish(&mut self, is_whole: bool) -> io::Result<()> {
        self.abort();
        let (count, width) = room();
        let rows = self.held.newest(if is_whole { usize::MAX } else { count });
        let grid = Grid::around(&self.columns, rows.iter().copied());
        let grid = if is_whole { grid } else { grid.fit(width) };
        let status = ending(&self.status(rows.len()), is_whole);
        print_lines(grid.lines(&self.columns, rows.iter().copied()).chain([status]))
    }

    fn abort(&mut self) {
        _ = draw(&format!("\r{CLEAR_BELOW}"));
    }
}
