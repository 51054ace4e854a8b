//! What a session takes besides the statements of a script.

use sqlparser::ast::Ident;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Location, Token};

use super::ast::{Name, Statement, StatementKind};
use super::{Parsed, expect, fail, here, identifier, name, sees, statement, statements, string, takes};
use crate::error::Result;

pub enum Command {
    /// The statements are carried out.
    Execute,
    /// Their plan is shown.
    Explain,
    Show(Subject, Option<Pattern>),
    ShowCreateTable(Name),
    Help,
    Quit,
}

pub enum Subject {
    Catalogs,
    CurrentCatalog,
    CurrentDatabase,
    Databases(Option<Ident>),
    /// The name of a database, which may be empty.
    Tables(Name),
    Views(Name),
    Functions,
    Columns(Name),
    Settings,
}

/// `[NOT] LIKE 'text'`.
pub struct Pattern {
    pub text: String,
    pub negated: bool,
}

/// Reads one statement, or one statement set.
pub fn read(text: &str, origin: Location) -> Result<(Command, Vec<Statement>)> {
    let mut command = Command::Execute;
    let found = statements(text, origin, |parser| {
        command = opening(parser)?;
        let at = here(parser);
        let is_query = parser.peek_token_ref().token == Token::LParen
            || ["SELECT", "WITH", "VALUES"].iter().any(|word| sees(parser, word));
        let is_insert = sees(parser, "INSERT") || sees(parser, "EXECUTE");
        let found = match command {
            Command::Execute | Command::Explain if is_query => {
                vec![Statement { at, kind: StatementKind::Query(parser.parse_query()?), hints: Vec::new() }]
            }
            Command::Explain if !is_insert => return fail(at, "EXPLAIN takes a query or an INSERT"),
            Command::Execute | Command::Explain => statement::all(parser)?,
            _ => Vec::new(),
        };
        if !statement::at_end(parser) {
            return parser.expected_ref("; to end the statement", parser.peek_token_ref());
        }
        Ok(found)
    })?;
    Ok((command, found))
}

fn opening(parser: &mut Parser) -> Parsed<Command> {
    let is_alone = matches!(parser.peek_nth_token_ref(1).token, Token::SemiColon | Token::EOF);
    Ok(if takes(parser, "EXPLAIN PLAN FOR") || takes(parser, "EXPLAIN") {
        Command::Explain
    } else if takes(parser, "SHOW CREATE TABLE") {
        Command::ShowCreateTable(name(parser)?)
    } else if takes(parser, "SHOW") {
        Command::Show(subject(parser)?, pattern(parser)?)
    } else if takes(parser, "DESCRIBE") || takes(parser, "DESC") {
        Command::Show(Subject::Columns(name(parser)?), None)
    } else if is_alone && takes(parser, "SET") {
        Command::Show(Subject::Settings, None)
    } else if takes(parser, "HELP") {
        Command::Help
    } else if takes(parser, "QUIT") || takes(parser, "EXIT") {
        Command::Quit
    } else {
        Command::Execute
    })
}

fn subject(parser: &mut Parser) -> Parsed<Subject> {
    let within = |parser: &mut Parser| takes(parser, "FROM") || takes(parser, "IN");
    let database = |parser: &mut Parser| if within(parser) { name(parser) } else { Ok(Vec::new()) };
    Ok(if takes(parser, "TABLES") {
        Subject::Tables(database(parser)?)
    } else if takes(parser, "VIEWS") {
        Subject::Views(database(parser)?)
    } else if takes(parser, "DATABASES") {
        Subject::Databases(within(parser).then(|| identifier(parser)).transpose()?)
    } else if takes(parser, "CATALOGS") {
        Subject::Catalogs
    } else if takes(parser, "CURRENT CATALOG") {
        Subject::CurrentCatalog
    } else if takes(parser, "CURRENT DATABASE") {
        Subject::CurrentDatabase
    } else if takes(parser, "FUNCTIONS") {
        Subject::Functions
    } else if takes(parser, "COLUMNS") {
        if !takes(parser, "IN") {
            expect(parser, "FROM")?;
        }
        Subject::Columns(name(parser)?)
    } else {
        let subjects = "TABLES, VIEWS, COLUMNS, CREATE TABLE, DATABASES, CATALOGS, CURRENT DATABASE, \
                        CURRENT CATALOG or FUNCTIONS";
        return parser.expected_ref(subjects, parser.peek_token_ref());
    })
}

fn pattern(parser: &mut Parser) -> Parsed<Option<Pattern>> {
    let negated = takes(parser, "NOT LIKE");
    let is_given = negated || takes(parser, "LIKE");
    is_given.then(|| Ok(Pattern { text: string(parser, "a pattern")?, negated })).transpose()
}
