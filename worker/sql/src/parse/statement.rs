//! The statements other than `CREATE TABLE` and `ALTER`. A statement set is only its INSERTs, since all
//! the INSERTs of a script form one job anyway.

use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::ast::{CreateView, Creation, Insert, Mode, Property, Statement, StatementKind};
use super::{
    Parsed, alter, expect, fail, here, identifier, name, parenthesized, properties, property, query_tokens,
    sees, skip_comment, string, table, takes, unsupported,
};

/// Flink statements that weir does not run, by their first words.
const UNSUPPORTED: &[&str] = &[
    "ADD JAR",
    "ALTER CATALOG",
    "ALTER DATABASE",
    "ALTER FUNCTION",
    "ALTER MATERIALIZED TABLE",
    "ALTER MODEL",
    "ANALYZE",
    "CALL",
    "COMPILE",
    "CREATE FUNCTION",
    "CREATE MATERIALIZED TABLE",
    "CREATE MODEL",
    "CREATE OR ALTER",
    "CREATE TEMPORARY FUNCTION",
    "CREATE TEMPORARY SYSTEM FUNCTION",
    "DELETE",
    "DESC",
    "DESCRIBE",
    "DROP FUNCTION",
    "EXECUTE PLAN",
    "EXPLAIN",
    "INSERT OVERWRITE",
    "LOAD MODULE",
    "SHOW",
    "STOP JOB",
    "TRUNCATE",
    "UNLOAD MODULE",
    "UPDATE",
    "USE MODULES",
];

pub fn all(parser: &mut Parser) -> Parsed<Vec<Statement>> {
    let mut statements = Vec::new();
    let mut open_set = None;
    loop {
        while parser.consume_token(&Token::SemiColon) {}
        let at = here(parser);
        if parser.peek_token_ref().token == Token::EOF {
            return open_set.map_or(Ok(statements), |at| fail(at, "this statement set has no END"));
        }
        if open_set.is_none()
            && (takes(parser, "EXECUTE STATEMENT SET BEGIN") || takes(parser, "BEGIN STATEMENT SET"))
        {
            open_set = Some(at);
            continue;
        }
        if open_set.is_some() && takes(parser, "END") {
            open_set = None;
        } else if open_set.is_some() && !sees(parser, "INSERT") {
            return fail(at, "a statement set holds only INSERT statements, and closes with END");
        } else {
            statements.push(Statement { at, kind: one(parser)?, hints: Vec::new() });
        }
        if !at_end(parser) {
            return parser.expected_ref("; to end the statement", parser.peek_token_ref());
        }
    }
}

pub fn at_end(parser: &Parser) -> bool {
    matches!(parser.peek_token_ref().token, Token::SemiColon | Token::EOF)
}

fn one(parser: &mut Parser) -> Parsed<StatementKind> {
    let at = here(parser);
    if let Some(words) = UNSUPPORTED.iter().find(|words| sees(parser, words)) {
        return unsupported(at, words);
    }
    if takes(parser, "SET") {
        let setting = property(parser)?;
        if !at_end(parser) {
            return fail(here(parser), "expected ; after the setting's value");
        }
        Ok(StatementKind::Set(setting))
    } else if takes(parser, "RESET") {
        (!at_end(parser)).then(|| string(parser, "a setting's name")).transpose().map(StatementKind::Reset)
    } else if takes(parser, "CREATE OR REPLACE") {
        create(parser, Mode::CreateOrReplace)
    } else if takes(parser, "REPLACE") {
        create(parser, Mode::Replace)
    } else if takes(parser, "CREATE DATABASE") {
        namespace(parser).map(|(creation, _)| StatementKind::CreateDatabase(creation))
    } else if takes(parser, "CREATE CATALOG") {
        namespace(parser).map(|(creation, options)| StatementKind::CreateCatalog(creation, options))
    } else if takes(parser, "CREATE") {
        create(parser, Mode::Create)
    } else if takes(parser, "ALTER") {
        alter::statement(parser)
    } else if takes(parser, "INSERT") || takes(parser, "EXECUTE INSERT") {
        insert(parser).map(StatementKind::Insert)
    } else if takes(parser, "USE CATALOG") {
        identifier(parser).map(StatementKind::UseCatalog)
    } else if takes(parser, "USE") {
        name(parser).map(StatementKind::Use)
    } else if takes(parser, "DROP") {
        removal(parser)
    } else if sees(parser, "SELECT") || sees(parser, "WITH") {
        fail(
            at,
            "this query's rows have nowhere to go; INSERT them into a table, such as one with the print connector",
        )
    } else {
        parser.expected_ref("a statement such as CREATE, INSERT or SET", parser.peek_token_ref())
    }
}

pub fn is_view(parser: &mut Parser) -> Parsed<bool> {
    let view = takes(parser, "VIEW");
    if !view && !takes(parser, "TABLE") {
        return parser.expected_ref("TABLE or VIEW", parser.peek_token_ref());
    }
    Ok(view)
}

fn creation(parser: &mut Parser, temporary: bool, mode: Mode) -> Parsed<Creation> {
    let mode = if mode == Mode::Create && takes(parser, "IF NOT EXISTS") { Mode::IfNotExists } else { mode };
    Ok(Creation { name: name(parser)?, temporary, mode })
}

/// A database or a catalog, with its properties.
fn namespace(parser: &mut Parser) -> Parsed<(Creation, Vec<Property>)> {
    let creation = creation(parser, false, Mode::Create)?;
    skip_comment(parser)?;
    Ok((creation, if takes(parser, "WITH") { properties(parser)? } else { Vec::new() }))
}

fn create(parser: &mut Parser, mode: Mode) -> Parsed<StatementKind> {
    let temporary = takes(parser, "TEMPORARY");
    let view = is_view(parser)?;
    let creation = creation(parser, temporary, mode)?;
    if !view {
        return Ok(StatementKind::CreateTable(Box::new(table::definition(parser, creation)?)));
    }
    let listed = parser.peek_token_ref().token == Token::LParen;
    let columns = if listed { parenthesized(parser, identifier)? } else { Vec::new() };
    skip_comment(parser)?;
    expect(parser, "AS")?;
    Ok(StatementKind::CreateView(CreateView {
        creation,
        columns,
        query: query_tokens(parser)?,
        is_ordered: false,
    }))
}

fn removal(parser: &mut Parser) -> Parsed<StatementKind> {
    if takes(parser, "CATALOG") {
        let if_exists = takes(parser, "IF EXISTS");
        return Ok(StatementKind::DropCatalog { name: identifier(parser)?, if_exists });
    }
    if takes(parser, "DATABASE") {
        let (if_exists, name) = (takes(parser, "IF EXISTS"), name(parser)?);
        let cascade = !takes(parser, "RESTRICT") && takes(parser, "CASCADE");
        return Ok(StatementKind::DropDatabase { name, if_exists, cascade });
    }
    let temporary = takes(parser, "TEMPORARY");
    let view = is_view(parser)?;
    let if_exists = takes(parser, "IF EXISTS");
    Ok(StatementKind::Drop { name: name(parser)?, view, temporary, if_exists })
}

fn insert(parser: &mut Parser) -> Parsed<Insert> {
    expect(parser, "INTO")?;
    let table = name(parser)?;
    let assignment = |parser: &mut Parser| {
        let column = identifier(parser)?;
        parser.expect_token(&Token::Eq)?;
        Ok((column, parser.parse_expr()?))
    };
    let partition = if takes(parser, "PARTITION") { parenthesized(parser, assignment)? } else { Vec::new() };
    // A parenthesis opens either a list of columns or the query.
    let mut listed = parser.consume_token(&Token::LParen);
    if listed {
        listed = parser.peek_token_ref().token != Token::LParen
            && !["SELECT", "WITH", "VALUES"].iter().any(|word| sees(parser, word));
        parser.prev_token();
    }
    let columns = if listed { parenthesized(parser, identifier)? } else { Vec::new() };
    let (query, at) = (parser.parse_query()?, here(parser));
    if let Some(words) = ["ON CONFLICT DO ERROR", "ON CONFLICT DO NOTHING"].iter().find(|it| sees(parser, it))
    {
        return unsupported(at, words);
    }
    let on_conflict = takes(parser, "ON CONFLICT DO DEDUPLICATE").then_some(at);
    Ok(Insert { table, partition, columns, query, on_conflict })
}
