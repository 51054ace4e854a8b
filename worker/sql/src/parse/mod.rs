//! Script text to statements.
//!
//! Invariant: no error from here quotes a string literal, or anything at all from a list of options,
//! since a mistake next to a password must not print it.

mod alter;
pub mod ast;
pub mod command;
mod dialect;
mod hint;
pub mod recognize;
mod spelling;
pub mod split;
mod statement;
mod table;
pub mod variables;

use sqlparser::ast::Query;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer, Whitespace};

use self::dialect::Flink;
use crate::error::{Result, START, SqlError};
use crate::limits::{MAX_NESTING, MAX_SCRIPT_BYTES, MAX_TERMS};

type Parsed<T> = Result<T, ParserError>;

/// The text of a script starts at `origin`.
pub fn script(text: &str, origin: Location) -> Result<Vec<ast::Statement>> {
    statements(text, origin, statement::all)
}

/// `CREATE TEMPORARY VIEW name AS query`.
pub fn view(name: ast::Name, query: &str, origin: Location) -> Result<ast::Statement> {
    let creation = ast::Creation { name, temporary: true, mode: ast::Mode::Create };
    let read = |parser: &mut Parser| {
        let (at, query) = (here(parser), query_tokens(parser)?);
        while parser.consume_token(&Token::SemiColon) {}
        if parser.peek_token_ref().token != Token::EOF {
            return parser.expected_ref("the end of the query", parser.peek_token_ref());
        }
        let kind = ast::StatementKind::CreateView(ast::CreateView {
            creation,
            columns: Vec::new(),
            query,
            is_ordered: true,
        });
        Ok(vec![ast::Statement { at, kind, hints: Vec::new() }])
    };
    Ok(statements(query, origin, read)?.remove(0))
}

fn statements(
    text: &str,
    origin: Location,
    read: impl FnOnce(&mut Parser) -> Parsed<Vec<ast::Statement>>,
) -> Result<Vec<ast::Statement>> {
    if text.len() > MAX_SCRIPT_BYTES {
        let message = format!("the script has {} bytes, and the limit is {MAX_SCRIPT_BYTES}", text.len());
        return Err(SqlError::new(origin, message));
    }
    // A carriage return alone ends a line too, or a `--` comment would swallow the statements after it.
    let text = text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n").replace('\r', "\n");
    let (tokens, hints) = tokenize(&spelling::standard(&text), origin)?;
    let mut statements = parse(tokens, read).map_err(|error| {
        if error.line < origin.line { SqlError::new(origin, error.message) } else { error }
    })?;
    for hint in hints {
        let enclosing = statements.partition_point(|statement| statement.at < hint.at).saturating_sub(1);
        if let Some(statement) = statements.get_mut(enclosing) {
            statement.hints.push(hint);
        }
    }
    Ok(statements)
}

pub fn query(tokens: &ast::Tokens) -> Result<Query> {
    parse(tokens.to_vec(), |parser| Ok(*parser.parse_query()?))
}

fn parse<T>(tokens: Vec<TokenWithSpan>, read: impl FnOnce(&mut Parser) -> Parsed<T>) -> Result<T> {
    let dialect = Flink::default();
    let end = tokens.last().map_or(START, |token| token.span.end);
    let mut parser =
        Parser::new(&dialect).with_recursion_limit(MAX_NESTING).with_tokens_with_locations(tokens);
    let parsed = read(&mut parser);
    if let Some(at) = dialect.exhausted_at() {
        let message = format!("the script has more than {MAX_TERMS} terms in its expressions");
        return Err(SqlError::new(at, message).within(end));
    }
    parsed.map_err(|error| reword(error, here(&parser)).within(end))
}

/// Drops white space and comments, and sets hints aside. `text` starts at `origin` in the script.
fn tokenize(text: &str, origin: Location) -> Result<(Vec<TokenWithSpan>, Vec<ast::Hint>)> {
    let placed = |at: Location| {
        let indent = if at.line == 1 { origin.column - 1 } else { 0 };
        Location::new(at.line + origin.line - 1, at.column + indent)
    };
    let raw = Tokenizer::new(&Flink::default(), text)
        .tokenize_with_location()
        .map_err(|error| SqlError::new(placed(error.location), uncapitalized(&error.message)))?;
    let (mut tokens, mut hints) = (Vec::<TokenWithSpan>::new(), Vec::new());
    let mut depth = 0_usize;
    for mut token in raw {
        token.span = Span::new(placed(token.span.start), placed(token.span.end));
        let at = token.span.start;
        match &token.token {
            Token::Whitespace(Whitespace::MultiLineComment(text)) if text.starts_with('+') => {
                let (inner, _) =
                    tokenize(&text[1..], Location::new(at.line, at.column + "/*+".len() as u64))?;
                let follows = tokens.last().map_or(at, |token| token.span.start);
                hints.extend(parse(inner, |parser| hint::all(parser, follows))?);
                continue;
            }
            // Scripts that were joined from several files have a byte order mark at each seam.
            Token::Whitespace(_) | Token::Char('\u{feff}') => continue,
            Token::DoubleQuotedString(_) => {
                let message = "double quotes mean nothing here; write 'text' or `name`";
                return Err(SqlError::new(at, message));
            }
            Token::LParen | Token::LBracket if depth == MAX_NESTING => return Err(too_deep(at)),
            Token::LParen | Token::LBracket => depth += 1,
            Token::RParen | Token::RBracket => depth = depth.saturating_sub(1),
            _ => {}
        }
        tokens.push(token);
    }
    Ok((recognize::wrap(tokens), hints))
}

fn too_deep(at: Location) -> SqlError {
    SqlError::new(at, format!("this is nested more than {MAX_NESTING} levels deep"))
}

/// sqlparser's errors are text of the form `Expected: X, found: Y at Line: 1, Column: 2`.
fn reword(error: ParserError, stopped_at: Location) -> SqlError {
    let text = match error {
        ParserError::RecursionLimitExceeded => return too_deep(stopped_at),
        ParserError::ParserError(text) | ParserError::TokenizerError(text) => text,
    };
    let placed = text.rsplit_once(" at Line: ").and_then(|(cause, place)| {
        let (line, column) = place.split_once(", Column: ")?;
        Some((cause, Location::new(line.parse().ok()?, column.parse().ok()?)))
    });
    let (cause, at) = placed.unwrap_or((&text, stopped_at));
    let cause = uncapitalized(&cause.replacen("Expected: ", "expected ", 1));
    match cause.split_once(", found: ") {
        Some((expected, "EOF")) => {
            SqlError::new(Location::empty(), format!("{expected}, but the script ends here"))
        }
        Some((expected, found)) if found.contains('\'') => {
            SqlError::new(at, format!("{expected}, but found a string"))
        }
        Some((expected, found)) => SqlError::new(at, format!("{expected}, but found {found}")),
        None => SqlError::new(at, cause),
    }
}

fn uncapitalized(text: &str) -> String {
    let mut letters = text.chars();
    match (letters.next(), letters.clone().next()) {
        (Some(first), Some(second)) if second.is_lowercase() => first.to_lowercase().chain(letters).collect(),
        _ => text.to_owned(),
    }
}

fn here(parser: &Parser) -> Location {
    parser.peek_token_ref().span.start
}

fn fail<T>(at: Location, message: impl std::fmt::Display) -> Parsed<T> {
    Err(ParserError::ParserError(format!("{message}{at}")))
}

fn unsupported<T>(at: Location, construct: impl std::fmt::Display) -> Parsed<T> {
    fail(at, SqlError::unsupported(at, construct).message)
}

/// Whether the next tokens are these unquoted words, in any letter case. Unlike sqlparser's own
/// methods, this works for words that it does not know as keywords.
fn sees(parser: &Parser, words: &str) -> bool {
    words.split(' ').enumerate().all(|(n, expected)| {
        matches!(&parser.peek_nth_token_ref(n).token,
            Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(expected))
    })
}

fn takes(parser: &mut Parser, words: &str) -> bool {
    let seen = sees(parser, words);
    if seen {
        words.split(' ').for_each(|_| parser.advance_token());
    }
    seen
}

fn expect(parser: &mut Parser, words: &str) -> Parsed<()> {
    if takes(parser, words) { Ok(()) } else { parser.expected_ref(words, parser.peek_token_ref()) }
}

/// Unlike sqlparser, Flink takes no string for a name.
fn identifier(parser: &mut Parser) -> Parsed<sqlparser::ast::Ident> {
    match parser.peek_token_ref().token {
        Token::Word(_) => parser.parse_identifier(),
        _ => parser.expected_ref("a name", parser.peek_token_ref()),
    }
}

fn name(parser: &mut Parser) -> Parsed<ast::Name> {
    let mut parts = vec![identifier(parser)?];
    while parser.consume_token(&Token::Period) {
        parts.push(identifier(parser)?);
    }
    Ok(parts)
}

fn parenthesized<T>(parser: &mut Parser, item: impl FnMut(&mut Parser) -> Parsed<T>) -> Parsed<Vec<T>> {
    parser.expect_token(&Token::LParen)?;
    let items = parser.parse_comma_separated(item)?;
    if !parser.consume_token(&Token::RParen) {
        return parser.expected_ref("a comma or )", parser.peek_token_ref());
    }
    Ok(items)
}

fn string(parser: &mut Parser, what: &str) -> Parsed<String> {
    let token = parser.next_token();
    match token.token {
        Token::SingleQuotedString(text) => Ok(text),
        _ => fail(token.span.start, format!("expected {what} in single quotes")),
    }
}

fn skip_comment(parser: &mut Parser) -> Parsed<()> {
    if takes(parser, "COMMENT") {
        string(parser, "a comment")?;
    }
    Ok(())
}

fn property(parser: &mut Parser) -> Parsed<ast::Property> {
    let at = here(parser);
    let key = string(parser, "an option's name")?;
    if !parser.consume_token(&Token::Eq) {
        return fail(here(parser), "expected = after the option's name");
    }
    Ok(ast::Property { at, key, value: string(parser, "the option's value")? })
}

fn properties(parser: &mut Parser) -> Parsed<Vec<ast::Property>> {
    if !parser.consume_token(&Token::LParen) {
        return fail(here(parser), "expected ( to open the options");
    }
    if parser.consume_token(&Token::RParen) {
        return Ok(Vec::new());
    }
    let options = parser.parse_comma_separated(property)?;
    if !parser.consume_token(&Token::RParen) {
        let message =
            "expected a comma or ) after the option's value; a quote inside a value is written twice";
        return fail(here(parser), message);
    }
    Ok(options)
}

fn query_tokens(parser: &mut Parser) -> Parsed<ast::Tokens> {
    let start = parser.index();
    parser.parse_query()?;
    Ok((start..parser.index()).map(|index| parser.token_at(index).clone()).collect())
}
