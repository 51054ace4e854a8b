//! Statements from a file or a pipe. Each runs as soon as its semicolon has arrived.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use weir_sql::{Piece, Splitter};

use super::{Ending, Shell};

pub(super) fn file(shell: &mut Shell, path: &Path) -> Result<Ending> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    run(shell, file).with_context(|| path.display().to_string())
}

pub(super) fn run(shell: &mut Shell, input: impl Read) -> Result<Ending> {
    let (mut input, mut splitter) = (BufReader::with_capacity(64 << 10, input), Splitter::default());
    while let Some(lines) = next_lines(&mut input)? {
        let ending = execute_all(shell, splitter.push(&lines))?;
        if ending != Ending::Done {
            return Ok(ending);
        }
        if splitter.overflows() {
            break;
        }
    }
    execute_all(shell, splitter.finish())
}

pub(super) fn execute_all(shell: &mut Shell, statements: impl IntoIterator<Item = Piece>) -> Result<Ending> {
    let mut endings = statements.into_iter().map(|statement| shell.execute(&statement));
    endings.find(|ending| !matches!(ending, Ok(Ending::Done))).unwrap_or(Ok(Ending::Done))
}

/// Waits for one line, and takes along those that have arrived with it.
fn next_lines(input: &mut BufReader<impl Read>) -> Result<Option<String>> {
    let (mut lines, most) = (Vec::new(), Splitter::MAX_BYTES);
    input.by_ref().take(most as u64 + 1).read_until(b'\n', &mut lines).context("cannot read the input")?;
    ensure!(lines.len() <= most, "a line has more than {most} bytes; break it up");
    let whole = input.buffer().iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
    lines.extend(&input.buffer()[..whole]);
    input.consume(whole);
    let lines = String::from_utf8(lines).ok().context("the input is not UTF-8 text; save it as UTF-8")?;
    Ok((!lines.is_empty()).then_some(lines))
}
