//! Statements from a person: line editing, and a history that outlasts the session.
//!
//! Invariant: an entry that holds a secret can be recalled in its session, and never reaches the file.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::{FileHistory, History};
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, CompletionType, Config, Context, Editor, Helper};
use weir_sql::{Splitter, Vocabulary, holds_secret};

use super::grid::{Style, harmless_lines};
use super::{Ending, Shell, complete, script};
use crate::notify;

const PROMPT: &str = "weir> ";
const HISTORY_ENTRIES: usize = 1000;
/// These need no semicolon.
const BARE_WORDS: [&str; 3] = ["help", "quit", "exit"];

pub(super) type LineEditor = Editor<Assistant, FileHistory>;

/// It replaces the handler of SIGINT, so it must be made before anything else catches that.
pub(super) fn editor() -> Result<LineEditor> {
    let config = Config::builder().completion_type(CompletionType::List).behavior(Behavior::PreferTerm);
    Ok(Editor::with_config(config.max_history_size(HISTORY_ENTRIES)?.build())?)
}

pub(super) fn converse(shell: &mut Shell, mut editor: LineEditor) -> Result<Ending> {
    let mut history = history_path();
    if let Some(path) = &history {
        // There is none at first.
        _ = editor.load_history(path);
    }
    if io::stdout().is_terminal() {
        shell.style = Style::Boxed;
    }
    shell.signals.survive_interrupts();
    eprintln!("weir {}. End each statement with a semicolon; type help for more.", env!("CARGO_PKG_VERSION"));
    loop {
        editor.set_helper(Some(Assistant(shell.session.vocabulary())));
        let entry = match editor.readline(PROMPT) {
            Ok(entry) if entry.trim().is_empty() => continue,
            Ok(entry) => entry,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(Ending::Quit),
            Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                eprintln!("error: the input is not UTF-8 text; set the terminal to UTF-8");
                continue;
            }
            Err(error) => return Err(error.into()),
        };
        editor.add_history_entry(&entry)?;
        if let Some(path) = history.as_ref().filter(|_| !holds_secret(&entry))
            && let Err(error) = save(path, &entry)
        {
            notify(&[format!("cannot keep the history in {}: {error}", path.display())]);
            history = None;
        }
        let mut splitter = Splitter::default();
        match script::execute_all(shell, splitter.push(&entry).into_iter().chain(splitter.finish())) {
            Ok(Ending::Quit) => return Ok(Ending::Quit),
            Ok(Ending::Done | Ending::Interrupted) => {}
            Err(error) => eprintln!("error: {}", harmless_lines(&format!("{error:#}"))),
        }
    }
}

fn history_path() -> Option<PathBuf> {
    let folder = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let state = folder("XDG_STATE_HOME").or_else(|| Some(folder("HOME")?.join(".local/state")))?;
    Some(state.join("weir/history"))
}

fn save(path: &Path, entry: &str) -> rustyline::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut addition = FileHistory::new();
    addition.set_max_len(HISTORY_ENTRIES)?;
    addition.add(entry)?;
    addition.append(path)
}

/// Tells the editor what completes a word, and whether Enter ends the entry.
pub(super) struct Assistant(Vocabulary);

impl Completer for Assistant {
    type Candidate = String;

    fn complete(&self, entry: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(complete::candidates(&self.0, entry, cursor))
    }
}

impl Validator for Assistant {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let (entry, mut splitter) = (context.input(), Splitter::default());
        splitter.push(entry);
        let is_bare = BARE_WORDS.iter().any(|word| entry.trim().eq_ignore_ascii_case(word));
        let is_whole = is_bare || splitter.finish().is_none();
        Ok(if is_whole { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

impl Hinter for Assistant {
    type Hint = String;
}

impl Highlighter for Assistant {}

impl Helper for Assistant {}
